/* A thread that leaves frees what it retired, in use or not. */
#define FAULT FREED_ON_DETACH
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
