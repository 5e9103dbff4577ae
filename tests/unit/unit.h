/* What every unit test includes. */
#ifndef REDLOCK_TESTS_UNIT_H
#define REDLOCK_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)

void expect_in(const char *text, const char *part);
void expect_not_in(const char *text, const char *part);

/* `head`, then `count` times `part`, then `tail`. The caller frees it. */
char *repeated(const char *head, const char *part, size_t count, const char *tail);

#endif
