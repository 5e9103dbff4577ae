#include "worker.h"

#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>

struct worker {
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t bell;
    pthread_mutex_t mutex;
    pthread_cond_t job_returned;
    void (*job)(void *);
    void *argument;
};

static void run_job(uv_async_t *bell)
{
    struct worker *worker = bell->data;
    pthread_mutex_lock(&worker->mutex);
    void (*job)(void *) = worker->job;
    pthread_mutex_unlock(&worker->mutex);
    if (job == NULL) {
        return;
    }
    job(worker->argument);
    pthread_mutex_lock(&worker->mutex);
    worker->job = NULL;
    pthread_cond_signal(&worker->job_returned);
    pthread_mutex_unlock(&worker->mutex);
}

static void *run_loop(void *argument)
{
    uv_run(argument, UV_RUN_DEFAULT);
    return NULL;
}

struct worker *worker_start(void)
{
    struct worker *worker = calloc(1, sizeof *worker);
    assert_non_null(worker);
    pthread_mutex_init(&worker->mutex, NULL);
    pthread_cond_init(&worker->job_returned, NULL);
    assert_int_equal(uv_loop_init(&worker->loop), 0);
    assert_int_equal(uv_async_init(&worker->loop, &worker->bell, run_job), 0);
    worker->bell.data = worker;
    assert_int_equal(pthread_create(&worker->thread, NULL, run_loop, &worker->loop), 0);
    return worker;
}

uv_loop_t *worker_loop(struct worker *worker)
{
    return &worker->loop;
}

static void lock_when_idle(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    while (worker->job != NULL) {
        pthread_cond_wait(&worker->job_returned, &worker->mutex);
    }
}

void worker_post(struct worker *worker, void (*job)(void *), void *argument)
{
    lock_when_idle(worker);
    worker->job = job;
    worker->argument = argument;
    uv_async_send(&worker->bell);
    pthread_mutex_unlock(&worker->mutex);
}

void worker_run(struct worker *worker, void (*job)(void *), void *argument)
{
    worker_post(worker, job, argument);
    lock_when_idle(worker);
    pthread_mutex_unlock(&worker->mutex);
}

static void close_bell(void *bell)
{
    uv_close(bell, NULL);
}

void worker_stop(struct worker *worker)
{
    worker_post(worker, close_bell, &worker->bell);
    pthread_join(worker->thread, NULL);
    assert_int_equal(uv_loop_close(&worker->loop), 0);
    pthread_cond_destroy(&worker->job_returned);
    pthread_mutex_destroy(&worker->mutex);
    free(worker);
}
