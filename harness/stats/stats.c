#include "stats.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define TAIL 0.025                      /* on each side of a 95% interval */
#define TAIL_DEVIATIONS 1.9599639845401 /* where the normal distribution leaves that much */

enum {
    EXACT_SIDE = 20,
    EXACT_PAIRS = EXACT_SIDE * EXACT_SIDE,
};

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct sample stats_sample(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, ascending);
    return (struct sample){values, count};
}

static double log_choose(size_t n, size_t k)
{
    int sign;
    return lgamma_r((double)n + 1, &sign) - lgamma_r((double)k + 1, &sign) -
           lgamma_r((double)(n - k) + 1, &sign);
}

static double middle(struct sample sample)
{
    if (sample.count == 0)
        return NAN;
    return sample.values[(sample.count - 1) / 2] / 2 + sample.values[sample.count / 2] / 2;
}

struct estimate stats_median(struct sample sample)
{
    struct estimate median = {middle(sample), NAN, NAN};
    size_t n = sample.count;
    /* Values k and n - 1 - k miss the median when at most k values fall on one side of it, which
     * is a binomial tail. Start from the middle, where the tail is known by symmetry. */
    size_t k = n / 2;
    double exactly_k = exp(log_choose(n, k) - (double)n * M_LN2);
    double at_most_k = n % 2 ? 0.5 : 0.5 + exactly_k / 2;
    for (; at_most_k > TAIL && k > 0; k--) {
        at_most_k -= exactly_k;
        exactly_k *= (double)k / (double)(n - k + 1);
    }
    if (at_most_k <= TAIL) {
        median.low = sample.values[k];
        median.high = sample.values[n - 1 - k];
    }
    return median;
}

/* The Mann-Whitney statistic U counts the pairs, one value from each sample, in which the first
 * sample's value is the greater. A tie counts a half. */

static bool is_exact(size_t m, size_t n)
{
    return m <= EXACT_PAIRS / n;
}

/* Fills chance[0] to chance[m * n] with the distribution of U without ties: the coefficients of
 * the product of (1 - x^(n + i)) / (1 - x^i) for i from 1 to m, scaled to add up to 1. */
static void untied_distribution(size_t m, size_t n, double *chance)
{
    size_t pairs = m * n;
    double orders = 1;
    memset(chance, 0, (pairs + 1) * sizeof *chance);
    chance[0] = 1;
    for (size_t i = 1; i <= m; i++) {
        for (size_t u = i * n; u >= n + i; u--)
            chance[u] -= chance[u - n - i];
        for (size_t u = i; u <= i * n; u++)
            chance[u] += chance[u - i];
        orders = orders * (double)(n + i) / (double)i;
    }
    for (size_t u = 0; u <= pairs; u++)
        chance[u] /= orders;
}

/* The two samples pooled. Ranks are doubled, so that the mean rank of a tie is a whole number. */
struct ranking {
    double u;
    double tie_term;                 /* the sum of t^3 - t over ties of t values */
    unsigned ranks[EXACT_PAIRS + 1]; /* ascending; only the first, for large samples */
};

static void rank(struct sample a, struct sample b, struct ranking *ranking)
{
    ranking->u = ranking->tie_term = 0;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        size_t a_from = i, b_from = j;
        bool a_is_next = j == b.count || (i < a.count && a.values[i] < b.values[j]);
        double value = a_is_next ? a.values[i++] : b.values[j++];
        while (i < a.count && a.values[i] == value)
            i++;
        while (j < b.count && b.values[j] == value)
            j++;
        size_t from = a_from + b_from, to = i + j;
        double tied = (double)(to - from);
        ranking->u += (double)(i - a_from) * (double)(b_from + j) / 2;
        ranking->tie_term += tied * tied * tied - tied;
        for (size_t k = from; k < to && k <= EXACT_PAIRS; k++)
            ranking->ranks[k] = (unsigned)(from + to + 1);
    }
}

/* The chance that U is at most the observed one, by counting the ways to pick m of the ranks. */
static double tied_lower_tail(const struct ranking *ranking, size_t m, size_t n)
{
    enum { MOST_SUM = 2 * EXACT_PAIRS + EXACT_SIDE };
    size_t observed = (size_t)(2 * ranking->u) + m * (m + 1);
    double ways[EXACT_SIDE + 1][MOST_SUM + 1]; /* by number picked and sum of ranks */
    for (size_t picked = 0; picked <= m; picked++)
        memset(ways[picked], 0, (observed + 1) * sizeof ways[0][0]);
    ways[0][0] = 1;
    for (size_t i = 0; i < m + n; i++) {
        size_t next = ranking->ranks[i];
        size_t fewest = i < n ? 1 : i - n + 1; /* that can still reach m */
        for (size_t picked = i < m ? i + 1 : m; picked >= fewest; picked--) {
            /* Those picked are at most next, and those to come are at least next. */
            size_t to_come = (m - picked) * next;
            for (size_t sum = picked * (picked - 1) + next;
                 sum + to_come <= observed && sum <= picked * next; sum++)
                ways[picked][sum] += ways[picked - 1][sum - next];
        }
    }
    double total = 0;
    for (size_t sum = 0; sum <= observed; sum++)
        total += ways[m][sum];
    return total / round(exp(log_choose(m + n, m)));
}

static double exact_tail(struct ranking *ranking, size_t m, size_t n)
{
    double pairs = (double)(m * n);
    if (ranking->u > pairs / 2) { /* mirror, so that the tail to count is the lower one */
        unsigned mirrored[EXACT_PAIRS + 1];
        for (size_t i = 0; i < m + n; i++)
            mirrored[i] = (unsigned)(2 * (m + n + 1)) - ranking->ranks[m + n - 1 - i];
        memcpy(ranking->ranks, mirrored, (m + n) * sizeof *mirrored);
        ranking->u = pairs - ranking->u;
    }
    if (ranking->tie_term > 0)
        return tied_lower_tail(ranking, m, n);
    double chance[EXACT_PAIRS + 1], tail = 0;
    untied_distribution(m, n, chance);
    for (size_t u = 0; u <= (size_t)ranking->u; u++)
        tail += chance[u];
    return tail;
}

static double u_deviation(double m, double n, double tie_term)
{
    return sqrt(fmax(0, m * n / 12 * (m + n + 1 - tie_term / ((m + n) * (m + n - 1)))));
}

double stats_mann_whitney(struct sample a, struct sample b)
{
    struct sample fewer = a.count <= b.count ? a : b, more = a.count <= b.count ? b : a;
    if (fewer.count == 0)
        return 1;
    struct ranking ranking = {0};
    rank(fewer, more, &ranking);
    double m = (double)fewer.count, n = (double)more.count;
    double distance = fabs(ranking.u - m * n / 2);
    if (distance == 0)
        return 1;
    if (is_exact(fewer.count, more.count))
        return fmin(1, 2 * exact_tail(&ranking, fewer.count, more.count));
    double p = erfc((distance - 0.5) / u_deviation(m, n, ranking.tie_term) / M_SQRT2);
    /* With few values among many ties, the approximation claims more than any order could. */
    return fmax(p, stats_least_p(a.count, b.count));
}

double stats_least_p(size_t a_count, size_t b_count)
{
    return fmin(1, 2 * exp(-log_choose(a_count + b_count, a_count)));
}

/* How many values of U, from 0 up, fit in the lower tail. */
static size_t values_in_tail(size_t m, size_t n)
{
    if (!is_exact(m, n)) {
        double mean = (double)m * (double)n / 2;
        return (size_t)fmax(0, mean + 0.5 - TAIL_DEVIATIONS * u_deviation((double)m, (double)n, 0));
    }
    double chance[EXACT_PAIRS + 1];
    untied_distribution(m, n, chance);
    size_t count = 0;
    double tail = chance[0];
    while (tail <= TAIL * (1 + 1e-9) && count < m * n)
        tail += chance[++count];
    return count;
}

static double quotient(double a, double b)
{
    return a == b ? 1 : b == 0 ? INFINITY : a / b;
}

/* The kth least (from 1) of all quotients a[i] / b[j], by bisection, without listing them. */
static double kth_quotient(struct sample a, struct sample b, size_t k)
{
    double low = quotient(a.values[0], b.values[b.count - 1]);
    double high = quotient(a.values[a.count - 1], b.values[0]);
    while (low < high) {
        double pivot = sqrt(fmax(low, 1e-300)) * sqrt(fmin(high, 1e300));
        if (pivot < low || pivot >= high)
            pivot = low;
        double below = low, above = high; /* the quotients on either side of the pivot */
        size_t at_most_pivot = 0;
        for (size_t i = 0, j = 0; i < a.count; i++) {
            for (; j < b.count; j++) {
                double value = quotient(a.values[i], b.values[j]);
                if (value <= pivot) {
                    below = value > below ? value : below;
                    break;
                }
                above = value < above ? value : above;
            }
            at_most_pivot += b.count - j;
        }
        if (at_most_pivot >= k)
            high = below;
        else
            low = above;
    }
    return low;
}

struct estimate stats_ratio(struct sample a, struct sample b)
{
    if (a.count == 0 || b.count == 0)
        return (struct estimate){NAN, NAN, NAN};
    struct estimate ratio = {quotient(middle(a), middle(b)), NAN, NAN};
    size_t k = values_in_tail(a.count, b.count);
    if (k > 0) {
        ratio.low = fmin(ratio.value, kth_quotient(a, b, k));
        ratio.high = fmax(ratio.value, kth_quotient(a, b, a.count * b.count + 1 - k));
    }
    return ratio;
}

/* Errors act as factors, so this works on logarithms, where variances add. Two runs double the
 * variance, and a median has one and a half times that of the rank test behind a ratio's bounds.
 * A run's trials also share the machine's state, which makes them worth about a third as many. */
static double margin(double factor, double drift)
{
    return exp(hypot(sqrt(2 * 1.5 * 3) * log(factor), log1p(drift)));
}

struct estimate stats_second_run(struct estimate estimate, double drift)
{
    double value = estimate.value;
    if (isnan(estimate.low) || value == 0 || isinf(value))
        return estimate;
    return (struct estimate){value, value / margin(value / estimate.low, drift),
                             value * margin(estimate.high / value, drift)};
}

double stats_discovery_cutoff(struct sample p_values, double rate)
{
    size_t found = p_values.count;
    while (found > 1 && p_values.values[found - 1] > rate * (double)found / (double)p_values.count)
        found--;
    return found ? rate * (double)found / (double)p_values.count : rate;
}
