#include "compare/comparison.h"

#include <stdlib.h>
#include <string.h>

/* Settings to sort by: those of each set in turn. */
struct order {
    size_t setting_count;
    setting_set sets[3];
};

static int compare_cases(const struct result_case *a, const struct result_case *b,
                         const struct order *order, size_t set_count)
{
    for (size_t set = 0; set < set_count; set++)
        for (size_t i = 0; i < order->setting_count; i++)
            if (order->sets[set] >> i & 1 && strcmp(case_setting(a, i), case_setting(b, i)) != 0)
                return strverscmp(case_setting(a, i), case_setting(b, i));
    return 0;
}

static int in_order(const void *a, const void *b, void *order)
{
    return compare_cases(*(struct result_case *const *)a, *(struct result_case *const *)b, order,
                         3);
}

struct span {
    struct result_case **cases;
    size_t count;
};

static struct span sorted(struct results *results, struct order *order)
{
    qsort_r(results->cases, results->case_count, sizeof(struct result_case *), in_order, order);
    return (struct span){results->cases, results->case_count};
}

/* Splits off the leading cases that agree in the first set_count sets. */
static struct span next_group(struct span *rest, const struct order *order, size_t set_count)
{
    struct span group = {rest->cases, 1};
    while (group.count < rest->count &&
           !compare_cases(group.cases[0], group.cases[group.count], order, set_count))
        group.count++;
    *rest = (struct span){rest->cases + group.count, rest->count - group.count};
    return group;
}

static bool has_figures(const struct result_case *measured)
{
    for (size_t series = SERIES_FIGURES; series < measured->series_count; series++)
        if (case_count(measured, series, ANY_DISTANCE))
            return true;
    return false;
}

/* Of equals, the one that is given first. A case with nothing measured comes last. */
static const struct result_case *baseline(const struct comparison *comparison,
                                          const struct result_case *best, struct span group)
{
    int best_score = -1;
    for (size_t at = best ? 0 : 1; at <= group.count; at++) {
        const struct result_case *next = at ? group.cases[at - 1] : best;
        int score = has_figures(next) ? 4 * MOST_SETTINGS * MOST_SETTINGS : 0;
        for (size_t i = 0; i < comparison->layout->setting_count; i++)
            for (size_t rank = 0; comparison->by >> i & 1 && comparison->preferred[rank]; rank++)
                if (!strcmp(case_setting(next, i), comparison->preferred[rank]))
                    score += rank < comparison->named ? MOST_SETTINGS : 1;
        score = 4 * score + 2 * !next->caveats[CAVEAT_BOUND] +
                case_has_default_parameters(comparison->layout, next);
        if (score > best_score) {
            best_score = score;
            best = next;
        }
    }
    return best;
}

static void add_pair(struct comparison *comparison, const struct result_case *base,
                     const struct result_case *other)
{
    comparison->pairs = grown(comparison->pairs, comparison->pair_count, sizeof(struct pair));
    comparison->pairs[comparison->pair_count++] = (struct pair){.base = base, .other = other};
}

static void pair_with(struct comparison *comparison, const struct result_case *base,
                      struct span group)
{
    for (size_t i = 0; i < group.count; i++)
        if (group.cases[i] != base)
            add_pair(comparison, base, group.cases[i]);
}

static bool has_none_of(const struct result_case *measured, const struct order *order, size_t set)
{
    for (size_t i = 0; i < order->setting_count; i++)
        if (order->sets[set] >> i & 1 && *case_setting(measured, i))
            return false;
    return true;
}

/* Other libraries' pools have no policy, capacity or other lane settings, so they join the group of
 * each. */
static void pair_within(struct comparison *comparison)
{
    const struct layout *layout = comparison->layout;
    setting_set optional = layout->listed & ~comparison->by;
    for (size_t i = 0; i < layout->setting_count; i++)
        if (is_listed("policy capacity max_wait_ms", layout->settings[i]))
            optional |= setting_bit(i) & ~comparison->by;
    struct order order = {layout->setting_count,
                          {~(optional | comparison->by), optional, comparison->by}};
    for (struct span rest = sorted(comparison->first, &order); rest.count;) {
        struct span family = next_group(&rest, &order, 1), peers = {NULL, 0};
        if (has_none_of(family.cases[0], &order, 1) &&
            !has_none_of(family.cases[family.count - 1], &order, 1))
            peers = next_group(&family, &order, 2);
        while (family.count && comparison->pair_count <= MOST_PAIRS) {
            struct span group = next_group(&family, &order, 2);
            const struct result_case *base =
                baseline(comparison, baseline(comparison, NULL, group), peers);
            add_pair(comparison, base, base);
            pair_with(comparison, base, group);
            pair_with(comparison, base, peers);
        }
    }
}

static void pair_across(struct comparison *comparison, setting_set by)
{
    struct order order = {comparison->layout->setting_count, {~by, by, 0}};
    struct span rest[2] = {sorted(comparison->first, &order), sorted(comparison->second, &order)};
    comparison->unpaired[0] = rest[0].count;
    comparison->unpaired[1] = rest[1].count;
    while (rest[0].count && rest[1].count) {
        int side = compare_cases(rest[0].cases[0], rest[1].cases[0], &order, 1);
        if (side != 0) {
            next_group(&rest[side > 0], &order, 1);
            continue;
        }
        struct span bases = next_group(&rest[0], &order, 1);
        struct span others = next_group(&rest[1], &order, 1);
        pair_with(comparison, baseline(comparison, NULL, bases), others);
        comparison->unpaired[0] -= bases.count;
        comparison->unpaired[1] -= others.count;
    }
}

static setting_set differences(const struct layout *layout, const struct result_case *a,
                               const struct result_case *b)
{
    setting_set differ = 0;
    for (size_t i = 0; i < layout->setting_count; i++)
        differ |= (setting_set)(strcmp(case_setting(a, i), case_setting(b, i)) != 0) << i;
    return differ;
}

/* A parameter that has one value for each backend adds nothing to the backend's name. */
static setting_set varying_parameters(const struct comparison *comparison)
{
    const struct layout *layout = comparison->layout;
    struct span all = {must(calloc(2 * comparison->pair_count + 1, sizeof(struct result_case *))),
                       0};
    for (size_t i = 0; i < comparison->pair_count; i++) {
        all.cases[all.count++] = (struct result_case *)comparison->pairs[i].base;
        all.cases[all.count++] = (struct result_case *)comparison->pairs[i].other;
    }
    struct order order = {layout->setting_count, {layout->backends, 0, 0}};
    qsort_r(all.cases, all.count, sizeof(struct result_case *), in_order, &order);
    setting_set varying = 0;
    for (size_t i = 1; i < all.count; i++)
        if (!compare_cases(all.cases[i - 1], all.cases[i], &order, 1))
            varying |= differences(layout, all.cases[i - 1], all.cases[i]);
    free(all.cases);
    return varying & layout->parameters;
}

/* A peer's lack of a lane's settings needs no column for each. */
static setting_set varying_where_given(const struct comparison *comparison)
{
    const char *seen[MOST_SETTINGS] = {0};
    setting_set varying = 0;
    for (size_t at = 0; at < 2 * comparison->pair_count; at++)
        for (size_t i = 0; i < comparison->layout->setting_count; i++) {
            const struct pair *pair = &comparison->pairs[at / 2];
            const char *value = case_setting(at % 2 ? pair->other : pair->base, i);
            varying |= *value && seen[i] && strcmp(seen[i], value) != 0 ? setting_bit(i) : 0;
            seen[i] = *value ? value : seen[i];
        }
    return varying;
}

setting_set comparison_varying(const struct comparison *comparison)
{
    setting_set varying = 0;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        varying |= differences(comparison->layout, comparison->pairs[0].base, pair->base) |
                   differences(comparison->layout, pair->base, pair->other);
    }
    varying &= ~comparison->layout->listed | varying_where_given(comparison);
    setting_set parameters = varying & comparison->layout->parameters;
    return (varying & ~parameters) | (parameters ? varying_parameters(comparison) : 0);
}

static bool refuse_files(const struct comparison *comparison, lw_error *error)
{
    const struct result_case *a = comparison->first->cases[0], *b = comparison->second->cases[0];
    setting_set differ = differences(comparison->layout, a, b) & ~comparison->by;
    char labels[2][120];
    case_label(comparison->layout, a, differ, labels[0], sizeof labels[0]);
    case_label(comparison->layout, b, differ, labels[1], sizeof labels[1]);
    return failure(error,
                   "no case is in both files: %s has \"%s\" where %s has \"%s\"; "
                   "name the settings that may differ with --by",
                   comparison->first->name, labels[0], comparison->second->name, labels[1]);
}

/* Failing equals, the files may be two runs with different --set, or of different backends. A
 * setting that one file knows nothing of, as an older one would not, is never held against a pair.
 */
static void pair_files(struct comparison *comparison)
{
    const struct layout *layout = comparison->layout;
    setting_set unknown = (layout->listed | layout->parameters) &
                          ~(comparison->first->filled & comparison->second->filled);
    const setting_set attempts[] = {0, layout->listed | layout->parameters, comparison->by};
    if (comparison->by_given)
        pair_across(comparison, comparison->by | unknown);
    for (size_t i = 0; !comparison->by_given && !comparison->pair_count && i < COUNT_OF(attempts);
         i++)
        pair_across(comparison, attempts[i] | unknown);
}

bool comparison_pair(struct comparison *comparison, lw_error *error)
{
    (comparison->second ? pair_files : pair_within)(comparison);
    if (comparison->second && !comparison->pair_count)
        return refuse_files(comparison, error);
    if (comparison->pair_count > MOST_PAIRS)
        return failure(error, "more than %d pairs to compare; split the file", MOST_PAIRS);
    comparison_split_by_distance(comparison);
    return true;
}
