/* What a trace says. */
#include "reading.h"

#include <stdlib.h>
#include <string.h>

static lw_later *submit_as(const char *label, lw_lane *lane, lw_task_fn run, void *arg)
{
    use_label(label, 0);
    lw_later *later = lw_submit(lane, LW_NORMAL, run, arg, NULL);
    use_label(NULL, 0);
    return later;
}

PAIR_TEST(each_post_is_one_event_with_its_function_lane_and_priority)
{
    static const char *const names[] = {"CRITICAL", "HIGH", "NORMAL", "LOW", "IDLE"};
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    for (lw_priority priority = LW_IDLE; priority <= LW_CRITICAL; priority++)
        assert_ok(lw_post(rig.lane, priority, do_nothing, NULL, NULL));
    advance_clock(LW_SECONDS(3));
    gate_open(&gate);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);

    assert_int_equal(count_events(trace, "task", NULL), COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        yajl_val event = nth_event(trace, "X", "do_nothing", i);
        assert_string_equal(text_of(event, "priority"), names[i]);
        assert_string_equal(text_of(event, "lane"), "work");
        assert_true(flag_of(event, "begins_job"));
        assert_true(number_of(event, "wait_us") >= 2.9e6);
        assert_true(number_of(event, "wait_us") <= number_of(event, "ts"));
    }
    yajl_val name = the_event(trace, "M", "thread_name");
    assert_true(number_of(name, "tid") == number_of(nth_event(trace, "X", NULL, 0), "tid"));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(no_task_is_sampled_away_after_or_during_a_burst)
{
    enum { TASKS = 3000, BATCH = 100 };
    static void *const args[BATCH];
    struct rig rig = open_rig(1, 4096, LW_BLOCK);
    for (size_t i = 0; i < 20000; i += BATCH)
        assert_ok(lw_post_batch(rig.lane, LW_NORMAL, do_nothing, args, BATCH, NULL, NULL));
    wait_until_idle(rig.lane);
    FILE *file = start_trace(rig.runtime);
    for (size_t i = 0; i < TASKS; i += BATCH)
        assert_ok(lw_post_batch(rig.lane, LW_HIGH, do_nothing, args, BATCH, NULL, NULL));
    for (size_t i = 0; i < TASKS; i++)
        assert_ok(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL));
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", "do_nothing"), 2 * TASKS);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static bool lies_within(yajl_val point, yajl_val task)
{
    double since = number_of(point, "ts") - number_of(task, "ts");
    return number_of(point, "tid") == number_of(task, "tid") && since >= 0 &&
           since <= number_of(task, "dur") + 0.0005;
}

TEST(arrows_follow_a_chain_from_lane_to_lane)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    struct gate gate = {0};
    lw_later *chain =
        lw_map(lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL), rig.other, add, NULL, NULL);
    gate_open(&gate);
    assert_ok(finish(chain));
    yajl_val trace = stop_trace(rig.runtime, file);
    yajl_val from = the_event(trace, "s", NULL);
    yajl_val to = the_event(trace, "f", NULL);
    assert_true(number_of(from, "id") == number_of(to, "id"));
    assert_true(lies_within(from, the_event(trace, "task", "gate_task")));
    assert_true(lies_within(to, the_event(trace, "task", "add")));
    assert_false(flag_of(the_event(trace, "task", "add"), "begins_job"));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static void *post_nothing(void *lane)
{
    assert_ok(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL));
    return NULL;
}

TEST(no_arrow_starts_at_the_task_that_made_room_for_a_blocked_post)
{
    struct rig rig = open_rig(1, 1, LW_BLOCK);
    FILE *file = start_trace(rig.runtime);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    (void)post_nothing(rig.lane);
    pthread_t producer = start_thread(post_nothing, rig.lane);
    EVENTUALLY(metrics_of(rig.lane).blocked == 1);
    gate_open(&gate);
    (void)join_thread(producer);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", "do_nothing"), 2);
    assert_int_equal(count_events(trace, "flow", NULL), 0);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(refusals_drops_and_evictions_are_events)
{
    static const struct {
        lw_policy policy;
        const char *kind, *priority;
    } cases[] = {{LW_REJECT, "refused", "HIGH"},
                 {LW_DROP_NEWEST, "dropped", "HIGH"},
                 {LW_DROP_LOWEST, "dropped", "LOW"}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const char *label = i % 2 ? "request" : NULL;
        struct rig rig = open_rig(1, 1, cases[i / 2].policy);
        struct gate gate = {0};
        hold_workers(rig.lane, &gate, 1);
        FILE *file = start_trace(rig.runtime);
        use_label(label, 0);
        assert_ok(lw_post(rig.lane, LW_LOW, do_nothing, NULL, NULL));
        assert_status(lw_post(rig.lane, LW_HIGH, do_nothing, NULL, NULL),
                      i / 2 ? LW_OK : LW_REJECTED);
        use_label(NULL, 0);
        gate_open(&gate);
        wait_until_idle(rig.lane);
        yajl_val trace = stop_trace(rig.runtime, file);
        yajl_val event = the_event(trace, cases[i / 2].kind, label ? label : "do_nothing");
        assert_string_equal(text_of(event, "priority"), cases[i / 2].priority);
        assert_int_equal(count_events(trace, "task", NULL), 1);
        yajl_tree_free(trace);
        close_runtime(rig.runtime, LW_OK);
    }
}

static lw_result take_hours(void *hours)
{
    advance_clock(HOURS(as_number(hours)));
    return lw_ok(NULL, NULL);
}

TEST(a_task_that_is_shed_is_an_event)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gates[2] = {0};
    hold_workers(rig.lane, &gates[0], 1);
    lw_later *lesson =
        lw_timeout(submit_as(NULL, rig.lane, take_hours, as_pointer(80)), HOURS(900));
    gate_open(&gates[0]);
    assert_ok(finish(lesson));

    hold_workers(rig.lane, &gates[1], 1);
    FILE *file = start_trace(rig.runtime);
    lw_later *hopeless = lw_timeout(submit_as("hopeless", rig.lane, take_hours, NULL), HOURS(1));
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    gate_open(&gates[1]);
    assert_status(finish(hopeless), LW_TIMED_OUT);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_true(flag_of(the_event(trace, "shed", "hopeless"), "begins_job"));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static lw_later *stage_as(const char *label, lw_lane *lane)
{
    use_label(label, 0);
    lw_later *later = lw_map(lw_settled(lw_ok(NULL, NULL)), lane, add, NULL, NULL);
    use_label(NULL, 0);
    return later;
}

/* The worker is still held when the trace ends, so nothing has been taken from the queue. */
PAIR_TEST(a_task_that_times_out_or_is_cancelled_while_it_waits_is_one_event)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_later *earlier = submit_as("earlier", rig.lane, give, NULL);
    FILE *file = start_trace(rig.runtime);
    lw_later *late = lw_timeout(submit_as("late", rig.lane, give, NULL), HOURS(2));
    static const char *const labels[] = {"queued", "strand's first", "strand's next", "stage",
                                         "listed"};
    lw_later *laters[] = {submit_as(labels[0], rig.lane, give, NULL), NULL, NULL, NULL, NULL};
    laters[1] = submit_as(labels[1], strand, give, NULL);
    laters[2] = submit_as(labels[2], strand, give, NULL);
    laters[3] = stage_as(labels[3], rig.lane);
    while (metrics_of(rig.lane).depth < 8)
        lw_unref(stage_as(NULL, rig.lane));
    laters[4] = stage_as(labels[4], rig.lane);
    advance_clock(HOURS(1));
    for (size_t i = COUNT_OF(laters); i--; lw_unref(laters[i]))
        assert_true(lw_cancel(laters[i]));
    assert_true(lw_cancel(earlier));
    lw_unref(earlier);
    advance_clock(HOURS(2));
    assert_status(finish(late), LW_TIMED_OUT);
    flush_timers(rig.other);
    yajl_val trace = stop_trace(rig.runtime, file);

    assert_int_equal(count_events(trace, "cancelled", NULL), COUNT_OF(labels) + 1);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        yajl_val event = the_event(trace, "cancelled", labels[i]);
        assert_string_equal(text_of(event, "lane"), "work");
        assert_int_equal(flag_of(event, "begins_job"), i < 3);
        assert_in_range((uint64_t)(number_of(event, "wait_us") / 1e6), 3500, 3700);
    }
    double deadline_s = number_of(the_event(trace, "cancelled", "late"), "deadline_us") / 1e6;
    assert_in_range((uint64_t)deadline_s, 7100, 7300);
    yajl_tree_free(trace);
    gate_open(&gate);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

static void ignore(lw_result result, void *arg)
{
    (void)result, (void)arg;
}

static void submit_and_cancel(unsigned index, void *lane)
{
    for (int i = 0; i < 1000; i++) {
        lw_later *later = lw_submit(lane, LW_IDLE + i % 3, give, NULL, NULL);
        if (index)
            later = lw_map(later, lane, add, NULL, NULL);
        if (i % 2)
            (void)lw_cancel(later);
        lw_finally(later, NULL, ignore, NULL, NULL);
    }
}

PAIR_TEST(every_task_that_is_offered_is_one_event_however_it_ends)
{
    struct rig rig = open_rig(2, 8, LW_DROP_LOWEST);
    FILE *file = start_trace(rig.runtime);
    race(3, submit_and_cancel, rig.lane);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    lw_lane_metrics metrics = metrics_of(rig.lane);
    assert_int_equal(count_events(trace, "cancelled", NULL), metrics.cancelled);
    assert_int_equal(count_events(trace, "dropped", NULL), metrics.dropped);
    assert_int_equal(count_events(trace, "refused", NULL), metrics.rejected);
    assert_int_equal(count_events(trace, "task", "give") + count_events(trace, "task", "add"),
                     metrics.completed);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_task_that_runs_has_a_deadline_that_was_set_after_its_start)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    struct gate gate = {0};
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL);
    EVENTUALLY(count_of(&gate.arrived));
    later = lw_timeout(later, HOURS(2));
    advance_clock(HOURS(3));
    assert_status(finish(later), LW_TIMED_OUT);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    double deadline_s = number_of(the_event(trace, "task", "gate_task"), "deadline_us") / 1e6;
    assert_in_range((uint64_t)deadline_s, 7100, 7300);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_stage_that_a_removed_lane_refuses_is_an_event)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    reload_runtime(rig.runtime, make_config("lanes: {work: {threads: 1}}"));
    EVENTUALLY(finish(stage_as(NULL, rig.other)) == LW_CLOSED);
    FILE *file = start_trace(rig.runtime);
    assert_status(finish(stage_as("stage", rig.other)), LW_CLOSED);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_true(number_of(the_event(trace, "refused", "stage"), "error") == LW_CLOSED);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_task_that_its_caller_runs_is_marked)
{
    struct rig rig = open_rig(1, 1, LW_CALLER_RUNS);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    FILE *file = start_trace(rig.runtime);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    assert_int_equal(finish(lw_submit(rig.lane, LW_NORMAL, fail_with, as_pointer(7), NULL)), 7);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_true(flag_of(the_event(trace, "task", "do_nothing"), "on_caller"));
    assert_true(flag_of(the_event(trace, "task", "fail_with"), "on_caller"));
    assert_true(number_of(the_event(trace, "task", "fail_with"), "error") == 7);
    assert_string_equal(text_of(the_event(trace, "running", "gate_pass"), "lane"), "work");
    yajl_tree_free(trace);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result post_two_members(void *group)
{
    assert_ok(lw_group_post(group, give, NULL, NULL));
    assert_ok(lw_group_post(group, give, NULL, NULL));
    return lw_ok(NULL, NULL);
}

static lw_result post_two_and_cancel(void *group)
{
    lw_result result = post_two_members(group);
    lw_group_cancel(group);
    return result;
}

TEST(the_members_that_a_cancelled_group_skips_are_events)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, post_two_and_cancel, group, NULL));
    assert_ok(lw_group_post(group, fail_with, NULL, NULL));
    gate_open(&gate);
    assert_status(finish(lw_group_close(group)), LW_CANCELLED);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "cancelled", "give"), 2);
    assert_true(flag_of(nth_event(trace, "cancelled", "give", 0), "member"));
    assert_true(flag_of(the_event(trace, "cancelled", "fail_with"), "begins_job"));
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result count_down(void *left)
{
    return lw_ok(as_pointer((*(uintptr_t *)left)--), NULL);
}

TEST(strands_groups_and_pipelines_have_an_event_for_each_function_that_runs)
{
    struct rig rig = open_rig(2, 256, LW_BLOCK);
    FILE *file = start_trace(rig.runtime);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    for (int i = 0; i < 100; i++) {
        assert_ok(lw_post(strand, LW_NORMAL, do_nothing, NULL, NULL));
        if (i % 25 == 0)
            wait_until_idle(rig.lane);
    }
    lw_strand_close(strand);

    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, post_two_members, group, NULL));
    assert_ok(finish(lw_group_close(group)));

    uintptr_t left = 10;
    const lw_stage stages[] = {{rig.lane, add, false}, {NULL, add, true}, {rig.other, add, true}};
    assert_ok(finish(lw_pipeline(rig.lane, count_down, stages, 3, 4, &left, NULL)));
    wait_until_idle(rig.lane);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", "do_nothing"), 100);
    assert_int_equal(count_events(trace, "task", "give"), 2);
    assert_true(flag_of(nth_event(trace, "task", "give", 0), "member"));
    assert_int_equal(count_events(trace, "task", "add"), 30);
    assert_int_equal(count_events(trace, "task", NULL), 100 + 3 + 30 + 11);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result nap(void *arg)
{
    sleep_for(LW_MS(20));
    return lw_ok(arg, NULL);
}

TEST(a_task_that_sleeps_says_how_little_cpu_it_used)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    /* The first is measured from an earlier reading, since its function is not known to be long. */
    assert_ok(finish(submit_as(NULL, rig.lane, give, NULL)));
    for (int i = 0; i < 2; i++) {
        sleep_for(LW_US(100));
        assert_ok(finish(submit_as("nap", rig.lane, nap, NULL)));
    }
    yajl_val trace = stop_trace(rig.runtime, file);
    for (size_t i = 0; i < 2; i++) {
        yajl_val event = nth_event(trace, "task", "nap", i);
        assert_true(number_of(event, "dur") - number_of(event, "cpu_us") >= 10000);
        assert_false(flag_of(event, "preempted"));
    }
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(any_label_stays_text)
{
    static const char *const labels[][2] = {
        {"\"},{\"ph\":\"X\"}\\", NULL},
        {"a\nb\t\x1b[2J\x7f\xe2\x80\xa8", NULL},
        {"%s%n </script> =1+1 \xf0\x9f\x9a\x80", NULL},
        {"\xff\xc0\xaf cut \xe2\x82",
         "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd cut \xef\xbf\xbd\xef\xbf\xbd"},
        {"\xed\xa0\x80", "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd"},
        {"0123456789012345678901234567890123456789012345678901234567890\xe2\x82\xac",
         "0123456789012345678901234567890123456789012345678901234567890"},
        {"", "give"}};
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        use_label(labels[i][0], UINT64_MAX);
        assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    }
    use_label(NULL, 0);
    yajl_val trace = stop_trace(rig.runtime, file);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        yajl_val event = the_event(trace, "task", labels[i][1] ? labels[i][1] : labels[i][0]);
        assert_string_equal(text_of(event, "id"), "18446744073709551615");
        assert_string_equal(text_of(event, "function"), "give");
    }
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(depth_is_a_counter)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    FILE *file = start_trace(rig.runtime);
    for (int i = 0; i < 5; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    yajl_val trace = stop_trace(rig.runtime, file);
    size_t last = count_events(trace, "C", "work") - 1;
    assert_true(number_of(nth_event(trace, "C", "work", last), "depth") == 5);
    assert_true(number_of(the_event(trace, "C", "other"), "depth") == 0);
    yajl_tree_free(trace);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}
