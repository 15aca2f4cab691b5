/* Chooses which tasks to time. Timing one costs three clock readings, so above about 250,000
 * posts a second it takes one in 2^doublings and gives it that weight. The choice comes from the
 * admission ticket, so it needs no counter of its own. Races here only blur the rate. */
#ifndef LW_LANE_SAMPLER_H
#define LW_LANE_SAMPLER_H

#include "lane/admission.h"
#include "lane/entry.h"

enum { LW_SAMPLER_WINDOW = 1024 };

struct lw_sampler {
    LW_ATOMIC(unsigned) doublings;
    LW_ATOMIC(uint64_t) window_began; /* lw_now */
    LW_ATOMIC(uint64_t) last_sample;  /* lw_ticks */
};

void lw_sampler_end_window(lw_lane *lane);
/* For an entry that has been chosen; is_alone is as for lw_observe_arrival(). */
uint64_t lw_sampler_stamp(lw_lane *lane, unsigned doublings, int level, bool is_alone);
void lw_sampler_reset(struct lw_sampler *sampler);

/* Multiples of the golden ratio spread evenly, and fall in step with no pattern. */
static inline bool lw_is_sampled(uint32_t number, unsigned doublings)
{
    return number * UINT32_C(0x9E3779B9) <= UINT32_MAX >> doublings;
}

#endif
