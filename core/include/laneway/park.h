/* Ways for a thread to wait. Any thread. */
#ifndef LANEWAY_PARK_H
#define LANEWAY_PARK_H

#include <laneway/atomics.h>
#include <laneway/status.h>

LW_BEGIN_DECLS

/* Sleeps while *word is expected, until lw_unpark or the deadline (lw_now time, or LW_FOREVER). May
 * return early, and orders nothing. False only when the deadline has passed. */
LW_API bool lw_park(LW_ATOMIC(uint32_t) *word, uint32_t expected, uint64_t deadline);

#define LW_UNPARK_ALL INT32_MAX

/* Wakes up to count threads parked on word, which it does not read. Returns how many it woke. */
LW_API int lw_unpark(LW_ATOMIC(uint32_t) *word, int count);

/* Spins for about ns. Bounded by time, since the cost of a pause differs tenfold among
 * processors. */
LW_API void lw_spin(uint64_t ns);

/* For a consumer. Taking each task as it is posted moves a cache line with every one, so where they
 * are brief and few are queued, it should lw_spin for LW_LULL_NS and fall behind. It judges that
 * after every LW_PACE_TASKS. A brief task costs less than sharing a queue does. */
enum { LW_BRIEF_TASK_NS = 125, LW_PACE_TASKS = 128, LW_LULL_NS = 4000 };

static inline bool lw_tasks_are_brief(uint64_t tasks, uint64_t ns)
{
    return ns < tasks * LW_BRIEF_TASK_NS;
}

static inline bool lw_is_on_producers_heels(uint64_t queued)
{
    return queued < LW_PACE_TASKS / 2;
}

/* One step of waiting for another thread to finish something short: it spins, then yields, then
 * naps for up to a millisecond. Start *attempts at 0. */
LW_API void lw_back_off(unsigned *attempts);

LW_END_DECLS
#endif
