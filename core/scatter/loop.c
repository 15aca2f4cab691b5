/* Runs a loop the way that pace.c advises, and times it. A loop that is kept on the caller starts
 * with a small probe, so that one which has turned heavy is still shared in the same call. It goes
 * on in pieces, so that the monitor can share what is left if a later one is slow. */
#include "scatter/loop.h"
#include "base/sanitizer.h"
#include "scatter/steal.h"

#include <laneway/clock.h>

struct loop_frame {
    struct lw_activation activation;
    struct lw_job *job; /* what is left of it */
    struct lw_level *level;
    uint64_t number; /* for the level's `kept` */
    enum { LOOP_ALONE, LOOP_IN_PIECE, LOOP_SHARED } phase;
    bool is_guest, has_heavy_fence;
};

/* The time since the last lap. */
static float lap_ns(const struct loop_frame *frame)
{
    uint64_t before = frame->level->last_cycles;
    frame->level->last_cycles = lw_ticks();
    int64_t cycles = (int64_t)(frame->level->last_cycles - before);
    return cycles > 0 ? (float)cycles * frame->activation.slot->pace->ns_per_cycle : 0;
}

/* Sharing */

struct seat_wait {
    struct lw_round *round;
    unsigned member;
};

static bool seat_is_closed(void *arg)
{
    const struct seat_wait *wait = arg;
    return lw_round_close_seat(wait->round, wait->member) != LW_SEAT_INSIDE;
}

/* Returns how many threads helped. */
static unsigned gather_helpers(struct loop_frame *frame, bool is_unwinding)
{
    struct lw_slot *slot = frame->activation.slot;
    struct lw_level *level = frame->level;
    struct lw_round *round = &level->round;
    unsigned helpers = 0;
    for (unsigned member = 0; member < round->members && frame->activation.pool; member++) {
        if (member == round->caller)
            continue;
        enum lw_seat_state seat = lw_round_close_seat(round, member);
        helpers += seat != LW_SEAT_SHUT_OUT;
        if (seat == LW_SEAT_INSIDE)
            lw_help_until_over(slot, &(struct lw_join_wait){level, member, seat_is_closed,
                                                            &(struct seat_wait){round, member},
                                                            is_unwinding});
    }
    lw_sanitizer_acquire(level->seats);
    lw_round_end(round);
    frame->phase = LOOP_ALONE;

    /* Idle threads go on polling this level, which is likely to be used again, but no deeper. */
    unsigned reach = level->depth + 1;
    /* Pairs with find_loop(), as the store that it replaces did. Unmodelled: it hides only
     * levels that have no round open. */
    if (lw_unlikely(lw_load(&slot->reach, LW_RELAXED) > reach))
        lw_store(&slot->reach, reach, LW_SEQ_CST);
    return helpers;
}

static void offer_job(struct loop_frame *frame)
{
    struct lw_slot *slot = frame->activation.slot;
    if (lw_pool_defers_to(slot->pool, slot))
        lw_placement_make_way(&slot->pool->placement);
    frame->phase = LOOP_SHARED;
    lw_offer_loop(slot, frame->level, frame->job);
}

/* Takes part in the open round, and returns how many threads helped. */
static unsigned finish_round(struct loop_frame *frame)
{
    const struct lw_slot *slot = frame->activation.slot;
    struct lw_round *round = &frame->level->round;
    lw_part_play(
        &(struct lw_part){round, slot->member, slot->victims, lw_load(&round->number, LW_RELAXED)});
    return gather_helpers(frame, false);
}

/* Shares what is left of a call of count items, of which the caller has done ns alone. */
static void run_shared(struct loop_frame *frame, struct lw_site *site, float expected_ns,
                       size_t count, float ns)
{
    struct lw_slot *slot = frame->activation.slot;
    lw_scatter *pool = slot->pool;
    bool wakes = lw_team_asleep(&pool->idle);
    unsigned threads = frame->is_guest ? pool->members : ns > 0 ? 1 : site->helpers + 1U;
    lw_pace_divide(frame->job, pool->members, threads, expected_ns);
    offer_job(frame);
    if (wakes)
        (void)lap_ns(frame); /* the system call says nothing about the loop */
    unsigned helpers = finish_round(frame);
    lw_pace_record(slot->pace, site, ns > 0 ? LW_ALONE : LW_SHARED, helpers, count,
                   ns + lap_ns(frame));
}

/* Keeping */

/* True if it has shared the rest. */
__attribute__((cold, noinline)) static bool await_monitor(struct loop_frame *frame)
{
    enum lw_request request = LW_REST_OFFERED;
    /* Acquire: pairs with share_rest(). */
    for (unsigned attempts = 0;
         frame->activation.pool &&
         (request = lw_load(&frame->level->request, LW_ACQUIRE)) == LW_REST_WANTED;)
        lw_back_off(&attempts);
    if (request == LW_REST_UNWANTED)
        return false;
    lw_store(&frame->level->request, LW_REST_UNWANTED, LW_RELAXED);
    frame->phase = LOOP_SHARED;
    return true;
}

/* False if the monitor has shared it. */
static inline bool take_rest_back(struct loop_frame *frame, struct lw_level *level)
{
    /* The fence and both seq_cst pair with take_rest(). */
    if (lw_likely(frame->has_heavy_fence)) {
        lw_store(&level->kept, LW_KEPT_NOTHING, LW_RELAXED);
        lw_light_fence();
    } else {
        lw_store(&level->kept, LW_KEPT_NOTHING, LW_SEQ_CST);
    }
    return lw_likely(lw_load(&level->request, LW_SEQ_CST) == LW_REST_UNWANTED) ||
           !await_monitor(frame);
}

/* Runs at least that many items, or all, a piece at a time. A batch that the user chose is a piece
 * by itself. True if there are more for the caller to run alone. */
__attribute__((always_inline)) static inline bool run_front(struct loop_frame *frame, size_t items,
                                                            size_t piece)
{
    struct lw_job *job = frame->job;
    struct lw_level *level = frame->level;
    size_t from = job->start;
    size_t left = job->count;
    size_t enough = left > items ? left - items : 0;
    piece = job->batch ? job->batch : piece;
    frame->phase = LOOP_IN_PIECE;
    while (left > piece) {
        job->start = from + piece;
        job->count = left -= piece;
        /* Release: pairs with take_rest(). */
        lw_store(&level->kept, frame->number, LW_RELEASE);
        job->run(from, from + piece, job->arg);
        if (!take_rest_back(frame, level))
            return false;
        bool is_stopped = lw_stop_reason(&level->round.stop) != LW_OK;
        if (left <= enough || lw_unlikely(is_stopped)) {
            frame->phase = LOOP_ALONE;
            return !is_stopped;
        }
        from += piece;
    }
    frame->phase = LOOP_ALONE;
    job->run(from, from + left, job->arg);
    return false;
}

/* A power of two, so that the rest starts as well aligned as the whole. */
static size_t probe_items(const lw_scatter *pool, size_t count)
{
    return (size_t)1 << (63 - __builtin_clzll(count >> pool->probe_bits | 1));
}

/* For the rest of a call whose probe bore out its site's history. */
__attribute__((always_inline)) static inline void
run_pieces(struct loop_frame *frame, const struct lw_site *site, size_t probe)
{
    size_t coarse = ((frame->job->count >> site->piece_bits) | (probe - 1)) + 1;
    (void)run_front(frame, SIZE_MAX, site->fine_calls ? probe : coarse);
}

/* Returns the monitor's looks so far. */
static inline uint32_t begin_keeping(lw_scatter *pool, struct loop_frame *frame)
{
    struct lw_slot *slot = frame->activation.slot;
    uint64_t calls = lw_load(&slot->kept_calls, LW_RELAXED);
    lw_store(&slot->kept_calls, calls + 1, LW_RELAXED);
    frame->number = LW_KEPT_FIRST_CALL + calls;
    frame->level->rest = frame->job;
    return lw_monitor_alert(&pool->monitor);
}

/* Ends a call of count items that was kept, and has taken ns until the last lap. */
static void end_keeping(struct loop_frame *frame, struct lw_site *site, size_t count, float ns)
{
    unsigned helpers = frame->phase == LOOP_SHARED ? finish_round(frame) : 0;
    lw_pace_record(frame->activation.slot->pace, site, LW_ALONE, helpers, count,
                   ns + lap_ns(frame));
}

/* Runs a loop alone, a probe at a time, until it ends or proves heavy. A site with a history needs
 * only one quick probe to bear that out. */
static void run_watched(struct loop_frame *frame, struct lw_site *site)
{
    const struct lw_job *job = frame->job;
    size_t count = job->count;
    size_t probe = probe_items(frame->activation.slot->pool, count);
    size_t items = site->latest_ns > 0 ? probe : 1;
    float ns = 0;
    for (size_t left = count; run_front(frame, items, items); left = job->count) {
        float piece_ns = lap_ns(frame);
        float rest_ns = piece_ns * (float)job->count / (float)(left - job->count);
        ns += piece_ns;
        /* A shorter time says little about the rest: it may be a page fault, or cold caches. */
        if (ns >= LW_WAKE_UP_NS && rest_ns >= LW_WAKE_UP_NS && job->count > 1) {
            run_shared(frame, site, rest_ns, count, ns);
            return;
        }
        float usual_ns = site->latest_ns * (float)(count - job->count) / (float)count;
        if (site->latest_ns > 0 && ns < lw_pace_allowance(usual_ns)) {
            run_pieces(frame, site, probe);
            break;
        }
        items = items < probe ? 2 * items : items;
    }
    end_keeping(frame, site, count, ns);
}

static void run_timed(lw_scatter *pool, struct loop_frame *frame, struct lw_site *site)
{
    size_t count = frame->job->count;
    bool asleep = lw_team_asleep(&pool->idle);
    bool has_few_items = count <= (size_t)1 << pool->probe_bits;
    bool in_a_burst = lap_ns(frame) < (float)pool->spin_ns;
    if (lw_pace_choose(site, has_few_items, asleep, in_a_burst) == LW_SHARED) {
        run_shared(frame, site, lw_pace_expect(site), count, 0);
        return;
    }
    bool wakes = lw_load(&pool->monitor.state, LW_RELAXED) == LW_MONITOR_ASLEEP;
    (void)begin_keeping(pool, frame);
    if (wakes)
        (void)lap_ns(frame);
    run_watched(frame, site);
}

/* One reading of the clock, after the probe, vouches for everything since the last call's. The rest
 * is timed only if the monitor has looked meanwhile. */
__attribute__((always_inline)) static inline void
run_quiet(lw_scatter *pool, struct loop_frame *frame, struct lw_site *site)
{
    struct lw_level *level = frame->level;
    size_t count = frame->job->count;
    size_t probe = probe_items(pool, count);
    uint32_t looks = begin_keeping(pool, frame);
    bool goes_on = run_front(frame, probe, probe);
    uint64_t before = level->last_cycles;
    level->last_cycles = lw_ticks();
    if (lw_likely(level->last_cycles - before < site->quiet_cycles)) {
        lw_pace_skip(site);
        if (goes_on)
            run_pieces(frame, site, probe);
        if (lw_likely(frame->phase == LOOP_ALONE &&
                      lw_load(&pool->monitor.looks, LW_RELAXED) == looks))
            return;
    } else {
        lw_pace_doubt(site);
        if (goes_on) {
            run_watched(frame, site);
            return;
        }
    }
    end_keeping(frame, site, count, 0);
}

/* Beginning and ending */

/* The stack is unwinding, and helpers must be out before the loop's data goes. */
__attribute__((cold, noinline)) static void abandon_loop(struct loop_frame *frame)
{
    lw_stop_with(&frame->level->round.stop, LW_CANCELLED);
    if (frame->phase == LOOP_SHARED || !take_rest_back(frame, frame->level))
        (void)gather_helpers(frame, true);
}

__attribute__((always_inline)) static inline void end_loop(struct loop_frame *frame)
{
    struct lw_slot *slot = frame->activation.slot;
    struct lw_level *level = frame->level;
    if (lw_unlikely(frame->phase != LOOP_ALONE))
        abandon_loop(frame);
    if (lw_unlikely(lw_stop_reason(&level->round.stop) != LW_OK))
        lw_store(&level->round.stop, LW_OK, LW_RELAXED);
    /* Release: as in begin_loop(). Unmodelled: the model carries that release on. */
    lw_store(&slot->level, level->outer, LW_RELEASE);
    lw_activation_leave(&frame->activation);
    if (frame->is_guest)
        lw_slot_leave_as_guest(slot);
}

/* False if the loop must run alone. After true, end_loop must follow. */
__attribute__((always_inline)) static inline bool begin_loop(struct loop_frame *frame,
                                                             lw_scatter *pool, struct lw_job *job)
{
    if (lw_unlikely(!lw_pool_can_share(pool)))
        return false;
    struct lw_slot *slot = lw_slot_held(pool);
    frame->is_guest = !slot;
    if (!slot && !(slot = lw_pool_admit_guest(pool)))
        return false;
    struct lw_level *outer = lw_load(&slot->level, LW_RELAXED);
    struct lw_level *level = outer ? outer->inner : slot->levels;
    if (lw_unlikely(!level) && !(level = lw_slot_add_level(slot, outer))) {
        if (frame->is_guest)
            lw_slot_leave_as_guest(slot);
        return false;
    }

    lw_environment_refresh(&level->environment);
    struct lw_stint *stint = NULL;
    size_t older_forks = 0;
    if (!frame->is_guest) {
        stint = lw_load(&slot->stint, LW_RELAXED);
        older_forks = lw_load(&slot->deque.pushed, LW_RELAXED);
        older_forks = older_forks > lw_load(&slot->deque.stolen, LW_RELAXED) ? older_forks : 0;
    }
    /* Release: pairs with find_loop(). Unmodelled: as there. */
    if (lw_unlikely(lw_load(&level->stint, LW_RELAXED) != stint))
        lw_store(&level->stint, stint, LW_RELEASE);
    if (lw_unlikely(lw_load(&level->older_forks, LW_RELAXED) != older_forks))
        lw_store(&level->older_forks, older_forks, LW_RELAXED);
    lw_sanitizer_release(level);
    /* Release: pairs with look_at_loops(). */
    lw_store(&slot->level, level, LW_RELEASE);

    job->one_home = !frame->is_guest;
    frame->has_heavy_fence = pool->has_heavy_fence;
    frame->job = job;
    frame->level = level;
    frame->phase = LOOP_ALONE;
    lw_activation_enter(&frame->activation, pool, slot, &level->round.stop, 0);
    return true;
}

__attribute__((always_inline)) static inline void end_loop_at(struct loop_frame **frame)
{
    end_loop(*frame);
}

static inline lw_status conclude_loop(const struct lw_activation *activation,
                                      const struct lw_job *job, void (*conclude)(void *arg))
{
    if (conclude && activation->pool)
        conclude(job->arg);
    return lw_stop_reason(activation->stop);
}

__attribute__((always_inline)) static inline lw_status
run_alone(lw_scatter *pool, const struct lw_job *job, void (*conclude)(void *arg))
{
    LW_ATOMIC(int) stop = LW_OK;
    __attribute__((cleanup(lw_activation_leave))) struct lw_activation activation;
    lw_activation_enter(&activation, pool, NULL, &stop, 0);
    if (!job->run)
        job->assist(NULL, job->arg);
    else if (job->count > 0)
        lw_job_run(job, job->start, job->start + job->count, job->arg, &stop);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the cleanup takes it back */
    return conclude_loop(&activation, job, conclude);
}

__attribute__((always_inline)) static inline lw_status
run_loop(lw_scatter *pool, struct lw_job *job, uintptr_t function, void (*conclude)(void *arg),
         const lw_split *split)
{
    if (lw_unlikely(!pool || !function || job->count > SIZE_MAX - job->start))
        return LW_INVALID;
    size_t threshold = split ? split->threshold : 0;
    job->batch = split ? split->batch : 0;
    struct loop_frame frame;
    if (job->count <= 1 || job->count <= job->batch || job->count < threshold ||
        !begin_loop(&frame, pool, job))
        return run_alone(pool, job, conclude);

    __attribute__((cleanup(end_loop_at), unused)) struct loop_frame *begun = &frame;
    struct lw_site *site = lw_pace_site(frame.activation.slot->pace, function, job->count);
    if (threshold > 0) {
        (void)lap_ns(&frame);
        run_shared(&frame, site, lw_pace_expect(site), job->count, 0);
    } else if (site->quiet_cycles) {
        run_quiet(pool, &frame, site);
    } else {
        run_timed(pool, &frame, site);
    }
    return conclude_loop(&frame.activation, job, conclude);
}

lw_status lw_loop_run(lw_scatter *pool, struct lw_loop *loop, const lw_split *split)
{
    return run_loop(pool, &loop->job, loop->function, loop->conclude, split);
}

lw_status lw_scatter_for(lw_scatter *pool, size_t start, size_t count, lw_range_fn fn, void *arg,
                         const lw_split *split)
{
    struct lw_job job = {.run = fn, .arg = arg, .start = start, .count = count};
    return run_loop(pool, &job, (uintptr_t)fn, NULL, split);
}

lw_status lw_loop_share(lw_scatter *pool, void (*assist)(const struct lw_part *part, void *arg),
                        void *arg)
{
    struct lw_job job = {.assist = assist, .arg = arg};
    struct loop_frame frame;
    if (!begin_loop(&frame, pool, &job))
        return run_alone(pool, &job, NULL);
    __attribute__((cleanup(end_loop_at), unused)) struct loop_frame *begun = &frame;
    offer_job(&frame);
    (void)finish_round(&frame);
    return lw_stop_reason(frame.activation.stop);
}
