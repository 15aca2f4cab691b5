/* A segment is freed while other threads may be inside it. */
#define FAULT FREED_AT_ONCE
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
