/* A tour of laneway.hpp. The page on C++ shows these functions. */
#include <laneway/laneway.hpp>

#include <cstdio>
#include <numeric>

using namespace std::chrono_literals;

static int chain(const lw::runtime &runtime)
{
    return runtime.lane("io")
        .submit([] { return std::make_unique<int>(21); })
        .map(runtime.lane("compute"), [](std::unique_ptr<int> number) { return *number * 2; })
        .timeout(1min)
        .await(); // rethrows what a task threw
}

static std::string squares(lw::lane compute)
{
    std::string text;
    auto next = [n = 0]() mutable { return n < 5 ? std::optional(n++) : std::nullopt; };
    auto square = [](int n) { return std::to_string(n * n); };
    auto append = [&](const std::string &word) { text += word + ' '; };
    lw::pipeline(compute, 16, next, lw::side_by_side(compute, square),
                 lw::in_order(compute, append))
        .await();
    return text;
}

static double sum(lw::scatter_ref pool, const std::vector<double> &numbers)
{
    auto fold = [&](size_t from, size_t to, double partial) {
        return std::accumulate(numbers.data() + from, numbers.data() + to, partial);
    };
    return pool.reduce(0, numbers.size(), 0.0, fold, std::plus<>());
}

#ifdef LW_HAS_COROUTINES
static lw::later<int> respond(lw::lane io, lw::lane compute, std::string request)
{
    co_await compute; // throws lw::error if the lane refuses
    auto lookup = io.submit([&] { return std::stoi(request); });
    int number = co_await lookup; // comes back to compute
    co_return number * 2;
}
#endif

static uint64_t id_seen_by_a_task(lw::lane compute)
{
    auto start = [&] { return compute.submit([] { return lw::context::current().id(); }); };
    return lw::context("search", 7).run(start).await();
}

int main()
{
    try {
        lw::runtime runtime;
        lw::scatter pool;
#ifdef LW_HAS_COROUTINES
        if (respond(runtime.lane("io"), runtime.lane("compute"), "21").await() != 42)
            return 1;
#endif
        if (id_seen_by_a_task(runtime.lane("compute")) != 7)
            return 1;
        printf("%d, %sand %g\n", chain(runtime), squares(runtime.lane("compute")).c_str(),
               sum(pool, std::vector(1000, 0.5)));
    } catch (const std::exception &thrown) {
        fprintf(stderr, "%s\n", thrown.what());
        return 1;
    }
}
