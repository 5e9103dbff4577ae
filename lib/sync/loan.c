#include "sync/loan.h"

#include <poll.h>

/* Signals and other callers wait for a borrower. Beside a slower answer, a hand-over is nothing. */
#define LONGEST_LOAN_MS 2
/* Before 1.44.2, uv_backend_timeout overlooks sockets that the loop has yet to watch. */
#define FIRST_EMBEDDABLE_LIBUV 0x012c02

void redlock__loan_init(redlock__loan *loan, redlock_client *client, uv_loop_t *loop)
{
    loan->client = client;
    loan->loop = loop;
    /* OpenSSL would use the borrower's error queue, and much of its stack. */
    loan->possible = client->tls == NULL && uv_version() >= FIRST_EMBEDDABLE_LIBUV &&
                     redlock__watch_open(&loan->watch, uv_backend_fd(loop));
}

void redlock__loan_close(redlock__loan *loan)
{
    if (loan->possible)
        redlock__watch_close(&loan->watch);
}

static uint64_t next_due_ms(uv_loop_t *loop)
{
    uv_update_time(loop);
    int timeout_ms = uv_backend_timeout(loop);
    return timeout_ms < 0 ? UINT64_MAX : uv_now(loop) + (uint64_t)timeout_ms;
}

static void let_go(redlock__loan *loan)
{
    const redlock__engine *engine = &loan->client->engine;
    atomic_store(&loan->offered,
                 engine->phase == ENGINE_OPEN && engine->locks == NULL && loan->open_jobs == 0);
    pthread_mutex_unlock(&loan->mutex);
}

void redlock__loan_run_loop(redlock__loan *loan)
{
    pthread_mutex_lock(&loan->mutex);
    while (uv_run(loan->loop, loan->possible ? UV_RUN_NOWAIT : UV_RUN_DEFAULT) != 0) {
        loan->wake_ms = next_due_ms(loan->loop);
        int timeout_ms = uv_backend_timeout(loan->loop);
        if (timeout_ms == 0)
            continue;
        let_go(loan);
        /* Linux may stretch a sleep by 0.5%, and a borrower counts on wake_ms. */
        redlock__watch_wait(&loan->watch, timeout_ms - timeout_ms / 100);
        pthread_mutex_lock(&loan->mutex);
    }
    let_go(loan);
}

/* Then it may be in a handler, where the engine's malloc could deadlock and the stack is small. */
static bool blocks_a_signal(const sigset_t *signals)
{
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(signals, number) == 1)
            return true;
    }
    return false;
}

bool redlock__loan_take(redlock__loan *loan, sigset_t *signals)
{
    if (!atomic_load(&loan->offered))
        return false;
    /* A handler that called the client would otherwise wait for the loop that its thread has. */
    redlock__block_signals(signals);
    if (!blocks_a_signal(signals) && pthread_mutex_trylock(&loan->mutex) == 0) {
        if (atomic_load(&loan->offered)) {
            redlock__watch_mute(&loan->watch, true);
            return true;
        }
        pthread_mutex_unlock(&loan->mutex);
    }
    pthread_sigmask(SIG_SETMASK, signals, NULL);
    return false;
}

/* False if none comes in time, or if the loop has other work, which is for the client's thread. */
static bool await_replies(redlock__loan *loan, int64_t end_us)
{
    redlock_client *client = loan->client;
    struct pollfd events = {.fd = uv_backend_fd(loan->loop), .events = POLLIN};
    if (client->turn_owed || client->engine.now_us >= end_us ||
        poll(&events, 1, LONGEST_LOAN_MS) <= 0)
        return false;
    redlock__client_read(client);
    return client->turn_owed;
}

bool redlock__loan_use(redlock__loan *loan)
{
    redlock__engine *engine = &loan->client->engine;
    int64_t end_us = redlock__clock_us() + LONGEST_LOAN_MS * US_PER_MS;
    engine->notices.log_must_wait = true;
    /* The turn that makes the lock is the last: a later one could report its loss. */
    do
        redlock__client_turn(loan->client);
    while (engine->undecided_names[SCRIPT_ACQUIRE] > 0 && await_replies(loan, end_us));
    engine->notices.log_must_wait = false;

    bool sleeps_too_long = next_due_ms(loan->loop) < loan->wake_ms;
    redlock__watch_mute(&loan->watch, false);
    let_go(loan);
    return sleeps_too_long;
}
