/* Work that enters a lane at a later time. Any thread; no call here blocks. Ownership is as for
 * lw_submit. A timer that finds its lane full goes on the waiting list, whatever the policy. A time
 * is one of lw_now's, and one that has passed means "at once". */
#ifndef LANEWAY_TIMER_H
#define LANEWAY_TIMER_H

#include <laneway/later.h>

LW_BEGIN_DECLS

/* Queue run(arg) once: ns from now, or at that time. */
LW_API LW_MUST_USE lw_later *lw_after(lw_lane *lane, lw_priority priority, uint64_t ns,
                                      lw_task_fn run, void *arg, lw_free_fn free_arg);
LW_API LW_MUST_USE lw_later *lw_at(lw_lane *lane, lw_priority priority, uint64_t time,
                                   lw_task_fn run, void *arg, lw_free_fn free_arg);

/* Queues run(arg) at each multiple of ns (not 0) from now, until lw_cancel or shutdown settles the
 * Later. Runs never overlap, and missed ones merge into one. */
LW_API LW_MUST_USE lw_later *lw_every(lw_lane *lane, lw_priority priority, uint64_t ns,
                                      lw_run_fn run, void *arg, lw_free_fn free_arg);
/* The same, with the first run first_ns from now, and the rest every ns from there. */
LW_API LW_MUST_USE lw_later *lw_every_after(lw_lane *lane, lw_priority priority, uint64_t first_ns,
                                            uint64_t ns, lw_run_fn run, void *arg,
                                            lw_free_fn free_arg);

/* Moves one of the above, or a Later from lw_timeout, to that time; a repeat goes on from there.
 * False, with nothing changed, if it is none of those, has settled, or has fallen due and not been
 * armed again. The caller keeps its reference. */
LW_API bool lw_reschedule(lw_later *timer, uint64_t time);

LW_END_DECLS
#endif
