/* A batch that wraps round the array has its two parts swapped. */
#define FAULT BATCH_OUT_OF_ORDER
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
