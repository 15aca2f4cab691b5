/* What `harness compare` and `harness cases` share. */
#ifndef HARNESS_COMPARE_COMMANDS_H
#define HARNESS_COMPARE_COMMANDS_H

#include "compare/results.h"
#include "frame/command.h"

/* For layout.settings_of: the settings of the command that writes that kind. */
const char *settings_of_kind(const char *kind);

/* For layout.figures: the values of --figure, as a list of columns. */
#define FIGURE_LIST_SIZE (MOST_FIGURES * COLUMN_NAME_SIZE + 1)
bool list_figures(const struct values *figures, char list[FIGURE_LIST_SIZE], lw_error *error);

#endif
