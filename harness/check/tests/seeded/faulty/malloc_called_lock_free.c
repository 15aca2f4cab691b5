/* It is declared lock-free, but calls malloc once in 1,024 pushes. */
#define FAULT MALLOC_CALLED_LOCK_FREE
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
