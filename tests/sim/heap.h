/* Counts the blocks of the heap, through the linker's --wrap. */
#ifndef REDLOCK_SIM_HEAP_H
#define REDLOCK_SIM_HEAP_H

long blocks_in_use(void);

#endif
