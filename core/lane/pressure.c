/* What a listed task weighs on. Each uses up one unit of capacity, for new work, in the lane where
 * its job began, and a place in the strand where it began. So a slow stage anywhere slows the
 * job's source. */
#include "lane/internal.h"

static bool lies_within(const lw_lane *lane, const lw_lane *outer)
{
    while (lane && lane != outer)
        lane = lw_lane_parent(lane);
    return lane != NULL;
}

static struct lw_burden burden_of(struct lw_task *task)
{
    if (!lw_task_has_lane(task) || task->kind->is_guest)
        return (struct lw_burden){0};
    lw_lane *lane = lw_lane_root(task->lane);
    /* A round that is held back waits for submits that are pressing already. */
    if (task->list == LW_ON_JOB_LIST)
        return (struct lw_burden){.listed_on = lane};
    struct lw_origin *origin = lw_task_origin(task);
    lw_lane *strand = origin && origin->is_on_heap ? lw_task_origin_strand(task) : NULL;
    /* In the strands that it runs through, it has a place already. */
    lw_lane *end = strand;
    while (end && lw_lane_strand(end) && !lies_within(task->lane, end))
        end = lw_lane_parent(end);
    return (struct lw_burden){lane, origin ? origin->lane : lane, strand, end};
}

bool lw_task_list(struct lw_task *task, struct lw_dlist *onto, unsigned list_name)
{
    LW_CHECK(!lw_holds_no_lock());
    if (task->flags & LW_TASK_SLOWS_JOB)
        lw_job_prepare_to_wait(task);
    task->list = (uint8_t)list_name;
    struct lw_burden burden = burden_of(task);
    if (burden.listed_on)
        lw_count_offered(burden.listed_on, task);
    if (!lw_task_move(task, LW_LISTED))
        return false;
    lw_dlist_append(onto, &task->node);
    if (!burden.listed_on)
        return true;
    /* Seq_cst: pairs with lw_lane_is_idle(). Unmodelled: no check lists a task outside the lane's
     * lock just as the lane falls idle. */
    lw_fetch_add(&burden.listed_on->counts.listed, 1, LW_SEQ_CST);
    if (burden.presses_on)
        lw_fetch_add(&burden.presses_on->admission.pressure, 1, LW_RELAXED);
    for (lw_lane *strand = burden.strand; strand != burden.strands_end;
         strand = lw_lane_parent(strand))
        lw_lane_strand(strand)->press(strand);
    if (lw_task_is_refused(task))
        lw_fetch_add(&burden.listed_on->counts.refusals, 1, LW_RELAXED);
    if (task->flags & LW_TASK_SLOWS_JOB)
        lw_job_submit_waits(task);
    return true;
}

struct lw_burden lw_task_unlist(struct lw_task *task, struct lw_worklist *list)
{
    struct lw_burden burden = burden_of(task);
    if (burden.listed_on && lw_task_is_refused(task))
        lw_fetch_sub(&burden.listed_on->counts.refusals, 1, LW_RELAXED);
    if (task->flags & LW_TASK_SLOWS_JOB)
        lw_job_submit_enters(task, list);
    return burden;
}

static void serve_relieved_lane(struct lw_step *step, struct lw_worklist *list)
{
    lw_lane *lane = LW_CONTAINER(step, lw_lane, relief);
    /* Acq_rel: pairs with relieve(), so we see each relief that found the step taken. Unmodelled:
     * the pressure is read seq_cst, which the model orders as it ran. */
    (void)lw_exchange(&lane->relief_is_due, false, LW_ACQ_REL);
    lw_lane_lock(lane);
    lw_lane_serve(lane, list);
    lw_lane_unlock(lane);
    lw_domain_unref(lane->head.domain);
}

static void relieve(lw_lane *lane, int64_t count, struct lw_worklist *list)
{
    /* Seq_cst, both: pair with lw_lane_serve(), which sees the relief, or we see its flag. */
    __attribute__((unused)) int64_t before =
        lw_fetch_sub(&lane->admission.pressure, count, LW_SEQ_CST);
    LW_CHECK(before >= count);
    if (!(lw_load(&lane->admission.released, LW_SEQ_CST) & LW_COUNT_FLAGS))
        return;
    /* The caller may hold another lane's lock. Acq_rel: pairs with serve_relieved_lane().
     * Unmodelled: as there. */
    if (!lw_exchange(&lane->relief_is_due, true, LW_ACQ_REL)) {
        lw_domain_ref(lane->head.domain);
        lw_worklist_add(list, &lane->relief, serve_relieved_lane);
    }
}

void lw_burden_lift(struct lw_burden burden, struct lw_worklist *list)
{
    if (burden.presses_on)
        relieve(burden.presses_on, 1, list);
    /* Only the pressure may be keeping each of these. */
    for (lw_lane *strand = burden.strand, *parent; strand != burden.strands_end; strand = parent) {
        parent = lw_lane_parent(strand);
        lw_lane_strand(strand)->relieve(strand, list);
    }
    /* Seq_cst: pairs with lw_lane_is_idle(), which then sees where the task went; or else
     * lw_lane_check_idle() sees its wish. Unmodelled: as in lw_task_list(). */
    if (burden.listed_on)
        lw_fetch_sub(&burden.listed_on->counts.listed, 1, LW_SEQ_CST);
}

void lw_lane_lift_own(lw_lane *lane, uint32_t count, struct lw_worklist *list)
{
    relieve(lane, count, list);
    /* Seq_cst: as in lw_burden_lift(). Unmodelled: as there. */
    lw_fetch_sub(&lane->counts.listed, count, LW_SEQ_CST);
}

static int64_t pressure_of(const struct lw_dlist *tasks, const lw_lane *on)
{
    int64_t pressure = 0;
    for (struct lw_node *node = tasks->first; node; node = node->next) {
        struct lw_burden burden = burden_of(lw_task_of_node(node));
        pressure += burden.presses_on == on ||
                    (lies_within(burden.strand, on) && !lies_within(burden.strands_end, on));
    }
    return pressure;
}

/* How much of the pressure on origin stays until the lane's workers take something. */
static int64_t lasting_pressure(lw_lane *lane, const lw_lane *origin)
{
    int64_t pressure = 0;
    lw_lane_lock(lane);
    bool is_full = lw_admission_depth(&lane->admission) >= lw_lane_capacity(lane);
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        pressure += pressure_of(&lane->aside.displaced[level], origin) +
                    (is_full ? pressure_of(&lane->waiting[level], origin) : 0);
    lw_lane_unlock(lane);
    return pressure;
}

static int64_t room_despite(lw_lane *lane, bool passes_pressure, bool (*is_stuck)(const lw_lane *))
{
    int64_t room = lw_lane_capacity(lane);
    int64_t pressure = lw_load(&lane->admission.pressure, LW_RELAXED);
    if (is_stuck(lane)) {
        lw_lane_lock(lane);
        room -= lw_admission_depth(&lane->admission);
        lw_lane_unlock(lane);
    }
    if (!passes_pressure && room <= pressure)
        LW_EACH_LANE (other, lane->head.domain)
            if (room > 0 && is_stuck(other))
                room -= lasting_pressure(other, lane);
    return room;
}

static bool strand_stays_full(lw_lane *strand, bool passes_pressure,
                              bool (*is_stuck)(const lw_lane *))
{
    int64_t pressure = 0;
    LW_EACH_LANE (other, lw_lane_domain(strand))
        if (!passes_pressure && is_stuck(other))
            pressure += lasting_pressure(other, strand);
    /* What stuck strands have listed cannot be told from other pressure. */
    lw_lane *root = lw_lane_root(strand);
    int64_t room = is_stuck(strand) ? lw_lane_free_room(root) : lw_lane_capacity(root) - pressure;
    return lw_lane_strand(strand)->stays_full(strand, is_stuck(strand), pressure, room);
}

bool lw_lane_stays_full(lw_lane *lane, bool passes_pressure, bool (*is_stuck)(const lw_lane *))
{
    for (; lw_lane_strand(lane); lane = lw_lane_parent(lane))
        if (strand_stays_full(lane, passes_pressure, is_stuck))
            return true;
    return room_despite(lane, passes_pressure, is_stuck) <= 0;
}

int64_t lw_lane_free_room(lw_lane *lane)
{
    return lw_admission_limit(&lane->admission, LW_NEW_WORK) -
           lw_admission_occupancy(&lane->admission);
}
