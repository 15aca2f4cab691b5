/* Laters that watch a lane: "has room" and "idle". */
#include "later/later.h"

static const struct lw_later_kind idle_kind = {.task = {LW_LATER_TASK}, .size = LW_SMALL_BLOCK};
static const struct lw_later_kind room_kind = {
    .task = {LW_LATER_TASK}, .size = LW_SMALL_BLOCK, .needs_only_room = true};

static lw_later *watch_lane(lw_lane *lane, const struct lw_later_kind *kind,
                            void (*watch)(struct lw_task *, struct lw_worklist *))
{
    if (!lane)
        return lw_later_failed(LW_INVALID, "the lane is NULL");
    if (lw_domain_is_forked(lw_lane_domain(lane)))
        return lw_later_failed(LW_CLOSED, NULL);
    lw_later *watcher = lw_later_new(kind, lane, lw_level_of(LW_NORMAL), LW_OWNED);
    if (!watcher)
        return lw_later_failed(LW_NO_MEMORY, NULL);
    struct lw_worklist list = {0};
    watch(&watcher->task, &list);
    lw_worklist_run(&list);
    return watcher;
}

lw_later *lw_lane_idle(lw_lane *lane)
{
    return watch_lane(lane, &idle_kind, lw_task_watch_idle);
}

lw_later *lw_lane_has_room(lw_lane *lane)
{
    return watch_lane(lane, &room_kind, lw_task_watch_room);
}
