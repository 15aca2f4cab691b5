/* The nth allocation or thread creation fails, for every n. */
#include "pools.h"

#include <errno.h>

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *failing_realloc(void *old, size_t size) __asm__("__wrap_realloc");
void *real_aligned(size_t alignment, size_t size) __asm__("__real_aligned_alloc");
void *failing_aligned(size_t alignment, size_t size) __asm__("__wrap_aligned_alloc");
int real_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                void *arg) __asm__("__real_pthread_create");
int failing_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *arg) __asm__("__wrap_pthread_create");

static LW_ATOMIC(long) countdown;

static bool fails(void)
{
    if (lw_fetch_sub(&countdown, 1, LW_RELAXED) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

static void fail_the(long nth)
{
    lw_store(&countdown, nth, LW_RELAXED);
}

/* Also calls off a failure that has not happened. */
static bool has_failed(void)
{
    return lw_exchange(&countdown, 0, LW_RELAXED) <= 0;
}

void *failing_calloc(size_t count, size_t size)
{
    return fails() ? NULL : real_calloc(count, size);
}

void *failing_realloc(void *old, size_t size)
{
    return fails() ? NULL : real_realloc(old, size);
}

void *failing_aligned(size_t alignment, size_t size)
{
    return fails() ? NULL : real_aligned(alignment, size);
}

int failing_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *arg)
{
    return fails() ? EAGAIN : real_create(thread, attributes, body, arg);
}

TEST(opening_a_pool_fails_cleanly)
{
    for (long nth = 1;; nth++) {
        lw_error error;
        fail_the(nth);
        lw_scatter *pool =
            lw_scatter_open(&(lw_scatter_options){.threads = 3, .pin = LW_PINNING_ON}, &error);
        if (!has_failed()) {
            assert_true(nth > 8);
            check_all_threads_take_part(pool);
            lw_scatter_close(pool);
            return;
        }
        assert_null(pool);
        assert_status(error.status, LW_NO_MEMORY);
    }
}

TEST(a_failed_append_leaves_no_hole)
{
    static const size_t numbers[1000] = {7};
    for (long nth = 1; nth <= 4; nth++) {
        lw_list *list = lw_list_new(sizeof *numbers);
        assert_ok(lw_list_append(list, numbers, NULL));
        fail_the(nth);
        assert_status(lw_list_append_many(list, numbers, COUNT_OF(numbers), NULL), LW_NO_MEMORY);
        assert_int_equal(lw_list_count(list), 1);
        assert_ok(lw_list_append_many(list, numbers, COUNT_OF(numbers), NULL));
        assert_int_equal(lw_list_count(list), 1 + COUNT_OF(numbers));
        assert_int_equal(*(size_t *)lw_list_at(list, 1), 7);
        lw_list_free(list);
    }
}

static void put_index(size_t index, lw_sink *sink, void *arg)
{
    (void)arg;
    (void)lw_sink_put(sink, &index);
}

static void count_outputs(void *outputs, size_t count, void *total)
{
    (void)outputs;
    *(size_t *)total += count;
}

TEST(a_map_is_either_whole_or_reported_as_short)
{
    enum { COUNT = 20000 };
    lw_scatter *pool = open_pool(3);
    for (int variant = 0; variant < 4; variant++) {
        const lw_split *split = variant % 2 ? ALWAYS : NULL;
        unsigned failures = 0;
        for (long nth = 1; nth < 40; nth++) {
            size_t total = 0;
            lw_list *list = lw_list_new(sizeof total);
            fail_the(nth);
            lw_status status =
                variant < 2 ? lw_scatter_map_to_list(pool, 0, COUNT, put_index, list, NULL, split)
                            : lw_scatter_map(pool, 0, COUNT, put_index, sizeof total, count_outputs,
                                             &total, split);
            assert_true(status == LW_OK || status == LW_NO_MEMORY);
            assert_true(has_failed() || status == LW_OK);
            assert_int_equal(total + lw_list_count(list) == COUNT, status == LW_OK);
            failures += status != LW_OK;
            lw_list_free(list);
        }
        assert_true(failures >= 5);
    }
    lw_scatter_close(pool);
}

static void add_indices(size_t from, size_t to, void *sum, void *folded)
{
    for (size_t i = from; i < to; i++) {
        *(size_t *)sum += i + 1;
        lw_fetch_add((LW_ATOMIC(size_t) *)folded, i + 1, LW_RELAXED);
    }
}

static void add_sums(void *into, const void *from, void *arg)
{
    (void)arg;
    *(size_t *)into += *(const size_t *)from;
}

TEST(a_reduction_is_either_whole_or_reported_as_short)
{
    enum { COUNT = 2000 };
    lw_scatter *pool = open_pool(3);
    unsigned failures = 0;
    for (long nth = 1; nth < 60; nth++) {
        size_t sum = 0;
        LW_ATOMIC(size_t) folded = 0;
        fail_the(nth / 2 + 1);
        lw_status status = lw_scatter_reduce(pool, 0, COUNT, &sum, sizeof sum, add_indices,
                                             add_sums, &folded, nth % 2 ? ONE_BY_ONE : NULL);
        assert_status(status, has_failed() ? LW_NO_MEMORY : LW_OK);
        assert_int_equal(sum, lw_load(&folded, LW_RELAXED));
        assert_int_equal(sum == COUNT * (COUNT + 1) / 2, status == LW_OK);
        failures += status != LW_OK;
    }
    assert_true(failures >= 10);
    lw_scatter_close(pool);
}

/* With no allocation of its own, so that each failure is the library's. */
static void nest_everything(size_t from, size_t to, void *pool)
{
    for (size_t i = from; i < to; i++) {
        union {
            struct visits visits;
            char room[sizeof(struct visits) + 50];
        } inner = {.room = {0}};
        inner.visits.count = 50;
        assert_ok(lw_scatter_for(pool, 0, 50, visit_range, &inner.visits, ALWAYS));
        for (size_t index = 0; index < 50; index++)
            assert_int_equal(inner.visits.times[index], 1);
        check_joins(pool, 200);
    }
}

static void join_and_loop(void *pool)
{
    check_joins(pool, 200);
    assert_ok(lw_scatter_for(pool, 0, 4, nest_everything, pool, ONE_BY_ONE));
}

struct second_caller {
    lw_scatter *pool;
    struct gate start;
    pthread_t thread;
};

static void *call_when_told(void *arg)
{
    struct second_caller *second = arg;
    gate_pass(&second->start);
    join_and_loop(second->pool);
    return NULL;
}

static void outlast_second_caller(void *arg)
{
    struct second_caller *second = arg;
    gate_open(&second->start);
    join_and_loop(second->pool);
    join_thread(second->thread);
}

TEST(joins_nested_loops_and_second_callers_run_whole_without_memory)
{
    for (long nth = 1, failed = 1; failed; nth++) {
        struct second_caller second = {.pool = open_pool(3)};
        second.thread = start_thread(call_when_told, &second);
        fail_the(nth);
        assert_ok(lw_scatter_join(second.pool, outlast_second_caller, &second, do_nothing, NULL));
        failed = has_failed();
        assert_true(failed || nth > 4);
        check_all_threads_take_part(second.pool);
        lw_scatter_close(second.pool);
    }
}

static void never_off_tick(lw_scatter *pool, void *arg)
{
    fail_msg("ran with %p, %p", (void *)pool, arg);
}

TEST(a_tickable_whose_threads_cannot_start_is_not_added)
{
    for (long nth = 1, failed = 1; failed; nth++) {
        lw_runtime *runtime = open_runtime(rig_config(1, 1, LW_REJECT));
        struct probe probe = {0};
        fail_the(nth);
        lw_status status = lw_tickable_add(runtime, NULL, never_off_tick, &probe, probe_free, NULL);
        failed = has_failed();
        assert_true(status == LW_OK || (failed && status == LW_NO_MEMORY));
        if (status != LW_OK)
            assert_ok(lw_tick(runtime));
        close_runtime(runtime, LW_OK);
        assert_int_equal(count_of(&probe.frees), status == LW_OK);
    }
}
