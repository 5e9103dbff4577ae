/* The async API on the test's own loop: the rules of callbacks, owners, and batching. */
#include "world.h"

/* The calls of one callback. */
struct record {
    int calls;
    redlock_status status;
    redlock_lock *lock;
    int order;
};

static uv_loop_t loop;
static redlock_client *client;
static struct record closing;
static int callbacks_so_far;

static void note(redlock_status status, redlock_lock *lock, const redlock_error *error, void *data)
{
    struct record *record = data;
    *record = (struct record){record->calls + 1, status, lock, ++callbacks_so_far};
    world.error = *error;
}

static bool turn(void)
{
    for (int i = 0; i < 20; i++) {
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    return true;
}

#define run_until(condition) assert_eventually(turn() && (condition))

static void close_client(void *unused)
{
    (void)unused;
    if (closing.calls == 0) {
        redlock_close_async(client, note, &closing);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_int_equal(closing.calls, 1);
    assert_int_equal(closing.order, callbacks_so_far);
}

static const redlock_metrics *snapshot(void)
{
    static redlock_metrics *latest;
    redlock_report_free(latest);
    assert_ok(redlock_get_metrics(client, &latest, &world.error));
    return latest;
}

/* Gives records that outlast the client. */
static struct record *open_client(size_t record_count)
{
    struct record *records = scratch(record_count * sizeof *records);
    closing = (struct record){0};
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_ok(redlock_open_on_loop(&loop, cluster_nodes(world.cluster), world.config, &client,
                                   &world.error));
    defer(close_client, NULL);
    FOR_EACH_NODE (node, ALL_NODES) {
        run_until(snapshot()->nodes[node]->code == REDLOCK_NODE_OK);
    }
    return records;
}

static redlock_request *request(const char *name, const redlock_options *options, redlock_cb cb,
                                struct record *record)
{
    redlock_request *handle = NULL;
    int calls = record->calls;
    assert_ok(redlock_acquire_async(client, name, options, cb, record, &handle));
    assert_int_equal(record->calls, calls);
    return handle;
}

static redlock_lock *acquire(const char *name, const redlock_options *options)
{
    struct record *record = scratch(sizeof *record);
    request(name, options, note, record);
    run_until(record->calls == 1);
    assert_ok(record->status);
    return record->lock;
}

static void accepted_calls_call_back_once_and_refused_ones_never(void)
{
    struct record *records = open_client(3);
    assert_status(redlock_acquire_async(client, "", NULL, note, &records[0], NULL),
                  REDLOCK_INVALID);
    assert_contains(redlock_refusal(client)->message, "empty");
    assert_status(redlock_acquire_async(client, "a", NULL, NULL, NULL, NULL), REDLOCK_INVALID);
    redlock_lock *lock = acquire("a", NULL);
    assert_status(redlock_extend_async(lock, -1, note, &records[0]), REDLOCK_INVALID);
    assert_ok(redlock_extend_async(lock, 0, NULL, NULL));
    assert_ok(redlock_extend_async(lock, 0, note, &records[1]));
    run_until(records[1].calls == 1);
    assert_ptr_equal(records[1].lock, lock);

    assert_ok(redlock_extend_async(lock, 0, note, &records[1]));
    assert_ok(redlock_release_async(lock, note, &records[2]));
    assert_int_equal(records[1].calls + records[2].calls, 1);
    run_until(records[1].calls == 2 && records[2].calls == 1);
    assert_status(records[1].status, REDLOCK_CANCELLED);
    assert_null(records[1].lock);
    assert_ok(records[2].status);
    assert_int_equal(records[0].calls, 0);
}

static void cancel_rolls_back_a_grant_that_is_on_its_way(void)
{
    struct record *record = open_client(1);
    assert_ok(redlock_release_async(acquire("warm", NULL), NULL, NULL));
    freeze_nodes(MAJORITY);
    redlock_request *handle = request("a", NULL, note, record);
    run_until(key_is_on("a", MINORITY));
    thaw_nodes(MAJORITY);
    assert_eventually(key_is_on("a", ALL_NODES));
    redlock_cancel(handle);
    redlock_cancel(handle);
    assert_int_equal(record->calls, 0);
    run_until(record->calls == 1 && no_keys_left());
    assert_status(record->status, REDLOCK_CANCELLED);
    assert_null(record->lock);
}

static redlock_request *rivals[2];

static void cancel_both(redlock_status status, redlock_lock *lock, const redlock_error *error,
                        void *data)
{
    note(status, lock, error, data);
    if (status == REDLOCK_OK) {
        redlock_cancel(rivals[0]);
        redlock_cancel(rivals[1]);
        redlock_release_async(lock, NULL, NULL);
    }
}

static void callback_can_cancel_a_request_granted_in_the_same_batch(void)
{
    struct record *records = open_client(2);
    rivals[0] = request("a", NULL, cancel_both, &records[0]);
    rivals[1] = request("b", NULL, cancel_both, &records[1]);
    run_until(records[0].calls == 1 && records[1].calls == 1 && no_keys_left());
    assert_ok(records[0].status);
    assert_status(records[1].status, REDLOCK_CANCELLED);
}

static void release_when_lost(redlock_lock *lock, const redlock_error *why, void *data)
{
    (void)why;
    redlock_release_async(lock, note, data);
}

static void loss_callback_may_release(void)
{
    struct record *record = open_client(1);
    acquire("a", OPTIONS(.ttl_ms = 500, .on_lost = release_when_lost, .data = record));
    freeze_nodes(MAJORITY);
    run_until(snapshot()->losses == 1);
    thaw_nodes(MAJORITY);
    run_until(record->calls == 1 && no_keys_left());
    assert_status(record->status, REDLOCK_LOST);
}

static void blocked_loop_loses_the_lock_by_the_clock_alone(void)
{
    struct record *record = open_client(1);
    redlock_lock *lock = acquire("a", OPTIONS(.ttl_ms = 400));
    assert_eventually(!redlock_held(lock));
    assert_int_equal(redlock_validity_ms(lock), 0);
    assert_ok(redlock_release_async(lock, note, record));
    run_until(record->calls == 1);
    assert_status(record->status, REDLOCK_LOST);
}

static void close_at_grant(redlock_status status, redlock_lock *lock, const redlock_error *error,
                           void *data)
{
    struct record *records = data;
    note(status, lock, error, &records[0]);
    records[2].status = redlock_close_async(client, note, &closing);
    records[3].status = redlock_close_async(client, note, &records[3]);
    records[4].status = redlock_acquire_async(client, "b", NULL, note, &records[4], NULL);
    records[5].status = redlock_extend_async(lock, 0, note, &records[5]);
}

static void callback_may_close_and_later_calls_are_refused(void)
{
    struct record *records = open_client(6);
    request("a", WAITING, close_at_grant, records);
    request("a", WAITING, note, &records[1]);
    uv_run(&loop, UV_RUN_DEFAULT);
    const redlock_status expected[] = {REDLOCK_OK,        REDLOCK_CANCELLED, REDLOCK_OK,
                                       REDLOCK_CANCELLED, REDLOCK_CANCELLED, REDLOCK_LOST};
    for (size_t i = 0; i < COUNT(expected); i++) {
        assert_status(records[i].status, expected[i]);
        assert_int_equal(records[i].calls, i < 2);
    }
    assert_status(redlock_release_async(records[0].lock, note, &records[2]), REDLOCK_LOST);
    assert_eventually(no_keys_left());
}

static void owner_reenters_and_alone_releases(void)
{
    struct record *records = open_client(3);
    const void *owner = &records[0];
    const void *stranger = &records[1];
    const redlock_options *as_owner = OPTIONS(.reentrant = true, .owner = owner);
    redlock_lock *lock = acquire("a", as_owner);
    assert_ptr_equal(acquire("a", as_owner), lock);
    assert_int_equal(snapshot()->attempts, 1);
    assert_true(redlock_held_by(lock, owner));
    assert_false(redlock_held_by(lock, stranger));
    assert_status(redlock_release_async(lock, NULL, NULL), REDLOCK_NOT_OWNER);
    assert_status(redlock_release_owned_async(lock, stranger, NULL, NULL), REDLOCK_NOT_OWNER);
    assert_status(redlock_acquire_async(client, "b", OPTIONS(.reentrant = true), note, NULL, NULL),
                  REDLOCK_INVALID);

    redlock_cancel(request("a", as_owner, note, &records[2]));
    assert_ok(redlock_release_owned_async(lock, owner, note, &records[0]));
    request("a", OPTIONS(.reentrant = true, .owner = stranger), note, &records[1]);
    run_until(records[0].calls == 1 && records[1].calls == 1 && records[2].calls == 1);
    assert_ok(records[0].status);
    assert_status(records[1].status, REDLOCK_BUSY);
    assert_status(records[2].status, REDLOCK_CANCELLED);
    assert_ok(redlock_release_owned_async(lock, owner, NULL, NULL));
    run_until(no_keys_left());
}

static void each_api_refuses_the_others_client(void)
{
    struct record *record = open_client(1);
    redlock_lock *lock = NULL;
    assert_status(redlock_acquire(client, "a", NULL, &lock, &world.error), REDLOCK_MISUSE);
    assert_status(redlock_init_nodes(client, false, &world.error), REDLOCK_MISUSE);
    assert_status(redlock_close(client), REDLOCK_MISUSE);
    lock = acquire("a", NULL);
    assert_status(redlock_release(lock, &world.error), REDLOCK_MISUSE);
    assert_ok(redlock_release_async(lock, NULL, NULL));

    redlock_client *blocking = open_admin();
    assert_status(redlock_acquire_async(blocking, "b", NULL, note, record, NULL), REDLOCK_MISUSE);
    assert_status(redlock_close_async(blocking, note, record), REDLOCK_MISUSE);
}

static void pending_requests_share_script_calls_and_a_bad_one_fails_alone(void)
{
    const size_t count = 1000;
    struct record *records = open_client(count);
    on_nodes(ALL_NODES, "LPUSH %s item", "name 500");
    uint64_t calls = snapshot()->nodes[0]->script_calls;
    for (size_t i = 0; i < count; i++) {
        request(text("name %zu", i), NULL, note, &records[i]);
    }
    run_until(snapshot()->requests_pending == 0);
    for (size_t i = 0; i < count; i++) {
        assert_status(records[i].status, i == 500 ? REDLOCK_BUSY : REDLOCK_OK);
        if (records[i].lock != NULL) {
            assert_ok(redlock_release_async(records[i].lock, NULL, NULL));
        }
    }
    on_nodes(ALL_NODES, "DEL %s", "name 500");
    run_until(no_keys_left());
    assert_between(snapshot()->nodes[0]->operations, 2 * count - 1, 3 * count);
    assert_between(snapshot()->nodes[0]->script_calls - calls, 2, count / 10);
    assert_between(cluster_info(world.cluster, 0, "cmdstat_evalsha"), 2, count / 10);
}

static void many_locks_are_renewed_in_batches(void)
{
    const size_t count = 500;
    struct record *records = open_client(count);
    for (size_t i = 0; i < count; i++) {
        request(text("name %zu", i), OPTIONS(.ttl_ms = 2 * SHORT_TTL_MS), note, &records[i]);
    }
    run_until(snapshot()->renewals[REDLOCK_OK] >= 2 * count);
    assert_int_equal(snapshot()->locks_held, count);
    assert_between(snapshot()->nodes[0]->script_calls, 3, count / 5);
    for (size_t i = 0; i < count; i++) {
        assert_ok(redlock_release_async(records[i].lock, NULL, NULL));
    }
}

static void release_at_once(redlock_status status, redlock_lock *lock, const redlock_error *error,
                            void *data)
{
    note(status, lock, error, data);
    if (lock != NULL) {
        redlock_release_async(lock, NULL, NULL);
    }
}

static void thousand_waiters_cost_as_much_as_a_few_and_keep_their_order(void)
{
    const size_t count = 1000;
    struct record *records = open_client(count);
    on_nodes(ALL_NODES, "SET a theirs");
    int64_t start_ms = wait_now_ms();
    for (size_t i = 0; i < count; i++) {
        request("a", WAITING, release_at_once, &records[i]);
    }
    run_until(wait_now_ms() - start_ms > 400);
    /* Two waiters that poll every 50 ms or more, and the looks after subscribing. */
    assert_between(snapshot()->attempts, 1, 20 + (wait_now_ms() - start_ms) / 25);
    assert_between(cluster_integer(world.cluster, 0, "ZCARD a:__redlock:queue"), 0, 4);

    on_nodes(ALL_NODES, "DEL a");
    while (records[count - 1].calls == 0 && wait_now_ms() - start_ms < NEVER_MS) {
        uv_run(&loop, UV_RUN_ONCE);
    }
    for (size_t i = 0; i < count; i++) {
        assert_ok(records[i].status);
        assert_int_equal(records[i].order, records[0].order + (int)i);
    }
    assert_between(snapshot()->attempts, count, 3 * count);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(accepted_calls_call_back_once_and_refused_ones_never, ASYNC),
        TEST(cancel_rolls_back_a_grant_that_is_on_its_way, ASYNC),
        TEST(callback_can_cancel_a_request_granted_in_the_same_batch, ASYNC),
        TEST(loss_callback_may_release, ASYNC),
        TEST(blocked_loop_loses_the_lock_by_the_clock_alone, ASYNC),
        TEST(callback_may_close_and_later_calls_are_refused, ASYNC),
        TEST(owner_reenters_and_alone_releases, ASYNC),
        TEST(each_api_refuses_the_others_client, ASYNC),
        TEST(pending_requests_share_script_calls_and_a_bad_one_fails_alone, ASYNC),
        TEST(many_locks_are_renewed_in_batches, ASYNC),
        TEST(thousand_waiters_cost_as_much_as_a_few_and_keep_their_order, ASYNC),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
