/* An index has 20 bits, too few for the largest queues. */
#define FAULT NARROW_INDEX
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
