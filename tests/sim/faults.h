/* Faults at set times. One that would break an assumption of the guarantee is left out. */
#ifndef REDLOCK_SIM_FAULTS_H
#define REDLOCK_SIM_FAULTS_H

#include "client.h"

typedef enum fault_kind {
    /* Between a client and some nodes. */
    HOLD_COMMANDS,
    HOLD_REPLIES,
    PARTITION,
    CUT,
    /* Of some nodes. */
    FREEZE,
    SCRIPT_FLUSH,
    RESTART,
    RESTART_EMPTY,
    RESTART_FROM_SNAPSHOT,
    PROMOTE_REPLICA,
    FLUSHALL,
    SAVE_SNAPSHOT,
    CLOCK_LEAP, /* far ahead and back again */
    /* Of a client. */
    PAUSE,
    KILL,
    CLOSE
} fault_kind;

void add_fault(fault_kind kind, int64_t at_us, int64_t length_us, sim_client *client,
               node_set nodes);

#endif
