/* Sharing a worker by time, between a group or a pipeline and its equals.
 *
 * A turn lasts as long as the worker's last task did. That alone would let an overloaded lane begin
 * jobs faster than it ends them, so each group or pipeline also has a head start: a total of time
 * for which it goes on as one long task would. The queue then backs up behind it, and the lane's
 * policy and shedding hold new jobs back. The head start grows with the backlog, and so comes to
 * cover jobs of any size; an endless one soon spends it. */
#include "lane/slice.h"
#include "lane/internal.h"

/* Limits that the manual promises, on how long work of the same priority is kept waiting. */
#define LONGEST_TURN_NS LW_MS(10)
#define HEAD_START_FOR_A_RIVAL_NS LW_US(250)

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t ticks_in(lw_worker *worker, uint64_t ns)
{
    return (uint64_t)((double)ns / lw_worker_ns_per_cycle(worker));
}

/* Brief tasks earn it little, however many they are. It is half of the wait, so that the delay
 * which it causes cannot feed it. */
static uint64_t earned_from_queue(lw_worker *worker, uint64_t waited)
{
    lw_lane *lane = worker->lane;
    uint64_t rivals = (uint64_t)lw_admission_occupancy(&lane->admission) +
                      lw_load(&lane->counts.listed, LW_RELAXED);
    return least(ticks_in(worker, rivals * HEAD_START_FOR_A_RIVAL_NS), waited / 2);
}

static uint64_t earned_from_guests(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    uint64_t aside = lw_load(&lane->aside.count, LW_RELAXED);
    uint64_t guests = aside - least(aside, lw_load(&lane->counts.refusals, LW_RELAXED));
    return ticks_in(worker, guests * HEAD_START_FOR_A_RIVAL_NS);
}

/* Shedding keeps the backlog short, and a job that took turns would miss its deadline. */
static uint64_t earned_from_shedding(lw_worker *worker)
{
    struct lw_shedder *shedder = &worker->lane->shedder;
    struct lw_task *subject = lw_task_subject(lw_entry_task(&worker->entry));
    bool is_at_risk = lw_load(&subject->deadline, LW_RELAXED) != LW_FOREVER &&
                      lw_load(&shedder->haste, LW_RELAXED);
    return is_at_risk ? ticks_in(worker, lw_load(&shedder->wasted_ns, LW_RELAXED)) : 0;
}

static void begin_slice(struct lw_slice *slice, lw_worker *worker, bool is_first, uint64_t now)
{
    /* A pipeline asks only after its first step, which the lane has been timing. */
    uint64_t started = is_first ? lw_load(&worker->started, LW_RELAXED) : 0;
    uint64_t began = started ? started : now;
    uint64_t waited =
        is_first && lw_entry_is_timed(&worker->entry) ? lw_entry_age(&worker->entry, began) : 0;
    waited = waited > worker->last_wait ? waited : worker->last_wait;
    slice->head_start = earned_from_queue(worker, waited) + earned_from_guests(worker) +
                        earned_from_shedding(worker);
    slice->charged_until = began;
    /* One that has had the worker to itself has had its turn. */
    slice->ends =
        began + (is_first ? least(worker->last_run, ticks_in(worker, LONGEST_TURN_NS)) : 0);
}

/* Once a quantum, so that all the workers which draw on it see it run out. Returns what is left. */
static uint64_t charge(struct lw_slice *slice, struct lw_head_start *head_start, uint64_t now)
{
    uint64_t ran = now - least(now, slice->charged_until);
    slice->charged_until = now;
    uint64_t used = lw_fetch_add(&head_start->used, ran, LW_RELAXED) + ran;
    return slice->head_start - least(slice->head_start, used);
}

bool lw_slice_has_time(struct lw_slice *slice, struct lw_head_start *head_start, lw_worker *worker,
                       bool is_first)
{
    uint64_t now = lw_ticks();
    if (!slice->ends)
        begin_slice(slice, worker, is_first, now);
    if (now >= slice->ends)
        slice->ends = now + least(charge(slice, head_start, now), ticks_in(worker, LW_QUANTUM_NS));
    return now < slice->ends;
}

/* It pays for the trip through the lane, but not for the urgent work that it may have let by. */
void lw_slice_resume(struct lw_slice *slice, lw_worker *worker)
{
    slice->is_interrupted = false;
    if (!worker)
        return;
    uint64_t now = lw_ticks();
    slice->charged_until = now - least(now - slice->charged_until, ticks_in(worker, LW_QUANTUM_NS));
}

void lw_slice_pause(struct lw_slice *slice, struct lw_head_start *head_start)
{
    lw_store(&head_start->is_spent, !charge(slice, head_start, lw_ticks()), LW_RELAXED);
    if (!slice->is_interrupted)
        slice->ends = 0;
}
