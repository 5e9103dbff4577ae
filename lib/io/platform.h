/* What the client needs of the operating system, beyond libuv. */
#ifndef REDLOCK_IO_PLATFORM_H
#define REDLOCK_IO_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* Steady and above zero. Where the system can, it counts through a suspend, as the nodes do. */
int64_t redlock__clock_us(void);

/* "PID:HOST", for operators to see in a token. */
void redlock__process_label(char *label, size_t size);

#endif
