/* Runs shell lines as a user would, in a scratch directory, with `redlock` and the scripts in jobs/
 * on PATH, REDLOCK_NODES set and SOURCE naming the source tree. */
#ifndef HARNESS_H
#define HARNESS_H

#include "fixture.h"

#define NODE_COUNT 3
#define TEXT_BYTES 32768

/* The running test's nodes. */
extern struct cluster *nodes;

/* Starts NODE_COUNT nodes, with the cluster_options in *state if there are any. */
int harness_setup(void **state);
/* Also kills what the test left running. */
int harness_teardown(void **state);

#define cli_test(test) cli_test_with(test, NULL)
#define cli_test_with(test, options)                                                               \
    cmocka_unit_test_prestate_setup_teardown(test, harness_setup, harness_teardown, options)

/* It lives until the test ends. */
struct program {
    pid_t pid;
    bool ended;
    int exit_code; /* minus the signal, if one ended it */
    char out[TEXT_BYTES];
    char err[TEXT_BYTES];
};

/* Runs a line in a session of its own, without a terminal. Begin with "exec" to signal its pid. */
struct program *start(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same with the terminal at `path` as its controlling one, and as stdin, stdout and stderr. */
struct program *start_on_terminal(const char *path, const char *line);

/* Also brings `out` and `err` up to date. */
bool has_ended(struct program *program);
bool has_said(struct program *program, const char *text);

struct program *check_exit(struct program *program, int exit_code, const char *file, int line);
#define assert_exits(program, exit_code) check_exit(program, exit_code, __FILE__, __LINE__)
#define expect(exit_code, ...) assert_exits(start(__VA_ARGS__), exit_code)

/* Starts `redlock run ARGUMENTS hold TAG`, and returns once the job runs. */
struct program *start_holder(const char *arguments, const char *tag);
/* Lets `hold TAG` end. */
void end_hold(const char *tag);

bool exists(const char *path);
/* Empty if there is no such file. The next call overwrites it. */
const char *contents(const char *path);
int64_t number_in(const char *text);

/* On how many running nodes the key exists. */
int nodes_with(const char *key);
/* Its longest PTTL among them. */
int64_t time_left_ms(const char *key);
/* Locks once, so that the nodes vote and a test may fail some. */
void found_nodes(void);

/* The JSON text at a path such as "locks.0.name" in the program's output. The next call overwrites
 * it. */
const char *json_at(const struct program *program, const char *path);
#define assert_json(program, path, text) assert_string_equal(json_at(program, path), text)

#endif
