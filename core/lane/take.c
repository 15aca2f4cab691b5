/* How a worker gets its next task, and what else a pool may ask of the lane. */
#include "lane/internal.h"

/* Each level that has fallen out of use costs a take 2.5 ns, until its bit is cleared. Clearing
 * sends posts to the lane's lock for a moment, so it is kept out of their p99.9. */
enum { TASKS_A_CLEARING = 16384 };

static inline uint32_t epoch_of(uint32_t flags)
{
    return flags & ~(uint32_t)(LW_TAKE_EPOCH_ONE - 1);
}

static inline void show(lw_worker *worker, enum lw_activity activity)
{
    /* Release: pairs with lw_lane_lock_out_takers(), which may then replace the FIFOs, and with
     * lw_lane_pulse(), which then sees what the last task posted. */
    lw_store_unannotated(&worker->activity, activity, LW_RELEASE);
}

/* The worker has popped an entry, and shows as running. */
static inline lw_pop start_popped(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    struct lw_task *task = lw_entry_task(&worker->entry);
    bool has_room = true;
    if (task && lw_unlikely(!lw_task_move(task, LW_RUNNING))) {
        worker->skips = true;
        has_room = lw_lane_forget_cancelled(lane, task, &worker->left);
    }
    worker->released = has_room ? lw_release(&lane->admission) : 0;
    return LW_POP_ENTRY;
}

/* While admission is frozen and the lane is empty, nobody is between finding a level's bit set and
 * pushing there. Whoever comes after the thaw finds it clear. */
static void clear_levels_if_empty(lw_lane *lane)
{
    lw_lane_lock(lane);
    bool was_frozen = lw_admission_freeze(&lane->admission);
    if (!lw_admission_has_entries(&lane->admission) && !lane->waiting_count)
        lw_fetch_and(&lane->take_flags, ~(uint32_t)LW_TAKE_LEVELS, LW_RELAXED);
    if (!was_frozen)
        lw_admission_thaw(&lane->admission);
    lw_lane_unlock(lane);
}

__attribute__((noinline)) static void forget_unused_levels(lw_worker *worker)
{
    uint64_t done = lw_load(&worker->meter.completed, LW_RELAXED);
    if (done < worker->next_clearing)
        return;
    worker->next_clearing = done + TASKS_A_CLEARING;
    clear_levels_if_empty(worker->lane);
}

static inline lw_pop take_freely(lw_worker *worker, uint32_t flags)
{
    lw_lane *lane = worker->lane;
    lw_pop answer = LW_POP_EMPTY;
    for (uint32_t levels = flags & LW_TAKE_LEVELS; levels && answer == LW_POP_EMPTY;) {
        int level = 31 - __builtin_clz(levels);
        answer = lw_lane_pop(lane, level, &worker->entry);
        levels ^= UINT32_C(1) << level;
    }
    show(worker, answer == LW_POP_ENTRY ? LW_WORKER_RUNNING : LW_WORKER_IDLE);
    if (answer == LW_POP_ENTRY)
        return start_popped(worker);
    uint32_t levels = flags & LW_TAKE_LEVELS;
    if (lw_unlikely(levels & (levels - 1)))
        forget_unused_levels(worker);
    return answer;
}

/* While the lane is nearly full another eviction is likely, and locking out is dear. */
static bool may_take_freely(lw_lane *lane)
{
    return lane->phase < LW_LANE_DISCARDING &&
           (lw_lane_policy(lane) != LW_DROP_LOWEST ||
            lw_admission_depth(&lane->admission) <= lw_lane_capacity(lane) / 2);
}

/* A task has forked, and returned in the child. The rest of the queue is the parent's, and the
 * pool's locks may be held, so a worker's thread ends here. */
static lw_pop take_in_child(lw_lane *lane)
{
    if (!lane->is_main)
        pthread_exit(NULL);
    return LW_POP_EMPTY;
}

static lw_pop take_under_lock(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    show(worker, LW_WORKER_IDLE);
    if (lw_domain_is_forked(lane->head.domain))
        return take_in_child(lane);
    lw_lane_lock(lane);
    uint32_t flags = lw_load(&lane->take_flags, LW_RELAXED);
    if (lane->is_main)
        lw_worker_catch_up(worker);
    bool from_fifo = false;
    lw_pop answer = epoch_of(flags) == worker->epoch
                        ? lw_aside_take(worker, flags & LW_TAKE_LEVELS, &from_fifo)
                        : LW_POP_EMPTY;
    if (answer == LW_POP_ENTRY) {
        show(worker, LW_WORKER_RUNNING);
        worker->discards = lane->phase >= LW_LANE_DISCARDING;
        worker->released = 0;
    }
    /* Release: pairs with the load in lw_worker_take(), which then sees new FIFOs. */
    if (flags & LW_TAKE_LOCKED && may_take_freely(lane))
        lw_fetch_and(&lane->take_flags, ~(uint32_t)LW_TAKE_LOCKED, LW_RELEASE);
    lw_lane_unlock(lane);
    return from_fifo ? start_popped(worker) : answer;
}

__attribute__((noinline)) static lw_pop take_heeding(lw_worker *worker, uint32_t flags)
{
    bool freely = !(flags & (LW_TAKE_LOCKED | LW_TAKE_ASIDE)) && epoch_of(flags) == worker->epoch;
    lw_pop answer = freely ? take_freely(worker, flags) : take_under_lock(worker);
    if (answer == LW_POP_ENTRY)
        return answer;
    /* That may run a callback, which may fork. */
    lw_worker_check_idle(worker);
    return lw_domain_is_forked(worker->lane->head.domain) ? take_in_child(worker->lane) : answer;
}

lw_pop lw_worker_take(lw_worker *worker)
{
    /* Seq_cst, both: pair with lw_lane_lock_out_takers() and want_idle(). */
    lw_store(&worker->activity, LW_WORKER_TAKING, LW_SEQ_CST);
    uint32_t flags = lw_load_unannotated(&worker->lane->take_flags, LW_SEQ_CST);
    if (lw_unlikely((flags & ~(uint32_t)LW_TAKE_LEVELS) != worker->epoch))
        return take_heeding(worker, flags);
    return take_freely(worker, flags);
}

bool lw_lane_has_work(lw_lane *lane)
{
    /* Seq_cst: pairs with lw_aside_add(). */
    return lw_admission_has_entries(&lane->admission) || lw_load(&lane->aside.count, LW_SEQ_CST);
}

int64_t lw_lane_depth(lw_lane *lane)
{
    return lw_admission_depth(&lane->admission);
}

bool lw_lane_has_only_one_task(lw_lane *lane)
{
    return lw_admission_occupancy(&lane->admission) <= 1 &&
           !(lw_load(&lane->admission.admitted, LW_RELAXED) & LW_ADMIT_WAITING) &&
           !lw_load(&lane->aside.count, LW_RELAXED);
}

static void run_taken(lw_worker *worker)
{
    (void)lw_worker_run(worker);
}

static bool lane_has_work(lw_worker *worker)
{
    return lw_lane_has_work(worker->lane);
}

static bool should_stop(lw_worker *worker)
{
    /* Seq_cst: pairs with lw_lane_resize(); we see the new epoch, or its interrupt sees us. */
    return epoch_of(lw_load(&worker->lane->take_flags, LW_SEQ_CST)) != worker->epoch;
}

static uint32_t count_taken(lw_worker *worker)
{
    return (uint32_t)(lw_load(&worker->lane->admission.released, LW_RELAXED) / LW_COUNT_ONE);
}

static size_t count_queued(lw_worker *worker)
{
    return (size_t)lw_admission_depth(&worker->lane->admission);
}

/* The take that follows tells whoever wants the lane idle. */
static void show_idle(lw_worker *worker)
{
    show(worker, LW_WORKER_IDLE);
}

const lw_pool_host lw_lane_host = {.take = lw_worker_take,
                                   .run = run_taken,
                                   .has_work = lane_has_work,
                                   .should_stop = should_stop,
                                   .taken = count_taken,
                                   .queued = count_queued,
                                   .rest = show_idle};

lw_worker *lw_worker_begin_drain(lw_lane *main_lane, uint64_t until)
{
    lw_worker *worker = lw_worker_after(main_lane, NULL);
    worker->drain_until = until;
    lw_aside_unpause(main_lane);
    return worker;
}

void lw_worker_rest(lw_worker *worker)
{
    if (worker->lane->is_main)
        lw_aside_pause(worker->lane);
    /* Seq_cst: pairs with want_idle(). */
    lw_store(&worker->activity, LW_WORKER_IDLE, LW_SEQ_CST);
    lw_worker_check_idle(worker);
}

void lw_worker_catch_up(lw_worker *worker)
{
    worker->epoch = epoch_of(lw_load(&worker->lane->take_flags, LW_RELAXED));
}

enum lw_rivals lw_worker_rivals(lw_worker *worker, int level, unsigned own_guests)
{
    lw_lane *lane = worker->lane;
    uint32_t flags = lw_load(&lane->take_flags, LW_RELAXED);
    uint32_t aside = flags & LW_TAKE_ASIDE ? lw_load(&lane->aside.levels, LW_RELAXED) >> level : 0;
    if (epoch_of(flags) != worker->epoch || aside > 1 ||
        (worker->drain_until && lw_ticks() > worker->drain_until) ||
        lw_domain_is_forked(lane->head.domain))
        return LW_URGENT_RIVALS;
    uint32_t queued = (flags & LW_TAKE_LEVELS) >> level;
    bool is_waited_on = lw_load(&lane->admission.admitted, LW_RELAXED) & LW_ADMIT_WAITING;
    if (is_waited_on || (queued && lw_admission_occupancy(&lane->admission)))
        return queued > 1 ? LW_URGENT_RIVALS : LW_QUEUED_RIVALS;
    return aside && lw_load(&lane->aside.count, LW_RELAXED) > own_guests ? LW_GUEST_RIVALS
                                                                         : LW_NO_RIVALS;
}

void lw_lookout_mark(struct lw_lookout *lookout, lw_worker *worker)
{
    lookout->flags = &worker->lane->take_flags;
    lookout->arrivals = &worker->lane->admission.admitted;
    lookout->flags_seen = lw_load(lookout->flags, LW_RELAXED);
    lookout->arrivals_seen = lw_load(lookout->arrivals, LW_RELAXED);
    /* With these flags set already, a fork or another guest would change neither word. */
    if (lookout->flags_seen & (LW_TAKE_LOCKED | LW_TAKE_ASIDE) || worker->drain_until)
        lw_lookout_unmark(lookout);
}
