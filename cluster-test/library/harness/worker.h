/* A thread with a libuv loop, which runs jobs for the test's thread. */
#ifndef WORKER_H
#define WORKER_H

#include <uv.h>

struct worker;

struct worker *worker_start(void);
/* Fails the test if anything is left on the loop. */
void worker_stop(struct worker *worker);
uv_loop_t *worker_loop(struct worker *worker);

/* Both first wait for the previous job to return; worker_run waits for this one too. */
void worker_post(struct worker *worker, void (*job)(void *), void *argument);
void worker_run(struct worker *worker, void (*job)(void *), void *argument);

#endif
