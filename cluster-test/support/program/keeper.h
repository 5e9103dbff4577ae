/* The background process that owns the nodes between `up` and `down`. */
#ifndef KEEPER_H
#define KEEPER_H

#include "cluster.h"

enum verb {
    VERB_UP,
    VERB_DOWN,
    VERB_STATUS,
    VERB_KILL,
    VERB_FREEZE,
    VERB_THAW,
    VERB_RESTART,
    VERB_EXEC
};

struct order {
    enum verb verb;
    size_t number; /* how many nodes, or which one from 1; 0 when not given */
};

/* Starts nodes that vote at once. On failure, prints why and returns NULL. */
struct cluster *keeper_start_nodes(size_t node_count);

/* Gives the order to the keeper, which `up` starts if need be, and prints its answer. */
bool keeper_ask(struct order order);

#endif
