#include "frame/report.h"
#include "pattern/contenders.h"
#include "pattern/referee.h"
#include "tests/shell.h"

#include <stdlib.h>
#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define QUICK " --reps 1 --retries 0 --warmup 1us --duration 1us --csv out.csv"

static const struct rules rules = {.count = 4, .keys = 2, .window = 2, .patience_ns = LW_MS(1)};

static void assert_caught(pattern_fn *pattern, const void *units, const char *why)
{
    struct score score;
    lw_error error;
    assert_false(referee_run(pattern, (void *)units, &rules, &score, &error));
    assert_non_null(strstr(error.message, why));
}

/* Each of these takes the units to run as a string of digits. */

static void send_these(void *units, const struct workload *work)
{
    work->start();
    for (const char *unit = units; *unit; unit++)
        work->message((size_t)(*unit - '0'));
    work->stop();
}

static void sink_these(void *units, const struct workload *work)
{
    work->start();
    for (const char *unit = units; *unit; unit++) {
        size_t item = (size_t)(*unit - '0');
        for (size_t stage = 0; stage < PIPELINE_STAGES; stage++)
            item = work->stage(stage, item);
        work->sink(item);
    }
    work->stop();
}

static void skip_the_stages(void *unused, const struct workload *work)
{
    (void)unused;
    work->start();
    for (size_t item; (item = work->source());)
        work->sink(item);
    work->stop();
}

/* The last of a million timers is due in minutes, so this is early on the slowest machine. */
static void fire_at_once(void *unused, const struct workload *work)
{
    (void)unused;
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        work->fire(unit);
    work->stop();
}

TEST(a_lost_repeated_or_swapped_unit_fails)
{
    assert_caught(send_these, "123", "3 units of work were done, of 4");
    assert_caught(send_these, "12344", "5 units");
    assert_caught(send_these, "1233", "another's place");
}

TEST(only_the_order_within_a_key_matters)
{
    struct score score;
    lw_error error;
    assert_true(referee_run(send_these, "2413", &rules, &score, &error));
    assert_caught(send_these, "3124", "out of order");
}

TEST(a_pipeline_must_keep_its_order_and_its_stages)
{
    struct score score;
    lw_error error;
    assert_true(referee_run(sink_these, "1234", &rules, &score, &error));
    assert_caught(sink_these, "1324", "out of order");
    assert_caught(skip_the_stages, NULL, "missed a stage");
}

TEST(a_timer_that_fires_early_fails)
{
    struct score score;
    lw_error error;
    assert_false(referee_run(fire_at_once, NULL, &(struct rules){.count = 1000000, .keys = 1},
                             &score, &error));
    assert_non_null(strstr(error.message, "early"));
}

TEST(every_library_does_each_of_its_patterns_right)
{
    shell(0, "\"$H\" pattern --library all,peers --count 37 --keys 5 --window 3 --threads 2" QUICK);
    size_t rows = read_rows(), ours = 0;
    for (size_t row = 0; row < rows; row++) {
        bool is_lateness = !strcmp(cell(row, "pattern"), "lateness");
        assert_true(strtod(cell(row, is_lateness ? "wait_max_ns" : "unit_ns"), NULL) > 0);
        ours += !strcmp(cell(row, "library"), "laneway");
    }
    assert_int_equal(ours, PATTERN_COUNT);
}

TEST(a_task_takes_as_long_as_it_is_told_and_a_timer_has_a_weight)
{
    shell(0, "\"$H\" pattern --pattern tasks --library plain --task 100us --count 10" QUICK);
    assert_int_equal(read_rows(), 1);
    assert_true(strtod(cell(0, "unit_ns"), NULL) > 90000);
    shell(0, "\"$H\" pattern --pattern timers --library laneway --count 100k" QUICK);
    assert_int_equal(read_rows(), 1);
    assert_true(strtod(cell(0, "unit_bytes"), NULL) > 32);
}

TEST(a_pattern_that_the_library_lacks_is_refused)
{
    shell(EXIT_USAGE, "\"$H\" pattern --pattern timers --library plain");
    assert_said("plain cannot do --pattern timers");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_repeated_or_swapped_unit_fails),
        cmocka_unit_test(only_the_order_within_a_key_matters),
        cmocka_unit_test(a_pipeline_must_keep_its_order_and_its_stages),
        cmocka_unit_test(a_timer_that_fires_early_fails),
        cmocka_unit_test(every_library_does_each_of_its_patterns_right),
        cmocka_unit_test(a_task_takes_as_long_as_it_is_told_and_a_timer_has_a_weight),
        cmocka_unit_test(a_pattern_that_the_library_lacks_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
