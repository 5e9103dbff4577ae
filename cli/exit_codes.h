/* Scripts depend on these numbers: they never change. Those from 64 to 78 are sysexits(3). */
#ifndef REDLOCK_CLI_EXIT_CODES_H
#define REDLOCK_CLI_EXIT_CODES_H

enum {
    CLI_EXIT_OK = 0,
    CLI_EXIT_BUSY = 1,
    CLI_EXIT_USAGE = 64,
    CLI_EXIT_NO_QUORUM = 69,
    CLI_EXIT_INTERNAL = 70,
    CLI_EXIT_SYSTEM = 71,
    CLI_EXIT_OUTPUT = 74,
    CLI_EXIT_AUTH = 77,
    CLI_EXIT_UNSAFE = 78,
    CLI_EXIT_LOST = 124,
    CLI_EXIT_CANNOT_RUN = 126,
    CLI_EXIT_NOT_FOUND = 127,
    CLI_EXIT_SIGNAL_BASE = 128
};

#endif
