/* Segments so short that threads leave and free them all the time. */
#define CELLS 2
#include "segments.c" // NOLINT(bugprone-suspicious-include)
