#include "world.h"

static struct claim *claims;

static void on_lost(redlock_lock *lock, const redlock_error *why, void *data)
{
    struct claim *claim = data;
    claim->lost_at_us = wait_now_us();
    /* A report that contradicts itself spoils the count, which tests expect to be one. */
    claim->losses += why->status == REDLOCK_LOST && !redlock_held(lock) ? 1 : 100;
}

static void finish(redlock_status status, redlock_lock *lock, const redlock_error *error,
                   void *data)
{
    struct claim *claim = data;
    if (claim->lock == NULL && lock != NULL) {
        claim->lock = lock;
        claim->fence = redlock_fence(lock);
        claim->granted_at_us = wait_now_us();
    }
    claim->request = NULL;
    claim->status = status;
    claim->error = *error;
    claim->busy = false;
}

static void finish_if_refused(struct claim *claim, redlock_status status)
{
    if (status == REDLOCK_OK) {
        return;
    }
    const redlock_error gone = {.status = status};
    finish(status, NULL, claim->user->closed ? &gone : redlock_refusal(claim->user->client), claim);
}

static void acquire_async(void *argument)
{
    struct claim *claim = argument;
    redlock_client *client = claim->user->client;
    redlock_status status = REDLOCK_OK;
    if (claim->ticket != NULL) {
        status = redlock_attach_async(client, claim->ticket, &claim->options, finish, claim,
                                      &claim->request);
    } else if (claim->name_count == 1) {
        status = redlock_acquire_async(client, claim->names[0], &claim->options, finish, claim,
                                       &claim->request);
    } else {
        status = redlock_acquire_many_async(client, claim->names, claim->name_count,
                                            &claim->options, finish, claim, &claim->request);
    }
    finish_if_refused(claim, status);
}

static void acquire_blocking(void *argument)
{
    struct claim *claim = argument;
    redlock_client *client = claim->user->client;
    redlock_error error = {0};
    redlock_lock *lock = NULL;
    redlock_status status = REDLOCK_OK;
    if (claim->ticket != NULL) {
        status = redlock_attach(client, claim->ticket, &claim->options, &lock, &error);
    } else if (claim->name_count == 1) {
        status = redlock_acquire(client, claim->names[0], &claim->options, &lock, &error);
    } else {
        status = redlock_acquire_many(client, claim->names, claim->name_count, &claim->options,
                                      &lock, &error);
    }
    finish(status, lock, &error, claim);
}

static void extend_async(void *argument)
{
    struct claim *claim = argument;
    finish_if_refused(claim, redlock_extend_async(claim->lock, claim->extend_ms, finish, claim));
}

static void extend_blocking(void *argument)
{
    struct claim *claim = argument;
    redlock_error error = {0};
    finish(redlock_extend(claim->lock, claim->extend_ms, &error), NULL, &error, claim);
}

static void release_async(void *argument)
{
    struct claim *claim = argument;
    redlock_lock *lock = claim->lock;
    claim->lock = NULL;
    finish_if_refused(claim, claim->options.reentrant
                                 ? redlock_release_owned_async(lock, claim, finish, claim)
                                 : redlock_release_async(lock, finish, claim));
}

static void release_blocking(void *argument)
{
    struct claim *claim = argument;
    redlock_error error = {0};
    redlock_status status = redlock_release(claim->lock, &error);
    claim->lock = NULL;
    finish(status, NULL, &error, claim);
}

static void call(struct claim *claim, void (*blocking)(void *), void (*async)(void *))
{
    claim->busy = true;
    if (claim->user->loop != NULL) {
        worker_run(claim->worker, async, claim);
    } else {
        worker_post(claim->worker, blocking, claim);
    }
}

static struct claim *new_claim(struct user *user, const redlock_options *options)
{
    struct claim *claim = scratch(sizeof *claim);
    claim->user = user;
    claim->options = options != NULL ? *options : (redlock_options)REDLOCK_OPTIONS_INIT;
    if (claim->options.on_lost == NULL) {
        claim->options.on_lost = on_lost;
        claim->options.data = claim;
    }
    if (user->loop != NULL) {
        claim->worker = user->loop;
        claim->options.owner = claim->options.reentrant ? claim : NULL;
    } else {
        assert_ok(redlock_canceller_new(user->client, &claim->options.canceller, &world.error));
        claim->worker = worker_start();
    }
    claim->next = claims;
    claims = claim;
    return claim;
}

struct claim *begin(struct user *user, const char *names, const redlock_options *options)
{
    struct claim *claim = new_claim(user, options);
    for (char *rest = text("%s", names); rest != NULL;) {
        assert_true(claim->name_count < COUNT(claim->names));
        claim->names[claim->name_count++] = strsep(&rest, "+");
    }
    call(claim, acquire_blocking, acquire_async);
    return claim;
}

struct claim *begin_attach(struct user *user, const char *ticket, const redlock_options *options)
{
    struct claim *claim = new_claim(user, options);
    claim->ticket = ticket;
    call(claim, acquire_blocking, acquire_async);
    return claim;
}

struct claim *queue_up(redlock_client *admin, struct user *user, const redlock_options *options)
{
    size_t before = waiters(admin, "a");
    struct claim *claim = begin(user, "a", options);
    assert_eventually(waiters(admin, "a") > before);
    wait_sleep_ms(40); /* arrivals are ordered only to within clock error and message delay */
    return claim;
}

static void cancel_async(void *argument)
{
    struct claim *claim = argument;
    if (claim->request != NULL) {
        redlock_cancel(claim->request);
    }
}

void cancel(struct claim *claim)
{
    if (claim->user->loop != NULL) {
        worker_run(claim->worker, cancel_async, claim);
    } else {
        redlock_canceller_fire(claim->options.canceller);
    }
}

redlock_status outcome(struct claim *claim)
{
    assert_eventually(!claim->busy);
    world.error = claim->error;
    if (claim->status != REDLOCK_OK) {
        assert_int_equal(claim->error.status, claim->status);
    }
    return claim->status;
}

struct claim *check_granted(struct claim *claim, const char *file, int line)
{
    check_status(outcome(claim), REDLOCK_OK, file, line);
    return claim;
}

redlock_status extend(struct claim *claim, int64_t ttl_ms)
{
    claim->extend_ms = ttl_ms;
    call(claim, extend_blocking, extend_async);
    return outcome(claim);
}

void begin_release(struct claim *claim)
{
    assert_non_null(claim->lock);
    call(claim, release_blocking, release_async);
}

redlock_status release(struct claim *claim)
{
    begin_release(claim);
    return outcome(claim);
}

static void detach_lock(void *argument)
{
    struct claim *claim = argument;
    char *ticket = NULL;
    if (redlock_detach(claim->lock, &ticket, &world.error) == REDLOCK_OK) {
        claim->lock = NULL;
        defer(free, ticket);
    }
    claim->ticket = ticket;
}

const char *detach(struct claim *claim)
{
    worker_run(claim->worker, detach_lock, claim);
    return claim->ticket;
}

static void retire(struct claim *claim)
{
    if (claim->lock != NULL) {
        release(claim);
    }
    if (claim->user->loop == NULL) {
        worker_stop(claim->worker);
        redlock_canceller_free(claim->options.canceller);
    }
}

redlock_status try_lock(struct user *user, const char *names, const redlock_options *options)
{
    struct claim *claim = begin(user, names, options);
    redlock_status status = outcome(claim);
    if (status == REDLOCK_OK) {
        assert_ok(release(claim));
    }
    claims = claim->next;
    retire(claim);
    return status;
}

void cancel_claims(void)
{
    for (struct claim *claim = claims; claim != NULL; claim = claim->next) {
        if (claim->busy) {
            cancel(claim);
            outcome(claim);
        }
    }
}

void free_claims(void)
{
    while (claims != NULL) {
        struct claim *claim = claims;
        claims = claim->next;
        retire(claim);
    }
}

static redlock_options *copy_options(const redlock_options *options)
{
    redlock_options *copy = scratch(sizeof *copy);
    *copy = options != NULL ? *options : (redlock_options)REDLOCK_OPTIONS_INIT;
    copy->permits = world.kind->permits;
    return copy;
}

const redlock_options *of_kind(const redlock_options *options)
{
    redlock_options *copy = copy_options(options);
    copy->shared = world.kind->shared;
    copy->reentrant = world.kind->reentrant;
    return copy;
}

const redlock_options *of_rival(const redlock_options *options)
{
    return copy_options(options);
}
