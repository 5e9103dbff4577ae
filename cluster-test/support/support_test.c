/* The launcher and the proxy do what the other tests rely on. */
#include "fixture.h"
#include "system.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int connect_to(int port)
{
    const struct sockaddr_in address = system_loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool is_listening(int port)
{
    int fd = connect_to(port);
    return fd >= 0 && close(fd) == 0;
}

static void say(int fd, const char *line)
{
    assert_int_equal(send(fd, line, strlen(line), MSG_NOSIGNAL), strlen(line));
}

/* Gives "" for a closed connection. */
static const char *hear(int fd, int timeout_ms)
{
    static char text[64];
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    if (poll(&watch, 1, timeout_ms) <= 0) {
        return "silence";
    }
    ssize_t length = recv(fd, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

static void restart_keeps_the_data_asked_for(void **state)
{
    struct cluster *cluster = *state;
    assert_true(cluster_run(cluster, 0, "SET old 1"));
    assert_true(cluster_snapshot(cluster, 0));
    assert_true(cluster_run(cluster, 0, "SET new 1"));
    assert_true(cluster_restart(cluster, 0, CLUSTER_WITH_DATA));
    assert_int_equal(cluster_integer(cluster, 0, "DBSIZE"), 2);
    assert_true(cluster_restart(cluster, 0, CLUSTER_FROM_SNAPSHOT));
    assert_int_equal(cluster_integer(cluster, 0, "DBSIZE"), 1);
    assert_true(cluster_restart(cluster, 0, CLUSTER_EMPTY));
    assert_int_equal(cluster_integer(cluster, 0, "DBSIZE"), 0);
    assert_int_equal(cluster_info(cluster, 0, "cmdstat_dbsize"), 1);
    assert_true(cluster_run(cluster, 0, "DEBUG SLEEP 0"));
}

static void dead_node_refuses_connections_and_keeps_its_port(void **state)
{
    struct cluster *cluster = *state;
    int port = cluster_port(cluster, 1);
    cluster_kill(cluster, 1);
    assert_int_equal(cluster_state(cluster, 1), CLUSTER_DEAD);
    assert_false(is_listening(port));
    assert_int_equal(system_reserve_port(&port), -1);
    assert_true(cluster_restart(cluster, 1, CLUSTER_EMPTY));
    assert_true(is_listening(port));
}

static void frozen_node_answers_once_thawed(void **state)
{
    struct cluster *cluster = *state;
    int fd = connect_to(cluster_port(cluster, 2));
    cluster_freeze(cluster, 2);
    say(fd, "PING\r\n");
    assert_string_equal(hear(fd, 30), "silence");
    cluster_thaw(cluster, 2);
    assert_string_equal(hear(fd, WAIT_PATIENCE_MS), "+PONG\r\n");
    close(fd);
}

static void options_reach_their_nodes(void **state)
{
    (void)state;
    const char *const small[] = {"--maxmemory", "123456789", NULL};
    struct cluster_options options = {.node_count = 2, .password = "a b", .tls = true};
    options.node[0].arguments = small;
    options.node[1].cluster_mode = true;
    struct cluster *cluster = cluster_start(&options);
    assert_non_null(cluster);
    assert_int_equal(cluster_info(cluster, 0, "maxmemory"), 123456789);
    assert_int_equal(cluster_info(cluster, 1, "maxmemory"), 0);
    assert_int_equal(cluster_info(cluster, 1, "cluster_enabled"), 1);
    assert_true(is_listening(cluster_tls_port(cluster, 0)));
    cluster_stop(cluster);
}

static void killed_owner_leaves_nothing_behind(void **state)
{
    (void)state;
    struct {
        char directory[SYSTEM_PATH_BYTES];
        int ports[2];
    } facts = {0};
    int ends[2];
    assert_return_code(pipe(ends), 0);
    pid_t owner = fork();
    if (owner == 0) {
        struct cluster *cluster = cluster_start(&(struct cluster_options){.node_count = 2});
        strncpy(facts.directory, cluster_directory(cluster), sizeof facts.directory - 1);
        facts.ports[0] = cluster_port(cluster, 0);
        facts.ports[1] = cluster_port(cluster, 1);
        cluster_freeze(cluster, 1);
        if (write(ends[1], &facts, sizeof facts) > 0) {
            wait_sleep_ms(WAIT_PATIENCE_MS);
        }
        _exit(1);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &facts, sizeof facts), sizeof facts);
    close(ends[0]);
    int connections[] = {connect_to(facts.ports[0]), connect_to(facts.ports[1])};
    assert_return_code(access(facts.directory, F_OK), 0);
    kill(owner, SIGKILL);
    system_wait(owner, 0);
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(hear(connections[i], WAIT_PATIENCE_MS), "");
        close(connections[i]);
    }
    assert_eventually(access(facts.directory, F_OK) != 0);
}

static void proxy_delays_holds_drops_and_cuts(void **state)
{
    struct cluster *cluster = *state;
    struct proxy *proxy = proxy_start(cluster_port(cluster, 0));
    assert_non_null(proxy);
    int fd = connect_to(proxy_port(proxy));
    proxy_set_delay_us(proxy, 3000, 4000);
    int64_t start_us = wait_now_us();
    say(fd, "INCR n\r\n");
    assert_string_equal(hear(fd, WAIT_PATIENCE_MS), ":1\r\n");
    assert_true(wait_now_us() - start_us >= 7000);

    proxy_set_flow(proxy, PROXY_REPLIES, PROXY_DROP);
    say(fd, "INCR n\r\n");
    assert_eventually(proxy_bytes(proxy, PROXY_REPLIES) == 8);
    proxy_black_hole(proxy, true);
    say(fd, "INCR n\r\n");
    assert_string_equal(hear(fd, 30), "silence");
    proxy_black_hole(proxy, false);
    assert_string_equal(hear(fd, WAIT_PATIENCE_MS), ":3\r\n");

    proxy_cut(proxy);
    assert_string_equal(hear(fd, WAIT_PATIENCE_MS), "");
    close(fd);
    proxy_stop(proxy);
}

static void proxy_delivers_held_requests_of_a_closed_connection(void **state)
{
    struct cluster *cluster = *state;
    struct proxy *proxy = proxy_start(cluster_port(cluster, 0));
    assert_non_null(proxy);
    proxy_set_target(proxy, cluster_port(cluster, 1));
    proxy_black_hole(proxy, true);
    int fd = connect_to(proxy_port(proxy));
    say(fd, "SET late 1\r\n");
    close(fd);
    assert_eventually(proxy_bytes(proxy, PROXY_REQUESTS) > 0);
    assert_int_equal(cluster_integer(cluster, 1, "EXISTS late"), 0);
    proxy_black_hole(proxy, false);
    assert_eventually(cluster_integer(cluster, 1, "EXISTS late") == 1);

    proxy_refuse(proxy, true);
    fd = connect_to(proxy_port(proxy));
    assert_string_equal(hear(fd, WAIT_PATIENCE_MS), "");
    close(fd);
    proxy_stop(proxy);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cluster_unit_test(restart_keeps_the_data_asked_for),
        cluster_unit_test(dead_node_refuses_connections_and_keeps_its_port),
        cluster_unit_test(frozen_node_answers_once_thawed),
        cmocka_unit_test(options_reach_their_nodes),
        cmocka_unit_test(killed_owner_leaves_nothing_behind),
        cluster_unit_test(proxy_delays_holds_drops_and_cuts),
        cluster_unit_test(proxy_delivers_held_requests_of_a_closed_connection),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
