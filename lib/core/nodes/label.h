/* The label: each node says which set it belongs to, so that a client whose list is not that set
 * can be refused (protocol.md, "The label"). */
#ifndef REDLOCK_CORE_NODES_LABEL_H
#define REDLOCK_CORE_NODES_LABEL_H

#include "core/format/record.h"

#define DIFFERENCE_BYTES 512

/* Brings guard.strangers up to date, after a node's label was read or its connection ended. */
void redlock__compare_labels(redlock__nodes *nodes);

/* The label that the connected nodes agree on, with a size of 0 if none has one. */
redlock__label redlock__known_label(const redlock__nodes *nodes);

/* Stores what a probe has read, before the node's record is adopted. */
void redlock__note_label(redlock__nodes *nodes, unsigned index, redlock__label label);

/* The nodes whose id we last read before we found a node with another id or none. Whatever befell
 * that node may have befallen them too. */
node_set redlock__doubtful_ids(const redlock__nodes *nodes);

/* The known label, but without an id that is doubtful on every node. */
redlock__label redlock__label_to_copy(const redlock__nodes *nodes);

/* The label for our list as a whole: with the id that most of its nodes have, or else, if all
 * answer, one derived from their nonces. */
redlock__label redlock__whole_label(const redlock__nodes *nodes);

/* Offers the label to the nodes that lack it, if this client may. */
void redlock__spread_label(redlock__nodes *nodes);

/* While there are strangers: what differs, and what to do about it. Returns `buffer`. */
const char *redlock__describe_difference(const redlock__nodes *nodes,
                                         char buffer[DIFFERENCE_BYTES]);

#endif
