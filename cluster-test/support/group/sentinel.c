/* A master, its replicas and three sentinels. */
#include "inside.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_REPLICA_COUNT 2
#define MAJORITY (SENTINEL_COUNT / 2 + 1)
/* A failover that takes longer is given up, and an election that nobody won is repeated after twice
 * this time. */
#define FAILOVER_TIMEOUT_MS 3000

size_t sentinel_member(const struct group *group, size_t sentinel)
{
    return group->server_count + sentinel;
}

/* A sentinel describes a server by an array of names and values. */
static const char *field(const redisReply *description, const char *name)
{
    for (size_t i = 0; description != NULL && i + 1 < description->elements; i += 2) {
        if (strcmp(description->element[i]->str, name) == 0) {
            return description->element[i + 1]->str;
        }
    }
    return "";
}

static size_t server_at(const struct group *group, const char *port)
{
    for (size_t server = 0; server < group->server_count; server++) {
        if (group_port(group, server) == strtol(port, NULL, 10)) {
            return server;
        }
    }
    return GROUP_NOBODY;
}

static size_t master_named_by(struct group *group, size_t member)
{
    redisReply *reply = cluster_command(group->cluster, member,
                                        "SENTINEL GET-MASTER-ADDR-BY-NAME " SENTINEL_MASTER_NAME);
    size_t master = reply != NULL && reply->elements == 2 ? server_at(group, reply->element[1]->str)
                                                          : GROUP_NOBODY;
    freeReplyObject(reply);
    return master;
}

size_t sentinel_master(struct group *group)
{
    size_t votes[CLUSTER_MAX_NODES] = {0};
    for (size_t member = group->server_count; member < group->member_count; member++) {
        size_t master = master_named_by(group, member);
        if (master != GROUP_NOBODY && ++votes[master] == MAJORITY) {
            return master;
        }
    }
    return GROUP_NOBODY;
}

static bool sees_healthy_master(struct group *group, size_t member, size_t master)
{
    redisReply *reply =
        cluster_command(group->cluster, member, "SENTINEL MASTER " SENTINEL_MASTER_NAME);
    bool sees = server_at(group, field(reply, "port")) == master &&
                strcmp(field(reply, "flags"), "master") == 0 &&
                strtol(field(reply, "num-other-sentinels"), NULL, 10) == SENTINEL_COUNT - 1;
    freeReplyObject(reply);
    return sees;
}

static uint32_t replicas_fit_to_promote(struct group *group, size_t member)
{
    redisReply *reply =
        cluster_command(group->cluster, member, "SENTINEL REPLICAS " SENTINEL_MASTER_NAME);
    uint32_t replicas = 0;
    for (size_t i = 0; reply != NULL && i < reply->elements; i++) {
        size_t server = server_at(group, field(reply->element[i], "port"));
        if (server != GROUP_NOBODY && strcmp(field(reply->element[i], "flags"), "slave") == 0 &&
            strcmp(field(reply->element[i], "master-link-status"), "ok") == 0) {
            replicas |= GROUP_BIT(server);
        }
    }
    freeReplyObject(reply);
    return replicas;
}

static bool replicas_follow(struct group *group, size_t master, uint32_t *replicas)
{
    *replicas = 0;
    for (size_t server = 0; server < group->server_count; server++) {
        if (server != master && group_is_present(group, server)) {
            if (!group_follows(group, server, master)) {
                return false;
            }
            *replicas |= GROUP_BIT(server);
        }
    }
    return true;
}

static bool is_settled(struct group *group)
{
    const size_t master = sentinel_master(group);
    uint32_t replicas = 0;
    if (master == GROUP_NOBODY || !group_is_present(group, master) ||
        !replicas_follow(group, master, &replicas)) {
        return false;
    }
    for (size_t member = group->server_count; member < group->member_count; member++) {
        if (group_is_present(group, member) &&
            (!sees_healthy_master(group, member, master) ||
             (replicas & ~replicas_fit_to_promote(group, member)) != 0)) {
            return false;
        }
    }
    return true;
}

bool sentinel_await_settled(struct group *group)
{
    bool settled = false;
    GROUP_WAIT_UNTIL(settled, is_settled(group))
    return settled || system_complain("the Sentinel group did not settle");
}

static size_t successor_of(struct group *group, size_t old_master)
{
    size_t master = sentinel_master(group);
    return master != old_master ? master : GROUP_NOBODY;
}

size_t sentinel_await_successor(struct group *group, size_t master)
{
    size_t successor = GROUP_NOBODY;
    bool found = false;
    GROUP_WAIT_UNTIL(found, (successor = successor_of(group, master)) != GROUP_NOBODY)
    if (!found) {
        system_complain("the sentinels did not replace their master");
    }
    return successor;
}

/* A sentinel refuses while it knows no fit replica, or is busy with another failover. */
static bool order_failover(struct group *group, size_t master)
{
    for (size_t member = group->server_count; member < group->member_count; member++) {
        if (group_is_present(group, member) && master_named_by(group, member) == master) {
            return group_reply_has(group, member, "SENTINEL FAILOVER " SENTINEL_MASTER_NAME, "OK");
        }
    }
    return false;
}

static bool has_other_server(struct group *group, size_t master)
{
    for (size_t server = 0; server < group->server_count; server++) {
        if (server != master && group_is_present(group, server)) {
            return true;
        }
    }
    return false;
}

size_t sentinel_fail_over(struct group *group)
{
    const size_t master = sentinel_master(group);
    if (master == GROUP_NOBODY || !has_other_server(group, master)) {
        system_complain("a failover needs a replica, and two sentinels that agree on the master");
        return GROUP_NOBODY;
    }
    bool ordered = false;
    WAIT_UNTIL(ordered, GROUP_PATIENCE_MS,
               successor_of(group, master) != GROUP_NOBODY || order_failover(group, master))
    if (!ordered) {
        system_complain("no sentinel would begin a failover");
        return GROUP_NOBODY;
    }
    return sentinel_await_successor(group, master);
}

void sentinel_hasten(struct group *group, size_t member)
{
    if (!group->stock_sentinel_timers) {
        /* Version 6.2 answers with an error, and is merely slower. */
        freeReplyObject(cluster_command(
            group->cluster, member,
            "SENTINEL DEBUG info-period 500 publish-period 250 ask-period 250 tilt-period 1000"));
    }
}

static bool attach_replicas(struct group *group)
{
    for (size_t server = 1; server < group->server_count; server++) {
        if (!cluster_run(group->cluster, server, "REPLICAOF 127.0.0.1 %d", group_port(group, 0)) ||
            !cluster_run(group->cluster, server, "CONFIG REWRITE")) {
            return false;
        }
    }
    /* A sentinel finds the replicas at its first look only if they are attached by then. */
    bool attached = false;
    uint32_t replicas = 0;
    WAIT_UNTIL(attached, GROUP_PATIENCE_MS, replicas_follow(group, 0, &replicas))
    return attached || system_complain("the replicas did not attach to their master");
}

/* The sentinel may already have connected without it, and version 6.2 would keep that connection.
 * The reset makes it connect again. */
static bool tell_password(struct group *group, size_t member)
{
    return cluster_run(group->cluster, member, "SENTINEL SET " SENTINEL_MASTER_NAME " auth-pass %s",
                       group->password) &&
           cluster_run(group->cluster, member, "SENTINEL RESET " SENTINEL_MASTER_NAME);
}

static bool watch_master(struct group *group, size_t member)
{
    struct cluster *cluster = group->cluster;
    sentinel_hasten(group, member);
    return cluster_run(cluster, member, "SENTINEL CONFIG SET announce-ip 127.0.0.1") &&
           cluster_run(cluster, member, "SENTINEL CONFIG SET announce-port %d",
                       group_port(group, member)) &&
           cluster_run(cluster, member, "SENTINEL MONITOR " SENTINEL_MASTER_NAME " 127.0.0.1 %d %d",
                       group_port(group, 0), MAJORITY) &&
           (group->password == NULL || tell_password(group, member)) &&
           cluster_run(cluster, member,
                       "SENTINEL SET " SENTINEL_MASTER_NAME
                       " down-after-milliseconds %d failover-timeout %d parallel-syncs %d",
                       group->failure_timeout_ms, FAILOVER_TIMEOUT_MS, CLUSTER_MAX_NODES);
}

struct group *sentinel_start(const struct group_options *options)
{
    static const struct group_options defaults = {0};
    options = options != NULL ? options : &defaults;
    const size_t replica_count =
        options->replica_count != 0 ? options->replica_count : DEFAULT_REPLICA_COUNT;
    struct group *group = group_launch(GROUP_SENTINEL, 1 + replica_count, options);
    bool ready = group != NULL && attach_replicas(group);
    for (size_t sentinel = 0; ready && sentinel < SENTINEL_COUNT; sentinel++) {
        ready = watch_master(group, sentinel_member(group, sentinel));
    }
    if (!ready || !sentinel_await_settled(group)) {
        group_stop(group);
        return NULL;
    }
    group_set_address(group, "sentinel", group->server_count, "/" SENTINEL_MASTER_NAME);
    return group;
}
