/* Work that is ready to run and has no room, so that it can neither be refused nor make anything
 * else be. While there is any, workers take under the lane's lock. At each level:
 *
 *     displaced   accepted work that keeps its turn, at the front: DROP_LOWEST gave its room away,
 *                 it is a group's or a pipeline's and has time left (see slice.c), or its job is
 *                 short of time (see shed.c)
 *     refusals    what follows a refused job; it goes ahead for a small share of the workers' time,
 *                 so that "busy" is answered promptly, and otherwise it goes last
 *     guests      a group's runners, which take turns with the FIFO */
#include "lane/internal.h"

enum { REFUSALS_SHARE = 8 }; /* one part in this many */
/* Of time in which no refusal ran, how much counts towards a burst of them. */
#define MOST_REFUSAL_CREDIT_NS LW_MS(2)

struct lw_dlist *lw_aside_list(lw_lane *lane, enum lw_list_name name, int level)
{
    struct lw_aside *aside = &lane->aside;
    return name == LW_ON_DISPLACED_LIST ? &aside->displaced[level]
           : name == LW_ON_GUEST_LIST   ? &aside->guests[level]
                                        : &aside->refusals[level];
}

bool lw_aside_add(lw_lane *lane, struct lw_task *task, enum lw_list_name name)
{
    struct lw_aside *aside = &lane->aside;
    if (!lw_task_list(task, lw_aside_list(lane, name, task->level), name))
        return false;
    aside->arrivals++;
    uint32_t levels = lw_load(&aside->levels, LW_RELAXED);
    lw_store(&aside->levels, levels | UINT32_C(1) << task->level, LW_RELAXED);
    if (!levels)
        lw_fetch_or(&lane->take_flags, LW_TAKE_ASIDE, LW_RELAXED);
    /* Seq_cst: pairs with lw_lane_has_work(); a worker about to park sees this, and so the flag, or
     * our notify sees the worker. */
    lw_fetch_add(&aside->count, 1, LW_SEQ_CST);
    lw_lane_notify(lane, 1);
    return true;
}

void lw_aside_remove(lw_lane *lane, struct lw_task *task)
{
    struct lw_aside *aside = &lane->aside;
    int level = task->level;
    lw_dlist_remove(lw_aside_list(lane, task->list, level), &task->node);
    lw_store(&aside->count, lw_load(&aside->count, LW_RELAXED) - 1, LW_RELAXED);
    if (aside->displaced[level].first || aside->guests[level].first || aside->refusals[level].first)
        return;
    uint32_t levels = lw_load(&aside->levels, LW_RELAXED) & ~(UINT32_C(1) << level);
    lw_store(&aside->levels, levels, LW_RELAXED);
    if (!levels)
        lw_fetch_and(&lane->take_flags, ~(uint32_t)LW_TAKE_ASIDE, LW_RELAXED);
}

static bool start_first(lw_worker *worker, struct lw_dlist *tasks)
{
    while (tasks->first) {
        struct lw_task *task = lw_task_of_node(tasks->first);
        lw_aside_remove(worker->lane, task);
        worker->entry = lw_entry_of_listed(task);
        if (lw_task_move(task, LW_RUNNING)) {
            lw_burden_lift(lw_task_unlist(task, &worker->left), &worker->left);
            return true;
        }
    }
    return false;
}

static bool refusals_may_go_ahead(struct lw_aside *aside, int level)
{
    return aside->refusals[level].first && lw_now() >= lw_load(&aside->refusals_resume, LW_RELAXED);
}

void lw_aside_charge_refusal(lw_lane *lane, uint64_t began)
{
    uint64_t now = lw_now();
    uint64_t resume = lw_load(&lane->aside.refusals_resume, LW_RELAXED);
    /* One that ran for want of anything else took nobody's time. */
    if (resume > began)
        return;
    if (resume + MOST_REFUSAL_CREDIT_NS < began)
        resume = began - MOST_REFUSAL_CREDIT_NS;
    lw_store(&lane->aside.refusals_resume,
             resume + (now - began) * REFUSALS_SHARE / lw_lane_width(lane), LW_RELAXED);
}

void lw_aside_pause(lw_lane *main_lane)
{
    main_lane->aside.paused_at = lw_now();
}

void lw_aside_unpause(lw_lane *main_lane)
{
    struct lw_aside *aside = &main_lane->aside;
    if (aside->paused_at)
        lw_fetch_add(&aside->refusals_resume, lw_now() - aside->paused_at, LW_RELAXED);
}

lw_pop lw_aside_take(lw_worker *worker, uint32_t levels, bool *from_fifo)
{
    lw_lane *lane = worker->lane;
    struct lw_aside *aside = &lane->aside;
    *from_fifo = false;
    for (int level = LW_PRIORITY_COUNT - 1; level >= 0; level--) {
        unsigned bit = 1U << level;
        if (start_first(worker, &aside->displaced[level]) ||
            (refusals_may_go_ahead(aside, level) && start_first(worker, &aside->refusals[level])))
            return LW_POP_ENTRY;
        bool is_guests_turn = aside->guests_turn & bit && aside->guests[level].first;
        lw_pop answer = levels & bit && !is_guests_turn ? lw_lane_pop(lane, level, &worker->entry)
                                                        : LW_POP_EMPTY;
        *from_fifo = answer == LW_POP_ENTRY;
        if (*from_fifo && aside->guests[level].first)
            aside->guests_turn |= bit;
        if (answer != LW_POP_EMPTY)
            return answer;
        aside->guests_turn &= ~bit;
        if (start_first(worker, &aside->guests[level]))
            return LW_POP_ENTRY;
    }
    for (int level = LW_PRIORITY_COUNT - 1; level >= 0; level--)
        if (start_first(worker, &aside->refusals[level]))
            return LW_POP_ENTRY;
    return LW_POP_EMPTY;
}
