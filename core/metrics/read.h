/* What the Prometheus text needs beyond the public metrics. */
#ifndef LW_METRICS_READ_H
#define LW_METRICS_READ_H

#include <laneway/lane.h>
#include <laneway/metrics.h>

/* A lane proper's waits or run times since the last reset, in lw_ticks. Not after a fork. */
void lw_lane_read_histogram(lw_lane *lane, bool of_waits, lw_histogram *out);

/* The value that stands for all those in a bucket. */
double lw_histogram_middle(size_t bucket);

#endif
