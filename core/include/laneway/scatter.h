/* Scatter-gather: parallel loops and fork-join, with no queue. It needs no runtime.
 *
 * Any thread may call, and calls nest. The caller works too, and the call blocks until all of it is
 * done; from then on no other thread touches what it was given, all of which stays the caller's.
 * What was written before the call is visible to the functions, and what they wrote is visible
 * after it. On whichever thread, they run as part of the caller's task and in its floating-point
 * mode. While a caller waits, it runs only work that descends from its own call.
 *
 * Every other thread may be busy, so no part of a call may wait for another part.
 *
 * A call returns LW_OK when all of it ran, and otherwise:
 *   LW_INVALID    a NULL pool or function, or a range that does not fit; nothing ran
 *   LW_CANCELLED  lw_scatter_stop was called, or a thread that was helping unwound out of its part
 *   LW_CLOSED     this is the child of a fork made inside the call; the rest is the parent's */
#ifndef LANEWAY_SCATTER_H
#define LANEWAY_SCATTER_H

#include <laneway/list.h>

LW_BEGIN_DECLS

typedef struct lw_scatter lw_scatter;

#define LW_SCATTER_MOST_THREADS 1024

typedef enum lw_pinning {
    LW_PINNING_AUTO, /* only if the pool has a thread for each allowed CPU */
    LW_PINNING_OFF,
    LW_PINNING_ON
} lw_pinning;

typedef void (*lw_scatter_hook_fn)(unsigned worker, void *arg);

/* Zero is the default for each. */
typedef struct lw_scatter_options {
    unsigned threads; /* the caller included; by default lw_usable_cpus() */
    lw_pinning pin;   /* of the workers: a caller's affinity is never changed */
    uint64_t spin_ns; /* how long a thread polls for work before it sleeps; 100 us */

    size_t stack_size; /* of each worker, from 128 KiB to 1 GiB; 8 MiB */
    const char *cpus;  /* for the workers, such as "0-3,8" or "node:1"; the allowed set */
    int nice;          /* of the workers, from -20 to 19; the opener's */
    /* Called once on each worker, numbered from 1: on_start before lw_scatter_open returns, and
     * on_stop as that worker ends. Calls on different workers may overlap. */
    lw_scatter_hook_fn on_start, on_stop;
    void *hook_arg;

    uint64_t reserved[8];
} lw_scatter_options;

/* How to divide one loop. Zero, or NULL for both, lets the pool decide by measured time. */
typedef struct lw_split {
    size_t threshold; /* fewer elements run on the caller; this many or more are always offered */
    size_t batch;     /* how many a thread takes at a time; no range is longer */
} lw_split;

/* Starts the workers; NULL options are the defaults. Any thread. NULL on failure; otherwise the
 * caller ends the pool with lw_scatter_close. */
LW_API LW_MUST_USE lw_scatter *lw_scatter_open(const lw_scatter_options *options, lw_error *error);

/* Waits for the workers to end and frees the pool. Any thread, once no call is running on it.
 * Accepts NULL. */
LW_API void lw_scatter_close(lw_scatter *pool);

/* How many threads can work on a loop, the caller included. Any thread; does not block. */
LW_API unsigned lw_scatter_threads(const lw_scatter *pool);

/* Inside a call */

/* This thread's index in the innermost loop or join that it is working on: 0 on that call's caller,
 * below lw_scatter_threads, and distinct for each thread in that one call. 0 outside any. */
LW_API unsigned lw_scatter_thread_index(void);

/* Ends the innermost loop that the calling code is part of, even from inside a join. What has begun
 * runs on, threads begin no more of it, and it returns LW_CANCELLED. Outside a loop this does
 * nothing. Does not block. */
LW_API void lw_scatter_stop(void);

/* Is that loop ending early? For a long item to poll. */
LW_API bool lw_scatter_stopped(void);

/* Fork-join */

/* As a(a_arg) and then b(b_arg), but an idle thread may take b at any time while the caller is in
 * a. It allocates nothing for a fork, and nests as deep as the stack allows. */
LW_API lw_status lw_scatter_join(lw_scatter *pool, lw_run_fn a, void *a_arg, lw_run_fn b,
                                 void *b_arg);

/* Loops */

typedef void (*lw_range_fn)(size_t from, size_t to, void *arg);
typedef void (*lw_element_fn)(void *element, size_t index, void *arg);

/* As fn(start, start + count, arg), cut into ranges that are never empty. */
LW_API lw_status lw_scatter_for(lw_scatter *pool, size_t start, size_t count, lw_range_fn fn,
                                void *arg, const lw_split *split);

/* As fn(&array[i], i, arg) for each i below length. */
LW_API lw_status lw_scatter_each(lw_scatter *pool, void *array, size_t length, size_t element_size,
                                 lw_element_fn fn, void *arg, const lw_split *split);

/* The same for count elements from start, which must all lie below length. */
LW_API lw_status lw_scatter_slice(lw_scatter *pool, void *array, size_t length, size_t element_size,
                                  size_t start, size_t count, lw_element_fn fn, void *arg,
                                  const lw_split *split);

/* The same for the elements that list has when the call begins. fn may append more. */
LW_API lw_status lw_scatter_list(lw_scatter *pool, lw_list *list, lw_element_fn fn, void *arg,
                                 const lw_split *split);

/* Reductions */

typedef void (*lw_fold_fn)(size_t from, size_t to, void *partial, void *arg);
typedef void (*lw_combine_fn)(void *into, const void *from, void *arg);

/* As fold(start, start + count, result, arg), where the size bytes at result hold the identity.
 * Each piece of the range is folded into a copy of those bytes, and combine adds to a partial
 * result the one that follows it, so it must be associative but need not be commutative. The pieces
 * and the order of combining depend only on count, size and the split's batch: any number of
 * threads and any timing give the same bits.
 *
 * On LW_CANCELLED or LW_NO_MEMORY, result combines just the pieces that were folded. */
LW_API LW_MUST_USE lw_status lw_scatter_reduce(lw_scatter *pool, size_t start, size_t count,
                                               void *result, size_t size, lw_fold_fn fold,
                                               lw_combine_fn combine, void *arg,
                                               const lw_split *split);

/* One-to-many maps */

/* One thread's outputs. Only the function that was given it may use it, until it returns: not a
 * loop or join inside that function, which may run on other threads. */
typedef struct lw_sink lw_sink;

typedef void (*lw_expand_fn)(size_t index, lw_sink *sink, void *arg);
/* Gets all of one thread's outputs, at least one, lent for the call. */
typedef void (*lw_collect_fn)(void *outputs, size_t count, void *arg);

/* Copy one output, or count of them, into the sink. Neither blocks. A failure is also the status of
 * the whole map, so there is no need to check it here. */
LW_API lw_status lw_sink_put(lw_sink *sink, const void *output);
LW_API lw_status lw_sink_put_many(lw_sink *sink, const void *outputs, size_t count);

/* As expand(i, sink, arg) for count indices from start. Each thread, when it is done, passes its
 * outputs to collect; those calls never overlap. The outputs of one index stay together and in
 * order; the indices are in no order. On LW_NO_MEMORY the map has stopped early: some indices were
 * not run, and some outputs not collected. */
LW_API LW_MUST_USE lw_status lw_scatter_map(lw_scatter *pool, size_t start, size_t count,
                                            lw_expand_fn expand, size_t output_size,
                                            lw_collect_fn collect, void *arg,
                                            const lw_split *split);

/* The same, with the outputs appended in bulk, as they build up, to a list of their size. */
LW_API LW_MUST_USE lw_status lw_scatter_map_to_list(lw_scatter *pool, size_t start, size_t count,
                                                    lw_expand_fn expand, lw_list *outputs,
                                                    void *arg, const lw_split *split);

/* Sharable tasks. thread is as lw_scatter_thread_index. */

typedef bool (*lw_step_fn)(unsigned thread, void *arg);
typedef void (*lw_finish_fn)(unsigned thread, void *arg);

/* Always offered to the whole pool. The caller, and each thread that arrives before it is done,
 * calls step until that returns false or the task is stopped, and then finish (may be NULL) once.
 */
LW_API lw_status lw_scatter_share(lw_scatter *pool, lw_step_fn step, lw_finish_fn finish,
                                  void *arg);

LW_END_DECLS
#endif
