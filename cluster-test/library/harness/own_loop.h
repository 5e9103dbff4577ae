/* An async client on a loop that the test runs itself, to control what happens in one turn. */
#ifndef OWN_LOOP_H
#define OWN_LOOP_H

#include "world.h"

/* The calls of one callback. */
struct record {
    int calls;
    redlock_status status;
    redlock_lock *lock;
    int order;
};

extern uv_loop_t loop;
extern redlock_client *client;
extern struct record closing; /* for the callback of redlock_close_async */

/* Waits until every node votes, and gives records that outlast the client. */
struct record *open_client(const char *nodes, size_t record_count);
/* Closes the client, unless the test has, and runs the loop to its end. */
void close_client(void);

/* Runs the loop without waiting, and returns true. */
bool turn(void);
#define run_until(condition) assert_eventually(turn() && (condition))

/* Callbacks for a struct record. */
void note(redlock_status status, redlock_lock *lock, const redlock_error *error, void *data);
void note_and_release(redlock_status status, redlock_lock *lock, const redlock_error *error,
                      void *data);
/* These two must be accepted, and the second granted. */
redlock_request *request(const char *name, const redlock_options *options, redlock_cb cb,
                         struct record *record);
redlock_lock *acquire(const char *name, const redlock_options *options);
/* It lasts until the next one. */
const redlock_metrics *snapshot(void);

#endif
