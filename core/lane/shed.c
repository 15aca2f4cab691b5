/* Not starting work that would miss its deadline. With no backlog everything is tried. With one, a
 * task is shed for either of two reasons.
 *
 * It is hopeless: it has less time left than its function has lately needed at the least. Some of
 * these are tried all the same, so that the estimate recovers after an outage.
 *
 * It has waited too long on an overloaded lane. Shedding only the hopeless would leave every task
 * starting at the last possible moment, and most would miss. So a job is not begun once it has used
 * more than a part of its time in the queue. That part shrinks whenever work is wasted on a job
 * that began here, at any of its stages. It grows slowly otherwise, and quickly while there is no
 * backlog; it needs no knowledge of how long tasks or chains take. The newer work behind keeps the
 * workers busy. What short jobs teach does not hold for a job that has far more time left than
 * they ever had.
 *
 * The overloaded lane may be a later one than that where jobs begin. It then sheds their stages in
 * the same way, and shares the blame for waste. The main lane does not: its backlog waits for a
 * tick. It may also be a strand that many jobs pass through.
 *
 * Shedding leaves a job little time to spare, and each trip through the queue would cost it a whole
 * wait. In a strand it would cost that for each task ahead too. So where a job began, its stages go
 * to the front once it has no more time left than the wasted jobs were given.
 *
 * The figures are relaxed: a race only blurs an estimate. */
#include "lane/internal.h"

/* After so long with no deadline work queued, what an overload taught is forgotten. */
#define OVERLOAD_OVER_NS LW_SECONDS(1)

enum {
    WHOLE = 1 << 16, /* of a job's time; haste is the part that it must have left */
    MOST_HASTE = WHOLE - WHOLE / 256, /* a pipeline may stand in the queue many times */
    /* An observation moves a figure by one part in this many. At 2x and 10x overload, 2 and 16 give
     * the same successes to within the noise. */
    INERTIA = 4,
    /* So many starts undo one waste. With 64, a fifth of the successes at 10x overload are lost. */
    STARTS_FOR_A_WASTE = 1024,
    FAR_MORE = 8,           /* times what the wasted jobs were given */
    DOUBTFUL_FOR_A_TRY = 16 /* as the manual promises */
};

static unsigned estimate_slot(uintptr_t function)
{
    return (unsigned)(function * UINT64_C(0x9E3779B97F4A7C15) >> (64 - LW_ESTIMATE_BITS));
}

static uint64_t least_run_time(struct lw_shedder *shedder, uintptr_t function)
{
    unsigned slot = estimate_slot(function);
    return lw_load(&shedder->estimates[slot].function, LW_RELAXED) == function
               ? lw_load(&shedder->estimates[slot].least_ns, LW_RELAXED)
               : 0;
}

/* It falls at once and rises slowly, so that it stays near the quickest of uneven runs. */
void lw_lane_note_run_time(lw_lane *lane, uintptr_t function, uint64_t ns)
{
    struct lw_shedder *shedder = &lane->shedder;
    uint64_t least = least_run_time(shedder, function);
    unsigned slot = estimate_slot(function);
    lw_store(&shedder->estimates[slot].least_ns, ns < least ? ns : least + (ns - least) / INERTIA,
             LW_RELAXED);
    lw_store(&shedder->estimates[slot].function, function, LW_RELAXED);
}

static void note_start(struct lw_shedder *shedder, uint64_t whole, uint64_t now)
{
    uint64_t shortest = lw_load(&shedder->shortest_ns, LW_RELAXED);
    if (whole > shortest && (now - lw_load(&shedder->shortest_began, LW_RELAXED)) / 2 < shortest)
        return;
    lw_store(&shedder->shortest_ns, whole, LW_RELAXED);
    lw_store(&shedder->shortest_began, now, LW_RELAXED);
}

/* The job is taken to be of the shortest sort. That may be wrong, so the figure falls slowly. */
static void note_time_of_wasted_job(struct lw_shedder *shedder)
{
    uint64_t shortest = lw_load(&shedder->shortest_ns, LW_RELAXED);
    uint64_t before =
        lw_load(&shedder->haste, LW_RELAXED) ? lw_load(&shedder->wasted_ns, LW_RELAXED) : 0;
    before -= before / INERTIA;
    lw_store(&shedder->wasted_ns, shortest > before ? shortest : before, LW_RELAXED);
}

static void add_haste(struct lw_shedder *shedder)
{
    note_time_of_wasted_job(shedder);
    uint32_t haste = lw_load(&shedder->haste, LW_RELAXED);
    haste += (WHOLE - haste) / INERTIA;
    lw_store(&shedder->haste, haste < MOST_HASTE ? haste : MOST_HASTE, LW_RELAXED);
}

void lw_task_note_waste(struct lw_task *task, bool has_started)
{
    lw_lane *origin = lw_task_origin_lane(task);
    if (!origin)
        return;
    add_haste(&origin->shedder);
    /* Acquire: pairs with take_blame(), so we see the lane whole. Unmodelled: no check sheds. */
    lw_lane *bottleneck = lw_load(&origin->shedder.bottleneck, LW_ACQUIRE);
    if (bottleneck && (has_started || bottleneck != lw_lane_root(task->lane)))
        add_haste(&bottleneck->shedder);
}

/* For a stage on an overloaded lane. False if that is no reason to shed it. */
static bool take_blame(lw_lane *lane, struct lw_task *task)
{
    lw_lane *origin = lw_task_origin_lane(task);
    if (!origin || lane->is_main || origin->head.domain != lane->head.domain)
        return false;
    if (origin == lane)
        return task->lane != lane && task->lane != lw_task_origin_strand(task);
    /* Release: pairs with lw_task_note_waste(). Unmodelled: as there. */
    if (lw_load(&origin->shedder.bottleneck, LW_RELAXED) != lane)
        lw_store(&origin->shedder.bottleneck, lane, LW_RELEASE);
    return true;
}

/* A strand's task has waited since it reached the strand, though its entry is newer. */
static uint64_t ns_waited(lw_worker *worker, struct lw_task *task)
{
    lw_entry entry = task->lane == worker->lane ? worker->entry : lw_entry_of_listed(task);
    if (lw_entry_weight(&entry))
        worker->last_wait = lw_entry_age(&entry, lw_ticks());
    return (uint64_t)((double)worker->last_wait * lw_worker_ns_per_cycle(worker));
}

static void ease_haste(struct lw_shedder *shedder, unsigned times_for_a_waste)
{
    uint32_t haste = lw_load(&shedder->haste, LW_RELAXED);
    uint32_t easing = (WHOLE - haste) / (INERTIA * times_for_a_waste) + 1;
    if (haste)
        lw_store(&shedder->haste, haste > easing ? haste - easing : 0, LW_RELAXED);
}

static bool has_waited_too_long(lw_lane *lane, struct lw_task *task, uint64_t waited, uint64_t left,
                                uint64_t now)
{
    struct lw_shedder *shedder = &lane->shedder;
    uint32_t haste = lw_load(&shedder->haste, LW_RELAXED);
    double whole = (double)waited + (double)left;
    /* A burst that has not yet outlasted one job's time may well be served in time. But a backlog
     * that ended only because it was shed is no sign that the overload has. */
    bool is_overloaded =
        waited >= left ||
        (double)(now - lw_load(&shedder->backlog_began, LW_RELAXED)) >= whole / 2 ||
        (double)(int64_t)(now - lw_load(&shedder->last_hurried, LW_RELAXED)) < whole / 2;
    if (!(task->flags & LW_TASK_BEGINS_JOB) && !(is_overloaded && take_blame(lane, task)))
        return false;
    if (is_overloaded && (double)left * WHOLE < whole * haste &&
        left / FAR_MORE < lw_load(&shedder->wasted_ns, LW_RELAXED)) {
        lw_store(&shedder->last_hurried, now, LW_RELAXED);
        return true;
    }
    note_start(shedder, waited + left, now);
    ease_haste(shedder, STARTS_FOR_A_WASTE);
    return false;
}

enum shedding { KEPT, HOPELESS, WAITED_TOO_LONG };

static enum shedding judge(lw_worker *worker, struct lw_task *task, uint64_t now)
{
    lw_lane *lane = worker->lane;
    struct lw_shedder *shedder = &lane->shedder;
    uint64_t deadline = lw_load(&task->deadline, LW_RELAXED);
    uint64_t left = deadline > now ? deadline - now : 0;
    uint64_t waited = ns_waited(worker, task);
    bool has_backlog =
        lw_admission_occupancy(&lane->admission) || lw_load(&lane->counts.listed, LW_RELAXED);
    /* Whatever was queued when we last looked has gone, if this task came since and passed none. */
    uint64_t arrived = now > waited ? now - waited : 0;
    uint64_t last_look = lw_load(&shedder->last_look, LW_RELAXED);
    bool is_after_lull = arrived > last_look && !(has_backlog && lw_lane_hurries(lane, task));
    if (!has_backlog || is_after_lull)
        lw_store(&shedder->backlog_began, has_backlog ? arrived : now, LW_RELAXED);
    if (is_after_lull && arrived > last_look + OVERLOAD_OVER_NS)
        lw_store(&shedder->haste, 0, LW_RELAXED);
    lw_store(&shedder->last_look, now, LW_RELAXED);
    if (!has_backlog) {
        note_start(shedder, waited + left, now);
        ease_haste(shedder, INERTIA);
        return KEPT;
    }
    if (!left)
        return HOPELESS;
    if (left < least_run_time(shedder, (uintptr_t)task->fn.run) &&
        (waited > left ||
         (lw_fetch_add(&shedder->doubtful, 1, LW_RELAXED) + 1) % DOUBTFUL_FOR_A_TRY))
        return HOPELESS;
    return has_waited_too_long(lane, task, waited, left, now) ? WAITED_TOO_LONG : KEPT;
}

bool lw_lane_sheds(lw_worker *worker, struct lw_task *task, uint64_t now)
{
    enum shedding reason = judge(worker, task, now);
    /* Haste must not feed itself. */
    bool is_for_own_haste = reason == WAITED_TOO_LONG && lw_task_origin_lane(task) == worker->lane;
    if (reason != KEPT && !(task->flags & LW_TASK_BEGINS_JOB) && !is_for_own_haste)
        lw_task_note_waste(task, false);
    return reason != KEPT;
}

bool lw_lane_hurries(lw_lane *lane, struct lw_task *task)
{
    if (!lw_load(&lane->shedder.haste, LW_RELAXED))
        return false;
    /* What a flat_map function submits learns of its deadline only when that returns. */
    struct lw_task *leader = task->flags & LW_TASK_SLOWS_JOB ? lw_job_leader() : NULL;
    struct lw_task *subject = leader ? leader : lw_task_subject(task);
    uint64_t deadline = lw_load(&subject->deadline, LW_RELAXED);
    return deadline != LW_FOREVER && !(task->flags & LW_TASK_BEGINS_JOB) && !lane->is_main &&
           lw_task_origin_lane(subject) == lane &&
           lw_time_until(deadline) < lw_load(&lane->shedder.wasted_ns, LW_RELAXED) &&
           !(task->kind->readiness && task->kind->readiness(task) == LW_NOT_YET);
}
