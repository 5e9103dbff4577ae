/* Runs on a set with a roster. */
#include "faults.h"
#include "job.h"
#include "network.h"
#include "operator.h"
#include "profiles.h"
#include "routes.h"
#include "seats.h"
#include "successions.h"
#include "tally.h"

/* An address leads some clients to a spare. In the end it leads all to one of the two. */
typedef struct takeover {
    sim_server *former;
    sim_server *spare;
    unsigned misled; /* a bit for each client */
    int64_t settles_us;
} takeover;

static void settle_takeover(void *data)
{
    const takeover *self = data;
    bool flips_back = percent(30);
    TRACE("n%u's address %s", self->former->index, flips_back ? "flips back" : "has moved for all");
    for (unsigned i = 0; i < MAX_CLIENTS; i++) {
        clients[i].detours[self->former->index] = flips_back ? NULL : self->spare;
    }
    break_connections(flips_back ? self->spare : self->former, NULL, false);
}

static void begin_takeover(void *data)
{
    takeover *self = data;
    if (!may_lose_data(self->former)) {
        return;
    }
    TRACE("FAULT takeover: clients %#x reach n%u for n%u", self->misled, self->spare->index,
          self->former->index);
    tally.takeovers++;
    plan.has_former_occupant = self->former->is_in_doubt = self->spare->is_in_doubt = true;
    FOR_EACH_NODE (i, self->misled) {
        clients[i].detours[self->former->index] = self->spare;
        break_connections(self->former, &clients[i], false);
    }
    schedule(self->settles_us, settle_takeover, self);
}

static takeover *add_takeover(int64_t at_us, unsigned former, unsigned spare, unsigned misled)
{
    takeover *added = run_memory(sizeof *added);
    int64_t end_us = max64(at_us, plan.faults_end_us);
    *added = (takeover){&servers[former], &servers[spare], misled,
                        percent(70) ? plan.faults_end_us : between(at_us, end_us)};
    schedule(at_us, begin_takeover, added);
    return added;
}

/* The last two servers are idle spares. */
static void start_set(unsigned seats)
{
    plan.kind = SET_ROSTER;
    plan.node_count = seats + 2;
    plan.list = node_bit(seats) - 1;
    plan.is_labelled = true;
    start_servers(plan.list);
    FOR_EACH_NODE (index, all_nodes()) {
        server_set_start(&servers[index], MS(-3600000));
    }
}

static void start_adopted_set(unsigned seats)
{
    start_set(seats);
    adopt_servers(plan.list);
}

void arrange_roster(void)
{
    /* The longer scale lets seated servers confirm renewals. */
    int64_t quarantine_ms = percent(70) ? 200 : 4000;
    unsigned seats = percent(70) ? 3 : 4 + below(2);
    draw_network(quarantine_ms, 3 * MS(quarantine_ms));
    start_adopted_set(seats);
    /* Unless it requires a roster, a client takes a list that is mostly wiped for a new set. */
    plan.settings.requires_roster = percent(75);
    node_set fragile = plan.settings.requires_roster ? plan.list : 1;
    unsigned takeovers = below(plan.settings.requires_roster ? 3 : 2);
    for (unsigned i = 0; i < takeovers; i++) {
        add_takeover(draw_span(plan.faults_end_us), i, seats + i, 1 + below(7));
    }
    for (unsigned i = 1; i < CLIENT_COUNT; i++) {
        if (plan.settings.requires_roster && percent(25)) {
            /* A mistyped address may lead to a spare, unless another address does. */
            clients[i].list = draw_nodes(1 + below(seats)) & (takeovers > 0 ? plan.list : ~0U);
        }
    }
    /* The last spare's address may be a second name of the first server. */
    for (unsigned i = 0; takeovers == 0 && plan.settings.requires_roster && i < CLIENT_COUNT; i++) {
        if (percent(30)) {
            clients[i].detours[seats + 1] = &servers[0];
            clients[i].list = N0 | node_bit(seats + 1) | (percent(50) ? plan.list : 0);
        }
    }
    plan.fills_every_seat = true;
    draw_rivals();
    draw_link_faults(below(5));
    draw_data_faults(below(takeovers > 0 ? 3 : 6), fragile);
    if (percent(20)) {
        add_look(&clients[CLIENT_COUNT], between(0, plan.faults_end_us),
                 draw_span(2 * quarantine_us()));
    }
}

/* A rival finds spares at two addresses and cannot reach the third, while a holder has all three
 * servers as they were. */
void arrange_hidden_majority(void)
{
    draw_network(200, MS(800));
    start_adopted_set(3);
    plan.settings.requires_roster = true;
    sim_client *rival = &clients[1];
    client_open(&clients[0]);
    client_open(rival);
    add_job(&clients[0], 0, 200, MS(800));
    add_fault(CUT, MS(50), MS(750), rival, N2);
    add_takeover(between(MS(51), MS(100)), 0, 3, 1U << rival->index);
    add_takeover(between(MS(51), MS(100)), 1, 4, 1U << rival->index);
    add_job(rival, MS(100), 200, 0)->options.wait_ms = 700;
}

/* A client sleeps through a takeover. Its attempt gets the former occupant's vote, and then it
 * finds the new one at that address. */
void arrange_stale_vote(void)
{
    set_timing(200, 100, 200);
    plan.latency_us = 500;
    start_adopted_set(3);
    sim_client *holder = &clients[0];
    sim_client *sleeper = &clients[1];
    client_open(holder);
    client_open(sleeper);
    plan.faults_end_us = MS(390);
    add_fault(PAUSE, MS(40), MS(340), sleeper, 0);
    add_takeover(MS(50), 0, 3, 1U << holder->index)->settles_us = plan.faults_end_us;
    add_fault(CUT, MS(150), MS(400), holder, N1);
    add_job(holder, MS(330), 200, MS(150));
    add_fault(HOLD_COMMANDS, MS(370), between(MS(30), MS(60)), sleeper, N1 | N2);
    add_job(sleeper, MS(380), 200, 0);
}

static void replicate(void *data)
{
    const takeover *self = data;
    self->spare->store = self->former->store;
}

/* A rival's attempt has one vote from before a failover, and reaches the former occupant once the
 * holder's key has expired there. Meanwhile the holder renews on the successor. The attempt is
 * either too quick for the successor to confirm a renewal, or too slow to count. */
void arrange_late_vote(void)
{
    set_timing(6000, 100, 6000);
    plan.settings.backoff_min_ms = plan.settings.backoff_max_ms = 20;
    plan.latency_us = between(100, 1000);
    plan.faults_end_us = MS(5000);
    start_adopted_set(3);
    sim_client *holder = &clients[0];
    sim_client *rival = &clients[1];
    int64_t ttl_ms = percent(50) ? 1500 : 4000;
    client_open(holder);
    client_open(rival);
    add_fault(CUT, MS(20), MS(230), holder, N2);
    add_job(holder, MS(50), ttl_ms, MS(4800));
    add_fault(HOLD_COMMANDS, MS(190), MS(ttl_ms), rival, N0 | N1);
    add_job(rival, MS(200), 6000, MS(100));
    takeover *failover = add_takeover(MS(301), 0, 3, 1U << holder->index);
    failover->settles_us = plan.faults_end_us;
    schedule(MS(300), replicate, failover);
}

/* A lock is on two of three servers when a fourth seat appears. No renewal can be confirmed until
 * the third has its token. */
void arrange_growing(void)
{
    set_timing(100, 100, 1500);
    plan.latency_us = between(100, 1000);
    plan.faults_end_us = MS(2000);
    start_adopted_set(3);
    add_fault(CUT, 0, MS(400), &clients[0], node_bit(below(3)));
    schedule(0, client_open, &clients[0]);
    add_job(&clients[0], 0, 1500, plan.faults_end_us)->outlasts_faults = true;
    add_change(&clients[1], between(MS(150), MS(250)), (sim_change){CHANGE_ADD, 0, 3, true});
}

/* A command may be killed at any step, and is then run again, which may be by two operators. */
static sim_client *add_command(sim_client *client, int64_t at_us, sim_change change)
{
    for (unsigned left = below(3); left > 0; left--, client++) {
        /* Most steps are taken in the first few round trips, or else after a quarantine. */
        int64_t life_us = between(0, 30 * plan.latency_us) + (percent(30) ? quarantine_us() : 0);
        add_change(client, at_us, change);
        add_fault(KILL, at_us + life_us, 0, client, 0);
        at_us += percent(25) ? 0 : life_us + draw_span(quarantine_us());
    }
    add_change(client, at_us, change);
    if (percent(30)) {
        add_fault(CUT, at_us, draw_span(2 * quarantine_us()), client, draw_nodes(1));
    }
    return client + 1;
}

void arrange_changes(void)
{
    int64_t quarantine_ms = percent(80) ? 200 : 4000;
    unsigned seats = percent(60) ? 3 : 4 + below(2);
    draw_network(quarantine_ms, 4 * MS(quarantine_ms));
    sim_client *client = &clients[CLIENT_COUNT];
    int64_t at_us = 0;
    if (percent(30)) {
        start_set(seats);
        at_us = draw_span(quarantine_us());
        client = add_command(client, at_us, (sim_change){.kind = CHANGE_ADOPT});
    } else {
        start_adopted_set(seats);
        plan.settings.requires_roster = percent(50);
        /* Clients keep their first list, most of which must go on storing the roster. */
        draw_data_faults(below(3), node_bit(below(seats)) | (all_nodes() & ~plan.list));
    }
    /* The command's own lock keeps removals apart, which could leave too few witnesses. */
    bool has_removal = false;
    for (unsigned left = 1 + below(3); left > 0; left--) {
        sim_change change = {.old_server = below(seats), .new_server = seats + below(2)};
        change.kind = percent(50) ? CHANGE_REPLACE : CHANGE_ADD;
        if (!has_removal && percent(40)) {
            change.kind = CHANGE_REMOVE;
            has_removal = true;
        }
        at_us += percent(40) ? 0 : between(0, quarantine_us());
        client = add_command(client, at_us, change);
    }
    draw_rivals();
    draw_link_faults(below(4));
}

/* A holder has three of five servers, and two of those are removed. The other two must neither
 * grant its lock nor give a lower fence. */
void arrange_shrinking(void)
{
    set_timing(100, 100, 400);
    plan.latency_us = 500;
    plan.faults_end_us = MS(1400);
    start_adopted_set(5);
    set_counters_ahead();
    sim_client *holder = &clients[0];
    sim_client *rival = &clients[1];
    add_fault(CUT, 0, plan.faults_end_us, holder, node_bit(3) | node_bit(4));
    schedule(0, client_open, holder);
    for (unsigned i = 0; i < 6; i++) {
        add_job(holder, MS(50 + 10 * i), 400, 0);
    }
    add_job(holder, MS(120), 400, MS(400))->options.no_renew = true;
    add_fault(PARTITION, MS(130), MS(1200), holder, all_nodes());
    for (unsigned i = 0; i < 2; i++) {
        add_change(&clients[2 + i], between(MS(130), MS(200)),
                   (sim_change){.kind = CHANGE_REMOVE, .old_server = i, .must_succeed = true});
    }
    add_fault(CUT, MS(900), MS(500), rival, N2);
    schedule(MS(900), client_open, rival);
    add_job(rival, MS(900), 400, 0)->outcomes = STATUS(OK);
}

/* The client reaches the removed server and two others. */
static void expect_no_seat(void *data)
{
    const sim_client *client = data;
    if (count_nodes(client->engine->nodes.view.sitting) > 2) {
        violated("answers", "the server that was removed has a seat again");
    }
}

/* N0 leaves the set and restarts empty. A client still lists it, and cannot reach the new server,
 * so it may take N0 for that one behind NAT. It must not after a removal. After a replacement it
 * cannot know, and a second run of the command must give the seat back. */
void arrange_usurper(void)
{
    set_timing(100, 100, 200);
    plan.latency_us = between(100, 1000);
    plan.faults_end_us = MS(1600);
    start_adopted_set(3);
    bool is_removal = percent(50);
    sim_change change = {is_removal ? CHANGE_ADD : CHANGE_REPLACE, 0, 3, true};
    add_change(&clients[1], MS(10), change);
    if (is_removal) {
        add_change(&clients[2], MS(300), (sim_change){CHANGE_REMOVE, 0, 0, true});
        schedule(MS(990), expect_no_seat, &clients[0]);
    }
    add_fault(RESTART_EMPTY, MS(600), 0, NULL, N0);
    add_fault(CUT, MS(600), MS(400), &clients[0], node_bit(3));
    add_look(&clients[0], MS(650), MS(345));
    add_change(&clients[3], MS(1000), (sim_change){CHANGE_REPLACE, 0, 3, true});
}

/* Three seats become five and then three others, under a lock that began on a bare quorum. */
void arrange_moving(void)
{
    static const sim_change changes[] = {
        {CHANGE_ADD, 0, 3, true},    {CHANGE_ADD, 0, 4, true},     {CHANGE_REMOVE, 0, 0, true},
        {CHANGE_REMOVE, 1, 0, true}, {CHANGE_REPLACE, 2, 0, true},
    };
    set_timing(100, 100, 200);
    plan.latency_us = between(100, 1000);
    plan.faults_end_us = MS(2000);
    start_adopted_set(3);
    add_fault(CUT, 0, MS(60), &clients[0], node_bit(below(3)));
    schedule(0, client_open, &clients[0]);
    add_job(&clients[0], 0, 200, plan.faults_end_us)->outlasts_faults = true;
    for (unsigned i = 0; i < COUNT_OF(changes); i++) {
        add_change(&clients[1 + i], MS(200 + 330 * i) + between(0, MS(30)), changes[i]);
    }
}
