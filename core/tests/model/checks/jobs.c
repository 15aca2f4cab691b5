/* Asynchronous loops: rounds that are cut out of their chain, and the job that they share with the
 * submits that they make. */
#include "rig.h"

static unsigned rounds_left;

static lw_later *next_round(void *value, void *unused);

static lw_later *begin_round(void)
{
    lw_lane *lane = maybe() ? rig.lane : rig.other;
    return lw_flat_map(lw_submit(lane, LW_NORMAL, give_nothing, NULL, NULL),
                       maybe() ? rig.lane : NULL, next_round, NULL, NULL);
}

static lw_later *next_round(void *value, void *unused)
{
    (void)value;
    (void)unused;
    for (unsigned submits = model_choose(3); submits > 0; submits--)
        lw_unref(submit_probe(rig.other, LW_NORMAL));
    return --rounds_left ? begin_round() : submit_probe(rig.other, LW_NORMAL);
}

static lw_later *open_loop(void)
{
    open_rig((struct shape){.threads = 1 + model_choose(2), .capacity = 1, .with_other = true});
    rounds_left = 2 + model_choose(2);
    return begin_round();
}

CHECK(a_loop_ends_with_every_submit_that_its_rounds_made)
{
    (void)finish(open_loop());
    wait_for_probes();
    close_rig();
}

/* Putting a deadline on a chain walks it, while its rounds come and go. */
CHECK(a_loop_can_be_walked_while_its_rounds_are_cut_out)
{
    lw_later *loop = open_loop();
    for (unsigned walks = 1 + model_choose(3); walks > 0; walks--) {
        dawdle();
        loop = lw_timeout(loop, LW_SECONDS(walks));
    }
    (void)finish(loop);
    close_rig();
}
