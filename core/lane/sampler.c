#include "lane/internal.h"

/* At 1 us, timing took 4% from tasks of 300 ns to 1 us. */
#define NS_BETWEEN_SAMPLES LW_US(4)
/* Milliseconds, on any cycle counter: the burst is over. */
#define LULL_CYCLES (UINT64_C(1) << 22)

void lw_sampler_end_window(lw_lane *lane)
{
    if (lw_domain_is_observed(lane->head.domain))
        return;
    struct lw_sampler *sampler = &lane->sampler;
    uint64_t now = lw_now();
    uint64_t length = now - lw_load(&sampler->window_began, LW_RELAXED);
    unsigned doublings = 0;
    while (doublings < LW_MOST_DOUBLINGS &&
           length < (LW_SAMPLER_WINDOW * NS_BETWEEN_SAMPLES) >> doublings)
        doublings++;
    lw_store(&sampler->window_began, now, LW_RELAXED);
    lw_store(&sampler->last_sample, lw_ticks(), LW_RELAXED);
    lw_store(&sampler->doublings, doublings, LW_RELAXED);
}

__attribute__((noinline)) static uint64_t stamp_sample(struct lw_sampler *sampler,
                                                       unsigned doublings)
{
    uint64_t cycles = lw_ticks();
    if ((int64_t)(cycles - lw_load(&sampler->last_sample, LW_RELAXED)) > (int64_t)LULL_CYCLES)
        lw_store(&sampler->doublings, 0, LW_RELAXED);
    lw_store(&sampler->last_sample, cycles, LW_RELAXED);
    return lw_stamp(cycles, doublings);
}

uint64_t lw_sampler_stamp(lw_lane *lane, unsigned doublings, int level, bool is_alone)
{
    if (lw_domain_is_observed(lane->head.domain)) {
        /* A window may have ended just as the observing began. */
        if (doublings)
            lw_sampler_reset(&lane->sampler);
        return lw_observe_arrival(lane->head.domain, level, is_alone);
    }
    return doublings ? stamp_sample(&lane->sampler, doublings) : lw_stamp(lw_ticks(), 0);
}

void lw_sampler_reset(struct lw_sampler *sampler)
{
    lw_store(&sampler->window_began, 0, LW_RELAXED);
    lw_store(&sampler->doublings, 0, LW_RELAXED);
}
