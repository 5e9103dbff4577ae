#include "signals.h"

#include "command.h"
#include "pipe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <strings.h>
#include <unistd.h>

static struct slot {
    int number;
    bool ends_us;
    bool caught;
    bool was_ignored;
    bool was_blocked;
    atomic_bool pending;
} slots[] = {
    {SIGHUP, .ends_us = true},  {SIGINT, .ends_us = true},  {SIGQUIT, .ends_us = true},
    {SIGTERM, .ends_us = true}, {SIGUSR1, .ends_us = true}, {SIGUSR2, .ends_us = true},
    {SIGALRM, .ends_us = true}, {.number = SIGPIPE},        {.number = SIGCHLD},
    {.number = SIGCONT},        {.number = SIGTSTP},        {.number = SIGTTIN},
    {.number = SIGTTOU},        {.number = SIGWINCH},
};

#define SLOTS_END (slots + sizeof slots / sizeof *slots)

static int wake_pipe[2];
static sigset_t inherited_mask;
static atomic_int ending;
static _Atomic(redlock_canceller *) current_canceller;

int signals_parse(const char *text)
{
    static const struct {
        const char *name;
        int number;
    } known[] = {{"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT}, {"ABRT", SIGABRT},
                 {"KILL", SIGKILL}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"PIPE", SIGPIPE},
                 {"ALRM", SIGALRM}, {"TERM", SIGTERM}, {"XCPU", SIGXCPU}, {"WINCH", SIGWINCH}};
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcasecmp(name, known[i].name) == 0) {
            return known[i].number;
        }
    }
    int64_t number = 0;
    return cli_read_number(text, 1, NSIG - 1, &number) ? (int)number : 0;
}

/* `number` is one of those in the table. */
static struct slot *slot_of(int number)
{
    struct slot *slot = slots;
    while (slot->number != number) {
        slot++;
    }
    return slot;
}

void signals_wake(void)
{
    (void)pipe_send(wake_pipe[1], "", 1); /* a full pipe wakes the reader as well */
}

static void note_signal(int number)
{
    int saved_errno = errno;
    struct slot *slot = slot_of(number);
    slot->pending = true;
    if (slot->ends_us && !slot->was_ignored) {
        ending = number;
        redlock_canceller *canceller = current_canceller;
        if (canceller != NULL) {
            redlock_canceller_fire(canceller);
        }
    }
    signals_wake();
    errno = saved_errno;
}

static void set_action(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_flags = SA_RESTART};
    action.sa_handler = handler;
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void change_mask(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, NULL);
}

/* An ignored signal is caught too: the child may install a handler, and then expects it. */
static void catch_signal(struct slot *slot)
{
    if (slot->caught) {
        return;
    }
    struct sigaction inherited;
    sigaction(slot->number, NULL, &inherited);
    slot->was_ignored = inherited.sa_handler == SIG_IGN;
    slot->was_blocked = sigismember(&inherited_mask, slot->number) == 1;
    slot->caught = true;
    set_action(slot->number, note_signal);
    change_mask(SIG_UNBLOCK, slot->number);
}

bool signals_catch_endings(void)
{
    if (!pipe_open(wake_pipe)) {
        return false;
    }
    pthread_sigmask(SIG_SETMASK, NULL, &inherited_mask);
    for (struct slot *slot = slots; slot < SLOTS_END; slot++) {
        if (slot->ends_us || slot->number == SIGPIPE) {
            catch_signal(slot);
        }
    }
    return true;
}

void signals_catch_job_control(void)
{
    for (struct slot *slot = slots; slot < SLOTS_END; slot++) {
        catch_signal(slot);
    }
    /* Blocked except while we sleep, so that we can use a terminal that the child has. */
    change_mask(SIG_BLOCK, SIGTTOU);
}

void signals_set_canceller(redlock_canceller *canceller)
{
    current_canceller = canceller;
    if (canceller != NULL && ending != 0) {
        redlock_canceller_fire(canceller);
    }
}

int signals_ending(void)
{
    return ending;
}

bool signals_inherited_off(int number)
{
    return slot_of(number)->was_ignored || slot_of(number)->was_blocked;
}

bool signals_take(int number)
{
    return atomic_exchange(&slot_of(number)->pending, false);
}

void signals_wait(int64_t timeout_ms)
{
    struct pollfd wake = {.fd = wake_pipe[0], .events = POLLIN};
    change_mask(SIG_UNBLOCK, SIGTTOU);
    poll(&wake, 1, timeout_ms > 0 ? (int)timeout_ms : 0);
    change_mask(SIG_BLOCK, SIGTTOU);
    char bytes[256];
    (void)pipe_receive(wake_pipe[0], bytes, sizeof bytes);
}

bool signals_submit(int number, bool whole_group)
{
    if (signals_inherited_off(number)) {
        return false;
    }
    (void)signals_take(SIGCONT);
    set_action(number, SIG_DFL);
    kill(whole_group ? 0 : getpid(), number);
    signals_wait(0);
    set_action(number, note_signal);
    return signals_take(SIGCONT);
}

void signals_restore(void)
{
    for (const struct slot *slot = slots; slot < SLOTS_END; slot++) {
        if (slot->caught) {
            set_action(slot->number, slot->was_ignored ? SIG_IGN : SIG_DFL);
        }
    }
    pthread_sigmask(SIG_SETMASK, &inherited_mask, NULL);
}
