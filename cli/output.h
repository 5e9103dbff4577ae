/* Messages, text from elsewhere, and JSON. */
#ifndef REDLOCK_CLI_OUTPUT_H
#define REDLOCK_CLI_OUTPUT_H

#include "command.h"

#include <jansson.h>
#include <stdarg.h>

/* --json and --verbose, for the subcommands that list these tables. */
extern const cli_flag cli_json_flags[];
extern const cli_flag cli_verbose_flags[];
extern bool cli_wants_json;
extern bool cli_verbose;

/* Never returns NULL: without memory the command ends. Jansson allocates through it too, so
 * building a JSON value cannot fail. */
void *cli_allocate(size_t bytes);

/* These return a string to free. Escaping turns control characters, characters that reorder text
 * and bytes that are not UTF-8 into \xNN. */
char *cli_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *cli_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
char *cli_escape(const char *text);

/* Writes one escaped line to stdout. */
void cli_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes "redlock: " and one escaped line to stderr, from any thread. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct cli_duration_text {
    char text[32];
} cli_duration_text;

/* "250ms", "1.5s", "2m30s" or "3h5m", rounded down. */
cli_duration_text cli_duration(int64_t duration_ms);

/* A JSON string of any text: bytes that are not UTF-8 are spelled \xNN. */
json_t *cli_json_text(const char *text);

/* Prints the value on stdout as one line of ASCII, and drops the reference. */
void cli_print_json(json_t *value);

/* Flushes stdout. Returns CLI_EXIT_OUTPUT, and says why, if something could not be written since
 * the last call. It also runs after every subcommand. */
int cli_flush(void);

#endif
