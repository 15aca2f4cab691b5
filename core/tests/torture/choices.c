/* The random choices that several actors make. */
#include "torture.h"

uint32_t roll(struct actor *actor, uint32_t sides)
{
    return random_below(&actor->random, sides);
}

lw_priority any_priority(struct actor *actor)
{
    return (lw_priority)(LW_IDLE + (int)roll(actor, LW_PRIORITY_COUNT));
}

lw_lane *any_lane(struct actor *actor)
{
    return roll(actor, 8) ? this_round.chained[roll(actor, 2)] : this_round.main;
}

lw_lane *any_strand(struct actor *actor)
{
    lw_lane *strand = lw_strand_new(any_lane(actor), 1 + roll(actor, 3));
    assert_non_null(strand);
    return strand;
}

bool disturb_sometimes(struct actor *actor, lw_later *later)
{
    uint32_t kind = roll(actor, 10);
    if (kind == 0) {
        lw_spin(roll(actor, 100000));
        lw_cancel(later);
    } else if (kind == 1) {
        lw_unref(lw_timeout(lw_ref(later), roll(actor, 500000)));
    }
    return kind <= 1;
}
