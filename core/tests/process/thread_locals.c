/* A program with more thread-local data than a default stack holds. */
#include "support.h"

static _Thread_local volatile char scratch[10 << 20];

static lw_result fill_stack_and_scratch(void *arg)
{
    volatile char block[200 << 10];
    for (size_t i = sizeof block; i > 0; i -= 1024)
        block[i - 1] = scratch[i * 50] = 1;
    return give(block[sizeof block - 1] ? arg : NULL);
}

TEST(thread_local_data_takes_nothing_from_a_stack)
{
    lw_runtime *runtime =
        open_runtime(make_config("lanes: {work: {stack-size: 256K}}\nwatchdog: {enabled: true}"));
    lw_lane *lane = lw_lane_get(runtime, "work");
    assert_ok(finish(lw_after(lane, LW_NORMAL, 1, fill_stack_and_scratch, NULL, NULL)));
    close_runtime(runtime, LW_OK);

    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
    assert_non_null(pool);
    lw_scatter_close(pool);
}
