#include "compare/commands.h"

#include <ctype.h>
#include <string.h>

const char *settings_of_kind(const char *kind)
{
    const struct command *command = command_find(kind);
    return command && command->experiment ? command->experiment->settings : NULL;
}

bool list_figures(const struct values *figures, char list[FIGURE_LIST_SIZE], lw_error *error)
{
    if (figures->count > MOST_FIGURES)
        return failure(error, "--figure takes at most %d columns", MOST_FIGURES);
    for (size_t i = 0; i < figures->count; i++) {
        const char *name = figures->items[i].text;
        if (strlen(name) >= COLUMN_NAME_SIZE)
            return failure(error, "--figure: \"%.40s...\" is too long for a column", name);
        for (; *name; name++)
            *list++ = (char)(strchr("- ", *name) ? '_' : tolower((unsigned char)*name));
        *list++ = ' ';
    }
    *list = '\0';
    return true;
}
