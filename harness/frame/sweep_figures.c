/* A case's figures, over its trials. */
#include "frame/caveats.h"
#include "frame/sweep.h"

#include <stdlib.h>

bool sweep_is_disturbed(const struct sweep_case *measured)
{
    return measured->trial_count && measured->disturbed_count == measured->trial_count;
}

static bool counts(const struct sweep_case *measured, const struct row *trial,
                   struct distance distance)
{
    return (row_is(trial, "status", "ok") || sweep_is_disturbed(measured)) &&
           (!measured->has_distance ||
            distance_holds(distance, row_real(trial, "core_to_core_ns")));
}

size_t sweep_trials_at(const struct sweep_case *measured, struct distance distance)
{
    size_t count = 0;
    for (size_t i = 0; i < measured->trial_count; i++)
        count += counts(measured, &measured->trials[i], distance);
    return count;
}

static size_t collect(const struct sweep_case *measured, const char *column,
                      struct distance distance, double *values)
{
    size_t count = 0;
    for (size_t i = 0; i < measured->trial_count; i++) {
        const struct row *trial = &measured->trials[i];
        if (row_is_numeric(trial, column) && counts(measured, trial, distance))
            values[count++] = row_real(trial, column);
    }
    return count;
}

struct sample sweep_sample(const struct sweep_case *measured, const char *column,
                           struct distance distance, double **values)
{
    *values = must(calloc(measured->trial_count + 1, sizeof **values));
    return stats_sample(*values, collect(measured, column, distance, *values));
}

double sweep_median_at(const struct sweep_case *measured, const char *column,
                       struct distance distance)
{
    double *values;
    double median = stats_median(sweep_sample(measured, column, distance, &values)).value;
    free(values);
    return median;
}

double sweep_median(const struct sweep_case *measured, const char *column)
{
    return sweep_median_at(measured, column, ANY_DISTANCE);
}

struct distances sweep_distances(const struct sweep *sweep)
{
    size_t count = 0;
    for (size_t i = 0; i < sweep->case_count; i++)
        count += sweep->cases[i].trial_count;
    double *trips = must(calloc(count + 1, sizeof *trips));
    count = 0;
    for (size_t i = 0; i < sweep->case_count; i++)
        count += collect(&sweep->cases[i], "core_to_core_ns", ANY_DISTANCE, trips + count);
    struct distances distances = distances_among(stats_sample(trips, count));
    free(trips);
    return distances;
}

static bool has_caveat(const struct sweep_case *measured, enum caveat caveat)
{
    if (caveat == CAVEAT_DISTURBED)
        return sweep_is_disturbed(measured);
    bool counted = (int)caveat < COUNTED_CAVEATS;
    const char *column = counted ? caveat_columns[caveat] : "order";
    for (size_t i = 0; is_listed(measured->row.columns, column) && i < measured->trial_count; i++)
        if (counted ? row_count(&measured->trials[i], column) > 0
                    : caveat_of_order(row_text(&measured->trials[i], column)) == caveat)
            return true;
    return false;
}

void sweep_caveats(const struct sweep_case *measured, char *list, size_t size)
{
    for (enum caveat caveat = CAVEAT_OVERSUBSCRIBED + 1; caveat < CAVEAT_COUNT; caveat++)
        if (has_caveat(measured, caveat))
            add_to_list(list, size, ", ", "%s", caveat_words[caveat]);
}
