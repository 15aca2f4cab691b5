/* What items.h leaves out of line: items that are late, dropped, timed or failed. */
#include "lane/run.h"

void lw_item_offer(lw_lane *lane, bool late)
{
    lane = lw_lane_root(lane);
    lw_count(&lw_tally_of(lane, late)->offered);
    lw_fetch_add(&lane->counts.other_items, 1, LW_RELAXED);
}

void lw_item_drop(lw_lane *lane, bool late)
{
    lw_count(&lw_tally_of(lw_lane_root(lane), late)->cancelled);
    lw_fetch_sub(&lw_lane_root(lane)->counts.other_items, 1, LW_RELAXED);
}

void lw_item_count_parked(lw_lane *root, int change)
{
    lw_fetch_add(&root->counts.other_items, (uint64_t)change, LW_RELAXED);
}

/* So a burst of 1,000 posts gives some 250 samples, and one of 64 is timed in full. Going on
 * to one in 256 takes 6% off the time of an empty member, against one in 64. */
enum { SAMPLES_A_DOUBLING = 64 };

/* Returns the doublings of the item that has just been chosen. */
static unsigned take_sample(struct lw_item_sampler *sampler, uint64_t now)
{
    unsigned haste = sampler->haste, doublings = haste / SAMPLES_A_DOUBLING;
    uint64_t periods = (now - sampler->last) / LW_PROFILE_PERIOD;
    haste += !periods && doublings < LW_MOST_DOUBLINGS;
    for (; periods > 1 && haste; periods /= 2)
        haste -= haste < SAMPLES_A_DOUBLING ? haste : SAMPLES_A_DOUBLING;
    *sampler = (struct lw_item_sampler){~(UINT32_MAX >> haste / SAMPLES_A_DOUBLING), haste, now};
    return doublings;
}

uint64_t lw_item_stamp(struct lw_item_sampler *sampler)
{
    uint64_t now = lw_ticks();
    return lw_stamp(now, take_sample(sampler, now));
}

void lw_item_begin_timing(lw_worker *worker)
{
    lw_timing_begin(worker, true);
    uint64_t now = lw_load(&worker->started, LW_RELAXED);
    worker->meter.item_weight = UINT64_C(1) << take_sample(&worker->meter.sampler, now);
}

void lw_item_begin_stamped(lw_worker *worker, uint64_t stamp)
{
    lw_entry stamped = {{0, 0, stamp}};
    worker->meter.item_weight = lw_entry_weight(&stamped);
    lw_timing_begin(worker, true);
    uint64_t waited = lw_entry_age(&stamped, lw_load(&worker->started, LW_RELAXED));
    lw_count_alone(&worker->wait_times[lw_histogram_bucket(waited)], worker->meter.item_weight);
}

void lw_worker_end_timing(lw_worker *worker)
{
    lw_timing_end(worker);
    worker->entry.word[2] &= ~(uint64_t)LW_WEIGHT_MASK;
}

void lw_item_end(lw_worker *worker, int error)
{
    if (lw_load(&worker->started, LW_RELAXED))
        (void)lw_timing_record_run(worker, worker->meter.item_weight, lw_ticks());
    lw_count_ending(worker->lane, worker, lw_this_thread.role.generation >= LW_LATE, error);
}
