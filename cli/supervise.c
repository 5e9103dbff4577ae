#include "supervise.h"

#include "exit_codes.h"
#include "guardian.h"
#include "metrics_file.h"
#include "output.h"
#include "platform.h"
#include "signals.h"
#include "terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER INT64_MAX

enum {
    LINGER_MS = 1000,  /* for processes that outlive the command to end by themselves */
    GIVE_UP_MS = 5000, /* after KILL */
    METRICS_PERIOD_MS = 10000
};

struct job {
    const supervise_plan *plan;
    redlock_lock *lock;
    child_process child;
    int wait_status;
    bool ended;
    bool stopped;
    bool asked_to_suspend;
    bool forwarded_interrupt;
    bool signalled;
    bool killed;
    bool lost;
    int64_t started_ms;
    int64_t deadline_ms; /* the group must get KILL by then, unless a renewal moves it */
    int64_t signal_at_ms;
    int64_t kill_at_ms;
    int64_t give_up_at_ms;
};

static redlock_error loss;
static atomic_bool loss_is_known;

void supervise_on_lost(redlock_lock *lock, const redlock_error *why, void *data)
{
    (void)lock;
    (void)data;
    loss = *why;
    loss_is_known = true;
    signals_wake();
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* ---- The deadline ---- */

/* The time that KILL gets to take effect before validity ends. */
static int64_t margin_ms(const supervise_plan *plan)
{
    return plan->lease_ms < 200 ? 10 : least(plan->lease_ms / 20, 1000);
}

/* It never moves back. When the nodes disown the token, as after a forced release, a successor
 * still waits for the old lease, so the command keeps its grace. */
static void update_deadline(struct job *job)
{
    int64_t now_ms = platform_now_ms(); /* first, so that a pause here errs on the early side */
    int64_t deadline_ms = now_ms + redlock_validity_ms(job->lock) - margin_ms(job->plan);
    if (deadline_ms > job->deadline_ms) {
        job->deadline_ms = deadline_ms;
        if (job->child.pid > 0) {
            guardian_watch(job->child.pid, deadline_ms);
        }
    }
}

/* After a slow grant or a pause a renewal is overdue, but has not failed: wait for it. */
static void catch_up(struct job *job)
{
    const supervise_plan *plan = job->plan;
    if (redlock_validity_ms(job->lock) < plan->grace_ms + 2 * margin_ms(plan)) {
        (void)redlock_extend(job->lock, 0, NULL);
    }
    update_deadline(job);
}

static bool lock_is_failing(const struct job *job, int64_t now_ms)
{
    return loss_is_known || now_ms >= job->deadline_ms - job->plan->grace_ms;
}

static void explain_loss(const struct job *job, const char *consequence)
{
    const supervise_plan *plan = job->plan;
    /* Drift and the margin put the last deadline a little short of the maximum hold. */
    int64_t reach_ms = job->deadline_ms - job->started_ms + plan->lease_ms / 4;
    if (loss_is_known) {
        cli_say("%s; %s", loss.message, consequence);
    } else if (plan->max_hold_ms > 0 && reach_ms >= plan->max_hold_ms) {
        cli_say("lock '%s' is about to be lost: its maximum hold of %s is nearly over; %s",
                plan->child.name, cli_duration(plan->max_hold_ms).text, consequence);
    } else {
        cli_say("lock '%s' is about to be lost: it was not renewed in time; %s", plan->child.name,
                consequence);
    }
}

/* ---- Ending the group ---- */

static void signal_group(struct job *job, int number)
{
    kill(-job->child.pid, number);
    if (!job->ended && getpgid(job->child.pid) != job->child.pid) {
        kill(job->child.pid, number); /* it has moved to another group */
    }
    job->stopped = job->stopped && number != SIGCONT;
}

static void ask_to_end(struct job *job, int64_t now_ms)
{
    if (!job->signalled && now_ms < job->deadline_ms) {
        signal_group(job, job->plan->stop_signal);
        signal_group(job, SIGCONT);
    }
    job->signalled = true;
    job->signal_at_ms = NEVER;
    job->kill_at_ms = least(job->kill_at_ms, now_ms + job->plan->grace_ms);
}

/* Signals go out before messages, which can block. */
static void enforce(struct job *job, int64_t now_ms)
{
    bool newly_lost = !job->lost && lock_is_failing(job, now_ms);
    bool overstayed = now_ms >= job->signal_at_ms && !job->signalled;
    if (newly_lost || overstayed) {
        ask_to_end(job, now_ms);
    }
    if (!job->killed && now_ms >= least(job->kill_at_ms, job->deadline_ms)) {
        signal_group(job, SIGKILL);
        job->killed = true;
        job->give_up_at_ms = now_ms + GIVE_UP_MS;
    }
    if (newly_lost) {
        job->lost = true;
        explain_loss(job, "stopping the command");
    } else if (overstayed) {
        cli_say("stopping the processes that the command left behind; "
                "start one with setsid if it should outlive the lock");
    }
}

static bool group_is_gone(const struct job *job)
{
    return job->ended && kill(-job->child.pid, 0) != 0 && errno == ESRCH;
}

/* ---- Job control ---- */

/* Does to us what the terminal did to the child, so that the shell sees the job stop. */
static void follow_stop(struct job *job, int number)
{
    bool wants_terminal = terminal_exists() && (number == SIGTTIN || number == SIGTTOU);
    if (wants_terminal) {
        terminal_note_modes();
        if (terminal_give(job->child.pid)) {
            signal_group(job, SIGCONT);
            return;
        }
    }
    if (job->signalled) {
        return;
    }
    bool had_terminal = terminal_take_back(job->child.pid);
    if (!had_terminal && !wants_terminal && !job->asked_to_suspend) {
        return; /* somebody stopped the child alone, and we go on renewing */
    }
    update_deadline(job);
    cli_say("a suspended job cannot renew '%s': resume it within %s, or it will be killed",
            job->plan->child.name, cli_duration(job->deadline_ms - platform_now_ms()).text);
    bool resumed = signals_submit(wants_terminal ? number : SIGTSTP, !job->asked_to_suspend);
    job->asked_to_suspend = false;
    catch_up(job);
    if (wants_terminal && !resumed) {
        ask_to_end(job, platform_now_ms());
        cli_say("stopping the command: it needs the terminal, and no shell is left to grant it");
    } else if (!lock_is_failing(job, platform_now_ms())) {
        if (had_terminal || terminal_belongs_to_child()) {
            (void)terminal_give(job->child.pid);
        }
        signal_group(job, SIGCONT);
    }
}

static void reap(struct job *job)
{
    int wait_status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED)) > 0) {
        if (pid != job->child.pid) {
            guardian_note_exit(pid, wait_status);
        } else if (WIFSTOPPED(wait_status)) {
            job->stopped = true;
            follow_stop(job, WSTOPSIG(wait_status));
        } else {
            job->ended = true;
            job->wait_status = wait_status;
            job->signal_at_ms = job->signalled ? NEVER : platform_now_ms() + LINGER_MS;
        }
    }
}

static void forward_signals(struct job *job)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        if (signals_take(endings[i])) {
            signal_group(job, endings[i]);
            if (job->stopped) {
                signal_group(job, SIGCONT);
            }
            job->forwarded_interrupt = job->forwarded_interrupt || endings[i] == SIGINT;
        }
    }
    /* These mean something to the command alone, and would kill its own children. */
    static const int requests[] = {SIGUSR1, SIGUSR2, SIGALRM};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        if (signals_take(requests[i]) && !job->ended) {
            kill(job->child.pid, requests[i]);
        }
    }
    if (signals_take(SIGWINCH)) {
        signal_group(job, SIGWINCH);
    }
}

static void handle_job_control(struct job *job)
{
    if (signals_take(SIGCONT)) {
        job->asked_to_suspend = false;
        catch_up(job);
    }
    bool neighbour_reads = signals_take(SIGTTIN);
    bool neighbour_writes = signals_take(SIGTTOU);
    bool suspend = signals_take(SIGTSTP);
    if (neighbour_reads || neighbour_writes) {
        /* Another process of our pipeline was stopped for touching the terminal. */
        if (terminal_take_back(job->child.pid) || terminal_is_ours()) {
            kill(0, SIGCONT);
        } else {
            suspend = true;
        }
    }
    if (suspend) {
        job->asked_to_suspend = true;
        signal_group(job, SIGTSTP);
    }
}

/* ---- The loop ---- */

static int64_t next_look_ms(const struct job *job, int64_t now_ms)
{
    /* Nothing wakes us for a renewal, nor for the end of a process that is not our child. */
    int64_t next_ms = now_ms + (job->ended ? 10 : least(job->plan->lease_ms / 10, 250));
    if (!job->lost) {
        next_ms = least(next_ms, job->deadline_ms - job->plan->grace_ms);
    }
    if (!job->killed) {
        next_ms = least(next_ms, least(job->kill_at_ms, job->deadline_ms));
    }
    return least(next_ms, job->signal_at_ms);
}

/* Returns whether the group is gone. */
static bool watch(struct job *job, redlock_client *client)
{
    int64_t metrics_at_ms = 0;
    for (;;) {
        reap(job);
        if (group_is_gone(job)) {
            return true;
        }
        handle_job_control(job);
        forward_signals(job);
        int64_t now_ms = platform_now_ms();
        update_deadline(job);
        enforce(job, now_ms);
        if (now_ms >= job->give_up_at_ms) {
            return false;
        }
        if (now_ms >= metrics_at_ms && !job->signalled) {
            metrics_file_write(client);
            metrics_at_ms = now_ms + least(job->plan->lease_ms, METRICS_PERIOD_MS);
        }
        signals_wait(next_look_ms(job, now_ms) - platform_now_ms());
    }
}

static supervise_outcome conclude(struct job *job, bool gone)
{
    supervise_outcome outcome = {.survivors = !gone, .lost = job->lost};
    if (guardian_dismiss() && !job->lost) {
        outcome.lost = true;
        cli_say("lock '%s' was lost: it was not renewed while redlock was suspended or stuck, so "
                "the command was killed",
                job->plan->child.name);
    }
    int fatal_signal = WIFSIGNALED(job->wait_status) ? WTERMSIG(job->wait_status) : 0;
    bool had_terminal = terminal_take_back(job->child.pid);
    if (had_terminal && (fatal_signal != 0 || job->killed)) {
        terminal_restore_modes();
    }
    child_finish(&job->child, &job->plan->child);
    if (!gone) {
        cli_say("process group %d survived KILL", (int)job->child.pid);
    }
    if (outcome.lost) {
        outcome.exit_code = CLI_EXIT_LOST;
    } else if (!job->ended) {
        outcome.exit_code = CLI_EXIT_SYSTEM;
    } else if (fatal_signal != 0) {
        outcome.exit_code = CLI_EXIT_SIGNAL_BASE + fatal_signal;
        outcome.interrupted = fatal_signal == SIGINT && (had_terminal || job->forwarded_interrupt);
        outcome.interrupt_bypassed_us = !job->forwarded_interrupt;
    } else {
        outcome.exit_code = WEXITSTATUS(job->wait_status);
    }
    return outcome;
}

supervise_outcome supervise(redlock_client *client, redlock_lock *lock, const supervise_plan *plan)
{
    struct job job = {.plan = plan,
                      .lock = lock,
                      .started_ms = platform_now_ms(),
                      .signal_at_ms = NEVER,
                      .kill_at_ms = NEVER,
                      .give_up_at_ms = NEVER};
    catch_up(&job);
    if (lock_is_failing(&job, platform_now_ms())) {
        explain_loss(&job, "the command was not started");
        return (supervise_outcome){.exit_code = CLI_EXIT_LOST, .lost = true};
    }
    signals_catch_job_control();
    platform_adopt_orphans();
    if (!child_start(&job.child, &plan->child, job.deadline_ms)) {
        return (supervise_outcome){.exit_code = CLI_EXIT_SYSTEM};
    }
    return conclude(&job, watch(&job, client));
}
