/* A hint of emptiness is set too late, and strands an entry until the next push. */
#define FAULT STALE_HINT
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
