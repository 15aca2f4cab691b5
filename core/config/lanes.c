#include "config/lanes.h"

#include "base/text.h"
#include "config/settings.h"
#include "config/spelling.h"

#include <stdlib.h>
#include <string.h>

const char *lw_config_lane_at(const lw_config *config, size_t index)
{
    return config && index < config->lane_count ? config->lanes[index].name : NULL;
}

struct lw_lane_settings *lw_lanes_find(const lw_config *config, const char *name)
{
    for (size_t i = 0; i < config->lane_count; i++) {
        if (lw_same_name(config->lanes[i].name, name))
            return &config->lanes[i];
    }
    return NULL;
}

static lw_status check_name(const char *name, const struct lw_origin *origin)
{
    if (!*name)
        return lw_refuse(origin, "a lane's name cannot be empty");
    if (lw_same_name(name, "main"))
        return lw_refuse(origin, "the main lane is set in the \"main\" section, as main.<setting>");
    if (strlen(name) >= LW_LANE_NAME_SIZE)
        return lw_refuse(origin, "the lane name \"%.32s...\" is longer than the limit of %d bytes",
                         name, LW_LANE_NAME_SIZE - 1);
    /* One bad label makes Prometheus refuse a whole scrape. */
    if (!lw_is_utf8(name))
        return lw_refuse(origin, "a lane's name must be UTF-8");
    for (const char *letter = name; *letter; letter++) {
        if ((unsigned char)*letter < ' ' || *letter == '\x7f')
            return lw_refuse(origin, "the lane name \"%s\" holds a control character", name);
    }
    return LW_OK;
}

lw_status lw_lanes_add(lw_config *config, const char *name, const struct lw_origin *origin)
{
    lw_status status = check_name(name, origin);
    if (status != LW_OK)
        return status;
    if (config->lane_count == LW_MOST_LANES)
        return lw_refuse(origin, "more lanes than the limit of %d", LW_MOST_LANES);

    struct lw_lane_settings lane = {0};
    memcpy(lane.name, name, strlen(name) + 1);
    status = lw_settings_reset_lane(&lane, origin->error);
    if (status != LW_OK)
        return status;

    struct lw_lane_settings *lanes = realloc(config->lanes, (config->lane_count + 1) * sizeof lane);
    if (!lanes)
        return lw_config_no_memory(origin->error);
    lanes[config->lane_count++] = lane;
    config->lanes = lanes;
    return LW_OK;
}
