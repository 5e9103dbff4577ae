#include "operator.h"

#include "core/locks/force.h"
#include "core/nodes/init.h"
#include "job.h"
#include "profiles.h"
#include "routes.h"
#include "tally.h"

#include <stdio.h>

typedef struct errand {
    sim_client *client;
    operator_call call;
    redlock__init init;
    redlock__force force;
} errand;

static unsigned errands_left;
static uint32_t first_id;
static bool have_clashed;

void operators_begin(void)
{
    errands_left = first_id = 0;
    have_clashed = false;
}

bool operators_are_done(void)
{
    return errands_left == 0;
}

static void end_look(void *data)
{
    client_close(data);
    errands_left--;
}

void add_look(sim_client *client, int64_t at_us, int64_t length_us)
{
    client->only_looks = true;
    errands_left++;
    schedule(at_us, client_open, client);
    schedule(at_us + length_us, end_look, client);
}

static void on_done(redlock_status status, redlock_lock *lock, const redlock_error *error,
                    void *data)
{
    (void)lock;
    errand *self = data;
    TRACE("c%u: the operator's call gives %s", self->client->index,
          status == REDLOCK_OK ? "OK" : error->message);
    redlock__force_free(&self->force);
    tally.operator_calls += status == REDLOCK_OK;
    schedule(world.now_us, end_look, self->client);
}

static void start(void *data)
{
    errand *self = data;
    redlock__inquiry *inquiry = &self->init.inquiry;
    redlock__init_prepare(&self->init, self->call == CALL_FORCED_INIT);
    if (self->call == CALL_FORCED_RELEASE) {
        redlock__force_prepare(&self->force, "", lock_names[0], NULL);
        inquiry = &self->force.inquiry;
    }
    client_open(self->client);
    TRACE("c%u: the operator makes call %d", self->client->index, (int)self->call);
    if (redlock__inquiry_start(&self->client->engine->nodes, inquiry, on_done, self, NULL) !=
        REDLOCK_OK) {
        violated("answers", "c%u refuses the operator's call", self->client->index);
    }
}

void add_operator_call(sim_client *client, int64_t at_us, operator_call call)
{
    errand *added = run_memory(sizeof *added);
    added->client = client;
    added->call = call;
    errands_left++;
    schedule(at_us, start, added);
}

typedef struct changer {
    sim_client *client;
    sim_change planned;
    redlock__change change;
} changer;

static void take_step(void *data);

static void on_step(redlock_status status, redlock_lock *lock, const redlock_error *error,
                    void *data)
{
    (void)lock;
    changer *self = data;
    if (status == REDLOCK_OK && !self->change.is_complete) {
        TRACE("c%u: the change waits for %s", self->client->index, self->change.awaited);
        /* Short pauses find races, but a change that has stalled would fill the run's memory. */
        int64_t pause_us = max64(draw_span(MS(20)), (world.now_us - self->change.began_us) / 1000);
        schedule(world.now_us + max64(MS(self->change.left_ms), pause_us), take_step, self);
        return;
    }
    TRACE("c%u: the change gives %s", self->client->index,
          status == REDLOCK_OK ? "OK" : error->message);
    if (status != REDLOCK_OK && self->planned.must_succeed) {
        violated("progress", "c%u: %s", self->client->index, error->message);
    }
    tally.changes += status == REDLOCK_OK;
    schedule(world.now_us, end_look, self->client);
}

static void take_step(void *data)
{
    changer *self = data;
    if (!client_is_open(self->client)) {
        errands_left--;
        return;
    }
    redlock__change_prepare(&self->change);
    if (redlock__inquiry_start(&self->client->engine->nodes, &self->change.inquiry, on_step, self,
                               NULL) != REDLOCK_OK) {
        violated("answers", "c%u refuses a step of its change", self->client->index);
    }
}

static void begin_change(void *data)
{
    changer *self = data;
    redlock__change *change = &self->change;
    change->kind = self->planned.kind;
    if (change->kind == CHANGE_REPLACE || change->kind == CHANGE_REMOVE) {
        snprintf(change->old_address, ADDRESS_BYTES, "%s", address_of(self->planned.old_server));
        servers[self->planned.old_server].is_in_doubt = true;
    }
    if (change->kind == CHANGE_REPLACE || change->kind == CHANGE_ADD) {
        snprintf(change->new_address, ADDRESS_BYTES, "%s", address_of(self->planned.new_server));
    }
    plan.has_former_occupant = plan.has_former_occupant || change->kind != CHANGE_ADOPT;
    client_open(self->client);
    TRACE("c%u: the operator begins change %d, from '%s' to '%s'", self->client->index,
          (int)change->kind, change->old_address, change->new_address);
    take_step(self);
}

void add_change(sim_client *client, int64_t at_us, sim_change change)
{
    changer *added = run_memory(sizeof *added);
    added->client = client;
    added->planned = change;
    errands_left++;
    schedule(at_us, begin_change, added);
}

void review_labels(void)
{
    FOR_EACH_NODE (index, all_nodes()) {
        redlock__label label = server_label(&servers[index]);
        first_id = first_id != 0 ? first_id : label.id;
        have_clashed = have_clashed ||
                       (label.size != 0 && label.size != count_nodes(usual_list())) ||
                       (label.id != 0 && label.id != first_id);
    }
}

bool labels_have_clashed(void)
{
    return have_clashed;
}
