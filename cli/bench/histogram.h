/* Durations to within 0.4%, in fixed memory. Threads and processes may record at the same time. */
#ifndef REDLOCK_CLI_BENCH_HISTOGRAM_H
#define REDLOCK_CLI_BENCH_HISTOGRAM_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BENCH_STEPS_PER_DOUBLING = 128,
    BENCH_BUCKETS = 42 * BENCH_STEPS_PER_DOUBLING /* up to 2^48 ns, which is three days */
};

typedef struct bench_histogram {
    _Atomic int64_t max_ns;
    _Atomic int64_t buckets[BENCH_BUCKETS];
} bench_histogram;

void bench_histogram_record(bench_histogram *histogram, int64_t duration_ns);

/* How many durations were at least from_ns and below until_ns; exact for powers of two. */
int64_t bench_histogram_between(const bench_histogram *histogram, int64_t from_ns,
                                int64_t until_ns);
int64_t bench_histogram_count(const bench_histogram *histogram);

/* The least duration that this many in a thousand do not exceed; 0 when it is empty. */
int64_t bench_histogram_quantile_ns(const bench_histogram *histogram, int64_t per_mille);

#endif
