/* A user's program, built with ThreadSanitizer against the ordinary library. With no argument it
 * passes plain data through every kind of hand-over, and must get no report. With one, it makes the
 * race of that name, which must be reported.
 *
 * It orders its threads only by relaxed atomics, which the sanitizer does not count. */
#include <laneway/laneway.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

static lw_runtime *runtime;
static lw_lane *wide, *single, *tight, *main_lane;

static void raise_flag(atomic_int *flag)
{
    atomic_fetch_add_explicit(flag, 1, memory_order_relaxed);
}

static void wait_for(atomic_int *flag, int count)
{
    while (atomic_load_explicit(flag, memory_order_relaxed) < count)
        sched_yield();
}

static long *box(long number)
{
    long *made = malloc(sizeof *made);
    REQUIRE(made);
    *made = number;
    return made;
}

static void bump(void *number)
{
    ++*(long *)number;
}

static lw_result bump_task(void *number)
{
    bump(number);
    return lw_ok(number, NULL);
}

static lw_result add_arg(void *value, void *arg)
{
    return lw_ok(box(*(long *)value + *(long *)arg), free);
}

static lw_later *submit_sum(void *value, void *arg)
{
    return lw_submit(wide, LW_NORMAL, bump_task, box(*(long *)value + *(long *)arg), free);
}

static void copy_value(void *value, void *into)
{
    *(long *)into = *(long *)value;
}

static lw_later *one_more_than(lw_lane *lane, long number)
{
    return lw_submit(lane, LW_NORMAL, bump_task, box(number), free);
}

static lw_result settle(lw_later *later)
{
    lw_result result;
    REQUIRE(lw_await(later, LW_FOREVER, &result) == LW_OK);
    return result;
}

static void expect(lw_later *later, long number)
{
    lw_result result = settle(later);
    REQUIRE(!result.error && *(long *)result.value == number);
    lw_unref(later);
}

static void wait_until_idle(lw_lane *lane)
{
    lw_later *idle = lw_lane_idle(lane);
    settle(idle);
    lw_unref(idle);
}

static void posts(void)
{
    long numbers[64] = {0};
    void *args[32];
    for (int i = 0; i < 32; i++) {
        REQUIRE(lw_post(wide, (lw_priority)(i % 3), bump, &numbers[i], NULL) == LW_OK);
        REQUIRE(lw_post(tight, LW_NORMAL, bump, box(i), free) == LW_OK);
        args[i] = &numbers[32 + i];
    }
    REQUIRE(lw_post_batch(wide, LW_NORMAL, bump, args, 32, NULL, NULL) == LW_OK);
    wait_until_idle(wide);
    for (int i = 0; i < 64; i++)
        REQUIRE(numbers[i]++ == 1);
}

static void chains(void)
{
    lw_later *later = lw_map(one_more_than(wide, 1), single, add_arg, box(10), free);
    later =
        lw_flat_map(lw_map(later, NULL, add_arg, box(100), free), tight, submit_sum, box(0), free);
    expect(lw_shield(lw_timeout(later, LW_SECONDS(1000))), 113);

    lw_result result;
    later = one_more_than(wide, 4);
    while (!lw_poll(later, &result))
        sched_yield();
    REQUIRE(*(long *)result.value == 5);
    expect(lw_map(later, single, add_arg, box(1), free), 6);

    /* The last reference, and so the free, may be anyone's. */
    later = one_more_than(wide, 0);
    lw_unref(lw_on_value(lw_ref(later), single, copy_value, box(0), free));
    lw_unref(lw_on_value(lw_ref(later), wide, copy_value, box(0), free));
    expect(later, 1);

    later = one_more_than(wide, 7);
    settle(later);
    if (lw_take(later, &result))
        result.free_value(result.value);
    lw_unref(later);
}

static void gathers(void)
{
    lw_later *parts[] = {one_more_than(wide, 0), one_more_than(single, 1), one_more_than(wide, 2)};
    lw_later *all = lw_all(parts, 3);
    const lw_results *results = settle(all).value;
    for (size_t i = 0; i < results->count; i++)
        REQUIRE(*(long *)results->items[i].value == (long)i + 1);
    lw_unref(all);
    expect(lw_any((lw_later *[]){one_more_than(wide, 8), one_more_than(single, 8)}, 2), 9);
}

static void keep_promise(void *promise)
{
    lw_promise_settle(promise, lw_ok(box(3), free));
}

static void note_cancel(void *number)
{
    REQUIRE(*(long *)number == 6);
}

static void promises_and_cancels(void)
{
    lw_promise *promise;
    lw_later *later = lw_map(lw_promise_new(runtime, &promise), NULL, add_arg, box(1), free);
    REQUIRE(lw_post(wide, LW_NORMAL, keep_promise, promise, NULL) == LW_OK);
    expect(later, 4);

    later = lw_on_cancel(one_more_than(wide, 0), single, note_cancel, box(6), free);
    lw_cancel(later);
    lw_unref(later);

    later = lw_on_cancel(lw_promise_new(runtime, &promise), NULL, note_cancel, box(6), free);
    later = lw_timeout(later, LW_US(20));
    REQUIRE(settle(later).error == LW_TIMED_OUT);
    lw_unref(later);
    keep_promise(promise);
}

static atomic_int repeats;

static void repeat(void *number)
{
    bump(number);
    raise_flag(&repeats);
}

static void timers(void)
{
    expect(lw_after(wide, LW_NORMAL, LW_US(20), bump_task, box(1), free), 2);
    int before = atomic_load_explicit(&repeats, memory_order_relaxed);
    lw_later *every = lw_every(wide, LW_NORMAL, LW_US(20), repeat, box(0), free);
    wait_for(&repeats, before + 4);
    lw_cancel(every);
    lw_unref(every);
}

static lw_group *group;

static lw_result spread(void *numbers)
{
    for (int i = 1; i < 16; i++) {
        ((long *)numbers)[i] = 1;
        REQUIRE(lw_group_post(group, bump_task, (long *)numbers + i, NULL) == LW_OK);
        sched_yield();
    }
    return lw_ok(NULL, NULL);
}

static void groups(void)
{
    long numbers[16] = {0};
    group = lw_group_new(wide, LW_NORMAL);
    REQUIRE(lw_group_post(group, spread, numbers, NULL) == LW_OK);
    REQUIRE(lw_group_add(group, lw_submit(single, LW_NORMAL, bump_task, numbers, NULL)) == LW_OK);
    lw_later *done = lw_group_close(group);
    REQUIRE(!settle(done).error);
    for (int i = 0; i < 16; i++)
        REQUIRE(numbers[i] == (i ? 2 : 1));
    lw_unref(done);
}

static void strands(void)
{
    long number = 0;
    lw_lane *strand = lw_strand_new(wide, 1);
    for (int i = 0; i < 16; i++) {
        REQUIRE(lw_post(strand, LW_NORMAL, bump, &number, NULL) == LW_OK);
        sched_yield();
    }
    expect(lw_submit(strand, LW_NORMAL, bump_task, &number, NULL), 17);
    lw_strand_close(strand);
}

static lw_result next_item(void *counts)
{
    return lw_ok(++*(long *)counts <= 16 ? box(0) : NULL, free);
}

static lw_result bump_item(void *item, void *counts)
{
    (void)counts;
    return bump_task(item);
}

static lw_result sum_item(void *item, void *counts)
{
    ((long *)counts)[1] += *(long *)item;
    return lw_ok(item, NULL);
}

static void pipelines(void)
{
    long counts[2] = {0};
    const lw_stage stages[] = {{wide, bump_item, false}, {wide, sum_item, true}};
    lw_later *done = lw_pipeline(single, next_item, stages, 2, 4, counts, NULL);
    REQUIRE(!settle(done).error && counts[1] == 16);
    lw_unref(done);
}

static void post_lowly(void *lane)
{
    for (int i = 0; i < 16; i++)
        REQUIRE(lw_post(lane, LW_LOW, bump, box(0), free) != LW_CLOSED);
}

static void evictions(void)
{
    lw_lane *lossy = lw_lane_get(runtime, "lossy");
    REQUIRE(lw_post(wide, LW_NORMAL, post_lowly, lossy, NULL) == LW_OK);
    for (int i = 0; i < 16; i++) {
        lw_unref(lw_submit(lossy, LW_HIGH, bump_task, box(0), free));
        sched_yield();
    }
    wait_until_idle(wide);
}

static void fill(size_t from, size_t to, void *numbers)
{
    for (size_t i = from; i < to; i++) {
        bump((long *)numbers + i);
        sched_yield();
    }
}

static void emit(size_t index, lw_sink *sink, void *numbers)
{
    lw_sink_put(sink, (long *)numbers + index);
    sched_yield();
}

static void loops(lw_scatter *pool, void *numbers)
{
    const lw_split split = {.threshold = 1, .batch = 1};
    REQUIRE(lw_scatter_for(pool, 0, 16, fill, numbers, &split) == LW_OK);
    lw_list *list = lw_list_new(sizeof(long));
    REQUIRE(lw_scatter_map_to_list(pool, 0, 16, emit, list, numbers, &split) == LW_OK);
    for (size_t i = 0; i < 16; i++)
        REQUIRE(*(long *)lw_list_at(list, i) == *(long *)numbers);
    lw_list_free(list);
    raise_flag(&repeats);
}

static void read_numbers(void *numbers)
{
    REQUIRE(((long *)numbers)[0] == ((long *)numbers)[15]);
    ((long *)numbers)[16]++;
}

static void append_box(void *list)
{
    long *number = box(5);
    REQUIRE(lw_list_append(list, &number, NULL) == LW_OK);
}

static void lists(void)
{
    lw_list *list = lw_list_new(sizeof(long *));
    REQUIRE(lw_post(wide, LW_NORMAL, append_box, list, NULL) == LW_OK);
    while (lw_list_count(list) == 0)
        sched_yield();
    free(*(long **)lw_list_at(list, 0));
    wait_until_idle(wide);
    lw_list_free(list);
}

static void main_thread(void)
{
    long number = 0;
    lw_unref(lw_on_value(one_more_than(wide, 1), main_lane, copy_value, &number, NULL));
    lw_tickable *tickable;
    REQUIRE(lw_tickable_add(runtime, read_numbers, loops, calloc(17, sizeof(long)), free,
                            &tickable) == LW_OK);
    int before = atomic_load_explicit(&repeats, memory_order_relaxed);
    while (number != 2 || atomic_load_explicit(&repeats, memory_order_relaxed) < before + 3) {
        REQUIRE(lw_tick(runtime) == LW_OK);
        sched_yield();
    }
    REQUIRE(lw_main_unbind(runtime) == LW_OK);
    lw_later *removed = lw_tickable_remove(tickable);
    settle(removed);
    lw_unref(removed);
}

static lw_config *config_for(const char *queue, int round)
{
    char yaml[512];
    (void)snprintf(
        yaml, sizeof yaml,
        "lanes: {wide: {threads: %d, queue: %s, queue-capacity: %d}, single: {threads: 1},"
        " lossy: {threads: 1, queue-capacity: 2, backpressure: DROP_LOWEST},"
        " tight: {queue-capacity: 1, backpressure: BLOCK, block-ms: forever}}",
        2 + round % 2, queue, 128 << round % 8);
    return lw_config_parse(yaml, NULL);
}

static void open_runtime(const char *queue)
{
    lw_config *config = config_for(queue, 0);
    runtime = lw_open(config, NULL);
    REQUIRE(runtime);
    lw_config_free(config);
    wide = lw_lane_get(runtime, "wide");
    single = lw_lane_get(runtime, "single");
    tight = lw_lane_get(runtime, "tight");
    main_lane = lw_lane_get(runtime, "main");
}

static void hand_over_in_every_way(const char *queue)
{
    open_runtime(queue);
    long last = 0;
    for (int round = 1; round <= 20; round++) {
        posts();
        chains();
        gathers();
        promises_and_cancels();
        timers();
        lists();
        groups();
        strands();
        pipelines();
        evictions();
        REQUIRE(lw_post(wide, LW_NORMAL, bump, box(0), free) == LW_OK);
        lw_config *config = config_for(queue, round);
        REQUIRE(lw_reload(runtime, config, NULL) == LW_OK);
        lw_config_free(config);
    }
    main_thread();
    REQUIRE(lw_post(wide, LW_NORMAL, bump, &last, NULL) == LW_OK);
    REQUIRE(lw_shutdown(runtime) == LW_OK && last == 1);
    REQUIRE(lw_close(runtime) == LW_OK);
}

static atomic_int posted, reloaded;

/* The first post takes the slow way, whose locks would order the second by themselves. */
static void *post_around_a_reload(void *lane)
{
    REQUIRE(lw_post(lane, LW_NORMAL, bump, box(0), free) == LW_OK);
    raise_flag(&posted);
    wait_for(&reloaded, 1);
    REQUIRE(lw_post(lane, LW_NORMAL, bump, box(0), free) == LW_OK);
    return NULL;
}

/* These backends take locks that the sanitizer can see, in memory that the reload has made. */
static void change_backends_under_a_producer(void)
{
    runtime = lw_open(NULL, NULL);
    pthread_t producer;
    REQUIRE(pthread_create(&producer, NULL, post_around_a_reload, lw_lane_get(runtime, "io")) == 0);
    wait_for(&posted, 1);
    wait_until_idle(lw_lane_get(runtime, "io"));
    lw_config *config = lw_config_parse("lanes: {io: {queue: mutex, pool: condvar}}", NULL);
    REQUIRE(lw_reload(runtime, config, NULL) == LW_OK);
    lw_config_free(config);
    raise_flag(&reloaded);
    REQUIRE(pthread_join(producer, NULL) == 0 && lw_close(runtime) == LW_OK);
}

/* Races */

static long contested;
static atomic_int arrived, written, released;

static void write_side_by_side(void *unused)
{
    (void)unused;
    int turn = atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    wait_for(&arrived, 2);
    wait_for(&written, turn);
    contested++;
    raise_flag(&written);
    wait_for(&written, 2);
}

static void item_side_by_side(size_t from, size_t to, void *arg)
{
    (void)from;
    (void)to;
    write_side_by_side(arg);
}

static void write_once_released(void *unused)
{
    (void)unused;
    wait_for(&released, 1);
    contested++;
    raise_flag(&written);
}

static void make_race(const char *name)
{
    open_runtime("ring");
    if (strcmp(name, "tasks") == 0) {
        REQUIRE(lw_post(wide, LW_NORMAL, write_side_by_side, NULL, NULL) == LW_OK);
        REQUIRE(lw_post(wide, LW_NORMAL, write_side_by_side, NULL, NULL) == LW_OK);
    } else if (strcmp(name, "items") == 0) {
        lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
        lw_scatter_for(pool, 0, 2, item_side_by_side, NULL,
                       &(lw_split){.threshold = 1, .batch = 1});
        lw_scatter_close(pool);
    } else if (strcmp(name, "after_post") == 0) {
        REQUIRE(lw_post(wide, LW_NORMAL, write_once_released, NULL, NULL) == LW_OK);
        contested++;
        raise_flag(&released);
        wait_for(&written, 1);
    } else if (strcmp(name, "lanes") == 0) {
        /* One has quite ended before the other is posted, but nothing has said so. */
        raise_flag(&released);
        REQUIRE(lw_post(wide, LW_NORMAL, write_once_released, NULL, NULL) == LW_OK);
        wait_for(&written, 1);
        REQUIRE(lw_post(single, LW_NORMAL, write_once_released, NULL, NULL) == LW_OK);
        wait_for(&written, 2);
    }
    lw_close(runtime);
}

static void ignore_message(lw_log_level level, const char *message, void *arg)
{
    (void)level;
    (void)message;
    (void)arg;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        make_race(argv[1]);
        return 0;
    }
    lw_log_set(ignore_message, NULL);
    hand_over_in_every_way("ring");
    hand_over_in_every_way("mutex");
    change_backends_under_a_producer();
    return 0;
}
