/* Stories of ordinary mistakes. The seed varies their timing. */
#include "faults.h"
#include "job.h"
#include "operator.h"
#include "profiles.h"
#include "server.h"

#define ALL (N0 | N1 | N2)
#define HOURS_US(count) MS((count)*INT64_C(3600000))

static sim_job *add_newcomer(sim_client *client, int64_t at_us, int64_t hold_us)
{
    schedule(at_us, client_open, client);
    return add_job(client, at_us, 400, hold_us);
}

/* The first client holds a fixed lease on N0 and N1 until about 400 ms, and hears of nothing more.
 */
static void hold_on_two_nodes(void)
{
    sim_client *holder = &clients[0];
    add_fault(CUT, 0, MS(500), holder, N2);
    add_newcomer(holder, 0, MS(450))->options.no_renew = true;
    add_fault(PARTITION, MS(60), MS(450), holder, N0 | N1);
}

/* A client lists a minority. Whichever list locks first gives the label, and the other is refused.
 */
void arrange_wrong_list(void)
{
    bool comes_first = percent(50);
    set_stage(0);
    plan.is_labelled = !comes_first && percent(50);
    FOR_EACH_NODE (node, plan.is_labelled || percent(50) ? ALL : 0) {
        server_init(&servers[node]);
    }
    sim_client *stranger = &clients[1];
    stranger->list = N0;
    if (comes_first) {
        /* The checks count the quorum of the whole set, so it holds too briefly for them. */
        plan.unchecked_until_us = MS(100);
        add_newcomer(stranger, 0, MS(1));
        add_newcomer(&clients[0], MS(100), 0)->outcomes = STATUS(UNSAFE);
        return;
    }
    add_newcomer(&clients[0], 0, MS(200));
    add_newcomer(stranger, between(MS(80), MS(150)), MS(10))->outcomes = STATUS(UNSAFE);
}

/* The nodes of a lock come back empty, and an operator looks at them, one by one or all together.
 */
void arrange_careless_look(void)
{
    bool is_strict = percent(50);
    plan.settings.guard = is_strict ? REDLOCK_GUARD_STRICT : REDLOCK_GUARD_ON;
    set_stage(ALL);
    hold_on_two_nodes();
    /* Only strict mode allows for a server that has long been running idle. */
    add_fault(is_strict ? REPLACE_BY_SPARE : RESTART_EMPTY, MS(70), 0, NULL,
              is_strict && percent(50) ? ALL : N0 | N1);
    for (unsigned i = 1; i <= 2; i++) {
        client_settings(&clients[i])->guard = REDLOCK_GUARD_ON;
        client_settings(&clients[i])->quarantine_ms = percent(50) ? 400 : between(1, 50);
        clients[i].list = percent(50) ? node_bit(i - 1) : 0;
        add_look(&clients[i], between(MS(71), MS(100)), MS(150));
    }
}

void arrange_careless_init(void)
{
    set_stage(ALL);
    hold_on_two_nodes();
    add_fault(RESTART_EMPTY, MS(70), 0, NULL, N0 | N1);
    add_operator_call(&clients[1], between(MS(71), MS(200)), CALL_INIT);
}

/* Every node is emptied under a holder that stays connected. A newcomer must not take them for new.
 */
void arrange_all_flushed(void)
{
    plan.spares_no_node = true;
    set_stage(ALL);
    plan.settings.timeout_ms = 20;
    sim_job *holder = add_newcomer(&clients[0], 0, MS(390));
    holder->options.no_renew = holder->keeps_a_lost_lock = true;
    holder->loses_by_us = MS(280);
    FOR_EACH_NODE (node, ALL) {
        int64_t at_us = between(MS(110), MS(180));
        add_fault(percent(50) ? FLUSHALL : RESTART_EMPTY, at_us, 0, NULL, node_bit(node));
        /* A look that gets there first leaves a pending record. */
        clients[1 + node].list = node_bit(node);
        if (percent(70)) {
            add_look(&clients[1 + node], at_us + 1, MS(5));
        }
    }
    add_newcomer(&clients[4], MS(290), 0);
}

/* Every node is emptied, and one client is kept from hearing it from N1. It must not spread the id
 * that it remembers from there, while the other client gives the set a new one. */
void arrange_remembered_label(void)
{
    plan.settings.guard = REDLOCK_GUARD_STRICT;
    set_stage(ALL);
    add_fault(PARTITION, MS(40), MS(500), &clients[1], N1);
    add_fault(FLUSHALL, MS(50), 0, NULL, ALL);
    for (unsigned i = 0; i < 2; i++) {
        add_newcomer(&clients[i], 0, 0);
        sim_job *waiter = add_job(&clients[i], between(MS(60), MS(62)), 400, MS(10));
        waiter->options.wait_ms = REDLOCK_WAIT_FOREVER;
        waiter->outcomes = STATUS(OK);
    }
}

/* The usual fault spares nodes that have no guard. Here no lock is held. */
static void flush_second_node(void *data)
{
    (void)data;
    store_clear(&servers[1].store);
    server_review(&servers[1]);
}

static void expect_one_id(void *data)
{
    (void)data;
    FOR_EACH_NODE (node, ALL) {
        uint32_t id = server_label(&servers[node]).id;
        if (id == 0 || id != server_label(&servers[0]).id) {
            violated("answers", "n%u has no id, or another one than n0", node);
        }
    }
}

/* A set without an id loses a node's data while a client is idle. That client must not derive an id
 * from the nonce that it remembers, just as a rival or its own next reply brings the new one. */
void arrange_remembered_nonce(void)
{
    bool is_guarded = percent(50);
    plan.settings.guard = is_guarded ? REDLOCK_GUARD_STRICT : REDLOCK_GUARD_OFF;
    set_stage(0);
    plan.is_labelled = false;
    /* Without a quarantine, every answer is old by the time that it arrives. */
    int64_t quarantine_ms = plan.settings.quarantine_ms;
    plan.settings.quarantine_ms = !is_guarded && percent(50) ? 0 : quarantine_ms;
    FOR_EACH_NODE (node, ALL) {
        server_init(&servers[node]);
    }
    client_open(&clients[0]);
    plan.settings.quarantine_ms = quarantine_ms;
    schedule(MS(50), flush_second_node, NULL);
    int64_t call_us = MS(60);
    if (is_guarded) {
        add_newcomer(&clients[1], call_us, MS(500))->names = 2;
        call_us += MS(plan.settings.quarantine_ms) + between(0, MS(8));
    }
    add_job(&clients[0], call_us, 400, MS(100))->outcomes = STATUS(OK);
    schedule(call_us + MS(90), expect_one_id, NULL);
}

static void give_usual_id(void *data)
{
    (void)data;
    FOR_EACH_NODE (node, ALL) {
        server_init_with_id(&servers[node], USUAL_ID);
    }
}

/* An idle client has seen two ids, and an operator gives all nodes the rarer one. The node that has
 * kept its id is the first to answer the client's next call, and the others may fall silent. */
void arrange_mended_label(void)
{
    set_stage(0);
    FOR_EACH_NODE (node, ALL) {
        server_init_with_id(&servers[node], node == 0 ? USUAL_ID : USUAL_ID + 2);
    }
    add_newcomer(&clients[0], 0, 0)->outcomes = STATUS(UNSAFE);
    schedule(MS(50), give_usual_id, NULL);
    add_fault(HOLD_REPLIES, MS(55), between(MS(10), MS(2 * plan.settings.timeout_ms)), &clients[0],
              N1 | N2);
    sim_job *job = add_job(&clients[0], MS(60), 400, MS(10));
    job->options.wait_ms = REDLOCK_WAIT_FOREVER;
    job->outcomes = STATUS(OK);
}

/* A released token is still on a node that missed the release, and comes back on another. */
void arrange_old_ticket(void)
{
    sim_client *first = &clients[0];
    sim_client *rival = &clients[1];
    set_stage(ALL);
    sim_job *job = add_newcomer(first, 0, MS(40));
    job->replayer = &clients[2];
    job->replay_after_us = between(MS(80), MS(150));
    add_fault(SAVE_SNAPSHOT, MS(20), 0, NULL, N1);
    add_fault(CUT, MS(25), MS(500), first, N2);
    add_newcomer(rival, MS(55), MS(300))->options.no_renew = true;
    add_fault(RESTART_FROM_SNAPSHOT, MS(100), 0, NULL, N1);
    /* It needs a voting quorum to get as far as asking. */
    schedule(0, client_open, job->replayer);
    add_fault(HOLD_REPLIES, MS(100), MS(200), job->replayer, N0);
}

/* A rival has connected, but has not locked yet, when a node restarts behind a proxy. */
void arrange_unseen_restart(void)
{
    set_stage(ALL);
    add_fault(SAVE_SNAPSHOT, 0, 0, NULL, N1);
    hold_on_two_nodes();
    schedule(0, client_open, &clients[1]);
    add_fault(RESTART_UNSEEN, between(MS(70), MS(100)), 0, NULL, N1);
    add_job(&clients[1], between(MS(101), MS(200)), 400, 0);
}

/* Servers whose INFO has no run_id are distinct all the same. */
void arrange_anonymous(void)
{
    set_stage(0);
    FOR_EACH_NODE (node, ALL) {
        servers[node].is_anonymous = true;
    }
    add_newcomer(&clients[0], 0, MS(10))->outcomes = STATUS(OK);
}

/* A majority's clocks jump past a lease. From when the holder has seen that, it is safe again. */
void arrange_step_forward(void)
{
    set_stage(ALL);
    plan.settings.timeout_ms = 20;
    plan.unchecked_until_us = MS(160);
    sim_job *holder = add_newcomer(&clients[0], 0, MS(390));
    holder->options.no_renew = holder->keeps_a_lost_lock = true;
    add_fault(CLOCK_STEP, between(MS(50), MS(100)), HOURS_US(1), NULL, N0 | N1);
    add_newcomer(&clients[1], between(MS(160), MS(300)), 0);
}

/* Clocks that were hours ahead are corrected, after a quarantine began or a dead waiter queued. */
void arrange_step_back(void)
{
    set_stage(ALL);
    int64_t step_us = percent(50) ? HOURS_US(8) : between(MS(30000), MS(300000));
    add_fault(CLOCK_STEP, 0, step_us, NULL, ALL);
    if (percent(50)) {
        plan.spares_no_node = true;
        add_fault(SAVE_SNAPSHOT, 0, 0, NULL, ALL);
        add_fault(PROMOTE_REPLICA, MS(1), 0, NULL, ALL);
        add_look(&clients[1], MS(2), percent(50) ? MS(50) : MS(2000));
    } else {
        add_newcomer(&clients[1], MS(1), MS(80));
        add_newcomer(&clients[2], MS(40), 0)->options.wait_ms = REDLOCK_WAIT_FOREVER;
        add_fault(KILL, MS(75), 0, &clients[2], 0);
    }
    add_fault(CLOCK_STEP, MS(150), -step_us, NULL, ALL);
    plan.faults_end_us = MS(151);
}

/* After a step back, the nodes report an hour for a short lease. */
void arrange_stretched_ticket(void)
{
    set_stage(ALL);
    sim_job *job = add_newcomer(&clients[0], 0, MS(20));
    job->heir = &clients[0];
    add_fault(CLOCK_STEP, MS(15), -HOURS_US(1), NULL, percent(50) ? ALL : N0 | N1);
    job->attaches_at_once = true;
}

/* A holder has three of five nodes, and a crashed rival has left its token on the other two. */
void arrange_leftovers(void)
{
    set_timing(300, 100, 400);
    plan.node_count = 5;
    plan.latency_us = 500;
    start_servers(all_nodes());
    FOR_EACH_NODE (node, N0 | N1) {
        sim_key *key = store_add(&servers[node].store, lock_names[0], TYPE_STRING);
        key->expires_ms = server_time_us(&servers[node]) / US_PER_MS + 400;
        key_add(key, "rl:x:0123456789012345678901:7:crashed", 0);
    }
    add_newcomer(&clients[0], 0, MS(150));
    sim_job *asker = add_newcomer(&clients[1], MS(50), 0);
    asker->outcomes = STATUS(BUSY);
    asker->most_attempts = 1;
}
