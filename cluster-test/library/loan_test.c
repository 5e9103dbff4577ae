/* A blocking acquire on an idle client talks to the nodes from the caller's thread. The caller must
 * not be able to tell. */
#include "world.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local int sends_here;
static _Thread_local void (*before_send)(void);

/* It replaces the C library's for the whole process. */
ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    void (*hook)(void) = before_send;
    before_send = NULL;
    if (hook != NULL) {
        hook();
    }
    sends_here++;
    return syscall(SYS_sendto, fd, buf, n, flags, NULL, 0);
}

static struct {
    redlock_client *client;
    redlock_lock *lock;
    redlock_status status;
    pthread_t caller;
    int errno_after;
    int sends_in_handler;
    atomic_int callbacks;
    atomic_int callbacks_on_caller;
    struct worker *closer;
} seen;

static void use_client(redlock_client *client)
{
    if (uv_version() < 0x012c02) {
        skip();
    }
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    seen.client = client;
    seen.lock = NULL;
    seen.caller = pthread_self();
    seen.callbacks = seen.callbacks_on_caller = seen.sends_in_handler = 0;
}

/* Whether this thread did the sending. The loop is not on offer while its own thread is awake. */
static bool acquire_on_loan(const redlock_options *options, void (*hook)(void))
{
    redlock_release(seen.lock, NULL);
    wait_sleep_ms(2);
    int sends = sends_here;
    before_send = hook;
    errno = EDOM;
    seen.status = redlock_acquire(seen.client, "a", options, &seen.lock, NULL);
    seen.errno_after = errno;
    before_send = NULL;
    return sends_here > sends;
}

static void count_callback(void)
{
    seen.callbacks_on_caller += pthread_equal(pthread_self(), seen.caller) != 0;
    seen.callbacks++;
}

static void client_with_a_lock_keeps_its_loop(void)
{
    use_client(join()->client);
    assert_eventually(acquire_on_loan(NULL, NULL));
    assert_ok(seen.status);
    int sends = sends_here;
    for (int i = 0; i < 20; i++) {
        wait_sleep_ms(2);
        redlock_lock *second = NULL;
        assert_ok(redlock_acquire(seen.client, "b", NULL, &second, &world.error));
        assert_ok(redlock_release(second, &world.error));
    }
    assert_int_equal(sends_here, sends);
    assert_ok(redlock_release(seen.lock, &world.error));
}

static void client_with_a_waiter_keeps_its_loop(void)
{
    hold(join(), "b", NULL);
    struct user *user = join();
    use_client(user->client);
    begin(user, "b", WAITING);
    assert_eventually(metrics(user)->requests_pending == 1);
    for (int i = 0; i < 20; i++) {
        assert_false(acquire_on_loan(NULL, NULL));
        assert_ok(seen.status);
    }
    assert_ok(redlock_release(seen.lock, &world.error));
}

static void count_loss(redlock_lock *lock, const redlock_error *why, void *data)
{
    (void)lock;
    (void)why;
    (void)data;
    count_callback();
}

/* With one node and no ping due, nothing else wakes the client's thread, once the first loss has
 * outlasted the timers of its start. */
static void clients_thread_learns_of_the_borrowers_timers(void)
{
    redlock_config_set_timeout_ms(world.config, NEVER_MS);
    const char *nodes = cluster_nodes(world.cluster);
    use_client(open_user(text("%.*s", (int)strcspn(nodes, ", "), nodes))->client);
    const redlock_options *fixed =
        OPTIONS(.ttl_ms = SHORT_TTL_MS, .no_renew = true, .on_lost = count_loss);
    for (int losses = 1; losses <= 2; losses++) {
        assert_eventually(acquire_on_loan(fixed, NULL) && seen.status == REDLOCK_OK);
        seen.callbacks = 0;
        assert_eventually(seen.callbacks == 1);
    }
    assert_int_equal(seen.callbacks_on_caller, 0);
    assert_status(redlock_release(seen.lock, NULL), REDLOCK_LOST);
}

static void count_ttl_warning(redlock_log_level level, const char *message, void *data)
{
    (void)data;
    if (level == REDLOCK_LOG_WARNING && strstr(message, "quarantine") != NULL) {
        count_callback();
    }
}

static void log_line_comes_on_the_clients_thread_before_the_call_returns(void)
{
    join();
    redlock_config_set_log(world.config, count_ttl_warning, NULL);
    bool lent = false;
    /* A client gives this warning only once. */
    for (int tries = 0; tries < 50 && !lent; tries++) {
        redlock_client *client = NULL;
        assert_ok(redlock_open(cluster_nodes(world.cluster), world.config, &client, &world.error));
        use_client(client);
        acquire_on_loan(NULL, NULL);
        lent = acquire_on_loan(OPTIONS(.ttl_ms = 3600000), NULL);
        int callbacks = seen.callbacks;
        redlock_release(seen.lock, NULL);
        redlock_close(client);
        assert_ok(seen.status);
        assert_int_equal(callbacks, 1);
        assert_int_equal(seen.callbacks_on_caller, 0);
    }
    assert_true(lent);
}

static void acquire_in_handler(int number)
{
    (void)number;
    int sends = sends_here;
    redlock_lock *lock = NULL;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): not promised, but programs do it */
    seen.callbacks += redlock_acquire(seen.client, "b", NULL, &lock, NULL) == REDLOCK_OK;
    redlock_release(lock, NULL);
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
    seen.sends_in_handler += sends_here - sends;
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void signal_waits_for_the_loan_to_end(void)
{
    use_client(join()->client);
    signal(SIGUSR1, acquire_in_handler);
    assert_eventually(acquire_on_loan(NULL, raise_signal));
    signal(SIGUSR1, SIG_DFL);
    assert_ok(seen.status);
    assert_int_equal(seen.callbacks, 1);
    assert_ok(redlock_release(seen.lock, &world.error));
}

static void signal_handler_does_not_borrow(void)
{
    use_client(join()->client);
    signal(SIGUSR1, acquire_in_handler);
    for (int i = 0; i < 20; i++) {
        wait_sleep_ms(2);
        raise_signal();
    }
    signal(SIGUSR1, SIG_DFL);
    assert_int_equal(seen.callbacks, 20);
    assert_int_equal(seen.sends_in_handler, 0);
}

static void errno_is_kept(void)
{
    use_client(join()->client);
    for (int i = 0; i < 20; i++) {
        assert_eventually(acquire_on_loan(NULL, NULL));
        assert_int_equal(seen.errno_after, EDOM);
    }
    assert_ok(redlock_release(seen.lock, &world.error));
}

static void freeze_all(void)
{
    freeze_nodes(ALL_NODES);
}

static void borrower_that_gets_no_answer_ends_at_the_timeout(void)
{
    redlock_config_set_timeout_ms(world.config, 400);
    use_client(join()->client);
    assert_eventually(acquire_on_loan(NULL, freeze_all));
    assert_status(seen.status, REDLOCK_NO_QUORUM);
}

static void close_client(void *user)
{
    close_user(user);
}

static struct user *closing_user;

static void freeze_and_close(void)
{
    freeze_nodes(ALL_NODES);
    worker_post(seen.closer, close_client, closing_user);
}

static void close_cancels_a_borrower(void)
{
    redlock_config_set_timeout_ms(world.config, 1500);
    closing_user = join();
    use_client(closing_user->client);
    seen.closer = worker_start();
    assert_eventually(acquire_on_loan(NULL, freeze_and_close));
    worker_stop(seen.closer);
    assert_status(seen.status, REDLOCK_CANCELLED);
}

static void *acquire_and_tell(void *lent)
{
    *(bool *)lent = acquire_on_loan(NULL, NULL);
    return NULL;
}

/* Without their scripts, the nodes make the borrower load them and probe. */
static bool borrow_on_the_smallest_stack(void)
{
    on_nodes(ALL_NODES, "SCRIPT FLUSH");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN), 0);
    pthread_t thread;
    bool lent = false;
    assert_int_equal(pthread_create(&thread, &attributes, acquire_and_tell, &lent), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return lent;
}

static void smallest_stack_is_enough_to_borrow(void)
{
    use_client(join()->client);
    assert_eventually(borrow_on_the_smallest_stack());
    assert_ok(seen.status);
    assert_ok(redlock_release(seen.lock, &world.error));
    seen.lock = NULL;
    hold(join(), "a", WAITING);
    assert_eventually(borrow_on_the_smallest_stack());
    assert_status(seen.status, REDLOCK_BUSY);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        TEST(client_with_a_lock_keeps_its_loop, BLOCKING),
        TEST(client_with_a_waiter_keeps_its_loop, BLOCKING),
        TEST(clients_thread_learns_of_the_borrowers_timers, BLOCKING),
        TEST(log_line_comes_on_the_clients_thread_before_the_call_returns, BLOCKING),
        TEST(signal_waits_for_the_loan_to_end, BLOCKING),
        TEST(signal_handler_does_not_borrow, BLOCKING),
        TEST(errno_is_kept, BLOCKING),
        TEST(borrower_that_gets_no_answer_ends_at_the_timeout, BLOCKING),
        TEST(close_cancels_a_borrower, BLOCKING),
        TEST(smallest_stack_is_enough_to_borrow, BLOCKING),
    };
    return run_variants(tests, COUNT(tests), argc, argv);
}
