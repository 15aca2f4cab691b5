/* laneway-cxx-overhead [PAIRS]: what laneway.hpp costs beside the C interface.
 *
 * Each row does the same work both ways, in pairs of short trials that take turns to go first. The
 * machine's speed drifts, so the figure is the median of the pairs' ratios. */
#include <laneway/laneway.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace
{

constexpr size_t POSTS = 200000, SUBMITS = 200 * 256, CHAINS = 80 * 256, IN_FLIGHT = 256;
constexpr size_t LOOPS = 4000, ITEMS = 1024;
constexpr size_t FIBONACCI_OF = 27, FIBONACCI = 196418, JOINS = 317810;

struct rig {
    lw::runtime runtime{lw::config::parse("lanes: {work: {threads: 1, queue-capacity: 8192, "
                                          "backpressure: BLOCK, block-ms: 60000}}")};
    lw::lane lane = runtime.lane("work");
    lw::scatter pool;
    alignas(128) size_t sum = 0; /* the worker's */
    alignas(128) uint32_t cells[ITEMS] = {};
};

void *as_pointer(size_t number)
{
    return reinterpret_cast<void *>(number);
}

size_t as_number(void *pointer)
{
    return reinterpret_cast<size_t>(pointer);
}

/* Each trial returns a count that must equal its row's. */

template <class Post>
size_t post_all(rig &on, Post post)
{
    for (size_t i = 0; i < POSTS; i++)
        if (post(&on.sum, i) != LW_OK)
            throw std::runtime_error("a post was refused");
    on.lane.idle().await();
    return std::exchange(on.sum, 0);
}

size_t post_in_c(rig &on)
{
    return post_all(on, [lane = on.lane.get()](size_t *sum, size_t) {
        return lw_post(
            lane, LW_NORMAL, [](void *arg) { ++*static_cast<size_t *>(arg); }, sum, nullptr);
    });
}

size_t post_in_cxx(rig &on)
{
    return post_all(on,
                    [lane = on.lane](size_t *sum, size_t) { return lane.post([sum] { ++*sum; }); });
}

struct three_words {
    size_t *sum, from, to;
};

void add_difference(void *arg)
{
    auto *words = static_cast<three_words *>(arg);
    *words->sum += words->to - words->from;
}

/* With cells, since malloc would flatter the header. */
size_t post_words_in_c(rig &on)
{
    return post_all(on, [lane = on.lane.get()](size_t *sum, size_t i) {
        auto *words = static_cast<three_words *>(lw_cell_alloc());
        if (!words)
            return LW_NO_MEMORY;
        *words = {sum, i, i + 1};
        lw_status status = lw_post(lane, LW_NORMAL, add_difference, words, lw_cell_free);
        if (status != LW_OK)
            lw_cell_free(words);
        return status;
    });
}

size_t post_words_in_cxx(rig &on)
{
    return post_all(on, [lane = on.lane](size_t *sum, size_t i) {
        return lane.post([sum, from = i, to = i + 1] { *sum += to - from; });
    });
}

template <size_t Count, int Stages>
size_t laters_in_c(rig &on)
{
    lw_task_fn first = [](void *arg) { return lw_ok(arg, nullptr); };
    lw_map_fn next = [](void *value, void *) {
        return lw_ok(as_pointer(as_number(value) + 1), nullptr);
    };
    lw_later *laters[IN_FLIGHT];
    size_t right = 0;
    for (size_t done = 0; done < Count; done += IN_FLIGHT) {
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            laters[i] = lw_submit(on.lane.get(), LW_NORMAL, first, as_pointer(i), nullptr);
            for (int stage = 0; stage < Stages; stage++)
                laters[i] = lw_map(laters[i], on.lane.get(), next, nullptr, nullptr);
        }
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            lw_result result;
            right += lw_await(laters[i], LW_FOREVER, &result) == LW_OK && !result.error &&
                     as_number(result.value) == i + Stages;
            lw_unref(laters[i]);
        }
    }
    return right;
}

template <size_t Count, int Stages>
size_t laters_in_cxx(rig &on)
{
    lw::later<size_t> laters[IN_FLIGHT];
    size_t right = 0;
    for (size_t done = 0; done < Count; done += IN_FLIGHT) {
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            laters[i] = on.lane.submit([i] { return i; });
            for (int stage = 0; stage < Stages; stage++)
                laters[i] = laters[i].map(on.lane, [](size_t value) { return value + 1; });
        }
        for (size_t i = 0; i < IN_FLIGHT; i++)
            right += laters[i].await() == i + Stages;
    }
    return right;
}

size_t loops_counted(rig &on)
{
    size_t least = *std::min_element(std::begin(on.cells), std::end(on.cells));
    std::fill(std::begin(on.cells), std::end(on.cells), 0);
    return least;
}

size_t loop_in_c(rig &on)
{
    lw_range_fn count = [](size_t from, size_t to, void *cells) {
        for (size_t i = from; i < to; i++)
            static_cast<uint32_t *>(cells)[i]++;
    };
    for (size_t loop = 0; loop < LOOPS; loop++)
        lw_scatter_for(on.pool.get(), 0, ITEMS, count, on.cells, nullptr);
    return loops_counted(on);
}

size_t loop_in_cxx(rig &on)
{
    for (size_t loop = 0; loop < LOOPS; loop++)
        on.pool.for_indices(0, ITEMS, [&](size_t i) { on.cells[i]++; });
    return loops_counted(on);
}

struct fibonacci_call {
    lw_scatter *pool;
    size_t n, answer;
};

void fibonacci_in_c(void *arg)
{
    auto *call = static_cast<fibonacci_call *>(arg);
    if (call->n < 2) {
        call->answer = call->n;
        return;
    }
    fibonacci_call a = {call->pool, call->n - 1, 0}, b = {call->pool, call->n - 2, 0};
    lw_scatter_join(call->pool, fibonacci_in_c, &a, fibonacci_in_c, &b);
    call->answer = a.answer + b.answer;
}

size_t join_in_c(rig &on)
{
    fibonacci_call call = {on.pool.get(), FIBONACCI_OF, 0};
    fibonacci_in_c(&call);
    return call.answer == FIBONACCI ? JOINS : 0;
}

/* The C function is its own callback. This one is so only if it is inlined into the lambdas. */
inline size_t fibonacci_inline(lw::scatter_ref pool, size_t n)
{
    if (n < 2)
        return n;
    auto [a, b] = pool.join([=] { return fibonacci_inline(pool, n - 1); },
                            [=] { return fibonacci_inline(pool, n - 2); });
    return a + b;
}

[[gnu::noinline]] size_t fibonacci_called(lw::scatter_ref pool, size_t n)
{
    if (n < 2)
        return n;
    auto [a, b] = pool.join([=] { return fibonacci_called(pool, n - 1); },
                            [=] { return fibonacci_called(pool, n - 2); });
    return a + b;
}

template <size_t (*Fibonacci)(lw::scatter_ref, size_t)>
size_t join_in_cxx(rig &on)
{
    return Fibonacci(on.pool, FIBONACCI_OF) == FIBONACCI ? JOINS : 0;
}

using trial = size_t (*)(rig &);

constexpr struct row {
    const char *name;
    size_t count;
    trial in_c, in_cxx;
} rows[] = {{"post", POSTS, post_in_c, post_in_cxx},
            {"post, three words", POSTS, post_words_in_c, post_words_in_cxx},
            {"submit", SUBMITS, laters_in_c<SUBMITS, 0>, laters_in_cxx<SUBMITS, 0>},
            {"chain", CHAINS, laters_in_c<CHAINS, 2>, laters_in_cxx<CHAINS, 2>},
            {"loop", LOOPS, loop_in_c, loop_in_cxx},
            {"join", JOINS, join_in_c, join_in_cxx<fibonacci_inline>},
            {"join, not inlined", JOINS, join_in_c, join_in_cxx<fibonacci_called>}};

double ns_for_each(rig &on, const row &work, trial run)
{
    uint64_t began = lw_now();
    if (run(on) != work.count)
        throw std::runtime_error(std::string(work.name) + " gave a wrong result");
    return double(lw_now() - began) / double(work.count);
}

double quantile(std::vector<double> values, double part)
{
    std::sort(values.begin(), values.end());
    return values[size_t(part * double(values.size()))];
}

void measure(rig &on, const row &work, long pairs)
{
    std::vector<double> c, cxx, ratios;
    for (long pair = 0; pair < pairs; pair++) {
        if (pair % 2)
            c.push_back(ns_for_each(on, work, work.in_c));
        cxx.push_back(ns_for_each(on, work, work.in_cxx));
        if (pair % 2 == 0)
            c.push_back(ns_for_each(on, work, work.in_c));
        ratios.push_back(cxx.back() / c.back());
    }
    printf("%-18s %8.1f %8.1f %7.2f   %.2f to %.2f\n", work.name, quantile(c, 0.5),
           quantile(cxx, 0.5), quantile(ratios, 0.5), quantile(ratios, 0.25),
           quantile(ratios, 0.75));
}

} // namespace

int main(int argc, char **argv)
{
    char *end = nullptr;
    long pairs = argc > 1 ? strtol(argv[1], &end, 10) : 101;
    if (argc > 2 || (end && *end) || pairs < 1 || pairs > 100000) {
        fprintf(stderr, "usage: %s [PAIRS], from 1 to 100000\n", argv[0]);
        return 2;
    }
    try {
        rig on;
        printf("%-18s %8s %8s %7s   %s\n", "work", "C, ns", "C++, ns", "C++/C", "middle half");
        for (const row &work : rows)
            measure(on, work, pairs);
    } catch (const std::exception &thrown) {
        fprintf(stderr, "%s\n", thrown.what());
        return 1;
    }
}
