/* A case times one public operation at a given size. Each run has a process to itself, so a case
 * frees nothing unless freeing is what it times, and ends the process when a call goes wrong. */
#ifndef HARNESS_WIDE_H
#define HARNESS_WIDE_H

#include <laneway/laneway.h>

struct wide_case {
    const char *name;
    const char *unit; /* what n counts */
    size_t smallest;  /* n; the case also runs at 10n and 100n */
    void (*run)(size_t n);
    double most_ns, most_bytes; /* targets for each unit at the largest size; 0 for none */
};

/* Each list ends with a NULL name. */
extern const struct wide_case wide_lane_cases[], wide_later_cases[], wide_job_cases[],
    wide_runtime_cases[], wide_loop_cases[], wide_harness_cases[];

/* A case calls each once, around the part to be timed. */
void wide_start(void);
void wide_stop(void);

#define EXPECT(condition) ((condition) ? (void)0 : wide_fail(#condition))
_Noreturn void wide_fail(const char *condition);

/* Zeroed memory that is already resident, and that does not count towards the case's peak. */
void *wide_scratch(size_t count, size_t size);

/* Shared set-up */

/* 0 to count - 1 in a fixed, shuffled order, in scratch memory. */
size_t *wide_shuffled(size_t count);

/* Lanes named lane0, lane1 and so on, all alike. BLOCK waits for as long as it takes. */
lw_config *wide_config(size_t lanes, size_t threads, size_t capacity, lw_policy policy);

struct wide_rig {
    lw_runtime *runtime;
    lw_lane *lane;
};

/* For a case that works with any number of workers: usual, or more under --crowding threads. */
size_t wide_workers(size_t usual);

/* A runtime with one such lane. */
struct wide_rig wide_open(size_t threads, size_t capacity, lw_policy policy);

/* Occupies the only worker of a lane until wide_release. */
void wide_hold(lw_lane *lane);
void wide_release(void);

/* Waits for later, expects that error of it (0 for a value), and unrefs it. */
void wide_finish(lw_later *later, int error);

/* Waits until the lane is idle, and returns its metrics. */
lw_lane_metrics wide_drain(lw_lane *lane);

void wide_nothing(void *arg);
lw_result wide_succeed(void *arg);

#endif
