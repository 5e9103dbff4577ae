#include "metrics_file.h"

#include "output.h"

#include <redlock/admin.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path;

/* The rename would put a plain file in the place of a device or a link. */
static const char *check_path(const char *value)
{
    struct stat file;
    bool usable = value[0] != '\0' && (lstat(value, &file) != 0 || S_ISREG(file.st_mode));
    return usable ? NULL : "the path of a regular file";
}

const cli_flag metrics_file_flags[] = {
    {"--metrics-file", "FILE", "keep Prometheus metrics in FILE", .text = &path,
     .read = check_path},
    {0},
};

/* Returns 0 or an errno. The temporary name does not end in .prom, so collectors skip it. */
static int replace_file(const char *text)
{
    char *temporary = cli_format("%s.XXXXXX", path);
    int descriptor = mkstemp(temporary);
    int cause = descriptor < 0 ? errno : 0;
    if (descriptor >= 0) {
        mode_t mask = umask(0);
        umask(mask);
        if (fchmod(descriptor, 0666 & ~mask) != 0 || dprintf(descriptor, "%s", text) < 0) {
            cause = errno;
        }
        if (close(descriptor) != 0 || (cause == 0 && rename(temporary, path) != 0)) {
            cause = errno;
        }
        if (cause != 0) {
            unlink(temporary);
        }
    }
    free(temporary);
    return cause;
}

void metrics_file_write(redlock_client *client)
{
    static bool warned;
    if (path == NULL) {
        return;
    }
    redlock_error error;
    redlock_metrics *metrics = NULL;
    char *text = NULL;
    const char *problem = error.message;
    if (redlock_get_metrics(client, &metrics, &error) == REDLOCK_OK &&
        redlock_format_metrics(metrics, &text, &error) == REDLOCK_OK) {
        int cause = replace_file(text);
        problem = cause != 0 ? strerror(cause) : NULL;
    }
    if (problem != NULL && !warned) {
        cli_say("warning: cannot write metrics to '%s': %s", path, problem);
        warned = true;
    }
    free(text);
    redlock_report_free(metrics);
}
