/* Runtimes, posts, typed Laters and timers. */
#include "checks.hpp"

TEST(a_chain_moves_its_values_from_lane_to_lane)
{
    lw::runtime runtime;
    int n = runtime.lane("io")
                .submit([] { return std::make_unique<int>(21); })
                .map(runtime.lane("compute"), [](std::unique_ptr<int> p) { return *p * 2; })
                .await();
    assert_int_equal(n, 42);
}

struct alignas(128) wide {
    int number;
};

static int seven()
{
    return 7;
}

TEST(values_of_any_size_and_alignment_arrive_whole)
{
    lanes rig;
    std::string text = rig.work.submit(seven)
                           .map(rig.other, [](int n) { return n + 0.5; })
                           .map(lw::no_lane, [](double n) { return wide{int(n * 2)}; })
                           .map(rig.work,
                                [](wide &value) {
                                    assert_int_equal(as_number(&value) % alignof(wide), 0);
                                    return std::string(size_t(value.number), 'x');
                                })
                           .with_priority(LW_HIGH)
                           .timeout(std::chrono::hours::max())
                           .await();
    assert_int_equal(text.size(), 15);
}

TEST(an_exception_skips_stages_and_is_rethrown_by_await)
{
    probe skipped{};
    lanes rig;
    auto later = rig.work.submit([]() -> int { throw oops{3}; })
                     .map(rig.other, [held = token(&skipped)](int) { probe_run(held.get()); });
    assert_int_equal(number_thrown_by([&] { later.await(); }), 3);
    assert_spent(&skipped, 0);
    assert_status(code_of(std::move(later)), LW_INVALID);
}

TEST(c_sees_an_exception_as_a_code_and_a_message)
{
    auto thrown = lw::failed(std::out_of_range("too far"));
    assert_int_equal(result_of(thrown.get()).error, lw::exception_code);
    assert_string_equal(lw_result_message(result_of(thrown.get())), "too far");
    assert_status(finish(lw::failed(std::bad_alloc()).release()), LW_NO_MEMORY);
    assert_int_equal(finish(lw::failed(lw::error(5)).release()), 5);
    assert_int_equal(code_of(lw::later<void>(lw_settled(lw_fail(6, "from C")))), 6);
}

TEST(recover_sees_the_exception_and_may_throw_another)
{
    auto again = [](lw::outcome failure) -> int {
        throw oops{number_thrown_by([&] { failure.rethrow(); }) + 1};
    };
    auto number = [](lw::outcome failure) { return number_thrown_by([&] { failure.rethrow(); }); };
    assert_int_equal(
        lw::failed<int>(oops{1}).recover(lw::no_lane, again).recover(lw::no_lane, number).await(),
        2);
    assert_int_equal(lw::settled(9).recover(lw::no_lane, number).await(), 9);
}

TEST(a_post_or_callback_that_throws_is_logged_and_the_lane_goes_on)
{
    lanes rig(1);
    assert_ok(rig.work.post([] { throw std::runtime_error("lost post"); }));
    rig.work.idle().await();
    assert_int_equal(logged("on lane work: lost post (an exception)"), 1);
    advance_clock(HOURS(1));
    lw::settled().finally(rig.work, [](lw::result<void>) { throw std::runtime_error("lost end"); });
    rig.work.idle().await();
    assert_int_equal(logged("lost end"), 1);
}

TEST(a_task_may_end_its_thread)
{
    lanes rig(1);
    assert_status(code_of(rig.work.submit([] { pthread_exit(nullptr); })), LW_CANCELLED);
    assert_int_equal(rig.work.submit(seven).await(), 7);
}

TEST(a_function_is_destroyed_once_whether_it_runs_or_is_refused_or_cancelled)
{
    probe ran{}, cancelled{}, refused[3]{};
    gate held{};
    lanes rig(1, 2);
    auto holding = [](probe *counted) { return [own = token(counted)] { probe_run(own.get()); }; };
    hold_workers(rig.work.get(), &held, 1);
    assert_ok(rig.work.post(holding(&ran)));
    lw::later<void> queued, unmade;
    assert_ok(rig.work.try_submit(holding(&cancelled), queued));
    assert_status(rig.work.post(holding(&refused[0])), LW_REJECTED);
    assert_status(rig.work.try_submit(holding(&refused[1]), unmade), LW_REJECTED);
    assert_status(code_of(rig.work.submit(holding(&refused[2]))), LW_REJECTED);
    assert_false(queued.wait_for(-1s));
    bool was_told = false;
    queued = queued.on_cancel(lw::no_lane, [&] { was_told = true; });
    assert_true(queued.ref().cancel());
    assert_true(was_told);
    assert_status(code_of(std::move(queued)), LW_CANCELLED);
    gate_open(&held);
    assert_spent(&ran, 1);
    assert_spent(&cancelled, 0);
    for (probe &each : refused)
        assert_spent(&each, 0);
}

TEST(inner_work_may_borrow_the_captures_of_a_flat_map)
{
    gate held{};
    lanes rig(1);
    hold_workers(rig.work.get(), &held, 1);
    static lw::lane inner = rig.work;
    auto later = lw::settled(std::string("abc"))
                     .flat_map(lw::no_lane, [n = size_t(4)](const std::string &text) {
                         return inner.submit([&] { return n + text.size(); });
                     });
    gate_open(&held);
    assert_int_equal(later.await(), 7);
    auto throwing = lw::settled().flat_map(rig.work, []() -> lw::later<int> { throw oops{5}; });
    assert_int_equal(number_thrown_by([&] { throwing.await(); }), 5);
}

TEST(finally_moves_the_value_to_the_main_lane)
{
    probe value{};
    token kept;
    gate held{};
    lanes rig;
    rig.runtime.main_bind();
    auto later = rig.work.submit([&] { return gate_pass(&held), token(&value); });
    assert_status(code_thrown_by([&] { later.await(); }), LW_MAIN_THREAD_BLOCKED);
    gate_open(&held);
    later.finally(rig.runtime.lane("main"),
                  [&](lw::result<token> ending) { kept = ending.value(); });
    EVENTUALLY((rig.runtime.tick(), kept));
    assert_ok(rig.runtime.shutdown());
    assert_true(untouched(&value));
}

TEST(readers_of_a_shared_later_cannot_move_or_cancel_it)
{
    lanes rig;
    lw::promise<std::string> promise(rig.runtime);
    const lw::shared_later<std::string> shared = promise.later().share();
    assert_true(shared.follow().cancel());
    auto length = shared.follow().map(rig.work, [](auto text) { return text.size(); });
    assert_true(promise.set_value(40, 'x'));
    assert_false(promise.set_value("again"));
    assert_int_equal(length.await(), 40);
    assert_int_equal(shared.await().size(), 40);
    assert_int_equal(shared.follow().await().size(), 40);
}

TEST(a_promise_fails_with_an_exception_and_cancels_when_dropped)
{
    lanes rig;
    lw::later<void> orphan = lw::promise<void>(rig.runtime).later();
    assert_status(code_of(std::move(orphan)), LW_CANCELLED);
    lw::promise<void> promise(rig.runtime);
    assert_true(promise.set_exception(std::make_exception_ptr(oops{8})));
    assert_int_equal(number_thrown_by([&] { promise.later().await(); }), 8);
}

using number = std::unique_ptr<int>;

/* Gives 0, 1 and 2, but one of them may throw. */
static std::vector<lw::later<number>> three_numbers(lw::lane lane, int throwing)
{
    std::vector<lw::later<number>> laters;
    laters.reserve(3);
    for (int i = 0; i < 3; i++)
        laters.push_back(
            lane.submit([=] { return i == throwing ? throw oops{9} : std::make_unique<int>(i); }));
    return laters;
}

TEST(gathers_move_their_values)
{
    lanes rig(1);
    assert_int_equal(*lw::all(three_numbers(rig.work, -1)).await().at(2), 2);
    assert_int_equal(number_thrown_by([&] { lw::all(three_numbers(rig.work, 1)).await(); }), 9);
    assert_int_equal(*lw::any(three_numbers(rig.work, 0)).await(), 1);
    auto each = lw::all_settled(three_numbers(rig.work, 0)).await();
    assert_int_equal(number_thrown_by([&] { each[0].await(); }), 9);
    assert_int_equal(*each[2].await(), 2);
    auto [first, second] = lw::all(rig.work.submit(seven), lw::settled(std::string("ab"))).await();
    assert_int_equal(first, 7);
    assert_string_equal(second.c_str(), "ab");
    lw::all(std::vector<lw::later<void>>()).await();
}

TEST(timers_take_chrono_durations_and_times)
{
    using std::chrono::steady_clock;
    assert_int_equal(lw::duration(1.5ms).ns, 1500000);
    assert_int_equal(lw::duration(-1ns).ns, 0);
    assert_int_equal(lw::duration(std::chrono::hours::max()).ns, LW_FOREVER);
    static counter last_run;
    lanes rig;
    auto soon = rig.work.after(1h, seven), far = rig.work.at(steady_clock::now() + 9h, seven);
    auto cut_short = rig.work.after(9h).timeout(1h);
    flush_timers(rig.work.get());
    assert_false(soon.is_settled());
    advance_clock(HOURS(2));
    assert_int_equal(soon.await(), 7);
    assert_status(code_of(std::move(cut_short)), LW_TIMED_OUT);
    assert_false(far.wait_until(steady_clock::now()));
    assert_true(far.reschedule(steady_clock::now()));
    assert_int_equal(far.await(), 7);

    auto repeat = rig.work.every(100us, [runs = 0U]() mutable { last_run = ++runs; });
    EVENTUALLY(count_of(&last_run) >= 3);
    assert_true(repeat.cancel());
}

TEST(bad_settings_and_names_throw_with_their_cause)
{
    lanes rig;
    try {
        (void)rig.runtime.lane("wrok");
        assert_true(false);
    } catch (const lw::error &thrown) {
        assert_string_equal(thrown.what(), "there is no lane \"wrok\"");
    }
    assert_status(code_thrown_by([] { lw::config::parse("lanes: ["); }), LW_INVALID);
    assert_status(code_thrown_by([] { lw::config().set("lanes.io.thread", "1"); }), LW_INVALID);
    assert_status(code_thrown_by([&] { lw::strand none(rig.work, 0); }), LW_INVALID);
    assert_status(code_thrown_by([] { lw::group none(lw::no_lane); }), LW_INVALID);
    rig.runtime.reload(lw::config::parse("lanes: {fresh: {threads: 1}}"));
    assert_string_equal(rig.runtime.lane("fresh").name(), "fresh");
}

TEST(the_main_thread_may_poll_and_may_await_what_has_settled)
{
    lanes rig;
    rig.runtime.main_bind();
    lw::promise<std::string> promise(rig.runtime);
    auto later = promise.later();
    assert_false(later.poll().has_value());
    promise.set_value("kept");
    assert_true(later.poll()->value() == "kept");
    assert_true(later.await() == "kept");
    auto shared = lw::failed<int>(lw::error(5)).share();
    assert_int_equal(shared.poll()->code(), 5);
}

struct worse_oops : oops {
};

TEST(failed_keeps_the_type_of_a_handled_exception_and_opens_a_pointer)
{
    auto pointed = lw::failed(std::make_exception_ptr(oops{3}));
    assert_int_equal(number_thrown_by([&] { pointed.await(); }), 3);
    lw::later<void> handled, other;
    try {
        throw worse_oops{{4}};
    } catch (const oops &thrown) {
        handled = lw::failed(thrown);
        other = lw::failed(oops{5});
    }
    assert_int_equal(number_thrown_by([&] { other.await(); }), 5);
    try {
        handled.await();
        assert_true(false);
    } catch (const worse_oops &thrown) {
        assert_int_equal(thrown.number, 4);
    }
}

TEST(all_leaves_out_voids_and_a_stage_may_be_a_member_pointer)
{
    lw::all(lw::settled(), lw::settled()).await();
    auto [only] = lw::all(lw::settled(), lw::settled(7)).await();
    assert_int_equal(only, 7);
    assert_status(code_of(lw::all(lw::settled(), lw::failed(lw::error(5)))), 5);
    assert_int_equal(lw::settled(oops{2}).map(lw::no_lane, &oops::number).await(), 2);
    assert_int_equal(lw::settled(lw::error(6)).map(lw::no_lane, &lw::error::code).await(), 6);
}

TEST(a_runtimes_destructor_outwaits_a_task_that_shutdown_has_given_up_on)
{
    probe task{};
    {
        lw::runtime runtime(lw::config().set("shutdown.drain-ms", "1"));
        assert_ok(runtime.lane("io").post([&task, own = token(&task)] {
            probe_run(&task);
            EVENTUALLY(logged("shutdown timed out") >= 2);
        }));
        EVENTUALLY(count_of(&task.runs));
    }
    assert_int_equal(count_of(&task.frees), 1);
}
