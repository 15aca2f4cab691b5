/* pthreadpool's tiled loop. With no flags, its workers spin for the next call. */
#include "scatter/driver.h"

#include <pthreadpool.h>

struct call {
    lw_range_fn fn;
    void *arg;
};

/* Kept from call to call, as a user's own context would be, so that it stays in every cache. */
static struct call current;

static void *open_pool(unsigned threads)
{
    return pthreadpool_create(threads);
}

static void run_tile(void *context, size_t from, size_t length)
{
    const struct call *call = context;
    call->fn(from, from + length, call->arg);
}

static void run(void *pool, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    if (current.fn != fn || current.arg != arg)
        current = (struct call){fn, arg};
    size_t threads = pthreadpool_get_threads_count(pool);
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, &current, count,
                                       batch_or_share(batch, count, threads, BALANCING_RANGES), 0);
}

static void close_pool(void *pool)
{
    pthreadpool_destroy(pool);
}

const struct loop_driver harness_loop = {.open = open_pool, .run = run, .close = close_pool};
