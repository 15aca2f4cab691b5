/* Chooses which tasks to time. Timing one costs three clock readings, so above about a million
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

void lw_sampler_end_window(struct lw_sampler *sampler);
uint64_t lw_sampler_read_clock(struct lw_sampler *sampler, unsigned doublings);
void lw_sampler_reset(struct lw_sampler *sampler);

/* Multiples of the golden ratio spread evenly, and fall in step with no pattern. */
static inline bool lw_is_sampled(uint32_t number, unsigned doublings)
{
    return number * UINT32_C(0x9E3779B9) <= UINT32_MAX >> doublings;
}

/* Stamps the chosen ones among count entries that were admitted from ticket on. */
static inline void lw_sample(struct lw_sampler *sampler, uint64_t ticket, lw_entry *entries,
                             size_t count)
{
    uint32_t number = (uint32_t)(ticket / LW_COUNT_ONE);
    if (lw_unlikely(number % LW_SAMPLER_WINDOW + count >= LW_SAMPLER_WINDOW))
        lw_sampler_end_window(sampler);

    unsigned doublings = lw_load(&sampler->doublings, LW_RELAXED);
    uint64_t cycles = 0;
    for (size_t i = 0; i < count; i++, number++) {
        if (!lw_is_sampled(number, doublings))
            continue;
        if (!cycles)
            cycles = lw_sampler_read_clock(sampler, doublings);
        lw_entry_stamp(&entries[i], cycles, doublings);
    }
}

#endif
