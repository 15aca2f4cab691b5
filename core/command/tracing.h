/* The trace command. */
#ifndef LW_COMMAND_TRACING_H
#define LW_COMMAND_TRACING_H

#include "command/reply.h"

lw_status lw_tracing_start(lw_runtime *runtime, const char *path, const struct lw_reply *reply);
lw_status lw_tracing_stop(lw_runtime *runtime, const struct lw_reply *reply);
lw_status lw_tracing_show(lw_runtime *runtime, const struct lw_reply *reply);

#endif
