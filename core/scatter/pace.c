#include "scatter/pace.h"

enum {
    /* With so few items, even one is too much to spend on finding out what they cost. */
    FEW_ITEMS = 16,
    /* A lone heavy call may have been a preemption, so it earns little trust. */
    LONE_HEAVY_CALLS = 2,
    MOST_HEAVY_CALLS = 64,
    /* Enough for a worker to wake. */
    TRIAL_CALLS = 128,
    FIRST_TRIAL_PERIOD = 8,
    LAST_TRIAL_PERIOD = 2048,
    /* However long the loop, more claims than this would not balance it any better. */
    MOST_CLAIMS_IN_A_HOME = 256,
    MOST_TIMED_UNITS = 32768,
    LEAST_PIECE_BITS = 2
};

/* Waking the workers takes a few microseconds, so it waits until that is a few percent. */
#define WAKE_AFTER_NS 100000.0f
/* Claims take about this long, shrinking at the end of a range. */
#define LONGEST_CLAIM_NS 2000.0f
#define SHORTEST_CLAIM_NS 400.0f
/* The most that a shared call may take, against one alone. Apart, so that a tie does not flap. */
#define MARGIN_TO_START 0.85f
#define MARGIN_TO_STAY 0.92f
/* A piece of a kept call costs about 5 ns, and no thread can help with one that has begun. */
#define PIECE_NS 256.0f
/* A very long call buys this many with small pieces for each millisecond that it took, which then
 * cost a few percent of it. The limit is for a pause that only looked like a long call. */
#define FINE_CALLS_FOR_EACH_MS 400.0f
#define MOST_FINE_CALLS 100000.0f

struct lw_site *lw_pace_find(struct lw_pace *pace, struct lw_site *set, uintptr_t key)
{
    struct lw_site *site = set;
    for (; site < set + LW_PACE_SET_SIZE && site->key; site++)
        if (site->key == key)
            return site;
    if (site == set + LW_PACE_SET_SIZE)
        site = set + pace->evictions++ % LW_PACE_SET_SIZE;
    *site = (struct lw_site){
        .key = key, .until_trial = FIRST_TRIAL_PERIOD, .trial_period = FIRST_TRIAL_PERIOD};
    return site;
}

static enum lw_way other(enum lw_way way)
{
    return way == LW_ALONE ? LW_SHARED : LW_ALONE;
}

static bool is_light(const struct lw_site *site, size_t count)
{
    return site->way == LW_ALONE && site->item_ns[LW_ALONE] * (float)count < LW_PACE_LIGHT_NS;
}

enum lw_way lw_pace_choose(struct lw_site *site, size_t count, bool workers_asleep, float idle_ns)
{
    if (site->heavy_calls > 0 || (site->latest_ns == 0 && count <= FEW_ITEMS))
        return LW_SHARED;
    if ((site->trial_calls > 0 ? other(site->way) : site->way) == LW_ALONE)
        return LW_ALONE;
    if (workers_asleep) {
        bool in_a_burst = idle_ns < LW_PACE_HEAVY_NS;
        site->unhelped_ns = in_a_burst ? site->unhelped_ns + site->latest_ns : 0;
        if (site->unhelped_ns < WAKE_AFTER_NS)
            return LW_ALONE;
    }
    site->unhelped_ns = 0;
    return LW_SHARED;
}

/* Ends any trial. Trials grow rarer while they agree. */
static void settle(struct lw_site *site, enum lw_way faster)
{
    if (faster != site->way)
        site->trial_period = FIRST_TRIAL_PERIOD;
    else if (site->trial_period < LAST_TRIAL_PERIOD)
        site->trial_period *= 2;
    site->way = (uint8_t)faster;
    site->trial_calls = 0;
    site->until_trial = site->trial_period;
}

/* A function that is heavy now and then stays shared in between, for as long as the calls wasted on
 * that cost a small part of one heavy call. */
static void record_heavy(struct lw_site *site, enum lw_way way, float ns)
{
    /* Sharing may make it middling, and it should then stay shared. */
    if (way == LW_ALONE && (site->heavy_echo > 0 || site->way == LW_SHARED))
        settle(site, LW_SHARED);
    float earned = LONE_HEAVY_CALLS + (site->heavy_echo > 0 ? ns / (2 * LW_PACE_HEAVY_NS) : 0);
    site->heavy_calls = (uint8_t)(earned < MOST_HEAVY_CALLS ? earned : MOST_HEAVY_CALLS);
    site->heavy_echo = MOST_HEAVY_CALLS;
    site->heavy_ns = ns;
    float fine = ns >= 1e6f ? ns * (FINE_CALLS_FOR_EACH_MS / 1e6f) : 0;
    if (fine > (float)site->fine_calls)
        site->fine_calls = (uint32_t)(fine < MOST_FINE_CALLS ? fine : MOST_FINE_CALLS);
}

/* Sharing takes more CPUs and has the longer tail, so it must win clearly. */
static enum lw_way better_way(const struct lw_site *site)
{
    float margin = site->way == LW_SHARED ? MARGIN_TO_STAY : MARGIN_TO_START;
    return site->item_ns[LW_SHARED] < margin * site->item_ns[LW_ALONE] ? LW_SHARED : LW_ALONE;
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
            site->until_trial = LAST_TRIAL_PERIOD;
        } else {
            site->trial_calls = TRIAL_CALLS;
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
        (uint8_t)(63 - __builtin_clzll((uint64_t)(ns / PIECE_NS) | 1 << LEAST_PIECE_BITS));
    site->heavy_echo -= site->heavy_echo > 0;
    site->wary_calls -= site->wary_calls > 0;
    if (ns >= LW_PACE_HEAVY_NS)
        record_heavy(site, way, ns);
    else if (site->heavy_calls > 0)
        site->heavy_calls--;
    else
        record_middling(site, way, helpers > 0, count, ns);

    bool settled = site->way == LW_ALONE && site->trial_calls == 0 && site->heavy_echo == 0 &&
                   site->wary_calls == 0 && site->until_trial > LW_PACE_SAMPLES;
    site->quiet_cycles =
        settled ? (uint32_t)((2 * ns + 2 * LW_PACE_LIGHT_NS) / pace->ns_per_cycle) : 0;
}

float lw_pace_expect(const struct lw_site *site)
{
    if (site->heavy_calls > 0)
        return site->heavy_ns;
    return site->latest_ns > 0 ? site->latest_ns : LW_PACE_UNKNOWN_NS;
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
    float share = units / (float)threads;
    uint16_t by_time = units_in(LONGEST_CLAIM_NS / ns, share);
    uint16_t by_count = units_in(1.0f / MOST_CLAIMS_IN_A_HOME, units / (float)members);
    job->least = units_in(SHORTEST_CLAIM_NS / ns, share);
    job->most = by_time > by_count ? by_time : by_count;
    /* The caller starts first, so it has a little more to do. */
    job->head = units_in(0.25f * SHORTEST_CLAIM_NS / ns, share);
}
