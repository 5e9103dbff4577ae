#include "io/platform.h"

#include "core/text.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/epoll.h>
#endif

#ifdef CLOCK_BOOTTIME
#define STEADY_CLOCK CLOCK_BOOTTIME
#else
#define STEADY_CLOCK CLOCK_MONOTONIC
#endif

int64_t redlock__clock_us(void)
{
    struct timespec now = {0};
    (void)clock_gettime(STEADY_CLOCK, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000 + 1;
}

void redlock__process_label(char *label, size_t size)
{
    char host[256] = "";
    char shown[65];
    (void)gethostname(host, sizeof host - 1);
    (void)snprintf(label, size, "%ld:%s", (long)getpid(),
                   redlock__printable(shown, sizeof shown, host, strlen(host)));
}

void redlock__block_signals(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, before);
}

int redlock__start_thread(pthread_t *thread, void *(*run)(void *), void *data)
{
    sigset_t before;
    redlock__block_signals(&before);
    int failure = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

void redlock__watch_close(const redlock__watch *watch)
{
    close(watch->waiter);
}

#ifdef __linux__

bool redlock__watch_open(redlock__watch *watch, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    *watch = (redlock__watch){descriptor, epoll_create1(EPOLL_CLOEXEC)};
    if (watch->waiter < 0)
        return false;
    if (epoll_ctl(watch->waiter, EPOLL_CTL_ADD, descriptor, &event) == 0)
        return true;
    redlock__watch_close(watch);
    return false;
}

void redlock__watch_wait(const redlock__watch *watch, int timeout_ms)
{
    struct epoll_event event;
    (void)epoll_wait(watch->waiter, &event, 1, timeout_ms);
}

void redlock__watch_mute(const redlock__watch *watch, bool muted)
{
    /* Changing an entry allocates nothing, so it cannot fail. */
    struct epoll_event event = {.events = muted ? 0 : EPOLLIN};
    (void)epoll_ctl(watch->waiter, EPOLL_CTL_MOD, watch->descriptor, &event);
}

#else

bool redlock__watch_open(redlock__watch *watch, int descriptor)
{
    *watch = (redlock__watch){descriptor, -1};
    return false;
}

void redlock__watch_wait(const redlock__watch *watch, int timeout_ms)
{
    (void)watch;
    (void)timeout_ms;
}

void redlock__watch_mute(const redlock__watch *watch, bool muted)
{
    (void)watch;
    (void)muted;
}

#endif
