/* Finding a slow task: tasks, top, and the watchdog's reports. */
#include "../command/answer.h"
#include "../watchdog/sweeps.h"

#include <laneway/registry.h>

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_CXX
extern const lw_run_fn mangled_task, coroutine_task;
#define TASK_NAME "void shop::fetch<int>(void*)"
#else
static const lw_run_fn mangled_task = gate_pass;
#define TASK_NAME "gate_pass"
#endif

static struct answer answer;

static const char *answer_to(struct rig rig, const char *line)
{
    assert_ok(ask(rig.runtime, line, LW_PERMISSION_USE, &answer));
    return answer.text;
}

static void hold_as(const char *label, lw_lane *lane, lw_run_fn run, struct gate *gate)
{
    uint32_t before = count_of(&gate->arrived);
    lw_context_swap(lw_context_new(label, 42, NULL, NULL));
    assert_ok(lw_post(lane, LW_NORMAL, run, gate, NULL));
    lw_context_unref(lw_context_swap(NULL));
    EVENTUALLY(count_of(&gate->arrived) > before);
}

TEST(tasks_lists_the_oldest_first_with_function_context_and_age)
{
    struct rig rig = open_rig(3, 16, LW_REJECT);
    assert_says(answer_to(rig, "tasks"), "no task is running");
    struct gate gate = {0};
    hold_as("GET /\"a\"\n\x1b[2J\xff", rig.lane, mangled_task, &gate);
    advance_clock(LW_SECONDS(900));
    hold_workers(rig.other, &gate, 1);
    answer_to(rig, "tasks");
    assert_int_equal(answer.lines, 2);
    assert_says(answer.text,
                " s, context \"GET /\\\"a\\\"\\u000a\\u001b[2J\xef\xbf\xbd\" (id 42): " TASK_NAME
                "\nother: thread 0");
    assert_says(answer.text, "s: gate_pass");
    assert_in_range(metrics_of(rig.lane).longest_running_ns, LW_SECONDS(890), LW_SECONDS(990));
    const char *gauge = "laneway_lane_longest_running_seconds{lane=\"work\"} ";
    assert_says(answer_to(rig, "metrics"), gauge);
    assert_in_range(strtoul(strstr(answer.text, gauge) + strlen(gauge), NULL, 10), 890, 990);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    assert_int_equal(metrics_of(rig.lane).longest_running_ns, 0);
    close_runtime(rig.runtime, LW_OK);
}

#ifdef HAVE_CXX
TEST(a_coroutine_is_named_after_its_function)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    hold_as("request", rig.lane, coroutine_task, &gate);
    assert_says(answer_to(rig, "tasks"), "(id 42): shop::serve(int)\n");
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}
#endif

TEST(a_worker_between_tasks_is_listed_only_if_it_stays_there)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    struct gate gate = {0};
    lw_context_swap(lw_context_new("request", 1, NULL, NULL));
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, &gate, gate_pass));
    lw_context_unref(lw_context_swap(NULL));
    EVENTUALLY(count_of(&gate.arrived));
    assert_says(answer_to(rig, "tasks"), "no task is running");
    advance_clock(HOURS(1));
    assert_says(answer_to(rig, "tasks"), "at least");
    assert_says(answer.text, ": do_nothing");
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_lane_shows_its_configured_threads_after_shutdown)
{
    struct rig rig = open_rig(3, 16, LW_REJECT);
    assert_ok(lw_shutdown(rig.runtime));
    assert_says(answer_to(rig, "lane work"), "threads 3,");
    close_runtime(rig.runtime, LW_OK);
}

lw_result gate_stage(void *value, void *gate);
lw_result gate_stage(void *value, void *gate)
{
    gate_pass(gate);
    return lw_ok(value, NULL);
}

static lw_result pull_until_open(void *gate)
{
    return lw_ok(count_of(&((struct gate *)gate)->is_open) ? NULL : gate, NULL);
}

static lw_group *group;

static lw_result post_gate_member(void *gate)
{
    lw_context_swap(lw_context_new("member", 2, NULL, NULL));
    assert_ok(lw_group_post(group, gate_task, gate, NULL));
    lw_context_unref(lw_context_swap(NULL));
    return lw_ok(NULL, NULL);
}

TEST(tasks_names_stages_without_a_lane_members_and_posts_to_strands)
{
    struct rig rig = open_rig(4, 16, LW_REJECT);
    struct gate first = {0};
    struct gate gate = {0};
    lw_later *source = lw_submit(rig.lane, LW_NORMAL, gate_task, &first, NULL);
    lw_context_swap(lw_context_new("stage", 1, NULL, NULL));
    lw_unref(lw_map(source, NULL, gate_stage, &gate, NULL));
    lw_context_unref(lw_context_swap(lw_context_new("item", 3, NULL, NULL)));
    lw_later *pipeline = lw_pipeline(rig.lane, pull_until_open,
                                     &(lw_stage){NULL, gate_stage, false}, 1, 1, &gate, NULL);
    lw_context_unref(lw_context_swap(NULL));
    gate_open(&first);
    group = lw_group_new(rig.lane, LW_NORMAL);
    assert_ok(lw_group_post(group, post_gate_member, &gate, NULL));
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    assert_ok(lw_post(strand, LW_NORMAL, gate_pass, &gate, NULL));
    EVENTUALLY(count_of(&gate.arrived) == 4);
    assert_says(answer_to(rig, "tasks"), "context \"stage\" (id 1): gate_stage");
    assert_says(answer.text, "context \"member\" (id 2): gate_task");
    assert_says(answer.text, "context \"item\" (id 3): gate_stage");
    assert_says(answer.text, "s: gate_pass");
    gate_open(&gate);
    assert_ok(finish(pipeline));
    assert_ok(finish(lw_group_close(group)));
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

lw_result take_hours(void *hours);
lw_result take_hours(void *hours)
{
    advance_clock(HOURS(as_number(hours)));
    return lw_ok(NULL, NULL);
}

static void spend(struct rig rig, const char *label, uintptr_t hours)
{
    lw_context_swap(label ? lw_context_new(label, 0, NULL, NULL) : NULL);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, take_hours, as_pointer(hours), NULL)));
    lw_context_unref(lw_context_swap(NULL));
    wait_until_idle(rig.lane);
}

/* Is the line that ends so the one with that share? */
static void assert_share(const char *ending, const char *share)
{
    assert_says(answer.text, ending);
    const char *line = strstr(answer.text, ending);
    while (line[-1] != '\n')
        line--;
    assert_memory_equal(line, share, strlen(share));
}

TEST(top_adds_up_time_by_label_or_by_function_until_a_reset)
{
    struct rig rig = open_rig(2, 16, LW_REJECT);
    assert_says(answer_to(rig, "top"), "no time");
    spend(rig, "a", 1);
    spend(rig, "b", 3);
    spend(rig, "a", 4);
    spend(rig, NULL, 2);
    answer_to(rig, "top");
    assert_share("work: \"a\"", "  50%");
    assert_share("work: \"b\"", "  30%");
    assert_share("work: take_hours", "  20%");
    assert_true(strstr(answer.text, "\"a\"") < strstr(answer.text, "\"b\""));
    answer_to(rig, "top Functions");
    assert_share("work: take_hours", " 100%");
    assert_status(ask(rig.runtime, "top lanes", LW_PERMISSION_USE, &answer), LW_INVALID);

    assert_ok(lw_reset_metrics(rig.runtime));
    struct gate gate = {0};
    hold_as("hung", rig.other, gate_pass, &gate);
    advance_clock(HOURS(2));
    spend(rig, "b", 1);
    assert_null(strstr(answer_to(rig, "top labels"), "\"a\""));
    assert_share("other: \"hung\"", "  75%");
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(time_under_more_labels_than_fit_goes_to_their_function)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    for (int i = 0; i < 1024; i++) {
        char label[32];
        (void)snprintf(label, sizeof label, "user %d", i);
        spend(rig, label, 1);
    }
    answer_to(rig, "top");
    assert_share("work: take_hours", "  75%");
    assert_says(answer.text, " more");
    close_runtime(rig.runtime, LW_OK);
}

static void flow_for_sweeps(struct rig rig, unsigned sweeps)
{
    while (sweeps--) {
        assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
        pass_sweeps(1);
    }
}

TEST(one_slow_task_is_reported_once_and_not_early_while_the_others_flow)
{
    lw_config *config = watched_config(4);
    set_config(config, "watchdog.slow-task-ms", "60000");
    struct rig rig = open_rig_with(config);
    struct gate gate = {0};
    hold_as("GET /slow\n", rig.lane, gate_pass, &gate);
    flow_for_sweeps(rig, 20);
    for (int pause = 0; pause < 40; pause++) {
        advance_clock(HOURS(1));
        sleep_for(LW_US(300));
    }
    assert_int_equal(alarms(rig), 0);
    EVENTUALLY((flow_for_sweeps(rig, 1), alarms(rig) == 1));
    flow_for_sweeps(rig, 100);
    assert_int_equal(logged("lane \"work\": a slow task: thread"), 1);
    assert_int_equal(logged("has been running gate_pass for"), 1);
    assert_int_equal(logged("in context \"GET /slow\\u000a\" (id 42)"), 1);
    assert_int_equal(alarms(rig), 1);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

static counter trickle_ends;

static void trickle(void *lane)
{
    sleep_for(LW_US(50));
    if (!count_of(&trickle_ends))
        assert_ok(lw_post(lane, LW_NORMAL, trickle, lane, NULL));
}

TEST(three_hung_workers_of_four_are_a_warning_and_an_alarm_once_work_waits)
{
    struct rig rig = open_rig_with(watched_config(4));
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 2);
    flow_for_sweeps(rig, 120);
    assert_int_equal(logged("work"), 0);

    hold_workers(rig.lane, &gate, 1);
    EVENTUALLY((flow_for_sweeps(rig, 1), logged("has been running gate_pass") == 3));
    flow_for_sweeps(rig, 60);
    assert_int_equal(logged("lane \"work\" is short of workers: 3 of 4"), 1);
    assert_int_equal(alarms(rig), 0);
    assert_says(answer_to(rig, "lane work"), " s, mean");
    assert_says(answer.text, "the oldest task still running began");

    for (int i = 0; i < 3; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, trickle, rig.lane, NULL));
    pass_time_until_alarms(rig, 1);
    pass_sweeps(20);
    assert_int_equal(logged("is short of workers"), 2);
    assert_int_equal(alarms(rig), 1);
    count_up(&trickle_ends);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    close_runtime(rig.runtime, LW_OK);
}

TEST(long_tasks_that_nothing_passes_are_no_shortage_of_workers)
{
    struct rig rig = open_rig_with(watched_config(4));
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 3);
    pass_sweeps(150);
    assert_int_equal(logged("work"), 0);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

static const lw_pool_backend *real_pool;
static struct gate nap;

static void work_with_a_nap(void *pool, const lw_pool_host *host, lw_worker *worker,
                            const lw_pool_settings *settings)
{
    /* Only once, since it stays registered for the other tests. */
    if (!count_of(&nap.arrived)) {
        EVENTUALLY(host->take(worker) == LW_POP_ENTRY);
        host->run(worker);
        host->rest(worker);
        gate_pass(&nap);
    }
    real_pool->work(pool, host, worker, settings);
}

TEST(a_worker_that_its_pool_rests_after_a_task_is_running_nothing)
{
    static lw_pool_backend napping;
    real_pool = lw_pool_find("condvar", NULL);
    napping = *real_pool;
    napping.name = "napping";
    napping.work = work_with_a_nap;
    assert_ok(lw_register(&(lw_module){LW_BACKEND_ABI, NULL, &napping}, NULL));
    lw_config *config = rig_config(1, 16, LW_REJECT);
    set_config(config, "lanes.work.pool", "napping");
    struct rig rig = open_rig_with(config);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    EVENTUALLY(count_of(&nap.arrived));
    assert_says(answer_to(rig, "tasks"), "no task is running");
    assert_int_equal(metrics_of(rig.lane).busy, 0);
    gate_open(&nap);
    close_runtime(rig.runtime, LW_OK);
}
