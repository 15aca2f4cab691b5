/* A level that has fallen out of use costs a take nothing. */
#include "support.h"

#include <laneway/registry.h>

static const lw_queue_backend *ring;
static size_t pops; /* only the main thread makes them */

static lw_pop count_pop(void *queue, lw_entry *entry)
{
    pops++;
    return ring->pop(queue, entry);
}

/* It declares a weak order, so that the tests of every pair pass it by. */
static void register_counting_queue(void)
{
    static lw_queue_backend counting;
    static const lw_module module = {.abi = LW_BACKEND_ABI, .queue = &counting};
    ring = lw_queue_find("ring", NULL);
    counting = *ring;
    counting.name = "counting";
    counting.order = LW_ORDER_RELAXED;
    counting.pop = count_pop;
    assert_ok(lw_register(&module, NULL));
}

static size_t pops_for_low_tasks(lw_runtime *runtime)
{
    struct probe probes[10] = {0};
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_ok(post_probe(lw_lane_get(runtime, "main"), LW_LOW, &probes[i]));
    pops = 0;
    assert_ok(lw_main_drain(runtime));
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 1);
    return pops;
}

TEST(a_lane_that_has_been_empty_no_longer_looks_at_the_levels_it_once_used)
{
    register_counting_queue();
    lw_runtime *runtime = open_runtime(
        make_config("main: {queue: counting, queue-order: relaxed, budget-micros: 60000000}"));
    size_t pops_at_first = pops_for_low_tasks(runtime);
    assert_true(pops_at_first > 0);
    struct probe probes[LW_CRITICAL + 1] = {0};
    for (lw_priority priority = LW_NORMAL; priority <= LW_CRITICAL; priority++)
        assert_ok(post_probe(lw_lane_get(runtime, "main"), priority, &probes[priority]));
    assert_ok(lw_main_drain(runtime));
    assert_int_equal(pops_for_low_tasks(runtime), pops_at_first);
    close_runtime(runtime, LW_OK);
}
