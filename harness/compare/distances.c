/* Pairs at one distance between cores. */
#include "compare/comparison.h"

#include <stdlib.h>

/* A distance with fewer trials than this on a side is shown only if there is no better. */
#define FEWEST_TRIALS 3

/* Where one pair of cases is shown: a bit for each distance, or none for ANY_DISTANCE. */
struct showing {
    unsigned distances;
    size_t best;
    bool is_apart;
};

static struct showing showing_of(const struct pair *pair, const struct distances *all)
{
    struct showing showing = {0};
    if (!case_count(pair->base, SERIES_DISTANCE, ANY_DISTANCE) &&
        !case_count(pair->other, SERIES_DISTANCE, ANY_DISTANCE))
        return showing;
    size_t most = 0;
    for (size_t i = 0; i < all->count; i++) {
        size_t base = case_trials(pair->base, all->at[i]);
        size_t other = case_trials(pair->other, all->at[i]);
        size_t common = base < other ? base : other;
        showing.distances |= (unsigned)(common >= FEWEST_TRIALS) << i;
        if (common > most) {
            most = common;
            showing.best = i;
        }
    }
    showing.distances |= (unsigned)(most > 0) << showing.best;
    showing.is_apart = !most && pair->base->trial_count && pair->other->trial_count;
    return showing;
}

static void keep(struct comparison *comparison, struct pair pair)
{
    comparison->pairs = grown(comparison->pairs, comparison->pair_count, sizeof pair);
    comparison->pairs[comparison->pair_count++] = pair;
}

/* A group is a baseline's own line and the pairs after it, or one pair from two files. It is
 * repeated for each distance, and followed by its pairs that have none. */
static void split_group(struct comparison *comparison, const struct pair *group, size_t count,
                        const struct distances *all)
{
    struct showing *showings = must(calloc(count, sizeof *showings));
    unsigned of_others = 0;
    for (size_t i = 0; i < count; i++) {
        showings[i] = showing_of(&group[i], all);
        of_others |= i ? showings[i].distances : 0;
    }
    if (of_others && showings[0].distances)
        showings[0].distances = of_others;
    if (!showings[0].distances)
        keep(comparison, (struct pair){group->base, group->other, ANY_DISTANCE,
                                       .is_apart = showings[0].is_apart});
    for (size_t at = 0; at < all->count; at++)
        for (size_t i = 0; i < count; i++)
            if (showings[i].distances >> at & 1)
                keep(comparison, (struct pair){group[i].base, group[i].other, all->at[at],
                                               .is_minor = at != showings[i].best});
    for (size_t i = 1; i < count; i++)
        if (!showings[i].distances)
            keep(comparison, (struct pair){group[i].base, group[i].other, ANY_DISTANCE,
                                           .is_apart = showings[i].is_apart});
    free(showings);
}

void comparison_split_by_distance(struct comparison *comparison)
{
    struct distances all = results_distances(comparison->first, comparison->second);
    struct pair *whole = comparison->pairs;
    size_t count = comparison->pair_count;
    comparison->pairs = NULL;
    comparison->pair_count = 0;
    for (size_t from = 0, to; from < count; from = to) {
        to = from + 1;
        while (!comparison->second && to < count && whole[to].base != whole[to].other)
            to++;
        split_group(comparison, whole + from, to - from, &all);
    }
    free(whole);
}
