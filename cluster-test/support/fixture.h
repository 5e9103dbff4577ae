/* cmocka, with fixtures and assertions for tests on a cluster. Link with cluster_fixture. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "cluster.h"
#include "proxy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Sets *state to five fresh nodes, a struct cluster. */
int fixture_start_cluster(void **state);
int fixture_stop_cluster(void **state);

#define cluster_unit_test(test)                                                                    \
    cmocka_unit_test_setup_teardown(test, fixture_start_cluster, fixture_stop_cluster)

/* Runs only the tests whose names match the pattern in argv[1], if there is one. */
void fixture_filter(int argc, char **argv);

#define assert_eventually(condition)                                                               \
    do {                                                                                           \
        bool eventually_met = false;                                                               \
        WAIT_UNTIL(eventually_met, WAIT_PATIENCE_MS, condition)                                    \
        fixture_check_met(eventually_met, #condition, __FILE__, __LINE__);                         \
    } while (0)

/* Signed, with both ends included. */
#define assert_between(value, low, high)                                                           \
    fixture_check_between((int64_t)(value), (int64_t)(low), (int64_t)(high), __FILE__, __LINE__)

#define assert_contains(text, part) fixture_check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) fixture_check_contains(text, part, false, __FILE__, __LINE__)

void fixture_check_met(bool met, const char *condition, const char *file, int line);
void fixture_check_between(int64_t value, int64_t low, int64_t high, const char *file, int line);
void fixture_check_contains(const char *text, const char *part, bool wanted, const char *file,
                            int line);

#endif
