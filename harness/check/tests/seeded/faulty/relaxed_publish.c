/* The store that publishes an entry is relaxed. */
#define FAULT RELAXED_PUBLISH
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
