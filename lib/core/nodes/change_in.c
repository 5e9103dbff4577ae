#include "core/nodes/change_in.h"

#include "core/nodes/change_run.h"
#include "core/nodes/change_seats.h"
#include "core/nodes/explain.h"
#include "core/nodes/nodes.h"
#include "core/nodes/seating.h"

#include <string.h>

#define WORDS_BYTES 256
#define LONE_SEAT "a lone seat has no witnesses; add two seats first"

/* Refuses, and returns true, unless the server is free to take a seat. */
static bool refuse_newcomer(redlock__change *self, redlock__nodes *nodes, const redlock__node *node)
{
    const redlock__node_guard *guard = &node->guard;
    const redlock__seat *own = redlock__seat_of_node(nodes, node);
    if (own != NULL) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID,
                                      "%s is already in the set, as %s", node->address,
                                      own->address);
    }
    if (guard->roster_id[0] != '\0' &&
        strcmp(guard->roster_id, nodes->view.known->roster.id) != 0) {
        return redlock__change_refuse(self, nodes, REDLOCK_UNSAFE, "%s belongs to another set, %s",
                                      node->address, guard->roster_id);
    }
    if (!self->force && !guard->record.has_roster &&
        (guard->label.size != 0 || guard->record.state == REDLOCK_GUARD_STATE_VOTING)) {
        return redlock__change_refuse(
            self, nodes, REDLOCK_UNSAFE,
            "%s is in use by a set without a roster, whose clients would lose it. If "
            "that set is retired, force the change",
            node->address);
    }
    /* Between the hash slots of one master a seat may move, since the old one stops counting. */
    FOR_EACH_NODE (index, self->force ? 0 : nodes->view.sitting & nodes->answering) {
        const redlock__node *other = &nodes->at[index];
        if (strcmp(other->guard.record.run_id, guard->record.run_id) == 0 &&
            strcmp(other->voter.spelling, self->old_address) != 0) {
            return redlock__change_refuse(self, nodes, REDLOCK_UNSAFE,
                                          "%s is the same server as %s, and would not count",
                                          node->address, other->address);
        }
    }
    return false;
}

/* The new server has taken the old one's seat by itself, which left the address as it was. Only a
 * claim can change that safely, so the server takes its seat anew. */
static bool choose_own_seat(redlock__change *self, redlock__nodes *nodes, const redlock__seat *own)
{
    if (nodes->quorum.seats < 2) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, LONE_SEAT);
    }
    if (redlock__refuse_outage(self, nodes, nodes->quorum.seats, own)) {
        return true;
    }
    memcpy(self->seat_name, own->name, SEAT_WORD_BYTES);
    return false;
}

/* Sets the seat's name, or else refuses and returns true. */
static bool choose_seat(redlock__change *self, redlock__nodes *nodes, const redlock__node *newcomer)
{
    const redlock__seat *own = redlock__seat_of_node(nodes, newcomer);
    if (own != NULL && strcmp(own->address, self->old_address) == 0) {
        return choose_own_seat(self, nodes, own);
    }
    const redlock__seat *old = NULL;
    if (self->kind == CHANGE_REPLACE && redlock__find_old_seat(self, nodes, &old)) {
        return true;
    }
    const redlock__seat *seat =
        own != NULL && strcmp(own->address, self->new_address) == 0
            ? own
            : redlock__seat_at(&nodes->view.known->roster, self->new_address);
    unsigned seats = nodes->quorum.seats + (self->kind == CHANGE_ADD);
    if (seat != NULL && old != NULL && old != seat) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, "%s has a seat of its own",
                                      newcomer->address);
    }
    if (seat == NULL && old == NULL && self->kind == CHANGE_REPLACE) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, "%s is not in the set",
                                      self->old_address);
    }
    /* A seat at the new address is the work of an earlier run. */
    if (seat == NULL && (seats < 2 || seats > REDLOCK_MAX_NODES)) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, "%s",
                                      seats < 2 ? LONE_SEAT
                                                : "the set has as many seats as it can");
    }
    if (seat == NULL && (refuse_newcomer(self, nodes, newcomer) ||
                         redlock__refuse_outage(self, nodes, seats, old))) {
        return true;
    }
    self->was_made_before = seat != NULL && old == NULL;
    seat = seat != NULL ? seat : old;
    if (seat != NULL) {
        memcpy(self->seat_name, seat->name, SEAT_WORD_BYTES);
    } else if (!draw_seat_word(nodes->context, self->seat_name)) {
        return redlock__change_lacks_randomness(self, nodes);
    }
    return false;
}

static bool await_newcomer(redlock__change *self, redlock__nodes *nodes, const redlock__node *node)
{
    redlock_node_code code = redlock__node_code(nodes, node);
    char words[WORDS_BYTES];
    bool is_first_try = self->seat_name[0] == '\0';
    if (is_incurable(code) ||
        (is_first_try && !node->is_awaited && code != REDLOCK_NODE_CONNECTING)) {
        redlock_status status = is_unfit(code) ? REDLOCK_UNSAFE : REDLOCK_NO_QUORUM;
        return redlock__change_refuse(
            self, nodes, is_refused_access(code) ? REDLOCK_AUTH : status, "%s: %s", node->address,
            redlock__describe_node(nodes, node, code, words, sizeof words));
    }
    return redlock__change_await(self, nodes, 0, "an answer from ", node->address);
}

/* Another server that answers and has the newcomer's seat, or NULL. */
static const redlock__node *find_usurper(const redlock__nodes *nodes, const redlock__seat *seat,
                                         const redlock__node *newcomer)
{
    FOR_EACH_NODE (index, redlock__occupants(nodes, seat, nodes->answering)) {
        if (strcmp(nodes->at[index].guard.record.run_id, newcomer->guard.record.run_id) != 0) {
            return &nodes->at[index];
        }
    }
    return NULL;
}

/* Refuses, and returns true, unless the newcomer may take the usurper's seat. */
static bool refuse_eviction(redlock__change *self, redlock__nodes *nodes,
                            const redlock__node *usurper, const redlock__node *newcomer)
{
    if (nodes->quorum.seats < 2) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, LONE_SEAT);
    }
    /* It may be the rightful occupant, which has moved, and the operator has not named it. */
    if (self->was_made_before) {
        const char *theirs = usurper->voter.spelling;
        return redlock__change_refuse(
            self, nodes, REDLOCK_UNSAFE,
            "another server has the seat at that address. Put it out with `redlock nodes replace "
            "%s %s`, or correct its address with `redlock nodes replace %s %s`",
            theirs, self->new_address, self->new_address, theirs);
    }
    return refuse_newcomer(self, nodes, newcomer) ||
           redlock__refuse_outage(self, nodes, nodes->quorum.seats,
                                  redlock__seat_of_node(nodes, usurper));
}

bool redlock__bring_in(redlock__change *self, redlock__nodes *nodes)
{
    const char *refusal = NULL;
    redlock__node *node = redlock__follow(nodes, self->new_address, &refusal);
    if (node == NULL) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID, "%s: %s", self->new_address,
                                      refusal);
    }
    bool is_just_invited = self->newcomer == 0;
    self->newcomer = node_bit(node->index);
    nodes->view.invited |= self->newcomer;
    if (is_just_invited) {
        return redlock__change_await(self, nodes, 0, "an answer from ", node->address);
    }
    if ((nodes->answering & self->newcomer) == 0) {
        return await_newcomer(self, nodes, node);
    }
    if (self->seat_name[0] == '\0' && choose_seat(self, nodes, node)) {
        return true;
    }
    const redlock__seat *seat = redlock__seat_named(&nodes->view.known->roster, self->seat_name);
    if (seat != NULL && !redlock__seat_is_open(seat)) {
        return redlock__change_refuse(self, nodes, REDLOCK_INVALID,
                                      "the seat at %s is being removed; finish that first",
                                      seat->address);
    }
    const redlock__seat *own = redlock__seat_of_node(nodes, node);
    if (own != NULL && own != seat) {
        return redlock__change_refuse(self, nodes, REDLOCK_BUSY,
                                      "another client has given %s the seat at %s", node->address,
                                      own->address);
    }
    /* Another client's claim may have beaten ours, or may have followed it. */
    bool has_address = seat != NULL && strcmp(seat->address, self->new_address) == 0;
    const redlock__node *usurper = has_address ? find_usurper(nodes, seat, node) : NULL;
    if (usurper != NULL && refuse_eviction(self, nodes, usurper, node)) {
        return true;
    }
    if (!has_address || usurper != NULL) {
        if (!redlock__claim_seat(nodes, node, self->seat_name, self->new_address)) {
            return redlock__change_refuse(self, nodes, REDLOCK_INVALID,
                                          "the roster has had %d seats, which is its limit",
                                          MAX_ROSTER_LINES);
        }
        return redlock__change_await_witnesses(self, nodes);
    }
    redlock_guard_state state =
        own != NULL ? node->guard.record.state : REDLOCK_GUARD_STATE_UNKNOWN;
    if (state == REDLOCK_GUARD_STATE_SEATED) {
        /* With no voter left, only a locker lets nodes vote. */
        redlock__guard_take_role(nodes, nodes->voting == 0 ? ROLE_LOCKER : ROLE_LOOK);
        return redlock__change_await(self, nodes, redlock__quarantine_left_us(nodes, node),
                                     "the quarantine of ", node->address);
    }
    return state == REDLOCK_GUARD_STATE_VOTING ? redlock__change_conclude(self, nodes)
                                               : redlock__change_await_witnesses(self, nodes);
}
