/* A strand is a lane with no threads, for the work of one key or one connection. It is accepted
 * wherever a lane is. At most width of its tasks run at once on its parent, and they start in the
 * order in which they arrived, whatever their priorities. The next starts only when the last has
 * really stopped, even if that was cancelled or timed out.
 *
 * Its tasks count against the parent's capacity and meet its policy, except that CALLER_RUNS blocks
 * as BLOCK does. A strand is also full when it holds half of the room that the others leave. Any
 * thread may call any function here, and none blocks. */
#ifndef LANEWAY_STRAND_H
#define LANEWAY_STRAND_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* parent is a lane, the main lane or another strand, up to 64 deep. NULL without memory, or for a
 * NULL parent or a width of 0. The caller ends it with lw_strand_close. */
LW_API LW_MUST_USE lw_lane *lw_strand_new(lw_lane *parent, unsigned width);

/* Makes it full at this many tasks that have not started, in place of half of the room; 0 goes back
 * to that. LW_INVALID if it is no strand, or for more than UINT32_MAX. */
LW_API lw_status lw_strand_set_capacity(lw_lane *strand, size_t capacity);

/* A further handle, to end with lw_strand_close, for a caller that may use this one. NULL if lane
 * is no strand. */
LW_API LW_MUST_USE lw_lane *lw_strand_ref(lw_lane *lane);

/* Gives up the handle, which only the strand's own tasks may use from here on. Its work goes on,
 * and it is freed once that is done and no Later names it. May follow lw_close. Accepts NULL. */
LW_API void lw_strand_close(lw_lane *strand);

LW_END_DECLS
#endif
