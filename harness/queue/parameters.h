/* The columns that a backend brings: param_NAME for each parameter, counter_NAME for each counter.
 */
#ifndef HARNESS_QUEUE_PARAMETERS_H
#define HARNESS_QUEUE_PARAMETERS_H

#include "frame/sweep.h"

#include <laneway/backend.h>

struct column_name {
    char text[COLUMN_NAME_SIZE];
};

struct column_name counter_column(const char *name);

/* Plans base with the columns of the queues in --queue, and an axis for each --param. */
bool parameters_plan(const struct experiment *base, struct sweep *sweep,
                     const struct arguments *arguments, lw_error *error);

/* Makes a case's cells the numbers that its queue will get, and empties those that it lacks. */
bool parameters_settle(struct row *row, const struct arguments *arguments,
                       const lw_queue_backend *backend, lw_error *error);

/* From a settled case, in the backend's order. */
void parameters_read(const struct row *row, const lw_queue_backend *backend,
                     uint64_t values[LW_MOST_PARAMETERS]);

#endif
