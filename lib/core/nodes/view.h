/* A client's view is the merge of all the rosters that it has read. This file derives from it whose
 * answers count (protocol.md, "Counting"). Without a roster, that is every listed node. */
#ifndef REDLOCK_CORE_NODES_VIEW_H
#define REDLOCK_CORE_NODES_VIEW_H

#include "core/format/roster.h"
#include "core/nodes/call.h"

/* It is large, so a client has one only once it has met a roster. */
typedef struct redlock__known_roster {
    redlock__roster roster;
    char text[ROSTER_TEXT_BYTES];
    uint64_t digest; /* of that text */
    /* Room to put together a roster that is not the view yet. */
    redlock__roster draft;
    char draft_text[ROSTER_TEXT_BYTES];
} redlock__known_roster;

typedef struct redlock__view {
    redlock__known_roster *known; /* NULL until a roster is seen, and then for good */
    bool is_cluster;
    bool is_joined; /* enough of our list belongs to that roster's set */
    bool is_stale;  /* the fields below, and the quorum, have yet to follow a change */
    node_set warned_of_unlisted;
    /* It rises when the view changes, or a node stops counting. A round decides nothing unless it
     * began in the present one. */
    uint32_t generation;
    uint64_t counted_digest;
    /* The view names these nodes' nonces. They are the quorum's members, each server once. */
    node_set sitting;
    uint32_t member_marks[REDLOCK_MAX_NODES]; /* a hash of each member's nonce */
    node_set invited; /* by an operator's command, so they stay connected without a seat */

    uint64_t followed_digest; /* of the view whose addresses have been dialled */
} redlock__view;

static inline bool has_roster(const redlock__view *view)
{
    return view->known != NULL;
}

/* False when out of memory. */
bool redlock__view_init(redlock__nodes *nodes);

/* Takes in the roster that a probe found on the node, which may be empty. If that cannot be done,
 * it fails the node and returns false. */
bool redlock__view_read(redlock__nodes *nodes, redlock__node *node, const char *text);
/* Adds a line of our own to the view. */
void redlock__view_put(redlock__nodes *nodes, const redlock__seat *line);

/* Brings the quorum up to date. Returns true if a new generation has begun. */
bool redlock__view_update(redlock__nodes *nodes);

/* One of these sitting nodes for each server, however many addresses or seats it has. */
node_set redlock__distinct_servers(const redlock__nodes *nodes, node_set sitting);
/* The node's seat, or NULL if it does not sit. */
const redlock__seat *redlock__seat_of_node(const redlock__nodes *nodes, const redlock__node *node);
/* Those of these nodes that have the seat: one server, but maybe by several addresses. */
node_set redlock__occupants(const redlock__nodes *nodes, const redlock__seat *seat, node_set among);
/* The answering nodes that store exactly the view. */
node_set redlock__informed_nodes(const redlock__nodes *nodes);
/* Those of them that count, and are seated or voting. */
node_set redlock__witnesses(const redlock__nodes *nodes);
/* Whether these nodes fill every seat, or without a roster are the whole list. */
bool redlock__is_whole_set(const redlock__nodes *nodes, node_set set);
/* The connected nodes whose rosters show that the list is not one set. */
node_set redlock__roster_strangers(const redlock__nodes *nodes);

/* The nodes that sit, or are at a seat's address. The quarantine that any other stores is
 * ignored. */
node_set redlock__nodes_of_the_set(const redlock__nodes *nodes);

#endif
