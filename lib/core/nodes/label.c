#include "core/nodes/label.h"

#include "core/nodes/nodes.h"
#include "core/nodes/probe.h"

#include <inttypes.h>
#include <string.h>

static redlock__label label_of(const redlock__nodes *nodes, unsigned index)
{
    const redlock__node *node = &nodes->at[index];
    return is_vetted(node) && !has_roster(&nodes->view) && !node->guard.is_label_outdated
               ? node->guard.label
               : (redlock__label){0};
}

static node_set nodes_with_id(const redlock__nodes *nodes, uint32_t id)
{
    node_set found = 0;
    FOR_EACH_NODE (index, nodes->all) {
        found |= label_of(nodes, index).id == id ? node_bit(index) : 0;
    }
    return found;
}

/* The id that most nodes of a set of the list's size have; 0 if none has any. */
static uint32_t commonest_id(const redlock__nodes *nodes)
{
    uint32_t commonest = 0;
    unsigned most = 0;
    FOR_EACH_NODE (index, nodes->all & ~nodes_with_id(nodes, 0)) {
        redlock__label label = label_of(nodes, index);
        unsigned count = count_nodes(nodes_with_id(nodes, label.id));
        if (count > most && label.size == count_nodes(nodes->all)) {
            commonest = label.id;
            most = count;
        }
    }
    return commonest;
}

static node_set nodes_of_another_size(const redlock__nodes *nodes)
{
    node_set found = 0;
    FOR_EACH_NODE (index, nodes->all) {
        unsigned size = label_of(nodes, index).size;
        found |= size != 0 && size != count_nodes(nodes->all) ? node_bit(index) : 0;
    }
    return found;
}

/* A node that restarts from a snapshot can bring back the label of the set as it once was. */
static void find_outdated_labels(redlock__nodes *nodes)
{
    FOR_EACH_NODE (index, nodes->all) {
        nodes->at[index].guard.is_label_outdated = false;
    }
    uint32_t id = commonest_id(nodes);
    node_set voters = 0;
    FOR_EACH_NODE (index, id != 0 ? nodes_with_id(nodes, id) & ~nodes_of_another_size(nodes) : 0) {
        voters |=
            nodes->at[index].guard.record.state == REDLOCK_GUARD_STATE_VOTING ? node_bit(index) : 0;
    }
    FOR_EACH_NODE (index, is_quorum(&nodes->quorum, voters) ? nodes->all : 0) {
        redlock__node_guard *guard = &nodes->at[index].guard;
        bool differs = guard->label.size != 0 && (guard->label.size != count_nodes(nodes->all) ||
                                                  (guard->label.id != 0 && guard->label.id != id));
        guard->is_label_outdated = differs &&
                                   guard->record.state == REDLOCK_GUARD_STATE_QUARANTINED &&
                                   nodes->context->settings.guard != REDLOCK_GUARD_OFF;
    }
}

/* An operator's calls must still work, or nobody could adopt the nodes. */
static bool lacks_required_roster(const redlock__nodes *nodes)
{
    return nodes->context->settings.requires_roster && !has_roster(&nodes->view) &&
           nodes->guard.role != ROLE_LOOK;
}

void redlock__compare_labels(redlock__nodes *nodes)
{
    if (has_roster(&nodes->view)) {
        nodes->guard.strangers = redlock__roster_strangers(nodes);
        return;
    }
    find_outdated_labels(nodes);
    node_set strangers = nodes_of_another_size(nodes);
    if (strangers == 0) {
        strangers =
            nodes->all & ~nodes_with_id(nodes, 0) & ~nodes_with_id(nodes, commonest_id(nodes));
    }
    nodes->guard.strangers = strangers | (lacks_required_roster(nodes) ? nodes->all : 0);
}

redlock__label redlock__known_label(const redlock__nodes *nodes)
{
    redlock__label known = {0};
    FOR_EACH_NODE (index, nodes->guard.strangers == 0 ? nodes->all : 0) {
        redlock__label label = label_of(nodes, index);
        if (label.id != 0 || known.size == 0) {
            known = label;
        }
    }
    return known;
}

void redlock__note_label(redlock__nodes *nodes, unsigned index, redlock__label label)
{
    redlock__node_guard *guard = &nodes->at[index].guard;
    bool is_news = guard->record.nonce[0] == '\0' || guard->label.id != label.id;
    guard->label = label;
    node_set agreeing = nodes_with_id(nodes, 0) | nodes_with_id(nodes, label.id);
    if (is_news && (label.id == 0 || agreeing != nodes->all)) {
        nodes->guard.ids_doubted_us = nodes->context->now_us;
    }
}

node_set redlock__doubtful_ids(const redlock__nodes *nodes)
{
    node_set doubtful = 0;
    FOR_EACH_NODE (index, nodes->all & ~nodes_with_id(nodes, 0)) {
        doubtful |=
            nodes->at[index].guard.label_us < nodes->guard.ids_doubted_us ? node_bit(index) : 0;
    }
    return doubtful;
}

/* Another client may be giving the set a new id, and a copy of the old one would split it. */
redlock__label redlock__label_to_copy(const redlock__nodes *nodes)
{
    redlock__label label = redlock__known_label(nodes);
    node_set sources = nodes_with_id(nodes, label.id) & ~redlock__doubtful_ids(nodes);
    label.id = sources != 0 ? label.id : 0;
    return label;
}

redlock__label redlock__whole_label(const redlock__nodes *nodes)
{
    redlock__label label = {commonest_id(nodes), count_nodes(nodes->all)};
    /* A node that is away may have an id, and would come back as a stranger to any other. */
    if (label.id != 0 || nodes->answering != nodes->all) {
        return label;
    }
    /* A sum, so that clients who arrive together agree whatever the order of their lists. */
    FOR_EACH_NODE (index, nodes->all) {
        const char *nonce = nodes->at[index].guard.record.nonce;
        label.id += redlock__hash(nonce, strlen(nonce));
    }
    label.id |= 1;
    return label;
}

static bool lacks(redlock__label has, redlock__label wanted)
{
    return has.size == 0 || (has.id == 0 && wanted.id != 0);
}

/* Under the guard, a node that has lost its data votes with a new nonce only after a quarantine. */
static node_set nodes_with_aged_nonces(const redlock__nodes *nodes)
{
    int64_t aged_before_us = nodes->guard.id_wanted_us - nodes->guard.quarantine_ms * US_PER_MS / 2;
    node_set aged = 0;
    FOR_EACH_NODE (index, nodes->all) {
        aged |= nodes->at[index].guard.label_us < aged_before_us ? node_bit(index) : 0;
    }
    return aged;
}

static void read_again(redlock__nodes *nodes, node_set set)
{
    FOR_EACH_NODE (index, set & nodes->answering) {
        if (nodes->at[index].guard.probes == 0) {
            redlock__guard_probe(nodes, &nodes->at[index], GUARD_READ);
        }
    }
}

void redlock__spread_label(redlock__nodes *nodes)
{
    int64_t id_wanted_us = nodes->guard.id_wanted_us;
    nodes->guard.id_wanted_us = 0;
    node_set lacking = 0;
    FOR_EACH_NODE (index, nodes->answering) {
        lacking |= label_of(nodes, index).id == 0 ? node_bit(index) : 0;
    }
    if (lacking == 0 || has_roster(&nodes->view) || nodes->guard.role == ROLE_LOOK ||
        nodes->guard.strangers != 0) {
        return;
    }
    redlock__label label = redlock__label_to_copy(nodes);
    read_again(nodes, label.id == 0 ? redlock__doubtful_ids(nodes) : 0);
    /* A node that has yet to be heard may show that our list is wrong. */
    bool may_invent = nodes->gate.opened && nodes->guard.role == ROLE_LOCKER;
    if (label.size == 0 ? !may_invent : !nodes->gate.opened && nodes->awaited != 0) {
        return;
    }
    label.size = count_nodes(nodes->all);
    bool needs_id = nodes->voting == nodes->all && commonest_id(nodes) == 0;
    if (needs_id) {
        nodes->guard.id_wanted_us = id_wanted_us != 0 ? id_wanted_us : nodes->context->now_us;
    }
    /* Other nonces give another id: no nonce may be outdated, and no offer of ours on its way. */
    node_set aged = needs_id ? nodes_with_aged_nonces(nodes) : 0;
    if (needs_id && aged == 0 && nodes->guard.labelling == 0) {
        label = redlock__whole_label(nodes);
    }
    FOR_EACH_NODE (index, lacking) {
        redlock__node_guard *guard = &nodes->at[index].guard;
        /* All nodes may have been emptied, and a founder may be giving them a new id. */
        bool may_be_founded = guard->record.state == REDLOCK_GUARD_STATE_PENDING &&
                              (nodes->voting & node_bit(index)) == 0;
        redlock__label offer = {may_be_founded ? 0 : label.id, label.size};
        if (lacks(label_of(nodes, index), offer) && lacks(guard->offered_label, offer)) {
            guard->offered_label = offer;
            redlock__guard_probe(nodes, &nodes->at[index], GUARD_LABEL);
        }
    }
    read_again(nodes, aged);
}

const char *redlock__describe_difference(const redlock__nodes *nodes, char buffer[DIFFERENCE_BYTES])
{
    const redlock__node *stranger = &nodes->at[first_node(nodes->guard.strangers)];
    redlock__label theirs = stranger->guard.label;
    unsigned listed = count_nodes(nodes->all);
    buffer[0] = '\0';
    if (lacks_required_roster(nodes)) {
        redlock__append(buffer, DIFFERENCE_BYTES,
                        "a roster is required, and no node that answers has one; if no lock can be "
                        "held, run `redlock init` and `redlock nodes adopt`");
        return buffer;
    }
    if (has_roster(&nodes->view)) {
        redlock__append(buffer, DIFFERENCE_BYTES,
                        "the list mixes two sets: %s has the roster %s, and other nodes do not; "
                        "list the nodes of one set, as `redlock nodes` shows them",
                        stranger->address, stranger->guard.roster_id);
        return buffer;
    }
    if (theirs.size != listed) {
        bool all = (nodes->answering & ~nodes->guard.strangers) == 0;
        redlock__append(buffer, DIFFERENCE_BYTES, "%s %s to a set of %u, and you listed %u",
                        all ? "these nodes" : stranger->address, all ? "belong" : "belongs",
                        theirs.size, listed);
    } else {
        uint32_t id = commonest_id(nodes);
        redlock__append(buffer, DIFFERENCE_BYTES,
                        "the list mixes two sets: %s belongs to %08" PRIx32
                        ", and %s to %08" PRIx32,
                        stranger->address, theirs.id,
                        nodes->at[first_node(nodes_with_id(nodes, id))].address, id);
    }
    redlock__append(buffer, DIFFERENCE_BYTES,
                    "; list the same nodes as the set's other clients, or if this list is the "
                    "right one, stop every holder and run `redlock init --force` with it");
    return buffer;
}
