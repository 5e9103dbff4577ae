#include "client.h"

#include "exit_codes.h"
#include "output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_PASSWORD_BYTES = 4096
};

static struct {
    const char *nodes;
    const char *prefix;
    const char *username;
    const char *password_file;
    const char *tls_ca;
    const char *tls_cert;
    const char *tls_key;
    int64_t quarantine_ms;
    int64_t timeout_ms;
    redlock_guard guard;
    bool has_quarantine;
    bool has_guard;
} given;

static const char *read_guard(const char *value)
{
    static const char *const names[] = {
        [REDLOCK_GUARD_ON] = "on", [REDLOCK_GUARD_STRICT] = "strict", [REDLOCK_GUARD_OFF] = "off"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(value, names[i]) == 0) {
            given.guard = (redlock_guard)i;
            return NULL;
        }
    }
    return "on, strict or off";
}

const cli_flag cli_connection_flags[] = {
    {"--nodes", "LIST", "addresses, separated by commas or white space\n[REDLOCK_NODES]",
     .text = &given.nodes},
    {"--prefix", "TEXT", "put before every key [REDLOCK_PREFIX]", .text = &given.prefix},
    {"--guard", "MODE", "restart guard: on (default), strict or off\n[REDLOCK_GUARD]",
     .read = read_guard, .set = &given.has_guard},
    {"--quarantine", "DURATION",
     "how long a restarted node sits out; default 60s\n[REDLOCK_QUARANTINE]",
     .duration_ms = &given.quarantine_ms, .set = &given.has_quarantine},
    {"--node-timeout", "DURATION",
     "how long a node may take to answer; default 1s\n[REDLOCK_TIMEOUT]",
     .duration_ms = &given.timeout_ms, .min = 1},
    {"--username", "USER", "ACL user [REDLOCK_USERNAME]", .text = &given.username},
    {"--password-file", "FILE",
     "its first line is the password [REDLOCK_PASSWORD\nholds the password itself]",
     .text = &given.password_file},
    {"--tls-ca", "PATH", "CAs to trust for rediss:// [REDLOCK_TLS_CA]", .text = &given.tls_ca},
    {"--tls-cert", "FILE", "client certificate chain [REDLOCK_TLS_CERT]", .text = &given.tls_cert},
    {"--tls-key", "FILE", "its key, if in another file [REDLOCK_TLS_KEY]", .text = &given.tls_key},
    {0},
};

static void log_to_stderr(redlock_log_level level, const char *message, void *data)
{
    (void)data;
    if (level != REDLOCK_LOG_INFO || cli_verbose) {
        cli_say("%s%s", level == REDLOCK_LOG_WARNING ? "warning: " : "", message);
    }
}

static const char *from_environment(const char *variable)
{
    const char *value = getenv(variable);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static int set_password(redlock_config *config, const char *path)
{
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        return cli_usage_error("--password-file: cannot open '%s': %s", path, strerror(errno));
    }
    /* Unbuffered, so that /dev/stdin keeps its other lines for the child. */
    (void)setvbuf(file, NULL, _IONBF, 0);
    char line[MAX_PASSWORD_BYTES + 2] = "";
    bool failed = fgets(line, sizeof line, file) == NULL && ferror(file);
    int cause = errno;
    (void)fclose(file);
    if (failed) {
        return cli_usage_error("--password-file: cannot read '%s': %s", path, strerror(cause));
    }
    size_t length = strcspn(line, "\r\n");
    if (length == 0 || length > MAX_PASSWORD_BYTES) {
        return cli_usage_error("--password-file: the first line of '%s' must have 1 to %d bytes",
                               path, MAX_PASSWORD_BYTES);
    }
    line[length] = '\0';
    redlock_config_set_password(config, line);
    return CLI_EXIT_OK;
}

/* The certificate and the key are set together, but each may come from a flag or a variable. */
static int set_certificate(redlock_config *config)
{
    const char *cert =
        given.tls_cert != NULL ? given.tls_cert : from_environment("REDLOCK_TLS_CERT");
    const char *key = given.tls_key != NULL ? given.tls_key : from_environment("REDLOCK_TLS_KEY");
    if (cert == NULL) {
        return cli_usage_error("--tls-key needs --tls-cert");
    }
    redlock_config_set_tls_cert(config, cert, key);
    return CLI_EXIT_OK;
}

static int apply_flags(redlock_config *config)
{
    if (given.prefix != NULL) {
        redlock_config_set_prefix(config, given.prefix);
    }
    if (given.has_guard) {
        redlock_config_set_guard(config, given.guard);
    }
    if (given.has_quarantine) {
        redlock_config_set_quarantine_ms(config, given.quarantine_ms);
    }
    if (given.timeout_ms > 0) {
        redlock_config_set_timeout_ms(config, given.timeout_ms);
    }
    if (given.username != NULL) {
        redlock_config_set_username(config, given.username);
    }
    if (given.tls_ca != NULL) {
        redlock_config_set_tls_ca(config, given.tls_ca);
    }
    int code = CLI_EXIT_OK;
    if (given.tls_cert != NULL || given.tls_key != NULL) {
        code = set_certificate(config);
    }
    if (code == CLI_EXIT_OK && given.password_file != NULL) {
        code = set_password(config, given.password_file);
    }
    return code;
}

int cli_configure(const char **nodes, redlock_config **config)
{
    *config = NULL;
    *nodes = given.nodes != NULL ? given.nodes : from_environment("REDLOCK_NODES");
    if (*nodes == NULL) {
        return cli_usage_error("no nodes: give --nodes or set REDLOCK_NODES");
    }
    *config = redlock_config_new();
    if (*config == NULL) {
        cli_say("out of memory");
        return CLI_EXIT_SYSTEM;
    }
    redlock_config_set_log(*config, log_to_stderr, NULL);
    redlock_error error;
    bool read = redlock_config_read_env(*config, &error) == REDLOCK_OK;
    int code = read ? apply_flags(*config) : cli_fail(&error);
    if (code != CLI_EXIT_OK) {
        redlock_config_free(*config);
        *config = NULL;
    }
    return code;
}

int cli_open(redlock_client **client)
{
    return cli_open_with(NULL, client);
}

int cli_open_with(void (*adjust)(redlock_config *config), redlock_client **client)
{
    const char *nodes = NULL;
    redlock_config *config = NULL;
    int code = cli_configure(&nodes, &config);
    if (code != CLI_EXIT_OK) {
        return code;
    }
    if (adjust != NULL) {
        adjust(config);
    }
    redlock_error error;
    redlock_status status = redlock_open(nodes, config, client, &error);
    redlock_config_free(config);
    return status == REDLOCK_OK ? CLI_EXIT_OK : cli_fail(&error);
}

int cli_fail(const redlock_error *error)
{
    if (error->status == REDLOCK_INVALID) {
        return cli_usage_error("%s", error->message);
    }
    cli_say("%s", error->message);
    return cli_exit_code(error->status);
}

int cli_exit_code(redlock_status status)
{
    switch (status) {
    case REDLOCK_OK:
        return CLI_EXIT_OK;
    case REDLOCK_BUSY:
        return CLI_EXIT_BUSY;
    case REDLOCK_NO_QUORUM:
        return CLI_EXIT_NO_QUORUM;
    case REDLOCK_LOST:
        return CLI_EXIT_LOST;
    case REDLOCK_AUTH:
        return CLI_EXIT_AUTH;
    case REDLOCK_INVALID:
        return CLI_EXIT_USAGE;
    case REDLOCK_UNSAFE:
    case REDLOCK_MISMATCH:
        return CLI_EXIT_UNSAFE;
    case REDLOCK_NO_MEMORY:
    case REDLOCK_SYSTEM:
        return CLI_EXIT_SYSTEM;
    default:
        return CLI_EXIT_INTERNAL;
    }
}
