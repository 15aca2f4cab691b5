/* Clocks. Any thread; nothing here blocks. */
#ifndef LANEWAY_CLOCK_H
#define LANEWAY_CLOCK_H

#include <laneway/status.h>

LW_BEGIN_DECLS

/* Nanoseconds on the monotonic clock. */
LW_API uint64_t lw_now(void);

/* lw_now() + ns, stopping at LW_FOREVER. */
LW_API uint64_t lw_deadline(uint64_t ns);

/* time - lw_now(), stopping at 0. LW_FOREVER stays so. */
LW_API uint64_t lw_time_until(uint64_t time);

/* A cheaper clock for time stamps: the cycle counter where the kernel trusts it, else lw_now. Like
 * lw_now, it stands still while the machine is suspended, and does not follow a jump of the
 * counter. Two threads' readings may be a few ticks out of order. */
LW_API uint64_t lw_ticks(void);

/* The length of a tick, measured over the life of the process so far. */
LW_API double lw_ns_per_tick(void);

LW_END_DECLS
#endif
