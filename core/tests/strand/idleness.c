/* A post that waits in a strand holds room for a moment after it has been listed. Here its poster
 * is overtaken just then: the lane runs all that it has, and finds that room taken. */
#include "lane/head.h"
#include "scenes.h"

static const struct lw_strand_kind *real_kind;
static lw_runtime *runtime;

/* A drain that outlasts its budget may end after one task. */
static void run_both_tasks(void)
{
    assert_ok(lw_main_drain(runtime));
    assert_ok(lw_main_drain(runtime));
}

static bool queue_and_be_overtaken(lw_lane *strand, struct lw_task *box)
{
    bool is_listed = real_kind->queue(strand, box);
    lw_head_of(strand)->strand = real_kind;
    run_both_tasks();
    return is_listed;
}

static enum lw_passage pass_and_be_overtaken(lw_lane *strand, struct lw_task *task,
                                             unsigned nesting, bool takes_place)
{
    enum lw_passage passage = real_kind->pass(strand, task, nesting, takes_place);
    lw_head_of(strand)->strand = real_kind;
    run_both_tasks();
    return passage;
}

TEST(a_lane_falls_idle_though_a_poster_outlasts_its_task)
{
    for (int submits = 0; submits < 2; submits++) {
        struct rig rig = open_rig(1, 16, LW_REJECT);
        struct probe probe = {0};
        lw_lane *strand = lw_strand_new(rig.main, 1);
        assert_ok(lw_post(strand, LW_NORMAL, do_nothing, NULL, NULL));
        lw_later *idle = lw_lane_idle(rig.main);

        runtime = rig.runtime;
        real_kind = lw_lane_strand(strand);
        struct lw_strand_kind overtaken = *real_kind;
        overtaken.queue = queue_and_be_overtaken;
        overtaken.pass = pass_and_be_overtaken;
        lw_head_of(strand)->strand = &overtaken;
        if (submits)
            lw_unref(lw_submit(strand, LW_NORMAL, probe_task, &probe, probe_free));
        else
            assert_ok(post_probe(strand, LW_NORMAL, &probe));

        assert_spent(&probe, 1);
        assert_ok(error_now(idle));
        lw_strand_close(strand);
        close_runtime(rig.runtime, LW_OK);
    }
}
