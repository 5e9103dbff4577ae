#ifndef REDLOCK_CLI_BENCH_MEASURE_H
#define REDLOCK_CLI_BENCH_MEASURE_H

#include "run.h"

/* Carries out the run's plan. It leaves no lock, client, thread or process behind. */
void bench_measure(bench_run *run);

#endif
