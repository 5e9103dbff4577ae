/* Chooses each node's program, ports and command line. */
#include "node.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Redis 6.2 has no setting for the port of the cluster bus. */
#define BUS_PORT_OFFSET 10000

static void add(struct string_list *list, const char *text)
{
    const size_t capacity = sizeof list->items / sizeof list->items[0] - 1;
    char *copy = list->count < capacity ? strdup(text) : NULL;
    if (copy == NULL) {
        list->incomplete = true;
        return;
    }
    list->items[list->count++] = copy;
}

static void add_all(struct string_list *list, const char *const *texts)
{
    for (size_t i = 0; texts != NULL && texts[i] != NULL; i++) {
        add(list, texts[i]);
    }
}

static void add_setting(struct node *node, const char *name, const char *value)
{
    add(&node->arguments, name);
    add(&node->arguments, value);
}

static void add_port_setting(struct node *node, const char *name, struct reserved_port port)
{
    char number[16];
    snprintf(number, sizeof number, "%d", port.number);
    add_setting(node, name, number);
}

static bool reserve(struct reserved_port *port, int wanted)
{
    port->fd = system_reserve_port(&wanted);
    port->number = port->fd < 0 ? 0 : wanted;
    return port->fd >= 0;
}

static void give_up(struct reserved_port *port)
{
    if (port->number != 0) {
        close(port->fd);
    }
    port->number = 0;
}

static bool reserve_ports(struct node *node, bool tls, bool cluster_mode)
{
    if (tls && !reserve(&node->tls_port, 0)) {
        return false;
    }
    for (int tries = 0; tries < 1000 && reserve(&node->port, 0); tries++) {
        int bus = node->port.number + BUS_PORT_OFFSET;
        if (!cluster_mode || (bus <= UINT16_MAX && reserve(&node->bus_port, bus))) {
            return true;
        }
        give_up(&node->port);
    }
    return false;
}

static void add_program(struct node *node, size_t index)
{
    const char *list = getenv("REDLOCK_REDIS_SERVER");
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", list != NULL ? list : "");
    const char *programs[CLUSTER_MAX_NODES];
    size_t count = 0;
    char *rest = NULL;
    for (char *program = strtok_r(copy, ":", &rest); program != NULL && count < CLUSTER_MAX_NODES;
         program = strtok_r(NULL, ":", &rest)) {
        programs[count++] = program;
    }
    add(&node->arguments, count == 0 ? "redis-server" : programs[index % count]);
}

/* From version 7 DEBUG must be enabled, by a setting that makes version 6 refuse to start. */
static bool allow_debug(const struct cluster *cluster, struct node *node)
{
    static const char setting[] = "--enable-debug-command";
    const char *program = node->arguments.items[0];
    const struct node *first = &cluster->nodes[0];
    bool needed = false;
    if (node != first && strcmp(program, first->arguments.items[0]) == 0) {
        needed = strcmp(first->arguments.items[1], setting) == 0;
    } else {
        const char *arguments[] = {program, "--version", NULL};
        char version[256];
        if (!sandbox_run(&cluster->sandbox, arguments, node->log_path)) {
            return system_complain("install Redis, or name a server in REDLOCK_REDIS_SERVER");
        }
        system_read_tail(node->log_path, version, sizeof version);
        needed = strstr(version, " v=6.") == NULL;
    }
    if (needed) {
        add_setting(node, setting, "local");
    }
    return true;
}

static void add_settings(const struct cluster *cluster, struct node *node,
                         const struct cluster_options *options)
{
    add_setting(node, "--bind", "127.0.0.1");
    add_port_setting(node, "--port", node->port);
    add_setting(node, "--unixsocket", node->socket_path);
    add_setting(node, "--dir", node->data_path);
    add_setting(node, "--save", "");
    if (options->password != NULL) {
        add_setting(node, "--requirepass", options->password);
    }
    if (node->bus_port.number != 0) {
        add_setting(node, "--cluster-enabled", "yes");
    }
    if (options->tls) {
        add_port_setting(node, "--tls-port", node->tls_port);
        add_setting(node, "--tls-cert-file", cluster->tls_paths[CLUSTER_TLS_SERVER]);
        add_setting(node, "--tls-key-file", cluster->tls_paths[CLUSTER_TLS_SERVER]);
        add_setting(node, "--tls-ca-cert-file", cluster->tls_paths[CLUSTER_TLS_CA]);
        add_setting(node, "--tls-auth-clients", options->tls_client_auth ? "yes" : "no");
    }
}

bool node_configure(struct cluster *cluster, size_t index, const struct cluster_options *options)
{
    struct node *node = &cluster->nodes[index];
    const struct cluster_node_options *own = &options->node[index];
    if (!reserve_ports(node, options->tls, options->all.cluster_mode || own->cluster_mode)) {
        return system_complain("no free port for node %zu: %s", index, strerror(errno));
    }
    snprintf(node->address, sizeof node->address, "redis://127.0.0.1:%d", node->port.number);
    sandbox_path(&cluster->sandbox, node->socket_path, "node-%zu.sock", index);
    sandbox_path(&cluster->sandbox, node->data_path, "node-%zu", index);
    sandbox_path(&cluster->sandbox, node->log_path, "node-%zu.log", index);

    add_program(node, index);
    if (!node->arguments.incomplete && !allow_debug(cluster, node)) {
        return false;
    }
    add_settings(cluster, node, options);
    add_all(&node->arguments, options->all.arguments);
    add_all(&node->arguments, own->arguments);
    add_all(&node->environment, options->all.environment);
    add_all(&node->environment, own->environment);
    if (node->arguments.incomplete || node->environment.incomplete) {
        return system_complain("node %zu has too many arguments or variables", index);
    }
    return true;
}

static void clear(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
}

void node_unconfigure(struct node *node)
{
    give_up(&node->port);
    give_up(&node->tls_port);
    give_up(&node->bus_port);
    clear(&node->arguments);
    clear(&node->environment);
}
