/* Refusing a worker's wait that could never end. Only waits pay for this, and only workers'. */
#ifndef LW_GUARD_GUARD_H
#define LW_GUARD_GUARD_H

#include "lane/domain.h"

extern const struct lw_guard lw_deadlock_guard;

/* How many of the lane's workers await, with no time limit, something that cannot settle without a
 * promise. The guard cannot judge those waits. Hold no lock. */
unsigned lw_guard_count_promise_waits(const lw_lane *lane);

#endif
