#include "harness.h"

#include <signal.h>

#define QUEUE "job:__redlock:queue"

static const struct {
    int number;
    const char *name;
} signals[] = {{SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"},
               {SIGTERM, "TERM"}, {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"}};

static void a_signal_is_forwarded_and_the_lock_outlasts_the_child(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct program *wrapper =
            start("ulimit -c 0; exec redlock run job catch %s", signals[i].name);
        assert_eventually(exists("catching"));
        kill(wrapper->pid, signals[i].number);
        assert_eventually(exists("caught.started"));
        expect(1, "redlock run -n job true");
        end_hold("caught");
        assert_exits(wrapper, 7);
        assert_int_equal(nodes_with("job"), 0);
        expect(0, "rm catching caught.*");
    }
}

static void a_signal_ends_a_wait_and_leaves_nothing(void **state)
{
    (void)state;
    start_holder("job", "a");
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct program *waiter =
            start("exec redlock %s", i % 2 ? "acquire job" : "run job touch ran");
        assert_eventually(nodes_with(QUEUE) == NODE_COUNT);
        kill(waiter->pid, signals[i].number);
        assert_exits(waiter, 128 + signals[i].number);
        assert_int_equal(nodes_with(QUEUE), 0);
    }
    assert_false(exists("ran"));
}

static void an_ignored_signal_stays_ignored(void **state)
{
    (void)state;
    start_holder("job", "a");
    struct program *wrapper = start("exec nohup redlock run job hold b");
    assert_eventually(nodes_with(QUEUE) == NODE_COUNT);
    kill(wrapper->pid, SIGHUP);
    end_hold("a");
    assert_eventually(exists("b.started"));
    kill(wrapper->pid, SIGHUP);
    kill(wrapper->pid, SIGTERM);
    assert_exits(wrapper, 128 + SIGTERM);
}

static void the_child_inherits_our_callers_signal_state(void **state)
{
    (void)state;
    if (!exists("/proc/self/status")) {
        skip();
    }
    const char *caller = "env --ignore-signal=CHLD,PIPE --block-signal=USR1";
    const char *show = "grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -c 1-7,17-";
    assert_string_equal(expect(0, "%s redlock run job %s", caller, show)->out,
                        expect(0, "%s %s", caller, show)->out);
}

static void a_stopped_child_still_ends(void **state)
{
    (void)state;
    struct program *wrapper = start_holder("job", "a");
    pid_t child = (pid_t)number_in(contents("a.started"));
    kill(child, SIGSTOP);
    expect(1, "redlock run -n job true");
    kill(wrapper->pid, SIGTERM);
    assert_exits(wrapper, 128 + SIGTERM);
}

static void the_group_dies_with_the_wrapper(void **state)
{
    (void)state;
    struct program *wrapper = start("exec redlock run job stubborn");
    assert_eventually(exists("stubborn.started"));
    expect(1, "flock -n alive true");
    kill(-wrapper->pid, SIGKILL);
    expect(0, "flock alive true");
    assert_eventually(has_said(wrapper, "the wrapper died"));
}

static void leftover_processes_end_under_the_lock(void **state)
{
    (void)state;
    struct program *wrapper =
        start("exec redlock run --kill-after 100ms job -c "
              "'stubborn & until [ -e stubborn.started ]; do sleep 0.02; done; exit 3'");
    assert_eventually(exists("stubborn.started"));
    expect(0, "redlock run job flock -n alive true");
    assert_contains(assert_exits(wrapper, 3)->err, "left behind");
    assert_string_equal(contents("asked"), "TERM\n");
}

static void a_daemon_is_left_alone(void **state)
{
    (void)state;
    struct program *wrapper =
        expect(0, "redlock run job -c 'setsid flock alive timeout 20 hold a & "
                  "until [ -e a.started ]; do sleep 0.02; done'");
    assert_string_equal(wrapper->err, "");
    expect(1, "flock -n alive true");
    end_hold("a");
    expect(0, "flock alive true");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cli_test(a_signal_is_forwarded_and_the_lock_outlasts_the_child),
        cli_test(a_signal_ends_a_wait_and_leaves_nothing),
        cli_test(an_ignored_signal_stays_ignored),
        cli_test(the_child_inherits_our_callers_signal_state),
        cli_test(a_stopped_child_still_ends),
        cli_test(the_group_dies_with_the_wrapper),
        cli_test(leftover_processes_end_under_the_lock),
        cli_test(a_daemon_is_left_alone),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
