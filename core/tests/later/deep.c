/* Chains have no depth limit: each of these runs on a 256 KiB stack. */
#include "support.h"

enum { LINKS = 100000 };

struct deep {
    lw_runtime *runtime;
    lw_later *(*link)(lw_later *source);
};

static void on_small_stack(void *(*body)(void *), lw_later *(*link)(lw_later *source))
{
    struct deep deep = {open_rig(1, 4, LW_REJECT).runtime, link};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
    assert_int_equal(pthread_create(&thread, &attributes, body, &deep), 0);
    pthread_attr_destroy(&attributes);
    join_thread(thread);
    close_runtime(deep.runtime, LW_OK);
}

static void *settle_cancel_and_free(void *arg)
{
    enum { SETTLE, FAIL, CANCEL_END, CANCEL_START, ENDINGS };
    static const int errors[ENDINGS] = {LW_OK, 7, LW_CANCELLED, LW_CANCELLED};
    struct deep *deep = arg;
    for (int ending = SETTLE; ending < ENDINGS; ending++) {
        struct probe value = {0};
        struct open_later start = open_later(deep->runtime);
        lw_later *end = lw_ref(start.later);
        for (size_t i = scaled(LINKS, LINKS); i > 0; i--)
            end = deep->link(end);
        if (ending >= CANCEL_END)
            assert_true(lw_cancel(ending == CANCEL_END ? end : start.later));
        lw_unref(start.later);
        assert_int_equal(lw_promise_settle(start.promise, ending == FAIL ? lw_fail(7, "deep")
                                                                         : probe_as_value(&value)),
                         ending < CANCEL_END);
        assert_status(error_now(end), errors[ending]);
        assert_int_equal(count_of(&value.frees), ending != FAIL);
    }
    return NULL;
}

static lw_later *link_map(lw_later *source)
{
    return lw_map(source, NULL, add, NULL, NULL);
}

static lw_later *hand_over(void *value, void *inner)
{
    (void)value;
    return inner;
}

static lw_later *link_as_inner(lw_later *source)
{
    return lw_flat_map(lw_settled(give(NULL)), NULL, hand_over, source, NULL);
}

static lw_later *link_all(lw_later *source)
{
    return lw_all(&source, 1);
}

static lw_later *link_any(lw_later *source)
{
    return lw_any(&source, 1);
}

TEST(a_deep_chain_of_maps_settles_cancels_and_frees)
{
    on_small_stack(settle_cancel_and_free, link_map);
}

TEST(deeply_nested_flat_maps_settle_cancel_and_free)
{
    on_small_stack(settle_cancel_and_free, link_as_inner);
}

TEST(deeply_nested_gatherings_settle_cancel_and_free)
{
    on_small_stack(settle_cancel_and_free, link_all);
    on_small_stack(settle_cancel_and_free, link_any);
}

static lw_later *count_down(void *value, void *arg)
{
    if (!value)
        return lw_settled(give(arg));
    return lw_flat_map(lw_settled(give(as_pointer(as_number(value) - 1))), NULL, count_down, arg,
                       NULL);
}

static void *loop_by_flat_map(void *arg)
{
    assert_int_equal(finish_number(count_down(as_pointer(scaled(LINKS, LINKS)), arg)),
                     as_number(arg));
    return NULL;
}

TEST(a_loop_written_as_a_recursive_flat_map_needs_no_stack)
{
    on_small_stack(loop_by_flat_map, NULL);
}

static void settle_next(lw_result result, void *promise)
{
    assert_true(lw_promise_settle(promise, result));
}

static void *topple_promises(void *arg)
{
    struct deep *deep = arg;
    struct open_later first = open_later(deep->runtime);
    lw_later *last = first.later;
    for (size_t i = scaled(LINKS, LINKS); i > 0; i--) {
        struct open_later next = open_later(deep->runtime);
        lw_unref(lw_on_done(last, NULL, settle_next, next.promise, NULL));
        last = next.later;
    }
    lw_promise_settle(first.promise, give(as_pointer(5)));
    assert_int_equal(finish_number(last), 5);
    return NULL;
}

TEST(callbacks_that_each_settle_the_next_promise_need_no_stack)
{
    on_small_stack(topple_promises, NULL);
}

static void unref_value(void *later)
{
    lw_unref(later);
}

static void *free_a_list(void *arg)
{
    (void)arg;
    struct probe value = {0};
    lw_later *list = lw_settled(probe_as_value(&value));
    for (size_t i = scaled(LINKS, LINKS); i > 0; i--)
        list = lw_settled(lw_ok(list, unref_value));
    lw_unref(list);
    assert_spent(&value, 0);
    return NULL;
}

TEST(laters_that_each_own_the_next_are_freed_without_stack)
{
    on_small_stack(free_a_list, NULL);
}

static void cancel_and_unref(void *later)
{
    assert_true(lw_cancel(later));
    lw_unref(later);
}

static void *cancel_a_list(void *arg)
{
    lw_lane *lane = lw_lane_get(((struct deep *)arg)->runtime, "work");
    struct probe last = {0};
    lw_later *list = lw_after(lane, LW_NORMAL, HOURS(1), probe_task, &last, probe_free);
    for (size_t i = scaled(LINKS, LINKS); i > 0; i--)
        list = lw_after(lane, LW_NORMAL, HOURS(1), give, list, cancel_and_unref);
    cancel_and_unref(list);
    assert_spent(&last, 0);
    return NULL;
}

TEST(free_functions_that_each_cancel_the_next_timer_need_no_stack)
{
    on_small_stack(cancel_a_list, NULL);
}
