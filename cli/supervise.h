/* Runs the command under a held lock, and sees to it that the command ends before the lock does. */
#ifndef REDLOCK_CLI_SUPERVISE_H
#define REDLOCK_CLI_SUPERVISE_H

#include "child.h"

#include <redlock/redlock.h>

typedef struct supervise_plan {
    child_plan child;
    int64_t lease_ms;    /* the ttl, or the maximum hold if that is less */
    int64_t max_hold_ms; /* 0 for none */
    int64_t grace_ms;    /* from the stop signal to KILL; at most half the lease */
    int stop_signal;
} supervise_plan;

typedef struct supervise_outcome {
    int exit_code;
    bool lost;        /* and the reason has been printed */
    bool survivors;   /* KILL did not end the whole group */
    bool interrupted; /* the command died of SIGINT */
    bool interrupt_bypassed_us;
} supervise_outcome;

/* The lock's on_lost. */
void supervise_on_lost(redlock_lock *lock, const redlock_error *why, void *data);

/* Returns once the command's whole process group is gone. The caller releases the lock. */
supervise_outcome supervise(redlock_client *client, redlock_lock *lock, const supervise_plan *plan);

#endif
