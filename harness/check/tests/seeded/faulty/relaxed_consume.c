/* The load that finds an entry is relaxed. */
#define FAULT RELAXED_CONSUME
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
