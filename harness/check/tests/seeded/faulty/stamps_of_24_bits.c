/* Stamps wrap at 2^24, and are compared as if they did not. */
#define FAULT NARROW_STAMPS
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
