/* The names of functions, each looked up once. One thread at a time. */
#ifndef LW_WATCHDOG_NAMES_H
#define LW_WATCHDOG_NAMES_H

#include "base/text.h"

#include <stdint.h>

enum { LW_FUNCTION_NAME_BYTES = 300 };

/* Zeroed memory is ready to use. */
struct lw_names {
    struct lw_symbols *symbols;
    void *tree;
    const struct lw_name *latest;
    char address[24];
};

/* Demangled, cut to LW_FUNCTION_NAME_BYTES and then escaped as by lw_text_escape. Without memory or
 * symbols it is the address. Lent until the next call. */
const char *lw_names_get(struct lw_names *names, uintptr_t function);
void lw_names_clear(struct lw_names *names);

#endif
