/* Coroutines that return a later, and those of other libraries that await one. */
#include "checks.hpp"

#include <malloc.h>

static pthread_t thread_of(lw::lane lane)
{
    return lane.submit(pthread_self).await();
}

/* Through a volatile, or a compiler may reuse the answer from before a suspension. */
static bool is_on(pthread_t thread)
{
    pthread_t (*volatile self)() = pthread_self;
    return pthread_equal(self(), thread);
}

static lw::later<std::unique_ptr<int>> double_on(lw::lane lane, int n)
{
    co_await lane;
    co_return std::make_unique<int>(2 * n);
}

static lw::later<int> visit(lanes &rig, pthread_t home)
{
    co_await lw::resume_on(rig.other, LW_HIGH);
    assert_true(is_on(home));
    auto inner = double_on(rig.work, 20);
    int n = *co_await inner;
    assert_true(is_on(home));
    co_await rig.work.after(1ms);
    assert_true(is_on(home));
    auto shared = lw::settled(2).share();
    co_return n + co_await shared;
}

TEST(a_coroutine_moves_to_a_lane_and_comes_back_there_after_each_await)
{
    lanes rig;
    assert_int_equal(visit(rig, thread_of(rig.other)).await(), 42);
}

/* One token is a parameter and one a local, which end at different times. */
static lw::later<void> wait_for(lw::later<void> awaited, token parameter, probe *local)
{
    token own(local);
    co_await awaited;
    probe_run(parameter.get());
}

static lw::later<void> move_to(lw::lane lane, token parameter, lw_priority priority = LW_NORMAL)
{
    co_await lw::resume_on(lane, priority);
    probe_run(parameter.get());
}

TEST(a_coroutine_that_never_suspends_needs_no_runtime)
{
    probe parameter{}, local{};
    auto later = wait_for(lw::settled(), token(&parameter), &local);
    assert_true(later.is_settled());
    assert_spent(&parameter, 1);
    assert_spent(&local, 0);
    probe unused[2]{};
    assert_status(code_of(wait_for({}, token(&unused[0]), &unused[1])), LW_INVALID);
}

static lw::later<int> catch_and_throw(lw::later<void> awaited)
{
    try {
        co_await awaited;
    } catch (const oops &thrown) {
        throw oops{thrown.number + 1};
    } catch (const lw::error &thrown) {
        co_return thrown.code();
    }
    co_return 0;
}

TEST(a_failure_is_thrown_at_the_await_and_an_exception_fails_the_coroutine)
{
    lanes rig;
    lw::promise<void> promise(rig.runtime);
    auto later = catch_and_throw(promise.later());
    promise.set_exception(std::make_exception_ptr(oops{1}));
    assert_int_equal(number_thrown_by([&] { later.await(); }), 2);
    assert_status(catch_and_throw(rig.work.after(9h).timeout(1ms)).await(), LW_TIMED_OUT);
}

TEST(a_cancel_or_timeout_reaches_what_is_awaited_and_destroys_the_frame)
{
    lanes rig;
    for (bool times_out : {false, true}) {
        probe parameter{}, local{};
        auto timer = rig.work.after(9h);
        lw::later_ref awaited = timer.ref();
        auto later = wait_for(std::move(timer), token(&parameter), &local);
        if (times_out)
            later = later.timeout(1ms);
        else
            assert_true(later.cancel());
        assert_status(code_of(std::move(later)), times_out ? LW_TIMED_OUT : LW_CANCELLED);
        assert_status(result_of(awaited.get()).error, LW_CANCELLED);
        assert_spent(&parameter, 0);
        assert_spent(&local, 0);
    }
}

TEST(a_cancelled_frame_lasts_until_the_work_that_it_awaits_has_stopped)
{
    probe parameter{}, local{};
    gate held{};
    lanes rig;
    auto later = wait_for(rig.work.submit([&] { gate_pass(&held); }), token(&parameter), &local);
    EVENTUALLY(count_of(&held.arrived));
    assert_true(later.cancel());
    assert_true(untouched(&local));
    gate_open(&held);
    assert_spent(&parameter, 0);
    assert_spent(&local, 0);
}

/* It leaves one task running, one queued behind that, and one detached. */
static lw::later<void> start_three(lanes &rig, gate *held, probe *queued, probe *detached,
                                   lw::later<void> awaited, token)
{
    std::vector<lw::later<void>> kept;
    kept.push_back(rig.other.submit([held] { gate_pass(held); }).timeout(9h));
    kept.push_back(rig.other.submit([own = token(queued)] { probe_run(own.get()); }));
    rig.other.submit([own = token(detached)] { probe_run(own.get()); }).detach();
    co_await awaited;
}

TEST(a_frame_that_is_cancelled_or_fails_outlasts_the_work_that_it_has_yet_to_await)
{
    for (bool fails : {false, true}) {
        probe queued{}, detached{}, parameter{}, callers{}, local{};
        gate held{};
        lanes rig;
        lw::promise<void> promise(rig.runtime);
        auto inner =
            start_three(rig, &held, &queued, &detached, promise.later(), token(&parameter));
        auto later = wait_for(std::move(inner), token(&callers), &local);
        EVENTUALLY(count_of(&held.arrived));
        assert_true(fails ? promise.set_exception(std::make_exception_ptr(lw::error(5)))
                          : later.cancel());
        assert_status(code_of(std::move(later)), fails ? 5 : LW_CANCELLED);
        assert_spent(&queued, 0);
        assert_true(untouched(&parameter) && untouched(&callers));
        gate_open(&held);
        assert_spent(&parameter, 0);
        assert_spent(&callers, 0);
        assert_spent(&detached, 1);
    }
}

static lw::later<void> hand_out(lw::lane lane, lw::later<void> *out, lw::shared_later<void> *shared,
                                lw::later<void> awaited, token)
{
    *out = lane.after(9h);
    *shared = lane.after(9h).share();
    co_await awaited;
}

TEST(a_success_cancels_nothing_and_a_cancel_spares_what_was_shared)
{
    probe succeeded{}, cancelled{};
    lanes rig;
    lw::later<void> out;
    lw::shared_later<void> shared;
    hand_out(rig.work, &out, &shared, rig.work.after(1ms), token(&succeeded)).await();
    assert_spent(&succeeded, 0);
    assert_true(out.cancel() && shared.cancel());
    assert_true(hand_out(rig.work, &out, &shared, rig.work.after(9h), token(&cancelled)).cancel());
    assert_true(out.is_settled() && untouched(&cancelled));
    assert_true(shared.cancel());
    assert_spent(&cancelled, 0);
}

static lw::later<void> lend_for_ever(lw::lane lane, token parameter)
{
    co_await lane;
    for (std::vector<int> data(2);; probe_run(parameter.get())) {
        auto first = lane.submit([&] { data[0]++; }), second = lane.submit([&] { data[1]++; });
        co_await first;
        co_await second;
    }
}

TEST(a_cancel_that_races_with_borrowers_frees_the_frame_after_them)
{
    lanes rig;
    for (size_t i = 0; i < scaled(1000, 20000); i++) {
        probe parameter{};
        auto later = lend_for_ever(rig.work, token(&parameter));
        EVENTUALLY(count_of(&parameter.runs) >= i % 3);
        assert_true(later.cancel());
        EVENTUALLY(count_of(&parameter.frees));
    }
}

static lw::later<void> await_itself(lw::later<void> go, lw::shared_later<void> *self, token own)
{
    co_await go;
    try {
        co_await *self;
    } catch (const lw::error &) {
        probe_run(own.get());
    }
}

TEST(a_coroutine_that_awaits_itself_fails_and_is_not_resumed)
{
    probe parameter{};
    lanes rig;
    lw::promise<void> go(rig.runtime);
    lw::shared_later<void> self = await_itself(go.later(), &self, token(&parameter)).share();
    go.set_value();
    assert_status(code_thrown_by([&] { self.await(); }), LW_WOULD_DEADLOCK);
    assert_spent(&parameter, 0);
}

static lw::later<void> stay_urgent(lanes &rig, lw::later<void> awaited, probe *back, probe *moved)
{
    co_await lw::resume_on(rig.work, LW_HIGH);
    co_await awaited;
    probe_run(back);
    co_await rig.work;
    probe_run(moved);
}

TEST(a_coroutine_keeps_its_priority_across_awaits_and_moves)
{
    probe plain{}, back{}, moved{};
    gate held{};
    lanes rig(1);
    lw::promise<void> promise(rig.runtime);
    auto later = stay_urgent(rig, promise.later(), &back, &moved);
    wait_until_idle(rig.work.get());
    hold_workers(rig.work.get(), &held, 1);
    assert_ok(post_probe(rig.work.get(), LW_NORMAL, &plain));
    promise.set_value();
    gate_open(&held);
    later.await();
    assert_spent(&plain, 1);
    assert_true(moved.order < plain.order);
}

static lw::later<void> move_after(lw::later<void> awaited, lw::lane lane)
{
    co_await awaited;
    co_await lane;
}

TEST(a_coroutine_keeps_the_strand_that_it_was_given)
{
    lanes rig;
    lw::promise<void> promise(rig.runtime);
    auto later = move_after(promise.later(), lw::strand(rig.work));
    promise.set_value();
    assert_ok(code_of(std::move(later)));
}

static lw::later<void> throw_on(lw::lane lane)
{
    co_await lane;
    throw lw::error(77);
}

TEST(a_coroutine_that_throws_is_counted_and_traced_as_failed_under_its_own_name)
{
    lanes rig;
    std::string text =
        trace_of(rig.runtime, [&] { assert_int_equal(code_of(throw_on(rig.work)), 77); });
    assert_int_equal(metrics_of(rig.work.get()).failed, 1);
    assert_true(text.find("\"error\":77") != text.npos);
    assert_true(!names_private_functions(text) || text.find("\"throw_on(") != text.npos);
}

TEST(refusal_and_eviction_each_destroy_the_frame_once)
{
    probe evicted{}, refused{}, urgent{};
    gate held{};
    lanes rig(1, 1, "DROP_LOWEST");
    hold_workers(rig.work.get(), &held, 1);
    auto low = move_to(rig.work, token(&evicted), LW_LOW);
    auto high = move_to(rig.work, token(&urgent), LW_HIGH);
    assert_status(code_of(std::move(low)), LW_CANCELLED);
    assert_status(code_of(move_to(rig.work, token(&refused))), LW_REJECTED);
    assert_spent(&evicted, 0);
    assert_spent(&refused, 0);
    gate_open(&held);
    high.await();
    assert_spent(&urgent, 1);
}

TEST(a_full_lane_whose_caller_runs_leaves_the_coroutine_on_its_caller)
{
    probe parameter{};
    gate held{};
    lanes rig(1, 1, "CALLER_RUNS");
    hold_workers(rig.work.get(), &held, 1);
    assert_ok(rig.work.post([] {}));
    assert_true(move_to(rig.work, token(&parameter)).is_settled());
    assert_spent(&parameter, 1);
    gate_open(&held);
}

static lw::later<void> hop(lw::lane first, lw::lane second, token parameter)
{
    co_await first;
    co_await second;
    probe_run(parameter.get());
}

TEST(a_coroutine_that_was_admitted_is_not_refused_by_a_full_lane)
{
    probe parameter{};
    gate held{};
    lanes rig(1, 1);
    hold_workers(rig.work.get(), &held, 1);
    assert_ok(rig.work.post([] {}));
    auto later = hop(rig.other, rig.work, token(&parameter));
    EVENTUALLY(metrics_of(rig.work.get()).waiting);
    gate_open(&held);
    later.await();
    assert_spent(&parameter, 1);
}

static lw::later<void> call_behind_a_waiting_submit(lanes &rig, probe *parameter, probe *local)
{
    co_await rig.other;
    auto waiting = rig.work.submit([] {});
    auto called = wait_for(lw::settled(), token(parameter), local);
    assert_true(called.is_settled());
    assert_int_equal(metrics_of(rig.work.get()).waiting, 1);
}

TEST(a_coroutine_starts_on_its_caller_though_their_job_waits_for_room)
{
    probe parameter{}, local{};
    gate held{};
    lanes rig(1, 1);
    hold_workers(rig.work.get(), &held, 1);
    assert_ok(rig.work.post([] {}));
    call_behind_a_waiting_submit(rig, &parameter, &local).await();
    assert_spent(&parameter, 1);
    gate_open(&held);
}

TEST(shutdown_finishes_or_destroys_each_frame_once)
{
    probe finished{}, sleeping{}, local{}, on_main{}, too_late{};
    lanes rig;
    hop(rig.work, rig.other, token(&finished)).detach();
    wait_for(rig.work.after(9h), token(&sleeping), &local).detach();
    move_to(rig.runtime.lane("main"), token(&on_main)).detach();
    assert_status(rig.runtime.shutdown(), LW_CANCELLED);
    assert_status(code_of(move_to(rig.work, token(&too_late))), LW_CLOSED);
    assert_spent(&finished, 1);
    for (probe *each : {&sleeping, &local, &on_main, &too_late})
        assert_spent(each, 0);
}

static lw::later<void> go_round(lw::lane lane, token parameter, bool suspends)
{
    co_await lane;
    for (;;) {
        probe_run(parameter.get());
        auto next = suspends ? double_on(lane, 1) : lw::settled(std::make_unique<int>(2));
        co_await next;
    }
}

TEST(a_cancel_that_races_with_an_endless_coroutine_ends_it)
{
    lanes rig;
    for (size_t i = 0; i < scaled(500, 20000); i++) {
        probe parameter{};
        auto later = go_round(rig.work, token(&parameter), i % 4);
        EVENTUALLY(count_of(&parameter.runs) >= i % 3);
        assert_true(later.cancel());
        EVENTUALLY(count_of(&parameter.frees));
    }
}

#if !INSTRUMENTED
TEST(an_endless_coroutine_runs_in_constant_memory)
{
    probe parameter{};
    lanes rig(1);
    auto later = go_round(rig.work, token(&parameter), true);
    EVENTUALLY(count_of(&parameter.runs) > 1000);
    size_t before = mallinfo2().uordblks;
    uint32_t runs = count_of(&parameter.runs);
    EVENTUALLY(count_of(&parameter.runs) > runs + 50000);
    assert_true(mallinfo2().uordblks < before + 500000);
    assert_true(later.cancel());
}
#endif

static stranger await_as_stranger(lw::lane lane, lw::later<int> awaited, token report)
{
    try {
        co_await lane;
        probe_run(report.get());
        report->error = co_await awaited;
    } catch (const lw::error &thrown) {
        report->error = thrown.code();
    }
}

TEST(another_librarys_coroutine_is_resumed_once_and_sees_a_cancel_as_an_exception)
{
    probe valued{}, cancelled{}, dropped{};
    lanes rig;
    pthread_t home = thread_of(rig.other);
    await_as_stranger(rig.other, rig.work.after(1ms, [] { return 5; }), token(&valued));
    assert_spent(&valued, 1);
    assert_true(pthread_equal(valued.thread, home));
    assert_int_equal(valued.error, 5);

    await_as_stranger(rig.other, rig.work.after(9h, [] { return 5; }), token(&cancelled));
    await_as_stranger(rig.runtime.lane("main"), lw::settled(5), token(&dropped));
    assert_status(rig.runtime.shutdown(), LW_CANCELLED);
    assert_spent(&cancelled, 1);
    assert_spent(&dropped, 0);
    assert_status(cancelled.error, LW_CANCELLED);
    assert_status(dropped.error, LW_CANCELLED);
}
