/* Names as people type them. */
#ifndef HARNESS_NAMES_H
#define HARNESS_NAMES_H

#include <stdbool.h>

/* Equal but for case, spaces at either end, and the choice of '-', '_' or ' ' between words. */
bool names_match(const char *a, const char *b);

#endif
