/* harness queue, as a user runs it. No test looks at a speed. */
#include "tests/shell.h"

#include "frame/report.h"

#include <string.h>

#define QUEUE "\"$H\" queue --reps 1 --retries 0 --warmup 0 --duration 2ms --csv out.csv "
#define MINE QUEUE "--plugin \"$P\"/queue_plugin.so --queue mine "

static void every_queue_accounts_for_every_entry_in_every_shape(void **state)
{
    (void)state;
    shell(0, QUEUE "--shape all --payload entry,word --producers 2 --capacity 64 --prefill 5");
    size_t rows = read_rows();
    assert_true(rows >= (size_t)8 * 6 * 2);
    for (size_t row = 0; row < rows; row++) {
        assert_string_equal(cell(row, "reordered"), "0");
        bool only_pointers =
            !strcmp(cell(row, "queue"), "lprq") || !strcmp(cell(row, "queue"), "ms");
        assert_int_equal(number(row, "pointer_adapter"),
                         only_pointers && !strcmp(cell(row, "payload"), "entry"));
    }
    shell(0, QUEUE "--payload entry,word --producers 2 --batch 1,7 --pop-batch 5 --capacity 64");
}

static void a_parameter_is_an_axis_for_the_queues_that_have_it(void **state)
{
    (void)state;
    shell(0, QUEUE "--queue ring,cc --param backoff=0,1us,1000ns");
    assert_int_equal(read_rows(), 3);
    assert_string_equal(cell(row_with("param_backoff", "1000"), "queue"), "ring");
    assert_string_equal(cell(row_with("param_backoff", "0"), "param_combine"), "");
    assert_string_equal(cell(row_with("queue", "cc"), "param_backoff"), "");
    assert_string_equal(cell(row_with("queue", "cc"), "param_combine"), "0");
}

static void bad_options_are_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"--queue ring --param blocks=2", "they have backoff"},
                                           {"--param backoff", "NAME=VALUE"},
                                           {"--param backoff=", "empty value"},
                                           {"--param backoff=500", "with its unit"},
                                           {"--param blocks=1", "from 2"},
                                           {"--param turn=1,000", "comma separates"},
                                           {"--work 150ns..50ns", "50ns..150ns"},
                                           {"--work 50..150ns", "with its unit"},
                                           {"--work 2ms", "up to 1 ms"},
                                           {"--shape pairwise --prefill 4096", "it needs 4097"},
                                           {"--queue faa --shape empty", "no bound"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(EXIT_USAGE, QUEUE "%s", cases[i][0]);
        assert_said(cases[i][1]);
    }
}

static void random_work_is_recorded_as_its_middle_and_spread(void **state)
{
    (void)state;
    shell(0, QUEUE "--queue faa --shape pairwise --work 50ns..150ns,1us");
    assert_int_equal(read_rows(), 2);
    assert_string_equal(cell(row_with("work", "100"), "work_spread"), "50");
    assert_string_equal(cell(row_with("work", "1000"), "work_spread"), "0");
    assert_string_equal(cell(0, "order"), "none");
}

static void a_queue_is_told_its_threads_and_reports_its_counters_after_they_leave(void **state)
{
    (void)state;
    /* On a busy machine the consumer can miss a whole trial, which then has no rank error. */
    bool has_rank_errors = false;
    for (int tries = 0; tries < 200 && !has_rank_errors; tries++) {
        shell(0, MINE "--producers 3 --consumers 1 --payload word,entry");
        assert_int_equal(read_rows(), 2);
        has_rank_errors = *cell(0, "rank_error_max") && *cell(1, "rank_error_max");
    }
    assert_int_equal(number(row_with("payload", "word"), "counter_threads"), 4);
    assert_int_equal(number(row_with("payload", "entry"), "counter_threads"), 4 + 1);
    for (size_t row = 0; row < 2; row++) {
        assert_int_equal(number(row, "counter_producers"), 3);
        assert_string_equal(cell(row, "counter_handles"), "0");
        assert_int_equal(number(row, "counter_pushes"), number(row, "pushed"));
        assert_string_equal(cell(row, "rank_error_max"), "0");
    }
}

static void cases_outside_a_queues_roles_or_size_are_left_out_and_named(void **state)
{
    (void)state;
    shell(0, MINE "--producers 1,2 --capacity 4096,4097");
    assert_int_equal(read_rows(), 1);
    assert_said("single consumer");
    assert_said("not 4097");
}

static void a_stack_leaves_its_whole_prefill_behind(void **state)
{
    (void)state;
    shell(0, MINE "--shape pairwise --prefill 10 --param fault=1");
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "rank_error_max"), 10);
}

static void a_lost_or_garbled_word_fails_the_trial(void **state)
{
    (void)state;
    shell(EXIT_FAILED, MINE "--payload word --param fault=2");
    assert_said("lost entries");
    shell(EXIT_FAILED, MINE "--payload word --param fault=3");
    assert_said("garbled");
    shell(EXIT_FAILED, MINE "--payload word --param fault=5 --prefill 1");
    assert_said("prefill");
}

static void running_out_of_handles_is_never_silent(void **state)
{
    (void)state;
    shell(0, MINE "--param fault=4");
    assert_said("short of handles");
    assert_said("through the adapter");
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "handle_shortages"), 2);
    shell(EXIT_FAILED, MINE "--param fault=4 --payload word");
    assert_said("ran out of handles");
}

static void a_full_queue_shows_in_memory(void **state)
{
    (void)state;
    shell(0, QUEUE "--queue vyukov --shape pairwise --capacity 262144 --prefill 262000");
    assert_int_equal(read_rows(), 1);
    assert_true(number(0, "memory_bytes") >= UINT64_C(262000) * 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_queue_accounts_for_every_entry_in_every_shape),
        cmocka_unit_test(a_parameter_is_an_axis_for_the_queues_that_have_it),
        cmocka_unit_test(bad_options_are_refused_with_the_cause),
        cmocka_unit_test(random_work_is_recorded_as_its_middle_and_spread),
        cmocka_unit_test(a_queue_is_told_its_threads_and_reports_its_counters_after_they_leave),
        cmocka_unit_test(cases_outside_a_queues_roles_or_size_are_left_out_and_named),
        cmocka_unit_test(a_stack_leaves_its_whole_prefill_behind),
        cmocka_unit_test(a_lost_or_garbled_word_fails_the_trial),
        cmocka_unit_test(running_out_of_handles_is_never_silent),
        cmocka_unit_test(a_full_queue_shows_in_memory),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
