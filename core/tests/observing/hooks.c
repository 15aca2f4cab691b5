/* The hooks around each task. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

struct spans {
    counter begun, ended;
    lw_task_info tasks[8]; /* the first few, as they ended */
    uint64_t ids[8];
};

static void *begin_span(const lw_task_info *task, void *spans)
{
    assert_int_equal(task->run_ns + (uint64_t)task->error, 0);
    assert_ptr_equal(task->context, lw_context_current());
    count_up(&((struct spans *)spans)->begun);
    lw_task_info *span = malloc(sizeof *span);
    *span = *task;
    return span;
}

static void end_span(const lw_task_info *task, void *token, void *arg)
{
    struct spans *spans = arg;
    lw_task_info *span = token;
    assert_true(span->function == task->function && span->wait_ns == task->wait_ns);
    free(span);
    uint32_t index = count_up(&spans->ended);
    if (index < COUNT_OF(spans->tasks)) {
        spans->tasks[index] = *task;
        spans->ids[index] = lw_context_id(task->context);
    }
}

static struct rig open_hooked(unsigned threads, struct spans *spans)
{
    lw_config *config = rig_config(threads, 64, LW_BLOCK);
    lw_config_set_task_hooks(config, begin_span, end_span, spans);
    lw_config_set_worker_hooks(config, NULL, NULL, NULL);
    return open_rig_with(config);
}

static lw_result fail_after_a_minute(void *error)
{
    advance_clock(LW_SECONDS(60));
    return fail_with(error);
}

TEST(hooks_are_told_the_wait_the_run_time_the_context_and_the_error)
{
    struct spans spans = {0};
    struct rig rig = open_hooked(1, &spans);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    lw_context_swap(lw_context_new("request", 7, NULL, NULL));
    lw_later *failure = lw_submit(rig.lane, LW_HIGH, fail_after_a_minute, as_pointer(3), NULL);
    lw_context_unref(lw_context_swap(NULL));
    lw_later *recovery = lw_recover(failure, NULL, probe_recover, &(struct probe){0}, NULL);
    advance_clock(HOURS(1));
    gate_open(&gate);
    assert_ok(finish(recovery));

    const lw_task_info *task = &spans.tasks[1];
    assert_true(task->function == (void (*)(void))fail_after_a_minute);
    assert_string_equal(task->lane, "work");
    assert_true(task->priority == LW_HIGH && task->begins_job && task->error == 3);
    assert_in_range(task->wait_ns, LW_SECONDS(3500), LW_SECONDS(3700));
    assert_in_range(task->run_ns, LW_SECONDS(58), LW_SECONDS(100));
    assert_true(spans.ids[0] == 0 && spans.ids[1] == 7 && spans.ids[2] == 7);
    assert_string_equal(spans.tasks[2].lane, "");
    assert_true(spans.tasks[2].wait_ns == 0 && !spans.tasks[2].begins_job);
    close_runtime(rig.runtime, LW_OK);
}

PAIR_TEST(hooks_see_every_task_of_a_burst_across_reloads_and_traces)
{
    const size_t each = scaled(5000, 100000);
    struct spans spans = {0};
    struct rig rig = open_hooked(2, &spans);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    FILE *file = tmpfile();
    for (size_t i = 0; i < each; i++) {
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
        assert_ok(lw_post(strand, LW_NORMAL, do_nothing, NULL, NULL));
        lw_unref(lw_map(lw_submit(rig.lane, LW_LOW, give, NULL, NULL), rig.other, add, NULL, NULL));
        if (i == each / 4)
            assert_ok(lw_trace_start(rig.runtime, file));
        if (i == each / 3)
            reload_runtime(rig.runtime, rig_config(3, 1024, LW_BLOCK));
        if (i == each / 2)
            assert_ok(lw_trace_stop(rig.runtime));
    }
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&spans.begun), 4 * each);
    assert_int_equal(count_of(&spans.ended), 4 * each);
    assert_int_equal(fclose(file), 0);
}

static void leave_the_thread(void *arg)
{
    pthread_exit(arg);
}

static void *tick(void *runtime)
{
    (void)lw_tick(runtime);
    return runtime;
}

TEST(the_second_hook_follows_a_task_that_does_not_return)
{
    struct spans spans = {0};
    struct rig rig = open_hooked(1, &spans);
    assert_ok(lw_post(rig.main, LW_NORMAL, leave_the_thread, NULL, NULL));
    assert_null(join_thread(start_thread(tick, rig.runtime)));
    assert_int_equal(count_of(&spans.ended), 1);
    assert_status(spans.tasks[0].error, LW_CANCELLED);
    close_runtime(rig.runtime, LW_OK);
}
