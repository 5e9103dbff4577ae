#include "fixture.h"

#include <inttypes.h>
#include <string.h>

int fixture_start_cluster(void **state)
{
    *state = cluster_start(NULL);
    return *state != NULL ? 0 : -1;
}

int fixture_stop_cluster(void **state)
{
    cluster_stop(*state);
    return 0;
}

void fixture_filter(int argc, char **argv)
{
    if (argc > 1) {
        cmocka_set_test_filter(argv[1]);
    }
}

void fixture_check_met(bool met, const char *condition, const char *file, int line)
{
    if (!met) {
        print_error("never became true: %s\n", condition);
        _fail(file, line);
    }
}

void fixture_check_between(int64_t value, int64_t low, int64_t high, const char *file, int line)
{
    if (value < low || value > high) {
        print_error("%" PRId64 " is not in %" PRId64 " to %" PRId64 "\n", value, low, high);
        _fail(file, line);
    }
}

void fixture_check_contains(const char *text, const char *part, bool wanted, const char *file,
                            int line)
{
    if ((strstr(text, part) != NULL) != wanted) {
        print_error("\"%s\" is %s: %s\n", part, wanted ? "not in" : "in", text);
        _fail(file, line);
    }
}

/* libuv closes its descriptors by a raw system call. ThreadSanitizer does not see that, and takes
 * the next use of the same number for a race with their creation. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:epoll_create1\nrace:eventfd\nrace:pipe2\n";
}
