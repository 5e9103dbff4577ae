#include "system.h"
#include "world.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

static void kill_child(void *argument)
{
    struct child *child = argument;
    if (child->pid != 0) {
        kill(child->pid, SIGKILL);
        system_wait(child->pid, 0);
    }
    close(child->socket);
}

struct child *start_child(const char *const *arguments)
{
    int ends[2];
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    const struct timeval patience = {.tv_sec = WAIT_PATIENCE_MS / 1000};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    struct child *child = scratch(sizeof *child);
    child->socket = ends[0];
    defer(kill_child, child);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    int failure =
        posix_spawnp(&child->pid, arguments[0], &files, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (failure != 0) {
        fail_msg("cannot run %s: %s", arguments[0], strerror(failure));
    }
    return child;
}

void tell_child(struct child *child, const char *words)
{
    assert_int_equal(send(child->socket, words, strlen(words), MSG_NOSIGNAL), strlen(words));
}

const char *hear_child(struct child *child)
{
    const size_t capacity = 256;
    char *line = scratch(capacity);
    char next = '\0';
    for (size_t i = 0; i + 1 < capacity && recv(child->socket, &next, 1, 0) == 1 && next != '\n';
         i++) {
        line[i] = next;
    }
    return line;
}

int finish_child(struct child *child)
{
    shutdown(child->socket, SHUT_WR);
    int status = system_wait(child->pid, 0);
    child->pid = 0;
    return status;
}

struct child *start_contender(int ttl_ms)
{
    const char *arguments[] = {CONTENDER_PATH, cluster_nodes(world.cluster), text("%d", ttl_ms),
                               NULL};
    return start_child(arguments);
}
