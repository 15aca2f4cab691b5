/* A result file, with its rows gathered into cases: the trials of one set of settings. This is the
 * one reader: the scripts get its cases through `harness cases`. */
#ifndef HARNESS_COMPARE_RESULTS_H
#define HARNESS_COMPARE_RESULTS_H

#include "frame/caveats.h"
#include "frame/report.h"
#include "frame/row.h"
#include "stats/distance.h"

#include <stdio.h>

#define MOST_SETTINGS 64
#define MOST_FIGURES 40
#define MOST_CASES_IN_FILE 250000
#define MOST_SETTING_BYTES 2048 /* in one row */

#define PARAMETER_PREFIX "param_"

/* A bit for each of the layout's settings. */
typedef uint64_t setting_set;

static inline setting_set setting_bit(size_t setting)
{
    return (setting_set)1 << setting % MOST_SETTINGS;
}

/* What is kept of each trial: these, and then the figures that were asked for. */
enum series {
    SERIES_DISTANCE,
    SERIES_LOSS,
    SERIES_TAIL,
    SERIES_SHARE,
    SERIES_REP,
    SERIES_DISTURBED,
    SERIES_FIGURES
};

/* The columns to read. */
struct layout {
    /* Given: the figures to read, as a list of columns; NULL for the usual ones of the kind. */
    const char *figures;
    bool figures_may_lack; /* a file need not have them all */
    /* Given: the settings of a kind of result, as a list of columns; NULL for an unknown kind. */
    const char *(*settings_of)(const char *kind);
    bool splits_machines; /* "machine" is a setting too */

    char kind[COLUMN_NAME_SIZE];
    char settings[MOST_SETTINGS][COLUMN_NAME_SIZE];
    size_t setting_count;
    setting_set backends;   /* queue, pool and loop */
    setting_set parameters; /* of a backend, each in a column of its own */
    setting_set listed;     /* a lane's others, listed as NAME=VALUE in the column "settings" */
    char series[SERIES_FIGURES + MOST_FIGURES][COLUMN_NAME_SIZE];
    size_t series_count;
};

struct result_case {
    double *trials; /* series_count values for each; NAN where there is none */
    size_t trial_count, series_count;
    size_t disturbed_count;
    size_t failures;   /* trials that did not end well */
    char failure[16];  /* how the last of them ended */
    char plugin[20];   /* the start of its plugin's hash */
    bool has_distance; /* between cores, as it would not on one */
    bool caveats[CAVEAT_COUNT];
    uint16_t starts[MOST_SETTINGS]; /* of each setting's value, in text */
    size_t text_size;
    char *text;
};

enum { FACT_COUNT = 5 };
extern const char *const fact_columns[FACT_COUNT]; /* those that describe the machine and build */

struct results {
    const char *name;
    struct result_case **cases; /* in the order of the file */
    size_t case_count;
    setting_set filled; /* the settings that any case has */
    /* NULL, or a setting that the file has no column for, if rows may have differed in it. */
    const char *absent;
    bool mixes_plugins; /* a case has rows from two builds of its plugin */
    /* For each fact, its first value and the first that differs from it; NULL for none. */
    char *facts[FACT_COUNT][2];
};

/* The first file read completes layout, and any other must be of the same kind. Call results_free
 * afterwards, whatever these return. The path "-" is standard input. */
bool results_read(struct results *results, FILE *file, const char *name, struct layout *layout,
                  lw_error *error);
bool results_load(struct results *results, const char *path, struct layout *layout,
                  lw_error *error);
void results_free(struct results *results);

/* The position of a setting, or setting_count. */
size_t layout_setting(const struct layout *layout, const char *column);

#endif
