/* A cell is freed before it is read. */
#define FAULT EARLY_REUSE
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
