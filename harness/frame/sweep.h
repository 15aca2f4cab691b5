/* A sweep measures each case of an experiment several times: a process for each trial, and one
 * repetition of every case, in a seeded order, before the next of any. */
#ifndef HARNESS_SWEEP_H
#define HARNESS_SWEEP_H

#include "frame/options.h"
#include "frame/row.h"
#include "frame/table.h"
#include "stats/distance.h"

enum plan { PLAN_RUN, PLAN_SKIP, PLAN_REFUSE };

/* A column of the summary: the median over repetitions. A list of these ends with {0}. */
struct shown {
    const char *column, *heading;
    enum unit unit;
};

struct experiment {
    const char *kind; /* the CSV's column of that name */

    /* The columns that identify a case, among them "cores". Each starts with a value of the option
     * of the same name ("_" for "-", perhaps with "_ns" added), if that has one. The cases are the
     * product of those lists. Where "neighbour" is among them and is "busy", one runs beside the
     * trial. */
    const char *settings;
    /* The other columns that prepare and measure fill. */
    const char *figures;
    const struct shown *shown;

    /* Optional, before any trial: completes a case's settings, skips it, or refuses the command
     * line. The reason for a skip is shown if no case is left. It may set "oversubscribed" to 1,
     * and "expected_ns" to lengthen the default time limit. Cases that come out the same run once.
     */
    enum plan (*prepare)(struct row *row, const struct arguments *arguments, lw_error *error);

    /* In the trial's process, confined to its cores: warms up for argument_number(arguments,
     * "warmup") nanoseconds, measures, and adds the figures to row. "seed" and "rep" are set. */
    bool (*measure)(struct row *row, const struct arguments *arguments, lw_error *error);
};

/* --cores, --reps, --retries, --warmup, --time-limit, --seed, --csv and --overwrite. A command's
 * own option of the same name takes the place of one of these. */
extern const struct option_spec sweep_options[];

struct sweep_case {
    struct row row;
    const struct arguments *arguments;
    struct row *trials; /* those that have figures */
    size_t trial_count, disturbed_count;
    bool
        has_distance; /* between cores; a case on one core has none, and counts at every distance */
    const char *failure; /* NULL, or how a trial ended badly; the case is then not run again */
};

struct sweep {
    const struct experiment *experiment;
    struct sweep_case *cases;
    size_t case_count;
    char *columns;       /* of its file */
    char *known_columns; /* of its rows */
};

/* Finds the cases that arguments describe, which must outlive the sweep. */
bool sweep_plan(struct sweep *sweep, const struct arguments *arguments, lw_error *error);

/* Runs the trials, and reports their failures. */
enum exit_status sweep_run(struct sweep *sweep, const struct arguments *arguments);

/* Runs one repetition of each sweep before the next of any, so that the trials of each are spread
 * over the whole time. Each has arguments of its own; one with fewer --reps sits rounds out. */
enum exit_status sweeps_run(struct sweep *sweeps, const struct arguments *arguments, size_t count);

/* Whether any trial has ended, well or badly. */
bool sweep_has_results(const struct sweep *sweep);

/* The settings that all cases share, then a line for each case. */
void sweep_print(const struct sweep *sweep);

/* The distances between cores at which its trials ran. */
struct distances sweep_distances(const struct sweep *sweep);

/* A figure over the case's trials at that distance. Disturbed trials count only in a case that has
 * no others. The caller frees *values, which the sample is a view of. */
struct sample sweep_sample(const struct sweep_case *measured, const char *column,
                           struct distance distance, double **values);

/* The median of that sample, or of the one at any distance; NAN if it is empty. */
double sweep_median_at(const struct sweep_case *measured, const char *column,
                       struct distance distance);
double sweep_median(const struct sweep_case *measured, const char *column);

/* How many trials that sample could hold. */
size_t sweep_trials_at(const struct sweep_case *measured, struct distance distance);

/* Whether every trial of the case was disturbed. */
bool sweep_is_disturbed(const struct sweep_case *measured);

/* Adds the words for its caveats (caveats.h) to a list, but for being oversubscribed. */
void sweep_caveats(const struct sweep_case *measured, char *list, size_t size);

/* The settings that tell a case from the others, or else those that all share, as "setting value,
 * ...". */
void sweep_label(const struct sweep *sweep, const struct row *row, bool varying, char *label,
                 size_t size);

void sweep_free(struct sweep *sweep);

#endif
