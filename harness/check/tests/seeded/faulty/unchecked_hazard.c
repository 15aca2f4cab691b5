/* A hazard pointer is not checked again after it is set. */
#define FAULT UNCHECKED_HAZARD
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
