/* A configuration as the runtime reads it. Every value is already valid and in range. */
#ifndef LW_CONFIG_CONFIG_H
#define LW_CONFIG_CONFIG_H

#include "base/thread.h"

#include <laneway/backend.h>
#include <laneway/config.h>
#include <laneway/context.h>

#define LW_LANE_NAME_SIZE 64
#define LW_MOST_LANES 1024
#define LW_MOST_THREADS 1024
#define LW_AUTO_DRAIN_NS LW_SECONDS(2)

enum lw_pin { LW_PIN_AUTO, LW_PIN_NO, LW_PIN_YES };

/* Under `spin-micros: auto`, the mean gap between tasks past which searching costs more CPU than it
 * saves waiting. A sleeper takes 5 to 50 us to wake. */
#define LW_AUTO_SPIN_NS LW_US(50)

struct lw_lane_settings {
    char name[LW_LANE_NAME_SIZE];
    unsigned threads; /* 0 for the main lane */
    bool threads_are_auto;
    size_t capacity;
    lw_policy policy;
    uint64_t block_ns;    /* may be LW_FOREVER */
    uint64_t max_wait_ns; /* 0 for no limit */
    const lw_queue_backend *queue;
    bool relaxed_order;
    const lw_pool_backend *pool; /* NULL for the main lane */
    uint64_t spin_ns;
    bool spin_is_auto;
    enum lw_pin pin;
    char cpu_list[LW_CONFIG_VALUE_SIZE]; /* as written */
    struct lw_thread_settings thread;
};

/* Checks that the keys agree, and fills in thread.cpus and an automatic number of threads for this
 * machine. The runtime does this to its own copy, at each open and reload. */
lw_status lw_lane_settings_resolve(struct lw_lane_settings *lane, const struct lw_opener *opener,
                                   lw_error *error);

struct lw_watchdog_settings {
    bool enabled;
    bool dump_threads;
    uint64_t stall_ns;
    uint64_t slow_task_ns; /* 0 for no reports */
};

struct lw_worker_hooks {
    lw_worker_hook on_start, on_stop;
    void *arg;
    lw_before_task_hook before_task;
    lw_after_task_hook after_task;
    void *task_arg;
};

static inline bool lw_has_task_hooks(const struct lw_worker_hooks *hooks)
{
    return hooks->before_task || hooks->after_task;
}

struct lw_config {
    struct lw_lane_settings main;
    uint64_t budget_ns;
    struct lw_lane_settings *lanes;
    size_t lane_count;
    struct lw_watchdog_settings watchdog;
    uint64_t drain_ns; /* may be LW_FOREVER; under auto, the grace for later generations */
    bool drain_is_auto;
    struct lw_worker_hooks hooks;
    char *path; /* absolute, so that a reload survives chdir; NULL unless it came from a file */
};

#endif
