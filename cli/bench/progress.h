/* One line on stderr, if that is a terminal. */
#ifndef REDLOCK_CLI_BENCH_PROGRESS_H
#define REDLOCK_CLI_BENCH_PROGRESS_H

#include "run.h"

void bench_progress_show(const bench_run *run);
void bench_progress_clear(void);

#endif
