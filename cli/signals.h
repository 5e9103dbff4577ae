/* Turns signals into events for the main thread, and remembers what a child should inherit. */
#ifndef REDLOCK_CLI_SIGNALS_H
#define REDLOCK_CLI_SIGNALS_H

#include <redlock/redlock.h>

/* Reads "TERM", "sigterm" or "15". Returns 0 for anything else. */
int signals_parse(const char *text);

/* Catches the signals that would end us while we wait for a lock or hold one. Says why if it fails.
 */
bool signals_catch_endings(void);

/* Also catches those of children and of job control. */
void signals_catch_job_control(void);

/* An ending signal fires this canceller, at once if one has come. NULL stops that. */
void signals_set_canceller(redlock_canceller *canceller);

/* The latest signal that would have ended us, or 0. One that we inherited as ignored, as under
 * nohup, does not count. */
int signals_ending(void);

/* Whether we inherited the signal as ignored or blocked. */
bool signals_inherited_off(int number);

/* Whether the signal has arrived since the last call. */
bool signals_take(int number);

/* Sleeps until a signal arrives, signals_wake is called or the time is up. */
void signals_wait(int64_t timeout_ms);
void signals_wake(void);

/* Lets the signal stop or end us as if we had not caught it, and with `whole_group` the rest of our
 * process group too. Returns whether we were stopped and have been continued. */
bool signals_submit(int number, bool whole_group);

/* Between fork and exec: puts every action and the mask back as we inherited them. */
void signals_restore(void);

#endif
