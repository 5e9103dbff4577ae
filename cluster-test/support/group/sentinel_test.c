#include "plain_client.h"

#include <stdio.h>
#include <string.h>

#define ASK_FOR_MASTER "SENTINEL GET-MASTER-ADDR-BY-NAME " SENTINEL_MASTER_NAME

static void start(struct group_options options)
{
    group = sentinel_start(&options);
    assert_non_null(group);
}

static void assert_names(const char *answer, size_t master)
{
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1\n%d\n", group_port(group, master));
    assert_string_equal(answer, address);
}

static void quick_master_that_is_cut_off_takes_writes_beside_its_successor(void **state)
{
    (void)state;
    start((struct group_options){0});
    assert_names(ask(sentinel_member(group, 0), ASK_FOR_MASTER), 0);
    assert_string_equal(ask(0, "SET key before"), "OK\n");
    assert_eventually(strcmp(ask(1, "GET key"), "before\n") == 0);

    /* Replica 2 and one sentinel stay on the master's side. */
    const size_t stranded = sentinel_member(group, 2);
    group_cut_off(group, GROUP_BIT(0) | GROUP_BIT(2) | GROUP_BIT(stranded));
    assert_string_equal(ask(0, "SET key lost"), "OK\n");
    assert_int_equal(sentinel_await_successor(group, 0), 1);
    assert_names(ask(sentinel_member(group, 0), ASK_FOR_MASTER), 1);
    assert_names(ask(stranded, ASK_FOR_MASTER), 0);
    assert_string_equal(ask(1, "GETSET key after"), "before\n");
    assert_string_equal(ask(0, "SET key lost-too"), "OK\n");
    assert_eventually(strcmp(ask(2, "GET key"), "lost-too\n") == 0);

    group_cut_off(group, 0);
    assert_true(sentinel_await_settled(group));
    assert_string_equal(group_role(group, 0), "replica");
    assert_string_equal(ask(0, "GET key"), "after\n");
}

static void slow_failover_works_with_tls_and_two_passwords(void **state)
{
    (void)state;
    start((struct group_options){.tls = true, .password = "one", .sentinel_password = "two"});
    const size_t sentinel = sentinel_member(group, 0);
    assert_contains(group_address(group), "rediss+sentinel://127.0.0.1:");
    assert_contains(ask_securely(sentinel, "one", "PING"), "WRONGPASS");
    assert_contains(ask_securely(0, "two", "PING"), "WRONGPASS");

    const size_t master = sentinel_fail_over(group);
    assert_between(master, 1, 2);
    assert_names(ask_securely(sentinel, "two", ASK_FOR_MASTER), master);
    assert_string_equal(ask_securely(master, "one", "SET key value"), "OK\n");
}

static void slow_members_are_replaced_and_keep_their_roles_through_a_restart(void **state)
{
    (void)state;
    start((struct group_options){0});
    struct cluster *members = group_members(group);
    assert_true(group_restart(group, 1, CLUSTER_EMPTY));
    assert_string_equal(group_role(group, 1), "replica");
    assert_true(sentinel_await_settled(group));

    cluster_kill(members, 0);
    const size_t second = sentinel_await_successor(group, 0);
    assert_between(second, 1, 2);
    assert_true(sentinel_await_settled(group));
    const size_t sentinel = sentinel_member(group, 1);
    assert_true(group_restart(group, sentinel, CLUSTER_WITH_DATA));
    assert_names(ask(sentinel, ASK_FOR_MASTER), second);

    cluster_freeze(members, second);
    assert_int_equal(sentinel_await_successor(group, second), second == 1 ? 2 : 1);

    cluster_kill(members, sentinel_member(group, 0));
    cluster_freeze(members, sentinel);
    assert_int_equal(sentinel_master(group), GROUP_NOBODY);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        group_test(quick_master_that_is_cut_off_takes_writes_beside_its_successor),
        group_test(slow_failover_works_with_tls_and_two_passwords),
        group_test(slow_members_are_replaced_and_keep_their_roles_through_a_restart),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
