/* A finished run's figures. The text is made from the JSON, so the two cannot disagree. */
#ifndef REDLOCK_CLI_BENCH_REPORT_H
#define REDLOCK_CLI_BENCH_REPORT_H

#include "run.h"

#include <jansson.h>

json_t *bench_figures(const bench_run *run);
void bench_print_text(const json_t *figures, bool with_histogram);

#endif
