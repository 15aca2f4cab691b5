/* A way to run parallel loops and forks. A peer exports one of these as harness_loop. */
#ifndef HARNESS_SCATTER_DRIVER_H
#define HARNESS_SCATTER_DRIVER_H

#include <laneway/scatter.h>

LW_BEGIN_DECLS

struct loop_driver {
    /* threads includes the caller. NULL on failure. */
    void *(*open)(unsigned threads);
    /* As fn(0, count, arg), in ranges of batch, or of the driver's own choosing for 0. */
    void (*run)(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg);
    void (*close)(void *self);

    /* Calls root(arg) so that the two below may be used inside it. NULL if they need no such call.
     */
    void (*enter)(void *self, lw_run_fn root, void *arg);
    /* As a(a_arg) and then b(b_arg), perhaps side by side. NULL for plain calls. */
    void (*join)(void *self, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg);
    /* As run, for loops that nest. NULL if the driver runs only flat loops. */
    void (*run_nested)(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg);
};

extern LW_API const struct loop_driver harness_loop;

/* For a library that leaves the size of a range to its user: that many for each thread. */
static inline size_t batch_or_share(size_t batch, size_t count, size_t threads, size_t ranges)
{
    return batch ? batch : (count - 1) / (threads * ranges) + 1;
}

/* Few enough to be cheap, and enough to balance a skewed loop. */
#define BALANCING_RANGES 8

LW_END_DECLS
#endif
