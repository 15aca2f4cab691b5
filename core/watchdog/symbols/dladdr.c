/* In place of libdw.c when the build has no libdw: exported names only, and no stacks. */
#include "watchdog/stack.h"

#include <dlfcn.h>
#include <inttypes.h>

struct lw_symbols *lw_symbols_open(void)
{
    return NULL;
}

void lw_symbols_close(struct lw_symbols *symbols)
{
    (void)symbols;
}

void lw_symbols_print_function(struct lw_symbols *symbols, uintptr_t address, FILE *out)
{
    (void)symbols;
    Dl_info place;
    if (!dladdr((void *)address, &place))
        (void)fprintf(out, "%#" PRIxPTR, address);
    else if (place.dli_sname)
        lw_symbol_print(place.dli_sname, out);
    else
        (void)fprintf(out, "%s+%#" PRIxPTR, place.dli_fname, address - (uintptr_t)place.dli_fbase);
}

void lw_symbols_print_stack(struct lw_symbols *symbols, pid_t thread, FILE *out)
{
    (void)symbols;
    (void)thread;
    (void)fputs("\n  no stack: built with LANEWAY_STACK_DUMPS=OFF", out);
}
