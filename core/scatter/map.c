/* The one-to-many map. Each thread keeps a sink on its own stack, so nothing is shared until it
 * delivers, and a small map allocates nothing. */
#include "scatter/loop.h"

#include <stdlib.h>
#include <string.h>

enum {
    SINK_FIRST_BYTES = 1024,
    /* A list gets a sink's outputs whenever there are this many, so that they are still in cache
     * and are never all held twice. 2 KiB is 40% slower, and 1 MB is no faster. */
    LIST_CHUNK_BYTES = 32768
};

struct expansion {
    lw_expand_fn expand;
    void *arg;
    size_t output_size;
    lw_list *list; /* or else collect */
    lw_collect_fn collect;
    pthread_mutex_t collecting;
};

struct lw_sink {
    alignas(LW_CACHE_LINE) struct expansion *map;
    LW_ATOMIC(int) *stop; /* the map's, once it has begun */
    char *bytes;
    size_t used, room, output_size;
    bool failed;
    alignas(max_align_t) char first[SINK_FIRST_BYTES];
};

static void open_sink(lw_sink *sink, struct expansion *map)
{
    sink->map = map;
    sink->stop = NULL;
    sink->bytes = sink->first;
    sink->used = 0;
    sink->room = sizeof sink->first;
    sink->output_size = map->output_size;
    sink->failed = false;
}

static lw_status fail_sink(lw_sink *sink, lw_status status)
{
    sink->failed = true;
    lw_stop_with(sink->stop, status);
    return status;
}

static bool grow_sink(lw_sink *sink, size_t more)
{
    if (more > PTRDIFF_MAX / 2 - sink->used)
        return false;
    size_t room = sink->used + more > 2 * sink->room ? sink->used + more : 2 * sink->room;
    char *bytes = realloc(sink->bytes == sink->first ? NULL : sink->bytes, room);
    if (!bytes)
        return false;
    if (sink->bytes == sink->first)
        memcpy(bytes, sink->first, sink->used);
    sink->bytes = bytes;
    sink->room = room;
    return true;
}

static inline lw_status put_bytes(lw_sink *sink, const void *bytes, size_t size)
{
    if (lw_unlikely(!bytes))
        return fail_sink(sink, LW_INVALID);
    if (lw_unlikely(size > sink->room - sink->used) && !grow_sink(sink, size))
        return fail_sink(sink, LW_NO_MEMORY);
    char *end = sink->bytes + sink->used;
    sink->used += size;
    /* With its size known, the copy of an index or a pointer is one instruction and not a call. */
    if (size == sizeof(uint64_t))
        memcpy(end, bytes, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(end, bytes, sizeof(uint32_t));
    else
        memcpy(end, bytes, size);
    return LW_OK;
}

lw_status lw_sink_put(lw_sink *sink, const void *output)
{
    return sink ? put_bytes(sink, output, sink->output_size) : LW_INVALID;
}

lw_status lw_sink_put_many(lw_sink *sink, const void *outputs, size_t count)
{
    size_t size = 0;
    if (!sink)
        return LW_INVALID;
    if (__builtin_mul_overflow(count, sink->output_size, &size))
        return fail_sink(sink, LW_NO_MEMORY);
    return count > 0 ? put_bytes(sink, outputs, size) : LW_OK;
}

static void stop_collecting(struct expansion **map)
{
    pthread_mutex_unlock(&(*map)->collecting);
}

/* Delivers the sink and leaves it empty. One that failed has a gap, so it is dropped, as is one in
 * the child of a fork. */
static void deliver_sink(void *arg)
{
    lw_sink *sink = arg;
    struct expansion *map = sink->map;
    size_t count = sink->used / sink->output_size;
    sink->used = 0;
    if (count == 0 || sink->failed || lw_stop_reason(sink->stop) == LW_CLOSED)
        return;
    if (map->list) {
        if (lw_list_append_many(map->list, sink->bytes, count, NULL) != LW_OK)
            (void)fail_sink(sink, LW_NO_MEMORY);
        return;
    }
    pthread_mutex_lock(&map->collecting);
    __attribute__((cleanup(stop_collecting), unused)) struct expansion *locked = map;
    map->collect(sink->bytes, count, map->arg);
}

static void free_sink(lw_sink *sink)
{
    if (sink->bytes != sink->first)
        free(sink->bytes);
}

static void expand_range(size_t from, size_t to, void *arg)
{
    lw_sink *sink = arg;
    lw_expand_fn expand = sink->map->expand;
    void *expand_arg = sink->map->arg;
    LW_ATOMIC(int) *stop = sink->stop = lw_loop_stop();
    size_t enough = sink->map->list ? LIST_CHUNK_BYTES : SIZE_MAX;
    for (size_t index = from; index < to && lw_stop_reason(stop) == LW_OK; index++) {
        expand(index, sink, expand_arg);
        if (lw_unlikely(sink->used >= enough))
            deliver_sink(sink);
    }
}

/* arg is the caller's sink, which may already hold what the caller did alone. */
static void assist_map(const struct lw_part *part, void *arg)
{
    lw_sink *callers = arg;
    __attribute__((cleanup(free_sink))) lw_sink own;
    open_sink(&own, callers->map);
    lw_sink *sink = part->member == part->round->caller ? callers : &own;
    lw_part_run(part, sink);
    deliver_sink(sink);
}

static lw_status run_map(lw_scatter *pool, size_t start, size_t count, struct expansion *map,
                         const lw_split *split)
{
    if (map->output_size == 0)
        return LW_INVALID;
    __attribute__((cleanup(free_sink))) lw_sink sink;
    open_sink(&sink, map);
    struct lw_loop loop = {.job = {.run = expand_range,
                                   .arg = &sink,
                                   .assist = assist_map,
                                   .start = start,
                                   .count = count},
                           .function = (uintptr_t)map->expand,
                           .conclude = deliver_sink};
    return lw_loop_run(pool, &loop, split);
}

lw_status lw_scatter_map(lw_scatter *pool, size_t start, size_t count, lw_expand_fn expand,
                         size_t output_size, lw_collect_fn collect, void *arg,
                         const lw_split *split)
{
    if (!collect)
        return LW_INVALID;
    struct expansion map = {.expand = expand,
                            .arg = arg,
                            .output_size = output_size,
                            .collect = collect,
                            .collecting = PTHREAD_MUTEX_INITIALIZER};
    lw_status status = run_map(pool, start, count, &map, split);
    pthread_mutex_destroy(&map.collecting);
    return status;
}

lw_status lw_scatter_map_to_list(lw_scatter *pool, size_t start, size_t count, lw_expand_fn expand,
                                 lw_list *outputs, void *arg, const lw_split *split)
{
    struct expansion map = {.expand = expand,
                            .arg = arg,
                            .output_size = lw_list_element_size(outputs),
                            .list = outputs};
    return run_map(pool, start, count, &map, split);
}
