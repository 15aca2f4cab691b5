/* The array keeps one place free, and so holds one entry too few. */
#define FAULT ONE_SHORT
#include "../sound/array.c" // NOLINT(bugprone-suspicious-include)
