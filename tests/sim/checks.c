#include "checks.h"

#include "cohorts.h"
#include "core/locks/lock.h"
#include "core/locks/request.h"
#include "seats.h"
#include "server.h"
#include "tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* In calm runs. A caller this many latencies ahead of another has its place in the queues. */
#define HEAD_START_LATENCIES 12
#define LATE_JOIN_US MS(10)
/* What one piece of news may cost a client: two waiters, each with a full series of split votes
 * and of taken slots. */
#define MAX_ATTEMPTS_PER_NEWS 150

static int64_t news_us;
static int64_t stray_entry_until_us;
static uint64_t attempts_at_news[MAX_CLIENTS];

void checks_begin(void)
{
    news_us = stray_entry_until_us = 0;
    memset(attempts_at_news, 0, sizeof attempts_at_news);
}

static bool conflict(const sim_job *a, const sim_job *b)
{
    if (a == b || (a->names & b->names) == 0 || (a->options.shared && b->options.shared)) {
        return false;
    }
    return a->options.permits == 0 || b->options.permits == 0 || a->slot == b->slot;
}

static void check_exclusion(const sim_job *job)
{
    if (job->options.permits > 0 && job->slot >= job->options.permits) {
        violated("exclusion", "job %u has slot %u of %u", job->index, job->slot,
                 job->options.permits);
    }
    for (const sim_job *other = jobs; promises_exclusion() && other < jobs + job_count; other++) {
        if (other->claim_until_us > world.now_us && conflict(job, other)) {
            violated("exclusion", "job %u holds while job %u has %" PRId64 " us left", job->index,
                     other->index, other->claim_until_us - world.now_us);
        }
    }
}

static void check_cover_of(const sim_job *job, const char *name)
{
    node_set open = 0;
    FOR_EACH_NODE (index, all_nodes()) {
        sim_server *server = &servers[index];
        if ((server->voting || plan.settings.guard == REDLOCK_GUARD_OFF) &&
            server_keeps_until_us(server, name, job->token) < job->claim_until_us) {
            open |= node_bit(index);
        }
    }
    if (plan.kind == SET_PLAIN ? count_nodes(open) >= quorum() : is_quorum_of_a_roster(open)) {
        violated("cover", "job %u has '%s' for %" PRId64 " us more, but nodes %#x free it sooner",
                 job->index, name, job->claim_until_us - world.now_us, open);
    }
}

void check_cover(void)
{
    for (const sim_job *job = jobs; promises_exclusion() && job < jobs + job_count; job++) {
        FOR_EACH_NODE (name, job->claim_until_us > world.now_us ? job->names : 0) {
            check_cover_of(job, lock_names[name]);
        }
    }
}

static void read_validity(sim_job *job)
{
    const sim_clock *clock = &job->client->clock;
    int64_t left_us = redlock__lock_left_us(job->lock);
    if ((left_us == 0) != job->lost) {
        violated("loss",
                 job->lost ? "job %u holds again after its loss"
                           : "job %u holds no more, and was not told",
                 job->index);
    }
    int64_t until_us = clock_reaches_us(clock, clock_reading_us(clock, world.now_us) + left_us);
    if (job->lost || until_us == job->valid_until_us) {
        return;
    }
    if (until_us < job->valid_until_us) {
        violated("answers", "job %u's validity has shrunk", job->index);
    }
    TRACE("c%u job %u: valid until %" PRId64 " us, fence %" PRId64, job->client->index, job->index,
          until_us, job->fence);
    int64_t max_hold_ms = job->options.max_hold_ms;
    if (max_hold_ms > 0 && until_us > job->granted_us + max_hold_ms * 1010) {
        violated("answers", "job %u is valid beyond its maximum hold", job->index);
    }
    if (until_us - world.now_us > max64(job->options.ttl_ms, job->extend_ms) * 1010) {
        violated("answers", "job %u is valid for longer than it ever asked", job->index);
    }
    job->valid_until_us = until_us;
    job->claim_until_us = max64(job->claim_until_us, until_us);
    check_exclusion(job);
    check_cover();
}

static void check_fence(const sim_job *job)
{
    if ((job->fence == 0) != job->options.shared || job->fence >= EXACT_LIMIT) {
        violated("fences", "job %u has the fence %" PRId64, job->index, job->fence);
    }
    /* Two sets that run side by side count their fences apart. */
    bool is_one_set = plan.unchecked_until_us != NEVER;
    for (const sim_job *other = jobs; is_one_set && job->fence != 0 && other < jobs + job_count;
         other++) {
        if (other->fence == 0 || !conflict(job, other) ||
            is_exclusive(job) != is_exclusive(other)) {
            continue;
        }
        tally.fence_pairs++;
        if (other->fence == job->fence ||
            (other->granted_us < job->called_us && other->fence > job->fence)) {
            violated("fences", "job %u has %" PRId64 " after job %u had %" PRId64, job->index,
                     job->fence, other->index, other->fence);
        }
    }
}

/* Whether it waits, and can reach a quorum. */
static bool is_live_waiter(const sim_job *job)
{
    unsigned reached = 0;
    FOR_EACH_NODE (node, all_nodes()) {
        reached += job->client->links[node].cut_until_us <= world.now_us;
    }
    return job->request != NULL && !job->cancelled && reached >= quorum() &&
           (world.now_us - job->called_us) / 990 < job->options.wait_ms;
}

/* Behind another job of its client, a writer joins the queues late. A stranger can slip in while
 * its first attempt is on its way, but not while it sleeps. */
static bool is_joining_late(const sim_job *waiter, int64_t head_start_us)
{
    bool has_sibling = false;
    for (const sim_job *other = jobs; other < jobs + job_count; other++) {
        has_sibling = has_sibling || (other->client == waiter->client && conflict(waiter, other));
    }
    return has_sibling && is_exclusive(waiter) && waiter->request->may_be_queued &&
           world.now_us < waiter->called_us + LATE_JOIN_US + head_start_us;
}

static void check_fairness(const sim_job *job)
{
    int64_t head_start_us = HEAD_START_LATENCIES * plan.latency_us;
    for (const sim_job *other = jobs; other < jobs + job_count; other++) {
        /* Two permits can be granted together, and their answers cross. */
        bool both_permits = job->options.permits > 0 && other->options.permits > 0;
        if (both_permits || !conflict(job, other) || !is_live_waiter(other)) {
            continue;
        }
        if (other->called_us + head_start_us < job->called_us &&
            !is_joining_late(other, head_start_us)) {
            violated("fairness", "job %u overtakes job %u, which came %" PRId64 " us earlier",
                     job->index, other->index, job->called_us - other->called_us);
        }
        tally.fair_grants += job->called_us + head_start_us < other->called_us;
    }
}

void check_grant(sim_job *job)
{
    read_validity(job);
    check_fence(job);
    check_cohort(job);
    if (plan.calm) {
        check_fairness(job);
    }
}

void check_attachment(sim_job *job)
{
    if (job->lock->fence != job->fence || job->lock->claim->slot != job->slot) {
        violated("fences", "job %u has another fence or slot since its attach", job->index);
    }
    read_validity(job);
}

void check_extension(sim_job *job, const redlock_lock *lock, int64_t asked_us)
{
    if (lock == NULL || lock != job->lock) {
        violated("answers", "job %u has extended a lock that it does not have", job->index);
    }
    read_validity(job);
    /* Less the allowance for drift, and the drift itself. */
    int64_t promised_us = asked_us + job->extend_ms * 980 - MS(plan.settings.drift_margin_ms);
    if (job->options.max_hold_ms == 0 && job->valid_until_us < promised_us) {
        violated("answers", "job %u's extension is too short", job->index);
    }
}

/* A process that was paused cannot have been told. */
static void check_told_in_time(const sim_job *job)
{
    if (world.now_us > job->valid_until_us &&
        job->client->paused_until_us < job->valid_until_us - US_PER_MS) {
        violated("loss", "job %u's validity ended %" PRId64 " us ago, untold", job->index,
                 world.now_us - job->valid_until_us);
    }
}

void check_loss(const sim_job *job, redlock_lock *lock)
{
    if (job->lost || lock != job->lock) {
        violated("loss", "job %u is told twice, or after it let go", job->index);
    }
    if ((plan.calm || job->outlasts_faults) && client_is_open(job->client)) {
        violated("loss", "job %u loses its lock without a cause", job->index);
    }
    check_told_in_time(job);
}

/* Waiters must neither sleep while the lock is free, nor keep trying while it is not. */
static void check_waiters(const sim_client *client)
{
    int64_t poll_us = MS(plan.settings.poll_ms);
    int64_t quiet_us = world.now_us - news_us;
    uint64_t attempts = client->engine->context.metrics.attempts - attempts_at_news[client->index];
    if (attempts > (uint64_t)(MAX_ATTEMPTS_PER_NEWS * (1 + quiet_us / poll_us))) {
        violated("busy loop", "c%u has made %" PRIu64 " attempts in %" PRId64 " us without news",
                 client->index, attempts, quiet_us);
    }
    const sim_job *waiter = NULL;
    for (const sim_job *job = jobs; quiet_us > poll_us * 2 / 5 && job < jobs + job_count; job++) {
        if (job->lock != NULL) {
            return;
        }
        waiter = is_live_waiter(job) ? job : waiter;
    }
    if (waiter != NULL && !may_have_stray_entry()) {
        violated("handover", "job %u waits, though nobody has held anything for %" PRId64 " us",
                 waiter->index, quiet_us);
    }
}

void check_turn(const sim_client *client)
{
    for (sim_job *job = jobs; job < jobs + job_count; job++) {
        if (job->lock != NULL && job->client == client) {
            read_validity(job);
            if (job->loses_by_us != 0 && world.now_us > job->loses_by_us && !job->lost) {
                violated("loss", "job %u holds a lock that no node has", job->index);
            }
        }
    }
    if (plan.calm) {
        check_waiters(client);
    }
}

void check_record(sim_server *server, const sim_client *writer)
{
    redlock__record record;
    if (writer->only_looks && redlock__read_record(server_state(server, "record"), &record) &&
        record.quarantine_ms > max64(plan.settings.quarantine_ms, plan.longest_quarantine_ms)) {
        violated("looks", "c%u has raised the quarantine of n%u", writer->index, server->index);
    }
}

void check_race(void)
{
    unsigned winners = 0;
    for (const sim_job *job = jobs; job < jobs + job_count; job++) {
        winners += job->granted_us != 0;
    }
    if (winners == 0) {
        violated("race", "none of %u callers got the free lock", job_count);
    }
    tally.races++;
}

void check_keys(void)
{
    FOR_EACH_NODE (index, all_nodes()) {
        sim_store *store = &servers[index].store;
        store_expire(store, server_time_us(&servers[index]) / US_PER_MS);
        for (const sim_key *key = store->keys; key < store->keys + MAX_KEYS; key++) {
            if (key->type != TYPE_NONE &&
                strcmp(key->name, server_key(&servers[index], STATE_KEY)) != 0) {
                violated("keys", "n%u still has '%s', with %s", index, key->name,
                         key->members[0].text);
            }
        }
    }
}

void note_release(sim_job *job)
{
    if (!job->lost) {
        check_told_in_time(job);
    }
    /* A minimum hold keeps the claim up, on the clocks of the nodes. */
    bool held = redlock__lock_left_us(job->lock) > LOSS_LEAD_US;
    int64_t kept_us = held ? job->granted_us + job->options.min_hold_ms * 990 : 0;
    job->claim_until_us = min64(job->claim_until_us, kept_us);
}

void note_closing(const sim_client *client)
{
    for (sim_job *job = jobs; job < jobs + job_count; job++) {
        if (job->lock != NULL && job->client == client) {
            job->claim_until_us = 0;
        }
    }
}

/* A rollback that is sent again can land after its waiter has left, and write its entry anew. */
void note_missing_script(redlock__script script, const sim_words *command)
{
    char staying[MAX_DIGITS + 3];
    int64_t lease_ms = 3 * plan.settings.poll_ms;
    snprintf(staying, sizeof staying, "s%" PRId64 " ", lease_ms);
    for (size_t i = 0; redlock__scripts[script].is_owed && i < command->count; i++) {
        if (strstr(command->texts[i], staying) != NULL) {
            stray_entry_until_us = world.now_us + MS(lease_ms + plan.settings.poll_ms);
        }
    }
}

bool may_have_stray_entry(void)
{
    return world.now_us < stray_entry_until_us;
}

void note_news(void)
{
    news_us = world.now_us;
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        attempts_at_news[i] =
            clients[i].engine != NULL ? clients[i].engine->context.metrics.attempts : 0;
    }
}
