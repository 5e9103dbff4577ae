/* Every argument costs a node about an eighth of a SET. So rows share their terms, and the rest is
 * in columns, which a script can hand to MGET or HMGET as they are. */
#include "core/batch.h"

#include "core/engine.h"

#include <string.h>

static void add_header(const redlock__engine *engine, const redlock__node *node,
                       redlock__script script)
{
    redlock__arguments *arguments = engine->arguments;
    if (script == SCRIPT_RELEASE)
        return;
    redlock__add_text(arguments, node->guard.record);
    /* So a frozen node does not act, when it thaws, for a client that has long moved on. */
    add_number(arguments, engine->now_us + node->clock_offset_us + timeout_us(engine));
    if (script == SCRIPT_ACQUIRE) {
        add_number(arguments, engine->guard.quarantine_ms * US_PER_MS / 2);
        add_number(arguments, queue_lease_ms(engine));
    }
}

static void set_bytes(redlock__arguments *arguments, size_t at, const char *bytes, size_t length)
{
    arguments->values[at] = bytes;
    arguments->lengths[at] = length;
}

static void set_number(redlock__arguments *arguments, size_t at, int64_t number)
{
    char *start = arguments->scratch_end;
    arguments->scratch_end = put_number(start, number);
    set_bytes(arguments, at, start, (size_t)(arguments->scratch_end - start));
}

static void add_columns(redlock__arguments *arguments, bool acquires, redlock__round *const *rounds,
                        size_t count)
{
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += rounds[i]->claim->subject->key_count;
    add_number(arguments, (int64_t)rows);
    size_t at = arguments->count;
    size_t to_token = acquires ? 2 * rows : rows;
    arguments->count += rows + to_token;
    for (size_t i = 0; i < count; i++) {
        const redlock__claim *claim = rounds[i]->claim;
        const redlock__subject *subject = claim->subject;
        for (size_t key = 0; key < subject->key_count; key++, at++) {
            set_bytes(arguments, at, subject_key(subject, key), subject->keys[key].length);
            if (acquires)
                set_number(arguments, at + rows, subject->keys[key].counter);
            set_bytes(arguments, at + to_token, claim->token,
                      acquires && key > 0 ? 0 : claim->token_length);
        }
    }
}

/* A run is a number of rows, then their terms. The latest run is the last two arguments. */
static void add_runs(const redlock__engine *engine, redlock__round *const *rounds, size_t count)
{
    redlock__arguments *arguments = engine->arguments;
    int64_t run_rows = 0;
    for (size_t i = 0; i < count; i++) {
        const redlock__subject *subject = rounds[i]->claim->subject;
        for (size_t key = 0; key < subject->key_count; key++) {
            char *terms = arguments->scratch_end;
            char *end = rounds[i]->type->put_terms(terms, engine, rounds[i], &subject->keys[key]);
            size_t last = arguments->count - 1;
            if (run_rows > 0 && arguments->lengths[last] == (size_t)(end - terms) &&
                memcmp(arguments->values[last], terms, arguments->lengths[last]) == 0) {
                run_rows++;
                continue;
            }
            arguments->count++;
            add_scratch(arguments, end);
            if (run_rows > 0)
                set_number(arguments, last - 1, run_rows);
            run_rows = 1;
        }
    }
    if (run_rows > 0)
        set_number(arguments, arguments->count - 2, run_rows);
}

void redlock__encode_batch(redlock__engine *engine, const redlock__node *node,
                           redlock__script script, redlock__round *const *rounds, size_t count)
{
    add_header(engine, node, script);
    add_columns(engine->arguments, script == SCRIPT_ACQUIRE, rounds, count);
    add_runs(engine, rounds, count);
}
