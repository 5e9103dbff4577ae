/* Many waiters or locks of one client. What they cost is counted in script calls and in bytes. */
#include "own_loop.h"

#define PERMIT(count)                                                                              \
    OPTIONS(.permits = (count), .ttl_ms = NEVER_MS / 2, .wait_ms = REDLOCK_WAIT_FOREVER)

static struct record *fill_semaphore(uint32_t permits, size_t spare_records)
{
    struct record *records = open_client(cluster_nodes(world.cluster), permits + spare_records);
    for (size_t i = 0; i < permits; i++) {
        request("a", PERMIT(permits), note, &records[i]);
    }
    run_until(snapshot()->locks_held == permits);
    return records;
}

static void release_all(struct record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_ok(redlock_release_async(records[i].lock, NULL, NULL));
    }
}

/* Without batches, each attempt would take a call. How many they save depends on timing and on the
 * slots that the waiters draw, so the simulator's crowds have the tight bound. */
static void free_permits_fill_in_batches(void)
{
    enum {
        PERMITS = 512
    };
    struct record *records = fill_semaphore(PERMITS, 0);
    uint64_t attempts = snapshot()->attempts;
    assert_between(snapshot()->nodes[0]->script_calls, 1, attempts - 1);
    bool is_taken[PERMITS] = {false};
    for (size_t i = 0; i < PERMITS; i++) {
        assert_false(is_taken[redlock_slot(records[i].lock)]);
        is_taken[redlock_slot(records[i].lock)] = true;
    }
    release_all(records, PERMITS);
    close_client();
}

static void polls_of_a_full_semaphore_do_not_list_its_holders(void)
{
    struct record *records = fill_semaphore(256, 1);
    redlock_config_set_poll_ms(world.config, 10);
    struct user *user = open_user(proxied("0"));
    struct taker *waiter = begin(user, "a", PERMIT(256));
    run_until(metrics(user)->attempts >= 3);
    uint64_t attempts = metrics(user)->attempts;
    uint64_t bytes = proxy_bytes(world.proxies[0], PROXY_REPLIES);
    run_until(metrics(user)->attempts >= attempts + 20);
    bytes = proxy_bytes(world.proxies[0], PROXY_REPLIES) - bytes;
    /* The list has four bytes for each permit. */
    assert_between(bytes / (metrics(user)->attempts - attempts), 0, 2 * 256);

    struct taker *brief = begin(join(), "a", OPTIONS(.permits = 256, .wait_ms = 100));
    assert_status(outcome(brief), REDLOCK_BUSY);
    assert_non_null(strstr(brief->error.message, "has no free permit"));
    release_all(records, 256);
    run_until(!waiter->busy);
    assert_ok(outcome(waiter));
    close_client();
}

/* A token without a slot stands in for one holder, and fails any script that reads it. */
static void a_permit_comes_and_goes_without_a_look_at_the_others(void)
{
    struct user *user = join();
    const redlock_options *permit = OPTIONS(.permits = 3, .wait_ms = REDLOCK_WAIT_FOREVER);
    hold(user, "a", OPTIONS(.permits = 3, .ttl_ms = NEVER_MS));
    struct taker *replaced = hold(user, "a", OPTIONS(.permits = 3, .ttl_ms = NEVER_MS / 2));
    FOR_NODES_IN (node, ALL_NODES) {
        assert_eventually(cluster_integer(world.cluster, node, "ZCARD a") == 3);
        assert_true(cluster_run(world.cluster, node, "ZREMRANGEBYRANK a 1 1"));
        assert_true(cluster_run(world.cluster, node, "ZADD a %lld rl:p",
                                (long long)node_time_ms(node) + NEVER_MS / 2));
    }

    hold(user, "a", OPTIONS(.permits = 3, .ttl_ms = SHORT_TTL_MS, .no_renew = true));
    struct taker *after_expiry = hold(user, "a", permit);
    /* It stays queued for a moment on a node where the lease ended later. */
    assert_eventually(key_is_on("a:__redlock:queue", ""));
    struct taker *after_release = queue_up(open_admin(), join(), permit);
    assert_ok(release(after_expiry));
    assert_ok(outcome(after_release));
    assert_int_not_equal(redlock_slot(after_release->lock), redlock_slot(replaced->lock));
    assert_ok(release(after_release));

    on_nodes(ALL_NODES, "ZREMRANGEBYRANK a 0 0");
    assert_status(try_lock(user, "a", OPTIONS(.permits = 3)), REDLOCK_NO_QUORUM);
}

static void waiters_that_time_out_together_share_an_answer(void)
{
    enum {
        WAITERS = 5000
    };
    hold(join(), "a", NULL);
    struct record *records = open_client(cluster_nodes(world.cluster), WAITERS);
    for (size_t i = 0; i < WAITERS; i++) {
        request("a", OPTIONS(.wait_ms = 50), note, &records[i]);
    }
    run_until(snapshot()->requests_pending == 0);
    assert_int_equal(snapshot()->acquires[REDLOCK_BUSY], WAITERS);
    assert_between(snapshot()->attempts, 1, WAITERS / 10);
    close_client();
}

#define QUEUE_OF(name) name ":__redlock:queue"
/* With a poll this rare, no stall can make an entry of six polls pass for one of three. */
#define RARE_POLL_MS 20000

/* Of the entry that ends last in node 0's queue, or 0 if there is none. */
static int64_t polls_left_of_entry(const char *queue)
{
    const char *script = text("return redis.call('ZRANGE', '%s', -1, -1, 'WITHSCORES')[2]", queue);
    int64_t end_ms = strtoll(ask_node(0, "EVAL %s 0", script), NULL, 10);
    return end_ms > 0 ? (end_ms - node_time_ms(0) + RARE_POLL_MS - 1) / RARE_POLL_MS : 0;
}

/* Puts a waiter that came long ago, and will never ask again, in the queues of "a". */
static void add_dead_waiter(int number, int64_t end_ms)
{
    const char *place = text("%016dxAAAAAAAAAAAAAAAA1", number + 1);
    on_nodes(ALL_NODES, "ZADD " QUEUE_OF("a") " 0 %s %lld ~%s", place, (long long)end_ms, place);
    on_nodes(ALL_NODES, "HSET __redlock:state queues %lld", (long long)node_time_ms(0) + NEVER_MS);
}

static void only_a_waiter_far_back_gets_a_longer_entry(void)
{
    redlock_config_set_poll_ms(world.config, RARE_POLL_MS);
    struct user *user = join();
    on_nodes(ALL_NODES, "SET a other");
    int64_t end_ms = node_time_ms(0) + 2 * (int64_t)RARE_POLL_MS;
    for (int i = 0; i < 15; i++) {
        add_dead_waiter(i, end_ms);
    }
    begin(user, "a", WAITING);
    assert_eventually(cluster_integer(world.cluster, 0, "ZCARD " QUEUE_OF("a")) == 32);
    assert_between(polls_left_of_entry(QUEUE_OF("a")), 1, 3);
    /* An exclusive lock has a script of its own, and a permit takes the general path. */
    const redlock_options *kinds[] = {WAITING, PERMIT(2)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        struct taker *last = begin(join(), "a", kinds[i]);
        assert_eventually(polls_left_of_entry(QUEUE_OF("a")) > 3);
        cancel(last);
        assert_eventually(polls_left_of_entry(QUEUE_OF("a")) <= 3);
    }
}

static void whoever_drops_a_dead_waiter_wakes_the_next(void)
{
    redlock_config_set_poll_ms(world.config, NEVER_MS);
    struct user *user = join();
    add_dead_waiter(0, node_time_ms(0) + NEVER_MS);
    struct taker *waiter = begin(user, "a", WAITING);
    /* Its subscriptions each make it ask once more, which must be over. */
    FOR_NODES_IN (node, ALL_NODES) {
        assert_eventually(strstr(ask_node(node, "CLIENT %s", "LIST"), " sub=1 ") != NULL);
    }
    assert_status(try_lock(user, "a", NULL), REDLOCK_BUSY);
    add_dead_waiter(0, 1);
    assert_status(try_lock(join(), "a", NULL), REDLOCK_BUSY);
    assert_ok(outcome(waiter));
}

static void waiters_for_many_names_get_longer_entries(void)
{
    enum {
        NAMES = 64
    };
    redlock_config_set_poll_ms(world.config, RARE_POLL_MS);
    struct record *records = open_client(cluster_nodes(world.cluster), NAMES);
    for (size_t i = 0; i < NAMES; i++) {
        on_nodes(ALL_NODES, "SET n%d other", (int)i);
        request(text("n%zu", i), WAITING, note, &records[i]);
    }
    run_until(polls_left_of_entry(QUEUE_OF("n0")) > 3);
    close_client();
}

static void a_client_of_many_locks_writes_no_notes_unasked(void)
{
    enum {
        LOCKS = 1025
    };
    struct record *records = open_client(cluster_nodes(world.cluster), LOCKS);
    for (size_t i = 0; i < LOCKS - 1; i++) {
        request(text("n%zu", i), NULL, note, &records[i]);
    }
    run_until(snapshot()->locks_held == LOCKS - 1);
    /* The first renewal of this one comes after its note would. */
    redlock_lock *last = acquire("last", OPTIONS(.ttl_ms = 4500));
    run_until(snapshot()->renewals[REDLOCK_OK] > 0);
    assert_true(key_is_on("last:__redlock:notes", ""));
    assert_ok(redlock_release_async(last, NULL, NULL));
    release_all(records, LOCKS - 1);
    close_client();
}

static void locks_of_many_long_names_go_out_one_at_a_time(void)
{
    enum {
        LOCKS = 3,
        NAMES = 600,
        NAME_BYTES = 1000
    };
    redlock_config_set_timeout_ms(world.config, NEVER_MS);
    struct record *records = open_client(cluster_nodes(world.cluster), LOCKS);
    const char *names[NAMES];
    freeze_nodes(MAJORITY);
    for (int lock = 0; lock < LOCKS; lock++) {
        for (int i = 0; i < NAMES; i++) {
            char *name = scratch(NAME_BYTES + 1);
            snprintf(name, NAME_BYTES + 1, "%0*d", NAME_BYTES, lock * NAMES + i);
            names[i] = name;
        }
        assert_ok(redlock_acquire_many_async(client, names, NAMES, NULL, note_and_release,
                                             &records[lock], NULL));
    }
    run_until(snapshot()->attempts > 0);
    assert_int_equal(snapshot()->attempts, 1);
    thaw_nodes(MAJORITY);
    run_until(snapshot()->acquires[REDLOCK_OK] == LOCKS);
    close_client();
}

static void closing_warns_of_locks_that_it_cannot_release(void)
{
    struct user *user = join();
    hold(user, "a", NULL);
    kill_nodes(MAJORITY);
    assert_eventually(voters(user) == 2);
    close_user(user);
    assert_int_equal(lines_logged(user, "1 release unsent"), 1);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(free_permits_fill_in_batches, ASYNC),
        TEST(polls_of_a_full_semaphore_do_not_list_its_holders, ASYNC),
        TEST(a_permit_comes_and_goes_without_a_look_at_the_others, BLOCKING),
        TEST(waiters_that_time_out_together_share_an_answer, ASYNC),
        TEST(only_a_waiter_far_back_gets_a_longer_entry, BLOCKING),
        TEST(whoever_drops_a_dead_waiter_wakes_the_next, BLOCKING),
        TEST(waiters_for_many_names_get_longer_entries, ASYNC),
        TEST(a_client_of_many_locks_writes_no_notes_unasked, ASYNC),
        TEST(locks_of_many_long_names_go_out_one_at_a_time, ASYNC),
        TEST(closing_warns_of_locks_that_it_cannot_release, BLOCKING),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
