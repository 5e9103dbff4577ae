#include "core/nodes/seating.h"

#include "core/nodes/nodes.h"
#include "core/nodes/probe.h"

#include <stdio.h>
#include <string.h>

/* ---- Following ---- */

static redlock__node *node_spelled(const redlock__nodes *nodes, const char *spelling)
{
    FOR_EACH_NODE (index, nodes->all) {
        if (strcmp(nodes->at[index].voter.spelling, spelling) == 0) {
            return &nodes->at[index];
        }
    }
    return NULL;
}

/* A position is reused only once its former node is disconnected and is owed no release. That
 * node's votes cannot count for the new one, since their rounds are of an earlier generation. */
static unsigned free_position(redlock__nodes *nodes)
{
    if (count_nodes(nodes->all) < REDLOCK_MAX_NODES) {
        return count_nodes(nodes->all);
    }
    FOR_EACH_NODE (index, nodes->all & ~nodes->view.sitting) {
        redlock__node *node = &nodes->at[index];
        if (node->is_dormant && node->state == NODE_DOWN && !redlock__outbox_owes(nodes, node)) {
            return index;
        }
    }
    return REDLOCK_MAX_NODES;
}

redlock__node *redlock__follow(redlock__nodes *nodes, const char *spelling, const char **refusal)
{
    redlock__context *context = nodes->context;
    redlock__node *node = node_spelled(nodes, spelling);
    if (node != NULL) {
        redlock__node_set_dormant(context, node, false);
        return node;
    }
    unsigned index = free_position(nodes);
    redlock__voter voter;
    *refusal = index < REDLOCK_MAX_NODES
                   ? context->host->add_voter(context, index, spelling, &voter)
                   : "this client has as many nodes as it can";
    if (*refusal != NULL) {
        return NULL;
    }
    node = &nodes->at[index];
    if (node->group != NULL) {
        redlock__group_close(nodes, node);
    }
    redlock__outbox_free(&node->outbox);
    redlock__node_free(node);
    nodes->all |= node_bit(index);
    nodes->guard.forgetful |= node_bit(index);
    if (!redlock__node_init(nodes, node, index, &voter)) {
        /* The position stays taken, by a node that is never dialled and that no address matches. */
        node->voter.spelling = "";
        redlock__node_set_dormant(context, node, true);
        *refusal = NO_MEMORY_WORDS;
        return NULL;
    }
    return node;
}

/* Dials the address of each seat whose occupant is not in the list, and lets go of the servers that
 * no seat needs. */
static void follow_roster(redlock__nodes *nodes)
{
    redlock__view *view = &nodes->view;
    const redlock__roster *roster = &view->known->roster;
    bool is_news = view->followed_digest != view->known->digest;
    node_set needed = nodes->listed | view->invited | view->sitting;
    /* Servers that we list under other addresses can end up in each other's seats. One that is
     * left over may claim only as the server at some seat's address, so we dial them all. */
    bool has_leftover = (nodes->listed & nodes->answering & ~view->sitting) != 0 &&
                        !redlock__is_whole_set(nodes, nodes->answering);
    view->followed_digest = view->known->digest;
    for (const redlock__seat *seat = roster->lines; seat < roster->lines + roster->line_count;
         seat++) {
        if (!redlock__seat_is_open(seat) ||
            (!has_leftover && redlock__occupants(nodes, seat, nodes->listed) != 0)) {
            continue;
        }
        const char *refusal = NULL;
        const redlock__node *node = redlock__follow(nodes, seat->address, &refusal);
        needed |= node != NULL ? node_bit(node->index) : 0;
        if (refusal != NULL && is_news) {
            redlock__log(nodes->context, REDLOCK_LOG_WARNING,
                         "the set has a seat at %s, but %s; add that server to your list",
                         seat->address, refusal);
        }
    }
    FOR_EACH_NODE (index, nodes->all & ~needed) {
        redlock__node_set_dormant(nodes->context, &nodes->at[index], true);
    }
}

/* ---- Writing ---- */

/* A node takes one write at a time, as each expects the record that the one before left. */
static node_set writable_nodes(const redlock__nodes *nodes)
{
    node_set writable = 0;
    FOR_EACH_NODE (index, nodes->answering) {
        const redlock__node_guard *guard = &nodes->at[index].guard;
        writable |= guard->probes == 0 && nodes->context->now_us >= guard->writable_from_us
                        ? node_bit(index)
                        : 0;
    }
    return writable;
}

static void write_view(redlock__nodes *nodes, redlock__node *node, redlock_guard_state state)
{
    redlock__guard_write(
        nodes, node,
        &(redlock__roster_order){state, node->guard.record.nonce, nodes->view.known->text, 0});
}

bool redlock__claim_seat(redlock__nodes *nodes, redlock__node *candidate, const char *seat_name,
                         const char *address)
{
    redlock__context *context = nodes->context;
    redlock__known_roster *known = nodes->view.known;
    const redlock__seat *before = redlock__seat_named(&known->roster, seat_name);
    redlock__seat line = {.stamp_ms = max64(shared_now_us(nodes) / US_PER_MS,
                                            before != NULL ? before->stamp_ms + 1 : 1)};
    (void)snprintf(line.name, sizeof line.name, "%s", seat_name);
    (void)snprintf(line.address, sizeof line.address, "%s", address);
    /* The nonce is new, so that no nonce ever has two seats, or one seat twice. */
    if (!redlock__random_text(context, line.occupant, NONCE_CHARS)) {
        redlock__node_fail(candidate, REDLOCK_NODE_ERROR, "this client got no random bytes");
        return true;
    }
    known->draft = known->roster;
    if (!redlock__roster_put(&known->draft, &line)) {
        return false;
    }
    redlock__roster_write(&known->draft, known->draft_text);
    bool is_pending = candidate->guard.record.state == REDLOCK_GUARD_STATE_PENDING;
    candidate->guard.claimed_us = context->now_us;
    redlock__guard_write(nodes, candidate,
                         &(redlock__roster_order){is_pending ? REDLOCK_GUARD_STATE_PENDING
                                                             : REDLOCK_GUARD_STATE_QUARANTINED,
                                                  line.occupant, known->draft_text, 0});
    return true;
}

/* ---- Who claims ---- */

static bool has_lost_a_seat(const redlock__node *node)
{
    redlock_guard_state state = node->guard.record.state;
    return node->guard.record.has_roster &&
           (state == REDLOCK_GUARD_STATE_SEATED || state == REDLOCK_GUARD_STATE_VOTING);
}

/* Old lists may still have it, and a restart wipes the sign that it has lost a seat. */
static bool was_removed(const redlock__roster *roster, const redlock__node *node)
{
    for (const redlock__seat *seat = roster->lines; seat < roster->lines + roster->line_count;
         seat++) {
        if (redlock__seat_is_gone(seat) && strcmp(seat->address, node->voter.spelling) == 0) {
            return true;
        }
    }
    return false;
}

/* Any choice would be safe. These rules only keep servers from taking a seat from each other in
 * turn, and a mistyped address from taking another set's server. */
static bool qualifies(const redlock__nodes *nodes, const redlock__node *node,
                      const redlock__seat *seat, bool takes_second_best)
{
    const redlock__roster *roster = &nodes->view.known->roster;
    int64_t age_ms = shared_now_us(nodes) / US_PER_MS - seat->stamp_ms;
    /* A stamp far in the future comes from a clock that has stepped, and must not bar the seat. */
    bool may_return =
        !has_lost_a_seat(node) || max64(age_ms, -age_ms) > 2 * nodes->guard.quarantine_ms;
    if (strcmp(node->voter.spelling, seat->address) == 0) {
        return may_return;
    }
    if (!takes_second_best || nodes->view.is_cluster) {
        return false;
    }
    if (redlock__seat_at(roster, node->voter.spelling) != NULL) {
        return may_return && redlock__seat_is_open(redlock__seat_at(roster, node->voter.spelling));
    }
    /* A client behind NAT knows the servers by other addresses than the roster has. */
    const redlock__node *at_address = node_spelled(nodes, seat->address);
    bool is_out_of_reach =
        at_address == NULL || (nodes->answering & node_bit(at_address->index)) == 0;
    bool is_used_elsewhere =
        !node->guard.record.has_roster &&
        (node->guard.label.size != 0 || node->guard.record.state == REDLOCK_GUARD_STATE_VOTING);
    return is_out_of_reach && (nodes->listed & node_bit(node->index)) != 0 &&
           count_nodes(nodes->listed) == nodes->quorum.seats && !has_lost_a_seat(node) &&
           !is_used_elsewhere && !was_removed(roster, node);
}

static node_set find_candidates(const redlock__nodes *nodes)
{
    const redlock__context *context = nodes->context;
    node_set candidates = 0;
    FOR_EACH_NODE (index, nodes->answering) {
        const redlock__node *node = &nodes->at[index];
        const char *id = node->guard.roster_id;
        bool is_free = redlock__seat_of_node(nodes, node) == NULL &&
                       (id[0] == '\0' || strcmp(id, nodes->view.known->roster.id) == 0);
        /* Two clients that reach different servers at one address would otherwise claim in a tight
         * loop. */
        bool has_rested = node->guard.claimed_us == 0 ||
                          context->now_us >= node->guard.claimed_us + timeout_us(context) / 4;
        candidates |= is_free && has_rested ? node_bit(index) : 0;
    }
    return candidates;
}

static void fill_seats(redlock__nodes *nodes)
{
    const redlock__roster *roster = &nodes->view.known->roster;
    node_set candidates = find_candidates(nodes);
    bool is_claimed[MAX_ROSTER_LINES] = {false};
    /* A claim that is on its way would look like an empty seat. */
    if ((nodes->answering & ~nodes->view.sitting & ~writable_nodes(nodes)) != 0) {
        return;
    }
    for (int pass = 0; pass < 2 && candidates != 0; pass++) {
        for (size_t i = 0; i < roster->line_count; i++) {
            const redlock__seat *seat = &roster->lines[i];
            bool is_vacant = redlock__seat_is_open(seat) &&
                             redlock__occupants(nodes, seat, nodes->answering) == 0;
            FOR_EACH_NODE (index, is_vacant ? candidates : 0) {
                if (is_claimed[i] || !qualifies(nodes, &nodes->at[index], seat, pass > 0)) {
                    continue;
                }
                is_claimed[i] =
                    redlock__claim_seat(nodes, &nodes->at[index], seat->name, seat->address);
                candidates &= ~node_bit(index);
            }
        }
    }
}

/* ---- Seating ---- */

bool redlock__are_claims_witnessed(const redlock__nodes *nodes)
{
    if (is_quorum(&nodes->quorum, redlock__witnesses(nodes))) {
        return true;
    }
    /* In a recovery too many servers are new to be witnesses. A mere quorum of them would not do:
     * the seats left out could be a quorum with the former occupants. */
    node_set informed = redlock__informed_nodes(nodes);
    return redlock__is_whole_set(nodes, informed) && is_quorum(&nodes->quorum, informed);
}

static void seat_candidates(redlock__nodes *nodes)
{
    node_set unseated = redlock__nodes_in_state(nodes, REDLOCK_GUARD_STATE_PENDING) |
                        redlock__nodes_in_state(nodes, REDLOCK_GUARD_STATE_QUARANTINED);
    unseated &= nodes->view.sitting & writable_nodes(nodes);
    FOR_EACH_NODE (index, unseated != 0 && redlock__are_claims_witnessed(nodes) ? unseated : 0) {
        write_view(nodes, &nodes->at[index], REDLOCK_GUARD_STATE_SEATED);
    }
}

/* This also finishes an adoption, and tells a server that it has lost its seat. */
static void spread_view(redlock__nodes *nodes)
{
    FOR_EACH_NODE (index, writable_nodes(nodes) & ~redlock__informed_nodes(nodes)) {
        redlock__node *node = &nodes->at[index];
        if (redlock__seat_of_node(nodes, node) != NULL ||
            strcmp(node->guard.roster_id, nodes->view.known->roster.id) == 0) {
            write_view(nodes, node, node->guard.record.state);
        }
    }
}

static void warn_of_list(redlock__nodes *nodes)
{
    node_set unlisted = nodes->view.is_cluster ? 0 : nodes->quorum.members & ~nodes->listed;
    FOR_EACH_NODE (index, unlisted & ~nodes->view.warned_of_unlisted) {
        redlock__log(nodes->context, REDLOCK_LOG_WARNING,
                     "%s is in the set but not in your list; add it", nodes->at[index].address);
    }
    nodes->view.warned_of_unlisted |= unlisted;
}

void redlock__tend_seats(redlock__nodes *nodes)
{
    const redlock__guard *guard = &nodes->guard;
    if (!nodes->view.is_joined || guard->strangers != 0) {
        return;
    }
    bool is_all_well =
        nodes->voting == nodes->all && count_nodes(nodes->all) == nodes->quorum.seats;
    if (is_all_well && redlock__informed_nodes(nodes) == nodes->all) {
        warn_of_list(nodes);
        return;
    }
    /* The occupant of a seat may be a node that has yet to be heard. */
    bool is_settled = (nodes->awaited & ~nodes->answering) == 0;
    if (is_settled) {
        follow_roster(nodes);
        warn_of_list(nodes);
    }
    FOR_EACH_NODE (index, nodes->all & ~nodes->answering) {
        is_settled = is_settled && !nodes->at[index].is_awaited;
    }
    /* A new cluster is founded, and only a locker or `init` may begin that. Seating its servers
     * would rule it out. */
    bool is_new = nodes->view.is_cluster && redlock__seem_new(nodes, nodes->answering);
    bool is_locker = guard->role == ROLE_LOCKER;
    if (is_settled && (!is_new || is_locker || guard->is_initialising)) {
        fill_seats(nodes);
    }
    if (!is_new || (is_locker && nodes->context->settings.guard == REDLOCK_GUARD_STRICT &&
                    !guard->is_initialising && !nodes->context->settings.requires_roster)) {
        seat_candidates(nodes);
    }
    spread_view(nodes);
}
