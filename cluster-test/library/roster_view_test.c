/* Clients that have not read every seat's occupant, or whose view of the roster is out of date. */
#include "world.h"

#include <stdatomic.h>

#define LAG_US 100000
#define NOT_TOLD (-1)

static const char *list_of(const char *set)
{
    const char *list = "";
    FOR_NODES_IN (node, set) {
        list = text("%s%s ", list, cluster_address(world.cluster, node));
    }
    return list;
}

static struct user *adopt(const char *nodes)
{
    struct user *user = join_at(nodes);
    assert_ok(redlock_adopt_nodes(user->client, NULL, &world.error));
    return user;
}

/* Leaves "a" held on all nodes, with no holder that could heal it. Returns its ticket. */
static const char *leave_held(const char *nodes, const redlock_options *options)
{
    struct user *user = adopt(nodes);
    assert_eventually(voters(user) == NODE_COUNT);
    struct taker *holder = hold(user, "a", options);
    assert_eventually(key_is_on("a", ALL_NODES));
    const char *ticket = detach(holder);
    close_user(user);
    return ticket;
}

static void new_client_releases_a_ticket_although_one_node_answers_first(void)
{
    const char *nodes = proxied("1234");
    const char *ticket = leave_held(nodes, NULL);
    FOR_NODES_IN (node, "1234") {
        proxy_set_delay_us(world.proxies[node], 0, LAG_US);
    }
    struct user *user = open_user(nodes);
    assert_eventually(node_code(user, 0) != REDLOCK_NODE_CONNECTING);
    assert_ok(redlock_release_ticket(user->client, ticket, &world.error));
    assert_eventually(no_keys_left());
}

static void ticket_is_released_on_seats_that_only_the_roster_names(void)
{
    const char *ticket = leave_held(list_of(ALL_NODES), NULL);
    assert_ok(redlock_release_ticket(open_user(list_of("01"))->client, ticket, &world.error));
    assert_eventually(no_keys_left());
}

/* Of the lock's three nodes, a new client can read only one. */
static void hide_most_of_a_lock(const redlock_options *options)
{
    leave_held(list_of(ALL_NODES), options);
    on_nodes(MINORITY, "DEL a");
    kill_nodes("01");
}

static void keep_state(const redlock_watch_event *event, void *state)
{
    atomic_store((atomic_int *)state, (int)event->state);
}

static void end_watch(void *watcher)
{
    redlock_unwatch(watcher);
}

static void lock_that_may_be_on_unread_seats_is_not_shown_as_free(void)
{
    hide_most_of_a_lock(NULL);
    atomic_int *state = scratch(sizeof *state);
    atomic_init(state, NOT_TOLD);
    redlock_watcher *watcher = NULL;
    assert_ok(redlock_watch(open_admin(), "a", keep_state, state, &watcher, &world.error));
    defer(end_watch, watcher);
    assert_eventually(*state != NOT_TOLD);
    assert_int_equal(*state, REDLOCK_WATCH_UNKNOWN);

    on_nodes("2", "DEL a");
    assert_eventually(*state == REDLOCK_WATCH_FREE);
}

static void assert_busy_while_hidden(const redlock_options *options)
{
    hide_most_of_a_lock(options);
    /* A refusal counts as a holder's once it has lasted for the timeout. */
    redlock_config_set_timeout_ms(world.config, 300);
    struct user *rival = open_user(list_of(ALL_NODES));
    assert_eventually(try_lock(rival, "a", options) == REDLOCK_BUSY);
}

static void lock_that_may_be_on_unread_seats_is_busy(void)
{
    assert_busy_while_hidden(NULL);
}

static void permit_that_may_be_on_unread_seats_is_busy(void)
{
    assert_busy_while_hidden(OPTIONS(.permits = 1));
}

static void force_under_an_outdated_view_reaches_the_new_server(void)
{
    redlock_config_set_quarantine_ms(world.config, 600);
    struct user *changer = adopt(list_of("012"));
    /* This client is idle, and checks its nodes too seldom to notice the change. */
    redlock_config_set_timeout_ms(world.config, 30000);
    struct user *forcer = join_at(list_of("012"));
    assert_int_equal(waiters(forcer->client, "a"), 0);
    assert_ok(redlock_replace_node(changer->client, cluster_address(world.cluster, 2),
                                   cluster_address(world.cluster, 3), NULL, &world.error));
    close_user(changer);
    on_nodes("013", "SET a rl:x:holder PX %d", NEVER_MS);

    bool was_held = false;
    assert_ok(redlock_force_release_now(forcer->client, "a", &was_held, &world.error));
    assert_true(was_held);
    assert_true(key_is_on("a", ""));
}

/* Its client is idle, and checks its nodes too seldom to notice a change. */
static struct taker *hold_unaware(const char *nodes)
{
    redlock_config_set_timeout_ms(world.config, 30000);
    struct taker *holder = hold(join_at(nodes), "a", OPTIONS(.no_renew = true));
    assert_eventually(key_is_on("a", "012"));
    /* With its note written, the holder has no call to make of its own accord. */
    assert_ok(redlock_set_value(holder->lock, "first", &world.error));
    return holder;
}

/* The holder will read the adoption on node 0 well before it does on the others. */
static struct taker *hold_through_an_adoption(void)
{
    (void)proxied("12");
    const char *nodes = text("%s%s %s", list_of("0"), proxy_address(world.proxies[1]),
                             proxy_address(world.proxies[2]));
    struct taker *holder = hold_unaware(nodes);
    close_user(adopt(nodes));
    FOR_NODES_IN (node, "12") {
        proxy_set_delay_us(world.proxies[node], 0, LAG_US / 4);
    }
    return holder;
}

static void extension_that_learns_of_an_adoption_succeeds(void)
{
    assert_ok(extend(hold_through_an_adoption(), 30000));
}

/* A client's first extension follows a probe. So nodes 1 and 2 show their seats and turn the call
 * away in one breath, and are members that have to be read again. */
static void first_extension_waits_for_members_that_are_read_again(void)
{
    redlock_config_set_timeout_ms(world.config, 30000);
    (void)proxied("12");
    const char *nodes = text("%s%s %s", list_of("0"), proxy_address(world.proxies[1]),
                             proxy_address(world.proxies[2]));
    struct user *admin = join_at(nodes);
    struct taker *holder = hold(join_at(nodes), "a", OPTIONS(.no_renew = true));
    assert_eventually(key_is_on("a", "012"));
    assert_ok(redlock_adopt_nodes(admin->client, NULL, &world.error));
    FOR_NODES_IN (node, "12") {
        proxy_set_delay_us(world.proxies[node], 0, LAG_US / 4);
    }
    assert_ok(extend(holder, 30000));
}

static void value_that_learns_of_an_adoption_is_set(void)
{
    assert_ok(redlock_set_value(hold_through_an_adoption()->lock, "second", &world.error));
}

static void acquire_that_learns_of_an_adoption_succeeds(void)
{
    assert_ok(try_lock(hold_through_an_adoption()->user, "b", NULL));
}

/* The holder knows nodes 0, 1 and 2. The only quorum left is node 0 and node 3, which is slow. */
static struct taker *hold_through_a_replacement(void)
{
    redlock_config_set_quarantine_ms(world.config, 300);
    struct user *changer = adopt(list_of("012"));
    struct taker *holder = hold_unaware(list_of("012"));
    (void)proxied("3");
    assert_ok(redlock_replace_node(changer->client, cluster_address(world.cluster, 2),
                                   proxy_address(world.proxies[3]), NULL, &world.error));
    close_user(changer);
    proxy_set_delay_us(world.proxies[3], 0, LAG_US / 4);
    kill_nodes("1");
    return holder;
}

static void extension_that_learns_of_a_replacement_reaches_the_new_server(void)
{
    assert_ok(extend(hold_through_a_replacement(), 30000));
    assert_true(key_is_on("a", "023"));
}

static void release_waits_for_the_new_server_that_is_being_read(void)
{
    struct taker *holder = hold_through_a_replacement();
    silence("3");
    struct taker *learner = begin(holder->user, "b", NULL);
    assert_eventually(node_code(holder->user, 2) == REDLOCK_NODE_NO_SEAT);
    begin_release(holder);
    assert_eventually(key_is_on("a", ""));
    restore("3");
    assert_ok(outcome(holder));
    assert_ok(outcome(learner));
}

/* Node 0 lacks the token and node 1 is slow. The address of node 2 leads to a server of another set
 * for just as long as that takes to deny the token. */
static void strangers_denial_of_a_release_is_not_the_occupants(void)
{
    (void)proxied("12");
    close_user(adopt(list_of("34")));
    const char *nodes = text("%s %s %s", cluster_address(world.cluster, 0),
                             proxy_address(world.proxies[1]), proxy_address(world.proxies[2]));
    struct user *user = adopt(nodes);
    assert_eventually(voters(user) == 3);
    struct taker *holder = hold(user, "a", OPTIONS(.ttl_ms = NEVER_MS / 2, .no_renew = true));
    assert_eventually(key_is_on("a", "012"));
    on_nodes("0", "DEL a");

    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 3));
    proxy_cut(world.proxies[2]);
    assert_eventually(node_code(user, 2) == REDLOCK_NODE_OTHER_SET);
    uint64_t operations = metrics(user)->nodes[2]->operations;
    proxy_set_flow(world.proxies[1], PROXY_REPLIES, PROXY_HOLD);
    begin_release(holder);
    assert_eventually(metrics(user)->nodes[2]->operations > operations);
    age_nodes("3", 50);

    proxy_set_target(world.proxies[2], cluster_port(world.cluster, 2));
    proxy_cut(world.proxies[2]);
    assert_eventually(node_code(user, 2) == REDLOCK_NODE_OK);
    restore("1");
    assert_ok(outcome(holder));
    assert_eventually(key_is_on("a", ""));
}

/* Votes that are read over 2 s late do not count, and no wake-up follows them. */
static void waiter_whose_votes_came_too_late_asks_again(void)
{
    const char *nodes = proxied(ALL_NODES);
    close_user(adopt(nodes));
    redlock_config_set_poll_ms(world.config, NEVER_MS);
    struct user *user = join_at(nodes);
    FOR_NODES_IN (node, ALL_NODES) {
        proxy_set_delay_us(world.proxies[node], 0, 2200000);
    }
    struct taker *waiter = begin(user, "a", WAITING);
    assert_eventually(key_is_on("a", ALL_NODES));
    age_nodes("0", 200);
    FOR_NODES_IN (node, ALL_NODES) {
        proxy_set_delay_us(world.proxies[node], 0, 0);
    }
    assert_ok(outcome(waiter));
}

static void attach_waits_for_occupants_that_are_slow_to_be_read(void)
{
    const char *nodes = proxied("34");
    const char *ticket = leave_held(nodes, NULL);
    on_nodes("01", "DEL a");
    FOR_NODES_IN (node, "34") {
        proxy_set_delay_us(world.proxies[node], 0, 300000);
    }
    assert_ok(outcome(begin_attach(open_user(nodes), ticket, NULL)));
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(waiter_whose_votes_came_too_late_asks_again, BLOCKING),
        TEST(attach_waits_for_occupants_that_are_slow_to_be_read, BLOCKING),
        TEST(new_client_releases_a_ticket_although_one_node_answers_first, BLOCKING),
        TEST(ticket_is_released_on_seats_that_only_the_roster_names, BLOCKING),
        TEST(lock_that_may_be_on_unread_seats_is_not_shown_as_free, BLOCKING),
        TEST(lock_that_may_be_on_unread_seats_is_busy, BLOCKING),
        TEST(permit_that_may_be_on_unread_seats_is_busy, BLOCKING),
        TEST(force_under_an_outdated_view_reaches_the_new_server, BLOCKING),
        TEST(extension_that_learns_of_an_adoption_succeeds, BLOCKING),
        TEST(first_extension_waits_for_members_that_are_read_again, BLOCKING),
        TEST(value_that_learns_of_an_adoption_is_set, BLOCKING),
        TEST(acquire_that_learns_of_an_adoption_succeeds, BLOCKING),
        TEST(extension_that_learns_of_a_replacement_reaches_the_new_server, BLOCKING),
        TEST(strangers_denial_of_a_release_is_not_the_occupants, BLOCKING),
        TEST(release_waits_for_the_new_server_that_is_being_read, BLOCKING),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
