/* Driving the watchdog with the injected clock. */
#ifndef LW_TESTS_WATCHDOG_SWEEPS_H
#define LW_TESTS_WATCHDOG_SWEEPS_H

#include "support.h"

/* A stall takes 50 sweeps, so that only the injected clock can make one. */
static inline lw_config *watched_config(unsigned threads)
{
    lw_config *config = rig_config(threads, 16, LW_REJECT);
    set_config(config, "watchdog.enabled", "true");
    set_config(config, "watchdog.stall-seconds", "100");
    return config;
}

/* Each step leaves the watchdog a moment to sweep. A longer one would look like a pause. */
static inline void pass_sweeps(unsigned sweeps)
{
    while (sweeps--) {
        advance_clock(LW_SECONDS(2));
        sleep_for(LW_US(300));
    }
}

static inline uint64_t alarms(struct rig rig)
{
    return runtime_metrics_of(rig.runtime).alarms;
}

static inline void pass_time_until_alarms(struct rig rig, uint64_t count)
{
    EVENTUALLY((pass_sweeps(1), alarms(rig) == count));
}

#endif
