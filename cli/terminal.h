/* The child has a process group of its own, so that we can stop all of it. A terminal serves one
 * group at a time: these pass it between ours and the child's. Without one they do nothing. */
#ifndef REDLOCK_CLI_TERMINAL_H
#define REDLOCK_CLI_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

void terminal_open(void);
bool terminal_exists(void);

/* Whether the child should get the terminal before it asks by touching it. */
bool terminal_belongs_to_child(void);

/* Gives the terminal to `group` if ours has it. Returns whether `group` has it now. */
bool terminal_give(pid_t group);

/* Takes it back if `group`, or a dead group, has it. Returns whether it did. */
bool terminal_take_back(pid_t group);

bool terminal_is_ours(void);

/* A killed child cannot switch echo back on. Only the first note in the foreground counts. */
void terminal_note_modes(void);
void terminal_restore_modes(void);

/* Ends us by SIGINT if Ctrl-C can have caused the interrupt, since a shell leaves its loop or
 * script only for that. `child_had_terminal` means that our own group has not heard of it yet. */
void terminal_pass_on_interrupt(bool child_had_terminal);

#endif
