/* The source and each ordered stage keep plain counts, and every item is a probe. */
#include "rig.h"

enum { MOST_ITEMS = 5 };

static struct probe *items[MOST_ITEMS];
static unsigned length, pulled, seen[2];
static bool may_fail;

static lw_result pull(void *unused)
{
    if (pulled == length)
        return lw_ok(unused, NULL);
    items[pulled] = new_probe();
    return lw_ok(items[pulled++], probe_free);
}

static lw_result pass(void *item, void *unused)
{
    (void)unused;
    read_value(item);
    dawdle();
    return may_fail && model_choose(6) == 0 ? lw_fail(1, NULL) : lw_ok(item, NULL);
}

static lw_result first_in_order(void *item, void *unused)
{
    EXPECT(items[seen[0]++] == item);
    return pass(item, unused);
}

static lw_result second_in_order(void *item, void *unused)
{
    EXPECT(items[seen[1]++] == item);
    probe_run(item);
    return pass(item, unused);
}

static void check_items_freed(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < pulled; i++)
        EXPECT(items[i]->frees == 1);
}

static lw_lane *lane_for_a_stage(void)
{
    lw_lane *const lanes[] = {NULL, rig.lane, rig.lane, rig.other};
    return lanes[model_choose(4)];
}

static lw_later *start_pipeline(void)
{
    open_rig((struct shape){.threads = 2, .capacity = 2, .with_other = maybe()});
    length = 2 + model_choose(MOST_ITEMS - 1);
    lw_stage stages[] = {{lane_for_a_stage(), pass, false},
                         {lane_for_a_stage(), first_in_order, true},
                         {lane_for_a_stage(), second_in_order, true}};
    return lw_pipeline(rig.lane, pull, stages, 2 + model_choose(2), 1 + model_choose(3), NULL,
                       check_items_freed);
}

CHECK(a_pipeline_takes_every_item_through_in_order)
{
    EXPECT(finish(start_pipeline()) == LW_OK);
    EXPECT(seen[0] == length);
    close_rig();
}

CHECK(a_pipeline_that_is_cut_short_frees_its_items_and_says_so)
{
    may_fail = true;
    lw_later *later = start_pipeline();
    dawdle();
    if (maybe())
        (void)lw_cancel(later);
    else if (maybe())
        (void)lw_shutdown(rig.runtime);
    EXPECT(finish(later) != LW_OK || seen[0] == length);
    (void)lw_shutdown(rig.runtime);
    close_rig();
}
