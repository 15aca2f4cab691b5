#include "support.h"

#include "config/config.h"

#include <stdio.h>
#include <string.h>

enum { LARGEST_TESTED_CAPACITY = 1 << 20 };

static const lw_queue_backend *chosen_queue;
static const lw_pool_backend *chosen_pool;
static char chosen_name[128] = "the default backends";

void check_status(int actual, int expected, const char *file, int line)
{
    if (actual == expected)
        return;
    print_error("got %s (%d), expected %s (%d)\n", lw_status_name(actual), actual,
                lw_status_name(expected), expected);
    _fail(file, line);
}

/* The queues that a lane accepts under the default settings; NULL past the last. */
static const lw_queue_backend *lane_queue_at(size_t index)
{
    const lw_queue_backend *queue;
    for (size_t i = 0; (queue = lw_queue_at(i)); i++)
        if (lw_queue_suits_lane(queue, LARGEST_TESTED_CAPACITY, false, NULL) == LW_OK &&
            index-- == 0)
            break;
    return queue;
}

static size_t queue_count(void)
{
    size_t count = 1; /* every build has a default */
    while (lane_queue_at(count))
        count++;
    return count;
}

static size_t pool_count(void)
{
    size_t count = 1;
    while (lw_pool_at(count))
        count++;
    return count;
}

/* Each queue meets some pool, and each pool some queue. */
static bool is_in_sample(size_t queue, size_t pool)
{
    return queue % pool_count() == pool || pool % queue_count() == queue ||
           (lane_queue_at(queue) == lw_queue_find(NULL, NULL) &&
            lw_pool_at(pool) == lw_pool_find(NULL, NULL));
}

/* These are there to be raced bare, so only a long run gives them every pool. */
static bool is_baseline(const lw_queue_backend *queue)
{
    static const char *const names[] = {"bbq", "cc", "lprq", "ms"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(queue->name, names[i]) == 0)
            return true;
    return false;
}

/* False past the last pair. */
static bool find_pair(size_t index, size_t *queue, size_t *pool)
{
    for (*pool = 0; lw_pool_at(*pool); ++*pool)
        for (*queue = 0; lane_queue_at(*queue); ++*queue)
            if ((!is_baseline(lane_queue_at(*queue)) || long_run() ||
                 is_in_sample(*queue, *pool)) &&
                index-- == 0)
                return true;
    return false;
}

size_t pair_count(void)
{
    size_t count = 0;
    for (size_t queue, pool; find_pair(count, &queue, &pool);)
        count++;
    return count;
}

bool pair_is_in_sample(size_t index)
{
    size_t queue = 0;
    size_t pool = 0;
    return find_pair(index, &queue, &pool) && is_in_sample(queue, pool);
}

void use_pair(size_t index)
{
    size_t queue = 0;
    size_t pool = 0;
    assert_true(find_pair(index, &queue, &pool));
    chosen_queue = lane_queue_at(queue);
    chosen_pool = lw_pool_at(pool);
    (void)snprintf(chosen_name, sizeof chosen_name, "%s with %s", chosen_queue->name,
                   chosen_pool->name);
}

const char *pair_name(void)
{
    return chosen_name;
}

bool pool_is(const char *name)
{
    return strcmp((chosen_pool ? chosen_pool : lw_pool_find(NULL, NULL))->name, name) == 0;
}

size_t scaled_for_a_crowd(size_t quick, size_t full)
{
    bool is_ck = strcmp((chosen_queue ? chosen_queue : lw_queue_find(NULL, NULL))->name, "ck") == 0;
    return scaled(quick, is_ck ? quick : full);
}

lw_config *make_config(const char *format, ...)
{
    char yaml[2048];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(yaml, sizeof yaml, format, args);
    va_end(args);
    assert_in_range(length, 1, sizeof yaml - 1);

    lw_error error;
    lw_config *config = lw_config_parse(yaml, &error);
    if (!config) {
        fail_msg("%s", error.message);
        return NULL;
    }
    if (!strstr(yaml, "watchdog"))
        config->watchdog.enabled = false;
    if (!strstr(yaml, "drain-ms"))
        set_config(config, "shutdown.drain-ms", "forever");
    if (chosen_queue) {
        config->main.queue = chosen_queue;
        for (size_t i = 0; i < config->lane_count; i++) {
            config->lanes[i].queue = chosen_queue;
            config->lanes[i].pool = chosen_pool;
        }
    }
    return config;
}

void set_config(lw_config *config, const char *key, const char *value)
{
    lw_error error;
    if (lw_config_set(config, key, value, &error) != LW_OK)
        fail_msg("%s", error.message);
}

lw_runtime *open_runtime(lw_config *config)
{
    lw_error error;
    lw_runtime *runtime = lw_open(config, &error);
    if (!runtime)
        fail_msg("%s", error.message);
    lw_config_free(config);
    return runtime;
}

void reload_runtime(lw_runtime *runtime, lw_config *config)
{
    lw_error error;
    if (lw_reload(runtime, config, &error) != LW_OK)
        fail_msg("%s", error.message);
    lw_config_free(config);
}

void close_runtime_at(lw_runtime *runtime, lw_status expected, const char *file, int line)
{
    check_status(lw_shutdown(runtime), expected, file, line);
    for (lw_lane *lane = lw_lane_next(runtime, NULL); lane; lane = lw_lane_next(runtime, lane)) {
        lw_lane_metrics metrics = metrics_of(lane);
        _assert_int_equal(metrics.pending, 0, file, line);
        _assert_int_equal(metrics.depth + metrics.waiting + metrics.busy, 0, file, line);
    }
    lw_status closed = lw_close(runtime);
    if (closed != LW_OK)
        check_status(closed, expected, file, line);
}

static void *shut_down(void *arg)
{
    struct shutdown *shutdown = arg;
    (void)lw_main_bind(shutdown->runtime); /* fails if the test has a main thread of its own */
    shutdown->status = lw_shutdown(shutdown->runtime);
    return NULL;
}

static bool refuses_work(lw_runtime *runtime)
{
    for (lw_lane *lane = lw_lane_next(runtime, NULL); lane; lane = lw_lane_next(runtime, lane)) {
        lw_later *room = lw_lane_has_room(lane);
        lw_cancel(room);
        if (finish(room) != LW_CLOSED)
            return false;
    }
    return true;
}

void start_shutdown(struct shutdown *shutdown, lw_runtime *runtime)
{
    *shutdown = (struct shutdown){.runtime = runtime};
    shutdown->thread = start_thread(shut_down, shutdown);
    EVENTUALLY(refuses_work(runtime));
}

lw_status finish_shutdown(struct shutdown *shutdown)
{
    join_thread(shutdown->thread);
    return shutdown->status;
}

lw_config *rig_config(unsigned threads, size_t capacity, lw_policy policy)
{
    return make_config("lanes:\n"
                       "  work: {threads: %u, queue-capacity: %zu, backpressure: %s,"
                       " block-ms: forever}\n"
                       "  other: {threads: 1, queue-capacity: 1024, backpressure: BLOCK,"
                       " block-ms: forever}\n",
                       threads, capacity, lw_policy_name(policy));
}

struct rig open_rig_with(lw_config *config)
{
    lw_runtime *runtime = open_runtime(config);
    return (struct rig){runtime, lw_lane_get(runtime, "work"), lw_lane_get(runtime, "other"),
                        lw_lane_get(runtime, "main")};
}

struct rig open_rig(unsigned threads, size_t capacity, lw_policy policy)
{
    return open_rig_with(rig_config(threads, capacity, policy));
}

struct open_later open_later(lw_runtime *runtime)
{
    struct open_later made = {0};
    made.later = lw_promise_new(runtime, &made.promise);
    return made;
}

lw_lane_metrics metrics_of(lw_lane *lane)
{
    lw_lane_metrics m;
    assert_ok(lw_lane_read_metrics(lane, &m));
    assert_int_equal(m.offered,
                     m.completed + m.failed + m.cancelled + m.rejected + m.dropped + m.pending);
    /* A difference that went below zero would still add up. */
    assert_in_range(m.offered | m.completed | m.failed | m.cancelled | m.rejected | m.dropped |
                        m.pending | m.depth | m.waiting,
                    0, UINT64_C(1) << 48);
    return m;
}

lw_runtime_metrics runtime_metrics_of(lw_runtime *runtime)
{
    lw_runtime_metrics metrics;
    assert_ok(lw_runtime_read_metrics(runtime, &metrics));
    return metrics;
}
