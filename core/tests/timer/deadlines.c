/* Who knows a timeout's deadline, and what a lane with a backlog does about it. */
#include "later/later.h"
#include "support.h"

/* In hours, rounded up; 0 for no deadline. */
static lw_result hours_left(void *arg)
{
    (void)arg;
    uint64_t left = lw_time_left();
    return give(as_pointer(left == LW_FOREVER ? 0 : left / HOURS(1) + 1));
}

static lw_result hours_left_in_stage(void *value, void *arg)
{
    (void)value;
    return hours_left(arg);
}

static lw_later *submit_hours_left(void *value, void *lane)
{
    (void)value;
    return lw_submit(lane, LW_NORMAL, hours_left, NULL, NULL);
}

static void note_time_left(lw_result result, void *left)
{
    (void)result;
    *(uint64_t *)left = lw_time_left();
}

TEST(a_deadline_is_known_to_just_the_work_that_its_timeout_would_cancel)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
#define TASK submit_hours_left(NULL, rig.lane)
    uint64_t left_in_callback = 0;
    lw_later *shared = TASK;
    lw_later *other_user = lw_map(lw_ref(shared), NULL, add, NULL, NULL);
    const struct {
        lw_later *chain;
        uintptr_t hours;
    } cases[] = {
        {TASK, 0},
        {lw_timeout(TASK, HOURS(3)), 3},
        {lw_timeout_at(lw_map(TASK, rig.other, add, NULL, NULL), lw_deadline(HOURS(4))), 4},
        {lw_timeout(lw_map(TASK, rig.other, hours_left_in_stage, NULL, NULL), HOURS(5)), 5},
        /* On one worker, so that the inner task cannot start before the function returns it. */
        {lw_timeout(lw_flat_map(TASK, rig.lane, submit_hours_left, rig.lane, NULL), HOURS(6)), 6},
        {lw_timeout(lw_timeout(TASK, HOURS(2)), HOURS(7)), 2},
        {lw_timeout(lw_timeout(TASK, HOURS(7)), HOURS(2)), 2},
        {lw_timeout(lw_shield(TASK), HOURS(3)), 0},
        {lw_timeout(shared, HOURS(3)), 0},
        {lw_timeout(lw_on_done(TASK, NULL, note_time_left, &left_in_callback, NULL), HOURS(3)), 3}};
#undef TASK
    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        note_for_failure("case %zu", i);
        assert_int_equal(finish_number(cases[i].chain), cases[i].hours);
    }
    assert_int_equal(finish_number(other_user), 0);
    close_runtime(rig.runtime, LW_OK);
    assert_true(left_in_callback == LW_FOREVER);
    assert_true(lw_time_left() == LW_FOREVER);
}

TEST(a_deadline_is_lifted_when_another_stage_comes_to_share_the_work)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *shared = submit_hours_left(NULL, rig.lane);
    lw_later *hurried = lw_timeout(lw_ref(shared), HOURS(3));
    lw_later *patient = lw_map(shared, NULL, add, NULL, NULL);
    gate_open(&gate);
    assert_int_equal(finish_number(patient), 0);
    assert_ok(finish(hurried));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result submit_and_let_go(void *lane)
{
    return give(submit_hours_left(NULL, lane));
}

TEST(detached_work_has_no_deadline)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *outer =
        lw_timeout(lw_submit(rig.lane, LW_NORMAL, submit_and_let_go, rig.other, NULL), HOURS(3));
    gate_open(&gate);
    assert_int_equal(finish_number(result_of(outer).value), 0);
    lw_unref(outer);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result take_hours(void *hours)
{
    advance_clock(HOURS(as_number(hours)));
    return give(NULL);
}

static lw_later *request(lw_lane *lane, uintptr_t takes, uint64_t deadline)
{
    return lw_timeout(lw_submit(lane, LW_NORMAL, take_hours, as_pointer(takes), NULL), deadline);
}

/* After this the lane expects take_hours to need more than an hour. */
static struct rig open_after_an_outage(void)
{
    struct rig rig = open_rig(1, 256, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *slow = request(rig.lane, 100, HOURS(1000));
    gate_open(&gate);
    assert_ok(finish(slow));
    wait_until_idle(rig.lane);
    return rig;
}

TEST(hopeless_work_is_shed_unrun_if_there_is_a_backlog)
{
    struct rig rig = open_after_an_outage();
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    uint64_t began = lw_now();
    lw_later *hopeless = request(rig.lane, 100, HOURS(1));
    lw_later *hopeful = request(rig.lane, 0, HOURS(1000));
    lw_later *backlog = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    gate_open(&gate);
    assert_status(finish(hopeless), LW_TIMED_OUT);
    assert_ok(finish(hopeful));
    assert_ok(finish(backlog));
    assert_true(lw_now() - began < HOURS(1));
    assert_int_equal(metrics_of(rig.lane).shed, 1);
    assert_int_equal(metrics_of(rig.lane).cancelled, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(with_no_backlog_everything_is_tried)
{
    struct rig rig = open_after_an_outage();
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *doubtful = request(rig.lane, 0, HOURS(1));
    gate_open(&gate);
    assert_ok(finish(doubtful));
    close_runtime(rig.runtime, LW_OK);
}

TEST(some_doubtful_work_is_tried_so_that_the_estimate_recovers)
{
    struct rig rig = open_after_an_outage();
    struct gate gate = {0};
    lw_later *requests[100];
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i] = request(rig.lane, 0, HOURS(1));
    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_status(finish(requests[i]), i < 15 ? LW_TIMED_OUT : LW_OK);
    close_runtime(rig.runtime, LW_OK);
}

struct traffic {
    counter allowed, worked, successes;
};

static lw_result work_when_allowed(void *value, void *arg)
{
    struct traffic *traffic = arg;
    uint32_t number = count_up(&traffic->worked);
    EVENTUALLY(count_of(&traffic->allowed) > number);
    return give(value);
}

static void count_success(lw_result result, void *traffic)
{
    if (!result.error)
        count_up(&((struct traffic *)traffic)->successes);
}

/* Each hour two requests come and one can be served. The last stage waits for a tick. */
TEST(an_overloaded_lane_in_mid_chain_leaves_time_for_the_stages_after_it)
{
    enum { STEPS = 400, HOURS_A_TICK = 4 };
    struct rig rig = open_rig(1, 1024, LW_REJECT);
    struct traffic traffic = {0};
    for (uint32_t step = 0; step < STEPS; step++) {
        for (int i = 0; i < 2; i++) {
            lw_later *chain = lw_submit(rig.other, LW_NORMAL, give, NULL, NULL);
            chain = lw_map(chain, rig.lane, work_when_allowed, &traffic, NULL);
            chain = lw_timeout(lw_map(chain, rig.main, add, NULL, NULL), HOURS(40));
            lw_finally(chain, NULL, count_success, &traffic, NULL);
        }
        EVENTUALLY(count_of(&traffic.worked) > count_of(&traffic.allowed));
        advance_clock(HOURS(1));
        flush_timers(rig.other);
        count_up(&traffic.allowed);
        EVENTUALLY(count_of(&traffic.worked) > step + 1 || !metrics_of(rig.lane).pending);
        while (step % HOURS_A_TICK == 0 && metrics_of(rig.main).depth)
            assert_ok(lw_main_drain(rig.runtime));
    }
    assert_in_range(count_of(&traffic.successes), STEPS * 8 / 10, STEPS);
    lw_store(&traffic.allowed, UINT32_MAX, LW_SEQ_CST);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result wait_for_cancel(void *gate)
{
    gate_pass(gate);
    EVENTUALLY(lw_cancelled());
    return give(NULL);
}

TEST(past_waste_is_not_held_against_a_batch_that_has_time)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate started = {.is_open = 1};
    for (uint32_t i = 0; i < 10; i++) {
        lw_later *wasted = lw_submit(rig.lane, LW_NORMAL, wait_for_cancel, &started, NULL);
        EVENTUALLY(count_of(&started.arrived) > i);
        wasted = lw_timeout(wasted, HOURS(1));
        advance_clock(HOURS(2));
        assert_status(finish(wasted), LW_TIMED_OUT);
    }
    struct gate gate = {0};
    lw_later *batch[20];
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] = request(rig.lane, 1, HOURS(25));
    gate_open(&gate);
    assert_ok(finish(lw_all(batch, COUNT_OF(batch))));
    close_runtime(rig.runtime, LW_OK);
}

/* Half way through the batch its lane counts as overloaded, with the haste still high. */
TEST(short_jobs_that_time_out_do_not_get_a_patient_batch_beside_them_shed)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate gate = {0}, started = {.is_open = 1};
    lw_later *wasted[10], *batch[20];
    hold_workers(rig.lane, &gate, 1);
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] =
            lw_timeout(lw_submit(rig.lane, LW_LOW, take_hours, as_pointer(30), NULL), HOURS(1000));
    struct gate turns[COUNT_OF(wasted)] = {0};
    for (uint32_t i = 0; i < COUNT_OF(wasted); i++) {
        wasted[i] =
            lw_timeout(lw_submit(rig.lane, LW_HIGH, wait_for_cancel, &started, NULL), HOURS(1));
        assert_ok(lw_post(rig.lane, LW_HIGH, gate_pass, &turns[i], NULL));
        gate_open(i ? &turns[i - 1] : &gate);
        EVENTUALLY(count_of(&started.arrived) > i || lw_poll(wasted[i], NULL));
        advance_clock(HOURS(1));
        assert_status(finish(wasted[i]), LW_TIMED_OUT);
        EVENTUALLY(count_of(&turns[i].arrived));
        lw_store(&started.arrived, i + 1, LW_SEQ_CST);
    }
    gate_open(&turns[COUNT_OF(turns) - 1]);
    assert_ok(finish(lw_all(batch, COUNT_OF(batch))));
    close_runtime(rig.runtime, LW_OK);
}

static lw_later *within_ten_hours(lw_lane *lane, lw_priority priority, lw_task_fn run, void *arg)
{
    return lw_timeout(lw_submit(lane, priority, run, arg, NULL), HOURS(10));
}

TEST(a_backlog_that_was_shed_does_not_end_the_overload)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate held = {0}, wasting = {0}, last = {0};
    hold_workers(rig.lane, &held, 1);
    lw_later *old = within_ten_hours(rig.lane, LW_NORMAL, give, NULL);
    lw_later *lone = within_ten_hours(rig.lane, LW_NORMAL, gate_task, &last);
    lw_later *waste = within_ten_hours(rig.lane, LW_HIGH, gate_task, &wasting);
    gate_open(&held);
    EVENTUALLY(count_of(&wasting.arrived));
    for (int i = 0; i < 20; i++)
        lw_task_note_waste(lw_later_task(waste), true);
    advance_clock(HOURS(6));
    uint64_t before = lw_now();
    gate_open(&wasting);
    EVENTUALLY(count_of(&last.arrived));
    assert_status(finish(old), LW_TIMED_OUT);

    lw_later *young = within_ten_hours(rig.lane, LW_NORMAL, give, NULL);
    lw_later *behind = within_ten_hours(rig.lane, LW_NORMAL, give, NULL);
    bool is_forgotten = lw_now() - before >= LW_SECONDS(1); /* if the machine has stalled */
    advance_clock(HOURS(1));
    gate_open(&last);
    assert_true(finish(young) == LW_TIMED_OUT || is_forgotten);
    assert_ok(finish(behind));
    assert_ok(finish(lone));
    assert_ok(finish(waste));
    close_runtime(rig.runtime, LW_OK);
}

static lw_result end_at_once(void *unused)
{
    return give(unused);
}

static lw_later *start_pipeline(void *value, void *rig_pointer)
{
    struct rig *rig = rig_pointer;
    lw_later *pipeline = lw_pipeline(rig->other, end_at_once, NULL, 0, 1, value, NULL);
    bool is_same_job = lw_task_origin_lane(lw_later_task(pipeline)) == rig->lane;
    return lw_map(pipeline, NULL, add, as_pointer(is_same_job), NULL);
}

/* So its waste, and its pressure, fall on the lane that can hold new jobs back. */
TEST(a_pipeline_that_a_flat_map_starts_is_part_of_its_job)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    lw_later *first = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    assert_int_equal(finish_number(lw_flat_map(first, rig.lane, start_pipeline, &rig, NULL)), 1);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result add_hours_left(void *arg)
{
    void **pair = arg;
    lw_later *later = submit_hours_left(NULL, pair[1]);
    pair[1] = lw_ref(later);
    return (lw_result){.error = lw_group_add(pair[0], later)};
}

TEST(a_groups_deadline_reaches_the_laters_that_are_added_before_and_after_it)
{
    struct rig rig = open_rig(1, 64, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    lw_later *before = submit_hours_left(NULL, rig.lane),
             *shared = submit_hours_left(NULL, rig.lane);
    lw_later *other_user = lw_map(lw_ref(shared), NULL, add, NULL, NULL);
    void *after[] = {group, rig.lane};
    assert_ok(lw_group_add(group, lw_ref(before)));
    assert_ok(lw_group_add(group, shared));
    assert_ok(lw_group_post(group, add_hours_left, after, NULL));
    lw_later *whole = lw_timeout(lw_group_close(group), HOURS(3));
    gate_open(&gate);
    assert_ok(finish(whole));
    assert_int_equal(finish_number(before), 3);
    assert_int_equal(finish_number(after[1]), 3);
    assert_int_equal(finish_number(other_user), 0);
    close_runtime(rig.runtime, LW_OK);
}
