/* An operator's question to all nodes: a job that goes through stages, a turn at a time. */
#ifndef REDLOCK_ADMIN_INQUIRY_H
#define REDLOCK_ADMIN_INQUIRY_H

#include "sync/worker.h"

typedef struct redlock__inquiry redlock__inquiry;

/* Returns true when the job has its status. To go on, it sets the next stage. */
typedef bool (*redlock__stage)(redlock__inquiry *inquiry, redlock__engine *engine);

struct redlock__inquiry {
    redlock__job job;
    /* Runs once the nodes have settled, and have answered or failed all that was asked before. */
    redlock__stage stage;
    /* For the admin script: adds its action and arguments. */
    void (*ask)(redlock__inquiry *inquiry, redlock__arguments *arguments, unsigned node);
    /* Reads a reply that is no error. REDLOCK_NODE_NO_ANSWER asks that node again. */
    redlock_node_code (*read)(redlock__inquiry *inquiry, unsigned node,
                              const redlock__reply *reply);

    bool wants_subscriptions;
    int64_t settle_by_us;
    node_set asked;
    node_set answered;
    uint8_t codes[REDLOCK_MAX_NODES];
};

redlock_status redlock__run_inquiry(redlock_client *client, redlock__inquiry *inquiry);

/* Sends the admin script to every node that answers, and notes why the others do not. */
void redlock__ask_nodes(redlock__inquiry *inquiry, redlock__engine *engine);

/* Ends the job with a shortfall, and returns true, unless a quorum has answered. */
bool redlock__fail_without_quorum(redlock__inquiry *inquiry, const redlock__engine *engine,
                                  const char *what, const redlock__subject *subject);

#endif
