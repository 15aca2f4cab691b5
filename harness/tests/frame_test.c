/* The frame's small parts. */
#include "frame/disturbance.h"
#include "frame/names.h"
#include "frame/options.h"
#include "frame/row.h"
#include "frame/table.h"
#include "frame/trial.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(numbers_are_read_as_people_type_them)
{
    static const struct {
        enum option_kind kind;
        const char *text;
        double number;
    } good[] = {{OPTION_COUNT, "1000000", 1e6},   {OPTION_COUNT, "1_000_000", 1e6},
                {OPTION_COUNT, "1e6", 1e6},       {OPTION_COUNT, "1.1M", 1.1e6},
                {OPTION_COUNT, "50k", 5e4},       {OPTION_DURATION, "0", 0},
                {OPTION_DURATION, "1.5us", 1500}, {OPTION_DURATION, ".5s", 5e8},
                {OPTION_REAL, "2.5%", 2.5}};
    double number;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(number_parse(good[i].kind, good[i].text, &number));
        assert_true(number == good[i].number);
    }
    static const char *const bad[] = {"", "-1", "nan", "inf", "1.5", "5us", "1 0", "k", "1e999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse(OPTION_COUNT, bad[i], &number));
}

TEST(a_real_never_has_an_exponent)
{
    static struct row row;
    row_set_real(&row, "x", 1234567890123.4);
    assert_string_equal(row_text(&row, "x"), "1234567890123");
    row_set_real(&row, "x", 1e-8);
    assert_string_equal(row_text(&row, "x"), "0.000000010000");
    row_set_real(&row, "x", INFINITY);
    assert_string_equal(row_text(&row, "x"), "");
    assert_true(isnan(row_real(&row, "x")));
}

TEST(quantities_have_three_digits_and_a_small_loss_is_not_shown_as_none)
{
    assert_string_equal(quantity(27123456, UNIT_RATE).text, "27.1M");
    assert_string_equal(quantity(999.7, UNIT_NS).text, "1.00 us");
    assert_string_equal(quantity(42, UNIT_NS).text, "42 ns");
    assert_string_equal(quantity(0, UNIT_FRACTION).text, "0%");
    assert_string_equal(quantity(1e-6, UNIT_FRACTION).text, "<0.01%");
    assert_string_equal(quantity(NAN, UNIT_NS).text, "-");
}

static bool end_as_told(void *data, lw_error *error)
{
    enum trial_end *end = data;
    while (*end == TRIAL_HUNG)
        pause();
    if (*end == TRIAL_CRASHED)
        _exit(0);
    return *end == TRIAL_OK || failure(error, "as told");
}

TEST(each_way_for_a_trial_to_end_is_told_from_the_others)
{
    for (enum trial_end end = TRIAL_OK; end <= TRIAL_HUNG; end++) {
        lw_error error;
        uint64_t limit = end == TRIAL_HUNG ? LW_MS(20) : LW_SECONDS(100);
        assert_int_equal(trial_run(end_as_told, &end, sizeof end, limit, &error), end);
        if (end == TRIAL_FAILED)
            assert_string_equal(error.message, "as told");
    }
}

static bool read_misspelt(void *row, lw_error *error)
{
    (void)error;
    return row_count(row, "thread") == 0;
}

TEST(a_misspelt_column_is_not_read_as_zero)
{
    static struct row row = {.columns = "threads tasks"};
    assert_int_equal(row_count(&row, "threads"), 0);
    lw_error error;
    assert_int_equal(trial_run(read_misspelt, &row, sizeof row, LW_SECONDS(100), &error),
                     TRIAL_CRASHED);
}

TEST(names_match_whatever_their_case_and_joints)
{
    assert_true(names_match(" Drop-lowest ", "DROP_LOWEST"));
    assert_true(names_match("ops per s", "ops_per_s"));
    assert_false(names_match("ring", "ring_"));
    assert_false(names_match("ring 2", "ring"));
}

TEST(only_interference_beyond_the_kernels_rounding_disturbs)
{
    const struct core_clocks start = {.cores = 2};
    struct core_clocks end = {2, .now = 100e6, .busy = 200e6, .own = 190e6};
    assert_false(interference_between(start, end).disturbs);
    end.own = 150e6;
    assert_true(interference_between(start, end).disturbs);
    assert_float_equal(interference_between(start, end).share, 0.25, 1e-6);
    end.busy = 0; /* as in a sandbox that keeps no accounts */
    assert_false(interference_between(start, end).disturbs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_as_people_type_them),
        cmocka_unit_test(a_real_never_has_an_exponent),
        cmocka_unit_test(quantities_have_three_digits_and_a_small_loss_is_not_shown_as_none),
        cmocka_unit_test(each_way_for_a_trial_to_end_is_told_from_the_others),
        cmocka_unit_test(a_misspelt_column_is_not_read_as_zero),
        cmocka_unit_test(names_match_whatever_their_case_and_joints),
        cmocka_unit_test(only_interference_beyond_the_kernels_rounding_disturbs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
