#include "base/report.h"
#include "base/thread.h"

#include <laneway/clock.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A pipe with no reader must not end the program, nor leave it a signal that it did not cause. */
static void write_without_sigpipe(const struct iovec *parts, int count)
{
    sigset_t only_sigpipe;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&only_sigpipe);
    sigaddset(&only_sigpipe, SIGPIPE);
    if (sigpending(&pending) != 0 || pthread_sigmask(SIG_BLOCK, &only_sigpipe, &before) != 0)
        return;
    ssize_t written;
    do
        written = writev(STDERR_FILENO, parts, count);
    while (written < 0 && errno == EINTR);
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        (void)sigtimedwait(&only_sigpipe, NULL, &(struct timespec){0});
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Not through stdio: the stream may be closed, locked or wide, and its state is the host's. */
static void print_to_stderr(lw_log_level level, const char *message, void *arg)
{
    (void)arg;
    char *label = level == LW_LOG_ERROR ? "laneway: error: " : "laneway: warning: ";
    const struct iovec parts[] = {
        {label, strlen(label)}, {(char *)message, strlen(message)}, {"\n", 1}};
    write_without_sigpipe(parts, sizeof parts / sizeof *parts);
}

static pthread_rwlock_t sink_lock = PTHREAD_RWLOCK_INITIALIZER;
static unsigned sink_lock_generation;
static lw_log_fn sink = print_to_stderr;
static void *sink_arg;

/* A thread that was logging at the fork does not exist in the child. */
static void unlock_in_child(void)
{
    sink_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    sink_lock_generation++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, unlock_in_child);
}

void lw_log_set(lw_log_fn new_sink, void *arg)
{
    if (pthread_rwlock_wrlock(&sink_lock) != 0)
        return;
    sink = new_sink ? new_sink : print_to_stderr;
    sink_arg = arg;
    pthread_rwlock_unlock(&sink_lock);
}

/* If the sink itself forked, the child's lock is a new one that we do not hold. */
static void leave_sink(const unsigned *generation)
{
    if (*generation == sink_lock_generation)
        pthread_rwlock_unlock(&sink_lock);
}

void lw_log(lw_log_level level, const char *format, ...)
{
    LW_NO_CANCEL_IN_SCOPE;
    char message[8192];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    if (pthread_rwlock_rdlock(&sink_lock) != 0)
        return;
    __attribute__((cleanup(leave_sink), unused)) const unsigned generation = sink_lock_generation;
    sink(level, message, sink_arg);
}

bool lw_log_limit_allows(struct lw_log_limit *limit, uint64_t *withheld)
{
    uint64_t now = lw_now();
    uint64_t quiet_until = lw_load(&limit->quiet_until, LW_RELAXED);
    if (now < quiet_until ||
        !lw_cas(&limit->quiet_until, &quiet_until, now + LW_SECONDS(1), LW_RELAXED, LW_RELAXED)) {
        lw_fetch_add(&limit->withheld, 1, LW_RELAXED);
        return false;
    }
    *withheld = lw_exchange(&limit->withheld, 0, LW_RELAXED);
    return true;
}

lw_status lw_error_set(lw_error *error, lw_status status, const char *format, ...)
{
    if (!error)
        return status;
    va_list args;
    va_start(args, format);
    error->status = status;
    (void)vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    return status;
}
