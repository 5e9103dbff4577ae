/* The restart guard: a node that may have forgotten a lock does not vote until that lock has ended
 * (protocol.md, "Restart guard"). The records live on the nodes. probe.c reads and changes one
 * node's record, and guard.c decides from all of them when to found and when to promote. */
#ifndef REDLOCK_CORE_NODES_GUARD_H
#define REDLOCK_CORE_NODES_GUARD_H

#include "core/format/roster.h"
#include "core/nodes/call.h"
#include "core/nodes/products.h"

/* What a client has been asked to do so far, which decides what it may write. It only rises. */
typedef enum redlock__role {
    ROLE_LOOK,   /* it may start and finish a quarantine, but never shortens or raises one */
    ROLE_HOLDER, /* it has attached a ticket: it also raises the quarantine, and labels */
    ROLE_LOCKER  /* it has asked for a lock: it may also found a new set */
} redlock__role;

/* What the latest probe of a node found. It outlives the connection. */
typedef struct redlock__node_guard {
    redlock__record record;
    redlock__label label;
    int64_t label_us;                /* when we asked for it */
    char roster_id[SEAT_WORD_BYTES]; /* empty if it stores no roster */
    uint64_t roster_digest;
    int64_t confirms_from_us;  /* while it does not vote: see redlock__may_confirm */
    int64_t claimed_us;        /* when we last made it claim a seat */
    int64_t credited_since_ms; /* the record's SINCE, once a locker has given credit for uptime */
    int64_t highest_counter;   /* or floor, as of the latest survey */
    int64_t writable_from_us;  /* it refused a write of the roster, as a full node does */
    unsigned surveys;          /* answered */
    int64_t written_floor;     /* after our latest write of the roster, if the node took it */
    bool has_granted;          /* as of the latest survey */
    redlock__info_fault info_fault;
    char version[WORD_BYTES];
    char eviction_policy[WORD_BYTES];
    bool evicts;
    bool has_aof;
    bool needs_derived_keys; /* declared in each call */

    bool has_voted;
    char voted_run_id[WORD_BYTES];
    char surveyed_nonce[WORD_BYTES];
    char founded_nonce[WORD_BYTES];
    bool is_label_outdated;       /* it came back with a label that a quorum has since replaced */
    redlock__label offered_label; /* what we have offered it since its record last changed */
    int64_t step_ms; /* a step forward of its clock that the node has yet to be told of */
    char stepped_nonce[WORD_BYTES]; /* from before that step */
    int64_t probed_us;              /* when the latest probe was sent */
    int64_t disconnected_us;        /* when its latest vetted connection ended */
    unsigned probes;                /* unanswered */
    bool warned_of_eviction;
} redlock__node_guard;

typedef struct redlock__guard {
    redlock__role role;
    int64_t stored_quarantine_ms; /* the longest in the nodes' records */
    int64_t quarantine_ms;        /* the longer of that and our own */
    int64_t news_us;              /* when we last saw a new record, or a change of state */
    int64_t ids_doubted_us;       /* see redlock__doubtful_ids */
    int64_t id_wanted_us;         /* since when we have been about to derive an id, or 0 */
    bool seen_voting;
    bool is_initialising; /* an `init` is under way */
    bool warned_of_info;
    bool warned_of_raise;
    node_set forgetful;            /* got a new record since the locks were last told */
    node_set strangers;            /* whose labels contradict our list, or each other */
    node_set labelling;            /* have yet to answer the offer of a label */
    redlock__label founding_label; /* for the founding or the `init` under way */

    /* A survey reads all nodes anew: it is the second read of a founding, and it finds the highest
     * fence counter, above which a promoted node must start. */
    bool surveying;
    bool founding;
    node_set surveyed;
    int64_t next_survey_us;
} redlock__guard;

/* Raises the client's role to at least this. */
void redlock__guard_take_role(redlock__nodes *nodes, redlock__role role);

/* Founds, promotes and probes again. Returns when it next needs a turn. */
int64_t redlock__tend_guard(redlock__nodes *nodes);

/* The answering nodes whose record has this state. */
node_set redlock__nodes_in_state(const redlock__nodes *nodes, redlock_guard_state state);
/* Whether exactly these nodes are pending, and this client has never seen any node vote. */
bool redlock__seem_new(const redlock__nodes *nodes, node_set set);
/* Nodes that do not vote, but that the next lock with our settings would found or promote. */
node_set redlock__admissible_nodes(const redlock__nodes *nodes);
/* Nodes that do not vote but are about to, so that callers should wait for them. */
node_set redlock__imminent_voters(const redlock__nodes *nodes);
int64_t redlock__quarantine_left_us(const redlock__nodes *nodes, const redlock__node *node);

/* Pending nodes that are no cause for a warning: the set is new, or is being founded right now. */
node_set redlock__new_nodes(const redlock__nodes *nodes);

/* Whether the node's answer to a renewal that began at started_us counts. A server that has taken
 * another's place confirms only once no rival can still be finishing an attempt on the other. */
bool redlock__may_confirm(const redlock__nodes *nodes, const redlock__node *node,
                          int64_t started_us);

#endif
