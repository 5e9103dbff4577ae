/* Real servers that replicate and fail over: a Sentinel group, or a Redis Cluster.
 *
 * The members are the nodes of a `struct cluster`, so cluster.h kills, freezes, thaws and asks
 * them. All run the first program of REDLOCK_REDIS_SERVER, since old servers cannot replicate new
 * ones. Each member announces the port of a proxy, through which clients and other members reach
 * it. It connects from a loopback address of its own, so the proxies can part members and spare
 * clients.
 *
 * A call that fails prints the reason on stderr. One that waits gives up after a minute. */
#ifndef GROUP_H
#define GROUP_H

#include "cluster.h"
#include "proxy.h"

#define GROUP_NOBODY SIZE_MAX
#define GROUP_BIT(member) (UINT32_C(1) << (member))

struct group;

/* Zero means the default. */
struct group_options {
    size_t shard_count;   /* the masters of a Redis Cluster: 3 (the default) or more */
    size_t replica_count; /* of each master; default 2 with sentinels, and 1 in a Redis Cluster */
    /* How long a master may be silent; default 2 s. A sentinel may take 1 s to connect to a new
     * master, so with a timeout that short it sometimes replaces that one too. */
    int failure_timeout_ms;
    const char *password;          /* of the servers; the address never includes a password */
    const char *sentinel_password; /* of the sentinels */
    bool tls; /* for clients and between members; cluster_tls_path has the CA */
    /* Sentinels from version 7 are made to gossip, poll and leave TILT mode within a second. This
     * leaves them at the 2, 10 and 30 s that version 6.2 always has. */
    bool stock_sentinel_timers;
    const char *const *arguments; /* for each server but the sentinels; ends in NULL */
};

/* NULL is fine. */
void group_stop(struct group *group);

/* The value for REDLOCK_NODES, such as "redis+cluster://127.0.0.1:PORT,127.0.0.1:PORT". */
const char *group_address(const struct group *group);
struct cluster *group_members(const struct group *group);
/* The port that the member announces, and the proxy that listens there. */
int group_port(const struct group *group, size_t member);
struct proxy *group_proxy(const struct group *group, size_t member);
/* What the member takes itself for: "master", "replica" or "sentinel"; "" if it does not answer. */
const char *group_role(struct group *group, size_t member);

/* Parts these members from the others, in place of any earlier partition; 0 joins all again.
 * Clients still reach both sides. The calls below that wait ignore the members that are cut off. */
void group_cut_off(struct group *group, uint32_t members);
bool group_is_cut_off(const struct group *group, size_t member);
/* Use this and not cluster_restart. The member keeps its configuration, whatever its data. */
bool group_restart(struct group *group, size_t member, enum cluster_data data);

/* ---- A Sentinel group ---- */

#define SENTINEL_COUNT 3
#define SENTINEL_MASTER_NAME "locks"

/* Member 0 starts as the master, its replicas follow, and the sentinels come last. Returns a
 * settled group, or NULL. `options` may be NULL. */
struct group *sentinel_start(const struct group_options *options);
/* The member that is sentinel 0, 1 or 2. */
size_t sentinel_member(const struct group *group, size_t sentinel);
/* The member that a majority of the sentinels names as the master, or GROUP_NOBODY. */
size_t sentinel_master(struct group *group);
/* Waits until the sentinels have replaced this master. Returns the new one, or GROUP_NOBODY. */
size_t sentinel_await_successor(struct group *group, size_t master);
/* Orders SENTINEL FAILOVER, and waits likewise. The old master takes writes for a while longer. */
size_t sentinel_fail_over(struct group *group);
/* Waits until the running servers follow one master, and the running sentinels know that. */
bool sentinel_await_settled(struct group *group);

/* ---- A Redis Cluster ---- */

#define HASH_SLOT_COUNT 16384

enum shards_failover {
    SHARDS_ORDERLY, /* the master stops its writes, and hands over all of them */
    SHARDS_TAKEOVER /* the replica asks nobody, so a master that is cut off goes on beside it */
};

/* The first members start as the masters, with the hash slots split evenly and in order. Member m
 * of the rest replicates master m % shard_count. `cluster-require-full-coverage` is off. Returns a
 * settled group, or NULL. `options` may be NULL. */
struct group *shards_start(const struct group_options *options);
/* The master of the hash slot; GROUP_NOBODY while the running members differ on it. */
size_t shards_master(struct group *group, int hash_slot);
/* Waits until another master serves the hash slot. Returns that one, or GROUP_NOBODY. */
size_t shards_await_successor(struct group *group, int hash_slot, size_t master);
/* Promotes a replica of the hash slot's master, and waits likewise. */
size_t shards_fail_over(struct group *group, int hash_slot, enum shards_failover manner);
/* Waits until the running members agree on their roles and slots, and each replica is in step. */
bool shards_await_settled(struct group *group);
/* Writes the hash slots that the member claims, as in "0-5459 10921". */
void shards_describe_slots(struct group *group, size_t member, char *text, size_t size);

/* Moves a hash slot to another master key by key, and waits until all members know. */
bool shards_move_slot(struct group *group, int hash_slot, size_t target);
/* The same in steps. Between them the source answers ASK for the keys that it does not have. */
bool shards_begin_move(struct group *group, int hash_slot, size_t target);
bool shards_move_key(struct group *group, int hash_slot, size_t target, const char *key);
bool shards_finish_move(struct group *group, int hash_slot, size_t target);
/* Redis 8.4 and Valkey 9 can also move a hash slot with all its keys at one moment. */
bool shards_can_move_atomically(struct group *group);
bool shards_move_slot_atomically(struct group *group, int hash_slot, size_t target);

#endif
