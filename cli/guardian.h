/* A second, tiny process that kills the child's process group when we cannot: at once if we are
 * killed, and at the deadline if we are stopped or stuck. */
#ifndef REDLOCK_CLI_GUARDIAN_H
#define REDLOCK_CLI_GUARDIAN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Call it before there is a thread or a socket. Says why if it fails. */
bool guardian_start(void);

/* Replaces the group and its deadline, on platform_now_ms's clock. Safe after fork. */
void guardian_watch(pid_t group, int64_t kill_at_ms);

/* Takes the status of any reaped process, in case it is the guardian's. */
void guardian_note_exit(pid_t pid, int wait_status);

/* Ends the guardian, if it runs. Returns whether it has killed the group. */
bool guardian_dismiss(void);

#endif
