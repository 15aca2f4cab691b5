/* A worker that goes straight on from one of a strand's posts to the next. */
#include "slow.h"

enum { POSTS = 10 };

TEST(posts_that_have_started_in_a_turn_hold_no_room)
{
    for (int asks_first = 0; asks_first < 2; asks_first++) {
        struct slow slow;
        struct gate last = {0};
        open_slow(&slow, open_rig(1, POSTS + 1, LW_REJECT));
        assert_ok(lw_strand_set_capacity(slow.strand, 100));
        for (int i = 0; i < POSTS; i++)
            assert_ok(lw_post(slow.strand, LW_NORMAL, do_nothing, NULL, NULL));
        assert_ok(lw_post(slow.strand, LW_NORMAL, gate_pass, &last, NULL));
        lw_later *room = asks_first ? lw_lane_has_room(slow.rig.lane) : NULL;
        gate_open(&slow.gate);
        EVENTUALLY(count_of(&last.arrived));
        assert_ok(error_now(room ? room : lw_settled(give(NULL))));
        assert_int_equal(metrics_of(slow.rig.lane).waiting, 0);
        fill_up(slow.rig.lane, LW_NORMAL);
        assert_int_equal(metrics_of(slow.rig.lane).depth, POSTS + 1);
        gate_open(&last);
        close_slow(&slow);
    }
}

static void post_urgent_probe(void *arg)
{
    struct slow *slow = arg;
    assert_ok(post_probe(slow->rig.lane, LW_HIGH, &slow->probe));
}

static void take_an_hour(void *arg)
{
    struct slow *slow = arg;
    assert_ok(post_probe(slow->rig.lane, LW_NORMAL, &slow->probe));
    advance_clock(HOURS(1));
}

TEST(a_turn_ends_for_more_urgent_work_and_after_a_slow_post)
{
    static const lw_run_fn enders[] = {post_urgent_probe, take_an_hour};
    for (size_t i = 0; i < COUNT_OF(enders); i++) {
        struct slow slow;
        struct probe next = {0};
        open_slow(&slow, open_rig(1, 64, LW_REJECT));
        for (int j = 0; j < POSTS; j++)
            assert_ok(lw_post(slow.strand, LW_NORMAL, do_nothing, NULL, NULL));
        assert_ok(lw_post(slow.strand, LW_NORMAL, enders[i], &slow, NULL));
        assert_ok(post_probe(slow.strand, LW_NORMAL, &next));
        gate_open(&slow.gate);
        assert_spent(&next, 1);
        close_slow(&slow);
        assert_true(slow.probe.order < next.order);
    }
}

static void note_worker(void *index)
{
    *(int *)index = lw_worker_index();
    advance_clock(LW_MS(1));
}

TEST(a_lone_strand_keeps_its_worker_however_slow_its_posts)
{
    struct slow slow;
    int workers[POSTS];
    open_slow(&slow, open_rig(4, 64, LW_REJECT));
    for (int i = 0; i < POSTS; i++)
        assert_ok(lw_post(slow.strand, LW_NORMAL, note_worker, &workers[i], NULL));
    gate_open(&slow.gate);
    wait_until_idle(slow.strand);
    close_slow(&slow);
    for (int i = 1; i < POSTS; i++)
        assert_int_equal(workers[i], workers[0]);
}

static void count_one(void *count)
{
    ++*(size_t *)count;
}

TEST(a_flood_over_a_few_strands_of_a_large_lane_is_all_counted)
{
    enum { STRANDS = 3 };
    struct rig rig = open_rig(2, 1024, LW_BLOCK);
    size_t each = scaled(20000, 2000000), counts[STRANDS] = {0};
    lw_lane *strands[STRANDS];
    for (size_t i = 0; i < STRANDS; i++)
        strands[i] = lw_strand_new(rig.lane, 1);
    for (size_t i = 0; i < each * STRANDS; i++)
        assert_ok(lw_post(strands[i % STRANDS], LW_NORMAL, count_one, &counts[i % STRANDS], NULL));
    wait_until_idle(rig.lane);
    for (size_t i = 0; i < STRANDS; i++) {
        assert_int_equal(counts[i], each);
        lw_strand_close(strands[i]);
    }
    assert_int_equal(metrics_of(rig.lane).completed, each * STRANDS);
    close_runtime(rig.runtime, LW_OK);
}
