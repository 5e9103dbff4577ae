/* Another process, talked to in lines. It is killed at the end of the test. */
#ifndef CHILD_H
#define CHILD_H

#include <sys/types.h>

struct child {
    pid_t pid;
    int socket; /* the other end is its stdin and stdout */
};

/* `arguments` ends in NULL. */
struct child *start_child(const char *const *arguments);
void tell_child(struct child *child, const char *words);
/* Its next line, without the newline. */
const char *hear_child(struct child *child);
/* Ends its input, and returns its wait status. */
int finish_child(struct child *child);

/* A process that waits for the lock "a" and says "held". */
struct child *start_contender(int ttl_ms);

#endif
