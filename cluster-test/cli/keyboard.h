/* A user at an interactive bash on a pseudo-terminal. */
#ifndef KEYBOARD_H
#define KEYBOARD_H

#include "harness.h"

#define PROMPT "ready> "

/* The harness's fixtures, with a shell that has shown its first prompt. */
int keyboard_setup(void **state);
int keyboard_teardown(void **state);

#define keyboard_test(test) cmocka_unit_test_setup_teardown(test, keyboard_setup, keyboard_teardown)

void type(const char *keys);

/* Waits for the text to appear after that of the previous call. Returns what lay between them. */
const char *check_shown(const char *text, const char *file, int line);
#define see(text) check_shown(text, __FILE__, __LINE__)

/* The terminal's foreground process group. */
pid_t foreground(void);
bool terminal_echoes(void);

#endif
