/* What Linux does better than POSIX. Elsewhere the first three do nothing. */
#ifndef REDLOCK_CLI_PLATFORM_H
#define REDLOCK_CLI_PLATFORM_H

#include <stdint.h>

/* Has the kernel kill the caller when its parent ends. */
void platform_die_with_parent(void);

/* Makes the caller the parent of its orphaned descendants, so that it can reap them where the
 * first process of a container does not. */
void platform_adopt_orphans(void);

void platform_name_process(const char *name);

/* Monotonic, and where possible running on while the machine sleeps, as leases do. */
int64_t platform_now_ms(void);

#endif
