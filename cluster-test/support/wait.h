/* Waiting for a condition, with a deadline, on the monotonic clock. */
#ifndef WAIT_H
#define WAIT_H

#include <stdbool.h>
#include <stdint.h>

/* Long enough for a busy machine. Only a failing test waits this long. */
#define WAIT_PATIENCE_MS 20000

int64_t wait_now_us(void);
int64_t wait_now_ms(void);
void wait_sleep_ms(int64_t duration_ms);

/* Pauses briefly and returns true, or returns false if the deadline has passed. */
bool wait_pause_before(int64_t deadline_ms);

/* Evaluates `condition` until it is true or the time is up; the bool `met` says which. */
#define WAIT_UNTIL(met, timeout_ms, condition)                                                     \
    for (int64_t wait_deadline_ms = wait_now_ms() + (timeout_ms);                                  \
         !((met) = (condition)) && wait_pause_before(wait_deadline_ms);) {                         \
    }

#endif
