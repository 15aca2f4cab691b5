/* A pop leaves a segment of two cells without a second look. */
#define FAULT NO_RECHECK
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
