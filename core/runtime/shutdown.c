/* Shutdown: drain, then discard, then stop the threads. It polls, so that nothing on the path of a
 * task has to look out for it. */
#include "lane/inspect.h"
#include "runtime/state.h"

#include <laneway/runtime.h>

#include <inttypes.h>

/* After the drain, running tasks and callbacks get this long to show progress, this many times. A
 * main thread that ticks slowly gets several before its callbacks are given up. */
#define GRACE_NS LW_MS(250)
enum { MOST_GRACES = 20, GRACES_FOR_A_TICK = 8 };

/* A longer time between two looks is a pause of the whole process, and no stall. */
#define LONGEST_LOOK_NS LW_SECONDS(1)
#define REPORT_NS LW_SECONDS(5)

struct shutdown {
    lw_runtime *runtime;
    struct lw_domain *domain;
    bool drains_main, has_given_up_main, has_sealed;
    bool has_drained, has_dropped_main_work; /* for the log */
    uint64_t last_look, next_report;
};

/* A step may run users' code only once every lane has been seen to, and nothing is borrowed. */
static void run_calls_too(struct lw_worklist *list)
{
    list->keeps_calls = false;
    lw_worklist_run(list);
}

static void close_lanes(struct lw_domain *domain, enum lw_lane_phase phase)
{
    struct lw_worklist list = {0};
    LW_EACH_LANE (lane, domain)
        lw_lane_close(lane, phase, &list);
    lw_worklist_run(&list);
}

/* Is nobody going to run what is queued on it? */
static bool is_unserved(const struct shutdown *shutdown, lw_lane *lane)
{
    return lw_lane_is_main(lane) && !shutdown->drains_main &&
           (shutdown->has_given_up_main || !lw_domain_has_main_thread(shutdown->domain));
}

static bool lane_is_quiet(const struct shutdown *shutdown, lw_lane *lane, uint64_t *arrivals)
{
    struct lw_lane_progress progress = lw_lane_progress(lane, 0);
    *arrivals += progress.arrivals;
    /* Once sealed, even there: a half-done post would arrive after the last discard. */
    return is_unserved(shutdown, lane) && !shutdown->has_sealed
               ? !progress.is_busy && !progress.has_listed_work
               : progress.is_quiet;
}

/* False if anything is under way. *arrivals changes whenever work enters a lane. */
static bool looks_quiet(const struct shutdown *shutdown, uint64_t *arrivals)
{
    *arrivals = 0;
    LW_EACH_LANE (lane, shutdown->domain)
        if (!lane_is_quiet(shutdown, lane, arrivals))
            return false;
    LW_EACH_SERVICE (service, shutdown->domain)
        if (service->kind->is_quiet && !service->kind->is_quiet(service))
            return false;
    return true;
}

/* Twice, since work can move to a lane that the first look has passed. */
static bool all_is_quiet(const struct shutdown *shutdown)
{
    uint64_t before;
    uint64_t after;
    return looks_quiet(shutdown, &before) && looks_quiet(shutdown, &after) && before == after;
}

/* Cuts off what shutdown has given up on so far. */
static void discard(struct shutdown *shutdown)
{
    struct lw_worklist list = {.keeps_calls = true};
    if (lw_domain_phase(shutdown->domain) >= LW_PHASE_DISCARDING)
        LW_EACH_SERVICE (service, shutdown->domain)
            if (service->kind->discard)
                service->kind->discard(service, &list);
    LW_EACH_LANE (lane, shutdown->domain) {
        bool is_given_up = lw_lane_progress(lane, 0).is_given_up;
        bool loses_callbacks =
            is_unserved(shutdown, lane) || (lw_lane_is_main(lane) && shutdown->has_sealed);
        shutdown->has_dropped_main_work |=
            is_unserved(shutdown, lane) && lw_lane_pulse(lane).queued;
        if (is_given_up || loses_callbacks)
            lw_lane_discard(lane, loses_callbacks, &list);
        if (is_given_up)
            lw_lane_cancel_running(lane, &list);
    }
    run_calls_too(&list);
}

static void report_progress(struct shutdown *shutdown, uint64_t now)
{
    if (now < shutdown->next_report)
        return;
    shutdown->next_report = now + REPORT_NS;
    LW_EACH_LANE (lane, shutdown->domain) {
        struct lw_lane_pulse pulse = lw_lane_pulse(lane);
        if (pulse.queued || pulse.busy)
            lw_log(LW_LOG_WARNING,
                   "shutdown is draining lane \"%s\": %" PRIu64 " queued, %u running",
                   lw_lane_name(lane), pulse.queued, pulse.busy);
    }
}

static void give_up_on(const struct shutdown *shutdown, lw_lane *lane)
{
    lw_log(
        LW_LOG_ERROR,
        "shutdown gives up on lane \"%s\": none of the work that it had accepted has finished for "
        "%" PRIu64 " s",
        lw_lane_name(lane), shutdown->runtime->stall_ns / LW_SECONDS(1));
    struct lw_worklist list = {0};
    lw_lane_close(lane, LW_LANE_DISCARDING, &list);
    lw_worklist_run(&list);
}

/* Is work from before the shutdown still getting done? */
static bool first_work_goes_on(struct shutdown *shutdown, uint64_t now)
{
    uint64_t elapsed = now - shutdown->last_look;
    shutdown->last_look = now;
    bool goes_on = false;
    LW_EACH_LANE (lane, shutdown->domain) {
        struct lw_lane_progress progress =
            lw_lane_progress(lane, elapsed < LONGEST_LOOK_NS ? elapsed : LONGEST_LOOK_NS);
        if (!progress.has_first_work || progress.is_given_up)
            continue;
        if (progress.stalled_ns >= shutdown->runtime->stall_ns)
            give_up_on(shutdown, lane);
        else
            goes_on = true;
    }
    LW_EACH_SERVICE (service, shutdown->domain)
        goes_on |= service->kind->has_first_work && service->kind->has_first_work(service);
    report_progress(shutdown, now);
    return goes_on;
}

/* True if there were any. What their free functions post is then waited for too. */
static bool release_owners(struct shutdown *shutdown)
{
    if (shutdown->runtime->has_released_owners)
        return false;
    shutdown->runtime->has_released_owners = true;
    LW_EACH_SERVICE (service, shutdown->domain)
        if (service->kind->release)
            service->kind->release(service);
    return true;
}

/* With a grace, the deadline keeps that far ahead for as long as first work goes on. */
static bool await_quiet(struct shutdown *shutdown, uint64_t deadline, uint64_t grace_ns)
{
    for (unsigned attempts = 0; !lw_domain_is_forked(shutdown->domain);) {
        discard(shutdown);
        if (all_is_quiet(shutdown) && (!release_owners(shutdown) || all_is_quiet(shutdown)))
            return true;
        uint64_t now = lw_now();
        /* One look can miss work that is between two lanes, so a pause must not end the grace. */
        if (grace_ns && now - shutdown->last_look > LONGEST_LOOK_NS)
            deadline += now - shutdown->last_look - LONGEST_LOOK_NS;
        /* Not from a new reading of the clock, or a pause in this look would count twice. */
        if (grace_ns && first_work_goes_on(shutdown, now))
            deadline = now + grace_ns;
        if (now >= deadline)
            break;
        if ((shutdown->drains_main && lw_main_run_tasks(shutdown->runtime)) || lw_worklist_help())
            attempts = 0;
        else
            lw_back_off(&attempts);
    }
    return false;
}

static void drain(struct shutdown *shutdown, uint64_t deadline)
{
    lw_runtime *runtime = shutdown->runtime;
    close_lanes(shutdown->domain, LW_LANE_DRAINING);
    struct lw_worklist list = {0};
    LW_EACH_SERVICE (service, shutdown->domain)
        if (service->kind->close)
            service->kind->close(service, &list);
    lw_worklist_run(&list);
    shutdown->has_drained =
        await_quiet(shutdown, deadline, runtime->drain_is_auto ? runtime->drain_ns : 0);
}

struct totals {
    uint64_t ended, refusals;
};

static struct totals totals_of(struct lw_domain *domain)
{
    struct totals totals = {0};
    LW_EACH_LANE (lane, domain) {
        struct lw_lane_progress progress = lw_lane_progress(lane, 0);
        totals.ended += progress.ended;
        totals.refusals += progress.refusals;
    }
    return totals;
}

static bool waits_for_a_tick(const struct shutdown *shutdown)
{
    lw_lane *main_lane = lw_main_lane_of(shutdown->runtime);
    struct lw_lane_progress progress = lw_lane_progress(main_lane, 0);
    return !shutdown->drains_main && !is_unserved(shutdown, main_lane) && !progress.is_quiet &&
           !progress.is_busy;
}

static bool await_stragglers(struct shutdown *shutdown)
{
    for (int grace = 0, without_a_tick = 0; grace < MOST_GRACES; grace++) {
        struct totals before = totals_of(shutdown->domain);
        if (await_quiet(shutdown, lw_deadline(GRACE_NS), 0))
            return true;
        if (lw_domain_is_forked(shutdown->domain))
            break;
        struct totals after = totals_of(shutdown->domain);
        /* Few more of these can come, so they are given all the time that they need. */
        grace -= after.refusals < before.refusals;
        if (after.ended != before.ended)
            without_a_tick = 0;
        else if (waits_for_a_tick(shutdown))
            shutdown->has_given_up_main = ++without_a_tick >= GRACES_FOR_A_TICK;
        else
            break;
    }
    return false;
}

static void name_stragglers(const struct shutdown *shutdown)
{
    bool named = false;
    LW_EACH_LANE (lane, shutdown->domain) {
        if (lane_is_quiet(shutdown, lane, &(uint64_t){0}))
            continue;
        lw_log(LW_LOG_ERROR, "shutdown timed out: lane \"%s\" is still running a task",
               lw_lane_name(lane));
        named = true;
    }
    if (!named)
        lw_log(LW_LOG_ERROR, "shutdown timed out: a callback or a tickable is still running");
}

static void stop_threads(struct shutdown *shutdown)
{
    struct lw_domain *domain = shutdown->domain;
    lw_domain_enter_phase(domain, LW_PHASE_STOPPED);
    LW_EACH_LANE (lane, domain)
        lw_lane_stop_workers(lane);
    LW_EACH_LANE (lane, domain)
        lw_lane_join_workers(lane);
    struct lw_worklist list = {0};
    LW_EACH_SERVICE (service, domain)
        if (service->kind->stop)
            service->kind->stop(service, &list);
    lw_domain_release_opener(domain);
    lw_worklist_run(&list);
    lw_main_hush(shutdown->runtime);
}

static const char *reason_for_discards(const struct shutdown *shutdown)
{
    if (shutdown->has_dropped_main_work)
        return "no main thread was draining the main lane";
    return shutdown->has_drained ? "a far timer, a pipeline or a stalled lane was cut short"
                                 : "work outlasted the drain (see shutdown.drain-ms)";
}

static void log_discards(uint64_t count, const char *reason)
{
    if (count)
        lw_log(LW_LOG_WARNING, "shutdown discarded %" PRIu64 " unfinished task%s: %s", count,
               count == 1 ? "" : "s", reason);
}

/* Returns the phase that it found. */
static enum lw_phase begin_shutdown(lw_runtime *runtime, uint64_t *deadline)
{
    lw_lock(&runtime->reload_lock, LW_RANK_RELOAD);
    enum lw_phase phase = lw_domain_phase(&runtime->domain);
    *deadline = lw_deadline(runtime->drain_ns);
    if (phase == LW_PHASE_RUNNING)
        lw_domain_begin_drain(&runtime->domain, runtime->drain_is_auto ? LW_FOREVER : *deadline,
                              runtime->drain_ns);
    lw_unlock(&runtime->reload_lock, LW_RANK_RELOAD);
    return phase;
}

static lw_status shut_down(lw_runtime *runtime)
{
    struct lw_domain *domain = &runtime->domain;
    uint64_t deadline;
    enum lw_phase phase = begin_shutdown(runtime, &deadline);
    if (phase == LW_PHASE_STOPPED)
        return LW_OK;
    struct shutdown shutdown = {.runtime = runtime,
                                .domain = domain,
                                .drains_main = lw_domain_was_last_main(domain),
                                .last_look = lw_now(),
                                .next_report = lw_deadline(REPORT_NS)};
    /* An exception may have left an earlier call in mid-drain. */
    if (phase <= LW_PHASE_DRAINING)
        drain(&shutdown, deadline);
    if (lw_domain_is_forked(domain))
        return LW_CLOSED;
    lw_domain_enter_phase(domain, LW_PHASE_DISCARDING);
    close_lanes(domain, LW_LANE_DISCARDING);
    bool is_quiet = await_stragglers(&shutdown);
    uint64_t before_seal = lw_domain_discards(domain);
    if (is_quiet) {
        /* A callback may have slipped in since the last look. */
        close_lanes(domain, LW_LANE_SEALED);
        shutdown.has_sealed = true;
        is_quiet = await_stragglers(&shutdown);
    }
    if (lw_domain_is_forked(domain))
        return LW_CLOSED;
    if (!is_quiet) {
        name_stragglers(&shutdown);
        return LW_TIMED_OUT;
    }
    stop_threads(&shutdown);

    uint64_t discarded = lw_domain_discards(domain);
    if (shutdown.has_dropped_main_work)
        before_seal = discarded;
    log_discards(before_seal, reason_for_discards(&shutdown));
    log_discards(discarded - before_seal,
                 "another thread added callbacks for the main lane after its last drain");
    return discarded ? LW_CANCELLED : LW_OK;
}

/* Another thread's shutdown may be waiting for the main thread to drain the main lane. */
static void await_turn(lw_runtime *runtime)
{
    bool is_main = lw_domain_is_on_main_thread(&runtime->domain);
    for (unsigned attempts = 0; pthread_mutex_trylock(&runtime->shutdown_lock) != 0;) {
        if (is_main && lw_main_run_tasks(runtime))
            attempts = 0;
        else
            lw_back_off(&attempts);
    }
}

static void end_turn_to_shut_down(lw_runtime *const *runtime)
{
    pthread_mutex_unlock(&(*runtime)->shutdown_lock);
}

lw_status lw_shutdown(lw_runtime *runtime)
{
    if (!runtime)
        return LW_INVALID;
    if (lw_domain_is_forked(&runtime->domain))
        return LW_CLOSED;
    if (lw_thread_works_for(&runtime->domain))
        return LW_WOULD_DEADLOCK;
    LW_NO_CANCEL_IN_SCOPE;
    await_turn(runtime);
    __attribute__((cleanup(end_turn_to_shut_down), unused)) lw_runtime *const has_turn = runtime;
    return shut_down(runtime);
}
