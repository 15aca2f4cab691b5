/* What can be asked of the cases in a result file. */
#ifndef HARNESS_COMPARE_CASES_H
#define HARNESS_COMPARE_CASES_H

#include "compare/results.h"

/* "" where it does not apply. */
static inline const char *case_setting(const struct result_case *measured, size_t setting)
{
    return measured->text + measured->starts[setting];
}

/* Writes those of a case's settings as "name value, name value". */
void case_label(const struct layout *layout, const struct result_case *measured,
                setting_set settings, char *label, size_t size);

/* A series over the trials at that distance. The caller frees *values, which it is a view of. */
struct sample case_sample(const struct result_case *measured, size_t series,
                          struct distance distance, double **values);

/* The median of that sample; NAN if it is empty. */
double case_median(const struct result_case *measured, size_t series, struct distance distance);

/* How many values that sample has. */
size_t case_count(const struct result_case *measured, size_t series, struct distance distance);

/* How many trials count at that distance. */
size_t case_trials(const struct result_case *measured, struct distance distance);

/* Whether a backend of the case came from a plugin that is not a peer. */
bool case_is_users(const struct layout *layout, const struct result_case *measured);

/* Whether each parameter has the value that this build's queue of that name defaults to. */
bool case_has_default_parameters(const struct layout *layout, const struct result_case *measured);

/* The distances among the trials of one file, or of two; second may be NULL. */
struct distances results_distances(const struct results *first, const struct results *second);

#endif
