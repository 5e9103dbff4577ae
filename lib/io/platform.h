/* What the client needs of the operating system, beyond libuv. */
#ifndef REDLOCK_IO_PLATFORM_H
#define REDLOCK_IO_PLATFORM_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Steady and above zero. Where the system can, it counts through a suspend, as the nodes do. */
int64_t redlock__clock_us(void);

/* "PID:HOST", for operators to see in a token. */
void redlock__process_label(char *label, size_t size);

/* For this thread. `before` gets the mask to put back. */
void redlock__block_signals(sigset_t *before);

/* As pthread_create, with all signals blocked: the program's signals are not for our threads. */
int redlock__start_thread(pthread_t *thread, void *(*run)(void *), void *data);

/* A wait for a descriptor to become readable, which another thread can mute. */
typedef struct redlock__watch {
    int descriptor;
    int waiter;
} redlock__watch;

/* False where the system has no such thing, or no descriptor left. */
bool redlock__watch_open(redlock__watch *watch, int descriptor);
/* A timeout of -1 is none. It may return early. */
void redlock__watch_wait(const redlock__watch *watch, int timeout_ms);
/* While it is muted, only its timeout ends a wait. */
void redlock__watch_mute(const redlock__watch *watch, bool muted);
void redlock__watch_close(const redlock__watch *watch);

#endif
