/* What is running, and where the time has gone. */
#ifndef LW_COMMAND_TASKS_H
#define LW_COMMAND_TASKS_H

#include "command/reply.h"

lw_status lw_view_tasks(lw_runtime *runtime, const struct lw_reply *reply);
/* With by_label, only a task that has no label goes by its function. */
lw_status lw_view_top(lw_runtime *runtime, bool by_label, const struct lw_reply *reply);

#endif
