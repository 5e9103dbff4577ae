#include "run.h"

#include "checks.h"
#include "heap.h"
#include "network.h"
#include "operator.h"

#include <inttypes.h>

/* Far more than faults, quarantines and every job's hold in turn can take. */
#define PATIENCE_QUARANTINES 50

sim_plan plan;

static const sim_profile *profile_of(uint64_t seed)
{
    const sim_profile *profile = profiles;
    for (uint64_t rest = seed % 100; rest >= profile->share; profile++) {
        rest -= profile->share;
    }
    return profile;
}

static bool clients_are_closed(void)
{
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        if (clients[i].engine != NULL) {
            return false;
        }
    }
    return true;
}

static bool faults_are_over(void)
{
    return world.now_us >= plan.faults_end_us;
}

static void run_until(bool (*reached)(void), const char *goal)
{
    int64_t limit_us = world.now_us + PATIENCE_QUARANTINES * MS(plan.settings.quarantine_ms);
    while (!reached()) {
        if (world_step() && world.now_us < limit_us) {
            continue;
        }
        for (const sim_job *job = jobs; job < jobs + job_count; job++) {
            if (!job->done) {
                print_trace("job %u of c%u is not done", job->index, job->client->index);
            }
        }
        violated("progress", "waited in vain for %s", goal);
    }
}

static void do_nothing(void *data)
{
    (void)data;
}

static int64_t wait_end_us;

static bool is_wait_over(void)
{
    return world.now_us >= wait_end_us;
}

static void let_time_pass(int64_t length_us, const char *goal)
{
    wait_end_us = world.now_us + length_us;
    schedule(wait_end_us, do_nothing, NULL);
    run_until(is_wait_over, goal);
}

/* As the refusal advises: once no lock is held and every node is back, `redlock init --force`. */
static void mend_labels(void)
{
    if (!labels_have_clashed()) {
        return;
    }
    let_time_pass(4 * MS(plan.settings.quarantine_ms), "the leases to end");
    add_operator_call(&clients[MAX_CLIENTS - 2], world.now_us, CALL_FORCED_INIT);
    run_until(operators_are_done, "init --force");
}

static bool every_seat_votes(void)
{
    const redlock__nodes *nodes = &jobs[job_count - 1].client->engine->nodes;
    return count_nodes(nodes->voting) == nodes->quorum.seats;
}

static int64_t outage_left_us(void)
{
    int64_t end_us = world.now_us;
    FOR_EACH_NODE (index, all_nodes()) {
        end_us =
            max64(end_us, max64(servers[index].down_until_us, servers[index].loading_until_us));
    }
    return end_us - world.now_us;
}

static bool wait_for_all_names(sim_client *client, unsigned outcomes)
{
    sim_job *last = add_job(client, world.now_us, plan.settings.quarantine_ms, 0);
    last->names = (1U << NAME_COUNT) - 1;
    last->options.wait_ms = REDLOCK_WAIT_FOREVER;
    last->outcomes = outcomes;
    run_until(jobs_are_done, "the last lock");
    return last->granted_us != 0;
}

/* Whatever happened before, all names can be had once the faults are over. */
static void lock_everything(void)
{
    sim_client *client = &clients[0];
    if (!client_is_open(client) || client->links[0].cut_until_us == NEVER || !lists_all(client)) {
        client = &clients[MAX_CLIENTS - 1];
        client_open(client);
    }
    /* The only server that still has the roster may be in the middle of a restart. */
    bool may_miss_roster = plan.settings.requires_roster && outage_left_us() > 0;
    if (!wait_for_all_names(client, STATUS(OK) | (may_miss_roster ? STATUS(UNSAFE) : 0))) {
        let_time_pass(outage_left_us() + MS(plan.settings.backoff_max_ms) * 2, "the restart");
        wait_for_all_names(client, STATUS(OK));
    }
    if (plan.fills_every_seat) {
        run_until(every_seat_votes, "every seat to vote");
    }
}

static bool close_clients(void)
{
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        if (world.now_us >= clients[i].paused_until_us) {
            client_close(&clients[i]);
        }
    }
    return clients_are_closed();
}

/* The callers leave, as cron jobs do. Their idle probes during the winner's minimum hold would
 * cost twenty times as much as the race. */
static void end_race(void)
{
    check_race();
    run_until(close_clients, "the callers to close");
    let_time_pass(MS(jobs[0].options.min_hold_ms), "the minimum hold to end");
}

uint64_t run_seed(uint64_t seed, const sim_profile *profile)
{
    long blocks = heap_blocks_in_use();
    profile = profile != NULL ? profile : profile_of(seed);
    world.profile = profile->name;
    world_begin(seed);
    plan = (sim_plan){.settings = DEFAULT_SETTINGS};
    plan.settings.always_batches = percent(35);
    network_begin();
    clients_begin();
    jobs_begin();
    operators_begin();
    checks_begin();
    profile->arrange();
    const redlock__settings *settings = &plan.settings;
    TRACE("seed %" PRIu64 ", %s: %u nodes, guard %d; in ms: timeout %" PRId64 ", poll %" PRId64
          ", quarantine %" PRId64,
          seed, profile->name, plan.node_count, (int)settings->guard, settings->timeout_ms,
          settings->poll_ms, settings->quarantine_ms);

    schedule(plan.faults_end_us, do_nothing, NULL);
    run_until(faults_are_over, "the faults to end");
    run_until(jobs_are_done, "every job and callback");
    run_until(operators_are_done, "the operators");
    if (plan.race) {
        end_race();
    }
    mend_labels();
    lock_everything();
    run_until(close_clients, "the clients to close");
    while (world_step()) {
    }
    /* A fault can keep a release from its node. Then the key must run out. */
    if (!plan.calm || may_have_stray_entry()) {
        world.now_us += MS(settings->quarantine_ms + 3 * settings->poll_ms) * 11 / 10;
    }
    /* A watcher's marks last for half a minute. */
    world.now_us += plan.has_watcher ? MS(31000) + MS(13 * settings->poll_ms) : 0;
    check_keys();
    if (heap_blocks_in_use() != blocks) {
        violated("leaks", "%ld blocks of memory are left", heap_blocks_in_use() - blocks);
    }
    TRACE("the run ends with the digest %016" PRIx64, world.digest);
    return world.digest;
}
