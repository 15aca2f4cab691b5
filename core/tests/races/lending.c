/* What a flat_map lends, while some of its inner work has yet to stop. */
#include "support.h"

static struct rig rig;
static struct gate gate;

static lw_later *race_two_borrowers(void *value, void *arg)
{
    (void)value;
    lw_later *slow = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    EVENTUALLY(count_of(&gate.arrived));
    lw_later *both[] = {slow, lw_settled(give(arg))};
    return lw_any(both, COUNT_OF(both));
}

TEST(a_flat_maps_argument_cannot_be_taken_as_its_value_while_inner_work_runs)
{
    rig = open_rig(1, 4, LW_REJECT);
    struct probe lent = {0};
    lw_later *winner =
        lw_flat_map(lw_settled(give(NULL)), NULL, race_two_borrowers, &lent, probe_free);
    assert_ptr_equal(result_of(winner).value, &lent);
    lw_result taken;
    assert_false(lw_take(winner, &taken));

    gate_open(&gate);
    wait_until_idle(rig.lane);
    assert_true(lw_take(winner, &taken));
    lw_unref(winner);
    assert_true(untouched(&lent));
    taken.free_value(taken.value);
    assert_spent(&lent, 0);
    close_runtime(rig.runtime, LW_OK);
}
