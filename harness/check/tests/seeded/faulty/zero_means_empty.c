/* An entry that begins with zero is taken for a vacant place. */
#define FAULT ZERO_MEANS_EMPTY
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
