#include "frame/trial.h"

#include <laneway/clock.h>

#include <errno.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAP_NS LW_MS(250)

static bool suspended;

struct exchange {
    bool returned, succeeded;
    lw_error error;
    alignas(128) unsigned char data[];
};

const char *trial_end_name(enum trial_end end)
{
    static const char *const names[] = {"ok", "failed", "crashed", "hung", "interrupted"};
    return names[end];
}

/* One that is ignored, as under nohup, stays so. */
static sigset_t interrupts(void)
{
    static const int candidates[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct sigaction action;
        if (sigaction(candidates[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, candidates[i]);
    }
    return set;
}

void interrupts_hold(bool held)
{
    sigset_t set = interrupts();
    (void)sigprocmask(held ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

/* The child keeps interrupts blocked: the parent alone decides what a Ctrl-C means. */
static _Noreturn void be_the_child(bool (*body)(void *, lw_error *), struct exchange *exchange,
                                   pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
        exchange->succeeded = body(exchange->data, &exchange->error);
        exchange->returned = true;
    }
    (void)fflush(NULL);
    _exit(0);
}

/* Unlike lw_now(), it runs while the machine sleeps. */
static uint64_t boot_ns(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_BOOTTIME, &now);
    return LW_SECONDS((uint64_t)now.tv_sec) + (uint64_t)now.tv_nsec;
}

/* TRIAL_OK means only that the child has ended by itself. The wait is made of naps, since a freezer
 * sends no signal: it shows only as a nap that ends far too late. */
static enum trial_end wait_for(pid_t child, const sigset_t *signals, uint64_t left_ns, int *status)
{
    enum trial_end end = TRIAL_HUNG;
    bool stopped = false;
    for (uint64_t before = boot_ns(); left_ns && end == TRIAL_HUNG;) {
        uint64_t nap_ns = left_ns < NAP_NS ? left_ns : NAP_NS;
        int received = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = (long)nap_ns});
        uint64_t now = boot_ns(), slept_ns = now - before;
        before = now;
        suspended |= received == SIGCONT || slept_ns > nap_ns + NAP_NS;
        left_ns -= stopped ? 0 : slept_ns < nap_ns ? slept_ns : nap_ns;
        if (received > 0 && received != SIGCHLD && received != SIGCONT) {
            end = TRIAL_INTERRUPTED;
        } else if (waitpid(child, status, WNOHANG | WUNTRACED | WCONTINUED) == child) {
            stopped = WIFSTOPPED(*status);
            if (!stopped && !WIFCONTINUED(*status))
                return TRIAL_OK;
            suspended = true;
        }
    }
    (void)kill(child, SIGKILL);
    (void)waitpid(child, status, 0);
    return end;
}

static enum trial_end judge(const struct exchange *exchange, int status, lw_error *error)
{
    if (WIFSIGNALED(status)) {
        failure(error, "%s (signal %d)", strsignal(WTERMSIG(status)), WTERMSIG(status));
        return TRIAL_CRASHED;
    }
    if (!exchange->returned || WEXITSTATUS(status)) {
        failure(error, "the process exited with status %d", WEXITSTATUS(status));
        return TRIAL_CRASHED;
    }
    *error = exchange->error;
    return exchange->succeeded ? TRIAL_OK : TRIAL_FAILED;
}

enum trial_end trial_run(bool (*body)(void *data, lw_error *error), void *data, size_t size,
                         uint64_t time_limit_ns, lw_error *error)
{
    struct exchange *exchange = mmap(NULL, sizeof *exchange + size, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    exchange = must(exchange == MAP_FAILED ? NULL : exchange);
    if (size)
        memcpy(exchange->data, data, size);

    sigset_t signals = interrupts();
    sigset_t before;
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    suspended = false;
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to collect */
    (void)sigprocmask(SIG_BLOCK, &signals, &before);
    (void)fflush(NULL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        be_the_child(body, exchange, parent);

    int status = 0;
    enum trial_end end =
        child < 0 ? TRIAL_FAILED : wait_for(child, &signals, time_limit_ns, &status);
    if (end == TRIAL_FAILED)
        failure(error, "cannot start a process: %s", strerror(errno));
    else if (end == TRIAL_HUNG)
        failure(error, "not finished within the time limit of %g s", (double)time_limit_ns / 1e9);
    else if (end == TRIAL_INTERRUPTED)
        failure(error, "interrupted");
    else
        end = judge(exchange, status, error);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    if (size)
        memcpy(data, exchange->data, size);
    (void)munmap(exchange, sizeof *exchange + size);
    return end;
}

bool trial_was_suspended(void)
{
    return suspended;
}

void *grown_apart(void *array, size_t count, size_t size)
{
    if (count & (count + 1))
        return must(array);
    size_t bytes = (2 * count + 1) * size;
    void *larger = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    larger = must(larger == MAP_FAILED ? NULL : larger);
    (void)madvise(larger, bytes, MADV_DONTFORK);
    if (count)
        memcpy(larger, array, count * size);
    free_apart(array, count, size);
    return larger;
}

void free_apart(void *array, size_t count, size_t size)
{
    size_t room = 0;
    while (room < count)
        room = 2 * room + 1;
    if (room)
        (void)munmap(array, room * size);
}
