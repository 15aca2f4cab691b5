/* Tickables: objects that take part in every lw_tick, in the order in which they were added.
 *
 * On-tick functions run on the main thread, after the main lane's tasks. Then the off-tick
 * functions run one after another on the runtime's simulation thread, while the main thread carries
 * on.
 *
 * One tickable's functions never overlap, and each sees what the other wrote. The main thread never
 * waits: a tickable whose off-tick has not finished misses the tick, both functions, and is counted
 * in tickables_skipped. */
#ifndef LANEWAY_TICKABLE_H
#define LANEWAY_TICKABLE_H

#include <laneway/scatter.h>

LW_BEGIN_DECLS

typedef struct lw_tickable lw_tickable;

typedef void (*lw_on_tick_fn)(void *arg);
/* pool is the runtime's scatter-gather pool, lent for the call. */
typedef void (*lw_off_tick_fn)(lw_scatter *pool, void *arg);

/* Adds a tickable, from the next tick on; one of the two functions may be NULL. Any thread. The
 * first with an off-tick function blocks for a few milliseconds, to start the threads.
 *
 * Only on LW_OK does it take arg and write *handle (may be NULL). free_arg runs once, after the
 * last call, when the tickable is removed, or when shutdown has finished all other work. LW_CLOSED
 * after shutdown. */
LW_API LW_MUST_USE lw_status lw_tickable_add(lw_runtime *runtime, lw_on_tick_fn on_tick,
                                             lw_off_tick_fn off_tick, void *arg,
                                             lw_free_fn free_arg, lw_tickable **handle);

/* Takes the tickable out of later ticks, and consumes the handle, which is otherwise valid until
 * lw_close. An off-tick that a tick has already handed over still runs. Any thread, the tickable's
 * own functions too; does not block.
 *
 * The Later, which the caller owns, succeeds once the tickable is quiet and free_arg has run. The
 * removal goes ahead even if the Later fails or is cancelled. */
LW_API LW_MUST_USE lw_later *lw_tickable_remove(lw_tickable *tickable);

LW_END_DECLS
#endif
