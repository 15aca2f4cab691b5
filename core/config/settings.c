#include "config/settings.h"

#include "config/spelling.h"
#include "config/value.h"

#include <stdio.h>
#include <string.h>

#define IN_CONFIG(field) offsetof(lw_config, field)
#define IN_LANE(field) offsetof(struct lw_lane_settings, field)
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define NUMBER(section, name, least, most, initial, summary)                                       \
    {                                                                                              \
        section, name, "a whole number from " #least " to " #most, initial, summary, least, most   \
    }
#define PATIENCE(section, name, initial, summary)                                                  \
    {                                                                                              \
        section, name, "a whole number from 0 to 86400000, or forever", initial, summary, 0,       \
            86400000                                                                               \
    }
#define WORD(section, name, values, initial, summary)                                              \
    {                                                                                              \
        section, name, values, initial, summary, 0, 0                                              \
    }

/* The rows of a section stand together. */
static const struct lw_setting_row rows[] = {
    {NUMBER("main", "queue-capacity", 1, 1048576, "512", "Tasks that may be queued at once"),
     LW_VALUE_CAPACITY, IN_CONFIG(main.capacity), 1},
    {NUMBER("main", "budget-micros", 1, 60000000, "2000", "Time that one tick spends on tasks"),
     LW_VALUE_DURATION, IN_CONFIG(budget_ns), LW_US(1)},
    {WORD("main", "backpressure", "REJECT, DROP_NEWEST, DROP_LOWEST or BLOCK", "DROP_LOWEST",
          "What gives when the lane is full"),
     LW_VALUE_MAIN_POLICY, IN_CONFIG(main.policy), 0},
    {PATIENCE("main", "block-ms", "250", "The longest that a post waits for room"),
     LW_VALUE_PATIENCE, IN_CONFIG(main.block_ns), LW_MS(1)},
    {NUMBER("main", "max-wait-ms", 0, 86400000, "0",
            "The lane counts as full while its queue is older than this; 0 for no limit"),
     LW_VALUE_DURATION, IN_CONFIG(main.max_wait_ns), LW_MS(1)},
    {WORD("main", "queue", "the name of a queue backend", NULL, "What holds the queued tasks"),
     LW_VALUE_QUEUE, IN_CONFIG(main.queue), 0},
    {WORD("main", "queue-order", "fifo or relaxed", "fifo",
          "Whether the queue must keep one order for all posts"),
     LW_VALUE_ORDER, IN_CONFIG(main.relaxed_order), 0},

    {{"lanes", "threads", "a whole number from 1 to 1024, or auto", "2",
      "Worker threads; auto is one for each CPU that the lane can use", 1, LW_MOST_THREADS},
     LW_VALUE_THREADS,
     IN_LANE(threads),
     1},
    {NUMBER("lanes", "queue-capacity", 1, 1048576, "1024", "Tasks that may be queued at once"),
     LW_VALUE_CAPACITY, IN_LANE(capacity), 1},
    {WORD("lanes", "backpressure", "REJECT, DROP_NEWEST, DROP_LOWEST, CALLER_RUNS or BLOCK",
          "REJECT", "What gives when the lane is full"),
     LW_VALUE_POLICY, IN_LANE(policy), 0},
    {PATIENCE("lanes", "block-ms", "250", "The longest that a post waits for room"),
     LW_VALUE_PATIENCE, IN_LANE(block_ns), LW_MS(1)},
    {NUMBER("lanes", "max-wait-ms", 0, 86400000, "0",
            "The lane counts as full while its queue is older than this; 0 for no limit"),
     LW_VALUE_DURATION, IN_LANE(max_wait_ns), LW_MS(1)},
    {WORD("lanes", "queue", "the name of a queue backend", NULL, "What holds the queued tasks"),
     LW_VALUE_QUEUE, IN_LANE(queue), 0},
    {WORD("lanes", "queue-order", "fifo or relaxed", "fifo",
          "Whether the queue must keep one order for all posts"),
     LW_VALUE_ORDER, IN_LANE(relaxed_order), 0},
    {WORD("lanes", "pool", "the name of a pool backend", NULL, "What decides who is awake"),
     LW_VALUE_POOL, IN_LANE(pool), 0},
    {{"lanes", "spin-micros", "a whole number from 0 to 1000000, or auto", "auto",
      "The longest that an idle worker searches before it parks; auto follows the arrivals", 0,
      1000000},
     LW_VALUE_SPIN,
     IN_LANE(spin_ns),
     LW_US(1)},
    {WORD("lanes", "pin", "auto, true or false", "auto",
          "Whether each worker is bound to a CPU; auto leaves it to the pool"),
     LW_VALUE_PIN, IN_LANE(pin), 0},
    {WORD("lanes", "cpus", "auto, a list such as 0-3,8, or a NUMA node such as node:1", "auto",
          "Where the workers may run; auto is wherever the opener may"),
     LW_VALUE_CPU_LIST, IN_LANE(cpu_list), 0},
    {WORD("lanes", "nice", "a whole number from -20 to 19, or auto", "auto",
          "The workers' nice value; auto is the opener's"),
     LW_VALUE_NICE, IN_LANE(thread.nice), 0},
    {{"lanes", "stack-size", "a number of bytes, KiB, MiB or GiB, from 128KiB to 1GiB", "8MiB",
      "Each worker's stack", LW_LEAST_STACK_SIZE, LW_MOST_STACK_SIZE},
     LW_VALUE_BYTES,
     IN_LANE(thread.stack_size),
     1},

    {WORD("watchdog", "enabled", "true or false", "true", "Whether stalled lanes are looked for"),
     LW_VALUE_FLAG, IN_CONFIG(watchdog.enabled), 0},
    {NUMBER("watchdog", "stall-seconds", 1, 86400, "10", "How long a stall lasts before the alarm"),
     LW_VALUE_DURATION, IN_CONFIG(watchdog.stall_ns), LW_SECONDS(1)},
    {NUMBER("watchdog", "slow-task-ms", 0, 86400000, "0",
            "A task that has run this long is reported by itself; 0 for never"),
     LW_VALUE_DURATION, IN_CONFIG(watchdog.slow_task_ns), LW_MS(1)},
    {WORD("watchdog", "dump-threads", "true or false", "true",
          "Whether an alarm logs the stacks of the lane's threads"),
     LW_VALUE_FLAG, IN_CONFIG(watchdog.dump_threads), 0},

    {{"shutdown", "drain-ms", "auto, a whole number from 0 to 86400000, or forever", "auto",
      "How long accepted work may go on after a shutdown", 0, 86400000},
     LW_VALUE_DRAIN,
     IN_CONFIG(drain_ns),
     LW_MS(1)},
};

/* Where the built-in lanes differ from the table. */
static const struct {
    const char *name;
    struct {
        const char *key, *value;
    } changes[4];
} builtin_lanes[] = {
    {"io", {{"threads", "4"}, {"queue-capacity", "2048"}, {"backpressure", "BLOCK"}}},
    {"compute", {{"block-ms", "0"}}},
};

const lw_setting *lw_setting_at(size_t index)
{
    return index < COUNT(rows) ? &rows[index].about : NULL;
}

const char *lw_builtin_lane_at(size_t index)
{
    return index < COUNT(builtin_lanes) ? builtin_lanes[index].name : NULL;
}

static bool is_in(const struct lw_setting_row *row, const char *section)
{
    return strcmp(row->about.section, section) == 0;
}

struct lw_scope_name lw_scope_name(struct lw_scope scope)
{
    struct lw_scope_name name;
    (void)snprintf(name.text, sizeof name.text, "%s \"%s\"", scope.lane ? "lane" : "section",
                   scope.lane ? scope.lane : scope.section);
    return name;
}

const char *lw_section_find(const char *name, const struct lw_origin *origin)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (lw_same_name(name, rows[i].about.section))
            return rows[i].about.section;
    }
    struct lw_hint hint = {.typed = name};
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (i == 0 || !is_in(&rows[i - 1], rows[i].about.section))
            lw_hint_offer(&hint, rows[i].about.section);
    }
    (void)lw_refuse(origin, "unknown key \"%.64s\"; %s", name, lw_hint_text(&hint));
    return NULL;
}

const struct lw_setting_row *lw_setting_find(struct lw_scope scope, const char *name,
                                             const struct lw_origin *origin)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (is_in(&rows[i], scope.section) && lw_same_name(name, rows[i].about.name))
            return &rows[i];
    }
    struct lw_hint hint = {.typed = name};
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (is_in(&rows[i], scope.section))
            lw_hint_offer(&hint, rows[i].about.name);
    }
    (void)lw_refuse(origin, "unknown key \"%.64s\" in %s; %s", name, lw_scope_name(scope).text,
                    lw_hint_text(&hint));
    return NULL;
}

static const char *initial_value(const struct lw_setting_row *row, const char *lane)
{
    for (size_t i = 0; lane && i < COUNT(builtin_lanes); i++) {
        if (!lw_same_name(lane, builtin_lanes[i].name))
            continue;
        for (size_t j = 0; builtin_lanes[i].changes[j].key; j++) {
            if (strcmp(builtin_lanes[i].changes[j].key, row->about.name) == 0)
                return builtin_lanes[i].changes[j].value;
        }
    }
    return row->about.initial;
}

static lw_status reset(void *owner, const char *lane, lw_error *error)
{
    const struct lw_origin origin = {.error = error};
    lw_status status = LW_OK;
    for (size_t i = 0; i < COUNT(rows) && status == LW_OK; i++) {
        if (is_in(&rows[i], LW_LANES_SECTION) == (lane != NULL))
            status = lw_value_store(&rows[i], owner, lane, initial_value(&rows[i], lane), &origin);
    }
    return status;
}

lw_status lw_settings_reset(lw_config *config, lw_error *error)
{
    return reset(config, NULL, error);
}

lw_status lw_settings_reset_lane(struct lw_lane_settings *lane, lw_error *error)
{
    return reset(lane, lane->name, error);
}
