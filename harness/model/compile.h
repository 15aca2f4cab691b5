/* From a user's source files to a subject for the model. */
#ifndef HARNESS_MODEL_COMPILE_H
#define HARNESS_MODEL_COMPILE_H

#include "frame/options.h"

#include <limits.h>

/* The rest of this command, where it is installed or built. */
struct model_parts {
    char runner[PATH_MAX + 64], stand_ins[PATH_MAX + 64], headers[PATH_MAX + 64];
};

/* Compiles the operands with --define, --include and --flag. Returns an open descriptor of the
 * shared object, which has no name left, or -1. The compiler's own messages go to standard error.
 */
int model_compile(const struct arguments *arguments, const struct model_parts *parts,
                  lw_error *error);

/* Reads what the compiler made of source, and refuses instructions that the model cannot see. */
bool assembly_is_visible(const char *path, const char *source, lw_error *error);

#endif
