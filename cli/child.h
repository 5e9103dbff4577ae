/* Starts the command as the leader of a new process group, under the guardian's eye. */
#ifndef REDLOCK_CLI_CHILD_H
#define REDLOCK_CLI_CHILD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct child_plan {
    char **arguments; /* ends with NULL */
    const char *name;
    uint64_t fence;
    int64_t slot; /* -1 unless it holds a permit */
} child_plan;

typedef struct child_process {
    pid_t pid; /* also its group */
    int exec_errors;
} child_process;

/* Says why if it fails. A command that cannot be executed is no failure here: it exits with 126 or
 * 127. */
bool child_start(child_process *child, const child_plan *plan, int64_t kill_at_ms);

/* Says why the command could not be executed, if it could not. */
void child_finish(const child_process *child, const child_plan *plan);

#endif
