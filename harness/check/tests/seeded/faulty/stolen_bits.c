/* The top 16 bits of a word are dropped, as if it were a pointer. */
#define FAULT STOLEN_BITS
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
