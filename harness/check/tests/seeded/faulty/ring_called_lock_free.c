/* A ring that waits at a claimed cell is declared lock-free. */
#define FAULT RING_CALLED_LOCK_FREE
#include "../sound/cells.c" // NOLINT(bugprone-suspicious-include)
