/* What is typed comes back as echo, so the tests look for text that only the shell can compute. */
#include "keyboard.h"

#include <unistd.h>

#define CTRL_C "\003"
#define CTRL_Z "\032"

static void see_status(const char *status)
{
    see(PROMPT);
    type("echo status=$?\n");
    see(status);
    see(PROMPT);
}

static pid_t await_job(void)
{
    assert_eventually(exists("a.started"));
    return (pid_t)number_in(contents("a.started"));
}

static void answer_password(void)
{
    see("Password:");
    type("hunter2\n");
    assert_lacks(see("length=7"), "hunter2");
}

static void the_child_has_the_terminal_and_a_script_gets_it_back(void **state)
{
    (void)state;
    type("sh -c 'redlock run job hold a; read -r line; echo got-$line'\n");
    pid_t job = await_job();
    assert_int_equal(foreground(), job);
    end_hold("a");
    type("text\n");
    see("got-text");
}

static void password_prompts_work_wherever_the_streams_go(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "redlock run job ask\n",
        "redlock run job ask </dev/null\n",
        "redlock run job ask | cat\n",
        "echo $(redlock run job ask)\n",
        "redlock run outer redlock run job ask\n",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        type(lines[i]);
        answer_password();
        see_status("status=0");
    }
}

static void a_pager_keeps_its_keyboard(void **state)
{
    (void)state;
    type("redlock run job hold a | { until [ -e a.started ]; do sleep 0.02; done; ask; }\n");
    answer_password();
    end_hold("a");
    see_status("status=0");
}

static void a_pager_gets_its_keyboard_back_after_a_prompt(void **state)
{
    (void)state;
    type("redlock run job -c 'ask; hold a' | { head -n 1; ask; }\n");
    answer_password();
    answer_password();
    end_hold("a");
    see_status("status=0");
}

static void ctrl_c_ends_the_job_and_the_loop_around_it(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "for i in 1 2; do redlock run job hold a; touch went-on; done\n",
        "bash -c 'redlock run job hold a; touch went-on'\n",
        "bash -c 'redlock run job hold a </dev/null; touch went-on'\n",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        type(lines[i]);
        await_job();
        type(CTRL_C);
        see_status("status=130");
        assert_false(exists("went-on"));
        assert_int_equal(nodes_with("job"), 0);
        unlink("a.started");
    }
}

static void a_child_may_catch_ctrl_c(void **state)
{
    (void)state;
    type("redlock run job catch INT\n");
    assert_eventually(exists("catching"));
    end_hold("caught");
    type(CTRL_C);
    see_status("status=7");
}

static void a_wait_names_the_holder_and_ends_on_ctrl_c(void **state)
{
    (void)state;
    const struct program *holder = start_holder("job", "a");
    type("redlock run job true\n");
    see("waiting for 'job', held by ");
    see("(pid ");
    assert_int_equal(number_in(see(")")), holder->pid);
    type(CTRL_C);
    see_status("status=130");
}

static void ctrl_z_and_fg_keep_the_lock_and_the_terminal(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "redlock run job -c ': >a.started; read -r line; echo got-$line'\n",
        "sh -c \"redlock run job -c ': >a.started; read -r line; echo got-\\$line'; exit\"\n",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        type(lines[i]);
        assert_eventually(exists("a.started"));
        type(CTRL_Z);
        see("resume it within");
        see("Stopped");
        see(PROMPT);
        expect(1, "redlock run -n job true");
        type("fg\ntext\n");
        see("got-text");
        see_status("status=0");
        unlink("a.started");
    }
}

static void ctrl_z_and_bg_work_in_a_pipeline(void **state)
{
    (void)state;
    type("mkfifo gate; redlock run job -c ': >a.started; read -r line <gate' | cat\n");
    assert_eventually(exists("a.started"));
    type(CTRL_Z);
    see("Stopped");
    see(PROMPT);
    type("bg; echo open >gate; wait; echo done-$?\n");
    see("done-0");
    assert_int_equal(nodes_with("job"), 0);
}

static void a_job_suspended_past_its_lease_is_killed(void **state)
{
    (void)state;
    type("redlock run --ttl 2s job stubborn\n");
    assert_eventually(exists("stubborn.started"));
    type(CTRL_Z);
    see("Stopped");
    see(PROMPT);
    expect(0, "redlock run job flock -n alive true");
    type("fg\n");
    see("lost");
    see_status("status=124");
}

static void a_background_job_stops_for_the_terminal_until_fg(void **state)
{
    (void)state;
    type("set -b; redlock run job ask &\n");
    see("Stopped");
    type("fg\n");
    answer_password();
    see_status("status=0");
}

static void an_orphaned_job_that_needs_the_terminal_is_ended(void **state)
{
    (void)state;
    type("(redlock run job -c 'hold a; exec stty -echo </dev/tty' &)\n");
    see(PROMPT);
    end_hold("a");
    see("no shell is left");
    assert_eventually(nodes_with("job") == 0);
}

static void echo_returns_after_a_prompt_is_killed(void **state)
{
    (void)state;
    type("redlock run --max-hold 2s job ask\n");
    see("Password:");
    assert_false(terminal_echoes());
    see_status("status=124");
    assert_true(terminal_echoes());
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        keyboard_test(the_child_has_the_terminal_and_a_script_gets_it_back),
        keyboard_test(password_prompts_work_wherever_the_streams_go),
        keyboard_test(a_pager_keeps_its_keyboard),
        keyboard_test(a_pager_gets_its_keyboard_back_after_a_prompt),
        keyboard_test(ctrl_c_ends_the_job_and_the_loop_around_it),
        keyboard_test(a_child_may_catch_ctrl_c),
        keyboard_test(a_wait_names_the_holder_and_ends_on_ctrl_c),
        keyboard_test(ctrl_z_and_fg_keep_the_lock_and_the_terminal),
        keyboard_test(ctrl_z_and_bg_work_in_a_pipeline),
        keyboard_test(a_job_suspended_past_its_lease_is_killed),
        keyboard_test(a_background_job_stops_for_the_terminal_until_fg),
        keyboard_test(an_orphaned_job_that_needs_the_terminal_is_ended),
        keyboard_test(echo_returns_after_a_prompt_is_killed),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
