/* Lending an idle client's loop to a caller. It then talks to the nodes itself, and its acquire is
 * spared two hand-overs between threads.
 *
 * The loop is on offer only while the client has no lock and no other call. So a slow borrower
 * holds up no renewal, and no loss can be reported on its thread. */
#ifndef REDLOCK_SYNC_LOAN_H
#define REDLOCK_SYNC_LOAN_H

#include "io/client.h"
#include "io/platform.h"

typedef struct redlock__loan {
    redlock_client *client;
    uv_loop_t *loop;
    redlock__watch watch; /* what the client's thread sleeps on, outside the loop */
    bool possible;

    pthread_mutex_t mutex; /* held by whoever runs the loop; it guards the rest */
    size_t open_jobs;
    atomic_bool offered;
    uint64_t wake_ms; /* when the client's thread wakes by itself, in the loop's time */
} redlock__loan;

/* It cannot fail: where something is lacking, the loop is never offered. */
void redlock__loan_init(redlock__loan *loan, redlock_client *client, uv_loop_t *loop);
/* For the client's thread, in place of uv_run. */
void redlock__loan_run_loop(redlock__loan *loan);
/* Once that has returned, or will never be called. */
void redlock__loan_close(redlock__loan *loan);

/* If true, the caller has the engine to itself, and must go on to redlock__loan_use. Its signals
 * are then blocked, and `signals` is the mask to put back afterwards. */
bool redlock__loan_take(redlock__loan *loan, sigset_t *signals);
/* Runs turns until the caller's attempt is decided, for a few ms at most, and gives the loop back.
 * True if the client's thread must be woken. */
bool redlock__loan_use(redlock__loan *loan);

#endif
