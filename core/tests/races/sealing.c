/* Work that is still on its way in as a shutdown seals the lanes. */
#include "lane/lane.h"

#include "support.h"

static struct rig rig;
static struct gate push_gate;
static const lw_queue_backend *plain_queue;

static bool push_after_gate(void *self, const lw_entry *entry)
{
    gate_pass(&push_gate);
    return plain_queue->push(self, entry);
}

static void open_with_gated_main_lane(void)
{
    static lw_queue_backend gated;
    plain_queue = lw_queue_find("ring", NULL);
    gated = *plain_queue;
    gated.push = push_after_gate;
    lw_config *config = rig_config(1, 8, LW_REJECT);
    config->main.queue = &gated;
    rig = open_rig_with(config);
}

static void *post_to_main(void *probe)
{
    assert_ok(post_probe(rig.main, LW_NORMAL, probe));
    return NULL;
}

TEST(shutdown_does_not_lose_a_half_done_post_to_a_main_lane_that_nobody_drains)
{
    open_with_gated_main_lane();
    struct probe probe = {0};
    pthread_t producer = start_thread(post_to_main, &probe);
    EVENTUALLY(count_of(&push_gate.arrived));
    assert_status(lw_shutdown(rig.runtime), LW_TIMED_OUT);
    gate_open(&push_gate);
    join_thread(producer);
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_spent(&probe, 0);
}

/* Takes shutdown's steps by hand: it seals only after a look that found no such callbacks. */
TEST(callbacks_that_entered_just_before_the_seal_still_run)
{
    rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct probe queued = {0};
    struct probe waiting = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *source = lw_settled(lw_ok(NULL, NULL));
    lw_on_done(source, rig.lane, probe_done, &queued, probe_free);
    lw_on_done(source, rig.lane, probe_done, &waiting, probe_free);
    lw_unref(source);

    struct lw_worklist list = {0};
    lw_lane_close(rig.lane, LW_LANE_SEALED, &list);
    lw_lane_discard(rig.lane, false, &list);
    lw_worklist_run(&list);
    gate_open(&gate);
    assert_spent(&queued, 1);
    assert_spent(&waiting, 1);
    close_runtime(rig.runtime, LW_OK);
}
