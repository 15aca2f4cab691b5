/* One strand that all requests pass through, under twice the load that can be served. Time passes
 * only in the tasks, which run on one worker. */
#include "support.h"

#include <stdlib.h>

enum { HOURS_IN_ALL = 800, HOURS_ALLOWED = 40 };

static struct {
    struct rig rig;
    lw_lane *strand;
    lw_later *(*request)(void);
    counter hours, successes;
} scene;

static void count_success(lw_result result, void *unused)
{
    (void)unused;
    if (!result.error)
        count_up(&scene.successes);
}

static lw_result make_requests(void *unused)
{
    for (int i = 0; i < 2; i++)
        lw_finally(lw_timeout(scene.request(), HOURS(HOURS_ALLOWED) + LW_SECONDS(1800)), NULL,
                   count_success, NULL, NULL);
    return give(unused);
}

/* From another lane, or one of them would be a re-post. */
static void let_requests_come(void *unused)
{
    assert_ok(finish(lw_submit(scene.rig.other, LW_NORMAL, make_requests, unused, NULL)));
}

/* Two requests come in that hour. */
static lw_result take_an_hour(void *unused)
{
    if (count_up(&scene.hours) >= HOURS_IN_ALL)
        return give(unused);
    advance_clock(HOURS(1));
    flush_timers(scene.rig.other);
    let_requests_come(NULL);
    return give(unused);
}

static void expect_nine_in_ten_hours_to_be_useful(lw_later *(*request)(void))
{
    scene.rig = open_rig(1, 1024, LW_REJECT);
    scene.strand = lw_strand_new(scene.rig.lane, 1);
    scene.request = request;
    assert_ok(lw_post(scene.rig.lane, LW_NORMAL, let_requests_come, NULL, NULL));
    wait_until_idle(scene.rig.lane);
    assert_true(count_of(&scene.hours) >= HOURS_IN_ALL);
    assert_in_range(count_of(&scene.successes), count_of(&scene.hours) * 9 / 10, UINT32_MAX);
    lw_strand_close(scene.strand);
    close_runtime(scene.rig.runtime, LW_OK);
}

static lw_later *long_task(void)
{
    return lw_submit(scene.rig.lane, LW_NORMAL, take_an_hour, NULL, NULL);
}

static lw_later *request_with_a_stage(void)
{
    return lw_map(long_task(), scene.strand, add, NULL, NULL);
}

TEST(an_overloaded_lane_does_not_starve_a_strand_of_stages)
{
    expect_nine_in_ten_hours_to_be_useful(request_with_a_stage);
}

static lw_result next_of_eight(void *count)
{
    return give(++*(unsigned *)count <= 8 ? count : NULL);
}

static lw_result pass_item(void *item, void *unused)
{
    (void)unused;
    return give(item);
}

static lw_later *start_pipeline(void *value, void *unused)
{
    (void)value, (void)unused;
    return lw_pipeline(scene.rig.lane, next_of_eight, &(lw_stage){scene.strand, pass_item, false},
                       1, 4, calloc(1, sizeof(unsigned)), free);
}

static lw_later *request_with_a_pipeline(void)
{
    return lw_flat_map(long_task(), scene.rig.lane, start_pipeline, NULL, NULL);
}

TEST(an_overloaded_lane_does_not_starve_a_strand_of_pipeline_items)
{
    expect_nine_in_ten_hours_to_be_useful(request_with_a_pipeline);
}

static lw_result stay_on_strand(void *value, void *gate)
{
    gate_pass(gate);
    return give(value);
}

TEST(a_shared_strand_sheds_a_stage_that_has_waited_too_long_in_it)
{
    struct rig rig = open_rig(2, 64, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    struct gate held = {0};
    lw_later *ahead = lw_map(lw_settled(give(NULL)), strand, stay_on_strand, &held, NULL);
    EVENTUALLY(count_of(&held.arrived));
    lw_later *requests[2];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        lw_later *first = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
        requests[i] = lw_timeout(lw_map(first, strand, add, NULL, NULL), HOURS(10));
        EVENTUALLY(metrics_of(rig.lane).waiting == i + 1);
    }
    struct gate wasting = {0};
    struct gate turn = {0};
    hold_workers(rig.lane, &turn, 1);
    lw_later *waste =
        lw_timeout(lw_submit(rig.lane, LW_NORMAL, gate_task, &wasting, NULL), HOURS(5));
    gate_open(&turn);
    EVENTUALLY(count_of(&wasting.arrived));
    advance_clock(HOURS(9));
    assert_status(finish(waste), LW_TIMED_OUT);
    gate_open(&held);
    assert_status(finish(requests[0]), LW_TIMED_OUT);
    assert_ok(finish(requests[1]));
    assert_int_equal(metrics_of(rig.lane).shed, 1);
    gate_open(&wasting);
    assert_ok(finish(ahead));
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}
