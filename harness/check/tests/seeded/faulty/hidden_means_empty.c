/* A pop answers empty when an unfinished push hides a finished one. */
#define FAULT HIDDEN_MEANS_EMPTY
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
