/* Forked processes that share memory with their parent and never outlive it. */
#ifndef CAMPAIGN_CHILD_H
#define CAMPAIGN_CHILD_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Zeroed; free it with munmap. This and child_fork end the program if the system refuses. */
void *child_share(size_t size);

/* Like fork. Call it while there are no other threads. */
pid_t child_fork(void);

/* Whether it exits with 0 in time. If it does not exit, it is killed. */
bool child_finish(pid_t child);

#endif
