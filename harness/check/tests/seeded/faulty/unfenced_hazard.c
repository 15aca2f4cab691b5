/* A hazard pointer is set with release, which a later load may pass. */
#define FAULT UNFENCED_HAZARD
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
