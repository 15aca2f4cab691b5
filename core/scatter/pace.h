/* What past calls say about a loop: whether to share it, and how finely. Arithmetic only; it reads
 * no clock, and each slot has its own.
 *
 * A site is one function at one size, to a power of two. Its calls are of three kinds:
 *   heavy     longer than a wake-up, and always shared
 *   middling  shared only with workers that are awake, and only if trials show that to be faster
 *   light     shorter than a hand-off, and never shared
 * History can be wrong, so loop.c and the monitor also watch every call that stays on its caller.
 */
#ifndef LW_SCATTER_PACE_H
#define LW_SCATTER_PACE_H

#include "scatter/costs.h"
#include "scatter/round.h"

#include <math.h>

enum lw_way { LW_ALONE, LW_SHARED };

struct lw_site {
    uintptr_t key;         /* 0 if unused */
    float latest_ns;       /* the last call that was timed; 0 if there has been none */
    float heavy_ns;        /* the last heavy one */
    float item_ns[2];      /* for each way, the least time for one item in its last few calls */
    float unhelped_ns;     /* run alone in quick succession, because the workers were asleep */
    uint32_t quiet_cycles; /* while calls come closer together than this, they need no timing */
    uint16_t fine_calls;   /* to run in small pieces, since one was heavy */
    uint16_t helpers;      /* in the last call that was timed */
    uint8_t piece_bits;    /* a kept call has at most this power of two of pieces, unless fine */
    uint16_t until_trial, trial_period; /* in calls */
    uint8_t heavy_calls;                /* to share before the site counts as light again */
    uint8_t heavy_echo;                 /* calls for which another heavy one is a recurrence */
    uint8_t wary_calls;                 /* to time, however quickly they come */
    uint8_t trial_calls, trial_samples; /* left in the trial of the other way */
    uint8_t way;                        /* the faster one, for a middling call */
};

enum {
    LW_PACE_SET_BITS = 7,
    LW_PACE_SET_SIZE = 4,
    /* Calls that make one measurement. The first after a change of way still find their data in the
     * wrong cache, and any may be interrupted. In steady loops, 1 to 10 are within 2%. */
    LW_PACE_SAMPLES = 5
};

struct lw_pace {
    float ns_per_cycle;
    unsigned evictions;
    struct lw_site sites[1 << LW_PACE_SET_BITS][LW_PACE_SET_SIZE];
};

struct lw_site *lw_pace_find(struct lw_pace *pace, struct lw_site *set, uintptr_t key);

/* count is at least 1. */
static inline struct lw_site *lw_pace_site(struct lw_pace *pace, uintptr_t function, size_t count)
{
    uintptr_t key = function << 7 | (uintptr_t)(64 - __builtin_clzll(count));
    struct lw_site *set =
        pace->sites[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LW_PACE_SET_BITS)];
    return lw_likely(set->key == key) ? set : lw_pace_find(pace, set, key);
}

/* Should this call be shared from the start? has_few_items: even one is more than a probe should
 * be. in_a_burst: a worker that had helped with the last call would still be polling. */
enum lw_way lw_pace_choose(struct lw_site *site, bool has_few_items, bool workers_asleep,
                           bool in_a_burst);

/* The longest that work may take and still bear out a history which says ns. */
static inline float lw_pace_allowance(float ns)
{
    return 2 * (ns + LW_HAND_OFF_NS);
}

/* Records a call, or the end of one: count items in ns. way is how it began, and helpers is how
 * many other threads took part. */
void lw_pace_record(const struct lw_pace *pace, struct lw_site *site, enum lw_way way,
                    unsigned helpers, size_t count, float ns);

/* Records a call that came within quiet_cycles, and so was not timed. */
static inline void lw_pace_skip(struct lw_site *site)
{
    site->fine_calls -= site->fine_calls > 0;
    if (--site->until_trial <= LW_PACE_SAMPLES)
        site->quiet_cycles = 0;
}

/* Records a longer gap, which may have hidden a heavy call. */
static inline void lw_pace_doubt(struct lw_site *site)
{
    site->wary_calls = LW_PACE_SAMPLES;
    site->quiet_cycles = 0;
}

/* How long a shared call of this site is likely to take; INFINITY if there is no telling. */
float lw_pace_expect(const struct lw_site *site);

/* Sets the units and claims of a job that takes that many threads about ns, in a pool of members.
 */
void lw_pace_divide(struct lw_job *job, unsigned members, unsigned threads, float ns);

#endif
