/* Contexts and traces, with coroutines where the standard has them. */
#include "checks.hpp"

static uint64_t current_id()
{
    return lw::context::current().id();
}

static lw::context owning(probe *owned, uint64_t id)
{
    return lw::context("request", id, std::make_unique<token>(owned));
}

TEST(a_context_is_current_only_during_run_even_if_that_throws)
{
    lw::context outer("outer", 1);
    assert_false(bool(lw::context::current()));
    outer.run([&] {
        auto throwing = [] { lw::context("inner", 2).run([] { throw oops{int(current_id())}; }); };
        assert_int_equal(number_thrown_by(throwing), 2);
        assert_int_equal(lw::context().run(current_id), 0);
        outer = {};
        assert_string_equal(lw::context::current().label(), "outer");
    });
    assert_false(bool(lw::context::current()));
}

TEST(a_chain_has_its_context_whose_object_ends_after_the_work)
{
    probe owned{};
    gate held{};
    lanes rig;
    auto first = [&] {
        gate_pass(&held);
        assert_ptr_equal(static_cast<token *>(lw::context::current().pointer())->get(), &owned);
        return current_id();
    };
    auto later = owning(&owned, 4)
                     .run([&] { return rig.work.submit(first); })
                     .map(rig.other, [](uint64_t id) { return 10 * id + current_id(); });
    assert_true(untouched(&owned));
    gate_open(&held);
    assert_int_equal(later.await(), 44);
    assert_spent(&owned, 0);
    assert_int_equal(rig.other.submit(current_id).await(), 0);
}

TEST(a_trace_is_whole_once_it_is_stopped_or_destroyed)
{
    lanes rig;
    for (bool is_stopped : {true, false}) {
        char *text = nullptr;
        size_t size = 0;
        FILE *file = open_memstream(&text, &size);
        {
            lw::trace trace(rig.runtime, file);
            assert_status(code_thrown_by([&] { lw::trace(rig.runtime, stdout); }), LW_REJECTED);
            lw::context("a label").run([&] { rig.work.submit([] {}).await(); });
            wait_until_idle(rig.work.get());
            if (is_stopped) {
                assert_status(trace.stop(), LW_OK);
                assert_status(trace.stop(), LW_INVALID);
            }
        }
        assert_status(lw_trace_stop(rig.runtime.get()), LW_INVALID);
        assert_int_equal(fclose(file), 0);
        assert_non_null(strstr(text, "a label"));
        free(text);
    }
}

#ifdef LW_HAS_COROUTINES

static lw::later<int> count_sightings(lanes &rig, uint64_t id, lw::later<void> not_ours)
{
    int seen = current_id() == id;
    co_await rig.work;
    seen += current_id() == id;
    co_await not_ours;
    seen += current_id() == id;
    co_await rig.other.after(1ms);
    seen += current_id() == id;
    auto own = rig.other.submit(current_id);
    seen += co_await own == id;
    auto apart = lw::context("apart", 9).run([&] { return rig.other.submit(current_id); });
    seen += co_await apart == 9;
    co_await rig.other;
    co_return seen + (current_id() == id);
}

TEST(coroutines_that_share_a_thread_each_keep_their_context_across_suspensions)
{
    probe owned[2]{};
    lanes rig(1);
    lw::context third("third", 3);
    auto promise = third.run([&] { return lw::promise<void>(rig.runtime); });
    auto shared = promise.later().share();
    auto start = [&](probe *object, uint64_t id) {
        auto not_ours = third.run([&] { return shared.follow().map(lw::no_lane, [] {}); });
        return owning(object, id).run([&] {
            return count_sightings(rig, id, std::move(not_ours));
        });
    };
    auto first = start(&owned[0], 1), second = start(&owned[1], 2);
    assert_false(bool(lw::context::current()));
    wait_until_idle(rig.work.get());
    third.run([&] { promise.set_value(); });
    assert_int_equal(first.await(), 7);
    assert_int_equal(second.await(), 7);
    assert_spent(&owned[0], 0);
    assert_spent(&owned[1], 0);
    assert_int_equal(rig.work.submit(current_id).await(), 0);
}

static lw::later<uint64_t> id_after(lw::later<void> awaited)
{
    co_await awaited;
    co_return current_id();
}

TEST(a_coroutine_with_no_context_takes_that_of_what_it_awaits)
{
    lanes rig;
    auto promise = lw::context("awaited", 8).run([&] { return lw::promise<void>(rig.runtime); });
    auto later = id_after(promise.later());
    promise.set_value();
    assert_int_equal(later.await(), 8);
}

static lw::later<void> sleep_on(lw::lane lane)
{
    co_await lane.after(9h);
}

TEST(a_cancelled_coroutine_frees_its_context_and_leaves_the_cancellers_alone)
{
    probe owned{};
    lanes rig;
    auto later = owning(&owned, 1).run([&] { return sleep_on(rig.work); });
    assert_true(untouched(&owned));
    lw::context("canceller", 2).run([&] {
        assert_true(later.cancel());
        assert_status(code_of(std::move(later)), LW_CANCELLED);
        assert_int_equal(current_id(), 2);
    });
    assert_spent(&owned, 0);
}

static stranger report_id(lw::lane lane, lw::later<void> awaited, lw::promise<uint64_t> report)
{
    co_await awaited;
    co_await lane;
    report.set_value(current_id());
}

TEST(another_librarys_coroutine_keeps_its_context_too)
{
    lanes rig;
    lw::promise<void> go(rig.runtime);
    lw::promise<uint64_t> report(rig.runtime);
    auto reported = report.later();
    lw::context("foreign", 5).run([&] { report_id(rig.work, go.later(), std::move(report)); });
    lw::context("settler", 6).run([&] { go.set_value(); });
    assert_int_equal(reported.await(), 5);
}

#endif
