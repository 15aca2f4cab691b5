/* Settling, subscribing, cancelling and freeing Laters. Every value is a probe, which whoever is
 * lent it reads and which must be freed once, after all of them. */
#include "rig.h"

static LW_ATOMIC(uint32_t) winners;

static lw_later *new_promise(lw_promise **promise)
{
    return lw_promise_new(rig.runtime, promise);
}

static void *settle(void *promise)
{
    dawdle();
    lw_result result = model_choose(4) ? lw_ok(new_probe(), probe_free) : lw_fail(1, NULL);
    if (lw_promise_settle(promise, result))
        count_up(&winners);
    return NULL;
}

/* Takes a reference. */
static void *use(void *later)
{
    lw_result result;
    for (unsigned steps = model_choose(3); steps > 0; steps--) {
        unsigned step = model_choose(5);
        if (step == 0 && lw_cancel(later))
            count_up(&winners);
        if (step == 1 || step == 2)
            later = lw_on_done(later, NULL, probe_done, new_probe(), probe_free);
        if (step == 3)
            read_result(result_of(later));
        if (step == 4 && lw_poll(later, &result))
            read_result(result);
    }
    if (model_choose(4) == 0 && lw_take(later, &result) && result.free_value)
        result.free_value(result.value);
    lw_unref(later);
    return NULL;
}

CHECK(a_later_settles_once_and_tells_everyone)
{
    open_rig((struct shape){0});
    lw_promise *promise = NULL;
    lw_later *later = new_promise(&promise);
    pthread_t others[] = {start(settle, promise), start(use, lw_ref(later)),
                          start(use, lw_ref(later))};
    use(later);
    for (size_t i = 0; i < 3; i++)
        join(others[i]);
    EXPECT(lw_load(&winners, LW_RELAXED) == 1);
    close_rig();
}

static lw_lane *any_lane(void)
{
    lw_lane *const lanes[] = {NULL, rig.lane, rig.other};
    return lanes[model_choose(3)];
}

static lw_result pass_on(void *value, void *probe)
{
    probe_run(probe);
    read_value(value);
    return lw_ok(value, NULL);
}

static lw_result read_borrowed(void *value)
{
    read_value(value);
    return lw_ok(new_probe(), probe_free);
}

static lw_later *lend_to_a_task(void *value, void *probe)
{
    probe_run(probe);
    return rig.lane ? lw_submit(rig.lane, LW_NORMAL, read_borrowed, value, NULL)
                    : lw_settled(read_borrowed(value));
}

static lw_later *add_stages(lw_later *later)
{
    for (unsigned stages = 1 + model_choose(3); stages > 0; stages--) {
        switch (model_choose(5)) {
        case 0:
            later = lw_map(later, any_lane(), probe_map, new_probe(), probe_free);
            break;
        case 1:
            later = lw_map(later, any_lane(), pass_on, new_probe(), probe_free);
            break;
        case 2:
            later = lw_flat_map(later, any_lane(), lend_to_a_task, new_probe(), probe_free);
            break;
        case 3:
            later = lw_on_done(later, any_lane(), probe_done, new_probe(), probe_free);
            break;
        default:
            later = lw_shield(later);
        }
    }
    return later;
}

static void *extend_and_use(void *later)
{
    return use(add_stages(later));
}

CHECK(inline_stages_free_everything_once_whenever_they_are_cancelled)
{
    open_rig((struct shape){0});
    lw_promise *promise = NULL;
    lw_later *later = add_stages(new_promise(&promise));
    pthread_t others[] = {start(settle, promise),
                          start(maybe() ? use : extend_and_use, lw_ref(later))};
    use(later);
    join(others[0]);
    join(others[1]);
    close_rig();
}

CHECK(chains_across_full_lanes_free_everything_once_whenever_they_are_cancelled)
{
    open_rig((struct shape){.threads = 1 + model_choose(2),
                            .capacity = 1,
                            .policy = maybe() ? LW_REJECT : LW_DROP_LOWEST,
                            .with_other = true});
    lw_later *first = add_stages(submit_probe(rig.lane, LW_LOW));
    pthread_t other = start(maybe() ? use : extend_and_use, lw_ref(first));
    if (maybe())
        use(add_stages(submit_probe(rig.lane, LW_NORMAL)));
    dawdle();
    use(first);
    join(other);
    wait_for_probes();
    close_rig();
}

static void await_a_chain(void *later)
{
    lw_result result;
    lw_status status = lw_await(later, LW_FOREVER, &result);
    EXPECT(status == LW_OK || status == LW_WOULD_DEADLOCK);
    if (status == LW_OK)
        read_result(result);
    lw_unref(later);
}

static lw_later *follow(void *value, void *inner)
{
    read_value(value);
    return lw_ref(inner);
}

static void unref(void *later)
{
    lw_unref(later);
}

CHECK(the_deadlock_guard_walks_a_chain_while_it_settles)
{
    open_rig((struct shape){.threads = 1, .capacity = 2});
    lw_promise *promises[2];
    lw_later *outer = new_promise(&promises[0]);
    lw_later *inner = new_promise(&promises[1]);
    lw_later *later = lw_flat_map(outer, NULL, follow, inner, unref);
    if (maybe())
        later = lw_map(later, NULL, probe_map, new_probe(), probe_free);
    EXPECT(lw_post(rig.lane, LW_NORMAL, await_a_chain, later, NULL) == LW_OK);
    pthread_t other = start(settle, promises[1]);
    settle(promises[0]);
    join(other);
    close_rig();
}

static lw_result await_other_lane(void *lane)
{
    lw_later *later = lw_submit(lane, LW_NORMAL, give_nothing, NULL, NULL);
    lw_status status = lw_await(later, LW_FOREVER, NULL);
    EXPECT(status == LW_OK || status == LW_WOULD_DEADLOCK);
    lw_unref(later);
    return (lw_result){.error = status};
}

CHECK(of_two_lanes_that_await_each_other_at_most_one_is_refused_and_neither_hangs)
{
    open_rig((struct shape){.threads = 1, .capacity = 2, .with_other = true});
    lw_later *first = lw_submit(rig.lane, LW_NORMAL, await_other_lane, rig.other, NULL);
    lw_later *second = lw_submit(rig.other, LW_NORMAL, await_other_lane, rig.lane, NULL);
    int error = finish(first);
    EXPECT(finish(second) == LW_OK || error == LW_OK);
    close_rig();
}

static void read_group(lw_result result, void *probe)
{
    if (probe)
        probe_run(probe);
    const lw_results *results = result.error ? NULL : result.value;
    for (size_t i = 0; results && i < results->count; i++)
        read_result(results->items[i]);
}

CHECK(a_group_sees_each_source_and_frees_it_once)
{
    open_rig((struct shape){0});
    lw_promise *promises[2];
    lw_later *sources[] = {new_promise(&promises[0]), new_promise(&promises[1])};
    pthread_t others[] = {start(settle, promises[0]), start(settle, promises[1])};
    unsigned kind = model_choose(3);
    lw_later *group = (kind == 0 ? lw_any : kind == 1 ? lw_all : lw_all_settled)(sources, 2);
    if (maybe())
        group = lw_on_done(group, NULL, kind ? read_group : probe_done, new_probe(), probe_free);
    dawdle();
    if (model_choose(4) == 0)
        (void)lw_cancel(group);
    if (maybe())
        (void)result_of(group);
    lw_unref(group);
    join(others[0]);
    join(others[1]);
    close_rig();
}

static LW_ATOMIC(uint32_t) borrowing;

static lw_result borrow(void *value, void *borrowed)
{
    count_up(&borrowing);
    dawdle();
    read_value(value);
    read_value(borrowed);
    return lw_ok(NULL, NULL);
}

static void *succeed(void *promise)
{
    (void)lw_promise_settle(promise, lw_ok(new_probe(), probe_free));
    return NULL;
}

/* A Later that is cancelled, and whose work may go on reading borrowed until *runner ends. */
static lw_later *cancelled_while_running(void *borrowed, pthread_t *runner)
{
    lw_promise *promise = NULL;
    lw_later *later = lw_map(new_promise(&promise), NULL, borrow, borrowed, NULL);
    *runner = start(succeed, promise);
    wait_for(&borrowing, 1);
    (void)lw_cancel(later);
    return later;
}

static lw_later *give_value(void *later, void *probe)
{
    (void)probe;
    return later;
}

CHECK(a_flat_map_keeps_its_argument_until_the_inner_work_has_stopped)
{
    open_rig((struct shape){0});
    pthread_t runner;
    struct probe *lent = new_probe();
    lw_later *inner = cancelled_while_running(lent, &runner);
    lw_unref(lw_flat_map(lw_settled(lw_ok(inner, NULL)), NULL, give_value, lent, probe_free));
    join(runner);
    close_rig();
}

CHECK(the_value_of_a_group_can_be_freed_while_a_source_still_runs)
{
    open_rig((struct shape){0});
    pthread_t runner;
    lw_later *source = cancelled_while_running(NULL, &runner);
    lw_later *group = lw_all_settled(&source, 1);
    lw_result result;
    if (lw_take(group, &result)) {
        read_group(result, NULL);
        result.free_value(result.value);
    }
    lw_unref(group);
    join(runner);
    close_rig();
}

/* Takes a reference. */
static void *shield_and_give_up(void *shared)
{
    for (unsigned shields = 1 + model_choose(2); shields > 0; shields--) {
        if (maybe())
            shared = lw_on_done(shared, NULL, probe_done, new_probe(), probe_free);
        lw_later *shield = lw_shield(lw_ref(shared));
        (void)lw_cancel(shield);
        lw_unref(shield);
    }
    lw_unref(shared);
    return NULL;
}

CHECK(sweeping_cancelled_shields_loses_no_other_subscriber)
{
    open_rig((struct shape){0});
    lw_promise *promise = NULL;
    lw_later *shared = new_promise(&promise);
    pthread_t others[] = {start(settle, promise), start(shield_and_give_up, lw_ref(shared))};
    shield_and_give_up(shared);
    join(others[0]);
    join(others[1]);
    close_rig();
}

static LW_ATOMIC(uint32_t) stopped;

static void *use_late(void *later)
{
    wait_for(&stopped, model_choose(4) != 0);
    dawdle();
    return use(later);
}

CHECK(a_later_outlives_its_runtime)
{
    open_rig((struct shape){.threads = 1, .capacity = 2});
    pthread_t others[] = {start(use_late, submit_probe(rig.lane, LW_NORMAL)),
                          start(use_late, submit_probe(rig.lane, LW_NORMAL))};
    EXPECT(lw_shutdown(rig.runtime) == LW_OK);
    count_up(&stopped);
    dawdle();
    EXPECT(lw_close(rig.runtime) == LW_OK);
    join(others[0]);
    join(others[1]);
    wait_for_probes();
}

/* Enough for the spare Laters of one thread to pass to another. */
static void *make_and_free_many(void *unused)
{
    lw_later *laters[200];
    for (size_t i = 0; i < 200; i++)
        laters[i] = lw_settled(lw_ok(NULL, NULL));
    for (size_t i = 0; i < 200; i++)
        lw_unref(laters[i]);
    return unused;
}

LONG_CHECK(spare_laters_pass_between_threads)
{
    race(2, make_and_free_many);
}

static void count_run(void *runs)
{
    ++*(unsigned *)runs;
}

static void end_runs(void *runs)
{
    *(unsigned *)runs = 0;
}

CHECK(timers_race_their_cancels_and_their_sources)
{
    static unsigned runs;
    open_rig((struct shape){.threads = 1 + model_choose(2), .capacity = 1});
    uint64_t ns = LW_US(1) << model_choose(8);
    unsigned kind = model_choose(3);
    if (kind == 0) {
        use(lw_after(rig.lane, LW_NORMAL, ns, probe_task, new_probe(), probe_free));
    } else if (kind == 1) {
        use(lw_timeout(submit_probe(rig.lane, LW_NORMAL), ns));
    } else {
        lw_later *repeat = lw_every(rig.lane, LW_NORMAL, ns, count_run, &runs, end_runs);
        dawdle();
        EXPECT(lw_cancel(repeat));
        lw_unref(repeat);
    }
    wait_for_probes();
    close_rig();
}
