/* Chains, joins and timers. */
#include "wide.h"

static lw_result pass_on(void *value, void *arg)
{
    (void)arg;
    return lw_ok(value, NULL);
}

static void submit_and_await(size_t n)
{
    lw_lane *lane = wide_open(wide_workers(1), 2048, LW_BLOCK).lane;
    wide_start();
    for (size_t i = 0; i < n; i++)
        wide_finish(lw_submit(lane, LW_NORMAL, wide_succeed, NULL, NULL), 0);
    wide_stop();
}

static lw_later *chain(lw_later *later, lw_lane *lane, size_t links)
{
    for (size_t i = 0; i < links; i++)
        later = lw_map(later, lane, pass_on, NULL, NULL);
    return later;
}

static void settle_chain(lw_runtime *runtime, lw_lane *lane, size_t n)
{
    lw_promise *promise;
    wide_start();
    lw_later *end = chain(lw_promise_new(runtime, &promise), lane, n);
    EXPECT(lw_promise_settle(promise, lw_ok(NULL, NULL)));
    wide_finish(end, 0);
    wide_stop();
}

static void chain_inline(size_t n)
{
    settle_chain(wide_open(1, 2048, LW_BLOCK).runtime, NULL, n);
}

static void chain_on_lane(size_t n)
{
    struct wide_rig rig = wide_open(wide_workers(2), 2048, LW_BLOCK);
    settle_chain(rig.runtime, rig.lane, n);
}

static void cancel_chain(size_t n)
{
    struct wide_rig rig = wide_open(1, 2048, LW_BLOCK);
    lw_promise *promise;
    wide_start();
    lw_later *end = chain(lw_promise_new(rig.runtime, &promise), rig.lane, n);
    EXPECT(lw_cancel(end));
    wide_finish(end, LW_CANCELLED);
    EXPECT(!lw_promise_settle(promise, lw_ok(NULL, NULL)));
    wide_stop();
}

struct loop {
    lw_lane *lane;
    size_t left;
};

static lw_later *go_round(void *value, void *arg)
{
    struct loop *loop = arg;
    lw_later *step = lw_submit(loop->lane, LW_NORMAL, wide_succeed, value, NULL);
    return --loop->left ? lw_flat_map(step, loop->lane, go_round, loop, NULL) : step;
}

static void flat_map_loop(size_t n)
{
    struct loop loop = {wide_open(wide_workers(1), 2048, LW_BLOCK).lane, n};
    wide_start();
    wide_finish(go_round(NULL, &loop), 0);
    wide_stop();
}

static void join(size_t n, lw_later *(*combine)(lw_later *const *, size_t))
{
    lw_lane *lane = wide_open(1, n, LW_REJECT).lane;
    lw_later **laters = wide_scratch(n, sizeof(lw_later *));
    wide_hold(lane);
    wide_start();
    for (size_t i = 0; i < n; i++)
        laters[i] = lw_submit(lane, LW_NORMAL, wide_succeed, NULL, NULL);
    lw_later *joined = combine(laters, n);
    wide_release();
    wide_finish(joined, 0);
    wide_drain(lane);
    wide_stop();
}

static void join_all(size_t n)
{
    join(n, lw_all);
}

static void join_all_settled(size_t n)
{
    join(n, lw_all_settled);
}

static void join_any(size_t n)
{
    join(n, lw_any);
}

static void observe(void *value, void *arg)
{
    (void)value;
    (void)arg;
}

/* Nearly all of the callbacks find the lane full, and go by its waiting list. */
static void many_callbacks(size_t n)
{
    struct wide_rig rig = wide_open(1, 64, LW_REJECT);
    lw_promise *promise;
    lw_later *later = lw_promise_new(rig.runtime, &promise);
    wide_hold(rig.lane);
    wide_start();
    for (size_t i = 0; i < n; i++)
        later = lw_on_value(later, rig.lane, observe, NULL, NULL);
    EXPECT(lw_promise_settle(promise, lw_ok(NULL, NULL)));
    wide_release();
    EXPECT(wide_drain(rig.lane).completed == n + 1);
    wide_stop();
}

static void cancel_shuffled(lw_later **laters, const size_t *order, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        EXPECT(lw_cancel(laters[order[i]]));
        lw_unref(laters[order[i]]);
    }
}

static void cancel_branches(size_t n)
{
    struct wide_rig rig = wide_open(1, 2048, LW_BLOCK);
    lw_later **branches = wide_scratch(n, sizeof(lw_later *));
    const size_t *order = wide_shuffled(n);
    lw_promise *promise;
    lw_later *trunk = lw_promise_new(rig.runtime, &promise);
    wide_start();
    for (size_t i = 0; i < n; i++)
        branches[i] = chain(lw_ref(trunk), rig.lane, 1);
    cancel_shuffled(branches, order, n);
    wide_stop();
}

static void arm_and_cancel(size_t n)
{
    lw_lane *lane = wide_open(wide_workers(1), 2048, LW_BLOCK).lane;
    lw_later **timers = wide_scratch(n, sizeof(lw_later *));
    const size_t *order = wide_shuffled(n);
    wide_start();
    for (size_t i = 0; i < n; i++) {
        uint64_t ns = LW_SECONDS(600) + LW_MS(order[n - 1 - i]);
        timers[i] = lw_after(lane, LW_NORMAL, ns, wide_succeed, NULL, NULL);
    }
    cancel_shuffled(timers, order, n);
    wide_stop();
}

static void arm_and_fire(size_t n)
{
    lw_lane *lane = wide_open(wide_workers(1), 2048, LW_BLOCK).lane;
    lw_later **timers = wide_scratch(n, sizeof(lw_later *));
    const size_t *order = wide_shuffled(n);
    wide_start();
    for (size_t i = 0; i < n; i++)
        timers[i] = lw_after(lane, LW_NORMAL, 100 * order[i], wide_succeed, NULL, NULL);
    for (size_t i = 0; i < n; i++)
        wide_finish(timers[i], 0);
    wide_stop();
}

static void beat_timeouts(size_t n)
{
    lw_runtime *runtime = wide_open(1, 2048, LW_BLOCK).runtime;
    wide_start();
    for (size_t i = 0; i < n; i++) {
        lw_promise *promise;
        lw_later *later = lw_timeout(lw_promise_new(runtime, &promise), LW_SECONDS(3600));
        EXPECT(lw_promise_settle(promise, lw_ok(NULL, NULL)));
        wide_finish(later, 0);
    }
    wide_stop();
}

static void close_with_repeats(size_t n)
{
    struct wide_rig rig = wide_open(1, 2048, LW_BLOCK);
    wide_start();
    for (size_t i = 0; i < n; i++)
        lw_unref(lw_every(rig.lane, LW_NORMAL, LW_SECONDS(600) + i, wide_nothing, NULL, NULL));
    EXPECT(lw_close(rig.runtime) == LW_OK);
    wide_stop();
}

const struct wide_case wide_later_cases[] = {
    {"await", "round trip", 200, submit_and_await, 0, 0},
    {"chain-inline", "link", 10000, chain_inline, 0, 0},
    {"chain-on-lane", "link", 3000, chain_on_lane, 0, 0},
    {"chain-cancel", "link", 10000, cancel_chain, 0, 0},
    {"flat-map-loop", "round", 3000, flat_map_loop, 0, 0},
    {"join-all", "Later", 5000, join_all, 0, 0},
    {"join-all-settled", "Later", 5000, join_all_settled, 0, 0},
    {"join-any", "Later", 5000, join_any, 0, 0},
    {"callbacks", "callback", 5000, many_callbacks, 0, 0},
    {"branches-cancel", "branch", 3000, cancel_branches, 0, 0},
    {"timers-cancel", "timer", 10000, arm_and_cancel, 0, 0},
    {"timers-fire", "timer", 10000, arm_and_fire, 0, 0},
    {"timeouts-beaten", "timeout", 10000, beat_timeouts, 0, 0},
    {"repeats-close", "repeat", 3000, close_with_repeats, 0, 0},
    {0},
};
