/* The store that frees a cell is relaxed. */
#define FAULT RELAXED_REUSE
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
