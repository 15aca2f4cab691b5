/* In place of libdw.c when the build has no libdw: exported names, and offsets for addr2line. */
#include "check/stack.h"

#include <dlfcn.h>
#include <inttypes.h>

void symbols_print(const uintptr_t *frames, unsigned count, FILE *out)
{
    for (unsigned i = 0; i < count; i++) {
        Dl_info place;
        if (dladdr((void *)frames[i], &place))
            (void)fprintf(out, "in %s (%s+%#" PRIxPTR ")\n",
                          place.dli_sname ? place.dli_sname : "?", place.dli_fname,
                          frames[i] - (uintptr_t)place.dli_fbase);
        else
            (void)fprintf(out, "in %#" PRIxPTR "\n", frames[i]);
    }
}
