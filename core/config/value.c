#include "config/value.h"

#include "base/number.h"
#include "config/spelling.h"
#include "topology/cpu_list.h"

#include <laneway/registry.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LEAST_NICE = -20, MOST_NICE = 19 };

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

/* Each of K, KB and KiB is 1,024, as for ulimit. 0 for anything else. */
static int64_t bytes_in(const char *unit)
{
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    unit += strspn(unit, " ");
    for (size_t power = 0; power < sizeof units / sizeof *units; power++)
        for (size_t i = 0; i < sizeof *units / sizeof **units; i++)
            if (lw_same_name(unit, units[power][i]))
                return INT64_C(1) << (10 * power);
    return 0;
}

static lw_status read_clamped(const struct assignment *it, int64_t *number)
{
    const struct lw_setting_row *row = it->row;
    int64_t written = 0;
    const char *rest = lw_number_read(it->text, false, &written);
    int64_t scale = !rest ? 0 : row->type == LW_VALUE_BYTES ? bytes_in(rest) : !*rest;
    if (!scale)
        return refuse_value(it, NULL);
    int64_t scaled;
    if (__builtin_mul_overflow(written, scale, &scaled))
        scaled = written < 0 ? INT64_MIN : INT64_MAX;

    int64_t least = row->type == LW_VALUE_NICE ? LEAST_NICE : (int64_t)row->about.least;
    int64_t most = row->type == LW_VALUE_NICE ? MOST_NICE : (int64_t)row->about.most;
    *number = scaled < least ? least : scaled > most ? most : scaled;
    if (*number != scaled)
        lw_warn(it->origin, "\"%s\" in %s must be %s; using %" PRId64 " in place of %.64s",
                row->about.name, lw_scope_name(it->scope).text, row->about.values, *number,
                it->text);
    return LW_OK;
}

static lw_status store_number(const struct assignment *it, void *field)
{
    const struct lw_setting_row *row = it->row;
    bool is_wait = row->type == LW_VALUE_PATIENCE || row->type == LW_VALUE_DRAIN;
    if (is_wait && lw_same_name(it->text, "forever")) {
        *(uint64_t *)field = LW_FOREVER;
        return LW_OK;
    }
    int64_t number = 0;
    if (read_clamped(it, &number) != LW_OK)
        return LW_INVALID;
    if (row->type == LW_VALUE_THREADS)
        *(unsigned *)field = (unsigned)number;
    else if (row->type == LW_VALUE_NICE)
        *(int *)field = (int)number;
    else if (row->type == LW_VALUE_CAPACITY || row->type == LW_VALUE_BYTES)
        *(size_t *)field = (size_t)number;
    else
        *(uint64_t *)field = (uint64_t)number * row->unit;
    return LW_OK;
}

static bool is_auto(const struct lw_setting_row *row, const void *owner)
{
    const struct lw_lane_settings *lane = owner;
    return (row->type == LW_VALUE_THREADS && lane->threads_are_auto) ||
           (row->type == LW_VALUE_SPIN && lane->spin_is_auto) ||
           (row->type == LW_VALUE_NICE && !lane->thread.has_nice) ||
           (row->type == LW_VALUE_DRAIN && ((const lw_config *)owner)->drain_is_auto);
}

static lw_status store_number_or_auto(const struct assignment *it, void *owner, void *field)
{
    bool automatic = lw_same_name(it->text, "auto");
    if (!automatic && store_number(it, field) != LW_OK)
        return LW_INVALID;
    struct lw_lane_settings *lane = owner;
    lw_config *config = owner;
    if (it->row->type == LW_VALUE_THREADS) {
        lane->threads_are_auto = automatic;
    } else if (it->row->type == LW_VALUE_NICE) {
        lane->thread.has_nice = !automatic;
    } else if (it->row->type == LW_VALUE_SPIN) {
        lane->spin_is_auto = automatic;
        if (automatic)
            lane->spin_ns = LW_AUTO_SPIN_NS;
    } else {
        config->drain_is_auto = automatic;
        if (automatic)
            config->drain_ns = LW_AUTO_DRAIN_NS;
    }
    return LW_OK;
}

static lw_status store_cpu_list(const struct assignment *it, char *field)
{
    size_t size = strlen(it->text) + 1;
    if (size > LW_CONFIG_VALUE_SIZE)
        return lw_refuse(it->origin, "\"%s\" in %s is longer than the limit of %d bytes",
                         it->row->about.name, lw_scope_name(it->scope).text,
                         LW_CONFIG_VALUE_SIZE - 1);
    if (!lw_cpu_list_is_valid(it->text))
        return refuse_value(it, NULL);
    memcpy(field, it->text, size);
    return LW_OK;
}

static lw_status store_order(const struct assignment *it, bool *relaxed)
{
    if (!lw_same_name(it->text, "fifo") && !lw_same_name(it->text, "relaxed"))
        return refuse_value(it, NULL);
    *relaxed = lw_same_name(it->text, "relaxed");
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
    case LW_VALUE_THREADS:
    case LW_VALUE_NICE:
    case LW_VALUE_SPIN:
    case LW_VALUE_DRAIN:
        return store_number_or_auto(&it, owner, field);
    case LW_VALUE_CPU_LIST:
        return store_cpu_list(&it, field);
    case LW_VALUE_ORDER:
        return store_order(&it, field);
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
    if (is_auto(row, owner))
        return snprintf(text, size, "auto");
    switch (row->type) {
    case LW_VALUE_NICE:
        return snprintf(text, size, "%d", *(const int *)field);
    case LW_VALUE_CPU_LIST:
        return snprintf(text, size, "%s", (const char *)field);
    case LW_VALUE_ORDER:
        return snprintf(text, size, "%s", *(const bool *)field ? "relaxed" : "fifo");
    case LW_VALUE_THREADS:
        return snprintf(text, size, "%u", *(const unsigned *)field);
    case LW_VALUE_CAPACITY:
    case LW_VALUE_BYTES:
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
        if (*(const uint64_t *)field == LW_FOREVER)
            return snprintf(text, size, "forever");
        return snprintf(text, size, "%" PRIu64, *(const uint64_t *)field / row->unit);
    }
}
