/* A simulated Redis server. */
#ifndef REDLOCK_SIM_SERVER_H
#define REDLOCK_SIM_SERVER_H

#include "core/base/reply.h"
#include "core/format/keys.h"
#include "core/format/record.h"
#include "plan.h"
#include "store.h"

#define STATE_KEY RESERVED_MARK "state"
#define USUAL_ID 0x5e7

typedef struct seen_token seen_token;

typedef struct sim_server {
    unsigned index;
    sim_clock clock;
    sim_store store;
    sim_store snapshot;
    int64_t down_until_us;
    int64_t loading_until_us;
    int64_t frozen_until_us;
    unsigned loaded_scripts;
    bool voting; /* its record says so, and is this process's own */
    bool has_voted;
    const seen_token *tokens; /* of every acquire that it ran; for a check, so never lost */
    bool is_old;              /* as Redis 6.2: no options for PEXPIRE, no GET with NX */

    /* Parsing is slow, and a stored text never changes, so each is parsed once. */
    const char *record_text;
    bool has_record;
    redlock__record record;
    const char *label_text;
    redlock__label label;

    bool is_in_doubt; /* another server has taken its place, or may yet */
    bool is_sentinel;
    const char *prefix; /* of the keys in its hash slot; NULL outside a cluster */
    /* As a sentinel or a cluster's member believes. */
    unsigned masters[SHARD_COUNT];
    unsigned epoch;

    /* What INFO shows. */
    bool is_replica;
    char run_id[20];
    bool is_anonymous;       /* its INFO has no run_id */
    int64_t started_wall_us; /* on its own clock */
    char former_replid[20];
    bool was_flushed;
} sim_server;

/* A command's words. Each is followed by a NUL. */
typedef struct sim_words {
    size_t count;
    const char **texts;
    size_t *lengths;
} sim_words;

extern sim_server servers[MAX_NODES];

/* Starts plan.node_count empty servers. */
void servers_begin(void);
/* As `redlock init` does. */
void server_init(sim_server *server);
/* With an id of 0, it gets no label. */
void server_init_with_id(sim_server *server, uint32_t id);
/* Another process takes its place, with the keys that the store has now. */
void server_replace(sim_server *server, int64_t started_us);
void server_set_start(sim_server *server, int64_t started_us);
/* It has been a replica, and is a master now. */
void server_promote(sim_server *server);
/* The key of a name, until the next call. */
const char *server_key(const sim_server *server, const char *name);
/* A field of its state hash; "" if there is none. */
const char *server_state(sim_server *server, const char *field);
/* NULL if it has none that can be read. */
const redlock__record *server_record(sim_server *server);
redlock__label server_label(sim_server *server);
/* To follow any change of its record. */
void server_review(sim_server *server);
redlock__reply server_execute(sim_server *server, const sim_words *command);

int64_t server_time_us(const sim_server *server);
/* The true time until which it keeps this token under this name; 0 if it lacks it. */
int64_t server_keeps_until_us(sim_server *server, const char *name, const char *token);

#endif
