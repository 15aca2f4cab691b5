/* A subcommand. harness_command(NAME ...) in a folder's CMakeLists.txt makes main.c look for
 * `const struct command NAME_command`. */
#ifndef HARNESS_COMMAND_H
#define HARNESS_COMMAND_H

#include "frame/sweep.h"

struct command {
    const char *name;
    const char *summary;  /* one line */
    const char *details;  /* optional: more for --help, ending in a newline */
    const char *operands; /* for the usage line, such as "A.csv [B.csv]"; NULL for none */
    size_t least_operands, most_operands;
    const struct option_spec *options; /* optional; --help, --version and --plugin are added */

    /* Either run, which returns the exit status, or an experiment: sweep_options are then added,
     * and the sweep is planned, run and printed. With both, run is called and does those steps. */
    int (*run)(const struct arguments *arguments);
    const struct experiment *experiment;
    /* Optional, where the columns depend on the options: points sweep->experiment at a fuller one,
     * which lasts as long as the process, and calls sweep_plan. */
    bool (*plan)(struct sweep *sweep, const struct arguments *arguments, lw_error *error);
};

/* NULL if this build has none of that name. */
const struct command *command_find(const char *name);

/* As arguments_parse, against all the options that command takes. */
bool command_parse(const struct command *command, struct arguments *arguments, char *const *words,
                   size_t word_count, lw_error *error);

/* Plans the sweep of a command that has an experiment. Call sweep_free afterwards, in any case. */
bool command_plan(const struct command *command, struct sweep *sweep,
                  const struct arguments *arguments, lw_error *error);

#endif
