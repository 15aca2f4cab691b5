/* A lane falling idle, and a lane being closed. */
#include "lane/inspect.h"
#include "lane/internal.h"

static void answer_idle_watchers(lw_lane *lane, lw_status status, struct lw_worklist *list)
{
    while (lane->idle_watchers.first) {
        struct lw_task *watcher = lw_task_of_node(lane->idle_watchers.first);
        lw_dlist_remove(&lane->idle_watchers, &watcher->node);
        (void)lw_watcher_answer(watcher, status, list);
    }
}

/* A worker shows as running before its task leaves the depth, and a task that posts another does so
 * before it ends; so look in that order, and then for a post, or a task that has been listed. */
bool lw_lane_is_idle(lw_lane *lane)
{
    LW_CHECK(lw_holds(LW_RANK_LANE));
    /* Seq_cst: pairs with lw_admit(), or a post that has long ended could look like a new one. */
    uint64_t admitted = lw_load(&lane->admission.admitted, LW_SEQ_CST);
    struct lw_lane_pulse pulse = lw_lane_pulse(lane);
    /* Seq_cst: pairs with end_run_on_caller(). */
    return !pulse.queued && !pulse.busy && !lw_load(&lane->counts.on_callers, LW_SEQ_CST) &&
           !lw_load(&lane->counts.listed, LW_RELAXED) &&
           lw_count_between(admitted, lw_load(&lane->admission.admitted, LW_RELAXED)) == 0;
}

static void want_idle(lw_lane *lane)
{
    /* Seq_cst: pairs with lw_worker_take() and lw_lane_is_idle_wanted(); whoever leaves the lane
     * idle sees the flag, or our own check sees the lane idle. */
    lw_fetch_or(&lane->take_flags, LW_TAKE_IDLE_WANTED, LW_SEQ_CST);
}

/* Hold the lock. */
static void act_if_idle(lw_lane *lane, struct lw_worklist *list)
{
    if (!lw_lane_is_idle(lane))
        return;
    lw_fetch_and(&lane->take_flags, ~(uint32_t)LW_TAKE_IDLE_WANTED, LW_RELAXED);
    answer_idle_watchers(lane, LW_OK, list);
    if (lane->phase == LW_LANE_REMOVED) {
        lane->phase = LW_LANE_SEALED;
        lw_lane_resize(lane, 0);
    }
}

void lw_lane_check_idle(lw_lane *lane, struct lw_worklist *list)
{
    if (!lw_lane_is_idle_wanted(lane))
        return;
    lw_lane_lock(lane);
    act_if_idle(lane, list);
    lw_lane_unlock(lane);
}

static void end_announcing(lw_lane *const *lane)
{
    if (lw_domain_is_forked((*lane)->head.domain))
        return;
    lw_lane_lock(*lane);
    (*lane)->announcing_idle--;
    lw_lane_unlock(*lane);
}

void lw_worker_check_idle(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    if (!lw_lane_is_idle_wanted(lane))
        return;
    struct lw_worklist list = {0};
    lw_lane_lock(lane);
    act_if_idle(lane, &list);
    lane->announcing_idle += list.steps.first != NULL;
    lw_lane_unlock(lane);
    if (list.steps.first) {
        __attribute__((cleanup(end_announcing), unused)) lw_lane *const announcing = lane;
        lw_worklist_run(&list);
    }
}

void lw_task_watch_idle(struct lw_task *watcher, struct lw_worklist *list)
{
    lw_lane *lane = watcher->lane;
    if (lw_lane_strand(lane)) {
        /* Nobody has seen it, to cancel it. */
        (void)lw_lane_strand(lane)->watch(lane, watcher, LW_ON_STRAND_IDLE_LIST, list);
        return;
    }
    watcher->list = LW_ON_IDLE_LIST;
    (void)lw_task_move(watcher, LW_LISTED); /* nobody has seen it, to cancel it */
    lw_lane_lock(lane);
    lw_dlist_append(&lane->idle_watchers, &watcher->node);
    want_idle(lane);
    act_if_idle(lane, list);
    lw_lane_unlock(lane);
}

void lw_lane_review(lw_lane *lane, struct lw_worklist *list)
{
    lw_lane_lock(lane);
    lw_lane_serve(lane, list);
    lw_lane_unlock(lane);
    lw_lane_check_idle(lane, list);
}

void lw_lane_close(lw_lane *lane, enum lw_lane_phase phase, struct lw_worklist *list)
{
    lw_lane_lock(lane);
    if (phase == LW_LANE_REMOVED)
        lw_store(&lane->configured, false, LW_RELAXED);
    if (phase > lane->phase) {
        lane->phase = phase;
        (void)lw_admission_freeze(&lane->admission);
        lw_line_close(lane, list);
        if (phase >= LW_LANE_DISCARDING) {
            lw_lane_lock_out_takers(lane);
            answer_idle_watchers(lane, lw_lane_is_idle(lane) ? LW_OK : LW_CANCELLED, list);
        }
        if (phase == LW_LANE_REMOVED)
            want_idle(lane);
    }
    lw_lane_unlock(lane);
}
