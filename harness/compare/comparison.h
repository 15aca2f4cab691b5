/* Which cases are set against which, and what the statistics say of each pair. */
#ifndef HARNESS_COMPARE_COMPARISON_H
#define HARNESS_COMPARE_COMPARISON_H

#include "compare/cases.h"

#define FALSE_DISCOVERY_RATE 0.05
#define MOST_PAIRS 1000000

/* Two cases, at one distance between cores. */
struct pair {
    const struct result_case *base, *other; /* the same case, for a baseline's own line */
    struct distance distance;
    bool is_minor; /* the two have more trials in common at another distance */
    bool is_apart; /* they have none in common at any */
};

struct comparison {
    const struct layout *layout;
    struct results *first, *second; /* second is NULL for a comparison within one file */
    setting_set by;                 /* the settings in which a pair may differ */
    bool by_given;
    /* Values that make a case the baseline, ending with NULL. The first `named` count for more. */
    const char *preferred[MOST_SETTINGS];
    size_t named;
    double noise; /* a smaller relative difference is never clear */
    double drift; /* between runs, for the intervals */

    /* From comparison_pair, in order of their settings. */
    struct pair *pairs;
    size_t pair_count;
    size_t unpaired[2]; /* cases of each file that the other has no match for */

    /* From comparison_test. */
    double *p_values; /* for each series of each pair; NAN where there is nothing to test */
    size_t test_count;
    double cutoff;
};

/* Sorts the cases and pairs them. Within a file, each is paired with the baseline of those that
 * differ from it only in `by`. Across two, each is paired with its equal; but if `by` was given or
 * none has an equal, with such a baseline from the first file. */
bool comparison_pair(struct comparison *comparison, lw_error *error);

/* For comparison_pair: replaces each pair by one for each distance at which both sides ran. */
void comparison_split_by_distance(struct comparison *comparison);

/* Tests every figure of every pair, as one family. */
void comparison_test(struct comparison *comparison);

void comparison_free(struct comparison *comparison);

/* The settings that are needed to tell the cases apart. */
setting_set comparison_varying(const struct comparison *comparison);

enum verdict {
    VERDICT_NONE, /* a baseline, or a figure that one side lacks */
    VERDICT_UNCLEAR,
    VERDICT_UNPROVEN, /* the samples do not overlap, but are too small for that to count */
    VERDICT_APART,    /* the two never ran at the same distance */
    VERDICT_BETTER,
    VERDICT_WORSE
};

struct finding {
    enum verdict verdict;
    struct estimate ratio; /* other over base, with its interval for a second run */
    double p;
    double worse_by; /* relative to the base; negative if better */
};

struct finding comparison_finding(const struct comparison *comparison, size_t pair, size_t series);

/* The median of one side of a pair, with its interval for a second run. */
struct estimate comparison_median(const struct comparison *comparison, const struct pair *pair,
                                  const struct result_case *side, size_t series);

#endif
