/* A cell is published before it is written. */
#define FAULT EARLY_PUBLISH
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
