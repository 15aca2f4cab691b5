/* Each sweep compares a lane with what the last one saw. A stall is timed from the first sweep that
 * finds the lane stuck, so an alarm is never early. Time counts only if the sweep that ends it is
 * punctual: otherwise the whole process was stopped, and the lane had no chance to move. */
#include "watchdog/watchdog.h"

#include "base/report.h"
#include "base/thread.h"
#include "guard/guard.h"
#include "lane/inspect.h"
#include "runtime/runtime.h"
#include "watchdog/slow.h"
#include "watchdog/stack.h"

#include <laneway/lane.h>
#include <laneway/runtime.h>

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_PERIOD_NS LW_SECONDS(2)
#define PUNCTUAL_NS LW_MS(250)
#define SHORTEST_PERIOD_NS LW_MS(1)
enum { LEAST_SWEEPS_IN_A_STALL = 5, LEAST_SWEEPS_IN_A_SLOW_TASK = 4 };

struct watch {
    struct watch *next;
    lw_lane *lane;
    bool stuck, alarmed;
    uint64_t progress, stuck_ns;
    struct lw_holds holds;
};

struct lw_watchdog {
    lw_runtime *runtime;
    pthread_t thread;
    struct watch *watches;     /* the thread's own, in the order of the lanes */
    struct lw_slow_sweep slow; /* the thread's own */

    /* Written by the runtime. */
    LW_ATOMIC(uint32_t) changes; /* counts those below */
    LW_ATOMIC(bool) enabled, dump_threads, stopping;
    LW_ATOMIC(uint64_t) stall_ns, slow_task_ns;
};

static uint64_t in_seconds(uint64_t ns)
{
    return ns / LW_SECONDS(1);
}

/* The sink may have forked, as for a crash reporter. */
static void end_if_in_child(struct lw_watchdog *watchdog)
{
    if (lw_domain_is_forked(lw_domain_of(watchdog->runtime)))
        pthread_exit(NULL);
}

static void describe_worker(struct lw_symbols *symbols, const struct lw_worker_view *view,
                            uint64_t stuck_ns, FILE *out)
{
    if (view->running) {
        (void)fputs("has been running ", out);
        lw_symbols_print_function(symbols, (uintptr_t)view->function, out);
        (void)fprintf(out, " for %s%" PRIu64 " s", view->running_ns ? "" : "at least ",
                      in_seconds(view->running_ns ? view->running_ns : stuck_ns));
    } else {
        (void)fputs("is not in a task", out);
    }
    lw_symbols_print_stack(symbols, view->tid, out);
}

static void dump_threads(struct lw_watchdog *watchdog, lw_lane *lane, uint64_t stuck_ns)
{
    struct lw_symbols *symbols = lw_symbols_open();
    struct lw_worker_view view;
    for (unsigned index = 0; lw_lane_view_worker(lane, index, &view); index++) {
        char *text = NULL;
        size_t length = 0;
        FILE *out = view.tid ? open_memstream(&text, &length) : NULL;
        if (!out)
            continue;
        describe_worker(symbols, &view, stuck_ns, out);
        if (fclose(out) == 0 && text)
            lw_log(LW_LOG_ERROR, "lane \"%s\": thread %u (tid %d) %s", lw_lane_name(lane), index,
                   (int)view.tid, text);
        free(text);
        end_if_in_child(watchdog);
    }
    lw_symbols_close(symbols);
}

static void raise_alarm(struct lw_watchdog *watchdog, lw_lane *lane, struct lw_lane_pulse pulse,
                        uint64_t stuck_ns)
{
    if (!pulse.queued)
        lw_log(LW_LOG_ERROR,
               "lane \"%s\" is stalled: every worker has been waiting for a promise for %" PRIu64
               " s",
               lw_lane_name(lane), in_seconds(stuck_ns));
    else if (pulse.busy)
        lw_log(LW_LOG_ERROR,
               "lane \"%s\" is stalled: %" PRIu64 " queued, %u busy, and no task has finished for "
               "%" PRIu64 " s",
               lw_lane_name(lane), pulse.queued, pulse.busy, in_seconds(stuck_ns));
    else
        lw_log(LW_LOG_ERROR,
               "lane \"%s\" is stalled: %" PRIu64 " queued, and nobody has called lw_tick or "
               "lw_main_drain for %" PRIu64 " s",
               lw_lane_name(lane), pulse.queued, in_seconds(stuck_ns));
    end_if_in_child(watchdog);
    if (lw_load(&watchdog->dump_threads, LW_RELAXED))
        dump_threads(watchdog, lane, stuck_ns);
    lw_runtime_count_alarm(watchdog->runtime);
}

/* With nothing queued, a long task is no stall. But nothing says that these will ever end. */
static bool only_awaits_promises(lw_lane *lane, unsigned busy)
{
    unsigned width = lw_lane_width(lane);
    return busy >= width && lw_guard_count_promise_waits(lane) >= width;
}

static void examine(struct lw_watchdog *watchdog, struct watch *watch, bool is_main,
                    uint64_t passed_ns)
{
    struct lw_lane_pulse pulse = lw_lane_pulse(watch->lane);
    pulse.queued += lw_lane_unstarted_items(watch->lane);
    lw_holds_examine(&watch->holds, watch->lane, pulse, &watchdog->slow);
    end_if_in_child(watchdog);
    uint64_t progress = pulse.settled + (is_main ? lw_runtime_totals(watchdog->runtime).ticks : 0);
    bool stuck =
        pulse.queued ? pulse.busy || is_main : only_awaits_promises(watch->lane, pulse.busy);
    if (!stuck || !watch->stuck || progress != watch->progress) {
        *watch = (struct watch){watch->next, watch->lane, stuck, false, progress, 0, watch->holds};
        return;
    }
    watch->stuck_ns += passed_ns;
    if (!watch->alarmed && watch->stuck_ns >= lw_load(&watchdog->stall_ns, LW_RELAXED)) {
        watch->alarmed = true;
        raise_alarm(watchdog, watch->lane, pulse, watch->stuck_ns);
    }
}

static void sweep(struct lw_watchdog *watchdog, uint64_t passed_ns)
{
    lw_lane *main_lane = lw_lane_next_any(watchdog->runtime, NULL);
    struct watch **link = &watchdog->watches;
    struct lw_slow_sweep *slow = &watchdog->slow;
    slow->passed_ns = passed_ns;
    slow->stall_ns = lw_load(&watchdog->stall_ns, LW_RELAXED);
    slow->slow_ns = lw_load(&watchdog->slow_task_ns, LW_RELAXED);
    slow->dumps_threads = lw_load(&watchdog->dump_threads, LW_RELAXED);
    for (lw_lane *lane = main_lane; lane; lane = lw_lane_next_any(watchdog->runtime, lane)) {
        if (!*link || (*link)->lane != lane) {
            struct watch *watch = malloc(sizeof *watch);
            if (!watch)
                continue; /* the next sweep tries again */
            *watch = (struct watch){.next = *link, .lane = lane};
            *link = watch;
        }
        examine(watchdog, *link, lane == main_lane, passed_ns);
        link = &(*link)->next;
    }
    lw_names_clear(&slow->names);
}

static void forget_lanes(struct lw_watchdog *watchdog)
{
    while (watchdog->watches) {
        struct watch *watch = watchdog->watches;
        watchdog->watches = watch->next;
        lw_holds_free(&watch->holds);
        free(watch);
    }
}

static uint64_t sweep_period(struct lw_watchdog *watchdog)
{
    uint64_t period = lw_load(&watchdog->stall_ns, LW_RELAXED) / LEAST_SWEEPS_IN_A_STALL;
    uint64_t for_slow = lw_load(&watchdog->slow_task_ns, LW_RELAXED) / LEAST_SWEEPS_IN_A_SLOW_TASK;
    if (for_slow && for_slow < period)
        period = for_slow > SHORTEST_PERIOD_NS ? for_slow : SHORTEST_PERIOD_NS;
    return period < LONGEST_PERIOD_NS ? period : LONGEST_PERIOD_NS;
}

static void *keep_watch(void *arg)
{
    struct lw_watchdog *watchdog = arg;
    lw_work_for(watchdog->runtime);
    uint64_t due = LW_FOREVER;
    uint64_t period = 0;
    for (;;) {
        /* Acquire: pairs with announce(). */
        uint32_t changes = lw_load(&watchdog->changes, LW_ACQUIRE);
        if (lw_load(&watchdog->stopping, LW_RELAXED))
            break;
        uint64_t now = lw_now();
        if (!lw_load(&watchdog->enabled, LW_RELAXED)) {
            forget_lanes(watchdog);
            due = LW_FOREVER;
        } else if (due == LW_FOREVER || now >= due || sweep_period(watchdog) < period) {
            if (now >= due)
                sweep(watchdog, now - due <= PUNCTUAL_NS ? period : 0);
            period = sweep_period(watchdog);
            due = lw_deadline(period);
        }
        (void)lw_park(&watchdog->changes, changes, due);
    }
    forget_lanes(watchdog);
    return NULL;
}

static void announce(struct lw_watchdog *watchdog)
{
    /* Release: pairs with the load in keep_watch(). */
    lw_fetch_add(&watchdog->changes, 1, LW_RELEASE);
    (void)lw_unpark(&watchdog->changes, 1);
}

void lw_watchdog_configure(struct lw_watchdog *watchdog,
                           const struct lw_watchdog_settings *settings)
{
    lw_store(&watchdog->stall_ns, settings->stall_ns, LW_RELAXED);
    lw_store(&watchdog->slow_task_ns, settings->slow_task_ns, LW_RELAXED);
    lw_store(&watchdog->dump_threads, settings->dump_threads, LW_RELAXED);
    lw_store(&watchdog->enabled, settings->enabled, LW_RELAXED);
    announce(watchdog);
}

lw_status lw_watchdog_start(lw_runtime *runtime, const struct lw_watchdog_settings *settings,
                            struct lw_watchdog **watchdog, lw_error *error)
{
    struct lw_watchdog *made = calloc(1, sizeof *made);
    if (!made)
        return lw_error_set(error, LW_NO_MEMORY, "out of memory for the watchdog");
    made->runtime = made->slow.runtime = runtime;
    lw_watchdog_configure(made, settings);
    struct lw_thread_plan plan = {.name = "lw-watchdog",
                                  .opener = lw_domain_opener(lw_domain_of(runtime))};
    lw_status status = lw_thread_spawn(&made->thread, &plan, keep_watch, made, error);
    if (status == LW_OK)
        *watchdog = made;
    else
        free(made);
    return status;
}

void lw_watchdog_stop(struct lw_watchdog *watchdog)
{
    if (!watchdog)
        return;
    lw_store(&watchdog->stopping, true, LW_RELAXED);
    announce(watchdog);
    (void)pthread_join(watchdog->thread, NULL);
    free(watchdog);
}
