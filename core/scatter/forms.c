/* Arrays, lists and sharable tasks, as layers over the engine. */
#include "scatter/loop.h"

struct elements {
    void *container;
    size_t size;
    lw_element_fn fn;
    void *arg;
};

static void run_elements(const struct elements *elements, char *element, size_t from, size_t to)
{
    /* Copied, since fn might write anywhere for all that the compiler knows. */
    struct elements own = *elements;
    LW_ATOMIC(int) *stop = lw_loop_stop();
    for (size_t index = from; index < to && lw_stop_reason(stop) == LW_OK;
         index++, element += own.size)
        own.fn(element, index, own.arg);
}

static void run_array_range(size_t from, size_t to, void *arg)
{
    const struct elements *elements = arg;
    run_elements(elements, (char *)elements->container + from * elements->size, from, to);
}

static void run_list_range(size_t from, size_t to, void *arg)
{
    const struct elements *elements = arg;
    for (size_t adjacent = 0; from < to; from += adjacent) {
        char *first = lw_list_span(elements->container, from, &adjacent);
        run_elements(elements, first, from, adjacent < to - from ? from + adjacent : to);
    }
}

lw_status lw_scatter_slice(lw_scatter *pool, void *array, size_t length, size_t element_size,
                           size_t start, size_t count, lw_element_fn fn, void *arg,
                           const lw_split *split)
{
    ptrdiff_t bytes = 0;
    if ((!array && length > 0) || element_size == 0 ||
        __builtin_mul_overflow(length, element_size, &bytes) || start > length ||
        count > length - start)
        return LW_INVALID;
    struct elements elements = {array, element_size, fn, arg};
    struct lw_loop loop = {
        .job = {.run = run_array_range, .arg = &elements, .start = start, .count = count},
        .function = (uintptr_t)fn};
    return lw_loop_run(pool, &loop, split);
}

lw_status lw_scatter_each(lw_scatter *pool, void *array, size_t length, size_t element_size,
                          lw_element_fn fn, void *arg, const lw_split *split)
{
    return lw_scatter_slice(pool, array, length, element_size, 0, length, fn, arg, split);
}

lw_status lw_scatter_list(lw_scatter *pool, lw_list *list, lw_element_fn fn, void *arg,
                          const lw_split *split)
{
    if (!list)
        return LW_INVALID;
    struct elements elements = {list, lw_list_element_size(list), fn, arg};
    struct lw_loop loop = {
        .job = {.run = run_list_range, .arg = &elements, .count = lw_list_count(list)},
        .function = (uintptr_t)fn};
    return lw_loop_run(pool, &loop, split);
}

struct sharable {
    lw_step_fn step;
    lw_finish_fn finish;
    void *arg;
};

static void take_steps(const struct lw_part *part, void *arg)
{
    (void)part;
    struct sharable task = *(const struct sharable *)arg;
    LW_ATOMIC(int) *stop = lw_loop_stop();
    unsigned thread = lw_nesting.index;
    while (lw_stop_reason(stop) == LW_OK && task.step(thread, task.arg))
        continue;
    if (task.finish && lw_stop_reason(stop) != LW_CLOSED)
        task.finish(thread, task.arg);
}

lw_status lw_scatter_share(lw_scatter *pool, lw_step_fn step, lw_finish_fn finish, void *arg)
{
    if (!pool || !step)
        return LW_INVALID;
    return lw_loop_share(pool, take_steps, &(struct sharable){step, finish, arg});
}
