/* contender NODES TTL_MS: waits for the lock "a", says "held", and holds it until stdin ends. */
#include <redlock/redlock.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

int main(int argc, char **argv)
{
    if (argc != 3) {
        return EXIT_FAILURE;
    }
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test may crash while this process is frozen */
#endif
    redlock_options options = REDLOCK_OPTIONS_INIT;
    options.ttl_ms = strtol(argv[2], NULL, 10);
    options.wait_ms = 60000;
    redlock_error error;
    redlock_client *client = NULL;
    redlock_lock *lock = NULL;
    bool held = redlock_open(argv[1], NULL, &client, &error) == REDLOCK_OK &&
                redlock_acquire(client, "a", &options, &lock, &error) == REDLOCK_OK;
    puts(held ? "held" : error.message);
    fflush(stdout);
    while (getchar() != EOF) {
    }
    redlock_release(lock, NULL);
    redlock_close(client);
    return held ? EXIT_SUCCESS : EXIT_FAILURE;
}
