#include "terminal.h"

#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static int terminal = -1;
static pid_t our_group;
static struct termios modes;
static bool has_modes;

void terminal_open(void)
{
    terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    our_group = getpgrp();
}

bool terminal_exists(void)
{
    return terminal >= 0;
}

bool terminal_is_ours(void)
{
    return terminal >= 0 && tcgetpgrp(terminal) == our_group;
}

static bool is_pipe(int descriptor)
{
    struct stat file;
    return fstat(descriptor, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

bool terminal_belongs_to_child(void)
{
    if (!terminal_is_ours()) {
        return false;
    }
    /* In a shell's $(...) a read from the background fails instead of stopping the reader. */
    if (signals_inherited_off(SIGTTIN)) {
        return true;
    }
    /* A pager after us, or a script that started us with &, goes on using the terminal. */
    return tcgetpgrp(STDIN_FILENO) == our_group && !is_pipe(STDOUT_FILENO) &&
           !is_pipe(STDERR_FILENO);
}

void terminal_note_modes(void)
{
    has_modes = has_modes || (terminal_is_ours() && tcgetattr(terminal, &modes) == 0);
}

bool terminal_give(pid_t group)
{
    if (terminal_is_ours()) {
        tcsetpgrp(terminal, group);
    }
    return terminal >= 0 && tcgetpgrp(terminal) == group;
}

bool terminal_take_back(pid_t group)
{
    pid_t owner = terminal >= 0 ? tcgetpgrp(terminal) : -1;
    bool abandoned = owner > 1 && kill(-owner, 0) != 0 && errno == ESRCH;
    return (owner == group || abandoned) && tcsetpgrp(terminal, our_group) == 0;
}

void terminal_restore_modes(void)
{
    if (has_modes) {
        tcsetattr(terminal, TCSANOW, &modes);
    }
}

void terminal_pass_on_interrupt(bool child_had_terminal)
{
    /* A session's leader has no shell above it on this terminal. */
    if (terminal_is_ours() && getsid(0) != getpid()) {
        (void)signals_submit(SIGINT, child_had_terminal);
    }
}
