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

#define OVERSLEEP_STEP_NS 250
#define MOST_OVERSLEEP_NS LW_US(100)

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

/* The estimate steps toward each sample, and so settles on their median: a thread that once had to
 * wait long for a CPU does not cut its later sleeps short. */
void lw_sleep_about(uint64_t ns, uint64_t *oversleep_ns, LW_ATOMIC(uint32_t) *word,
                    uint32_t expected)
{
    uint64_t began = lw_now();
    uint64_t asked = ns > 2 * *oversleep_ns ? ns - *oversleep_ns : ns / 2;
    /* Should these fail, the estimate takes in the kernel's slack of 50 us. */
    int slack = prctl(PR_GET_TIMERSLACK);
    (void)prctl(PR_SET_TIMERSLACK, 1UL);
    if (word)
        lw_park(word, expected, began + asked);
    else
        sleep_for(asked);
    uint64_t slept = lw_now() - began;
    (void)prctl(PR_SET_TIMERSLACK, (unsigned long)(slack > 0 ? slack : 0));

    uint64_t step = OVERSLEEP_STEP_NS + *oversleep_ns / 16;
    if (slept > asked + *oversleep_ns)
        *oversleep_ns += *oversleep_ns < MOST_OVERSLEEP_NS ? step : 0;
    else
        *oversleep_ns -= step < *oversleep_ns ? step : *oversleep_ns;
}

/* By the thread's own clock, or tasks that share a CPU would all advance at its full speed. */
static void use_cpu(uint64_t ns, double ticks_per_ns)
{
    uint64_t used = lw_thread_cpu_ns();
    for (uint64_t enough = used + ns; used < enough; used = lw_thread_cpu_ns())
        spin((double)(enough - used) * ticks_per_ns);
}

void lw_work_as_scripted(uint64_t start, uint64_t cpu_ns, uint64_t run_ns, double ticks_per_ns,
                         uint64_t *oversleep_ns)
{
    if (cpu_ns >= SHORTEST_METERED_NS)
        use_cpu(cpu_ns, ticks_per_ns);
    else
        spin_until(start + (uint64_t)((double)cpu_ns * ticks_per_ns));
    uint64_t end = start + (uint64_t)((double)run_ns * ticks_per_ns);
    uint64_t now = lw_ticks();
    uint64_t left_ns = now < end ? (uint64_t)((double)(end - now) / ticks_per_ns) : 0;
    if (left_ns >= SHORTEST_SLEEP_NS)
        lw_sleep_about(left_ns, oversleep_ns, NULL, 0);
    else
        spin_until(end);
}
