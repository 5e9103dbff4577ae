#include "core/nodes/gate.h"

#include "core/nodes/connections.h"
#include "core/nodes/label.h"
#include "core/nodes/nodes.h"
#include "core/nodes/probe.h"

static void open_when_ready(redlock__nodes *nodes)
{
    redlock__gate *gate = &nodes->gate;
    /* The other nodes get about two round trips, so that the very first acquire knows of a
     * duplicate or of another set's label. */
    if (gate->grace_end_us == 0) {
        gate->grace_end_us =
            nodes->context->now_us + MIN_GRACE_US +
            max64(min64(nodes->context->now_us - nodes->opened_us, timeout_us(nodes->context) / 4),
                  2 * redlock__slowest_round_trip_us(nodes, nodes->voting));
    }
    gate->opened = nodes->expected == 0 || nodes->context->now_us >= gate->grace_end_us;
    if (!gate->opened) {
        gate->next_us = gate->grace_end_us;
    }
}

/* An occupant can become a member and be in doubt again at once, before a round could ask it. */
static bool has_unread_occupant(const redlock__nodes *nodes, const redlock__round *round)
{
    node_set unasked = 0;
    FOR_EACH_NODE (index, nodes->quorum.members & nodes->expected & ~round->pending) {
        unasked |= round->codes[index] == REDLOCK_NODE_NO_ANSWER ? node_bit(index) : 0;
    }
    return count_nodes(nodes->quorum.members) < nodes->quorum.seats ||
           (has_roster(&nodes->view) && unasked != 0);
}

bool redlock__await_occupants(redlock__nodes *nodes, redlock__round *round)
{
    redlock__gate *gate = &nodes->gate;
    int64_t give_up_us = round->started_us + timeout_us(nodes->context);
    if (!has_unread_occupant(nodes, round) || nodes->expected == 0 ||
        nodes->context->now_us >= give_up_us || nodes->context->phase != ENGINE_OPEN) {
        return false;
    }
    gate->next_us = min64(gate->next_us, give_up_us);
    if (!round->is_deferred) {
        round->is_deferred = true;
        round->references++;
        round->next_deferred = gate->deferred;
        gate->deferred = round;
    }
    return true;
}

static void resume_deferred(redlock__nodes *nodes)
{
    while (nodes->gate.deferred != NULL) {
        redlock__round *round = nodes->gate.deferred;
        nodes->gate.deferred = round->next_deferred;
        round->is_deferred = false;
        redlock__round_schedule(nodes, round);
        redlock__round_unref(round);
    }
}

void redlock__tend_gate(redlock__nodes *nodes)
{
    nodes->gate.next_us = NEVER;
    resume_deferred(nodes);
    if (!nodes->gate.opened && is_quorum(&nodes->quorum, nodes->voting)) {
        open_when_ready(nodes);
    }
    redlock__spread_label(nodes);
}

/* Every label counts, since a stranger may have kept its id and the others been given the same. */
static bool has_label_from_before(const redlock__nodes *nodes, int64_t since_us)
{
    FOR_EACH_NODE (index, nodes->all) {
        if (is_vetted(&nodes->at[index]) && nodes->at[index].guard.label_us < since_us) {
            return true;
        }
    }
    return false;
}

/* The operator may have mended the labels since we read them. */
static redlock__passage recheck_labels(redlock__nodes *nodes, int64_t since_us)
{
    /* An old or doubtful label is no ground for a refusal. Its node will answer, or be dropped. */
    int64_t give_up_us = since_us + longest_wait_us(nodes->context);
    bool has_doubts =
        (has_label_from_before(nodes, since_us) || redlock__doubtful_ids(nodes) != 0) &&
        nodes->context->now_us < give_up_us;
    if (has_doubts) {
        nodes->gate.next_us = min64(nodes->gate.next_us, give_up_us);
    }
    int64_t stale_before_us = has_doubts ? max64(since_us, nodes->guard.ids_doubted_us) : since_us;
    redlock__passage passage = has_doubts ? GATE_WAIT : GATE_SHUT;
    FOR_EACH_NODE (index, nodes->answering) {
        redlock__node *node = &nodes->at[index];
        if (node->guard.probes == 0 && node->guard.probed_us < stale_before_us) {
            redlock__guard_probe(nodes, node, GUARD_READ);
        }
        if (node->guard.probes > 0 && (nodes->guard.strangers & node_bit(index)) != 0) {
            passage = GATE_WAIT;
        }
    }
    /* Voters that have yet to be heard may show that a restarted node's label is merely outdated.
     * They may also have the roster that we require. */
    bool may_be_outdated = ((nodes->guard.strangers & nodes->voting) == 0 ||
                            nodes->context->settings.requires_roster) &&
                           (nodes->awaited & ~nodes->answering) != 0 &&
                           nodes->context->now_us < since_us + timeout_us(nodes->context);
    if (may_be_outdated) {
        nodes->gate.next_us = min64(nodes->gate.next_us, since_us + timeout_us(nodes->context));
    }
    return may_be_outdated ? GATE_WAIT : passage;
}

static bool has_duplicate(const redlock__nodes *nodes)
{
    FOR_EACH_NODE (index, nodes->all & ~nodes->answering) {
        if (redlock__node_code(nodes, &nodes->at[index]) == REDLOCK_NODE_DUPLICATE) {
            return true;
        }
    }
    return false;
}

redlock__passage redlock__pass_gate(redlock__nodes *nodes, int64_t since_us)
{
    if (has_duplicate(nodes)) {
        return GATE_SHUT;
    }
    if (nodes->guard.strangers != 0) {
        return recheck_labels(nodes, since_us);
    }
    /* A rival with another list may be labelling the nodes too, and their answers will show it. */
    if (is_quorum(&nodes->quorum, nodes->voting)) {
        return nodes->gate.opened &&
                       is_quorum(&nodes->quorum, nodes->voting & ~nodes->guard.labelling)
                   ? GATE_OPEN
                   : GATE_WAIT;
    }
    redlock__recheck_nodes(nodes, since_us);
    /* Each connect and each probe has a timeout. But nodes can take turns at failing, so that one
     * is always awaited, and the wait as a whole needs a bound too. */
    int64_t give_up_us = since_us + longest_wait_us(nodes->context);
    bool hope = nodes->awaited != 0 || is_quorum(&nodes->quorum, nodes->voting | nodes->expected);
    if (!hope || nodes->context->now_us >= give_up_us) {
        return GATE_SHUT;
    }
    nodes->gate.next_us = min64(nodes->gate.next_us, give_up_us);
    return GATE_WAIT;
}
