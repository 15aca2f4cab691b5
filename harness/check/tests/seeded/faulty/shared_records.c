/* Thread numbers wrap at 64, so a newcomer shares a live thread's record. */
#define FAULT SHARED_RECORDS
#define CELLS 2
#include "../sound/segments.c" // NOLINT(bugprone-suspicious-include)
