#include "histogram.h"

enum {
    STEPS = BENCH_STEPS_PER_DOUBLING
};

/* A duration's leading eight bits and their position choose its bucket. */
static size_t bucket_of(int64_t duration_ns)
{
    int64_t leading = duration_ns > 0 ? duration_ns : 0;
    size_t shift = 0;
    for (; leading >= 2 * STEPS; leading >>= 1) {
        shift++;
    }
    size_t bucket = shift * STEPS + (size_t)leading;
    return bucket < BENCH_BUCKETS ? bucket : BENCH_BUCKETS - 1;
}

static int64_t least_ns(size_t bucket)
{
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return (int64_t)(bucket - shift * STEPS) << shift;
}

void bench_histogram_record(bench_histogram *histogram, int64_t duration_ns)
{
    histogram->buckets[bucket_of(duration_ns)]++;
    int64_t max_ns = histogram->max_ns;
    while (duration_ns > max_ns &&
           !atomic_compare_exchange_weak(&histogram->max_ns, &max_ns, duration_ns)) {
    }
}

int64_t bench_histogram_between(const bench_histogram *histogram, int64_t from_ns, int64_t until_ns)
{
    int64_t count = 0;
    for (size_t i = bucket_of(from_ns); i < BENCH_BUCKETS && least_ns(i) < until_ns; i++) {
        count += histogram->buckets[i];
    }
    return count;
}

int64_t bench_histogram_count(const bench_histogram *histogram)
{
    return bench_histogram_between(histogram, 0, INT64_MAX);
}

int64_t bench_histogram_quantile_ns(const bench_histogram *histogram, int64_t per_mille)
{
    int64_t rank = (bench_histogram_count(histogram) * per_mille + 999) / 1000;
    int64_t max_ns = histogram->max_ns;
    for (size_t i = 0; i < BENCH_BUCKETS; i++) {
        rank -= histogram->buckets[i];
        if (rank <= 0) {
            int64_t middle_ns = (least_ns(i) + least_ns(i + 1)) / 2;
            return middle_ns < max_ns ? middle_ns : max_ns;
        }
    }
    return max_ns;
}
