/* The bench command's thread. A runtime has at most one bench at a time. */
#ifndef LW_COMMAND_BENCH_H
#define LW_COMMAND_BENCH_H

#include "command/reply.h"

/* On LW_OK the bench has taken reply's arg. */
lw_status lw_bench_start(lw_runtime *runtime, lw_lane *lane, uint64_t tasks,
                         const struct lw_reply *reply);

#endif
