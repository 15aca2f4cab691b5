/* The one table of settings, behind the file, lw_config_set, lw_config_get and the manual. */
#ifndef LW_CONFIG_SETTINGS_H
#define LW_CONFIG_SETTINGS_H

#include "config/config.h"
#include "config/origin.h"

#define LW_LANES_SECTION "lanes"

enum lw_value_type {
    LW_VALUE_THREADS, /* or auto */
    LW_VALUE_NICE,    /* or auto */
    LW_VALUE_CAPACITY,
    LW_VALUE_BYTES,
    LW_VALUE_DURATION,
    LW_VALUE_PATIENCE, /* a duration, or forever */
    LW_VALUE_SPIN,     /* a duration, or auto */
    LW_VALUE_DRAIN,    /* the same, or auto */
    LW_VALUE_FLAG,
    LW_VALUE_PIN,
    LW_VALUE_CPU_LIST,
    LW_VALUE_ORDER,
    LW_VALUE_POLICY,
    LW_VALUE_MAIN_POLICY,
    LW_VALUE_QUEUE,
    LW_VALUE_POOL
};

struct lw_setting_row {
    lw_setting about;
    enum lw_value_type type;
    size_t offset; /* in lw_lane_settings for the lanes section, otherwise in lw_config */
    uint64_t unit; /* the field holds the number as written, times this */
};

/* A section, or one lane of the lanes section. */
struct lw_scope {
    const char *section;
    const char *lane; /* NULL outside the lanes section */
};

/* The table's spelling of a section, or its row for a key. NULL, with the error set, if unknown. */
const char *lw_section_find(const char *name, const struct lw_origin *origin);
const struct lw_setting_row *lw_setting_find(struct lw_scope scope, const char *name,
                                             const struct lw_origin *origin);

/* Give their defaults to everything outside the lanes section, and to one named lane. */
lw_status lw_settings_reset(lw_config *config, lw_error *error);
lw_status lw_settings_reset_lane(struct lw_lane_settings *lane, lw_error *error);

/* The lanes that exist when no lanes section is given; NULL past the last. */
const char *lw_builtin_lane_at(size_t index);

/* Names a scope for a message: lane "io", or section "main". */
struct lw_scope_name {
    char text[LW_LANE_NAME_SIZE + 16];
};
struct lw_scope_name lw_scope_name(struct lw_scope scope);

#endif
