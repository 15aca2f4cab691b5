/* A pop that cannot get the lock answers empty. */
#define FAULT CONTENDED_MEANS_EMPTY
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
