/* A coroutine's place in a lane's order, and rings through a Later that has settled. */
#include "checks.hpp"

static lw::later<void> run_after_move(lw::lane lane, probe *moved)
{
    co_await lane;
    probe_run(moved);
}

static stranger run_after_move_as_stranger(lw::lane lane, probe *moved)
{
    co_await lane;
    probe_run(moved);
}

static void expect_moves_to_keep_their_places(lanes &rig, lw::lane lane, unsigned threads)
{
    probe probes[6]{};
    gate held{};
    hold_workers(rig.work.get(), &held, threads);
    assert_ok(post_probe(lane.get(), LW_NORMAL, &probes[0]));
    auto first = run_after_move(lane, &probes[1]);
    auto second = run_after_move(lane, &probes[2]);
    assert_ok(post_probe(lane.get(), LW_NORMAL, &probes[3]));
    run_after_move_as_stranger(lane, &probes[4]);
    assert_ok(post_probe(lane.get(), LW_NORMAL, &probes[5]));
    gate_open(&held);
    first.await();
    second.await();
    wait_until_idle(rig.work.get());
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        assert_int_equal(count_of(&probes[i].runs), 1);
        assert_true(i == 0 || probes[i - 1].order < probes[i].order);
    }
}

TEST(later_work_cannot_pass_a_coroutine_that_moves_to_a_strand)
{
    lanes rig(2);
    lw::strand outer(rig.work), inner(outer, 1);
    expect_moves_to_keep_their_places(rig, outer, 2);
    expect_moves_to_keep_their_places(rig, inner, 2);
}

TEST(later_work_cannot_pass_a_coroutine_that_moves_to_a_lane_of_one_thread)
{
    lanes rig(1);
    expect_moves_to_keep_their_places(rig, rig.work, 1);
}

/* A coroutine in C's terms, since the header would not suspend for a Later that has settled. */
struct ring {
    lw_later *go, *self;
    probe frame;
};

static void await_self_or_settled(void *arg, lw_suspension *out)
{
    ring &scene = *static_cast<ring *>(arg);
    probe_run(&scene.frame);
    if (count_of(&scene.frame.runs) == 1) {
        out->awaited = scene.go;
    } else if (count_of(&scene.frame.runs) == 2) {
        lw_later *sources[] = {lw_ref(scene.self), lw_settled(lw_ok(nullptr, nullptr))};
        out->awaited = lw_any(sources, 2);
    } else {
        out->result = lw_ok(nullptr, nullptr);
    }
    out->priority = LW_NORMAL;
}

TEST(a_coroutine_that_awaits_itself_through_what_has_just_settled_fails_and_is_freed)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    struct open_later go = open_later(rig.runtime);
    ring scene{go.later, nullptr, {}};
    lw_free_fn destroy = [](void *arg) { probe_free(&static_cast<ring *>(arg)->frame); };
    scene.self = lw_coroutine_start(await_self_or_settled, &scene, destroy, nullptr);
    lw_later *other_user = lw_map(lw_ref(scene.self), nullptr, add, nullptr, nullptr);
    (void)lw_promise_settle(go.promise, lw_ok(nullptr, nullptr));
    assert_status(finish(other_user), LW_WOULD_DEADLOCK);
    assert_spent(&scene.frame, 2);
    lw_unref(scene.self);
    close_runtime(rig.runtime, LW_OK);
}
