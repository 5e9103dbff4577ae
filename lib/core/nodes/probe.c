#include "core/nodes/probe.h"

#include "core/base/names.h"
#include "core/nodes/label.h"
#include "core/nodes/nodes.h"
#include "core/nodes/timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The fields of the guard script's reply. */
enum {
    TIME,
    UNFIT,
    RECORD,
    LABEL,
    ROSTER,
    INFO_FAULT,
    VERSION,
    POLICY,
    EVICTS,
    HAS_AOF,
    HAS_GRANTED,
    HIGHEST,
    CREDITED_SINCE,
    OLD_QUARANTINE,
    FIELD_COUNT
};

static bool is_probe_reply(const redlock__reply *reply)
{
    if (reply->type != REPLY_ARRAY || reply->length != FIELD_COUNT) {
        return false;
    }
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        const redlock__reply *field = &reply->elements[i];
        bool is_text = i >= UNFIT && i <= POLICY;
        int64_t limit = i >= CREDITED_SINCE ? EXACT_LIMIT / US_PER_MS : EXACT_LIMIT;
        if (is_text
                ? field->type != REPLY_STRING
                : field->type != REPLY_INTEGER || field->integer < 0 || field->integer >= limit) {
            return false;
        }
    }
    return true;
}

static redlock_node_code unfit_code(const redlock__nodes *nodes, const redlock__node *node,
                                    const redlock__reply *fields)
{
    if (strcmp(fields[UNFIT].text, "no cluster") == 0) {
        return REDLOCK_NODE_NO_MASTER;
    }
    /* A voter that fails over has a replica at its old address for a moment, which needs no
     * operator. */
    if (strcmp(fields[UNFIT].text, "replica") == 0 && node->voter.kind != VOTER_PLAIN) {
        return REDLOCK_NODE_UNREACHABLE;
    }
    if (strcmp(fields[UNFIT].text, "cluster") == 0) {
        return REDLOCK_NODE_CLUSTER;
    }
    if (strcmp(fields[UNFIT].text, "replica") == 0) {
        return REDLOCK_NODE_REPLICA;
    }
    if (fields[UNFIT].length > 0) {
        return REDLOCK_NODE_NEWER_FORMAT;
    }
    bool needs_identity =
        fields[RECORD].text[0] == '2' || has_roster(&nodes->view) || node->group != NULL;
    if (needs_identity && fields[INFO_FAULT].length > 0) {
        return REDLOCK_NODE_NO_INFO;
    }
    if (needs_identity && nodes->context->settings.guard == REDLOCK_GUARD_OFF) {
        return REDLOCK_NODE_NEWER_FORMAT;
    }
    if (nodes->context->settings.guard != REDLOCK_GUARD_STRICT) {
        return REDLOCK_NODE_OK;
    }
    if (fields[INFO_FAULT].length > 0) {
        return REDLOCK_NODE_NO_INFO;
    }
    return fields[EVICTS].integer != 0 ? REDLOCK_NODE_EVICTING : REDLOCK_NODE_OK;
}

static const char *unfit_words(redlock_node_code code, const redlock__reply *fields)
{
    if (code == REDLOCK_NODE_NO_MASTER) {
        return "is not in cluster mode; give its address as redis://";
    }
    if (code == REDLOCK_NODE_UNREACHABLE) {
        return "its master has become a replica";
    }
    if (code == REDLOCK_NODE_NEWER_FORMAT && fields[UNFIT].length == 0) {
        return "belongs to a set with a roster, so the guard cannot be off";
    }
    return redlock__node_code_words(code);
}

/* A node that left a moment ago still counts: an open round may have its vote. */
static bool fail_if_duplicate(redlock__nodes *nodes, redlock__node *node,
                              const redlock__record *read)
{
    FOR_EACH_NODE (index, nodes->all & ~node_bit(node->index)) {
        const redlock__node *other = &nodes->at[index];
        bool recent =
            is_vetted(other) || (other->guard.disconnected_us != 0 &&
                                 nodes->context->now_us <
                                     other->guard.disconnected_us + 3 * timeout_us(nodes->context));
        bool both_named = read->run_id[0] != '\0' && other->guard.record.run_id[0] != '\0';
        bool same = both_named ? strcmp(read->run_id, other->guard.record.run_id) == 0
                               : strcmp(read->nonce, other->guard.record.nonce) == 0;
        if (recent && same) {
            char detail[sizeof node->detail] = "";
            redlock__append(detail, sizeof detail,
                            "is the same server as %s; list each server once", other->address);
            redlock__node_fail(node, REDLOCK_NODE_DUPLICATE, detail);
            return true;
        }
    }
    return false;
}

static void warn(redlock__nodes *nodes, redlock__node *node, int64_t old_quarantine_ms)
{
    redlock__node_guard *guard = &node->guard;
    if (guard->evicts && !guard->warned_of_eviction) {
        redlock__log(nodes->context, REDLOCK_LOG_WARNING,
                     "%s has maxmemory set with the policy %s, which can evict a held lock; use "
                     "maxmemory-policy noeviction",
                     node->address, guard->eviction_policy);
    }
    guard->warned_of_eviction = guard->evicts;
    if (guard->info_fault != INFO_SOUND && !nodes->guard.warned_of_info) {
        nodes->guard.warned_of_info = true;
        redlock__log(nodes->context, REDLOCK_LOG_WARNING, "%s %s", node->address,
                     redlock__info_fault_words(guard->info_fault));
    }
    int64_t own_ms = nodes->context->settings.quarantine_ms;
    if (old_quarantine_ms > 0 && old_quarantine_ms < own_ms &&
        guard->record.quarantine_ms == own_ms && nodes->guard.role != ROLE_LOOK &&
        !nodes->guard.warned_of_raise) {
        nodes->guard.warned_of_raise = true;
        redlock__log(nodes->context, REDLOCK_LOG_WARNING,
                     "raised the nodes' quarantine from %" PRId64 " ms to %" PRId64
                     " ms, for all their clients; only `redlock init --force` lowers it again",
                     old_quarantine_ms, own_ms);
    }
}

/* A pending node of a set that is just being founded is no sign that our lock was forgotten. */
static bool vouches_for_lock(const redlock__nodes *nodes, const redlock__node *node)
{
    return nodes->listener->has_locks(nodes) && (node->guard.has_voted || nodes->voting == 0);
}

/* Whether the record is as only a look would leave it. */
static bool awaits_locker(const redlock__nodes *nodes, const redlock__node_guard *guard)
{
    return nodes->guard.role != ROLE_LOOK &&
           (guard->record.quarantine_ms < nodes->context->settings.quarantine_ms ||
            guard->credited_since_ms < guard->record.since_ms);
}

bool redlock__guard_is_stale(const redlock__nodes *nodes, const redlock__node *node)
{
    return awaits_locker(nodes, &node->guard) ||
           (node->guard.record.state == REDLOCK_GUARD_STATE_PENDING &&
            nodes->context->settings.guard != REDLOCK_GUARD_OFF && vouches_for_lock(nodes, node));
}

static void adopt(redlock__nodes *nodes, redlock__node *node, const redlock__record *read)
{
    redlock__node_guard *guard = &node->guard;
    bool is_new = strcmp(guard->record.nonce, read->nonce) != 0;
    if (is_new || guard->record.state != read->state) {
        nodes->guard.news_us = nodes->context->now_us;
        guard->offered_label = (redlock__label){0};
        guard->confirms_from_us = nodes->context->now_us + SUCCESSION_US;
    }
    bool has_stopped_voting = guard->record.state == REDLOCK_GUARD_STATE_VOTING &&
                              read->state != REDLOCK_GUARD_STATE_VOTING;
    if ((is_new && guard->record.nonce[0] != '\0') || has_stopped_voting) {
        nodes->guard.forgetful |= node_bit(node->index);
    }
    guard->record = *read;
    if (read->state == REDLOCK_GUARD_STATE_VOTING) {
        nodes->guard.seen_voting = guard->has_voted = true;
        memcpy(guard->voted_run_id, read->run_id, WORD_BYTES);
    }
    int64_t stored_ms = 0;
    FOR_EACH_NODE (index, redlock__nodes_of_the_set(nodes)) {
        stored_ms = max64(stored_ms, nodes->at[index].guard.record.quarantine_ms);
    }
    nodes->guard.stored_quarantine_ms = stored_ms;
    nodes->guard.quarantine_ms = max64(stored_ms, nodes->context->settings.quarantine_ms);
    redlock__node_set_fit(node);
    redlock__compare_labels(nodes);
}

static void read_server_facts(redlock__node_guard *guard, const redlock__reply *fields)
{
    redlock__printable(guard->version, WORD_BYTES, fields[VERSION].text, fields[VERSION].length);
    redlock__printable(guard->eviction_policy, WORD_BYTES, fields[POLICY].text,
                       fields[POLICY].length);
    guard->evicts = fields[EVICTS].integer != 0;
    guard->has_aof = fields[HAS_AOF].integer != 0;
    guard->info_fault = redlock__read_info_fault(fields[INFO_FAULT].text);
    guard->needs_derived_keys = redlock__needs_derived_keys(guard->version, guard->info_fault);
}

static void read_probe(redlock__nodes *nodes, redlock__node *node, const redlock__reply *fields,
                       redlock__guard_action action)
{
    redlock__node_guard *guard = &node->guard;
    read_server_facts(guard, fields);
    const redlock__unfit_product *product = redlock__find_unfit_product(fields[UNFIT].text);
    if (product != NULL) {
        redlock__node_fail(node, product->code, product->reason);
        return;
    }
    redlock_node_code unfit = unfit_code(nodes, node, fields);
    redlock__record read;
    if (unfit != REDLOCK_NODE_OK) {
        /* The usual words advise +info, which mends only a denial. */
        bool has_own_words = unfit == REDLOCK_NODE_NO_INFO && guard->info_fault != INFO_DENIED;
        redlock__node_fail(node, unfit,
                           has_own_words ? redlock__info_fault_words(guard->info_fault)
                                         : unfit_words(unfit, fields));
        return;
    }
    if (!redlock__read_record(fields[RECORD].text, &read)) {
        redlock__node_garbled(node);
        return;
    }
    /* Without INFO, the record's run_id is only what another client once saw. */
    if (guard->info_fault != INFO_SOUND && guard->info_fault != INFO_OUTSIDE_SCRIPTS) {
        read.run_id[0] = '\0';
    }
    /* The roster comes first, since it says what the record is worth. With one, a server that is
     * listed twice simply counts once. */
    if (!redlock__view_read(nodes, node, fields[ROSTER].text) ||
        (!has_roster(&nodes->view) && fail_if_duplicate(nodes, node, &read))) {
        return;
    }
    redlock__note_label(nodes, node->index, redlock__read_label(fields[LABEL].text));
    guard->credited_since_ms = fields[CREDITED_SINCE].integer;
    adopt(nodes, node, &read);
    warn(nodes, node,
         action == GUARD_INIT || action == GUARD_FORCE ? 0 : fields[OLD_QUARANTINE].integer);
    if (action == GUARD_WRITE) {
        guard->written_floor = fields[HIGHEST].integer;
    }
    if (action == GUARD_SURVEY) {
        guard->surveys++;
        guard->highest_counter = fields[HIGHEST].integer;
        guard->has_granted = fields[HAS_GRANTED].integer != 0;
    }
    if (guard->step_ms != 0 || awaits_locker(nodes, guard)) {
        /* This probe was sent before we saw a step, or before we took our present role. */
        redlock__guard_doubt(nodes, node);
    } else if (action == GUARD_READ && read.state == REDLOCK_GUARD_STATE_PENDING &&
               strcmp(read.nonce, guard->founded_nonce) == 0) {
        /* We founded this very record, but that call was lost with a connection. */
        redlock__guard_probe(nodes, node, GUARD_FOUND);
    }
}

static void send_probe(redlock__nodes *nodes, redlock__node *node, redlock__guard_action action,
                       const char *outside_info, const redlock__roster_order *write);
static void on_probe_reply(redlock__nodes *nodes, redlock__node *node, const redlock__call *call,
                           const redlock__reply *reply);

static void note_probe_answered(redlock__nodes *nodes, redlock__node *node,
                                redlock__guard_action action)
{
    node->guard.probes--;
    if (action == GUARD_LABEL) {
        nodes->guard.labelling &= ~node_bit(node->index);
    }
}

static bool is_refused_write(redlock_node_code code)
{
    return code == REDLOCK_NODE_OUT_OF_MEMORY || code == REDLOCK_NODE_CANNOT_PERSIST;
}

static void on_outside_info(redlock__nodes *nodes, redlock__node *node, const redlock__call *call,
                            const redlock__reply *reply)
{
    if (reply == NULL) {
        on_probe_reply(nodes, node, call, NULL);
        return;
    }
    redlock__guard_action action = (redlock__guard_action)call->tag;
    note_probe_answered(nodes, node, action);
    /* Such a server cannot keep a roster, which the reply to a read will show. */
    send_probe(nodes, node, action == GUARD_WRITE ? GUARD_READ : action,
               reply->type == REPLY_STRING ? reply->text : "", NULL);
}

static void on_probe_reply(redlock__nodes *nodes, redlock__node *node, const redlock__call *call,
                           const redlock__reply *reply)
{
    /* The script did nothing, and the probe stays open until it has run with the INFO. */
    if (reply != NULL && reply->type == REPLY_STRING && strcmp(reply->text, "needs info") == 0 &&
        call->data == NULL) {
        if (redlock__call_info(nodes, node,
                               (redlock__call){.on_reply = on_outside_info, .tag = call->tag})) {
            return;
        }
        reply = NULL;
    }
    redlock__guard_action action = (redlock__guard_action)call->tag;
    note_probe_answered(nodes, node, action);
    if (reply == NULL) {
        nodes->guard.founding = false;
        node->guard.offered_label = (redlock__label){0};
    } else if (redlock__is_missing_script(reply)) {
        /* Whoever wanted a write will find that it is still needed. */
        redlock__guard_probe(nodes, node, action == GUARD_WRITE ? GUARD_READ : action);
    } else if (action == GUARD_WRITE && reply->type == REPLY_ERROR &&
               is_refused_write(redlock__classify_error(reply->text))) {
        /* Such a node still renews locks, so it keeps its connection. */
        node->guard.writable_from_us = nodes->context->now_us + timeout_us(nodes->context);
    } else if (!is_probe_reply(reply)) {
        /* Whatever the error, a node whose record cannot be read is of no use. */
        redlock__node_fail_on_error(node, reply);
    } else {
        if (action == GUARD_STEP) {
            node->guard.step_ms = 0;
        }
        redlock__note_node_time(nodes, node, call, reply->elements[TIME].integer);
        if (node->failure == NO_FAILURE) {
            node->guard.label_us = call->sent_us;
            read_probe(nodes, node, reply->elements, action);
        }
    }
}

/* The guard script's arguments that depend on the action. */
typedef struct order {
    const char *action;
    const char *expectation;
    int64_t number;
    redlock__label label;
} order;

static order order_of(const redlock__nodes *nodes, const redlock__node_guard *guard,
                      redlock__guard_action action)
{
    redlock__label label =
        has_roster(&nodes->view) ? (redlock__label){0} : nodes->guard.founding_label;
    int64_t floor = 0;
    FOR_EACH_NODE (index, nodes->view.sitting) {
        floor = max64(floor, nodes->at[index].guard.highest_counter);
    }
    switch (action) {
    case GUARD_SURVEY:
        return (order){"survey", "", 0, {0}};
    case GUARD_PROMOTE:
        /* The script replaces the label, which must not cost the node an id that is sound. */
        label = guard->label.id != 0 && !guard->is_label_outdated ? guard->label
                                                                  : redlock__label_to_copy(nodes);
        return (order){"promote", guard->surveyed_nonce, floor, label};
    case GUARD_FOUND:
        return (order){"found", guard->founded_nonce, floor, label};
    case GUARD_INIT:
        return (order){"init", guard->founded_nonce, floor, label};
    case GUARD_FORCE:
        return (order){"force", "", floor, label};
    case GUARD_STEP:
        return (order){"ahead", guard->stepped_nonce, guard->step_ms, {0}};
    case GUARD_LABEL:
        return (order){guard->is_label_outdated ? "relabel" : "read", guard->record.nonce, 0,
                       guard->offered_label};
    default:
        return (order){"read", "", 0, {0}};
    }
}

/* The call's `data` is the node if the script got `outside_info`, so that it cannot ask for ever.
 */
static void send_probe(redlock__nodes *nodes, redlock__node *node, redlock__guard_action action,
                       const char *outside_info, const redlock__roster_order *write)
{
    char fresh_nonce[NONCE_CHARS];
    if (!redlock__random_text(nodes->context, fresh_nonce, sizeof fresh_nonce)) {
        redlock__node_fail(node, REDLOCK_NODE_ERROR, "this client got no random bytes");
        return;
    }
    redlock__arguments *arguments = redlock__call_begin(nodes, node);
    if (arguments == NULL) {
        return;
    }
    const redlock__guard *guard = &nodes->guard;
    order given = write != NULL ? (order){"write", node->guard.record.text, write->floor, {0}}
                                : order_of(nodes, &node->guard, action);
    bool is_look = guard->role == ROLE_LOOK && action != GUARD_INIT && action != GUARD_FORCE;
    char label[LABEL_BYTES];
    char traits[sizeof "look strict holds cluster"];
    (void)snprintf(traits, sizeof traits, "%s %s %s %s", is_look ? "look" : "",
                   nodes->context->settings.guard == REDLOCK_GUARD_STRICT ? "strict" : "",
                   vouches_for_lock(nodes, node) ? "holds" : "",
                   node->shard != NULL ? "cluster" : "");
    redlock__add_text(arguments, given.action);
    add_bytes(arguments, fresh_nonce, sizeof fresh_nonce);
    add_number(arguments, is_look ? 0 : nodes->context->settings.quarantine_ms);
    add_number(arguments, is_look ? guard->stored_quarantine_ms : guard->quarantine_ms);
    redlock__add_text(arguments, traits);
    redlock__add_text(arguments, node->guard.voted_run_id);
    redlock__add_text(arguments, given.expectation);
    add_number(arguments, given.number);
    redlock__add_text(arguments, redlock__write_label(given.label, label));
    redlock__add_text(arguments, node->group != NULL ? node->group->dialled.epoch : "");
    if (write != NULL) {
        redlock__add_text(arguments, redlock__state_word(write->state));
        redlock__add_text(arguments, write->nonce);
        redlock__add_text(arguments, write->roster);
    } else if (outside_info != NULL) {
        redlock__add_text(arguments, outside_info);
    }
    node->guard.probes++;
    node->guard.probed_us = nodes->context->now_us;
    nodes->guard.labelling |= action == GUARD_LABEL ? node_bit(node->index) : 0;
    redlock__call_send(nodes, node,
                       (redlock__call){.on_reply = on_probe_reply,
                                       .data = outside_info != NULL ? node : NULL,
                                       .tag = action,
                                       .script = SCRIPT_GUARD});
}

void redlock__guard_probe(redlock__nodes *nodes, redlock__node *node, redlock__guard_action action)
{
    send_probe(nodes, node, action, NULL, NULL);
}

void redlock__guard_write(redlock__nodes *nodes, redlock__node *node,
                          const redlock__roster_order *write)
{
    send_probe(nodes, node, GUARD_WRITE, NULL, write);
}

void redlock__guard_read(redlock__nodes *nodes, redlock__node *node)
{
    redlock__guard_probe(nodes, node, node->guard.step_ms != 0 ? GUARD_STEP : GUARD_READ);
}

void redlock__guard_doubt(redlock__nodes *nodes, redlock__node *node)
{
    if (node->state != NODE_FIT) {
        return;
    }
    redlock__node_set_doubted(node);
    redlock__guard_read(nodes, node);
}
