/* Keeps the plan's number of requests in flight, each on a fresh name, through either API. */
#ifndef REDLOCK_CLI_BENCH_LANES_H
#define REDLOCK_CLI_BENCH_LANES_H

#include "caller.h"

/* Acquires and releases until the run ends, and records the times. */
void bench_lanes_cycle(bench_caller *caller);

/* Fills `locks`, which has the plan's number of NULL entries, unless the run stops first. */
void bench_lanes_take(bench_caller *caller, redlock_lock **locks);

/* Releases them, also after a signal, and sets them to NULL. It gives up at a failure. */
void bench_lanes_give_back(bench_caller *caller, redlock_lock **locks);

#endif
