/* The main lane, lw_lane_get(runtime, "main"), has no threads: the main thread drains it.
 * None of these calls waits, and all but lw_main_fd are for the main thread: any other gets
 * LW_INVALID. */
#ifndef LANEWAY_MAIN_LANE_H
#define LANEWAY_MAIN_LANE_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* Makes this thread the main thread, which turns on the guards against blocking it. LW_INVALID if
 * another thread is bound, or if this one is a worker. The binding ends with the thread. */
LW_API lw_status lw_main_bind(lw_runtime *runtime);

/* Leaves the runtime without a main thread, for a teardown that must block. */
LW_API lw_status lw_main_unbind(lw_runtime *runtime);

/* Runs main-lane tasks until none is left or budget-micros is spent; at least one, if any is
 * queued. Binds, if nothing is bound. LW_INVALID from inside a main-lane task, and LW_CLOSED after
 * shutdown. */
LW_API lw_status lw_main_drain(lw_runtime *runtime);

/* lw_main_drain, then the tickables. */
LW_API lw_status lw_tick(lw_runtime *runtime);

/* From inside a main-lane task: the nanoseconds left of this drain's budget. Otherwise 0. */
LW_API uint64_t lw_main_budget_left(lw_runtime *runtime);

/* A descriptor that polls readable while main-lane work is queued: call lw_main_drain then. The
 * runtime owns it; do not read or close it. Any thread. Returns a negative lw_status on failure. */
LW_API int lw_main_fd(lw_runtime *runtime);

LW_END_DECLS
#endif
