/* Tickables that come and go, and one that stays, whose work must never find it freed. */
#include "torture.h"

#include <laneway/tickable.h>

struct owner {
    struct probe probe; /* first, so that probe_free frees this */
    bool stays;
    counter inside, in_flight;
};

static void enter_owner(struct owner *owner)
{
    assert_int_equal(count_up(&owner->inside), 0);
    probe_run(owner);
}

static void leave_owner(struct owner *owner)
{
    lw_store(&owner->inside, 0, LW_RELAXED);
}

static lw_result use_owner(void *arg)
{
    lw_spin(LW_US(30));
    assert_int_equal(count_of(&((struct owner *)arg)->probe.frees), 0);
    return give(NULL);
}

static void use_owner_again(lw_result result, void *owner)
{
    (void)result;
    (void)use_owner(owner);
}

static void land(void *owner)
{
    lw_fetch_sub(&((struct owner *)owner)->in_flight, 1, LW_RELEASE);
}

static void on_tick(void *arg)
{
    struct owner *owner = arg;
    enter_owner(owner);
    if (owner->stays && count_of(&owner->in_flight) < 16) {
        lw_lane *lane = this_round.chained[count_up(&owner->in_flight) % 2];
        lw_finally(lw_submit(lane, LW_LOW, use_owner, owner, NULL), this_round.main,
                   use_owner_again, owner, land);
    }
    leave_owner(owner);
}

static void off_tick(lw_scatter *pool, void *owner)
{
    enter_owner(owner);
    sum_in_parallel(pool);
    leave_owner(owner);
}

static lw_tickable *add_owner(struct owner *owner, bool has_off_tick)
{
    lw_tickable *handle = NULL;
    lw_status status = lw_tickable_add(this_round.runtime, on_tick, has_off_tick ? off_tick : NULL,
                                       owner, probe_free, &handle);
    if (status != LW_CLOSED || !count_of(&this_round.ending))
        assert_ok(status);
    return handle;
}

void *come_and_go_as_tickables(void *arg)
{
    struct actor *actor = arg;
    struct owner resident = {.stays = true};
    bool is_resident = add_owner(&resident, false);
    while (!count_of(&this_round.ended)) {
        struct owner visitor = {0};
        lw_tickable *handle = add_owner(&visitor, roll(actor, 2));
        sleep_for(roll(actor, 5000000));
        if (!handle)
            continue;
        lw_later *removal = lw_tickable_remove(handle);
        if (finish(removal) == LW_OK)
            assert_int_equal(count_of(&visitor.probe.frees), 1);
        EVENTUALLY(count_of(&visitor.probe.frees));
        count_up(&this_round.successes[TICKABLES]);
    }
    assert_int_equal(count_of(&resident.probe.frees), is_resident);
    assert_int_equal(count_of(&resident.in_flight), 0);
    return NULL;
}
