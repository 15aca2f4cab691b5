/* A pop leaves a segment of 1,024 cells without a second look. */
#define FAULT NO_RECHECK
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
