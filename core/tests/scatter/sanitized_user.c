/* A program built with ThreadSanitizer, on a library built without. With no argument it has no
 * race. With "loop" or "join", two parts of one call race. */
#include <laneway/scatter.h>

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 300 };

static lw_scatter *pool;
static lw_list *list;
static size_t data[ITEMS], hooked, raced;
static bool races;
static atomic_uint arrived;

/* Makes sure of a second thread, and orders nothing. */
static void meet(void)
{
    atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < 2)
        sched_yield();
    if (!races)
        return;
    /* The sanitizer can miss two writes at the very same moment. These turns order nothing. */
    static atomic_flag is_writing = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set_explicit(&is_writing, memory_order_relaxed))
        sched_yield();
    atomic_signal_fence(memory_order_seq_cst);
    raced++;
    atomic_signal_fence(memory_order_seq_cst);
    atomic_flag_clear_explicit(&is_writing, memory_order_relaxed);
}

static void expect(bool condition)
{
    if (!condition)
        abort();
    atomic_store_explicit(&arrived, 0, memory_order_relaxed);
    for (size_t i = 0; i < ITEMS; i++)
        data[i]++;
}

static void touch(void *element)
{
    meet();
    ++*(size_t *)element;
}

static void touch_range(size_t from, size_t to, void *arg)
{
    (void)arg;
    for (size_t i = from; i < to; i++) {
        touch(&data[i]);
        if (races)
            continue;
        size_t count = lw_list_append(list, &i, NULL) == LW_OK ? lw_list_count(list) : 0;
        if (count > 0 && *(size_t *)lw_list_at(list, count - 1) >= ITEMS)
            abort();
    }
}

static void fold(size_t from, size_t to, void *count, void *arg)
{
    touch_range(from, to, arg);
    *(size_t *)count += to - from;
}

static void combine(void *into, const void *from, void *arg)
{
    (void)arg;
    *(size_t *)into += *(const size_t *)from;
}

static void expand(size_t index, lw_sink *sink, void *arg)
{
    (void)arg;
    touch(&data[index]);
    lw_sink_put(sink, &index);
}

static void collect(void *outputs, size_t count, void *total)
{
    (void)outputs;
    *(size_t *)total += count;
}

static void hook(unsigned worker, void *arg)
{
    (void)arg;
    hooked += worker;
}

static void call_every_form(void)
{
    expect(lw_scatter_join(pool, touch, &data[0], touch, &data[1]) == LW_OK);
    for (size_t threshold = 0; threshold < 2; threshold++) {
        const lw_split split = {threshold, 1};
        size_t total = 0;
        expect(lw_scatter_for(pool, 0, ITEMS, touch_range, NULL, &split) == LW_OK);
        expect(lw_scatter_reduce(pool, 0, ITEMS, &total, sizeof total, fold, combine, NULL,
                                 &split) == LW_OK);
        expect(lw_scatter_map(pool, 0, ITEMS, expand, sizeof total, collect, &total, &split) ==
               LW_OK);
        expect(lw_scatter_map_to_list(pool, 0, ITEMS, expand, list, NULL, &split) == LW_OK);
        expect(total == 2 * ITEMS);
    }
}

static void call_nested(void *arg)
{
    (void)arg;
    call_every_form();
}

static void do_nothing(void *arg)
{
    (void)arg;
}

int main(int count, char **words)
{
    pool = lw_scatter_open(&(lw_scatter_options){.threads = 2, .on_start = hook, .on_stop = hook},
                           NULL);
    list = lw_list_new(sizeof(size_t));
    expect(pool && list && hooked == 1);
    races = count > 1;
    if (!races) {
        call_every_form();
        expect(lw_scatter_join(pool, do_nothing, NULL, call_nested, NULL) == LW_OK);
    } else if (strcmp(words[1], "loop") == 0) {
        expect(lw_scatter_for(pool, 0, ITEMS, touch_range, NULL, &(lw_split){1, 1}) == LW_OK);
    } else {
        expect(lw_scatter_join(pool, touch, &data[0], touch, &data[1]) == LW_OK);
    }
    lw_list_free(list);
    lw_scatter_close(pool);
    return hooked != 2;
}
