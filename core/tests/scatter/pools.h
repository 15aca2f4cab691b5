/* What the scatter-gather tests share. */
#ifndef LW_TESTS_SCATTER_POOLS_H
#define LW_TESTS_SCATTER_POOLS_H

#include "support.h"

#include <stdlib.h>

#define ALWAYS (&(const lw_split){.threshold = 1})
#define ONE_BY_ONE (&(const lw_split){.threshold = 1, .batch = 1})

static inline lw_scatter *open_pool(unsigned threads)
{
    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = threads}, NULL);
    assert_non_null(pool);
    return pool;
}

/* Counts visits with plain writes, so that ThreadSanitizer checks the engine's ordering too. */
struct visits {
    size_t start, count, longest; /* longest: of a range, or 0 */
    unsigned char times[];
};

static inline void visit_range(size_t from, size_t to, void *arg)
{
    struct visits *visits = arg;
    assert_true(visits->start <= from && from < to && to - visits->start <= visits->count);
    assert_true(visits->longest == 0 || to - from <= visits->longest);
    for (size_t i = from; i < to; i++)
        visits->times[i - visits->start]++;
}

/* Checks that a loop visits each index once, and frees its data as soon as it returns. */
static inline void check_loop(lw_scatter *pool, size_t start, size_t count, const lw_split *split)
{
    struct visits *visits = calloc(1, sizeof *visits + count);
    assert_non_null(visits);
    *visits = (struct visits){start, count, split ? split->batch : 0};
    assert_ok(lw_scatter_for(pool, start, count, visit_range, visits, split));
    size_t right = 0;
    while (right < count && visits->times[right] == 1)
        right++;
    assert_int_equal(right, count);
    free(visits);
}

/* Returns only once that many threads are inside it at the same time. */
struct meeting {
    uint32_t expected;
    counter arrived;
};

static inline void meet(struct meeting *meeting)
{
    count_up(&meeting->arrived);
    EVENTUALLY(count_of(&meeting->arrived) >= meeting->expected);
}

static inline void meet_in_range(size_t from, size_t to, void *meeting)
{
    (void)from;
    (void)to;
    meet(meeting);
}

static inline void check_all_threads_take_part(lw_scatter *pool)
{
    struct meeting meeting = {lw_scatter_threads(pool), 0};
    assert_ok(lw_scatter_for(pool, 0, meeting.expected, meet_in_range, &meeting, ONE_BY_ONE));
    assert_int_equal(count_of(&meeting.arrived), meeting.expected);
}

static inline void meet_in_fork(void *meeting)
{
    meet(meeting);
}

static inline void check_a_fork_is_taken(lw_scatter *pool)
{
    struct meeting meeting = {2, 0};
    assert_ok(lw_scatter_join(pool, meet_in_fork, &meeting, meet_in_fork, &meeting));
}

/* Runs a function on a thread other than this one: as the b of a join whose a waits for it to
 * begin.
 */
struct handed_over {
    lw_run_fn run;
    void *arg;
    counter has_begun;
};

static inline void await_beginning(void *work)
{
    EVENTUALLY(count_of(&((struct handed_over *)work)->has_begun));
}

static inline void begin_and_run(void *arg)
{
    struct handed_over *work = arg;
    count_up(&work->has_begun);
    work->run(work->arg);
}

static inline lw_status hand_over(lw_scatter *pool, lw_run_fn run, void *arg)
{
    struct handed_over work = {run, arg, 0};
    return lw_scatter_join(pool, await_beginning, &work, begin_and_run, &work);
}

/* The sum of the numbers from `from` below `to`, by a join for each. Plain writes, for the
 * sanitizer. */
struct range_sum {
    lw_scatter *pool;
    size_t from, to, sum;
};

static inline void sum_by_halves(void *arg)
{
    struct range_sum *range = arg;
    if (range->to - range->from == 1) {
        range->sum = range->from;
        return;
    }
    size_t middle = range->from + (range->to - range->from) / 2;
    struct range_sum low = {range->pool, range->from, middle, 0};
    struct range_sum high = {range->pool, middle, range->to, 0};
    assert_ok(lw_scatter_join(range->pool, sum_by_halves, &low, sum_by_halves, &high));
    range->sum = low.sum + high.sum;
}

static inline void check_joins(lw_scatter *pool, size_t count)
{
    struct range_sum all = {pool, 0, count, 0};
    sum_by_halves(&all);
    assert_int_equal(all.sum, count * (count - 1) / 2);
}

/* arg points to the thread that it must run on. */
static inline void insist_on_thread(size_t from, size_t to, void *thread)
{
    (void)from;
    (void)to;
    assert_true(pthread_equal(pthread_self(), *(pthread_t *)thread));
    sleep_for(LW_US(100));
}

static inline void check_runs_inline(lw_scatter *pool, size_t threshold)
{
    pthread_t self = pthread_self();
    assert_ok(lw_scatter_for(pool, 0, 20, insist_on_thread, &self, &(lw_split){threshold, 1}));
}

#endif
