/* What a thread does after losing a race. All our queues that retry share it, and take its length
 * as their first parameter, so that comparisons among them can be of their algorithms. */
#ifndef LW_QUEUES_BACKOFF_H
#define LW_QUEUES_BACKOFF_H

#include <laneway/backend.h>

enum { USUAL_BACKOFF_NS = 500, MOST_WAITS = 3 };

#define BACKOFF_PARAMETER(fallback_ns)                                                             \
    {                                                                                              \
        .name = "backoff", .summary = "the first wait after a lost race; 0 retries at once",       \
        .fallback = (fallback_ns), .most = LW_MS(1), .is_duration = true                           \
    }

/* Lets the winner go on with the cache lines that it has. The wait doubles, since with many losers
 * their retries alone would keep those lines moving. But one call waits at most seven times
 * backoff_ns in all: after that it retries at once, while newer losers still make way.
 * earlier_losses counts within one call. */
static inline void stand_back(uint64_t backoff_ns, unsigned earlier_losses)
{
    if (backoff_ns && earlier_losses < MOST_WAITS)
        lw_spin(backoff_ns << earlier_losses);
}

#endif
