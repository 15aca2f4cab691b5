/* Making a configuration, and changing or reading one setting by its dotted key. */
#include "config/lanes.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 256 };

struct dotted_key {
    char parts[KEY_SIZE];
    const char *lane; /* in parts; NULL outside the lanes section */
    const struct lw_setting_row *row;
};

lw_config *lw_config_new(void)
{
    lw_config *config = malloc(sizeof *config);
    if (!config)
        return NULL;
    *config = (lw_config){.main.name = "main"};
    const struct lw_origin nowhere = {0};
    lw_status status = lw_settings_reset(config, NULL);
    for (size_t i = 0; status == LW_OK && lw_builtin_lane_at(i); i++)
        status = lw_lanes_add(config, lw_builtin_lane_at(i), &nowhere);
    if (status == LW_OK)
        return config;
    lw_config_free(config);
    return NULL;
}

void lw_config_free(lw_config *config)
{
    if (!config)
        return;
    free(config->lanes);
    free(config->path);
    free(config);
}

void lw_config_set_worker_hooks(lw_config *config, lw_worker_hook on_start, lw_worker_hook on_stop,
                                void *arg)
{
    if (!config)
        return;
    config->hooks.on_start = on_start;
    config->hooks.on_stop = on_stop;
    config->hooks.arg = arg;
}

void lw_config_set_task_hooks(lw_config *config, lw_before_task_hook before,
                              lw_after_task_hook after, void *arg)
{
    if (!config)
        return;
    config->hooks.before_task = before;
    config->hooks.after_task = after;
    config->hooks.task_arg = arg;
}

/* Splits at the first and last dots, so that a lane's name may hold dots of its own. */
static bool resolve(const char *text, struct dotted_key *key, const struct lw_origin *origin)
{
    if (!memccpy(key->parts, text, '\0', KEY_SIZE)) {
        (void)lw_refuse(origin, "the key \"%.32s...\" is longer than the limit of %d bytes", text,
                        KEY_SIZE - 1);
        return false;
    }
    char *first = strchr(key->parts, '.');
    char *last = strrchr(key->parts, '.');
    if (first)
        *first = '\0';
    struct lw_scope scope = {lw_section_find(key->parts, origin), NULL};
    if (!scope.section)
        return false;

    bool in_lanes = strcmp(scope.section, LW_LANES_SECTION) == 0;
    if (!first || (in_lanes && first == last)) {
        (void)lw_refuse(origin, "the key \"%s\" is incomplete; write %s.%s<setting>", text,
                        scope.section, in_lanes ? "<lane>." : "");
        return false;
    }
    if (in_lanes) {
        *last = '\0';
        scope.lane = first + 1;
    }
    key->lane = scope.lane;
    key->row = lw_setting_find(scope, (in_lanes ? last : first) + 1, origin);
    return key->row != NULL;
}

static lw_status set_in_new_lane(lw_config *config, const struct dotted_key *key, const char *value,
                                 const struct lw_origin *origin)
{
    lw_status status = lw_lanes_add(config, key->lane, origin);
    if (status != LW_OK)
        return status;
    struct lw_lane_settings *lane = &config->lanes[config->lane_count - 1];
    status = lw_value_store(key->row, lane, lane->name, value, origin);
    if (status != LW_OK)
        config->lane_count--;
    return status;
}

lw_status lw_config_set(lw_config *config, const char *key, const char *value, lw_error *error)
{
    const struct lw_origin origin = {.error = error};
    if (!config || !key || !value)
        return lw_refuse(&origin, "lw_config_set needs a configuration, a key and a value");
    struct dotted_key found;
    if (!resolve(key, &found, &origin))
        return LW_INVALID;
    if (!found.lane)
        return lw_value_store(found.row, config, NULL, value, &origin);

    struct lw_lane_settings *lane = lw_lanes_find(config, found.lane);
    return lane ? lw_value_store(found.row, lane, lane->name, value, &origin)
                : set_in_new_lane(config, &found, value, &origin);
}

lw_status lw_config_get(const lw_config *config, const char *key, char *value, size_t size,
                        lw_error *error)
{
    const struct lw_origin origin = {.error = error};
    if (!config || !key || !value)
        return lw_refuse(&origin, "lw_config_get needs a configuration, a key and a buffer");
    struct dotted_key found;
    if (!resolve(key, &found, &origin))
        return LW_INVALID;
    const void *owner = config;
    if (found.lane)
        owner = lw_lanes_find(config, found.lane);
    if (!owner)
        return lw_refuse(&origin, "there is no lane \"%s\" in the lanes section", found.lane);

    int length = lw_value_format(found.row, owner, value, size);
    if (length < 0 || (size_t)length >= size)
        return lw_refuse(&origin, "the value of \"%s\" does not fit in %zu bytes", key, size);
    return LW_OK;
}
