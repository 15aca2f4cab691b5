/* Invariants. They are checked in debug builds, under the sanitizers and in the weak-memory model,
 * where a broken one aborts. A release build evaluates none. */
#ifndef LW_BASE_CHECK_H
#define LW_BASE_CHECK_H

#if defined(LW_CHECKS) && LW_CHECKS
#undef NDEBUG
#include <assert.h>
#define LW_CHECKING 1
#define LW_CHECK(condition) assert(condition)
#else
#define LW_CHECKING 0
#define LW_CHECK(condition) ((void)sizeof(!(condition)))
#endif

#endif
