/* Counters wrap at 2^16, which the size does not divide. */
#define FAULT NARROW_COUNTERS
#define COUNTER uint16_t
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
