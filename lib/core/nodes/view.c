#include "core/nodes/view.h"

#include "core/nodes/nodes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLUSTER_ID "cluster"

static void note_change(redlock__view *view)
{
    redlock__roster_write(&view->known->roster, view->known->text);
    view->known->digest = redlock__roster_digest(view->known->text);
    view->is_stale = true;
}

static bool begin_view(redlock__view *view, const char *id)
{
    view->known = malloc(sizeof *view->known);
    if (view->known == NULL) {
        return false;
    }
    view->known->roster.line_count = 0;
    (void)snprintf(view->known->roster.id, SEAT_WORD_BYTES, "%s", id);
    return true;
}

bool redlock__view_init(redlock__nodes *nodes)
{
    redlock__view *view = &nodes->view;
    view->sitting = nodes->all;
    view->is_cluster = view->is_joined = nodes->at[0].voter.kind == VOTER_CLUSTER;
    if (!view->is_cluster) {
        return true;
    }
    /* Every client of a cluster starts from the same empty seats, so founders cannot disagree. */
    if (!begin_view(view, CLUSTER_ID)) {
        return false;
    }
    FOR_EACH_NODE (index, nodes->all) {
        redlock__seat line = {.occupant = SEAT_EMPTY};
        (void)snprintf(line.name, sizeof line.name, "%u", nodes->at[index].voter.hash_slot);
        (void)snprintf(line.address, sizeof line.address, "%s", nodes->at[index].voter.spelling);
        redlock__view_put(nodes, &line);
    }
    redlock__view_update(nodes);
    return true;
}

void redlock__view_put(redlock__nodes *nodes, const redlock__seat *line)
{
    redlock__roster_put(&nodes->view.known->roster, line);
    note_change(&nodes->view);
}

static bool stores_our_id(const redlock__view *view, const redlock__node *node)
{
    return strcmp(node->guard.roster_id, view->known->roster.id) == 0;
}

/* The first roster that we read may be that of a mistyped address, which has since gone. */
static bool is_view_orphaned(const redlock__nodes *nodes)
{
    FOR_EACH_NODE (index, nodes->all) {
        if (is_vetted(&nodes->at[index]) && stores_our_id(&nodes->view, &nodes->at[index])) {
            return false;
        }
    }
    return !nodes->view.is_joined;
}

bool redlock__view_read(redlock__nodes *nodes, redlock__node *node, const char *text)
{
    redlock__view *view = &nodes->view;
    view->is_stale = true;
    node->guard.roster_digest = redlock__roster_digest(text);
    if (!redlock__roster_id(text, node->guard.roster_id)) {
        return true;
    }
    if (!has_roster(view) && !begin_view(view, node->guard.roster_id)) {
        redlock__node_fail_for_memory(node);
        return false;
    }
    if (!stores_our_id(view, node) && is_view_orphaned(nodes)) {
        view->known->roster.line_count = 0;
        memcpy(view->known->roster.id, node->guard.roster_id, SEAT_WORD_BYTES);
        /* What the other nodes store of this roster was passed over, so read them again. */
        FOR_EACH_NODE (index, nodes->all) {
            nodes->at[index].guard.probed_us = 0;
        }
    }
    if (!stores_our_id(view, node)) {
        return true;
    }
    bool is_sound = redlock__roster_merge(&view->known->roster, text);
    note_change(view);
    if (!is_sound) {
        redlock__node_fail(node, REDLOCK_NODE_PROTOCOL, "has a damaged roster");
    }
    return is_sound;
}

const redlock__seat *redlock__seat_of_node(const redlock__nodes *nodes, const redlock__node *node)
{
    return redlock__seat_of(&nodes->view.known->roster, node->guard.record.nonce);
}

node_set redlock__occupants(const redlock__nodes *nodes, const redlock__seat *seat, node_set among)
{
    node_set occupants = 0;
    FOR_EACH_NODE (index, among) {
        occupants |=
            strcmp(nodes->at[index].guard.record.nonce, seat->occupant) == 0 ? node_bit(index) : 0;
    }
    return occupants;
}

/* One node is not enough to join by, or a mistyped address would lead into another set. */
static bool may_join(const redlock__nodes *nodes)
{
    const redlock__view *view = &nodes->view;
    node_set belonging = 0;
    node_set unplaced = 0;
    FOR_EACH_NODE (index, nodes->listed) {
        const redlock__node *node = &nodes->at[index];
        bool votes_elsewhere = node->guard.record.state == REDLOCK_GUARD_STATE_VOTING;
        if (stores_our_id(view, node) || redlock__seat_of_node(nodes, node) != NULL) {
            belonging |= node_bit(index);
        } else if (is_vetted(node) && !votes_elsewhere && node->guard.roster_id[0] == '\0') {
            unplaced |= node_bit(index);
        }
    }
    const redlock__quorum list = quorum_of_list(nodes);
    return is_quorum(&list, belonging) || ((belonging | unplaced) == nodes->listed &&
                                           list.seats == redlock__seat_count(&view->known->roster));
}

static bool is_same_server(const redlock__node *one, const redlock__node *other)
{
    return strcmp(one->guard.record.run_id, other->guard.record.run_id) == 0 ||
           strcmp(one->guard.record.nonce, other->guard.record.nonce) == 0;
}

/* Of a server's addresses or seats, prefer one that votes, and then the one that counts already,
 * since held locks have their tokens there. */
node_set redlock__distinct_servers(const redlock__nodes *nodes, node_set sitting)
{
    node_set vetted = 0;
    node_set voting = 0;
    FOR_EACH_NODE (index, sitting) {
        vetted |= is_vetted(&nodes->at[index]) ? node_bit(index) : 0;
        voting |=
            nodes->at[index].guard.record.state == REDLOCK_GUARD_STATE_VOTING ? node_bit(index) : 0;
    }
    const node_set by_preference[] = {vetted & voting & nodes->quorum.members, vetted & voting,
                                      vetted, sitting};
    node_set chosen = 0;
    for (size_t i = 0; i < sizeof by_preference / sizeof by_preference[0]; i++) {
        FOR_EACH_NODE (index, by_preference[i] & ~chosen) {
            bool is_counted = false;
            FOR_EACH_NODE (other, chosen) {
                is_counted = is_counted || is_same_server(&nodes->at[index], &nodes->at[other]);
            }
            chosen |= is_counted ? 0 : node_bit(index);
        }
    }
    return chosen;
}

bool redlock__view_update(redlock__nodes *nodes)
{
    redlock__view *view = &nodes->view;
    if (!has_roster(view) || !view->is_stale) {
        return false;
    }
    view->is_stale = false;
    view->is_joined = view->is_joined || may_join(nodes);
    view->sitting = 0;
    FOR_EACH_NODE (index, view->is_joined ? nodes->all : 0) {
        const redlock__node *node = &nodes->at[index];
        if (node->guard.record.has_roster && redlock__seat_of_node(nodes, node) != NULL) {
            view->sitting |= node_bit(index);
        }
    }
    node_set members = redlock__distinct_servers(nodes, view->sitting);
    /* An open round may have the vote of a server that has just lost its seat. */
    bool is_new =
        view->counted_digest != view->known->digest || (nodes->quorum.members & ~members) != 0;
    FOR_EACH_NODE (index, members) {
        const char *nonce = nodes->at[index].guard.record.nonce;
        uint32_t mark = redlock__hash(nonce, strlen(nonce));
        is_new = is_new || ((nodes->quorum.members & node_bit(index)) != 0 &&
                            mark != view->member_marks[index]);
        view->member_marks[index] = mark;
    }
    view->counted_digest = view->known->digest;
    view->generation += is_new;
    nodes->quorum =
        (redlock__quorum){.members = members, .seats = redlock__seat_count(&view->known->roster)};
    INVARIANT(count_nodes(members) <= nodes->quorum.seats);
    return is_new;
}

node_set redlock__informed_nodes(const redlock__nodes *nodes)
{
    node_set informed = 0;
    FOR_EACH_NODE (index, nodes->answering) {
        informed |=
            nodes->at[index].guard.roster_digest == nodes->view.known->digest ? node_bit(index) : 0;
    }
    return informed;
}

node_set redlock__witnesses(const redlock__nodes *nodes)
{
    node_set witnesses = 0;
    FOR_EACH_NODE (index, redlock__informed_nodes(nodes) & nodes->quorum.members) {
        redlock_guard_state state = nodes->at[index].guard.record.state;
        witnesses |= state == REDLOCK_GUARD_STATE_SEATED || state == REDLOCK_GUARD_STATE_VOTING
                         ? node_bit(index)
                         : 0;
    }
    return witnesses;
}

bool redlock__is_whole_set(const redlock__nodes *nodes, node_set set)
{
    if (!has_roster(&nodes->view)) {
        return set == nodes->all;
    }
    const redlock__roster *roster = &nodes->view.known->roster;
    for (const redlock__seat *seat = roster->lines; seat < roster->lines + roster->line_count;
         seat++) {
        bool is_filled = !redlock__seat_is_open(seat);
        FOR_EACH_NODE (index, set & nodes->view.sitting) {
            is_filled = is_filled || redlock__seat_of_node(nodes, &nodes->at[index]) == seat;
        }
        if (!is_filled) {
            return false;
        }
    }
    return true;
}

node_set redlock__roster_strangers(const redlock__nodes *nodes)
{
    const redlock__view *view = &nodes->view;
    node_set foreign = 0;
    node_set ours = 0;
    node_set outside_voters = 0;
    FOR_EACH_NODE (index, nodes->listed) {
        const redlock__node *node = &nodes->at[index];
        if (!is_vetted(node)) {
            continue;
        }
        if (stores_our_id(view, node)) {
            ours |= node_bit(index);
        } else if (node->guard.roster_id[0] != '\0') {
            foreign |= node_bit(index);
        } else if (node->guard.record.state == REDLOCK_GUARD_STATE_VOTING &&
                   redlock__seat_of_node(nodes, node) == NULL) {
            outside_voters |= node_bit(index);
        }
    }
    /* Until we have joined, the roster may be that of a single mistyped address. */
    const redlock__quorum list = quorum_of_list(nodes);
    return foreign | (!view->is_joined && blocks_quorum(&list, outside_voters) ? ours : 0);
}

node_set redlock__nodes_of_the_set(const redlock__nodes *nodes)
{
    node_set set = 0;
    FOR_EACH_NODE (index, nodes->all) {
        const redlock__node *node = &nodes->at[index];
        bool belongs = !has_roster(&nodes->view) || nodes->view.is_cluster ||
                       redlock__seat_of_node(nodes, node) != NULL ||
                       redlock__seat_at(&nodes->view.known->roster, node->voter.spelling) != NULL;
        set |= belongs ? node_bit(index) : 0;
    }
    return set;
}
