#include "distance.h"

/* The longest run of values that lie within SAME_DISTANCE and in no group yet. It never spans a
 * group, which would then have been longer. */
static struct sample commonest_left(struct sample all, const struct distances *found)
{
    struct sample best = {0};
    for (size_t from = 0, to = 0; to < all.count; to++) {
        for (size_t i = 0; i < found->count; i++)
            if (distance_holds(found->at[i], all.values[to]))
                from = to + 1;
        while (from < to && all.values[to] > SAME_DISTANCE * all.values[from])
            from++;
        if (to + 1 - from > best.count)
            best = (struct sample){all.values + from, to + 1 - from};
    }
    return best;
}

struct distances distances_among(struct sample round_trips)
{
    if (!round_trips.count)
        return (struct distances){{ANY_DISTANCE}, 1};
    struct distances found = {0};
    for (struct sample group;
         found.count < MOST_DISTANCES && (group = commonest_left(round_trips, &found)).count;) {
        size_t place = found.count++;
        for (; place && found.at[place - 1].least > group.values[0]; place--)
            found.at[place] = found.at[place - 1];
        found.at[place] = (struct distance){group.values[0], group.values[group.count - 1],
                                            stats_median(group).value};
    }
    return found;
}
