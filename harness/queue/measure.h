/* One trial of a bare queue. */
#ifndef HARNESS_QUEUE_MEASURE_H
#define HARNESS_QUEUE_MEASURE_H

#include "frame/sweep.h"

#include <laneway/backend.h>

/* What the case's queue is made for, but for its parameters. */
lw_queue_setup queue_setup_of(const struct row *row);

bool queue_measure(struct row *row, const struct arguments *arguments, lw_error *error);

#endif
