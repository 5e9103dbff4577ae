/* The roster: a set changes under live locks, and a server that has lost its seat does not count.
 */
#include "world.h"

#define QUARANTINE_MS 600

static const char *at(size_t node)
{
    return cluster_address(world.cluster, node);
}

static const char *list_of(const char *set)
{
    const char *list = "";
    FOR_NODES_IN (node, set) {
        list = text("%s%s ", list, at(node));
    }
    return list;
}

static bool record_begins(size_t node, const char *start)
{
    return strncmp(ask_node(node, "HGET __redlock:state record", NULL), start, strlen(start)) == 0;
}

static struct user *join_briskly(const char *nodes)
{
    redlock_config_set_quarantine_ms(world.config, QUARANTINE_MS);
    return join_at(nodes);
}

static struct user *adopt(const char *nodes)
{
    struct user *user = join_briskly(nodes);
    assert_ok(redlock_adopt_nodes(user->client, NULL, &world.error));
    return user;
}

/* Doctor's verdict for this list, and with `advice` one of its lines. */
static void assert_verdict(const char *nodes, redlock_status verdict, size_t seats,
                           const char *advice)
{
    redlock_nodes_report *report = NULL;
    assert_ok(redlock_inspect_nodes(open_user(nodes)->client, &report, &world.error));
    defer(redlock_report_free, report);
    const char *all_advice = "";
    for (size_t i = 0; i < report->advice_count; i++) {
        all_advice = text("%s%s\n", all_advice, report->advice[i]);
    }
    assert_contains(all_advice, advice);
    assert_status(report->verdict, verdict);
    assert_int_equal(report->seat_count, seats);
}

static uint64_t next_fence(struct user *user, uint64_t before)
{
    struct taker *taker = hold(user, "fenced", WAITING);
    assert_true(taker->fence > before);
    assert_ok(release(taker));
    return taker->fence;
}

static void assert_still_held(struct taker *holder, const char *rivals_nodes)
{
    assert_ok(extend(holder, 30000));
    assert_status(try_lock(open_user(rivals_nodes), "a", NULL), REDLOCK_BUSY);
    assert_int_equal(holder->losses, 0);
}

static void lock_on_a_bare_quorum_outlasts_a_change_of_every_server_but_one(void)
{
    struct user *user = join_briskly(list_of("012"));
    struct taker *holder = hold(user, "a", NULL);
    /* This is far above the clocks, so later fences rise only if the counters are handed on. */
    uint64_t fence = 2 * next_fence(user, 0);
    on_nodes("01", "HSET __redlock:state floor %s", text("%llu", (unsigned long long)fence));
    redlock_client *admin = open_user(list_of("012"))->client;
    assert_ok(redlock_adopt_nodes(admin, NULL, &world.error));
    assert_eventually(key_is_on("a", "012"));
    assert_still_held(holder, list_of("012"));
    on_nodes("2", "DEL a");
    assert_ok(redlock_add_node(admin, at(3), NULL, &world.error));
    assert_still_held(holder, list_of("012"));
    assert_ok(redlock_add_node(admin, at(4), NULL, &world.error));
    assert_verdict(list_of("01234"), REDLOCK_OK, 5, "");
    assert_ok(redlock_remove_node(admin, at(0), NULL, &world.error));
    assert_ok(redlock_remove_node(admin, at(1), NULL, &world.error));
    assert_ok(redlock_remove_node(admin, at(1), NULL, &world.error));
    kill_nodes("01");
    assert_still_held(holder, list_of("234"));
    assert_verdict(list_of("234"), REDLOCK_OK, 3, "");
    next_fence(user, fence);
}

static void count_progress(const char *awaited, int64_t left_ms, void *data)
{
    *(int *)data += left_ms > 0 && strstr(awaited, "quarantine") != NULL;
}

static void dead_server_is_replaced_under_a_held_lock(void)
{
    struct user *user = adopt(list_of("012"));
    kill_nodes("2");
    struct taker *holder = hold(user, "a", NULL);
    int reports = 0;
    redlock_change_options options = {sizeof options, count_progress, &reports, false};
    redlock_client *admin = open_user(list_of("012"))->client;
    assert_ok(redlock_replace_node(admin, at(2), at(3), &options, &world.error));
    assert_true(reports > 0);
    assert_string_equal(world.error.message, "");
    assert_ok(redlock_replace_node(admin, at(2), at(3), NULL, &world.error));
    assert_contains(world.error.message,
                    text("nothing was changed: %s/0 is not in the set", at(2)));
    assert_ok(extend(holder, 30000));
    assert_eventually(key_is_on("a", "013"));
    kill_nodes("0");
    assert_still_held(holder, list_of("013"));
}

static void close_operator(const char *awaited, int64_t left_ms, void *data)
{
    (void)awaited;
    if (left_ms > 0) {
        close_user(data);
    }
}

static void change_that_was_cut_off_is_finished_by_another_run(void)
{
    redlock_client *admin = adopt(list_of("012"))->client;
    struct user *quitter = open_user(list_of("012"));
    redlock_change_options options = {sizeof options, close_operator, quitter, false};
    assert_status(redlock_add_node(quitter->client, at(3), &options, &world.error),
                  REDLOCK_CANCELLED);
    assert_ok(redlock_add_node(admin, at(3), NULL, &world.error));
    assert_verdict(list_of("0123"), REDLOCK_OK, 4, "");
    options.data = quitter = open_user(list_of("0123"));
    assert_status(redlock_remove_node(quitter->client, at(0), &options, &world.error),
                  REDLOCK_CANCELLED);
    assert_verdict(list_of("0123"), REDLOCK_UNSAFE, 4, "is not complete");
    assert_ok(redlock_remove_node(admin, at(0), NULL, &world.error));
    assert_verdict(list_of("123"), REDLOCK_OK, 3, "");
}

static void assert_refusal(redlock_status actual, redlock_status expected, const char *reason)
{
    assert_contains(world.error.message, reason);
    assert_status(actual, expected);
}

static void careless_changes_are_refused(void)
{
    redlock_error *error = &world.error;
    redlock_client *admin = join_briskly(list_of("012"))->client;
    assert_refusal(redlock_add_node(admin, at(3), NULL, error), REDLOCK_INVALID, "adopt");
    assert_ok(redlock_adopt_nodes(admin, NULL, error));
    assert_refusal(redlock_remove_node(admin, at(3), NULL, error), REDLOCK_INVALID,
                   "not in the set");
    assert_refusal(redlock_replace_node(admin, at(0), at(1), NULL, error), REDLOCK_INVALID,
                   "seat of its own");
    assert_refusal(redlock_add_node(admin, cluster_socket_path(world.cluster, 1), NULL, error),
                   REDLOCK_INVALID, "already in the set");
    const char *with_password =
        text("redis://:sesame@127.0.0.1:%d", cluster_port(world.cluster, 3));
    assert_refusal(redlock_add_node(admin, with_password, NULL, error), REDLOCK_INVALID,
                   "leave the credentials out");
    assert_lacks(error->message, "sesame");
    struct user *neighbour = join_at(at(4));
    assert_refusal(redlock_add_node(admin, at(4), NULL, error), REDLOCK_UNSAFE, "in use");
    assert_ok(redlock_adopt_nodes(neighbour->client, NULL, error));
    assert_refusal(redlock_add_node(admin, at(4), NULL, error), REDLOCK_UNSAFE, "another set");
    /* It may lock until it has heard both sets. The one that it hears second is the other. */
    struct user *mixer = open_user(list_of("014"));
    assert_eventually(node_code(mixer, 0) == REDLOCK_NODE_OTHER_SET ||
                      node_code(mixer, 2) == REDLOCK_NODE_OTHER_SET);
    assert_refusal(try_lock(mixer, "a", WAITING), REDLOCK_UNSAFE, "mixes two sets");
    kill_nodes("2");
    assert_refusal(redlock_add_node(admin, at(3), NULL, error), REDLOCK_UNSAFE, "only 2 of 4");
    assert_refusal(redlock_remove_node(admin, at(0), NULL, error), REDLOCK_UNSAFE, "only 1 of 3");
    kill_nodes("3");
    assert_refusal(
        redlock_replace_node(open_user(list_of("012"))->client, at(2), at(3), NULL, error),
        REDLOCK_NO_QUORUM, "refused");
    assert_verdict(list_of("012"), REDLOCK_OK, 3, "");
}

static void any_list_that_leads_into_the_set_sees_the_holder(void)
{
    struct taker *holder = hold(adopt(list_of("012")), "a", NULL);
    const char *aliased = text("%s %s", list_of("01"), cluster_socket_path(world.cluster, 1));
    const char *const lists[] = {list_of("2"), list_of("20"), list_of("013"), aliased};
    for (size_t i = 0; i < COUNT(lists); i++) {
        assert_still_held(holder, lists[i]);
    }
    assert_verdict(list_of("01"), REDLOCK_UNSAFE, 3, "is in the set but not in your list");
    assert_verdict(list_of("0123"), REDLOCK_UNSAFE, 3, "is not in the set");
    assert_still_held(holder, list_of("034"));
    assert_status(try_lock(open_user(list_of("03")), "a", NULL), REDLOCK_NO_QUORUM);
    assert_false(record_begins(3, "2 ") || record_begins(4, "1 voting"));
}

static const char *three_with_a_proxy(void)
{
    (void)proxied("2");
    return text("%s%s", list_of("01"), proxy_address(world.proxies[2]));
}

/* The holder has nodes 1 and 2. A rival reaches node 0, and a spare at the address of node 2. */
static void spare_behind_an_address_gives_no_second_holder(void)
{
    const char *nodes = three_with_a_proxy();
    struct user *user = adopt(nodes);
    struct taker *holder = hold(user, "a", OPTIONS(.no_renew = true));
    assert_eventually(key_is_on("a", "012"));
    on_nodes("0", "DEL a");
    struct user *rival = join_at(nodes);
    kill_nodes("1");
    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 3));
    proxy_cut(world.proxies[2]);
    assert_eventually(record_begins(3, "2 "));
    age_nodes("3", 2 * QUARANTINE_MS);
    assert_status(try_lock(rival, "a", NULL), REDLOCK_NO_QUORUM);
    assert_true(redlock_held(holder->lock));
    assert_refusal(redlock_init_nodes(rival->client, true, &world.error), REDLOCK_NO_QUORUM,
                   "witnessed");
    assert_false(record_begins(3, "2 seated") || record_begins(3, "2 voting"));
}

static void server_that_lost_its_seat_no_longer_counts(void)
{
    const char *nodes = three_with_a_proxy();
    struct user *straggler = adopt(nodes);
    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 3));
    struct user *user = open_user(nodes);
    assert_eventually(record_begins(3, "2 voting"));
    kill_nodes("1");
    assert_status(try_lock(straggler, "a", NULL), REDLOCK_NO_QUORUM);
    assert_eventually(try_lock(user, "a", NULL) == REDLOCK_OK);
}

static void name_that_flips_back_leads_to_a_server_without_a_seat(void)
{
    const char *nodes = three_with_a_proxy();
    struct user *user = join_at(nodes);
    assert_ok(redlock_adopt_nodes(user->client, NULL, &world.error));
    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 3));
    proxy_cut(world.proxies[2]);
    assert_eventually(record_begins(3, "2 seated"));
    close_user(user);
    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 2));
    kill_nodes("1");
    assert_true(record_begins(2, "2 voting"));
    assert_refusal(try_lock(open_user(nodes), "a", NULL), REDLOCK_NO_QUORUM,
                   "lost its seat to another server");
}

static void server_returns_to_a_seat_whose_stamp_lies_far_ahead(void)
{
    const char *nodes = list_of("012");
    close_user(adopt(nodes));
    /* This gives the first seat to a server that does not exist, an hour from now. */
    const char *script = text("local roster = redis.call('HGET', KEYS[1], 'roster') "
                              "redis.call('HSET', KEYS[1], 'roster', (string.gsub(roster, "
                              "' %%d+ %%S+', ' %lld zzzzzzzzzzzzzzzz', 1)))",
                              (long long)node_time_ms(0) + 3600000);
    on_nodes("012", "EVAL %s 1 __redlock:state", script);
    struct user *user = open_user(nodes);
    assert_eventually(strstr(ask_node(0, "HGET __redlock:state roster", NULL), "zzzzzzzz") == NULL);
    assert_eventually(try_lock(user, "a", NULL) == REDLOCK_OK && voters(user) == 3);
}

static void server_that_was_a_replica_meanwhile_takes_its_seat_anew(void)
{
    struct user *user = join_at(list_of("012"));
    assert_ok(redlock_adopt_nodes(user->client, NULL, &world.error));
    close_user(user);
    kill_nodes("4");
    on_nodes("2", "REPLICAOF 127.0.0.1 %d", cluster_port(world.cluster, 4));
    on_nodes("2", "REPLICAOF NO ONE");
    assert_true(record_begins(2, "2 voting"));
    user = open_user(list_of("012"));
    assert_eventually(record_begins(2, "2 seated"));
    kill_nodes("1");
    assert_status(try_lock(user, "a", NULL), REDLOCK_NO_QUORUM);
}

/* Release 1.0 takes every value of 16 bytes in the state for a counter. */
static void only_numbers_in_the_state_have_the_length_of_a_counter(void)
{
    static const char script[] =
        "local all = redis.call('HGETALL', '__redlock:state') local odd = #all < 8 and 'few' or ''"
        " for i = 2, #all, 2 do"
        "  if #all[i] == 16 and not string.find(all[i], '^%d+$') then odd = all[i - 1] end"
        " end return 'odd:' .. odd";
    next_fence(adopt(list_of("012")), 0);
    FOR_NODES_IN (node, "012") {
        assert_string_equal(ask_node(node, "EVAL %s 0", script), "odd:");
    }
}

static void wiped_majority_recovers_only_after_a_quarantine(void)
{
    struct user *user = adopt(list_of("012"));
    uint64_t fence = next_fence(user, 0);
    int64_t wiped_ms = node_time_ms(0);
    on_nodes("01", "FLUSHALL");
    struct user *newcomer = open_user(list_of("012"));
    fence = next_fence(newcomer, fence);
    assert_true(node_time_ms(0) > wiped_ms + QUARANTINE_MS);
    close_user(newcomer);
    wiped_ms = node_time_ms(0);
    on_nodes("012", "FLUSHALL");
    next_fence(user, fence);
    assert_true(node_time_ms(0) > wiped_ms + QUARANTINE_MS);
}

static void required_roster_refuses_nodes_without_one(void)
{
    struct user *operator= join_briskly(list_of("012"));
    redlock_config_set_roster_required(world.config, true);
    assert_refusal(try_lock(open_user(list_of("012")), "a", NULL), REDLOCK_UNSAFE,
                   "a roster is required");
    assert_ok(redlock_adopt_nodes(operator->client, NULL, &world.error));
    assert_ok(try_lock(open_user(list_of("012")), "a", NULL));
}

static void full_node_goes_on_renewing_after_a_change(void)
{
    struct user *user = adopt(list_of(ALL_NODES));
    struct taker *holder = hold(user, "a", NULL);
    assert_eventually(key_is_on("a", ALL_NODES));
    on_nodes("2", "CONFIG SET maxmemory 1");
    uint64_t connects = metrics(user)->nodes[2]->connects;
    assert_ok(redlock_remove_node(user->client, at(4), NULL, &world.error));
    kill_nodes("3");
    assert_ok(extend(holder, 30000));
    assert_int_equal(metrics(user)->nodes[2]->connects, connects);
}

static void roster_of_a_mistyped_address_is_forgotten(void)
{
    adopt(list_of("012"));
    adopt(at(4));
    (void)proxied("01");
    cut_off("01");
    const char *nodes =
        text("%s %s %s", proxy_address(world.proxies[0]), proxy_address(world.proxies[1]), at(4));
    struct user *user = open_user(nodes);
    assert_eventually(node_code(user, 2) == REDLOCK_NODE_NO_SEAT);
    assert_refusal(try_lock(user, "a", NULL), REDLOCK_NO_QUORUM, "update the list");
    restore("01");
    assert_eventually(try_lock(user, "a", NULL) == REDLOCK_UNSAFE);
    kill_nodes("4");
    assert_eventually(try_lock(user, "a", NULL) == REDLOCK_OK);
}

static void removal_that_began_by_an_alias_is_finished_by_it(void)
{
    adopt(list_of("012"));
    const char *alias = cluster_socket_path(world.cluster, 2);
    const char *nodes = text("%s%s", list_of("01"), alias);
    struct user *quitter = open_user(nodes);
    redlock_change_options options = {sizeof options, close_operator, quitter, false};
    assert_status(redlock_remove_node(quitter->client, alias, &options, &world.error),
                  REDLOCK_CANCELLED);
    redlock_client *admin = open_user(nodes)->client;
    assert_ok(redlock_remove_node(admin, alias, NULL, &world.error));
    assert_ok(redlock_remove_node(admin, alias, NULL, &world.error));
    assert_verdict(list_of("01"), REDLOCK_OK, 2, "");
}

static void server_that_took_a_seat_by_itself_gets_its_address_by_a_replacement(void)
{
    close_user(adopt(list_of("012")));
    kill_nodes("2");
    redlock_client *admin = open_user(list_of("013"))->client;
    assert_eventually(record_begins(3, "2 seated") || record_begins(3, "2 voting"));
    assert_ok(redlock_replace_node(admin, at(2), at(3), NULL, &world.error));
    assert_contains(ask_node(0, "HGET __redlock:state roster", NULL), at(3));
    assert_verdict(list_of("013"), REDLOCK_OK, 3, "");
}

static const char *via(size_t proxy)
{
    return proxy_address(world.proxies[proxy]);
}

/* Leaves servers 0 and 1 in each other's seats: via(0) now leads to 1, and via(1) to 0. */
static const char *adopt_and_swap(const char *others)
{
    (void)proxied("01");
    const char *nodes = text("%s %s %s", via(0), via(1), list_of(others));
    close_user(adopt(nodes));
    proxy_set_target(world.proxies[0], cluster_port(world.cluster, 1));
    proxy_set_target(world.proxies[1], cluster_port(world.cluster, 0));
    return nodes;
}

static void change_does_not_evict_the_server_in_anothers_seat(void)
{
    redlock_error *error = &world.error;
    redlock_client *admin = open_user(adopt_and_swap("2"))->client;
    const char *advice = text("`redlock nodes replace %s/0 %s/0`", via(0), via(1));
    assert_refusal(redlock_remove_node(admin, via(0), NULL, error), REDLOCK_UNSAFE, advice);
    assert_refusal(redlock_replace_node(admin, via(0), at(3), NULL, error), REDLOCK_UNSAFE, advice);
    assert_ok(redlock_replace_node(admin, via(0), via(1), NULL, error));
    assert_ok(redlock_remove_node(admin, via(0), NULL, error));
    assert_ok(redlock_remove_node(admin, via(0), NULL, error));
    assert_verdict(text("%s %s", via(1), at(2)), REDLOCK_OK, 2, "");
}

static void dead_server_in_anothers_seat_is_replaced_by_that_seats_address(void)
{
    redlock_error *error = &world.error;
    const char *nodes = adopt_and_swap("2");
    kill_nodes("1");
    redlock_client *admin = open_user(nodes)->client;
    redlock_change_options forced = {sizeof forced, NULL, NULL, true};
    assert_refusal(redlock_replace_node(admin, via(0), at(3), &forced, error), REDLOCK_UNSAFE,
                   "not_found");
    assert_refusal(redlock_replace_node(admin, via(1), at(3), NULL, error), REDLOCK_UNSAFE,
                   "force");
    assert_ok(redlock_replace_node(admin, via(1), at(3), &forced, error));
    assert_verdict(text("%s %s", via(1), list_of("23")), REDLOCK_OK, 3, "");
}

/* Server 0 has the seat at via(0), which now leads to the empty server 3. */
static redlock_client *adopt_and_move(const char *others)
{
    (void)proxied("0");
    close_user(adopt(text("%s %s", via(0), list_of(others))));
    proxy_set_target(world.proxies[0], cluster_port(world.cluster, 3));
    return open_user(text("%s %s", at(0), list_of(others)))->client;
}

static void server_that_has_moved_loses_its_seat_only_if_it_is_named(void)
{
    redlock_error *error = &world.error;
    redlock_client *admin = adopt_and_move("12");
    const char *advice = text("`redlock nodes replace %s/0 %s/0`", at(0), via(0));
    assert_refusal(redlock_add_node(admin, via(0), NULL, error), REDLOCK_UNSAFE, advice);
    assert_refusal(redlock_replace_node(admin, at(4), via(0), NULL, error), REDLOCK_UNSAFE, advice);
    assert_ok(redlock_replace_node(admin, at(0), via(0), NULL, error));
    assert_true(record_begins(3, "2 voting"));
    assert_verdict(text("%s %s", via(0), list_of("12")), REDLOCK_OK, 3, "");
}

static void lone_server_that_has_moved_is_not_replaced(void)
{
    redlock_change_options forced = {sizeof forced, NULL, NULL, true};
    redlock_client *admin = adopt_and_move("");
    assert_refusal(redlock_replace_node(admin, at(0), via(0), &forced, &world.error),
                   REDLOCK_INVALID, "a lone seat");
}

/* The empty seat's address leads to a server that sits, and the list has only aliases. */
static void repeated_removal_of_an_empty_seat_evicts_nobody(void)
{
    redlock_error *error = &world.error;
    const char *nodes = adopt_and_swap("23");
    kill_nodes("1");
    redlock_client *admin = open_user(nodes)->client;
    redlock_change_options forced = {sizeof forced, NULL, NULL, true};
    assert_ok(redlock_remove_node(admin, via(1), &forced, error));
    assert_refusal(redlock_remove_node(admin, via(1), &forced, error), REDLOCK_UNSAFE,
                   "removed already");
}

static void wiped_server_behind_an_alias_finds_the_seat_that_is_left(void)
{
    adopt_and_swap("2");
    on_nodes("0", "FLUSHALL");
    open_user(list_of("012"));
    assert_eventually(record_begins(0, "2 voting"));
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(lock_on_a_bare_quorum_outlasts_a_change_of_every_server_but_one, BLOCKING),
        TEST(dead_server_is_replaced_under_a_held_lock, BLOCKING),
        TEST(change_that_was_cut_off_is_finished_by_another_run, BLOCKING),
        TEST(careless_changes_are_refused, BLOCKING),
        TEST(any_list_that_leads_into_the_set_sees_the_holder, BLOCKING),
        TEST(spare_behind_an_address_gives_no_second_holder, BLOCKING),
        TEST(server_that_lost_its_seat_no_longer_counts, BLOCKING),
        TEST(name_that_flips_back_leads_to_a_server_without_a_seat, BLOCKING),
        TEST(server_returns_to_a_seat_whose_stamp_lies_far_ahead, BLOCKING),
        TEST(server_that_was_a_replica_meanwhile_takes_its_seat_anew, BLOCKING),
        TEST(only_numbers_in_the_state_have_the_length_of_a_counter, BLOCKING),
        TEST(wiped_majority_recovers_only_after_a_quarantine, BLOCKING),
        TEST(required_roster_refuses_nodes_without_one, BLOCKING),
        TEST(full_node_goes_on_renewing_after_a_change, BLOCKING),
        TEST(roster_of_a_mistyped_address_is_forgotten, BLOCKING),
        TEST(removal_that_began_by_an_alias_is_finished_by_it, BLOCKING),
        TEST(server_that_took_a_seat_by_itself_gets_its_address_by_a_replacement, BLOCKING),
        TEST(change_does_not_evict_the_server_in_anothers_seat, BLOCKING),
        TEST(dead_server_in_anothers_seat_is_replaced_by_that_seats_address, BLOCKING),
        TEST(server_that_has_moved_loses_its_seat_only_if_it_is_named, BLOCKING),
        TEST(lone_server_that_has_moved_is_not_replaced, BLOCKING),
        TEST(repeated_removal_of_an_empty_seat_evicts_nobody, BLOCKING),
        TEST(wiped_server_behind_an_alias_finds_the_seat_that_is_left, BLOCKING),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
