/* --metrics-file: the client's metrics for a Prometheus textfile collector. */
#ifndef REDLOCK_CLI_METRICS_FILE_H
#define REDLOCK_CLI_METRICS_FILE_H

#include "command.h"

#include <redlock/redlock.h>

extern const cli_flag metrics_file_flags[];

/* Replaces the file in one step, if one was asked for. Monitoring must not stop the job, so a
 * failure is only a warning, given once. */
void metrics_file_write(redlock_client *client);

#endif
