/* A pipeline's stages share one argument, so a stage in another language is found by its index. */
#include "pipeline/state.h"

#include <laneway/foreign.h>

lw_result lw_foreign_stage(void *item, void *foreigns)
{
    /* Of the tasks that have an input, only a slot works for another. */
    struct lw_task *task = lw_this_thread.role.task;
    if (!foreigns || !task || !task->kind->take_input || !task->kind->subject)
        return lw_fail_with(LW_INVALID, "lw_foreign_stage needs a pipeline and its array", NULL,
                            NULL);
    const struct slot *slot = slot_of(task);
    return lw_foreign_map(item, (lw_foreign *)foreigns + (slot->step - slot->pipeline->steps));
}
