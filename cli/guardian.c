#include "guardian.h"

#include "output.h"
#include "pipe.h"
#include "platform.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_DISMISSED = 0,
    EXIT_KILLED_GROUP = 3,
    /* poll does not count the time that the machine sleeps. */
    LONGEST_SLEEP_MS = 250
};

struct order {
    int64_t group; /* 0 dismisses */
    int64_t kill_at_ms;
};

static pid_t guardian;
static int orders = -1;
static bool killed_group;

static int guard(int inbox)
{
    struct order order = {0, INT64_MAX};
    for (;;) {
        int64_t left_ms = order.kill_at_ms - platform_now_ms();
        int64_t sleep_ms = left_ms < LONGEST_SLEEP_MS ? left_ms : LONGEST_SLEEP_MS;
        struct pollfd ready = {.fd = inbox, .events = POLLIN};
        bool has_news = poll(&ready, 1, sleep_ms > 0 ? (int)sleep_ms : 0) > 0;
        bool wrapper_died = has_news && !pipe_receive(inbox, &order, sizeof order);
        if (has_news && order.group == 0) {
            return EXIT_DISMISSED;
        }
        if (wrapper_died || (!has_news && left_ms <= 0)) {
            kill((pid_t)-order.group, SIGKILL);
            if (wrapper_died) {
                cli_say("the wrapper died, so the command was killed");
            }
            return EXIT_KILLED_GROUP;
        }
    }
}

bool guardian_start(void)
{
    int ends[2];
    if (!pipe_open(ends)) {
        return false;
    }
    pid_t pid = pipe_fork(ends);
    if (pid < 0) {
        return false;
    }
    if (pid == 0) {
        /* Under another name and in another group, it outlives a kill aimed at ours. */
        platform_name_process("lock-guardian");
        close(ends[1]);
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        _exit(guard(ends[0]));
    }
    setpgid(pid, pid);
    /* We keep the reading end too, so that a dead guardian cannot raise SIGPIPE. */
    guardian = pid;
    orders = ends[1];
    return true;
}

void guardian_watch(pid_t group, int64_t kill_at_ms)
{
    struct order order = {group, kill_at_ms};
    (void)pipe_send(orders, &order, sizeof order); /* a missed order leaves an earlier deadline */
}

void guardian_note_exit(pid_t pid, int wait_status)
{
    if (pid == guardian && !WIFSTOPPED(wait_status)) {
        killed_group = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == EXIT_KILLED_GROUP;
        guardian = 0;
    }
}

bool guardian_dismiss(void)
{
    if (guardian > 0) {
        guardian_watch(0, 0);
        close(orders);
        kill(guardian, SIGCONT);
        int wait_status = 0;
        waitpid(guardian, &wait_status, 0);
        guardian_note_exit(guardian, wait_status);
    }
    return killed_group;
}
