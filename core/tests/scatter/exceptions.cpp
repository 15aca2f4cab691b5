// C++ exceptions that leave a loop or a join. Plain checks, since the tests' support is C.
#include <laneway/scatter.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0                                                                         \
                 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort()))

namespace
{

using Action = std::function<void()>;

lw_scatter *pool;
const std::thread::id main_thread = std::this_thread::get_id();

struct Thrown {
};

bool on_main()
{
    return std::this_thread::get_id() == main_thread;
}

void nap()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void wait_until(const std::function<bool()> &condition)
{
    for (int naps = 0; !condition(); nap())
        EXPECT(++naps < 60000);
}

void call(void *action)
{
    (*static_cast<Action *>(action))();
}

void call_in_range(size_t, size_t, void *action)
{
    call(action);
}

lw_status join(Action a, Action b)
{
    return lw_scatter_join(pool, call, &a, call, &b);
}

lw_status hand_over(const Action &action)
{
    std::atomic<bool> has_begun{false};
    return join([&] { wait_until([&] { return has_begun.load(); }); },
                [&] {
                    has_begun = true;
                    action();
                });
}

void expect_throw(const Action &action)
{
    bool caught = false;
    try {
        action();
    } catch (const Thrown &) {
        caught = true;
    }
    EXPECT(caught && lw_scatter_thread_index() == 0 && !lw_scatter_stopped());
    EXPECT(hand_over([] {}) == LW_OK);
}

// Throws on the caller once the helper is inside, and the helper outlasts the throw.
void check_loop(const std::function<void(Action *)> &run_loop)
{
    std::atomic<int> begun{0};
    std::atomic<int> finished{0};
    Action item = [&] {
        if (on_main()) {
            wait_until([&] { return begun > 0; });
            throw Thrown{};
        }
        begun++;
        wait_until(lw_scatter_stopped);
        nap();
        finished++;
    };
    expect_throw([&] { run_loop(&item); });
    EXPECT(begun == 1 && finished == 1);
}

void every_form_of_loop_stops_and_waits_for_its_helper()
{
    // With no threshold, the monitor shares it.
    for (size_t threshold = 0; threshold < 2; threshold++) {
        const lw_split split = {threshold, 1};
        check_loop(
            [&](Action *item) { lw_scatter_for(pool, 0, 100, call_in_range, item, &split); });
        check_loop([&](Action *item) {
            long sum = 0;
            EXPECT(lw_scatter_reduce(
                       pool, 0, 100, &sum, sizeof sum,
                       [](size_t, size_t, void *, void *arg) { call(arg); },
                       [](void *, const void *, void *) {}, item, &split) == LW_INVALID);
        });
        check_loop([&](Action *item) {
            auto expand = [](size_t, lw_sink *sink, void *arg) {
                static const char outputs[5000] = {};
                lw_sink_put_many(sink, outputs, sizeof outputs);
                call(arg);
            };
            EXPECT(lw_scatter_map(
                       pool, 0, 100, expand, 1, [](void *, size_t, void *) {}, item, &split) ==
                   LW_INVALID);
        });
    }
    check_loop([](Action *item) {
        lw_scatter_share(
            pool, [](unsigned, void *arg) { return call(arg), true; }, nullptr, item);
    });
}

void a_loop_that_was_not_shared_is_left_cleanly()
{
    for (size_t count : {1, 1000}) {
        Action item = [] {
            if (on_main())
                throw Thrown{};
        };
        expect_throw([&] { lw_scatter_for(pool, 0, count, call_in_range, &item, nullptr); });
    }
}

void a_collector_that_throws_lets_the_others_collect()
{
    static std::atomic<int> arrived;
    static std::atomic<bool> has_thrown;
    auto expand = [](size_t index, lw_sink *sink, void *) {
        lw_sink_put(sink, &index);
        arrived++;
        wait_until([] { return on_main() ? arrived == 2 : has_thrown.load(); });
    };
    auto collect = [](void *, size_t, void *) {
        if (!has_thrown.exchange(true))
            throw Thrown{};
    };
    const lw_split split = {1, 1};
    expect_throw([&] {
        EXPECT(lw_scatter_map(pool, 0, 2, expand, sizeof(size_t), collect, nullptr, &split) ==
               LW_INVALID);
    });
}

void a_join_waits_for_a_stolen_fork_and_drops_a_pending_one()
{
    std::atomic<bool> has_begun{false};
    std::atomic<bool> dropped{false};
    bool has_finished = false;
    Action throw_from_inner_join = [&] {
        try {
            join([] { throw Thrown{}; }, [] { EXPECT(!"a pending fork ran"); });
        } catch (const Thrown &) {
            dropped = true;
            throw;
        }
    };
    expect_throw([&] {
        join(
            [&] {
                wait_until([&] { return has_begun.load(); });
                throw_from_inner_join();
            },
            [&] {
                has_begun = true;
                wait_until([&] { return dropped.load(); });
                nap();
                has_finished = true;
            });
    });
    EXPECT(has_finished);
    expect_throw([] {
        join([] {},
             [] {
                 if (on_main())
                     throw Thrown{};
                 hand_over([] { throw Thrown{}; });
             });
    });
}

void a_waiter_that_throws_in_a_descendant_cancels_that_and_unwinds_its_own_call()
{
    lw_status inner = LW_OK;
    expect_throw([&] {
        hand_over([&] {
            lw_status status = hand_over([] { throw Thrown{}; });
            nap();
            inner = status;
        });
    });
    EXPECT(inner == LW_CANCELLED);
}

} // namespace

int main() // NOLINT(bugprone-exception-escape): one that escapes fails the test
{
    lw_scatter_options options = {};
    options.threads = 2;
    pool = lw_scatter_open(&options, nullptr);
    every_form_of_loop_stops_and_waits_for_its_helper();
    a_loop_that_was_not_shared_is_left_cleanly();
    a_collector_that_throws_lets_the_others_collect();
    a_join_waits_for_a_stolen_fork_and_drops_a_pending_one();
    a_waiter_that_throws_in_a_descendant_cancels_that_and_unwinds_its_own_call();
    lw_scatter_close(pool);
}
