/* The library's promises. A broken one ends the program. */
#ifndef REDLOCK_SIM_CHECKS_H
#define REDLOCK_SIM_CHECKS_H

#include "job.h"
#include "server.h"

void checks_begin(void);

void check_grant(sim_job *job);
void check_attachment(sim_job *job);
void check_extension(sim_job *job, const redlock_lock *lock, int64_t asked_us);
void check_loss(const sim_job *job, redlock_lock *lock);
/* After a turn: reads the validity of each of the client's handles. */
void check_turn(const sim_client *client);
/* No quorum of nodes may be ready to grant what someone still has a claim to. This finds a second
 * holder's way in, also in the runs in which nobody happens to take it. */
void check_cover(void);
/* After a command: a client that only looks must not have raised the quarantine. */
void check_record(sim_server *server, const sim_client *writer);
/* Once the callers of a race are done: one of them must have won. */
void check_race(void);
/* At the end: nothing but the state may be left on a node. */
void check_keys(void);

void note_release(sim_job *job);
void note_closing(const sim_client *client);
void note_missing_script(redlock__script script, const sim_words *command);
/* Whether a queue may still have the entry of a waiter that has left, through such a script. */
bool may_have_stray_entry(void);
/* A user made a call or got an answer, which gives waiters a reason to try again. */
void note_news(void);

#endif
