/* Tasks whose functions neither take nor return a struct. */
#include "support.h"

static void append_digit(const lw_result *input, void *digit, lw_result *out)
{
    *out = give(as_pointer(as_number(input->value) * 10 + as_number(digit)));
}

static void fail_with_input(const lw_result *input, void *arg, lw_result *out)
{
    (void)arg;
    out->error = (int)as_number(input->value);
}

static void error_as_value(const lw_result *input, void *arg, lw_result *out)
{
    (void)arg;
    *out = give(as_pointer((uintptr_t)input->error));
}

static void show_to_probe(const lw_result *input, void *probe, lw_result *out)
{
    probe_done(*input, probe);
    *out = probe_as_value(probe);
}

TEST(foreign_functions_make_a_chain)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct probe end = {0};
    lw_foreign steps[] = {{append_digit, as_pointer(4)},
                          {append_digit, as_pointer(2)},
                          {fail_with_input, NULL},
                          {error_as_value, NULL},
                          {show_to_probe, &end}};
    lw_later *later = lw_submit(rig.lane, LW_NORMAL, lw_foreign_task, &steps[0], NULL);
    later = lw_map(later, rig.other, lw_foreign_map, &steps[1], NULL);
    later = lw_map(later, NULL, lw_foreign_map, &steps[2], NULL);
    later = lw_recover(later, NULL, lw_foreign_recover, &steps[3], NULL);
    lw_finally(later, rig.lane, lw_foreign_done, &steps[4], NULL);
    assert_spent(&end, 1);
    assert_int_equal(as_number(end.value), 42);
    close_runtime(rig.runtime, LW_OK);
}

static void count_down(const lw_result *input, void *left, lw_result *out)
{
    (void)input;
    *out = give(as_pointer((*(uintptr_t *)left)--));
}

static void add_up(const lw_result *input, void *sum, lw_result *out)
{
    *out = give(NULL);
    *(uintptr_t *)sum += as_number(input->value);
}

TEST(each_stage_of_a_foreign_pipeline_has_its_own_function)
{
    struct rig rig = open_rig(2, 4, LW_REJECT);
    uintptr_t left = 3, sum = 0;
    lw_foreign steps[] = {{count_down, &left},
                          {append_digit, as_pointer(1)},
                          {append_digit, as_pointer(2)},
                          {add_up, &sum}};
    lw_stage stages[] = {{rig.lane, lw_foreign_stage, false},
                         {NULL, lw_foreign_stage, false},
                         {rig.other, lw_foreign_stage, true}};
    assert_ok(finish(lw_pipeline(rig.lane, lw_foreign_task, stages, 3, 2, steps, NULL)));
    assert_int_equal(sum, 312 + 212 + 112);
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_adapter_that_is_misused_fails)
{
    lw_foreign empty = {0}, steps[] = {{append_digit, NULL}, {append_digit, NULL}};
    assert_status(finish(lw_settled(lw_foreign_task(NULL))), LW_INVALID);
    assert_status(finish(lw_settled(lw_foreign_task(&empty))), LW_INVALID);
    assert_status(finish(lw_map(lw_settled(give(NULL)), NULL, lw_foreign_stage, steps, NULL)),
                  LW_INVALID);
}

static void set_nothing(const lw_result *input, void *arg, lw_result *out)
{
    (void)input, (void)arg, (void)out;
}

TEST(a_foreign_function_that_sets_no_result_fails_unless_it_is_a_callback)
{
    lw_foreign silent = {set_nothing, NULL};
    lw_later *later = lw_settled(lw_foreign_task(&silent));
    assert_string_equal(lw_result_message(result_of(later)), "the foreign function set no result");
    assert_status(finish(later), LW_INVALID);
    lw_foreign_done(give(NULL), &silent);
    assert_int_equal(logged("set no result"), 0);
}
