/* A task's way through the strands between the lane that it names and the root. It takes a slot in
 * each, innermost first, and keeps them all until it has stopped. */
#include "lane/internal.h"

enum lw_passage lw_strands_pass(struct lw_task *task, unsigned nesting, struct lw_worklist *list)
{
    /* For shedding, which concerns only what a timeout can cancel. */
    if (nesting == 0 && task->kind->cancel)
        lw_task_stamp_arrival(task);
    lw_lane *strand = task->lane;
    for (unsigned passed = 0; lw_lane_strand(strand); passed++, strand = lw_lane_parent(strand)) {
        enum lw_passage passage =
            passed < nesting ? LW_PASSED : lw_lane_strand(strand)->pass(strand, task, passed);
        if (passage == LW_TOO_LATE)
            lw_strands_leave(task, passed, list);
        if (passage != LW_PASSED)
            return passage;
    }
    return LW_PASSED;
}

void lw_strands_start(lw_lane *named, bool took_share, struct lw_worklist *list)
{
    for (; lw_lane_strand(named); named = lw_lane_parent(named))
        lw_lane_strand(named)->start(named, took_share, list);
}

/* Once the task has ended in a strand, another thread may free that. */
static void end_in_strands(lw_lane *strand, unsigned count, struct lw_worklist *list)
{
    for (lw_lane *parent; count > 0 && lw_lane_strand(strand); count--, strand = parent) {
        parent = lw_lane_parent(strand);
        lw_lane_strand(strand)->end(strand, list);
    }
}

void lw_strands_end(lw_lane *named, struct lw_worklist *list)
{
    end_in_strands(named, LW_DEEPEST_STRAND, list);
}

void lw_strands_leave(struct lw_task *task, unsigned passed, struct lw_worklist *list)
{
    lw_lane *strand = task->lane;
    for (unsigned i = 0; i < passed && lw_lane_strand(strand); i++, strand = lw_lane_parent(strand))
        lw_lane_strand(strand)->start(strand, !lw_task_is_weightless(task), list);
    end_in_strands(task->lane, passed, list);
}
