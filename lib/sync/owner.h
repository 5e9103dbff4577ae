/* A thread as the owner of reentrant locks. It has a record for as long as it holds or wants one,
 * and if the thread ends meanwhile, its locks are no longer renewed. */
#ifndef REDLOCK_SYNC_OWNER_H
#define REDLOCK_SYNC_OWNER_H

#include "sync/worker.h"

typedef struct redlock__thread_owner redlock__thread_owner;

/* The calling thread's record, or NULL. */
redlock__thread_owner *redlock__this_thread(const redlock_client *client);

/* Counts one more hold of the calling thread. OK, NO_MEMORY, SYSTEM. */
redlock_status redlock__owner_enter(redlock_client *client, redlock__thread_owner **owner,
                                    redlock_error *error);
void redlock__owner_leave(redlock__thread_owner *owner);

#endif
