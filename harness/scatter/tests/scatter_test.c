#include "scatter/trees.h"
#include "tests/shell.h"

#include <string.h>

#define QUICK "$H scatter --reps 1 --retries 0 --warmup 0 --duration 1ms --csv out.csv "

static void every_kind_of_work_gives_a_row_of_ordered_percentiles(void **state)
{
    (void)state;
    shell(0, QUICK "--loop laneway --work all --items 300");
    assert_int_equal(read_rows(), 10);
    for (size_t row = 0; row < 10; row++) {
        assert_string_equal(cell(row, "kind"), "scatter");
        assert_string_equal(cell(row, "batch"), "auto");
        assert_true(number(row, "calls") >= 3);
        assert_in_range(number(row, "call_p50_ns"), 1, number(row, "call_p99_ns"));
    }
}

/* A trial fails unless each item ran once in each call, so this checks the peers' adapters too. */
static void every_loop_runs_each_item_once_at_any_batch(void **state)
{
    (void)state;
    shell(0, "loops=all; ls \"${H%%/*}\"/peers/loops/*.so && loops=all,peers; " QUICK
             "--loop $loops --items 1,1001 --batch auto,7");
    size_t rows = read_rows();
    assert_true(rows >= 8);
    for (size_t row = 0; row < rows; row++)
        assert_true(number(row, "calls") > 0);
}

static void every_loop_that_can_gets_each_recursion_right(void **state)
{
    (void)state;
    shell(0, "loops=all; ls \"${H%%/*}\"/peers/loops/*.so && loops=all,peers; " QUICK
             "--loop $loops --items 1,5000 --work fib,quicksort,unbalanced,nested");
    size_t rows = read_rows();
    assert_true(rows >= 16);
    for (size_t row = 0; row < rows; row++)
        assert_true(number(row, "calls") > 0);
    assert_int_equal(fib_joins_within(317810), 317810);
    assert_int_equal(fib_joins_within(317809), 196417);
}

static void drop_second(void *self, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg)
{
    (void)self;
    (void)b;
    (void)b_arg;
    a(a_arg);
}

static void a_join_that_loses_a_fork_is_found_out(void **state)
{
    (void)state;
    static const char *const names[] = {"fib", "quicksort", "unbalanced"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct tree_kind *kind = tree_kind_named(names[i]);
        struct items items;
        lw_error error;
        items_open(&items, "heavy", 5000);
        struct tree tree = {.driver = &(struct loop_driver){.join = drop_second}, .items = &items};
        if (kind->set_up)
            kind->set_up(&tree);
        kind->run(&tree);
        items.calls++;
        if (kind->check)
            kind->check(&tree);
        assert_true(kind->tallies ? !items_check(&items, &error) : tree.is_wrong);
        items_close(&items);
    }
}

static void a_neighbour_a_gap_and_one_core_are_recorded(void **state)
{
    (void)state;
    shell(0, QUICK "--loop laneway --items 64 --neighbour busy --gap 20us --cores 1");
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "neighbour"), "busy");
    assert_int_equal(number(0, "gap"), 20000);
    assert_int_equal(number(0, "cores"), 1);
    assert_in_range(number(0, "calls"), 3, 60);
}

static void bad_options_are_refused_by_name(void **state)
{
    (void)state;
    shell(EXIT_USAGE, QUICK "--items 0");
    assert_said("--items");
    shell(EXIT_USAGE, QUICK "--work light");
    assert_said("cheap");
    shell(EXIT_USAGE, QUICK "--gap 1us --group 2");
    assert_said("--group");
    shell(EXIT_USAGE, QUICK "--work quicksort --group 2");
    assert_said("--group");
}

static void a_skipped_or_repeated_item_is_named(void **state)
{
    (void)state;
    struct items items;
    lw_error error;
    items_open(&items, "skewed", 10);
    items.calls = 1;
    items.run(0, 9, &items);
    assert_false(items_check(&items, &error));
    assert_non_null(strstr(error.message, "item 9 ran 0 times"));
    items.run(9, 10, &items);
    assert_true(items_check(&items, &error));
    items.run(4, 5, &items);
    assert_false(items_check(&items, &error));
    assert_non_null(strstr(error.message, "item 4 ran 2 times"));
    items_close(&items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_work_gives_a_row_of_ordered_percentiles),
        cmocka_unit_test(every_loop_runs_each_item_once_at_any_batch),
        cmocka_unit_test(every_loop_that_can_gets_each_recursion_right),
        cmocka_unit_test(a_join_that_loses_a_fork_is_found_out),
        cmocka_unit_test(a_neighbour_a_gap_and_one_core_are_recorded),
        cmocka_unit_test(bad_options_are_refused_by_name),
        cmocka_unit_test(a_skipped_or_repeated_item_is_named)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
