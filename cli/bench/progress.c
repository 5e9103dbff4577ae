#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The cursor goes back to the margin, so that a warning from the library overwrites the line. */
static void draw(const char *line)
{
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0)) {
        fprintf(stderr, "%s\033[K\r", line);
    }
}

void bench_progress_show(const bench_run *run)
{
    const bench_plan *plan = &run->plan;
    int64_t now_ns = bench_now_ns();
    char phase[32];
    if (run->stopped || now_ns >= bench_until_ns(run)) {
        snprintf(phase, sizeof phase, "cleaning up");
    } else if (now_ns < bench_from_ns(run)) {
        snprintf(phase, sizeof phase, run->start_ns == 0 ? "starting" : "warming up");
    } else {
        snprintf(phase, sizeof phase, "%" PRId64 "%%",
                 (now_ns - bench_from_ns(run)) / (plan->duration_ms * BENCH_NS_PER_MS / 100));
    }
    char line[128];
    snprintf(line, sizeof line, "%s, %s: %s, %" PRId64 " locks", bench_mode_names[plan->mode],
             bench_api_names[plan->api], phase, (int64_t)run->steps);
    draw(line);
}

void bench_progress_clear(void)
{
    draw("");
}
