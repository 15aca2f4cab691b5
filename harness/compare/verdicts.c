#include "compare/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The two samples of a figure, with the memory behind them. */
struct sides {
    struct sample base, other;
    double *values[2];
};

static struct sides sides_of(const struct pair *pair, size_t series)
{
    struct sides sides;
    sides.base = case_sample(pair->base, series, pair->distance, &sides.values[0]);
    sides.other = case_sample(pair->other, series, pair->distance, &sides.values[1]);
    return sides;
}

static void sides_free(struct sides *sides)
{
    free(sides->values[0]);
    free(sides->values[1]);
}

void comparison_test(struct comparison *comparison)
{
    size_t width = comparison->layout->series_count;
    size_t slots = comparison->pair_count * width, count = 0;
    double *family = must(calloc(slots, sizeof *family));
    comparison->p_values = must(calloc(slots, sizeof *family));
    for (size_t slot = 0; slot < slots; slot++) {
        const struct pair *pair = &comparison->pairs[slot / width];
        comparison->p_values[slot] = NAN;
        if (slot % width < SERIES_FIGURES || pair->base == pair->other || pair->is_apart)
            continue;
        struct sides sides = sides_of(pair, slot % width);
        if (sides.base.count && sides.other.count)
            family[count++] = comparison->p_values[slot] =
                stats_mann_whitney(sides.base, sides.other);
        sides_free(&sides);
    }
    comparison->test_count = count;
    comparison->cutoff = stats_discovery_cutoff(stats_sample(family, count), FALSE_DISCOVERY_RATE);
    free(family);
}

static bool more_is_better(const char *figure)
{
    return strstr(figure, "_per_s") || strstr(figure, "completed") ||
           !strcmp(figure, "slowest_share");
}

static bool is_below(struct sample a, struct sample b)
{
    return a.values[a.count - 1] < b.values[0];
}

struct finding comparison_finding(const struct comparison *comparison, size_t pair, size_t series)
{
    const struct layout *layout = comparison->layout;
    struct finding finding = {comparison->pairs[pair].is_apart ? VERDICT_APART : VERDICT_NONE,
                              {NAN, NAN, NAN},
                              comparison->p_values[pair * layout->series_count + series],
                              NAN};
    if (isnan(finding.p))
        return finding;
    struct sides sides = sides_of(&comparison->pairs[pair], series);
    struct estimate ratio = stats_ratio(sides.other, sides.base);
    finding.ratio = stats_second_run(ratio, comparison->drift);
    finding.worse_by =
        more_is_better(layout->series[series]) ? 1 - finding.ratio.value : finding.ratio.value - 1;
    bool beyond_noise = fabs(finding.worse_by) > comparison->noise;
    bool significant = finding.p <= comparison->cutoff;
    finding.verdict = VERDICT_UNCLEAR;
    /* With ties, the test and its interval can disagree; a clear difference needs both. */
    if (beyond_noise && significant && (ratio.low > 1 || ratio.high < 1))
        finding.verdict = finding.worse_by > 0 ? VERDICT_WORSE : VERDICT_BETTER;
    else if (beyond_noise &&
             (is_below(sides.base, sides.other) || is_below(sides.other, sides.base)))
        finding.verdict = VERDICT_UNPROVEN;
    sides_free(&sides);
    return finding;
}

struct estimate comparison_median(const struct comparison *comparison, const struct pair *pair,
                                  const struct result_case *side, size_t series)
{
    double *values;
    struct estimate median = stats_median(case_sample(side, series, pair->distance, &values));
    free(values);
    return stats_second_run(median, comparison->drift);
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->pairs);
    free(comparison->p_values);
}
