#include "frame/configuration.h"

#include <stdlib.h>
#include <string.h>

static bool apply_assignment(lw_config *config, const char *assignment, lw_error *error)
{
    const char *equals = strrchr(assignment, '=');
    if (!equals)
        return failure(error, "--set takes KEY=VALUE, such as lanes.io.threads=8, not \"%s\"",
                       assignment);
    char *key = must(strndup(assignment, (size_t)(equals - assignment)));
    bool applied = lw_config_set(config, key, equals + 1, error) == LW_OK;
    free(key);
    return applied;
}

bool configuration_assign(lw_config *config, const struct arguments *arguments, lw_error *error)
{
    const struct values *assignments = argument_values(arguments, "set");
    for (size_t i = 0; i < assignments->count; i++)
        if (!apply_assignment(config, assignments->items[i].text, error))
            return false;
    return true;
}

lw_config *configuration_from(const struct arguments *arguments, lw_error *error)
{
    const char *path = argument_text(arguments, "config");
    lw_config *config = path ? lw_config_load(path, error) : must(lw_config_new());
    if (config && configuration_assign(config, arguments, error))
        return config;
    lw_config_free(config);
    return NULL;
}
