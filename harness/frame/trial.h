/* Running something in a process of its own, so that a crash or a hang costs only that trial and an
 * idle pool cannot spin beside the next. The calling process must have no other threads. */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "frame/report.h"

enum trial_end { TRIAL_OK, TRIAL_FAILED, TRIAL_CRASHED, TRIAL_HUNG, TRIAL_INTERRUPTED };

/* "ok", "failed", "crashed", "hung", "interrupted". */
const char *trial_end_name(enum trial_end end);

/* Calls body in a child, on a shared copy of data's size bytes, which are copied back however it
 * ends. The child ends when body returns, whatever threads it has. *error explains any end but
 * TRIAL_OK. */
enum trial_end trial_run(bool (*body)(void *data, lw_error *error), void *data, size_t size,
                         uint64_t time_limit_ns, lw_error *error);

/* Whether the latest trial stood still for a time: by Ctrl-Z, a frozen container or a sleeping
 * machine. That time does not count against its limit, but its own clocks have run on. */
bool trial_was_suspended(void);

/* As grown(), in memory that trials do not inherit. What is kept of earlier trials would otherwise
 * add to the size of later ones, and move their heaps. */
void *grown_apart(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
void free_apart(void *array, size_t count, size_t size);

/* While held, Ctrl-C and its like wait for the next trial_run, and so cannot cut a row short. */
void interrupts_hold(bool held);

#endif
