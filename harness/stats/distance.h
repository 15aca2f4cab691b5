/* The distance between cores: how long a cache line takes from one to the other and back. A virtual
 * machine's cores move between a few distances, and a figure can change threefold with them, so
 * only trials at the same distance are set against each other. */
#ifndef HARNESS_DISTANCE_H
#define HARNESS_DISTANCE_H

#include "stats.h"

#include <math.h>
#include <stdbool.h>

/* Round trips within this factor count as one distance. Cores that stay put vary by up to about 2,
 * and those that stop sharing a cache by 4 or more. */
#define SAME_DISTANCE 2.2
#define MOST_DISTANCES 8

/* Round trips, in nanoseconds. */
struct distance {
    double least, most, median;
};

#define ANY_DISTANCE ((struct distance){0, INFINITY, NAN})

struct distances {
    struct distance at[MOST_DISTANCES]; /* nearest first */
    size_t count;                       /* at least 1 */
};

/* Groups round trips, the commonest first. Strays beyond MOST_DISTANCES groups belong to none. With
 * no round trips, the one group is ANY_DISTANCE. */
struct distances distances_among(struct sample round_trips);

/* Only ANY_DISTANCE holds a round trip that is not known (NAN). */
static inline bool distance_holds(struct distance distance, double round_trip)
{
    return isnan(distance.median) || (round_trip >= distance.least && round_trip <= distance.most);
}

#endif
