/* Reports are trees of allocations that are freed together, through their root. */
#ifndef REDLOCK_ADMIN_REPORT_H
#define REDLOCK_ADMIN_REPORT_H

#include <redlock/admin.h>

/* Zeroed memory. NULL when there is none. */
void *redlock__report_new(size_t bytes);
void *redlock__report_add(void *report, size_t bytes);

/* A copy; or "" when out of memory, which the report remembers. */
const char *redlock__report_text(void *report, const char *text);

/* OK; or if anything could not be added, NO_MEMORY, and the report is freed. `report` may be NULL.
 */
redlock_status redlock__report_check(void *report, redlock_error *error);

#endif
