/* Expected values come from SciPy 1.10 (mannwhitneyu, binom.ppf) or from brute force. */
#include "distance.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define SAMPLE(...)                                                                                \
    stats_sample((double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void assert_near(double actual, double expected)
{
    if (actual != expected && !(fabs(actual - expected) <= 1e-9 * fabs(expected)))
        fail_msg("%.17g is not %.17g", actual, expected);
}

static unsigned random_below(unsigned bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % bound;
}

static struct sample random_sample(double *values, size_t count, unsigned bound)
{
    for (size_t i = 0; i < count; i++)
        values[i] = random_below(bound);
    return stats_sample(values, count);
}

static void median_interval_follows_the_binomial_distribution(void **state)
{
    (void)state;
    static double values[100000];
    for (size_t i = 0; i < 100000; i++)
        values[i] = (double)i + 1;
    const unsigned cases[][2] = {{6, 1},    {9, 2},      {10, 2},        {17, 5},
                                 {100, 40}, {1001, 470}, {100000, 49690}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct estimate median = stats_median((struct sample){values, cases[i][0]});
        assert_near(median.value, (cases[i][0] + 1) / 2.0);
        assert_near(median.low, cases[i][1]);
        assert_near(median.high, cases[i][0] + 1 - cases[i][1]);
    }
}

static void too_few_values_give_no_interval(void **state)
{
    (void)state;
    struct sample none = {NULL, 0};
    assert_true(isnan(stats_median(none).value));
    assert_true(isnan(stats_median(SAMPLE(1, 2, 3, 4, 5)).low));
    assert_near(stats_median(SAMPLE(7)).value, 7);
    assert_true(isnan(stats_ratio(SAMPLE(1), none).value));
    assert_true(isnan(stats_ratio(SAMPLE(1, 2, 3), SAMPLE(1, 2, 3, 4)).low));
    assert_near(stats_ratio(SAMPLE(1, 2, 3), SAMPLE(1, 2, 3, 4, 5)).low, 0.2);
    assert_near(stats_ratio(SAMPLE(1, 2, 3, 4), SAMPLE(1, 2, 3, 4)).high, 4);
    assert_near(stats_mann_whitney(SAMPLE(1), none), 1);
}

static void small_samples_agree_with_scipy(void **state)
{
    (void)state;
    struct sample a = SAMPLE(12.1, 14.3, 11.8, 15.2, 13.7, 12.9, 16.4, 13.1);
    struct sample b = SAMPLE(10.2, 11.9, 9.8, 12.5, 10.9, 11.1, 13.3);
    assert_near(stats_mann_whitney(a, b), 0.013986013986013986);
    assert_near(stats_mann_whitney(b, a), 0.013986013986013986);
    struct estimate ratio = stats_ratio(a, b);
    assert_near(ratio.value, 1.207207207207207);
    assert_near(ratio.low, 1.048);
    assert_near(ratio.high, 1.3781512605042014);
    assert_near(stats_least_p(5, 5), 2.0 / 252);
}

static void large_samples_agree_with_scipy(void **state)
{
    (void)state;
    double a[60], b[60];
    for (int i = 0; i < 60; i++) {
        a[i] = i * 37 % 101 + 20;
        b[i] = i * 53 % 89 + 10;
    }
    assert_near(stats_mann_whitney(stats_sample(a, 60), stats_sample(b, 50)), 0.006420094442209307);
    for (int i = 0; i < 20; i++) {
        a[i] = 2 * i + 9;
        b[i] = 2 * i;
    }
    assert_near(stats_mann_whitney(stats_sample(a, 20), stats_sample(b, 20)), 0.030411256038764864);
}

static double u_of_split(const double *values, size_t count, unsigned in_first)
{
    double u = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            if (in_first >> i & 1 && !(in_first >> j & 1))
                u += values[i] > values[j] ? 1 : values[i] == values[j] ? 0.5 : 0;
    return u;
}

static void ties_agree_with_trying_every_split(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        size_t m = 1 + random_below(6), n = 1 + random_below(6);
        double values[12];
        struct sample a = random_sample(values, m, 2 + random_below(9));
        struct sample b = random_sample(values + m, n, 2 + random_below(9));
        double observed = u_of_split(values, m + n, (1U << m) - 1), mean = (double)(m * n) / 2;
        double splits = 0, as_far = 0;
        for (unsigned split = 0; split < 1U << (m + n); split++) {
            if ((size_t)__builtin_popcount(split) != m)
                continue;
            splits++;
            as_far += (u_of_split(values, m + n, split) - observed) * (observed - mean) >= 0;
        }
        assert_near(stats_mann_whitney(a, b), fmin(1, 2 * as_far / splits));
    }
}

static void one_value_among_many_ties_proves_little(void **state)
{
    (void)state;
    static double zeros[1000];
    assert_near(stats_mann_whitney(SAMPLE(1), (struct sample){zeros, 400}), 2.0 / 401);
    assert_near(stats_mann_whitney(SAMPLE(1), (struct sample){zeros, 1000}), 2.0 / 1001);
    assert_near(stats_mann_whitney((struct sample){zeros, 50}, (struct sample){zeros, 50}), 1);
}

static void ratio_bounds_agree_with_listing_every_quotient(void **state)
{
    (void)state;
    enum { SIDE = 10, PAIRS = SIDE * SIDE, CRITICAL_U = 23 };
    for (unsigned round = 0; round < 300; round++) {
        double a[SIDE], b[SIDE], all[PAIRS];
        struct estimate ratio =
            stats_ratio(random_sample(a, SIDE, 2 + round), random_sample(b, SIDE, 2 + round));
        for (size_t i = 0; i < PAIRS; i++)
            all[i] = a[i / SIDE] == b[i % SIDE] ? 1 : a[i / SIDE] / b[i % SIDE];
        stats_sample(all, PAIRS);
        assert_near(ratio.low, fmin(ratio.value, all[CRITICAL_U]));
        assert_near(ratio.high, fmax(ratio.value, all[PAIRS - 1 - CRITICAL_U]));
    }
}

static void ratio_interval_holds_the_truth_95_times_in_100(void **state)
{
    (void)state;
    int held = 0;
    for (int round = 0; round < 2000; round++) {
        double a[30], b[30];
        struct estimate ratio =
            stats_ratio(random_sample(a, 30, 3000000), random_sample(b, 30, 1000000));
        held += ratio.low <= 3 && ratio.high >= 3;
    }
    assert_in_range(held, 1870, 1950);
}

static void discovery_cutoff_steps_up_past_a_gap(void **state)
{
    (void)state;
    assert_near(stats_discovery_cutoff(SAMPLE(0.02, 0.03, 0.035, 0.9), 0.05), 0.0375);
    assert_near(stats_discovery_cutoff(SAMPLE(0.02, 0.3, 0.5, 0.9), 0.05), 0.0125);
}

static struct estimate random_ratio(void)
{
    double a[11], b[11];
    for (size_t i = 0; i < 11; i++) { /* the machine's state lasts for three trials */
        a[i] = (i % 3 ? a[i - 1] : 3000 + random_below(3000)) + random_below(30);
        b[i] = (i % 3 ? b[i - 1] : 1000 + random_below(1000)) + random_below(10);
    }
    return stats_ratio(stats_sample(a, 11), stats_sample(b, 11));
}

static void a_second_run_falls_in_the_widened_interval_and_not_in_the_plain_one(void **state)
{
    (void)state;
    unsigned plain = 0, widened = 0;
    for (int i = 0; i < 2000; i++) {
        struct estimate first = random_ratio(), wide = stats_second_run(first, USUAL_DRIFT);
        double second = random_ratio().value;
        plain += first.low <= second && second <= first.high;
        widened += wide.low <= second && second <= wide.high;
    }
    assert_in_range(plain, 0, 1400);
    assert_in_range(widened, 1700, 1950);
    assert_near(stats_second_run((struct estimate){2, 2, 2}, 0.05).high, 2.1);
}

static void round_trips_fall_into_distances_with_strays_apart(void **state)
{
    (void)state;
    struct distances found = distances_among(SAMPLE(70, 75, 140, 320, 380, 400, 480, 5000));
    assert_int_equal(found.count, 3);
    assert_near(found.at[0].most, 140);
    assert_near(found.at[1].median, 390);
    assert_near(found.at[2].least, 5000);
    assert_true(distance_holds(distances_among((struct sample){0}).at[0], 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(median_interval_follows_the_binomial_distribution),
        cmocka_unit_test(too_few_values_give_no_interval),
        cmocka_unit_test(small_samples_agree_with_scipy),
        cmocka_unit_test(large_samples_agree_with_scipy),
        cmocka_unit_test(ties_agree_with_trying_every_split),
        cmocka_unit_test(one_value_among_many_ties_proves_little),
        cmocka_unit_test(ratio_bounds_agree_with_listing_every_quotient),
        cmocka_unit_test(ratio_interval_holds_the_truth_95_times_in_100),
        cmocka_unit_test(discovery_cutoff_steps_up_past_a_gap),
        cmocka_unit_test(a_second_run_falls_in_the_widened_interval_and_not_in_the_plain_one),
        cmocka_unit_test(round_trips_fall_into_distances_with_strays_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
