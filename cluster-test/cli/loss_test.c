/* Each rival here runs `flock -n alive true`, which fails if any of the loser's group lives. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>

#define RIVAL "redlock run job flock -n alive true"

static struct proxy *proxies[NODE_COUNT];

static struct program *start_stubborn(const char *options)
{
    struct program *wrapper = start("exec redlock run %s job stubborn", options);
    assert_eventually(exists("stubborn.started"));
    expect(1, "flock -n alive true");
    return wrapper;
}

/* Returns the option that sends a client through the proxies. */
static const char *start_proxies(void)
{
    static char option[256];
    int length = snprintf(option, sizeof option, "--ttl 2s --node-timeout 1s --nodes ");
    for (size_t i = 0; i < NODE_COUNT; i++) {
        proxies[i] = proxy_start(cluster_port(nodes, i));
        assert_non_null(proxies[i]);
        length += snprintf(option + length, sizeof option - (size_t)length, "%s,",
                           proxy_address(proxies[i]));
    }
    return option;
}

static void partition(bool on)
{
    for (size_t i = 0; i < NODE_COUNT; i++) {
        proxy_black_hole(proxies[i], on);
    }
}

static void stop_proxies(void)
{
    for (size_t i = 0; i < NODE_COUNT; i++) {
        proxy_stop(proxies[i]);
    }
}

static void a_cut_off_holders_group_is_dead_before_a_rival_starts(void **state)
{
    (void)state;
    struct program *wrapper = start_stubborn(start_proxies());
    partition(true);
    expect(0, RIVAL);
    assert_contains(assert_exits(wrapper, 124)->err, "lost");
    assert_string_equal(contents("asked"), "TERM\n");
    stop_proxies();
}

static void a_signalled_job_stays_lost_when_the_nodes_return(void **state)
{
    (void)state;
    struct program *wrapper = start_stubborn(start_proxies());
    partition(true);
    assert_eventually(exists("asked"));
    partition(false);
    assert_exits(wrapper, 124);
    expect(0, "flock -n alive true");
    stop_proxies();
}

static void a_job_outlasts_its_ttl_and_a_node(void **state)
{
    (void)state;
    struct program *wrapper = start_holder("--ttl 2s job", "a");
    cluster_kill(nodes, 0);
    expect(1, "redlock run -w 2.5s job true");
    end_hold("a");
    assert_exits(wrapper, 0);
}

static void the_maximum_hold_stops_the_group(void **state)
{
    (void)state;
    struct program *wrapper = start_stubborn("--max-hold 2s --signal sigusr1 --kill-after 700ms");
    expect(0, RIVAL);
    assert_contains(assert_exits(wrapper, 124)->err, "maximum hold");
    assert_string_equal(contents("asked"), "USR1\n");
}

static void a_forced_release_is_noticed_before_a_successor_starts(void **state)
{
    (void)state;
    struct program *wrapper = start_stubborn("--ttl 2s");
    assert_contains(expect(0, "redlock release --force job")->out, "free in");
    expect(0, RIVAL);
    assert_contains(assert_exits(wrapper, 124)->err, "job");
    assert_string_equal(contents("asked"), "TERM\n");
}

static void a_loss_that_only_the_release_finds_is_reported(void **state)
{
    (void)state;
    struct program *wrapper = start_holder("--ttl 1m job", "a");
    assert_eventually(nodes_with("job") == NODE_COUNT);
    for (size_t i = 0; i < NODE_COUNT; i++) {
        assert_true(cluster_run(nodes, i, "DEL job"));
    }
    end_hold("a");
    assert_contains(assert_exits(wrapper, 124)->err, "job");
}

static void a_frozen_wrappers_group_is_dead_before_a_rival_starts(void **state)
{
    (void)state;
    struct program *wrapper = start_stubborn("--ttl 2s");
    kill(wrapper->pid, SIGSTOP);
    expect(0, RIVAL);
    kill(wrapper->pid, SIGCONT);
    assert_contains(assert_exits(wrapper, 124)->err, "lost");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cli_test(a_cut_off_holders_group_is_dead_before_a_rival_starts),
        cli_test(a_signalled_job_stays_lost_when_the_nodes_return),
        cli_test(a_job_outlasts_its_ttl_and_a_node),
        cli_test(the_maximum_hold_stops_the_group),
        cli_test(a_forced_release_is_noticed_before_a_successor_starts),
        cli_test(a_loss_that_only_the_release_finds_is_reported),
        cli_test(a_frozen_wrappers_group_is_dead_before_a_rival_starts),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
