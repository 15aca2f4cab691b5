/* Tickables, against removal, shutdown and the sleep of the simulation thread. */
#include "rig.h"

#include <laneway/tickable.h>

static LW_ATOMIC(uint32_t) off_ticks;
static struct probe *neighbour; /* another tickable's, which shutdown must not free under a tick */
static bool farewell;           /* written before a removal, and read as the argument is freed */

static void touch(void *arg)
{
    struct probe *probe = arg;
    read_value(probe);
    if (neighbour) {
        dawdle();
        EXPECT(neighbour->frees == 0);
    }
    probe->made = true;
}

static void touch_and_count(lw_scatter *pool, void *probe)
{
    (void)pool;
    touch(probe);
    count_up(&off_ticks);
}

static void free_after_farewell(void *probe)
{
    EXPECT(farewell);
    probe_free(probe);
}

static lw_tickable *add(struct probe *probe, bool with_off_tick)
{
    lw_tickable *tickable = NULL;
    EXPECT(lw_tickable_add(rig.runtime, touch, with_off_tick ? touch_and_count : NULL, probe,
                           probe_free, &tickable) == LW_OK);
    return tickable;
}

static void tick_a_few_times(void)
{
    for (unsigned ticks = 1 + model_choose(4); ticks > 0; ticks--) {
        (void)lw_tick(rig.runtime);
        dawdle();
    }
}

static struct probe *removed_probe;

static void *remove_and_look(void *tickable)
{
    dawdle();
    farewell = true;
    lw_later *removal = lw_tickable_remove(tickable);
    lw_result result;
    if (lw_poll(removal, &result) || maybe())
        EXPECT(result_of(removal).error || removed_probe->frees == 1);
    lw_unref(removal);
    return NULL;
}

CHECK(a_removal_settles_after_the_last_tick_and_the_free)
{
    open_rig((struct shape){0});
    removed_probe = new_probe();
    lw_tickable *tickable = NULL;
    EXPECT(lw_tickable_add(rig.runtime, touch, model_choose(4) ? NULL : touch_and_count,
                           removed_probe, free_after_farewell, &tickable) == LW_OK);
    pthread_t remover = start(remove_and_look, tickable);
    tick_a_few_times();
    join(remover);
    close_rig();
}

CHECK(an_off_tick_runs_with_no_further_tick)
{
    open_rig((struct shape){0});
    for (uint32_t round = 1; round <= 2; round++) {
        lw_tickable *tickable = add(new_probe(), true);
        dawdle();
        EXPECT(lw_tick(rig.runtime) == LW_OK);
        wait_for(&off_ticks, round);
        lw_unref(lw_tickable_remove(tickable));
    }
    dawdle();
    close_rig();
}

static void *shut_down(void *probe)
{
    dawdle();
    EXPECT(lw_shutdown(rig.runtime) == LW_OK);
    EXPECT(((struct probe *)probe)->frees == 1);
    return NULL;
}

static void *just_remove(void *tickable)
{
    dawdle();
    lw_unref(lw_tickable_remove(tickable));
    return NULL;
}

CHECK(a_shutdown_returns_after_the_last_tick_and_the_free)
{
    open_rig((struct shape){0});
    struct probe *probe = new_probe();
    lw_tickable *tickable = add(probe, model_choose(4) == 0);
    neighbour = new_probe();
    (void)add(neighbour, false);
    pthread_t other = start(shut_down, probe);
    if (maybe())
        tick_a_few_times();
    else
        just_remove(tickable);
    join(other);
    close_rig();
}
