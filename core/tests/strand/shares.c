/* What counts against a strand's share, who gets a place in it, and what it gives up. */
#include "slow.h"

static size_t submit_chains_until_refused(lw_lane *strand, lw_lane *next)
{
    size_t taken = 0;
    for (lw_later *later; lw_try_submit(strand, LW_NORMAL, give, NULL, NULL, &later) == LW_OK;
         taken++) {
        lw_unref(lw_map(later, next, add, NULL, NULL));
        wait_until_idle(strand);
    }
    return taken;
}

/* A strand of "other", whose jobs go on to "work", which is held and has room for one. */
static lw_lane *open_pressed(struct slow *slow, size_t capacity)
{
    lw_config *config = rig_config(1, 1, LW_REJECT);
    set_config(config, "lanes.other.queue-capacity", "16");
    set_config(config, "lanes.other.backpressure", "BLOCK");
    set_config(config, "lanes.other.block-ms", "forever");
    *slow = (struct slow){.rig = open_rig_with(config)};
    slow->strand = lw_strand_new(slow->rig.other, 1);
    assert_ok(lw_strand_set_capacity(slow->strand, capacity));
    return slow->strand;
}

TEST(stages_that_wait_for_another_lane_fill_their_own_strand_and_no_other)
{
    static const size_t shares[][2] = {{3, 3}, {0, 8}};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        struct slow slow;
        lw_lane *flooder = open_pressed(&slow, shares[i][0]);
        hold_workers(slow.rig.lane, &slow.gate, 1);
        assert_int_equal(submit_chains_until_refused(flooder, slow.rig.lane), 1 + shares[i][1]);
        lw_lane *quiet = lw_strand_new(slow.rig.other, 1);
        assert_ok(finish(lw_submit(quiet, LW_NORMAL, give, NULL, NULL)));
        lw_strand_close(quiet);

        lw_later *room = lw_lane_has_room(flooder);
        pthread_t producer = start_thread(post_to_slow, &slow);
        EVENTUALLY(metrics_of(slow.rig.other).blocked == 1);
        assert_false(lw_poll(room, NULL));
        gate_open(&slow.gate);
        assert_ok(finish(room));
        assert_ok(status_of(producer));
        close_slow(&slow);
    }
}

TEST(a_strand_may_be_closed_while_its_jobs_wait_elsewhere)
{
    struct slow slow;
    lw_lane *child = lw_strand_new(open_pressed(&slow, 2), 1);
    hold_workers(slow.rig.lane, &slow.gate, 1);
    assert_int_equal(submit_chains_until_refused(child, slow.rig.lane), 3);
    lw_strand_close(child);
    close_slow(&slow);
}

static lw_result post_once_pressed(void *arg)
{
    struct slow *slow = arg;
    gate_pass(&slow->gate);
    return (lw_result){.error = (int)as_number(post_to_slow(slow))};
}

TEST(a_worker_may_not_wait_for_a_strand_that_only_it_can_relieve)
{
    struct slow slow;
    lw_lane *strand = open_pressed(&slow, 2);
    lw_later *poster = lw_submit(slow.rig.lane, LW_NORMAL, post_once_pressed, &slow, NULL);
    EVENTUALLY(count_of(&slow.gate.arrived));
    assert_int_equal(submit_chains_until_refused(strand, slow.rig.lane), 3);
    gate_open(&slow.gate);
    assert_status(finish(poster), LW_WOULD_DEADLOCK);
    close_slow(&slow);
}

TEST(the_callback_of_a_job_evicted_from_a_strand_presses_on_nothing)
{
    struct slow slow;
    struct gate gate = {0};
    struct probe answer = {0};
    open_slow(&slow, open_rig(1, 8, LW_DROP_LOWEST));
    hold_workers(slow.rig.other, &gate, 1);
    assert_ok(lw_strand_set_capacity(slow.strand, 1));
    lw_finally(lw_submit(slow.strand, LW_LOW, give, NULL, NULL), slow.rig.other, probe_done,
               &answer, probe_free);
    assert_ok(post_probe(slow.strand, LW_HIGH, &slow.probe));
    assert_int_equal(metrics_of(slow.rig.other).depth, 0);
    assert_int_equal(metrics_of(slow.rig.other).waiting, 1);
    gate_open(&gate);
    assert_spent(&answer, 1);
    assert_status(answer.error, LW_CANCELLED);
    close_slow(&slow);
}

TEST(a_strand_at_its_share_evicts_the_oldest_of_its_lowest_tasks)
{
    static const lw_priority priorities[] = {LW_NORMAL, LW_LOW, LW_LOW};
    struct slow slow;
    struct probe probes[3] = {0}, elsewhere = {0};
    open_slow(&slow, open_rig(1, 16, LW_DROP_LOWEST));
    assert_ok(post_probe(slow.rig.lane, LW_IDLE, &elsewhere));
    assert_ok(lw_strand_set_capacity(slow.strand, 3));
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_ok(post_probe(slow.strand, priorities[i], &probes[i]));
    assert_status(post_probe(slow.strand, LW_LOW, &slow.probe), LW_REJECTED);
    assert_ok(post_probe(slow.strand, LW_HIGH, &slow.probe));
    assert_spent(&probes[1], 0);
    assert_int_equal(metrics_of(slow.rig.lane).waiting, 3);
    close_slow(&slow);
    assert_spent(&probes[0], 1);
    assert_spent(&probes[2], 1);
    assert_spent(&elsewhere, 1);
    assert_true(slow.probe.order > probes[2].order);
}

TEST(a_full_lane_evicts_a_lower_task_that_waits_in_a_strand)
{
    struct slow slow;
    struct probe low = {0}, stage = {0};
    open_slow(&slow, open_rig(1, 4, LW_DROP_LOWEST));
    lw_unref(lw_map(lw_settled(give(NULL)), slow.strand, probe_map, &stage, probe_free));
    assert_ok(post_probe(slow.strand, LW_LOW, &low));
    fill_up(slow.rig.lane, LW_HIGH);
    assert_ok(post_probe(slow.rig.lane, LW_CRITICAL, &slow.probe));
    assert_spent(&low, 0);
    assert_int_equal(metrics_of(slow.rig.lane).dropped, 1);
    assert_status(lw_post(slow.rig.lane, LW_HIGH, do_nothing, NULL, NULL), LW_REJECTED);
    close_slow(&slow);
    assert_spent(&stage, 1);
    assert_spent(&slow.probe, 1);
}

struct sender {
    lw_lane *strand;
    lw_priority priority;
    struct probe probe;
    counter parks;
};

static void *send_probe(void *arg)
{
    struct sender *sender = arg;
    count_parks(&sender->parks);
    return as_pointer((uintptr_t)post_probe(sender->strand, sender->priority, &sender->probe));
}

TEST(producers_get_a_strands_places_one_by_one_by_priority_and_arrival)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 16, LW_BLOCK));
    assert_ok(lw_strand_set_capacity(slow.strand, 1));
    fill_up(slow.strand, LW_NORMAL);
    struct sender senders[] = {{.strand = slow.strand, .priority = LW_NORMAL},
                               {.strand = slow.strand, .priority = LW_NORMAL},
                               {.strand = slow.strand, .priority = LW_HIGH}};
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) {
        threads[i] = start_thread(send_probe, &senders[i]);
        EVENTUALLY(count_of(&senders[i].parks));
    }
    static const size_t served[] = {2, 0, 1};
    for (size_t i = 0; i < 3; i++) {
        assert_ok(lw_strand_set_capacity(slow.strand, 2 + i));
        assert_ok(status_of(threads[served[i]]));
        assert_int_equal(metrics_of(slow.rig.lane).blocked, 2 - i);
        assert_int_equal(count_of(&senders[served[i]].parks), 1);
    }
    close_slow(&slow);
}

TEST(a_stuck_strands_watcher_hears_when_other_work_leaves_the_lane)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 8, LW_REJECT));
    lw_later *others[4];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = lw_submit(slow.rig.lane, LW_NORMAL, give, NULL, NULL);
    fill_up(slow.strand, LW_NORMAL);
    lw_later *room = lw_lane_has_room(slow.strand);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_int_equal(lw_poll(room, NULL), i >= 2);
        assert_true(lw_cancel(others[i]));
        lw_unref(others[i]);
    }
    assert_ok(error_now(room));
    close_slow(&slow);
}

TEST(a_stuck_strands_watcher_hears_that_its_lane_has_closed)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 4, LW_REJECT));
    fill_up(slow.strand, LW_NORMAL);
    lw_later *room = lw_lane_has_room(slow.strand);
    remove_work_lane(slow.rig);
    assert_status(error_now(room), LW_CLOSED);
    close_slow(&slow);
}

TEST(a_strands_capacity_bounds_the_strands_on_it)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 64, LW_BLOCK));
    assert_ok(lw_strand_set_capacity(slow.strand, 3));
    lw_lane *children[] = {lw_strand_new(slow.strand, 1), lw_strand_new(slow.strand, 1)};
    fill_up(children[0], LW_NORMAL);
    fill_up(children[1], LW_NORMAL);
    assert_int_equal(metrics_of(slow.rig.lane).waiting, 3);

    lw_later *unwanted = lw_lane_has_room(children[1]), *room = lw_lane_has_room(children[1]);
    struct sender sender = {.strand = children[1]};
    pthread_t producer = start_thread(send_probe, &sender);
    EVENTUALLY(count_of(&sender.parks));
    assert_true(lw_cancel(unwanted));
    lw_unref(unwanted);
    assert_false(lw_poll(room, NULL));
    gate_open(&slow.gate);
    assert_ok(finish(room));
    assert_ok(status_of(producer));
    lw_strand_close(children[0]);
    lw_strand_close(children[1]);
    close_slow(&slow);
}

TEST(a_cancelled_low_task_does_not_hold_back_its_strands_next)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct gate gate = {0};
    struct probe next = {0}, rival = {0};
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    hold_workers(rig.lane, &gate, 1);
    lw_later *low = lw_submit(strand, LW_IDLE, give, NULL, NULL);
    assert_ok(post_probe(strand, LW_HIGH, &next));
    assert_ok(post_probe(rig.lane, LW_NORMAL, &rival));
    lw_strand_close(strand);
    assert_true(lw_cancel(low));
    lw_unref(low);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    assert_true(next.order < rival.order);
}

TEST(the_wait_metric_includes_the_time_in_a_strand)
{
    struct slow slow;
    open_slow(&slow, open_rig(1, 8, LW_REJECT));
    assert_ok(post_probe(slow.strand, LW_NORMAL, &slow.probe));
    advance_clock(HOURS(1));
    gate_open(&slow.gate);
    wait_until_idle(slow.rig.lane);
    assert_true(metrics_of(slow.rig.lane).wait.max_ns > HOURS(1) / 2);
    close_slow(&slow);
}
