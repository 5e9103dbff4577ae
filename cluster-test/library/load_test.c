/* Many locks or waiters in one client: batching, and bounds on cost. */
#include "own_loop.h"

static void pending_requests_share_script_calls_and_a_bad_one_fails_alone(void)
{
    const size_t count = 1000;
    struct record *records = open_client(cluster_nodes(world.cluster), count);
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
    struct record *records = open_client(cluster_nodes(world.cluster), count);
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

static void thousand_waiters_cost_as_much_as_a_few_and_keep_their_order(void)
{
    const size_t count = 1000;
    struct record *records = open_client(cluster_nodes(world.cluster), count);
    on_nodes(ALL_NODES, "SET a theirs");
    int64_t start_ms = wait_now_ms();
    for (size_t i = 0; i < count; i++) {
        request("a", WAITING, note_and_release, &records[i]);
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

#define WAVE 1000

static void lock_and_release_waves(int wave_count, struct record *record)
{
    for (int wave = 0; wave < wave_count; wave++) {
        for (int i = 0; i < WAVE; i++) {
            char name[16];
            snprintf(name, sizeof name, "name %d", i);
            request(name, NULL, note_and_release, record);
        }
        run_until(snapshot()->requests_pending == 0);
        assert_ok(record->status);
    }
}

static void slow_node_that_is_not_yet_silent_costs_bounded_memory(void)
{
    redlock_config_set_timeout_ms(world.config, NEVER_MS);
    struct record *record = open_client(cluster_nodes(world.cluster), 1);
    freeze_nodes("4");
    lock_and_release_waves(8, record); /* more than may be on its way to one node */
    size_t before = heap_bytes();
    lock_and_release_waves(8, record);
    assert_between(heap_bytes(), 1, before + 8 * WAVE * 100);
}

static void close_leaves_no_key_on_a_frozen_node_with_a_backlog(void)
{
    redlock_config_set_timeout_ms(world.config, 1500);
    struct record *record = open_client(cluster_nodes(world.cluster), 1);
    lock_and_release_waves(1, record);
    run_until(no_keys_left());
    freeze_nodes("4");
    lock_and_release_waves(1, record);
    close_client();
    thaw_nodes("4");
    assert_eventually(cluster_info(world.cluster, 4, "connected_clients") == 1);
    assert_true(no_keys_left());
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(pending_requests_share_script_calls_and_a_bad_one_fails_alone, ASYNC),
        TEST(many_locks_are_renewed_in_batches, ASYNC),
        TEST(thousand_waiters_cost_as_much_as_a_few_and_keep_their_order, ASYNC),
        TEST(slow_node_that_is_not_yet_silent_costs_bounded_memory, ASYNC),
        TEST(close_leaves_no_key_on_a_frozen_node_with_a_backlog, ASYNC),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
