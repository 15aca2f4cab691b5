/* A runtime's state. No other folder includes this. */
#ifndef LW_RUNTIME_STATE_H
#define LW_RUNTIME_STATE_H

#include "base/lock.h"
#include "lane/lane.h"
#include "runtime/runtime.h"

struct lw_main {
    LW_ATOMIC(int) bell; /* producers read it; see main_lane.c */
    pthread_mutex_t bell_lock;
    int fd;
    LW_ATOMIC(uint64_t) budget_ns;

    /* Written by the main thread. */
    alignas(LW_CACHE_LINE) bool is_draining;
    double ns_per_cycle;
    uint64_t budget_ends; /* lw_ticks */
    LW_ATOMIC(uint64_t) ticks, overruns, spent_ns, tickables_skipped;
};

struct lw_runtime {
    struct lw_domain domain; /* first: its last reference frees the runtime */
    alignas(LW_CACHE_LINE) struct lw_main main;

    /* A reload holds this throughout; shutdown only to change the phase. */
    alignas(LW_CACHE_LINE) pthread_mutex_t reload_lock;
    char *path;
    bool drain_is_auto;
    uint64_t drain_ns, stall_ns;

    pthread_mutex_t shutdown_lock;
    bool has_released_owners;
    LW_ATOMIC(uint64_t) alarms, reloads;
};

static inline lw_lane *lw_main_lane_of(lw_runtime *runtime)
{
    return lw_lane_after(&runtime->domain, NULL);
}

/* reload.c: all or nothing. */
lw_status lw_runtime_apply(lw_runtime *runtime, const lw_config *config, lw_error *error);

/* main_lane.c */

/* The main lane's stand-in for a pool's notify. */
void lw_main_notify(void *domain, size_t count);
/* Call after taking work off the main lane, so that its descriptor is not left ready. */
void lw_main_hush(lw_runtime *runtime);
void lw_main_close_fd(lw_runtime *runtime);
/* Runs main-lane tasks for one budget. Returns whether there were any. */
bool lw_main_run_tasks(lw_runtime *runtime);

#endif
