/* The arguments of the batched scripts. */
#ifndef REDLOCK_CORE_BATCH_H
#define REDLOCK_CORE_BATCH_H

#include "core/call.h"

/* Adds these rounds to the call that has been begun. */
void redlock__encode_batch(redlock__engine *engine, const redlock__node *node,
                           redlock__script script, redlock__round *const *rounds, size_t count);

#endif
