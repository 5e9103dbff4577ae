#include "heap.h"

#include <stddef.h>

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
void __real_free(void *block);
void *__wrap_malloc(size_t bytes);
void *__wrap_calloc(size_t count, size_t bytes);
void *__wrap_realloc(void *block, size_t bytes);
void __wrap_free(void *block);

static long blocks;

long blocks_in_use(void)
{
    return blocks;
}

void *__wrap_malloc(size_t bytes)
{
    blocks++;
    return __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    blocks++;
    return __real_calloc(count, bytes);
}

void *__wrap_realloc(void *block, size_t bytes)
{
    blocks += block == NULL;
    return __real_realloc(block, bytes);
}

void __wrap_free(void *block)
{
    blocks -= block != NULL;
    __real_free(block);
}
