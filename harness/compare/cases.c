#include "compare/cases.h"
#include "frame/plugins.h"

#include <laneway/registry.h>

#include <stdlib.h>
#include <string.h>

void case_label(const struct layout *layout, const struct result_case *measured,
                setting_set settings, char *label, size_t size)
{
    *label = '\0';
    for (size_t i = 0; i < layout->setting_count; i++)
        if (settings & setting_bit(i) && *case_setting(measured, i))
            add_to_list(label, size, ", ", "%s %s", layout->settings[i], case_setting(measured, i));
}

/* Counts them, and copies them too if values is not NULL. */
static size_t collect(const struct result_case *measured, size_t series, struct distance distance,
                      double *values)
{
    size_t count = 0;
    for (size_t i = 0; i < measured->trial_count; i++) {
        const double *trial = measured->trials + i * measured->series_count;
        if (isnan(trial[series]) ||
            (measured->has_distance && !distance_holds(distance, trial[SERIES_DISTANCE])) ||
            (trial[SERIES_DISTURBED] > 0 && !measured->caveats[CAVEAT_DISTURBED]))
            continue;
        if (values)
            values[count] = trial[series];
        count++;
    }
    return count;
}

struct sample case_sample(const struct result_case *measured, size_t series,
                          struct distance distance, double **values)
{
    *values = must(calloc(measured->trial_count + 1, sizeof **values));
    return stats_sample(*values, collect(measured, series, distance, *values));
}

double case_median(const struct result_case *measured, size_t series, struct distance distance)
{
    double *values;
    double median = stats_median(case_sample(measured, series, distance, &values)).value;
    free(values);
    return median;
}

size_t case_count(const struct result_case *measured, size_t series, struct distance distance)
{
    return collect(measured, series, distance, NULL);
}

size_t case_trials(const struct result_case *measured, struct distance distance)
{
    return case_count(measured, SERIES_DISTURBED, distance);
}

static const char *named_setting(const struct layout *layout, const struct result_case *measured,
                                 const char *column)
{
    size_t at = layout_setting(layout, column);
    return at < layout->setting_count ? case_setting(measured, at) : "";
}

bool case_is_users(const struct layout *layout, const struct result_case *measured)
{
    if (!*measured->plugin)
        return false;
    const char *queue = named_setting(layout, measured, "queue");
    const char *pool = named_setting(layout, measured, "pool");
    return (*queue && !lw_queue_find(queue, NULL) && !peer_package("queues", queue)) ||
           (*pool && !lw_pool_find(pool, NULL) && !peer_package("pools", pool));
}

bool case_has_default_parameters(const struct layout *layout, const struct result_case *measured)
{
    const lw_queue_backend *queue =
        layout->parameters ? lw_queue_find(named_setting(layout, measured, "queue"), NULL) : NULL;
    for (const lw_queue_parameter *next = queue ? queue->parameters : NULL; next && next->name;
         next++) {
        char column[2 * COLUMN_NAME_SIZE];
        (void)snprintf(column, sizeof column, PARAMETER_PREFIX "%s", next->name);
        const char *value = named_setting(layout, measured, column);
        if (*value && strtoull(value, NULL, 10) != next->fallback)
            return false;
    }
    return true;
}

static size_t collect_round_trips(const struct results *results, double *values)
{
    size_t count = 0;
    for (size_t i = 0; results && i < results->case_count; i++)
        count += collect(results->cases[i], SERIES_DISTANCE, ANY_DISTANCE,
                         values ? values + count : NULL);
    return count;
}

struct distances results_distances(const struct results *first, const struct results *second)
{
    size_t count = collect_round_trips(first, NULL) + collect_round_trips(second, NULL);
    double *values = must(calloc(count + 1, sizeof *values));
    collect_round_trips(second, values + collect_round_trips(first, values));
    struct distances distances = distances_among(stats_sample(values, count));
    free(values);
    return distances;
}
