/* A runtime: a set of lanes with their timers and watchdog. There is no global one.
 *
 * In the child of a fork, a runtime that the parent opened answers LW_CLOSED, as do waits on its
 * unsettled Laters. The child may open its own. */
#ifndef LANEWAY_RUNTIME_H
#define LANEWAY_RUNTIME_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* Starts the lanes of config, which it copies; NULL means the defaults. Any thread. Returns NULL on
 * failure; otherwise the caller ends the runtime with lw_close. */
LW_API LW_MUST_USE lw_runtime *lw_open(const lw_config *config, lw_error *error);

/* Moves to config, which it copies; NULL reads the runtime's file again. Any thread, tasks too; it
 * never waits for a running task. On failure nothing has changed. Lane handles stay valid, and no
 * task is lost, repeated or reordered. A lane that config leaves out refuses new work with
 * LW_CLOSED and finishes its queue; a later reload may bring it back. */
LW_API lw_status lw_reload(lw_runtime *runtime, const lw_config *config, lw_error *error);

/* Refuses new outside work, lets accepted work and its chains finish (see drain-ms), cancels what
 * is left and stops every thread. Blocks. Other threads may go on posting; handles stay valid. It
 * drains the main lane too, when the caller is the main thread, or was until lw_main_unbind.
 *   LW_OK              everything finished
 *   LW_CANCELLED       stopped, but work was discarded; the log says how much
 *   LW_TIMED_OUT       a task is still running; the log names its lane. Call again later.
 *   LW_WOULD_DEADLOCK  called from a task or a callback; nothing was done */
LW_API lw_status lw_shutdown(lw_runtime *runtime);

/* lw_shutdown, then frees the runtime and its lanes, unless that gave LW_TIMED_OUT or
 * LW_WOULD_DEADLOCK. Other threads must have done with them, except that a post whose task has
 * run, or that BLOCK is holding, need not have returned yet. Laters stay usable. NULL is LW_OK. */
LW_API lw_status lw_close(lw_runtime *runtime);

/* The lane of that name ("main" for the main lane), or NULL. Valid until lw_close. Any thread; does
 * not block. */
LW_API lw_lane *lw_lane_get(lw_runtime *runtime, const char *name);

/* Walks the lanes that are configured now, the main lane first: pass NULL to start, and stop at
 * NULL. Any thread; does not block. */
LW_API lw_lane *lw_lane_next(lw_runtime *runtime, lw_lane *previous);

LW_END_DECLS
#endif
