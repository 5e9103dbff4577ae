#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

static struct cluster_options with_password = {.password = "open sesame"};

static void a_flag_overrides_its_variable(void **state)
{
    (void)state;
    expect(0, "REDLOCK_PREFIX=variable: redlock acquire a");
    expect(0, "REDLOCK_PREFIX=variable: redlock acquire --prefix flag: b");
    expect(0, "REDLOCK_PREFIX=variable: redlock acquire --prefix= c");
    assert_int_equal(nodes_with("variable:a") + nodes_with("flag:b") + nodes_with("c"),
                     3 * NODE_COUNT);
    expect(0, "redlock acquire --nodes '%s' d", cluster_address(nodes, 0));
    assert_int_equal(nodes_with("d"), 1);
}

static void a_library_warning_goes_to_stderr(void **state)
{
    (void)state;
    const struct program *program = expect(0, "redlock run --ttl 2m job true");
    assert_contains(program->err, "redlock: warning: ");
    assert_contains(program->err, "quarantine");
    assert_string_equal(program->out, "");
    assert_string_equal(expect(0, "redlock run --quarantine 2m --ttl 2m job true")->err, "");
}

static void silent_nodes_give_no_quorum(void **state)
{
    (void)state;
    found_nodes();
    cluster_freeze(nodes, 0);
    cluster_freeze(nodes, 1);
    assert_contains(expect(69, "redlock run --node-timeout 200ms job touch ran")->err, "quorum");
    assert_false(exists("ran"));
}

static void credentials_come_from_a_file_or_the_environment(void **state)
{
    (void)state;
    expect(77, "redlock run job true");
    assert_lacks(expect(77, "REDLOCK_PASSWORD=wrong-guess redlock run job true")->err,
                 "wrong-guess");
    expect(77, "redlock doctor --wait 1m");
    expect(0, "REDLOCK_PASSWORD='open sesame' redlock run job true");
    expect(0, "printf 'open sesame\\r\\n' >file && "
              "REDLOCK_PASSWORD=wrong redlock run --password-file file job true");
    const struct program *piped =
        expect(0, "printf 'open sesame\\nrest' | redlock run --password-file /dev/stdin job cat");
    assert_string_equal(piped->out, "rest");

    for (size_t i = 0; i < NODE_COUNT; i++) {
        assert_true(cluster_run(nodes, i, "ACL SETUSER app on >other ~* &* +@all"));
    }
    expect(77, "REDLOCK_PASSWORD=other redlock status");
    expect(0, "REDLOCK_PASSWORD=other redlock status --username app");
}

static struct cluster_options with_tls = {.tls = true, .tls_client_auth = true};

static void tls_flags_reach_the_connection(void **state)
{
    (void)state;
#ifndef HAS_TLS
    skip();
#endif
    char address[64];
    snprintf(address, sizeof address, "rediss://127.0.0.1:%d", cluster_tls_port(nodes, 0));
    setenv("REDLOCK_NODES", address, 1);
    const char *ca = cluster_tls_path(nodes, CLUSTER_TLS_CA);
    const char *client = cluster_tls_path(nodes, CLUSTER_TLS_CLIENT);
    expect(0, "redlock run --tls-ca '%s' --tls-cert '%s' job true", ca, client);
    expect(0, "openssl x509 -in '%s' >own.crt && openssl pkey -in '%s' >own.key", client, client);
    expect(0, "redlock run --tls-ca '%s' --tls-cert own.crt --tls-key own.key job true", ca);
    expect(0, "REDLOCK_TLS_CERT=own.crt redlock run --tls-ca '%s' --tls-key own.key job true", ca);
    assert_contains(expect(69, "redlock run --tls-cert '%s' job true", client)->err, "certificate");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cli_test(a_flag_overrides_its_variable),
        cli_test(a_library_warning_goes_to_stderr),
        cli_test(silent_nodes_give_no_quorum),
        cli_test_with(credentials_come_from_a_file_or_the_environment, &with_password),
        cli_test_with(tls_flags_reach_the_connection, &with_tls),
    };
    fixture_filter(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
