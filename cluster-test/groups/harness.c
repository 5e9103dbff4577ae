#include "harness.h"

#include "leadership.h"

#include "system.h"

#include <inttypes.h>
#include <sys/wait.h>

#define SHARD_FAILURE_TIMEOUT_MS 1000
#define OUTPUT_BYTES 65536

struct group *group;

static void stop_group(void *unused)
{
    (void)unused;
    group_stop(group);
    group = NULL;
    world.cluster = NULL;
}

static void unset_variable(void *name)
{
    unsetenv(name);
}

void set_variable(const char *name, const char *value)
{
    defer(unset_variable, text("%s", name));
    assert_return_code(setenv(name, value, 1), 0);
}

static void start_group(struct group *(*start)(const struct group_options *),
                        struct group_options options)
{
    if (options.tls && !WITH_TLS) {
        skip();
    }
    group = start(&options);
    assert_non_null(group);
    defer(stop_group, NULL);
    world.cluster = group_members(group);
    set_variable("REDLOCK_NODES", group_address(group));
    set_variable("REDLOCK_TIMEOUT", "5s"); /* a busy machine is no silent node */
    if (options.tls) {
        redlock_config_set_tls_ca(world.config, cluster_tls_path(world.cluster, CLUSTER_TLS_CA));
        set_variable("REDLOCK_TLS_CA", cluster_tls_path(world.cluster, CLUSTER_TLS_CA));
    }
}

void start_sentinels(struct group_options options)
{
    start_group(sentinel_start, options);
}

void start_shards(struct group_options options)
{
    if (options.failure_timeout_ms == 0) {
        options.failure_timeout_ms = SHARD_FAILURE_TIMEOUT_MS;
    }
    start_group(shards_start, options);
}

void use_quarantine_ms(int64_t quarantine_ms)
{
    redlock_config_set_quarantine_ms(world.config, quarantine_ms);
    set_variable("REDLOCK_QUARANTINE", text("%" PRId64 "ms", quarantine_ms));
}

const char *use_documented_acl_rule(size_t server_count)
{
    char *page = scratch(OUTPUT_BYTES);
    system_read_tail(OPERATIONS_PAGE, page, OUTPUT_BYTES);
    char *rule = strstr(page, "ACL SETUSER locker ");
    assert_non_null(rule);
    rule[strcspn(rule, "\n")] = '\0';
    for (size_t member = 0; member < server_count; member++) {
        assert_true(cluster_run(world.cluster, member, rule));
    }
    redlock_config_set_prefix(world.config, "app:");
    set_variable("REDLOCK_PREFIX", "app:");
    const char *address = group_address(group);
    const char *hosts = strstr(address, "://") + strlen("://");
    return text("%.*slocker:PASSWORD@%s", (int)(hosts - address), address, hosts);
}

struct user *join_group(const char *address)
{
    struct user *user = open_user(address);
    size_t node_count = metrics(user)->node_count;
    assert_eventually(voters(user) == node_count);
    return user;
}

redlock_client *open_group_admin(const char *address)
{
    bool async = world.async;
    world.async = false;
    redlock_client *client = open_user(address)->client;
    world.async = async;
    return client;
}

const char *check_command(int exit_code, const char *arguments, const char *file, int line)
{
    char *output = scratch(OUTPUT_BYTES);
    /* NOLINTNEXTLINE(cert-env33-c): the tests' own words, as a user would type them */
    FILE *stream = popen(text("exec '%s' %s 2>&1", REDLOCK_PROGRAM, arguments), "re");
    assert_non_null(stream);
    output[fread(output, 1, OUTPUT_BYTES - 1, stream)] = '\0';
    int status = pclose(stream);
    bool is_expected = WIFEXITED(status) && WEXITSTATUS(status) == exit_code;
    if (!is_expected || getenv("REDLOCK_TEST_LOG") != NULL) {
        fprintf(stderr, "redlock %s: exit code %d\n%s", arguments, WEXITSTATUS(status), output);
    }
    if (!is_expected) {
        _fail(file, line);
    }
    return output;
}

const char *endpoint_of(size_t member)
{
    return text("127.0.0.1:%d", group_port(group, member));
}

bool has_key(size_t member, const char *key)
{
    /* KEYS also answers on a cluster's replica, and for a hash slot that is being moved. */
    return cluster_integer(world.cluster, member, "KEYS %s", key) == 1;
}

void stop_replication(size_t master, uint32_t replicas)
{
    proxy_block_peers(group_proxy(group, master), replicas);
}

/* The waiter polls so rarely that only a wake-up can end its wait in time. */
static void check_wakeup(const char *address, struct user *holder, redlock_client *admin)
{
    redlock_config_set_poll_ms(world.config, NEVER_MS);
    struct user *sleeper = join_group(address);
    redlock_config_set_poll_ms(world.config, 100);
    const char *name = text("wake-%s", world.async ? "async" : "blocking");
    struct taker *taker = hold(holder, name, OPTIONS(.ttl_ms = 60000));
    struct taker *waiter = begin(sleeper, name, WAITING);
    assert_eventually(waiters(admin, name) == 1);
    assert_ok(release(taker));
    assert_ok(outcome(waiter));
    assert_ok(release(waiter));
}

void check_every_kind_of_lock(const char *address)
{
    const struct {
        const char *names;
        const redlock_options *options;
        uint32_t rivals_permits;
    } kinds[] = {
        {"a", OPTIONS(.wait_ms = NEVER_MS), 0},
        {"a", OPTIONS(.wait_ms = NEVER_MS, .reentrant = true), 0},
        {"a", OPTIONS(.wait_ms = NEVER_MS, .shared = true), 0},
        {"b+a+c", OPTIONS(.wait_ms = NEVER_MS), 0},
        {"a", OPTIONS(.wait_ms = NEVER_MS, .permits = 1), 1},
        {"a", OPTIONS(.wait_ms = NEVER_MS, .min_hold_ms = 1, .value = "text"), 0},
    };
    struct user *holder = join_group(address);
    struct user *rival = join_group(address);
    redlock_client *admin = open_group_admin(address);
    check_wakeup(address, holder, admin);
    uint64_t fence = 0;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        uint32_t permits = kinds[i].rivals_permits;
        struct taker *taker = hold(holder, kinds[i].names, kinds[i].options);
        assert_ok(extend(taker, 40000));
        assert_status(try_lock(rival, "a", OPTIONS(.permits = permits)), REDLOCK_BUSY);
        struct taker *waiter = begin(rival, "a", OPTIONS(.wait_ms = NEVER_MS, .permits = permits));
        assert_eventually(waiters(admin, "a") == 1);
        assert_true(waiter->busy);
        assert_ok(release(taker));
        assert_ok(outcome(waiter));
        if (permits == 0) {
            assert_true(waiter->fence > fence && waiter->fence > taker->fence);
            fence = waiter->fence;
        }
        assert_ok(release(waiter));
    }
    if (!world.async) {
        check_leadership(holder, rival);
    }
    struct taker *sender = hold(holder, "a", WAITING);
    struct taker *receiver = begin_attach(rival, detach(sender), NULL);
    assert_ok(outcome(receiver));
    assert_ok(release(receiver));
}

void check_the_command(void)
{
    assert_contains(redlock_says(0, "run job echo inside"), "inside");
    const char *ticket = redlock_says(0, "acquire job");
    redlock_says(1, "run -n job true");
    assert_contains(redlock_says(0, "status --json job"), "\"name\":\"job\",\"held\":true");
    redlock_says(0, text("release '%.*s'", (int)strcspn(ticket, "\n"), ticket));
    redlock_says(0, "acquire -w 10s job");
    assert_contains(redlock_says(0, "release --force job"), "job");
    assert_contains(redlock_says(0, "status --json job"), "tombstone");
}

void check_succession(struct taker *former, struct taker *heir)
{
    bool is_over = false;
    WAIT_UNTIL(is_over, 3 * (int64_t)WAIT_PATIENCE_MS, !heir->busy)
    assert_false(redlock_held(former->lock));
    assert_true(is_over);
    assert_ok(outcome(heir));
    assert_true(heir->fence > former->fence);
}
