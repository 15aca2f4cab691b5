/* Statistics for repetitions of a measurement. They work on ranks, because timings are skewed and
 * often have two modes. Any thread; nothing here blocks or fails. */
#ifndef HARNESS_STATS_H
#define HARNESS_STATS_H

#include <stddef.h>

/* Finite values, none negative, in ascending order. They stay the caller's. */
struct sample {
    const double *values;
    size_t count;
};

/* An estimate and its 95% confidence interval. The bounds are NAN when there are too few values
 * for that confidence, and so is the estimate when there are none. */
struct estimate {
    double value, low, high;
};

/* Sorts values in place, and returns a view of them. */
struct sample stats_sample(double *values, size_t count);

/* The median, between the order statistics that the sign test allows. Bounds need six values. */
struct estimate stats_median(struct sample sample);

/* The median of a over the median of b, where 0 / 0 is 1. The interval holds the estimate and each
 * factor that b could be scaled by without the Mann-Whitney test telling it from a. Bounds need
 * four values on each side, or three and five. */
struct estimate stats_ratio(struct sample a, struct sample b);

/* Widens a confidence interval to where a second run's estimate should fall, about nine times in
 * ten. That run has as much error of its own, and the machine drifts between runs, by up to the
 * share `drift` of the estimate. */
struct estimate stats_second_run(struct estimate estimate, double drift);

/* The drift to allow for, unless the user knows better. */
#define USUAL_DRIFT 0.05

/* The two-sided p-value of the Mann-Whitney test; 1 if a sample is empty. Exact, ties included, up
 * to 400 pairs (20 values a side); beyond that, the normal approximation corrected for ties. */
double stats_mann_whitney(struct sample a, struct sample b);

/* The least p-value that samples of these sizes can give, however far apart they are. */
double stats_least_p(size_t a_count, size_t b_count);

/* The Benjamini-Hochberg cutoff for a family of p-values: of those at or below it, at most the
 * share `rate` are expected to be false findings. If nothing really differs, the chance that any is
 * at or below it is at most `rate`. */
double stats_discovery_cutoff(struct sample p_values, double rate);

#endif
