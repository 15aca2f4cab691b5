#include "config/value.h"

#include "config/spelling.h"

#include <laneway/registry.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* One value on its way into a field. */
struct assignment {
    const struct lw_setting_row *row;
    struct lw_scope scope;
    const char *text;
    const struct lw_origin *origin;
};

const char *lw_policy_name(lw_policy policy)
{
    static const char *const names[] = {[LW_REJECT] = "REJECT",
                                        [LW_DROP_NEWEST] = "DROP_NEWEST",
                                        [LW_DROP_LOWEST] = "DROP_LOWEST",
                                        [LW_CALLER_RUNS] = "CALLER_RUNS",
                                        [LW_BLOCK] = "BLOCK"};
    return (size_t)policy < sizeof names / sizeof *names ? names[policy] : NULL;
}

static lw_status refuse_value(const struct assignment *it, const char *advice)
{
    return lw_refuse(it->origin, "\"%s\" in %s must be %s, not \"%.64s\"%s%s", it->row->about.name,
                     lw_scope_name(it->scope).text, it->row->about.values, it->text,
                     advice ? "; " : "", advice ? advice : "");
}

/* Decimal digits with an optional sign, and '_' between digits as YAML allows. Saturates. */
static bool parse_integer(const char *text, int64_t *number)
{
    bool negative = *text == '-';
    if (negative || *text == '+')
        text++;
    size_t length = strlen(text);
    if (length == 0 || strspn(text, "0123456789_") != length || text[0] == '_' ||
        text[length - 1] == '_')
        return false;
    int64_t size = 0;
    for (; *text; text++) {
        if (*text != '_')
            size = size < INT64_MAX / 10 ? size * 10 + (*text - '0') : INT64_MAX;
    }
    *number = negative ? -size : size;
    return true;
}

static lw_status store_number(const struct assignment *it, void *field)
{
    const struct lw_setting_row *row = it->row;
    bool is_wait = row->type == LW_VALUE_PATIENCE || row->type == LW_VALUE_DRAIN;
    if (is_wait && lw_same_name(it->text, "forever")) {
        *(uint64_t *)field = LW_FOREVER;
        return LW_OK;
    }
    int64_t written;
    if (!parse_integer(it->text, &written))
        return refuse_value(it, NULL);

    uint64_t number = written < (int64_t)row->about.least  ? row->about.least
                      : written > (int64_t)row->about.most ? row->about.most
                                                           : (uint64_t)written;
    if ((int64_t)number != written)
        lw_warn(it->origin, "\"%s\" in %s must be %s; using %" PRIu64 " in place of %.64s",
                row->about.name, lw_scope_name(it->scope).text, row->about.values, number,
                it->text);

    if (row->type == LW_VALUE_THREADS)
        *(unsigned *)field = (unsigned)number;
    else if (row->type == LW_VALUE_CAPACITY)
        *(size_t *)field = (size_t)number;
    else
        *(uint64_t *)field = number * row->unit;
    return LW_OK;
}

static lw_status store_drain(const struct assignment *it, lw_config *config)
{
    bool is_auto = lw_same_name(it->text, "auto");
    if (is_auto)
        config->drain_ns = LW_AUTO_DRAIN_NS;
    else if (store_number(it, &config->drain_ns) != LW_OK)
        return LW_INVALID;
    config->drain_is_auto = is_auto;
    return LW_OK;
}

static lw_status store_flag(const struct assignment *it, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (lw_same_name(it->text, words[i])) {
            *flag = i % 2 == 1;
            return LW_OK;
        }
    }
    return refuse_value(it, NULL);
}

static lw_status store_pin(const struct assignment *it, enum lw_pin *pin)
{
    if (lw_same_name(it->text, "auto")) {
        *pin = LW_PIN_AUTO;
        return LW_OK;
    }
    bool pinned = false;
    lw_status status = store_flag(it, &pinned);
    if (status == LW_OK)
        *pin = pinned ? LW_PIN_YES : LW_PIN_NO;
    return status;
}

static lw_status store_policy(const struct assignment *it, lw_policy *field)
{
    for (lw_policy policy = 0; lw_policy_name(policy); policy++) {
        if (!lw_same_name(it->text, lw_policy_name(policy)))
            continue;
        if (policy == LW_CALLER_RUNS && it->row->type == LW_VALUE_MAIN_POLICY)
            return refuse_value(it, "main-lane work never runs on another thread");
        *field = policy;
        return LW_OK;
    }
    struct lw_hint hint = {.typed = it->text};
    for (lw_policy policy = 0; lw_policy_name(policy); policy++)
        lw_hint_offer(&hint, lw_policy_name(policy));
    return refuse_value(it, hint.nearest ? lw_hint_text(&hint) : NULL);
}

static lw_status store_backend(const struct assignment *it, void *field)
{
    lw_error unknown;
    if (it->row->type == LW_VALUE_QUEUE) {
        const lw_queue_backend *queue = lw_queue_find(it->text, &unknown);
        if (queue) {
            *(const lw_queue_backend **)field = queue;
            return LW_OK;
        }
    } else {
        const lw_pool_backend *pool = lw_pool_find(it->text, &unknown);
        if (pool) {
            *(const lw_pool_backend **)field = pool;
            return LW_OK;
        }
    }
    return lw_refuse(it->origin, "in %s: %s", lw_scope_name(it->scope).text, unknown.message);
}

lw_status lw_value_store(const struct lw_setting_row *row, void *owner, const char *lane,
                         const char *text, const struct lw_origin *origin)
{
    const struct assignment it = {row, {row->about.section, lane}, text, origin};
    void *field = (char *)owner + row->offset;
    switch (row->type) {
    case LW_VALUE_DRAIN:
        return store_drain(&it, owner);
    case LW_VALUE_FLAG:
        return store_flag(&it, field);
    case LW_VALUE_PIN:
        return store_pin(&it, field);
    case LW_VALUE_POLICY:
    case LW_VALUE_MAIN_POLICY:
        return store_policy(&it, field);
    case LW_VALUE_QUEUE:
    case LW_VALUE_POOL:
        return store_backend(&it, field);
    default:
        return store_number(&it, field);
    }
}

int lw_value_format(const struct lw_setting_row *row, const void *owner, char *text, size_t size)
{
    static const char *const pins[] = {
        [LW_PIN_AUTO] = "auto", [LW_PIN_NO] = "false", [LW_PIN_YES] = "true"};
    const void *field = (const char *)owner + row->offset;
    switch (row->type) {
    case LW_VALUE_THREADS:
        return snprintf(text, size, "%u", *(const unsigned *)field);
    case LW_VALUE_CAPACITY:
        return snprintf(text, size, "%zu", *(const size_t *)field);
    case LW_VALUE_FLAG:
        return snprintf(text, size, "%s", *(const bool *)field ? "true" : "false");
    case LW_VALUE_PIN:
        return snprintf(text, size, "%s", pins[*(const enum lw_pin *)field]);
    case LW_VALUE_POLICY:
    case LW_VALUE_MAIN_POLICY:
        return snprintf(text, size, "%s", lw_policy_name(*(const lw_policy *)field));
    case LW_VALUE_QUEUE:
        return snprintf(text, size, "%s", (*(const lw_queue_backend *const *)field)->name);
    case LW_VALUE_POOL:
        return snprintf(text, size, "%s", (*(const lw_pool_backend *const *)field)->name);
    default:
        if (row->type == LW_VALUE_DRAIN && ((const lw_config *)owner)->drain_is_auto)
            return snprintf(text, size, "auto");
        if (*(const uint64_t *)field == LW_FOREVER)
            return snprintf(text, size, "forever");
        return snprintf(text, size, "%" PRIu64, *(const uint64_t *)field / row->unit);
    }
}
