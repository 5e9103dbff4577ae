#include "keeper.h"

#include "system.h"

#include <redlock/admin.h>

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct answer {
    bool failed;
    char text[4096];
};

/* Credentials and TLS in the environment are meant for other nodes. */
static redlock_status read_settings(redlock_config *config, redlock_error *error)
{
    const char *prefix = getenv("REDLOCK_PREFIX");
    const char *quarantine = getenv("REDLOCK_QUARANTINE");
    if (prefix != NULL) {
        redlock_config_set_prefix(config, prefix);
    }
    if (quarantine == NULL || quarantine[0] == '\0') {
        return REDLOCK_OK;
    }
    int64_t quarantine_ms = 0;
    redlock_status status = redlock_parse_duration(quarantine, &quarantine_ms, error);
    redlock_config_set_quarantine_ms(config, quarantine_ms);
    return status;
}

struct cluster *keeper_start_nodes(size_t node_count)
{
    struct cluster *cluster = cluster_start(&(struct cluster_options){.node_count = node_count});
    if (cluster == NULL) {
        return NULL;
    }
    redlock_error error = {.message = "out of memory"};
    redlock_config *config = redlock_config_new();
    redlock_client *client = NULL;
    bool ready = config != NULL && read_settings(config, &error) == REDLOCK_OK &&
                 redlock_open(cluster_nodes(cluster), config, &client, &error) == REDLOCK_OK &&
                 redlock_init_nodes(client, false, &error) == REDLOCK_OK;
    redlock_close(client);
    redlock_config_free(config);
    if (!ready) {
        system_complain("cannot prepare the nodes: %s", error.message);
        cluster_stop(cluster);
        return NULL;
    }
    return cluster;
}

__attribute__((format(printf, 2, 3))) static void say(struct answer *answer, const char *format,
                                                      ...)
{
    size_t used = strlen(answer->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(answer->text + used, sizeof answer->text - used, format, arguments);
    va_end(arguments);
}

static void describe(struct cluster *cluster, size_t node, struct answer *answer)
{
    static const char *const states[] = {
        [CLUSTER_DEAD] = "dead", [CLUSTER_RUNNING] = "running", [CLUSTER_FROZEN] = "frozen"};
    say(answer, "%2zu  %s  %s\n", node + 1, cluster_address(cluster, node),
        states[cluster_state(cluster, node)]);
}

static void apply_fault(struct cluster *cluster, struct order order, struct answer *answer)
{
    size_t node = order.number - 1;
    if (node >= cluster_size(cluster)) {
        answer->failed = true;
        say(answer, "there is no node %zu: they are 1 to %zu", order.number, cluster_size(cluster));
        return;
    }
    if (order.verb == VERB_KILL) {
        cluster_kill(cluster, node);
    } else if (order.verb == VERB_RESTART) {
        if (!cluster_restart(cluster, node, CLUSTER_EMPTY)) {
            answer->failed = true;
            say(answer, "node %zu did not start: see %s", order.number, cluster_directory(cluster));
            return;
        }
    } else if (cluster_state(cluster, node) == CLUSTER_DEAD) {
        answer->failed = true;
        say(answer, "node %zu is dead: restart it first", order.number);
        return;
    } else if (order.verb == VERB_FREEZE) {
        cluster_freeze(cluster, node);
    } else {
        cluster_thaw(cluster, node);
    }
    describe(cluster, node, answer);
}

static void obey(struct cluster *cluster, struct order order, struct answer *answer)
{
    if (order.verb == VERB_STATUS) {
        for (size_t i = 0; i < cluster_size(cluster); i++) {
            describe(cluster, i, answer);
        }
    } else if (order.verb != VERB_UP) {
        apply_fault(cluster, order, answer);
    } else if (order.number == 0 || order.number == cluster_size(cluster)) {
        say(answer, "export REDLOCK_NODES=%s\n", cluster_nodes(cluster));
    } else {
        answer->failed = true;
        say(answer, "%zu nodes are up already: take them down first", cluster_size(cluster));
    }
}

static void serve(struct cluster *cluster, int listener)
{
    while (cluster != NULL) {
        int peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (peer < 0) {
            cluster_stop(cluster);
            return;
        }
        struct order order;
        struct answer answer = {0};
        if (recv(peer, &order, sizeof order, MSG_WAITALL) != (ssize_t)sizeof order) {
            answer.failed = true;
        } else if (order.verb == VERB_DOWN) {
            cluster_stop(cluster);
            cluster = NULL;
            close(listener); /* before the answer, so that the next `up` finds the place free */
        } else {
            obey(cluster, order, &answer);
        }
        send(peer, &answer, sizeof answer, MSG_NOSIGNAL);
        close(peer);
    }
}

/* Lets go of the caller's pipes, or `$(redlock-cluster up)` would never end. */
static void silence(int fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, fd);
    close(null);
}

static bool start_keeper(const struct sockaddr_un *control, int lock, size_t node_count)
{
    unlink(control->sun_path);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)control, sizeof *control) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        return system_complain("cannot listen on %s: %s", control->sun_path, strerror(errno));
    }
    pid_t pid = fork();
    if (pid != 0) {
        close(listener);
        return pid > 0 || system_complain("cannot fork: %s", strerror(errno));
    }
    close(lock);
    setsid();
    silence(STDIN_FILENO);
    silence(STDOUT_FILENO);
    struct cluster *cluster = keeper_start_nodes(node_count);
    silence(STDERR_FILENO);
    serve(cluster, listener);
    _exit(EXIT_SUCCESS);
}

/* Returns the keeper's directory, locked so that two `up`s start one keeper; or -1. */
static int lock_directory(struct sockaddr_un *control)
{
    char standard[64];
    snprintf(standard, sizeof standard, "/tmp/redlock-cluster.%lu", (unsigned long)getuid());
    const char *path = getenv("REDLOCK_CLUSTER_DIR");
    path = path != NULL && path[0] != '\0' ? path : standard;
    int length = snprintf(control->sun_path, sizeof control->sun_path, "%s/control", path);
    if ((size_t)length >= sizeof control->sun_path) {
        system_complain("REDLOCK_CLUSTER_DIR is too long for the path of a socket");
        return -1;
    }
    int fd = mkdir(path, 0700) == 0 || errno == EEXIST
                 ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        system_complain("cannot use %s: %s", path, strerror(errno));
    } else if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        system_complain("others can write to %s: set REDLOCK_CLUSTER_DIR to your own", path);
    } else {
        flock(fd, LOCK_EX);
        return fd;
    }
    if (fd >= 0) {
        close(fd);
    }
    return -1;
}

static int connect_keeper(const struct sockaddr_un *control)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)control, sizeof *control) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

bool keeper_ask(struct order order)
{
    struct sockaddr_un control = {.sun_family = AF_UNIX};
    int lock = lock_directory(&control);
    if (lock < 0) {
        return false;
    }
    int keeper = connect_keeper(&control);
    if (keeper < 0 && order.verb == VERB_UP && start_keeper(&control, lock, order.number)) {
        keeper = connect_keeper(&control);
    }
    struct answer answer = {0};
    bool answered = keeper >= 0 && send(keeper, &order, sizeof order, MSG_NOSIGNAL) > 0 &&
                    recv(keeper, &answer, sizeof answer, MSG_WAITALL) == (ssize_t)sizeof answer;
    if (keeper >= 0) {
        close(keeper);
    }
    close(lock);
    if (!answered) {
        return order.verb == VERB_DOWN || system_complain("no nodes are up");
    }
    if (answer.failed) {
        return system_complain("%s", answer.text);
    }
    return fputs(answer.text, stdout) >= 0;
}
