/* A job that goes from lane to lane by posting its own function presses on where it began. */
#include "support.h"

enum { CAPACITY = 4 };

static struct rig rig;
static counter hops_made;

/* The argument is the rest of a route, which NULL ends. */
static void hop(void *arg)
{
    lw_lane **route = arg;
    if (*route)
        assert_ok(lw_post(*route, LW_NORMAL, hop, route + 1, NULL));
    count_up(&hops_made);
}

static void open_narrow_lanes(void)
{
    lw_config *config = rig_config(1, CAPACITY, LW_REJECT);
    set_config(config, "main.queue-capacity", "4");
    rig = open_rig_with(config);
    assert_ok(lw_main_bind(rig.runtime));
}

TEST(a_job_that_reposts_through_three_lanes_is_slowed_at_the_first)
{
    open_narrow_lanes();
    lw_lane *route[] = {rig.other, rig.main, NULL};
    /* The main lane's queue fills, and then its waiting list takes the first lane's room. */
    for (uint32_t jobs = 1; jobs <= 2 * CAPACITY; jobs++) {
        assert_ok(lw_post(rig.lane, LW_NORMAL, hop, route, NULL));
        EVENTUALLY(count_of(&hops_made) == 2 * jobs);
    }
    assert_status(lw_post(rig.lane, LW_NORMAL, hop, route, NULL), LW_REJECTED);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&hops_made), 3 * 2 * CAPACITY);
}

TEST(a_job_that_reposts_from_the_main_lane_is_slowed_there)
{
    open_narrow_lanes();
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_lane *route[] = {rig.lane, NULL};
    for (int jobs = 0; jobs < 2 * CAPACITY; jobs++) {
        assert_ok(lw_post(rig.main, LW_NORMAL, hop, route, NULL));
        assert_ok(lw_main_drain(rig.runtime));
    }
    assert_status(lw_post(rig.main, LW_NORMAL, hop, route, NULL), LW_REJECTED);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&hops_made), 2 * 2 * CAPACITY);
}
