/* Reading the whole numbers that people type. */
#ifndef LW_BASE_NUMBER_H
#define LW_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the decimal number, with an optional sign, at the start of text, and returns what follows
 * it; NULL if there is none. '_' may stand between digits, as in YAML, and with thousands so may a
 * ',' before each three. A number too large for int64_t stops at its limit. */
const char *lw_number_read(const char *text, bool thousands, int64_t *number);

#endif
