/* The standard streams and descriptors, in whatever state the host keeps them. */
#include "support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static void cause_a_warning(void)
{
    lw_config_free(make_config("lanes: {io: {threads: 0}}"));
}

/* Returns the pipe's other end. */
static int log_into_a_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    assert_int_equal(close(ends[1]), 0);
    lw_log_set(NULL, NULL);
    return ends[0];
}

static void assert_warning_in(int pipe)
{
    char text[512] = "";
    ssize_t length = read(pipe, text, sizeof text - 1);
    assert_true(length > 0 && text[length - 1] == '\n');
    assert_ptr_equal(strstr(text, "laneway: warning: "), text);
}

static bool sigpipe_is_pending(void)
{
    sigset_t pending;
    assert_int_equal(sigpending(&pending), 0);
    return sigismember(&pending, SIGPIPE);
}

TEST(a_warning_into_a_broken_pipe_neither_kills_nor_signals)
{
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    assert_int_equal(close(log_into_a_pipe()), 0);
    cause_a_warning();
    assert_false(ferror(stderr));

    sigset_t sigpipe;
    sigset_t before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    assert_int_equal(pthread_sigmask(SIG_BLOCK, &sigpipe, &before), 0);
    assert_false(sigismember(&before, SIGPIPE));
    cause_a_warning();
    assert_false(sigpipe_is_pending());

    assert_int_equal(raise(SIGPIPE), 0);
    cause_a_warning();
    assert_true(sigpipe_is_pending());
}

TEST(a_warning_leaves_the_stream_free_to_be_wide_and_still_arrives)
{
    int pipe = log_into_a_pipe();
    int orientation = fwide(stderr, 0);
    cause_a_warning();
    assert_warning_in(pipe);
    assert_int_equal(fwide(stderr, 0), orientation);
    (void)fwide(stderr, 1);
    cause_a_warning();
    assert_warning_in(pipe);
}

static void *warn_once(void *unused)
{
    cause_a_warning();
    return unused;
}

TEST(a_warning_does_not_wait_for_the_streams_lock)
{
    int pipe = log_into_a_pipe();
    flockfile(stderr);
    join_thread(start_thread(warn_once, NULL));
    funlockfile(stderr);
    assert_warning_in(pipe);
}

TEST(the_main_lanes_descriptor_is_no_standard_stream_and_does_not_survive_exec)
{
    int kept = dup(STDERR_FILENO);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        (void)close(fd);
    lw_runtime *runtime = open_runtime(make_config("lanes: {work: {pin: true}}"));
    int fd = lw_main_fd(runtime);
    bool all_still_closed = fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0;
    assert_int_equal(dup2(kept, STDERR_FILENO), STDERR_FILENO);
    assert_true(all_still_closed && fd > STDERR_FILENO);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    close_runtime(runtime, LW_OK);
    assert_true(fcntl(fd, F_GETFD) < 0);
}
