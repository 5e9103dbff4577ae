#include "keyboard.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static int master;
static struct program *shell;
static char screen[TEXT_BYTES];
static size_t screen_length;
static size_t seen_length;

int keyboard_setup(void **state)
{
    if (harness_setup(state) != 0) {
        return -1;
    }
    master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || grantpt(master) != 0 || unlockpt(master) != 0) {
        return -1;
    }
    fcntl(master, F_SETFD, FD_CLOEXEC);
    fcntl(master, F_SETFL, O_NONBLOCK);
    screen_length = seen_length = 0;
    shell = start_on_terminal(ptsname(master), "PS1='" PROMPT "' PROMPT_COMMAND= HISTFILE= "
                                               "exec bash --norc --noediting -i");
    see(PROMPT);
    return 0;
}

int keyboard_teardown(void **state)
{
    close(master); /* the hangup makes the shell end its jobs */
    assert_eventually(has_ended(shell));
    return harness_teardown(state);
}

void type(const char *keys)
{
    assert_int_equal(write(master, keys, strlen(keys)), strlen(keys));
}

static const char *find_on_screen(const char *text)
{
    ssize_t count = read(master, screen + screen_length, sizeof screen - 1 - screen_length);
    screen_length += count > 0 ? (size_t)count : 0;
    screen[screen_length] = '\0';
    return strstr(screen + seen_length, text);
}

const char *check_shown(const char *text, const char *file, int line)
{
    static char between[TEXT_BYTES];
    bool shown = false;
    WAIT_UNTIL(shown, WAIT_PATIENCE_MS, find_on_screen(text) != NULL)
    if (!shown) {
        fprintf(stderr, "the screen:\n%s\n", screen);
    }
    fixture_check_met(shown, text, file, line);
    const char *unseen = screen + seen_length;
    int length =
        snprintf(between, sizeof between, "%.*s", (int)(find_on_screen(text) - unseen), unseen);
    seen_length += (size_t)length + strlen(text);
    return between;
}

pid_t foreground(void)
{
    return tcgetpgrp(master);
}

bool terminal_echoes(void)
{
    struct termios modes;
    assert_int_equal(tcgetattr(master, &modes), 0);
    return (modes.c_lflag & ECHO) != 0;
}
