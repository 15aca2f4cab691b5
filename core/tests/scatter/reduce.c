#include "pools.h"

/* Neither associative nor commutative, so any change in the pieces or the tree changes the result.
 */
struct trace {
    uint64_t hash;
    size_t from, to;
};

static void fold_trace(size_t from, size_t to, void *partial, void *longest)
{
    struct trace *trace = partial;
    assert_true(trace->hash == 7 && trace->to == 0 && from < to);
    assert_true(!longest || to - from <= as_number(longest));
    *trace = (struct trace){from * 31 + to, from, to};
    if (from % 61 == 0)
        sleep_for(LW_US(1));
}

static void combine_traces(void *into, const void *from, void *arg)
{
    (void)arg;
    struct trace *left = into;
    const struct trace *right = from;
    assert_true(left->to == 0 || left->to == right->from);
    left->from = left->to ? left->from : right->from;
    left->to = right->to;
    left->hash = (left->hash * UINT64_C(0x9e3779b97f4a7c15) >> 7) + right->hash * 3;
}

static uint64_t hash_of(lw_scatter *pool, size_t start, size_t count, lw_split split)
{
    struct trace trace = {.hash = 7};
    assert_ok(lw_scatter_reduce(pool, start, count, &trace, sizeof trace, fold_trace,
                                combine_traces, as_pointer(split.batch), &split));
    assert_true(trace.from == start && trace.to == start + count);
    return trace.hash;
}

TEST(a_reduction_gives_the_same_bits_for_any_threads_and_threshold)
{
    static const size_t shapes[][2] = {
        {1, 0}, {2, 0},    {127, 0},  {129, 0},     {100003, 0}, {SIZE_MAX - 5, 0},
        {3, 1}, {1000, 1}, {5001, 7}, {5, SIZE_MAX}};
    lw_scatter *pools[] = {open_pool(1), open_pool(2), open_pool(3), open_pool(8)};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        uint64_t serial = hash_of(pools[0], 5, shapes[s][0], (lw_split){0, shapes[s][1]});
        for (size_t turn = 0; turn < 18; turn++)
            assert_int_equal(hash_of(pools[1 + turn % 3], 5, shapes[s][0],
                                     (lw_split){turn / 3 % 3 - 1, shapes[s][1]}),
                             serial);
    }
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        lw_scatter_close(pools[i]);
}

TEST(an_empty_or_invalid_reduction_leaves_the_identity)
{
    lw_scatter *pool = open_pool(2);
    struct trace trace = {.hash = 1};
    size_t size = sizeof trace;
    assert_ok(lw_scatter_reduce(pool, 9, 0, &trace, size, fold_trace, combine_traces, NULL, NULL));
    const lw_status refused[] = {
        lw_scatter_reduce(NULL, 0, 9, &trace, size, fold_trace, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 2, SIZE_MAX, &trace, size, fold_trace, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 0, 9, NULL, size, fold_trace, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 0, 9, &trace, 0, fold_trace, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 0, 9, &trace, SIZE_MAX, fold_trace, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 0, 9, &trace, size, NULL, combine_traces, NULL, NULL),
        lw_scatter_reduce(pool, 0, 9, &trace, size, fold_trace, NULL, NULL, NULL)};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_status(refused[i], LW_INVALID);
    assert_int_equal(trace.hash, 1);
    lw_scatter_close(pool);
}

enum { BINS = 4096, MEETING = 3 };

struct histogram {
    alignas(64) uint32_t bins[BINS];
};

static void fold_histogram(size_t from, size_t to, void *partial, void *meeting)
{
    assert_int_equal(as_number(partial) % alignof(struct histogram), 0);
    meet(meeting);
    for (size_t i = from; i < to; i++)
        ((struct histogram *)partial)->bins[i % BINS]++;
}

static void add_histograms(void *into, const void *from, void *arg)
{
    (void)arg;
    for (size_t bin = 0; bin < BINS; bin++)
        ((struct histogram *)into)->bins[bin] += ((const struct histogram *)from)->bins[bin];
}

TEST(a_large_aligned_result_is_folded_on_every_thread)
{
    static struct histogram total;
    lw_scatter *pool = open_pool(MEETING);
    assert_ok(lw_scatter_reduce(pool, 0, 50 * BINS, &total, sizeof total, fold_histogram,
                                add_histograms, &(struct meeting){MEETING, 0}, ALWAYS));
    for (size_t bin = 0; bin < BINS; bin++)
        assert_int_equal(total.bins[bin], 50);
    lw_scatter_close(pool);
}

static void count_until_stopped(size_t from, size_t to, void *count, void *pieces)
{
    *(size_t *)count += to - from;
    if (count_up(pieces) >= 20)
        lw_scatter_stop();
}

static void add_counts(void *into, const void *from, void *arg)
{
    (void)arg;
    *(size_t *)into += *(const size_t *)from;
}

TEST(a_stopped_reduction_combines_the_pieces_that_were_folded)
{
    lw_scatter *pool = open_pool(3);
    for (size_t threshold = 0; threshold < 2; threshold++) {
        size_t count = 0;
        counter pieces = 0;
        assert_status(lw_scatter_reduce(pool, 0, 5000, &count, sizeof count, count_until_stopped,
                                        add_counts, &pieces, &(lw_split){threshold, 5}),
                      LW_CANCELLED);
        assert_in_range(count_of(&pieces), 21, 23);
        assert_int_equal(count, 5 * count_of(&pieces));
    }
    lw_scatter_close(pool);
}
