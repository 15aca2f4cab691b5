#include "base/worklist.h"
#include "base/lock.h"

static inline bool take_next(struct lw_worklist *list)
{
    struct lw_steps *from = list->steps.first || list->keeps_calls ? &list->steps : &list->calls;
    struct lw_step *step = from->first;
    if (!step)
        return false;
    from->first = step->next;
    step->take(step, list);
    return true;
}

static void finish_and_leave(struct lw_worklist *const *entered)
{
    struct lw_worklist *list = *entered;
    while (lw_unlikely(list->steps.first || list->calls.first) && take_next(list))
        continue;
    lw_this_thread.worklist_depth--;
    lw_this_thread.worklist = list->outer;
}

static void work_through(struct lw_worklist *list)
{
    list->outer = lw_this_thread.worklist;
    lw_this_thread.worklist = list;
    lw_this_thread.worklist_depth++;
    __attribute__((cleanup(finish_and_leave))) struct lw_worklist *const entered = list;
    while (take_next(entered))
        continue;
}

void lw_worklist_work_through(struct lw_worklist *list)
{
    LW_CHECK(lw_holds_no_lock());
    if (lw_likely(lw_this_thread.worklist_depth < LW_DEEPEST_WORKLIST)) {
        work_through(list);
        return;
    }
    list->keeps_calls = true;
    work_through(list);
    list->keeps_calls = false;
    lw_steps_take_over(&lw_this_thread.worklist->calls, &list->calls);
}

bool lw_worklist_help(void)
{
    LW_CHECK(lw_holds_no_lock());
    for (struct lw_worklist *list = lw_this_thread.worklist; list; list = list->outer)
        if (take_next(list))
            return true;
    return false;
}

void lw_worklist_abandon_all(void)
{
    for (struct lw_worklist *list = lw_this_thread.worklist; list; list = list->outer)
        list->steps.first = list->calls.first = NULL;
}
