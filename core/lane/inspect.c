#include "lane/inspect.h"
#include "lane/internal.h"
#include "lane/profile.h"

static uint64_t read_count(LW_ATOMIC(uint64_t) *counter)
{
    /* Acquire: pairs with lw_count(), so that a task read as ended is then read as offered. */
    return lw_load(counter, LW_ACQUIRE);
}

static bool is_running(lw_worker *worker)
{
    /* Seq_cst: pairs with lw_worker_take() and lw_worker_rest(), for want_idle(). */
    return lw_load(&worker->activity, LW_SEQ_CST) == LW_WORKER_RUNNING;
}

static uint64_t tasks_finished(lw_worker *worker)
{
    return read_count(&worker->meter.completed) + read_count(&worker->failed);
}

static uint64_t late_tasks_finished(lw_lane *lane)
{
    return read_count(&lane->counts.late.completed) + read_count(&lane->counts.late.failed);
}

struct lw_lane_pulse lw_lane_pulse(lw_lane *lane)
{
    /* Seq_cst: pairs with lw_burden_lift(), so a task that has left its list is in the depth.
     * Unmodelled: in the model a seq_cst load sees every seq_cst write that has run. */
    uint64_t listed = lw_lane_less_debts(lane, lw_load(&lane->counts.listed, LW_SEQ_CST));
    uint64_t aside = lw_load(&lane->aside.count, LW_RELAXED); /* guests are not among the listed */
    struct lw_lane_pulse pulse = {.queued = listed > aside ? listed : aside,
                                  .settled = late_tasks_finished(lane)};
    pulse.queued += (uint64_t)lw_admission_depth(&lane->admission);
    LW_EACH_WORKER (worker, lane) {
        pulse.busy += is_running(worker);
        pulse.settled += tasks_finished(worker);
    }
    return pulse;
}

uint64_t lw_lane_unstarted_items(lw_lane *lane)
{
    uint64_t count = lw_load(&lane->counts.other_items, LW_RELAXED);
    LW_EACH_WORKER (worker, lane)
        count += lw_load(&worker->meter.items_offered, LW_RELAXED) -
                 lw_load(&worker->meter.items_begun, LW_RELAXED);
    return (int64_t)count > 0 ? count : 0;
}

bool lw_lane_view_worker(lw_lane *lane, unsigned index, struct lw_worker_view *view)
{
    LW_EACH_WORKER (worker, lane) {
        if (worker->index != index)
            continue;
        *view = (struct lw_worker_view){.tid = lw_load(&worker->tid, LW_RELAXED),
                                        .running = is_running(worker),
                                        .waiting = lw_load(&worker->waits, LW_RELAXED) != 0,
                                        .task_number = tasks_finished(worker)};
        uintptr_t function = lw_load(&worker->meter.function, LW_RELAXED) & ~LW_HAS_RETURNED;
        memcpy(&view->function, &function, sizeof function);
        uint64_t started = lw_load(&worker->started, LW_RELAXED);
        int64_t cycles = started ? (int64_t)(lw_ticks() - started) : 0;
        if (cycles > 0)
            view->running_ns = (uint64_t)((double)cycles * lw_ns_per_tick());
        return true;
    }
    return false;
}

static void add_endings(struct lw_tally *tally, lw_lane_metrics *sum)
{
    sum->completed += read_count(&tally->completed);
    sum->failed += read_count(&tally->failed);
    sum->cancelled += read_count(&tally->cancelled);
    sum->dropped += read_count(&tally->evicted);
}

static void add_first_endings(lw_lane *lane, lw_lane_metrics *sum)
{
    add_endings(&lane->counts.first, sum);
    LW_EACH_WORKER (worker, lane) {
        sum->completed += read_count(&worker->meter.completed);
        sum->failed += read_count(&worker->failed);
    }
}

static uint64_t all_endings(const lw_lane_metrics *sum)
{
    return sum->completed + sum->failed + sum->cancelled + sum->rejected + sum->dropped;
}

/* Counted where work comes in, apart from how it ends, so that a lost task would show. */
static uint64_t first_offered(lw_lane *lane)
{
    uint64_t offered = -read_count(&lane->counts.readmitted);
    offered += read_count(&lane->counts.first.offered);
    LW_EACH_WORKER (worker, lane)
        offered += read_count(&worker->meter.items_offered);
    uint64_t admitted = lw_load(&lane->admission.admitted, LW_RELAXED);
    return offered + (uint64_t)lw_count_between(LW_COUNT_START, admitted);
}

static void keep_oldest(unsigned index, const struct lw_running *running, void *age)
{
    (void)index;
    if (running->age_ns > *(uint64_t *)age)
        *(uint64_t *)age = running->age_ns;
}

void lw_lane_read_totals(lw_lane *lane, lw_lane_metrics *out)
{
    struct lw_lane_counts *counts = &lane->counts;
    *out = (lw_lane_metrics){.caller_ran = read_count(&counts->caller_ran),
                             .shed = read_count(&counts->shed),
                             .rejected = read_count(&counts->rejected),
                             .dropped = read_count(&counts->dropped_newest)};
    out->offered = all_endings(out);
    add_first_endings(lane, out);
    add_endings(&counts->late, out);
    out->offered += first_offered(lane);
    out->offered += read_count(&counts->late.offered);
    out->pending = out->offered - all_endings(out);

    out->depth = (uint64_t)lw_admission_occupancy(&lane->admission);
    out->waiting = lw_lane_less_debts(lane, lw_load(&counts->listed, LW_RELAXED));
    out->blocked = lw_load(&counts->blocked, LW_RELAXED);
    out->busy = lw_lane_pulse(lane).busy;
    lw_lane_each_running(lane, keep_oldest, &out->longest_running_ns);

    lw_lane_lock(lane);
    const lw_pool_backend *pool = lw_load(&lane->pool, LW_RELAXED)->backend;
    out->threads = lane->staffing.threads ? lane->staffing.threads : lane->staffing.stopped;
    out->capacity = (size_t)lw_lane_capacity(lane);
    out->policy = lw_lane_policy(lane);
    out->queue = lane->fifo_set->backend->name;
    out->pool = pool ? pool->name : "";
    lw_lane_unlock(lane);
}

void lw_lane_read_settings(lw_lane *lane, struct lw_lane_settings *out)
{
    lw_lane_lock(lane);
    const lw_queue_backend *queue = lane->fifo_set->backend;
    *out = (struct lw_lane_settings){.threads = lane->staffing.threads,
                                     .capacity = (size_t)lw_lane_capacity(lane),
                                     .policy = lw_lane_policy(lane),
                                     .block_ns = lw_load(&lane->block_ns, LW_RELAXED),
                                     .max_wait_ns = lane->age.limit_ns,
                                     .queue = queue,
                                     .relaxed_order = queue->order != LW_ORDER_FIFO,
                                     .pool = lw_load(&lane->pool, LW_RELAXED)->backend,
                                     .spin_ns = lane->staffing.spin_ns,
                                     .spin_is_auto = lane->staffing.spin_is_auto};
    lw_lane_unlock(lane);
    memcpy(out->name, lane->name, sizeof out->name);
}

void lw_lane_read_times(lw_lane *lane, bool of_waits, lw_histogram *out)
{
    memset(out, 0, sizeof *out);
    LW_EACH_WORKER (worker, lane) {
        /* Reading an unused histogram would make its pages resident. */
        if (!tasks_finished(worker) && !late_tasks_finished(lane))
            continue;
        LW_ATOMIC(uint64_t) *counts = of_waits ? worker->wait_times : worker->run_times;
        for (size_t bucket = 0; bucket < LW_HISTOGRAM_BUCKETS; bucket++)
            out->counts[bucket] += lw_load(&counts[bucket], LW_RELAXED);
    }
}

void lw_lane_time_every_task_again(lw_lane *lane)
{
    lw_sampler_reset(&lane->sampler);
}

struct lw_lane_progress lw_lane_progress(lw_lane *lane, uint64_t elapsed_ns)
{
    struct lw_lane_progress progress = {0};
    lw_lane_metrics sum = {0};
    lw_lane_lock(lane);
    uint64_t offered = first_offered(lane);
    add_first_endings(lane, &sum);
    progress.has_first_work = (int64_t)(offered - all_endings(&sum)) > 0;
    bool has_moved = !progress.has_first_work || all_endings(&sum) != lane->first_ended_seen;
    lane->first_ended_seen = all_endings(&sum);
    progress.stalled_ns = lane->stalled_ns = has_moved ? 0 : lane->stalled_ns + elapsed_ns;
    progress.has_listed_work = lw_load(&lane->counts.listed, LW_RELAXED) != 0;
    progress.refusals = lw_load(&lane->counts.refusals, LW_RELAXED);
    progress.is_given_up = lane->phase >= LW_LANE_DISCARDING;
    add_endings(&lane->counts.late, &sum);
    progress.ended = all_endings(&sum);
    progress.arrivals = lw_load(&lane->admission.admitted, LW_RELAXED) + lane->aside.arrivals;
    progress.is_busy = lw_lane_pulse(lane).busy || lane->announcing_idle ||
                       lw_load(&lane->counts.on_callers, LW_RELAXED);
    /* A cancelled entry may still hold a strand's slot, and a post may be half done. */
    progress.is_quiet = lw_lane_is_idle(lane) && !lane->announcing_idle &&
                        !lane->idle_watchers.first && !lw_lane_has_work(lane);
    lw_lane_unlock(lane);
    return progress;
}

bool lw_lane_is_configured(lw_lane *lane)
{
    return lw_load(&lane->configured, LW_RELAXED);
}

const char *lw_lane_name(const lw_lane *lane)
{
    return lane ? lw_lane_root(lane)->name : "";
}

const char *lw_priority_name(lw_priority priority)
{
    static const char *const names[] = {"IDLE", "LOW", "NORMAL", "HIGH", "CRITICAL"};
    return lw_priority_is_valid(priority) ? names[lw_level_of(priority)] : NULL;
}
