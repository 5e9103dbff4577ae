/* The kinds of run. Each arranges the plan, the servers, the clients, the jobs and the faults. */
#ifndef REDLOCK_SIM_PROFILES_H
#define REDLOCK_SIM_PROFILES_H

#include "job.h"

/* Sets the clients' timing. The quarantine is also the longest ttl that a job may have. */
void set_timing(int64_t timeout_ms, int64_t poll_ms, int64_t quarantine_ms);
/* Starts plan.node_count servers, of which these vote already. */
void start_servers(node_set voting);
/* Puts the counters far ahead of the time, so that they alone decide the fences. */
void set_counters_ahead(void);

/* What the jobs of one run have in common. */
typedef struct workload {
    unsigned client_count;
    unsigned name_count;
    unsigned shared_percent;
    unsigned permit_percent;
    uint32_t permits;
} workload;

workload draw_workload(unsigned most_clients);
void draw_kind(const workload *load, sim_job *job);
void draw_behaviour(const workload *load, sim_job *job);
node_set draw_nodes(unsigned count);
/* As likely to be short as to be of any one order of magnitude: from 1 to longest + 1. */
int64_t draw_span(int64_t longest);

/* Drawn at random: faults of every kind, and clocks that leap. */
void arrange_storm(void);
void arrange_clocks(void);

/* Aimed at moments that random faults would rarely reach (scenarios.c). */
void arrange_founding(void);
void arrange_half_founded(void);
void arrange_forgotten_grant(void);
void arrange_overtaken_grant(void);
void arrange_returning_node(void);

/* The stage of a scenario: three nodes, of which these vote already. */
enum {
    N0 = 1,
    N1 = 2,
    N2 = 4
};
void set_stage(node_set voting);

/* Ordinary mistakes of operators, and of the machines that they run (mistakes.c). */
void arrange_wrong_list(void);
void arrange_careless_look(void);
void arrange_careless_init(void);
void arrange_all_flushed(void);
void arrange_remembered_label(void);
void arrange_remembered_nonce(void);
void arrange_mended_label(void);
void arrange_old_ticket(void);
void arrange_unseen_restart(void);
void arrange_anonymous(void);
void arrange_step_forward(void);
void arrange_step_back(void);
void arrange_stretched_ticket(void);
void arrange_leftovers(void);

/* One server takes another's place (rosters.c and failovers.c). */
void arrange_roster(void);
void arrange_hidden_majority(void);
void arrange_stale_vote(void);
void arrange_late_vote(void);
void arrange_growing(void);
void arrange_changes(void);
void arrange_shrinking(void);
void arrange_usurper(void);
void arrange_moving(void);
void arrange_sentinel(void);
void arrange_cluster(void);
void arrange_relay(void);

#endif
