/* Refusing a worker's wait that could never end. Only waits pay for this, and only workers'. */
#ifndef LW_GUARD_GUARD_H
#define LW_GUARD_GUARD_H

#include "lane/domain.h"

extern const struct lw_guard lw_deadlock_guard;

#endif
