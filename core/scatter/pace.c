#include "scatter/pace.h"

enum {
    /* For how many calls a heavy one is remembered, and a trial waits for a worker to turn up.
     * Two items that are slow in every 48th call take twice as long with 16. */
    CALLS_REMEMBERED = 64,
    /* In calls. Trials cost a loop of 1.5 us 10% at 32, 2% at 256, and nothing from here on. */
    LONGEST_TRIAL_PERIOD = 2048,
    /* For a call that is far shorter than expected. Without a limit, 32,768 cheap items take
     * nine times as long after a call of 80 ms. */
    MOST_CLAIMS_IN_A_HOME = 256,
    /* No thread can help with a piece that has begun. A cheap loop's rare call of 80 ms takes 43
     * with four pieces and all 80 with one, which saves the cheap calls 2 ns. */
    FEWEST_PIECES_KEPT = 4,
    /* So that the units in a claim fit in 16 bits. */
    MOST_TIMED_UNITS = 32768
};

/* Claims take about this long, and shrink to a hand-off at the end of a range. A loop of 600 ns is
 * 4% slower with claims of 500 ns. With no bound, one whose cost is clustered takes twice as long.
 */
#define CLAIM_NS 2000
/* Sharing takes more CPUs and has the longer tail, so it must take less than this of the time.
 * That loses nothing against 1, where 0.7 costs a loop of 600 ns a quarter. */
#define SHARING_MARGIN 0.9f

struct lw_site *lw_pace_find(struct lw_pace *pace, struct lw_site *set, uintptr_t key)
{
    struct lw_site *site = set;
    for (; site < set + LW_PACE_SET_SIZE && site->key; site++)
        if (site->key == key)
            return site;
    if (site == set + LW_PACE_SET_SIZE)
        site = set + pace->evictions++ % LW_PACE_SET_SIZE;
    *site = (struct lw_site){
        .key = key, .until_trial = LW_PACE_SAMPLES, .trial_period = LW_PACE_SAMPLES};
    return site;
}

static uint16_t at_most(float value, uint16_t most)
{
    return value < (float)most ? (uint16_t)value : most;
}

static enum lw_way other(enum lw_way way)
{
    return way == LW_ALONE ? LW_SHARED : LW_ALONE;
}

static bool is_light(const struct lw_site *site, size_t count)
{
    return site->way == LW_ALONE && site->item_ns[LW_ALONE] * (float)count < LW_HAND_OFF_NS;
}

enum lw_way lw_pace_choose(struct lw_site *site, bool has_few_items, bool workers_asleep,
                           bool in_a_burst)
{
    if (site->heavy_calls > 0 || (site->latest_ns == 0 && has_few_items))
        return LW_SHARED;
    if ((site->trial_calls > 0 ? other(site->way) : site->way) == LW_ALONE)
        return LW_ALONE;
    if (workers_asleep) {
        float alone_ns = site->latest_ns * (float)(site->helpers + 1);
        site->unhelped_ns = alone_ns + (in_a_burst ? site->unhelped_ns : 0);
        if (site->unhelped_ns < LW_WAKE_UP_NS)
            return LW_ALONE;
    }
    site->unhelped_ns = 0;
    return LW_SHARED;
}

/* Ends any trial. Trials grow rarer while they agree. */
static void settle(struct lw_site *site, enum lw_way faster)
{
    if (faster != site->way)
        site->trial_period = LW_PACE_SAMPLES;
    else
        site->trial_period = at_most(2.0f * (float)site->trial_period, LONGEST_TRIAL_PERIOD);
    site->way = (uint8_t)faster;
    site->trial_calls = 0;
    site->until_trial = site->trial_period;
}

/* A heavy call buys a call in small pieces for each claim that it lasted and, if it recurs, a
 * shared call for each wake-up. So guarding against the next costs a small part of it. A lone heavy
 * call may have been a preemption, so only the very next call is shared. */
static void record_heavy(struct lw_site *site, enum lw_way way, float ns)
{
    bool recurs = site->heavy_echo > 0;
    /* Sharing may make it middling, and it should then stay shared. */
    if (way == LW_ALONE && (recurs || site->way == LW_SHARED))
        settle(site, LW_SHARED);
    site->heavy_calls = recurs ? (uint8_t)at_most(1 + ns / LW_WAKE_UP_NS, CALLS_REMEMBERED) : 1;
    site->heavy_echo = CALLS_REMEMBERED;
    site->heavy_ns = ns;
    uint16_t fine_calls = at_most(ns / CLAIM_NS, UINT16_MAX);
    site->fine_calls = fine_calls > site->fine_calls ? fine_calls : site->fine_calls;
}

static enum lw_way better_way(const struct lw_site *site)
{
    return site->item_ns[LW_SHARED] < SHARING_MARGIN * site->item_ns[LW_ALONE] ? LW_SHARED
                                                                               : LW_ALONE;
}

static void keep_least(float *least, float sample, bool first)
{
    *least = first || *least == 0 || sample < *least ? sample : *least;
}

/* The ways are compared on neighbouring calls: the last few before a trial, and the trial's own. */
static void record_middling(struct lw_site *site, enum lw_way way, bool helped, size_t count,
                            float ns)
{
    float item_ns = ns / (float)count;
    if (site->trial_calls > 0) {
        if (way == site->way)
            return;
        if (way == LW_ALONE || helped)
            keep_least(&site->item_ns[way], item_ns, site->trial_samples-- == LW_PACE_SAMPLES);
        if (site->trial_samples == 0)
            settle(site, better_way(site));
        else if (--site->trial_calls == 0)
            settle(site, site->way);
    } else if (way == site->way) {
        if (site->until_trial <= LW_PACE_SAMPLES)
            keep_least(&site->item_ns[way], item_ns, site->until_trial == LW_PACE_SAMPLES);
        if (--site->until_trial > 0)
            return;
        if (is_light(site, count)) {
            site->until_trial = LONGEST_TRIAL_PERIOD;
        } else {
            site->trial_calls = CALLS_REMEMBERED;
            site->trial_samples = LW_PACE_SAMPLES;
        }
    }
}

void lw_pace_record(const struct lw_pace *pace, struct lw_site *site, enum lw_way way,
                    unsigned helpers, size_t count, float ns)
{
    site->latest_ns = ns + 1;
    site->helpers = (uint16_t)helpers;
    site->fine_calls -= site->fine_calls > 0;
    site->piece_bits =
        (uint8_t)(63 - __builtin_clzll((uint64_t)(ns / LW_HAND_OFF_NS) | FEWEST_PIECES_KEPT));
    site->heavy_echo -= site->heavy_echo > 0;
    site->wary_calls -= site->wary_calls > 0;
    if (ns >= LW_WAKE_UP_NS)
        record_heavy(site, way, ns);
    else if (site->heavy_calls > 0)
        site->heavy_calls--;
    else
        record_middling(site, way, helpers > 0, count, ns);

    bool settled = site->way == LW_ALONE && site->trial_calls == 0 && site->heavy_echo == 0 &&
                   site->wary_calls == 0 && site->until_trial > LW_PACE_SAMPLES;
    site->quiet_cycles = settled ? (uint32_t)(lw_pace_allowance(ns) / pace->ns_per_cycle) : 0;
}

float lw_pace_expect(const struct lw_site *site)
{
    if (site->heavy_calls > 0)
        return site->heavy_ns;
    return site->latest_ns > 0 ? site->latest_ns : INFINITY;
}

static uint16_t units_in(float fraction, float home)
{
    float units = (fraction < 1 ? fraction : 1) * home;
    return units > 1 ? (uint16_t)units : 1;
}

void lw_pace_divide(struct lw_job *job, unsigned members, unsigned threads, float ns)
{
    job->unit_bits = 0;
    size_t batches = lw_job_units(job);
    size_t most_units = job->batch ? LW_MOST_UNITS : MOST_TIMED_UNITS;
    if (batches > most_units)
        job->unit_bits = (uint8_t)(64 - __builtin_clzll((batches - 1) / most_units));
    job->head = job->least = job->most = 1;
    if (job->batch)
        return;

    float units = (float)lw_job_units(job);
    float home = units / (float)members;
    float share = units / (float)threads;
    uint16_t by_time = units_in(CLAIM_NS / ns, share);
    uint16_t by_count = units_in(1.0f / MOST_CLAIMS_IN_A_HOME, home);
    job->least = units_in(LW_HAND_OFF_NS / ns, share);
    job->most = by_time > by_count ? by_time : by_count;
    /* The others start later than the caller, by one of a hand-off's four trips between caches.
     * Twice this head, or none, costs a loop of 600 ns 8% or 13%. */
    job->head = units_in(LW_HAND_OFF_NS / (4 * ns), home);
}
