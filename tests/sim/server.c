#include "server.h"

#include "checks.h"
#include "interpreter.h"
#include "operator.h"
#include "routes.h"
#include "tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EPOCH_US INT64_C(1800000000000000)
/* With the clients' own, this stays within the default allowance of 1%. */
#define MAX_DRIFT_PPM 4500

struct seen_token {
    const seen_token *next;
    const char *text;
};

sim_server servers[MAX_NODES];

void servers_begin(void)
{
    for (unsigned index = 0; index < plan.node_count; index++) {
        sim_server *server = &servers[index];
        server->index = index;
        server->clock.origin_us = EPOCH_US + between(-plan.skew_us, plan.skew_us);
        server->clock.drift_ppm = plan.calm ? 0 : between(-MAX_DRIFT_PPM, MAX_DRIFT_PPM);
        server->down_until_us = server->loading_until_us = server->frozen_until_us = 0;
        server->has_voted = server->is_anonymous = false;
        server->is_in_doubt = server->is_sentinel = server->is_replica = false;
        server->masters[0] = server->epoch = 0;
        server->prefix = server->record_text = server->label_text = NULL;
        server->tokens = NULL;
        server->is_old = percent(25);
        store_clear(&server->store);
        store_clear(&server->snapshot);
        server_replace(server, 0);
    }
}

void server_init(sim_server *server)
{
    server_init_with_id(server, plan.is_labelled ? USUAL_ID : 0);
}

void server_init_with_id(sim_server *server, uint32_t id)
{
    char label[LABEL_BYTES] = "";
    if (id != 0) {
        redlock__write_label((redlock__label){id, count_nodes(usual_list())}, label);
    }
    char quarantine[MAX_DIGITS + 1] = "";
    put_number(quarantine, plan.settings.quarantine_ms);
    const char *state_key = STATE_KEY;
    const char *texts[] = {state_key, "force", server->run_id, quarantine, quarantine, "", "",
                           "",        "0",     label,          ""};
    size_t lengths[COUNT_OF(texts)];
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        lengths[i] = strlen(texts[i]);
    }
    run_script(server, SCRIPT_GUARD, &(sim_words){1, texts, lengths},
               &(sim_words){COUNT_OF(texts) - 1, texts + 1, lengths + 1});
    server_review(server);
    review_labels();
}

void server_replace(sim_server *server, int64_t started_us)
{
    snprintf(server->run_id, sizeof server->run_id, "%016" PRIx64, roll());
    server_set_start(server, started_us);
    strcpy(server->former_replid, "0000");
    server->loaded_scripts = 0;
    server->was_flushed = server->voting = false;
}

void server_set_start(sim_server *server, int64_t started_us)
{
    server->started_wall_us = clock_reading_us(&server->clock, started_us);
}

void server_promote(sim_server *server)
{
    snprintf(server->former_replid, sizeof server->former_replid, "%016" PRIx64, roll());
    server->voting = false;
}

const char *server_key(const sim_server *server, const char *name)
{
    static char key[64];
    if (server->prefix == NULL) {
        return name;
    }
    snprintf(key, sizeof key, "%s%s", server->prefix, name);
    return key;
}

const char *server_state(sim_server *server, const char *field)
{
    const sim_member *member =
        key_find(store_find(&server->store, server_key(server, STATE_KEY)), field);
    return member != NULL ? member->value : "";
}

const redlock__record *server_record(sim_server *server)
{
    const char *text = server_state(server, "record");
    if (text != server->record_text) {
        server->record_text = text;
        server->has_record = redlock__read_record(text, &server->record);
    }
    return server->has_record ? &server->record : NULL;
}

redlock__label server_label(sim_server *server)
{
    const char *text = server_state(server, "set");
    if (text != server->label_text) {
        server->label_text = text;
        server->label = redlock__read_label(text);
    }
    return server->label;
}

void server_review(sim_server *server)
{
    const redlock__record *record = server_record(server);
    bool voted = server->voting;
    server->voting = !server->is_replica && record != NULL &&
                     record->state == REDLOCK_GUARD_STATE_VOTING &&
                     strcmp(record->run_id, server->is_anonymous ? "-" : server->run_id) == 0;
    server->has_voted = server->has_voted || server->voting;
    tally.admissions += server->voting && !voted && world.now_us > 0;
}

int64_t server_time_us(const sim_server *server)
{
    return clock_reading_us(&server->clock, world.now_us);
}

int64_t server_keeps_until_us(sim_server *server, const char *name, const char *token)
{
    sim_key *key = store_find(&server->store, server_key(server, name));
    const sim_member *member = key_find(key, token);
    if (member == NULL) {
        /* A minimum hold has a dot for the token's first random character. */
        char hold[MAX_TOKEN_BYTES + 1];
        snprintf(hold, sizeof hold, "%s", token);
        strchr(hold + strlen("rl:"), ':')[1] = '.';
        member = key_find(key, hold);
    }
    /* A node that has yet to hear of a step down has the writer's token. */
    if (member == NULL && key != NULL && strncmp(key->members[0].text, "rl:x", 4) == 0 &&
        strcmp(key->members[0].text + 4, token + 4) == 0) {
        member = &key->members[0];
    }
    /* A tombstone keeps others out for as long as the token would have. */
    if (member == NULL && key != NULL && strncmp(key->members[0].text, "rl:t:", 5) == 0) {
        member = &key->members[0];
    }
    if (member == NULL) {
        return 0;
    }
    int64_t last_ms = key->expires_ms;
    if (key->type == TYPE_SORTED_SET) {
        last_ms = min64(last_ms, (int64_t)member->score);
    }
    return last_ms == NEVER ? NEVER : clock_reaches_us(&server->clock, MS(last_ms + 1));
}

static redlock__reply text_reply(redlock__reply_type type, const char *text)
{
    return (redlock__reply){.type = type, .length = strlen(text), .text = text};
}

static void check_fresh_tokens(sim_server *server, const sim_words *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *text = arguments->texts[i];
        /* A lock of several names has its token in each of its rows. */
        if (strncmp(text, "rl:", 3) != 0 || (i > 0 && strcmp(arguments->texts[i - 1], text) == 0)) {
            continue;
        }
        for (const seen_token *seen = server->tokens; seen != NULL; seen = seen->next) {
            if (strcmp(seen->text, text) == 0) {
                violated("tokens", "n%u runs a second acquire of %s", server->index, text);
            }
        }
        seen_token *added = run_memory(sizeof *added);
        *added = (seen_token){server->tokens, text};
        server->tokens = added;
    }
}

redlock__reply server_execute(sim_server *server, const sim_words *command)
{
    if (server->is_sentinel) {
        return ask_sentinel(server, command);
    }
    if (world.now_us < server->loading_until_us) {
        return text_reply(REPLY_ERROR, "LOADING Redis is loading the dataset in memory");
    }
    if (strcmp(command->texts[0], "SCRIPT") == 0) {
        redlock__script script = script_of_source(command->texts[2]);
        server->loaded_scripts |= 1U << script;
        return text_reply(REPLY_STRING, script_sha1(script));
    }
    if (strcmp(command->texts[0], "EVALSHA") != 0) {
        violated("commands", "a client sent %s", command->texts[0]);
    }
    const char *moved = server->prefix != NULL ? redirection(server, command->texts[3]) : NULL;
    if (moved != NULL) {
        TRACE("    n%u says %s", server->index, moved);
        return text_reply(REPLY_ERROR, moved);
    }
    redlock__script script = script_of_sha1(command->texts[1]);
    if ((server->loaded_scripts & 1U << script) == 0) {
        tally.missing_scripts++;
        note_missing_script(script, command);
        TRACE("n%u lacks the %s script", server->index, script_name(script));
        return text_reply(REPLY_ERROR, "NOSCRIPT No matching script.");
    }
    sim_words keys = {strtoul(command->texts[2], NULL, 10), command->texts + 3,
                      command->lengths + 3};
    sim_words arguments = {command->count - 3 - keys.count, keys.texts + keys.count,
                           keys.lengths + keys.count};
    redlock__reply reply = run_script(server, script, &keys, &arguments);
    if (script == SCRIPT_GUARD) {
        server_review(server);
        review_labels();
    }
    /* Any other reply says that nothing ran. */
    bool ran = reply.type == REPLY_ARRAY || (reply.type == REPLY_INTEGER && reply.integer > 0);
    if (redlock__scripts[script].grants && ran) {
        check_fresh_tokens(server, &arguments);
    }
    check_cover();
    return reply;
}
