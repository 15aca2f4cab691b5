#include "load/work.h"
#include "base/thread.h"

#include <laneway/clock.h>
#include <laneway/memory.h>
#include <laneway/park.h>

#include <errno.h>
#include <math.h>
#include <sys/prctl.h>
#include <time.h>

enum { READS_PER_TASK = 16, LONGEST_TAIL = 1000 };

/* Reading a thread's CPU time is a system call, which would be a large part of a shorter task. */
#define SHORTEST_METERED_NS LW_US(50)

/* Less time than this off the CPU cannot be slept: two context switches take as long. */
#define SHORTEST_SLEEP_NS LW_US(5)

/* A thread that is later than this has waited for a CPU, which is no part of sleeping. */
#define MOST_OVERSLEEP_NS 200000.0

enum { SLEEPERS_INERTIA = 16, SLEEPS_FOR_A_METERING = 16 };

static size_t word_count(const struct lw_workload *work)
{
    return work->size / sizeof *work->words + 1;
}

bool lw_workload_open(struct lw_workload *work, lw_work kind, uint64_t size)
{
    *work = (struct lw_workload){kind, size, (double)size / lw_ns_per_tick(), NULL};
    if (kind != LW_WORK_MEMORY)
        return true;
    work->words = lw_pages_alloc(word_count(work) * sizeof *work->words);
    uint64_t random = 0;
    for (size_t i = 0; work->words && i < word_count(work); i++)
        work->words[i] = lw_load_random(&random);
    return work->words != NULL;
}

void lw_workload_close(struct lw_workload *work)
{
    lw_pages_free(work->words, word_count(work) * sizeof *work->words);
}

/* Unlike lw_spin it does not pause, since it stands for computation. */
static void spin_until(uint64_t tick)
{
    while (lw_ticks() < tick)
        continue;
}

static void spin(double ticks)
{
    spin_until(lw_ticks() + (uint64_t)ticks);
}

static void sleep_for(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / LW_SECONDS(1)), (long)(ns % LW_SECONDS(1))};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

/* Each address depends on the word before, so the misses cannot overlap. */
static void chase(const struct lw_workload *work, uint64_t *random)
{
    for (int read = 0; read < READS_PER_TASK; read++) {
        size_t at = lw_load_random(random) % word_count(work);
        *random += work->words[at];
    }
}

/* A Pareto distribution of shape 1.5 has a mean of three times its least value. */
static double tail_factor(uint64_t *random)
{
    return fmin(pow(lw_load_uniform(random), -1 / 1.5) / 3, LONGEST_TAIL);
}

void lw_workload_do(const struct lw_workload *work, uint64_t *random)
{
    switch (work->kind) {
    case LW_WORK_EMPTY:
        break;
    case LW_WORK_SPIN:
        spin(work->ticks);
        break;
    case LW_WORK_SLEEP:
        sleep_for(work->size);
        break;
    case LW_WORK_MEMORY:
        chase(work, random);
        break;
    case LW_WORK_TAIL:
        spin(work->ticks * tail_factor(random));
        break;
    }
}

/* Each error is taken off the sleeps that follow, so they add up to what was asked. To aim at the
 * median instead would add the tail of late ones, which a recorded time has in it already. */
void lw_sleep_about(uint64_t ns, struct lw_sleeper *sleeper, LW_ATOMIC(uint32_t) *word,
                    uint32_t expected)
{
    uint64_t began = lw_now();
    uint64_t asked = (uint64_t)fmax((double)ns - sleeper->oversleep_ns, (double)ns / 2);
    /* Should these fail, the estimate takes in the kernel's slack of 50 us. */
    int slack = prctl(PR_GET_TIMERSLACK);
    (void)prctl(PR_SET_TIMERSLACK, 1UL);
    if (word)
        lw_park(word, expected, began + asked);
    else
        sleep_for(asked);
    (void)prctl(PR_SET_TIMERSLACK, (unsigned long)(slack > 0 ? slack : 0));

    double late_ns = (double)(lw_now() - began) - (double)asked - sleeper->oversleep_ns;
    double estimate = sleeper->oversleep_ns + fmin(late_ns, MOST_OVERSLEEP_NS) / SLEEPERS_INERTIA;
    sleeper->oversleep_ns = fmax(fmin(estimate, MOST_OVERSLEEP_NS), 0);
}

/* By the thread's own clock, or tasks that share a CPU would all advance at its full speed. */
static void use_cpu_until(uint64_t enough, double ticks_per_ns)
{
    for (uint64_t used; (used = lw_thread_cpu_ns()) < enough;)
        spin((double)(enough - used) * ticks_per_ns);
}

static void rest_until(uint64_t end, double ticks_per_ns, struct lw_sleeper *sleeper)
{
    uint64_t now = lw_ticks();
    uint64_t left_ns = now < end ? (uint64_t)((double)(end - now) / ticks_per_ns) : 0;
    if (left_ns < SHORTEST_SLEEP_NS) {
        spin_until(end);
        return;
    }
    uint64_t used = sleeper->sleeps++ % SLEEPS_FOR_A_METERING ? 0 : lw_thread_cpu_ns();
    lw_sleep_about(left_ns, sleeper, NULL, 0);
    if (used)
        sleeper->cpu_ns +=
            ((double)(lw_thread_cpu_ns() - used) - sleeper->cpu_ns) / (sleeper->cpu_ns > 0 ? 4 : 1);
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void lw_work_on_cue(struct lw_cue *cue, uint64_t until_ns, double ticks_per_ns,
                    struct lw_sleeper *sleeper)
{
    if (!cue->started) {
        cue->started = lw_ticks();
        /* Going to sleep and waking up are part of the CPU time that the task is to use. */
        if (cue->run_ns >= cue->cpu_ns + SHORTEST_SLEEP_NS)
            cue->cpu_ns -= lesser(cue->cpu_ns, (uint64_t)sleeper->cpu_ns);
        if (cue->cpu_ns >= SHORTEST_METERED_NS)
            cue->started_cpu_ns = lw_thread_cpu_ns();
    }
    uint64_t cpu_ns = lesser(cue->cpu_ns, until_ns);
    if (cpu_ns >= SHORTEST_METERED_NS)
        use_cpu_until(cue->started_cpu_ns + cpu_ns, ticks_per_ns);
    else
        spin_until(cue->started + (uint64_t)((double)cpu_ns * ticks_per_ns));
    rest_until(cue->started + (uint64_t)((double)lesser(cue->run_ns, until_ns) * ticks_per_ns),
               ticks_per_ns, sleeper);
}
