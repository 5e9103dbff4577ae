/* From the connection flags and the environment to a client, and from its errors to exit codes. */
#ifndef REDLOCK_CLI_CLIENT_H
#define REDLOCK_CLI_CLIENT_H

#include "command.h"

#include <redlock/redlock.h>

/* Every subcommand takes these. */
extern const cli_flag cli_connection_flags[];

/* The functions that return an exit code have printed the reason unless it is CLI_EXIT_OK. */

/* For a subcommand that opens its own clients. The config logs to stderr; the caller frees it. */
int cli_configure(const char **nodes, redlock_config **config);

/* Opens a blocking client. */
int cli_open(redlock_client **client);
/* The same, once `adjust`, which may be NULL, has changed the config. */
int cli_open_with(void (*adjust)(redlock_config *config), redlock_client **client);

/* Prints the error's message and returns its exit code. */
int cli_fail(const redlock_error *error);

int cli_exit_code(redlock_status status);

#endif
