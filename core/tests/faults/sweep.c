#include "faults.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOTHING_LEFT_TO_REFUSE = 42, MOST_DESCRIPTORS = 128, HANG_SECONDS = 100 };

static uint64_t to_grant, to_refuse;

void begin_faults(void)
{
    plan_refusals(to_grant, to_refuse);
}

void end_faults(void)
{
    plan_refusals(0, 0);
}

bool check_survived(int status, const char *file, int line)
{
    if (status != LW_NO_MEMORY || refusals_so_far() == 0)
        check_status(status, LW_OK, file, line);
    return status == LW_OK;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* On a thread of its own, whose end releases what the library keeps for each thread. */
static void *play(void *scenario)
{
    (*(void (**)(void))scenario)();
    end_faults();
    return NULL;
}

static int run_once(void (*scenario)(void))
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(HANG_SECONDS);
    note_for_failure("granted %" PRIu64 " requests, then refused %s", to_grant,
                     to_refuse == 1 ? "one" : "the rest");
    struct holdings before = holdings();
    int descriptors = open_descriptors();
    join_thread(start_thread(play, &scenario));
    assert_int_equal(holdings().threads, before.threads);
    assert_int_equal(open_descriptors(), descriptors);
    assert_int_equal(holdings().bytes, before.bytes);
    return refusals_so_far() ? EXIT_SUCCESS : NOTHING_LEFT_TO_REFUSE;
}

static bool had_something_to_refuse(void (*scenario)(void))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(run_once(scenario));
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_LEFT_TO_REFUSE)
        return false;
    if (status != 0)
        fail_msg("wait status %d after %" PRIu64 " requests were granted", status, to_grant);
    return true;
}

static void sweep_refusing(void (*scenario)(void), uint64_t length)
{
    to_refuse = length;
    for (to_grant = 0; had_something_to_refuse(scenario);)
        to_grant++;
    assert_true(to_grant > 0);
}

void sweep_singly(void (*scenario)(void))
{
    sweep_refusing(scenario, 1);
}

void sweep(void (*scenario)(void))
{
    sweep_singly(scenario);
    if (!INSTRUMENTED || long_run())
        sweep_refusing(scenario, UINT32_MAX);
}
