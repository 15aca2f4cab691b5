/* Counters wrap at 2^32, which the size does not divide. */
#define FAULT NARROW_COUNTERS
#define COUNTER uint32_t
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
