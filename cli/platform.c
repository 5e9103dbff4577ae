#include "platform.h"

#include <signal.h>
#include <time.h>

#ifdef __linux__
#include <sys/prctl.h>

#define LEASE_CLOCK CLOCK_BOOTTIME

void platform_die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
}

void platform_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1UL);
}

void platform_name_process(const char *name)
{
    prctl(PR_SET_NAME, name);
}
#else
#define LEASE_CLOCK CLOCK_MONOTONIC

void platform_die_with_parent(void)
{
}

void platform_adopt_orphans(void)
{
}

void platform_name_process(const char *name)
{
    (void)name;
}
#endif

int64_t platform_now_ms(void)
{
    struct timespec now;
    clock_gettime(LEASE_CLOCK, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
