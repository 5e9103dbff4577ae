/* redlock-cluster: throw-away Redis nodes on this machine. */
#include "keeper.h"
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

static const char usage[] =
    "Usage: redlock-cluster COMMAND\n"
    "Runs throw-away Redis nodes on loopback, ready to lock on.\n"
    "\n"
    "  up [N]                start N nodes (5), and print: export REDLOCK_NODES=...\n"
    "  down                  stop them and delete their files\n"
    "  status                list them, numbered from 1\n"
    "  kill I                end node I, as a crash would\n"
    "  freeze I, thaw I      stop node I without closing its connections, and resume it\n"
    "  restart I             start node I again, empty: it votes after the quarantine\n"
    "  exec [N] -- COMMAND   run COMMAND with N nodes of its own in REDLOCK_NODES\n"
    "\n"
    "Example: eval \"$(redlock-cluster up)\"\n"
    "\n"
    "REDLOCK_REDIS_SERVER    server programs, separated by colons and used in turn\n"
    "REDLOCK_QUARANTINE      the nodes' quarantine (60s), set under REDLOCK_PREFIX\n"
    "REDLOCK_CLUSTER_DIR     a directory of your own, to keep several sets apart\n";

enum operand {
    OPERAND_NONE,
    OPERAND_COUNT,
    OPERAND_NODE
};

static const struct {
    const char *name;
    enum operand operand;
} verbs[] = {
    [VERB_UP] = {"up", OPERAND_COUNT},          [VERB_DOWN] = {"down", OPERAND_NONE},
    [VERB_STATUS] = {"status", OPERAND_NONE},   [VERB_KILL] = {"kill", OPERAND_NODE},
    [VERB_FREEZE] = {"freeze", OPERAND_NODE},   [VERB_THAW] = {"thaw", OPERAND_NODE},
    [VERB_RESTART] = {"restart", OPERAND_NODE}, [VERB_EXEC] = {"exec", OPERAND_COUNT},
};

static bool parse_number(const char *text, size_t *number)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *number = (size_t)value;
    return (*end == '\0' && value >= 1 && value <= CLUSTER_MAX_NODES) ||
           system_complain("\"%s\" is not a number from 1 to %d", text, CLUSTER_MAX_NODES);
}

/* Leaves *words at the command of `exec`. */
static bool parse(char ***words, struct order *order)
{
    const size_t verb_count = sizeof verbs / sizeof verbs[0];
    char **word = *words;
    size_t verb = 0;
    while (verb < verb_count && strcmp(*word, verbs[verb].name) != 0) {
        verb++;
    }
    if (verb == verb_count) {
        return system_complain("unknown command \"%s\": see --help", *word);
    }
    order->verb = (enum verb)verb;
    word++;
    bool has_number = *word != NULL && verbs[verb].operand != OPERAND_NONE &&
                      (verb != VERB_EXEC || (**word >= '0' && **word <= '9'));
    if (has_number && !parse_number(*word++, &order->number)) {
        return false;
    }
    if (!has_number && verbs[verb].operand == OPERAND_NODE) {
        return system_complain("%s needs the number of a node", verbs[verb].name);
    }
    if (verb != VERB_EXEC) {
        return *word == NULL || system_complain("unexpected argument \"%s\"", *word);
    }
    *words = *word != NULL && strcmp(*word, "--") == 0 ? word + 1 : word;
    return **words != NULL || system_complain("exec needs a command");
}

static int run_command(char **command)
{
    const int watched_signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t watched;
    sigset_t original;
    sigemptyset(&watched);
    for (size_t i = 0; i < sizeof watched_signals / sizeof watched_signals[0]; i++) {
        sigaddset(&watched, watched_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, &original);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    int failure = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0) {
        system_complain("cannot run %s: %s", command[0], strerror(failure));
        return failure == ENOENT ? 127 : 126;
    }

    int status = 0;
    while ((status = system_wait(pid, WNOHANG)) < 0) {
        siginfo_t signal_info;
        /* What the terminal sends has reached the command already. */
        int number = sigwaitinfo(&watched, &signal_info);
        if (number > 0 && number != SIGCHLD && signal_info.si_code == SI_USER) {
            kill(pid, number);
        }
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return EX_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    char **words = argv + 1;
    struct order order = {0};
    if (!parse(&words, &order)) {
        return EX_USAGE;
    }
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child could be waited for */
    if (order.verb != VERB_EXEC) {
        return keeper_ask(order) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    struct cluster *cluster = keeper_start_nodes(order.number);
    if (cluster == NULL) {
        return EX_UNAVAILABLE;
    }
    setenv("REDLOCK_NODES", cluster_nodes(cluster), 1);
    int status = run_command(words);
    cluster_stop(cluster);
    return status;
}
