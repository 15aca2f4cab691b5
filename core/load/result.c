/* Merging a finished load's records, and checking them against one another. */
#include "base/report.h"
#include "load/state.h"

#include <laneway/clock.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct books {
    uint64_t accepted, accepted_sum;
    uint64_t ran_sum, released, released_sum;
    uint64_t began, ended, late;
};

static const struct lw_tally *first_tally(const struct lw_load_state *load)
{
    return lw_load(&load->tallies, LW_RELAXED);
}

static void add_producer(const struct lw_producer *producer, struct books *books,
                         lw_load_result *result)
{
    books->accepted += lw_load(&producer->accepted, LW_RELAXED);
    books->accepted_sum += producer->accepted_sum;
    books->began = producer->began < books->began ? producer->began : books->began;
    books->ended = producer->ended > books->ended ? producer->ended : books->ended;
    result->offered += producer->offered;
    result->producer_cpu_ns += producer->cpu_ns;
    result->run_up_cpu_ns += producer->run_up_cpu_ns;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        result->levels[level].offered += producer->offered_at[level];
}

static void add_tally(const struct lw_tally *tally, struct books *books, lw_load_result *result)
{
    uint64_t ran = lw_load(&tally->ran, LW_RELAXED);
    uint64_t followers = lw_load(&tally->followers, LW_RELAXED);
    books->accepted += followers;
    books->accepted_sum += tally->followers_sum;
    result->offered += followers;
    result->followers += followers;
    books->ran_sum += tally->ran_sum;
    books->released += lw_load(&tally->released, LW_RELAXED);
    books->released_sum += tally->released_sum;
    books->ended = tally->last_end > books->ended ? tally->last_end : books->ended;
    books->late += tally->late;
    result->completed += ran;
    result->caller_ran += tally->of_producer ? ran : 0;
    result->reordered += tally->reordered;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        result->levels[level].offered += tally->followers_at[level];
        result->levels[level].completed += tally->ran_at[level];
    }
}

static bool merge_times(const struct lw_load_state *load, double ns_per_tick,
                        lw_load_result *result)
{
    lw_histogram *merged = calloc(4, sizeof *merged);
    if (!merged)
        return false;
    lw_histogram *level_wait = &merged[0];
    lw_histogram *wait = &merged[1];
    lw_histogram *run = &merged[2];
    lw_histogram *lag = &merged[3];
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        memset(level_wait, 0, sizeof *level_wait);
        for (const struct lw_tally *tally = first_tally(load); tally; tally = tally->next)
            if (tally->ran_at[level])
                lw_histogram_merge(level_wait, &tally->wait[level]);
        result->levels[level].wait = lw_histogram_percentiles(level_wait, ns_per_tick);
        lw_histogram_merge(wait, level_wait);
    }
    for (const struct lw_tally *tally = first_tally(load); tally; tally = tally->next) {
        lw_histogram_merge(run, &tally->run);
        if (tally->of_producer && load->plan.script)
            lw_histogram_merge(lag, &tally->lag);
    }
    result->lag = lw_histogram_percentiles(lag, ns_per_tick);
    result->wait = lw_histogram_percentiles(wait, ns_per_tick);
    result->run = lw_histogram_percentiles(run, ns_per_tick);
    free(merged);
    return true;
}

static bool balances(const struct lw_load_state *load, const struct books *books, uint64_t ran)
{
    bool all_ran = ran == books->accepted && books->ran_sum == books->accepted_sum;
    if (!load->target.may_discard)
        return all_ran;
    return books->released == books->accepted && books->released_sum == books->accepted_sum &&
           (all_ran || ran < books->accepted);
}

lw_status lw_load_sum_up(const struct lw_load_state *load, lw_load_result *result, lw_error *error)
{
    struct books books = {.began = UINT64_MAX};
    *result = (lw_load_result){.slowest_share = load->slowest_share};
    for (unsigned i = 0; i < load->plan.producers; i++)
        add_producer(&load->producers[i], &books, result);
    for (const struct lw_tally *tally = first_tally(load); tally; tally = tally->next)
        add_tally(tally, &books, result);

    double ns_per_tick = lw_ns_per_tick();
    if (lw_load(&load->untallied, LW_RELAXED) || lw_load(&load->lost_a_follower, LW_RELAXED) ||
        !merge_times(load, ns_per_tick, result))
        return lw_error_set(error, LW_NO_MEMORY, "no memory for the load's records");
    if (!balances(load, &books, result->completed))
        return lw_error_set(error, LW_INVALID,
                            "tasks were repeated: the %" PRIu64 " that ran are not the %" PRIu64
                            " that were accepted",
                            result->completed, books.accepted);
    result->rejected = result->offered - books.accepted;
    result->dropped = books.accepted - result->completed;
    double late_share = books.late ? (double)books.late / (double)result->wait.count : 0;
    result->successes = result->completed - (uint64_t)round((double)result->completed * late_share);
    result->elapsed_ns = (uint64_t)((double)(books.ended - books.began) * ns_per_tick) + 1;
    result->tasks_per_s = (double)result->completed * 1e9 / (double)result->elapsed_ns;
    return LW_OK;
}
