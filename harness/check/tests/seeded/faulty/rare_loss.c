/* One entry in 2^20 is lost. */
#define FAULT RARE_LOSS
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
