/* The runs that are drawn at random. Each seed also draws which faults occur, and how often. */
#include "profiles.h"

#include "cohorts.h"
#include "core/format/subject.h"
#include "faults.h"
#include "job.h"
#include "operator.h"
#include "server.h"
#include "watchers.h"

#define LASTING_US (NEVER / 2)

void set_timing(int64_t timeout_ms, int64_t poll_ms, int64_t quarantine_ms)
{
    plan.settings.timeout_ms = plan.settings.connect_timeout_ms = timeout_ms;
    plan.settings.backoff_min_ms = timeout_ms / 10;
    plan.settings.backoff_max_ms = timeout_ms;
    plan.settings.poll_ms = poll_ms;
    plan.settings.quarantine_ms = quarantine_ms;
}

void start_servers(node_set voting)
{
    servers_begin();
    FOR_EACH_NODE (node, voting) {
        server_init(&servers[node]);
    }
}

static unsigned draw_node_count(void)
{
    static const unsigned counts[] = {1, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7};
    return counts[below(COUNT_OF(counts))];
}

node_set draw_nodes(unsigned count)
{
    node_set nodes = 0;
    while (count_nodes(nodes) < count) {
        nodes |= node_bit(below(plan.node_count));
    }
    return nodes;
}

int64_t draw_span(int64_t longest)
{
    return 1 + (between(0, longest) >> below(5));
}

workload draw_workload(unsigned most_clients)
{
    workload load = {.client_count = 2 + below(most_clients - 1)};
    load.name_count = percent(60) ? 1 : 2 + below(NAME_COUNT - 1);
    load.shared_percent = percent(30) ? 50 : 0;
    load.permit_percent = percent(25) ? 85 : 0;
    load.permits = 1 + below(3);
    return load;
}

void draw_kind(const workload *load, sim_job *job)
{
    job->names = 1U << below(load->name_count);
    if (percent(load->permit_percent)) {
        job->options.permits = load->permits;
        return;
    }
    job->options.shared = percent(load->shared_percent);
    if (percent(40)) {
        job->names |= below(1U << load->name_count);
    }
}

void draw_behaviour(const workload *load, sim_job *job)
{
    redlock_options *options = &job->options;
    int64_t longest_ms = plan.settings.quarantine_ms;
    int64_t hold_us = job->hold_us;
    if (percent(70)) {
        options->wait_ms = percent(40) ? REDLOCK_WAIT_FOREVER : draw_span(longest_ms);
    }
    options->no_renew = percent(25);
    options->max_hold_ms = percent(12) ? between(longest_ms / 8, longest_ms) : 0;
    options->min_hold_ms = percent(12) ? draw_span(longest_ms) : 0;
    job->cancel_after_us = percent(12) ? draw_span(MS(longest_ms) >> below(8)) : 0;
    job->extend_after_us = percent(30) ? draw_span(hold_us) : 0;
    job->extend_ms = between(longest_ms / 16, longest_ms);
    if (percent(12)) {
        options->reentrant = true;
        options->owner = job;
        job->reenter_after_us = draw_span(hold_us);
    } else if (percent(12)) {
        job->heir = &clients[below(load->client_count)];
    }
}

static void draw_faults(const workload *load, unsigned count)
{
    int64_t longest_us = MS(plan.settings.quarantine_ms);
    unsigned enabled =
        (unsigned)roll() &
        ~(1U << CLOCK_LEAP | 1U << CLOCK_STEP | 1U << RESTART_UNSEEN |
          (plan.settings.guard == REDLOCK_GUARD_STRICT ? 0 : 1U << REPLACE_BY_SPARE));
    for (unsigned i = 0; i < 2 * count; i++) {
        fault_kind kind = (fault_kind)below(CLOSE + 1);
        if ((enabled & 1U << kind) == 0) {
            continue;
        }
        const sim_job *target = &jobs[below(job_count)];
        int64_t at_us = percent(30)
                            ? between(0, plan.faults_end_us)
                            : target->called_us + draw_span(target->hold_us + 4 * plan.latency_us);
        int64_t length_us = draw_span(longest_us * 3 / 2);
        node_set nodes = draw_nodes(percent(50) ? 1 : 1 + below(plan.node_count));
        add_fault(kind, at_us, length_us, &clients[below(load->client_count)], nodes);
        if (kind == RESTART_FROM_SNAPSHOT || kind == PROMOTE_REPLICA || kind == FAIL_BACK) {
            add_fault(SAVE_SNAPSHOT, at_us - draw_span(at_us), 0, NULL, nodes);
        }
    }
}

/* Some servers are new. Others lost their data, or their process, an hour ago. */
static void start_stormy_servers(void)
{
    plan.is_labelled = percent(70);
    bool in_use = plan.settings.guard == REDLOCK_GUARD_STRICT || percent(80);
    start_servers(in_use ? all_nodes() & ~draw_nodes(percent(10)) : 0);
    FOR_EACH_NODE (node, all_nodes()) {
        if (percent(5)) {
            server_replace(&servers[node], MS(-3600000));
        } else if (percent(70)) {
            server_set_start(&servers[node], MS(-3600000));
        }
    }
}

/* Operators come with any list and any settings, and must do no harm. */
static void draw_operators(sim_client *client)
{
    int64_t quarantine_ms = plan.settings.quarantine_ms;
    for (unsigned left = percent(40) ? 1 + below(3) : 0; left > 0; left--, client++) {
        redlock__settings *settings = client_settings(client);
        settings->guard = (redlock_guard)below(REDLOCK_GUARD_OFF + 1);
        settings->quarantine_ms = percent(60) ? draw_span(quarantine_ms) : 100 * quarantine_ms;
        client->list = percent(50) ? draw_nodes(1 + below(plan.node_count)) : 0;
        add_look(client, between(0, plan.faults_end_us), draw_span(2 * MS(quarantine_ms)));
    }
    /* When all nodes are empty, `init` is the operator's word, and strict mode relies on it. */
    if (percent(15) && plan.settings.guard == REDLOCK_GUARD_ON) {
        add_operator_call(client++, between(0, plan.faults_end_us), CALL_INIT);
    }
    if (percent(10)) {
        add_operator_call(client, between(0, plan.faults_end_us), CALL_FORCED_RELEASE);
        /* It would end a minimum hold, as it is meant to. */
        for (sim_job *job = jobs; job < jobs + job_count; job++) {
            job->options.min_hold_ms = 0;
        }
    }
}

void arrange_storm(void)
{
    /* The longer scale brings in the core's own constants, and uptimes of whole seconds. */
    int64_t quarantine_ms = percent(70) ? 200 : 3000;
    int64_t timeout_ms = between(quarantine_ms / 4, quarantine_ms);
    set_timing(timeout_ms, between(quarantine_ms / 4, quarantine_ms / 2), quarantine_ms);
    plan.node_count = draw_node_count();
    if (percent(25)) {
        plan.settings.guard = percent(70) ? REDLOCK_GUARD_STRICT : REDLOCK_GUARD_OFF;
    }
    plan.latency_us = between(100, 2000);
    plan.skew_us = percent(50) ? MS(quarantine_ms) / 5 : 0;
    plan.delay_rate = percent(60) ? below(200) : 0;
    plan.break_rate = percent(50) ? below(80) : 0;
    plan.slow_callback_rate = percent(20) ? 300 : 0;
    plan.interjection_rate = percent(30) ? 300 : 0;
    plan.longest_delay_us = MS(quarantine_ms);
    plan.faults_end_us = MS(quarantine_ms) * 3 / 2;
    start_stormy_servers();

    workload load = draw_workload(3);
    int64_t opens_us[MAX_CLIENTS] = {0};
    for (unsigned i = 0; i < load.client_count; i++) {
        if (percent(10)) {
            plan.longest_quarantine_ms = quarantine_ms * 5 / 4;
            client_settings(&clients[i])->quarantine_ms = plan.longest_quarantine_ms;
        }
        for (unsigned node = percent(20) ? 0 : plan.node_count; node < plan.node_count; node++) {
            clients[i].links[node].distance_us = between(0, MS(timeout_ms) / 32);
        }
        opens_us[i] = percent(75) ? 0 : between(0, MS(quarantine_ms));
        schedule(opens_us[i], client_open, &clients[i]);
    }
    int64_t at_us = 0;
    for (unsigned left = 2 + below(5); left > 0; left--) {
        unsigned client = below(load.client_count);
        int64_t ttl_ms = between(quarantine_ms / 6, quarantine_ms);
        /* Some calls come in the same instant. */
        at_us = percent(35) ? at_us : between(0, MS(quarantine_ms));
        sim_job *job = add_job(&clients[client], max64(at_us, opens_us[client]), ttl_ms,
                               percent(10) ? 0 : draw_span(MS(ttl_ms) * 2));
        draw_kind(&load, job);
        draw_behaviour(&load, job);
    }
    draw_faults(&load, below(8));
    draw_operators(&clients[load.client_count]);
}

/* A storm in which writers step down, among readers. */
static void arrange_stepping_down(void)
{
    arrange_storm();
    for (sim_job *job = jobs; job < jobs + job_count; job++) {
        job->options.permits = 0;
        job->options.min_hold_ms = 0;
        job->options.shared = percent(30);
        job->step_down_after_us = job->options.reentrant ? 0 : draw_span(job->hold_us);
    }
}

void set_counters_ahead(void)
{
    redlock__subject *subject = NULL;
    if (redlock__subject_new("", lock_names, NAME_COUNT, false, 0, &subject, NULL) != REDLOCK_OK) {
        violated("plan", "the names make no lock");
    }
    for (unsigned name = 0; name < NAME_COUNT; name++) {
        char field[MAX_DIGITS + 1] = "";
        put_number(field, subject->keys[name].counter);
        FOR_EACH_NODE (node, all_nodes()) {
            char value[MAX_DIGITS + 1] = "";
            put_number(value, EXACT_LIMIT / 2 + below(4));
            hash_set(&servers[node].store, STATE_KEY, field, value);
        }
    }
    redlock__subject_unref(subject);
}

/* Fences need no clock while the nodes keep their counters. */
void arrange_clocks(void)
{
    set_timing(100, 50, 200);
    plan.node_count = percent(75) ? 3 : 4 + below(2);
    plan.leaping_clocks = true;
    plan.latency_us = 500;
    plan.skew_us = percent(50) ? MS(3600000) : 0;
    plan.delay_rate = 100 + below(300);
    plan.break_rate = below(30);
    plan.longest_delay_us = MS(30);
    plan.faults_end_us = MS(80);
    start_servers(all_nodes());
    if (percent(80)) {
        set_counters_ahead();
    }
    workload load = draw_workload(3);
    load.shared_percent = 0;
    for (unsigned i = 0; i < load.client_count; i++) {
        client_open(&clients[i]);
    }
    for (unsigned left = 6; left > 0; left--) {
        sim_client *client = &clients[below(load.client_count)];
        draw_kind(&load, add_job(client, between(MS(35), MS(65)), 200, 0));
    }
    for (unsigned left = below(40); left > 0; left--) {
        add_fault(CLOCK_LEAP, between(MS(35), MS(75)), 0, NULL, draw_nodes(1));
    }
}

/* Waiters on sound nodes, though a client may be cut off from some for the whole run. */
static void arrange_calm(void)
{
    set_timing(1000, 2000, 10000);
    plan.node_count = draw_node_count();
    plan.calm = true;
    plan.latency_us = between(100, 1000);
    start_servers(all_nodes());
    workload load = draw_workload(4);
    unsigned cut_percent = percent(50) ? 70 : 0;
    int64_t span_us = percent(50) ? 40 * plan.latency_us : MS(200);
    for (unsigned i = 0; i < load.client_count; i++) {
        bool lame = i > 0 && percent(cut_percent / 4);
        if (lame || percent(cut_percent)) {
            add_fault(CUT, 0, LASTING_US, &clients[i],
                      draw_nodes(plan.node_count - quorum() + lame));
        }
        schedule(0, client_open, &clients[i]);
        /* A client's third waiter for a name would have no place in the nodes' queues yet. */
        for (unsigned left = 1 + below(2); left > 0; left--) {
            int64_t at_us = MS(50) + between(0, span_us);
            sim_job *job = add_job(&clients[i], at_us, 10000, draw_span(2 * span_us));
            draw_kind(&load, job);
            job->options.wait_ms = percent(15) ? draw_span(span_us) / 1000 : REDLOCK_WAIT_FOREVER;
            if (lame || percent(10)) {
                job->cancel_after_us = lame ? MS(1500) : draw_span(span_us);
            }
        }
    }
    for (unsigned left = percent(30) ? 3 : 0; left > 0; left--) {
        add_fault(SCRIPT_FLUSH, MS(50) + between(0, span_us), 0, NULL, draw_nodes(1));
    }
}

/* Hosts at up to three sites start one job together, with default settings and a minority down. */
static void arrange_race(void)
{
    set_timing(1000, 250, 60000);
    plan.settings.connect_timeout_ms = 3000;
    plan.node_count = percent(70) ? 5 : 3;
    plan.is_labelled = plan.race = true;
    plan.latency_us = between(100, 2000);
    start_servers(all_nodes());
    int64_t distance_us = between(0, MS(148)) >> (percent(50) ? 0 : below(10));
    node_set down = draw_nodes(below(4) > 0 ? plan.node_count - quorum() : 0);
    fault_kind outage = percent(50) ? CUT : PARTITION;
    unsigned sites = 1 + below(3);
    int64_t call_us = percent(50) ? 0 : MS(2000);
    for (unsigned i = 2 + below(20); i-- > 0;) {
        FOR_EACH_NODE (node, all_nodes()) {
            clients[i].links[node].distance_us =
                sites > 1 && node % sites == i % sites ? 0 : distance_us;
        }
        add_fault(outage, 0, MS(50000), &clients[i], down);
        schedule(0, client_open, &clients[i]);
        sim_job *job = add_job(&clients[i], call_us + between(0, MS(2)), 30000, 0);
        job->options.min_hold_ms = 45000;
        job->outcomes = STATUS(OK) | STATUS(BUSY);
    }
}

const sim_profile profiles[] = {
    {"storm", 36, arrange_storm},
    {"stepping-down", 4, arrange_stepping_down},
    {"changes", 1, arrange_changes},
    {"roster", 2, arrange_roster},
    {"sentinel", 1, arrange_sentinel},
    {"cluster", 1, arrange_cluster},
    {"watched", 3, arrange_watched},
    {"revenant", 1, arrange_revenant},
    {"cohorts", 5, arrange_cohorts},
    {"calm", 14, arrange_calm},
    {"clocks", 10, arrange_clocks},
    {"founding", 6, arrange_founding},
    {"half-founded", 1, arrange_half_founded},
    {"forgotten-grant", 1, arrange_forgotten_grant},
    {"overtaken-grant", 1, arrange_overtaken_grant},
    {"returning-node", 1, arrange_returning_node},
    {"race", 1, arrange_race},
    {"wrong-list", 1, arrange_wrong_list},
    {"careless-look", 1, arrange_careless_look},
    {"careless-init", 1, arrange_careless_init},
    {"all-flushed", 1, arrange_all_flushed},
    {"old-ticket", 1, arrange_old_ticket},
    {"unseen-restart", 1, arrange_unseen_restart},
    {"anonymous", 1, arrange_anonymous},
    {"step-forward", 1, arrange_step_forward},
    {"step-back", 1, arrange_step_back},
    {"stretched-ticket", 1, arrange_stretched_ticket},
    {"leftovers", 1, arrange_leftovers},
    {"remembered-label", 0, arrange_remembered_label},
    {"remembered-nonce", 0, arrange_remembered_nonce},
    {"mended-label", 0, arrange_mended_label},
    {"usurper", 0, arrange_usurper},
    {"hidden-majority", 0, arrange_hidden_majority},
    {"stale-vote", 0, arrange_stale_vote},
    {"late-vote", 0, arrange_late_vote},
    {"growing", 0, arrange_growing},
    {"shrinking", 0, arrange_shrinking},
    {"moving", 0, arrange_moving},
    {"relay", 0, arrange_relay},
    {NULL, 0, NULL},
};
