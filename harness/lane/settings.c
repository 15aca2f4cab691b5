/* Between a case's settings and the library's configuration. */
#include "frame/configuration.h"
#include "frame/plugins.h"
#include "lane/lane.h"
#include "lane/peer_pool.h"

#include <laneway/registry.h>
#include <laneway/runtime.h>

#include <string.h>

static const struct {
    const char *column, *setting;
    bool numeric, of_main_lane;
} settings[] = {{"queue", "queue", false, true},
                {"pool", "pool", false, false},
                {"policy", "backpressure", false, true},
                {"threads", "threads", true, false},
                {"capacity", "queue-capacity", true, true},
                {"max_wait_ms", "max-wait-ms", true, true}};

/* It follows the queue, and changes nothing else. */
#define ORDER_SETTING "queue-order"

/* --config and --set, read once: the file may be a pipe, or be edited during the sweep. Only a
 * trial's own process changes it afterwards. */
static lw_config *given_config;

static lw_config *config_of(const struct row *row)
{
    return replay_config(row) ? replay_config(row) : given_config;
}

struct key lane_key(const char *lane, const char *setting)
{
    struct key key;
    (void)snprintf(key.text, sizeof key.text, "%s%s.%s", strcmp(lane, "main") ? "lanes." : "", lane,
                   setting);
    return key;
}

bool runs_on_a_lane(const struct row *row)
{
    return !row_is(row, "pool", NULL_POOL) && !peer_exists("pools", row_text(row, "pool"));
}

static bool applies(const struct row *row, size_t setting)
{
    if (!settings[setting].of_main_lane && row_is(row, "lane", "main"))
        return false;
    if (!strcmp(settings[setting].column, "threads"))
        return !row_is(row, "pool", NULL_POOL);
    return runs_on_a_lane(row);
}

static bool has_lane(const lw_config *config, const char *lane, lw_error *error)
{
    char value[LW_CONFIG_VALUE_SIZE];
    if (lw_config_get(config, lane_key(lane, "queue").text, value, sizeof value, NULL) == LW_OK)
        return true;
    char known[400] = "main";
    for (size_t i = 0; lw_config_lane_at(config, i); i++)
        add_to_list(known, sizeof known, ", ", "%s", lw_config_lane_at(config, i));
    return failure(error, "unknown --lane \"%.64s\"; choose from %s", lane, known);
}

/* Those of the lane's settings that have no column of their own. */
static void note_other_settings(struct row *row)
{
    const char *lane = row_text(row, "lane");
    const char *section = strcmp(lane, "main") ? "lanes" : "main";
    char others[512] = "";
    for (size_t i = 0; lw_setting_at(i); i++) {
        const lw_setting *setting = lw_setting_at(i);
        bool noted =
            !strcmp(setting->section, section) && strcmp(setting->name, ORDER_SETTING) != 0;
        for (size_t column = 0; column < COUNT_OF(settings); column++)
            noted &= strcmp(settings[column].setting, setting->name) != 0;
        char value[LW_CONFIG_VALUE_SIZE];
        if (noted && lw_config_get(config_of(row), lane_key(lane, setting->name).text, value,
                                   sizeof value, NULL) == LW_OK)
            add_to_list(others, sizeof others, " ", "%s=%s", setting->name, value);
    }
    row_set_text(row, "settings", others);
}

/* The compute lane's block-ms is 0, which would make "--policy BLOCK" look broken. */
static void warn_if_block_never_waits(const struct row *row)
{
    static bool warned;
    char value[LW_CONFIG_VALUE_SIZE];
    struct key key = lane_key(row_text(row, "lane"), "block-ms");
    if (warned || !row_is(row, "policy", "BLOCK") ||
        lw_config_get(config_of(row), key.text, value, sizeof value, NULL) != LW_OK ||
        strcmp(value, "0") != 0)
        return;
    warned = true;
    complain("warning: %s is 0, so BLOCK rejects at once; try --set %s=250", key.text, key.text);
}

bool lane_read_settings(struct row *row, const struct arguments *arguments, lw_error *error)
{
    given_config = given_config ? given_config : configuration_from(arguments, error);
    if (!given_config || !has_lane(config_of(row), row_text(row, "lane"), error))
        return false;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *column = settings[i].column;
        bool names_a_peer = !strcmp(column, "pool") && !runs_on_a_lane(row);
        if (names_a_peer || (applies(row, i) && *row_text(row, column)))
            continue;
        char value[LW_CONFIG_VALUE_SIZE] = "";
        struct key key = lane_key(row_text(row, "lane"), settings[i].setting);
        if (applies(row, i) &&
            lw_config_get(config_of(row), key.text, value, sizeof value, error) != LW_OK)
            return false;
        double number;
        if (settings[i].numeric && number_parse(OPTION_COUNT, value, &number))
            row_set_real(row, column, number);
        else if (settings[i].numeric && *value) /* threads: auto */
            row_set_count(row, column, row_count(row, "cores"));
        else
            row_set_text(row, column, value);
    }
    /* No limit is an empty cell, so that it matches files that have no such column. */
    if (!row_count(row, "max_wait_ms"))
        row_set_text(row, "max_wait_ms", "");
    if (runs_on_a_lane(row)) {
        note_other_settings(row);
        warn_if_block_never_waits(row);
    }
    return true;
}

bool lane_queue_suits(const struct row *row, lw_error *error)
{
    const lw_queue_backend *queue = lw_queue_find(row_text(row, "queue"), error);
    return queue && lw_queue_suits_lane(queue, row_count(row, "capacity"), true, error) == LW_OK;
}

static bool apply_case(const struct row *row, const char *lane, lw_error *error)
{
    if (lw_config_set(config_of(row), lane_key(lane, ORDER_SETTING).text, "relaxed", error) !=
        LW_OK)
        return false;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = row_text(row, settings[i].column);
        if (applies(row, i) &&
            lw_config_set(config_of(row), lane_key(lane, settings[i].setting).text,
                          *value ? value : "0", error) != LW_OK)
            return false;
    }
    return true;
}

lw_runtime *lane_open(const struct row *row, lw_error *error)
{
    struct row middle = *row;
    row_set_count(&middle, "threads", MIDDLE_THREADS);
    bool valid = apply_case(row, row_text(row, "lane"), error) &&
                 (!row_is(row, "job", "chain") || apply_case(&middle, MIDDLE_LANE, error));
    return valid ? lw_open(config_of(row), error) : NULL;
}
