/* Arrays, lists, maps and sharable tasks. */
#include "pools.h"

static const lw_split splits[] = {{0, 0}, {1, 0}, {1, 3}, {SIZE_MAX, 0}};

struct particle {
    uint32_t index;
    uint16_t visits;
    char padding[6];
};

static void visit(void *element, size_t index, void *arg)
{
    struct particle *particle = element;
    assert_ptr_equal(arg, splits);
    assert_int_equal(particle->index, index);
    particle->visits++;
}

TEST(an_array_is_visited_whole_or_from_a_start_for_a_count)
{
    enum { LENGTH = 5000, START = 17, COUNT = 4000 };
    static struct particle array[LENGTH];
    lw_scatter *pool = open_pool(3);
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        for (uint32_t i = 0; i < LENGTH; i++)
            array[i] = (struct particle){.index = i};
        void *arg = (void *)splits;
        assert_ok(lw_scatter_each(pool, array, LENGTH, sizeof *array, visit, arg, &splits[s]));
        assert_ok(lw_scatter_slice(pool, array, LENGTH, sizeof *array, START, COUNT, visit, arg,
                                   &splits[s]));
        for (size_t i = 0; i < LENGTH; i++)
            assert_int_equal(array[i].visits, i >= START && i < START + COUNT ? 2 : 1);
    }
    lw_scatter_close(pool);
}

static void never_visit(void *element, size_t index, void *arg)
{
    fail_msg("visited %p, %zu, %p", element, index, arg);
}

TEST(an_empty_or_invalid_slice_runs_nothing)
{
    int array[4] = {0};
    lw_scatter *pool = open_pool(2);
    assert_ok(lw_scatter_each(pool, NULL, 0, 4, never_visit, NULL, NULL));
    assert_ok(lw_scatter_slice(pool, array, 4, 4, 4, 0, never_visit, NULL, NULL));

    static const size_t bad[][4] = {{4, 4, 5, 0},        {4, 4, 1, 4}, {4, 4, 2, SIZE_MAX},
                                    {4, 4, SIZE_MAX, 2}, {4, 0, 0, 4}, {SIZE_MAX / 2, 4, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_status(lw_scatter_slice(pool, array, bad[i][0], bad[i][1], bad[i][2], bad[i][3],
                                       never_visit, NULL, NULL),
                      LW_INVALID);
    assert_status(lw_scatter_each(pool, NULL, 1, 4, never_visit, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_each(pool, array, 4, 4, NULL, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_each(NULL, array, 4, 4, never_visit, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_list(pool, NULL, never_visit, NULL, NULL), LW_INVALID);
    lw_scatter_close(pool);
}

static void visit_and_append(void *element, size_t index, void *list)
{
    visit(element, index, (void *)splits);
    assert_ok(lw_list_append(list, &(struct particle){.index = UINT32_MAX}, NULL));
}

TEST(a_list_is_visited_as_it_was_when_the_call_began)
{
    enum { COUNT = 3000 };
    lw_scatter *pool = open_pool(3);
    lw_list *list = lw_list_new(sizeof(struct particle));
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        lw_list_clear(list);
        assert_ok(lw_scatter_list(pool, list, never_visit, NULL, &splits[s]));
        for (uint32_t i = 0; i < COUNT; i++)
            assert_ok(lw_list_append(list, &(struct particle){.index = i}, NULL));
        assert_ok(lw_scatter_list(pool, list, visit_and_append, list, &splits[s]));
        assert_int_equal(lw_list_count(list), 2 * COUNT);
        for (size_t i = 0; i < 2 * COUNT; i++)
            assert_int_equal(((struct particle *)lw_list_at(list, i))->visits, i < COUNT);
    }
    lw_list_free(list);
    lw_scatter_close(pool);
}

/* Index i has i % 4 outputs: (i, 0), (i, 1) and so on. */

enum { FIRST_INPUT = 10, INPUTS = 6000 };

struct output {
    uint32_t index, nth;
};

struct harvest {
    unsigned deliveries;
    uint8_t seen[FIRST_INPUT + INPUTS];
    struct output last;
};

static void expand(size_t index, lw_sink *sink, void *arg)
{
    (void)arg;
    uint32_t i = (uint32_t)index;
    struct output outputs[] = {{i, 0}, {i, 1}, {i, 2}};
    if (index % 8 < 4)
        assert_ok(lw_sink_put_many(sink, outputs, index % 4));
    else
        for (size_t nth = 0; nth < index % 4; nth++)
            assert_ok(lw_sink_put(sink, &outputs[nth]));
}

static void collect(void *outputs, size_t count, void *arg)
{
    struct harvest *harvest = arg;
    assert_true(count > 0);
    harvest->deliveries++;
    for (const struct output *output = outputs; count-- > 0; harvest->last = *output++) {
        assert_int_equal(output->nth, harvest->seen[output->index]++);
        assert_true(output->nth == 0 || output->index == harvest->last.index);
    }
}

static void check_harvest(const struct harvest *harvest)
{
    for (size_t i = 0; i < COUNT_OF(harvest->seen); i++)
        assert_int_equal(harvest->seen[i], i < FIRST_INPUT ? 0 : i % 4);
}

TEST(a_map_gives_every_output_to_the_collector_once_for_each_thread)
{
    lw_scatter *pool = open_pool(3);
    for (size_t s = 0; s < 5 * COUNT_OF(splits); s++) {
        struct harvest harvest = {0};
        assert_ok(lw_scatter_map(pool, FIRST_INPUT, INPUTS, expand, sizeof(struct output), collect,
                                 &harvest, &splits[s % COUNT_OF(splits)]));
        check_harvest(&harvest);
        assert_in_range(harvest.deliveries, 1, 3);
    }
    lw_scatter_close(pool);
}

TEST(a_map_appends_every_output_to_a_list)
{
    lw_scatter *pool = open_pool(3);
    lw_list *list = lw_list_new(sizeof(struct output));
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        struct harvest harvest = {0};
        lw_list_clear(list);
        assert_ok(
            lw_scatter_map_to_list(pool, FIRST_INPUT, INPUTS, expand, list, NULL, &splits[s]));
        for (size_t i = 0; i < lw_list_count(list); i++)
            collect(lw_list_at(list, i), 1, &harvest);
        check_harvest(&harvest);
    }
    lw_list_free(list);
    lw_scatter_close(pool);
}

struct crowd {
    struct meeting meeting;
    counter inside;
    size_t sum;
};

static void meet_and_put(size_t index, lw_sink *sink, void *crowd)
{
    meet(&((struct crowd *)crowd)->meeting);
    assert_ok(lw_sink_put(sink, &index));
}

static void collect_slowly(void *outputs, size_t count, void *arg)
{
    struct crowd *crowd = arg;
    assert_int_equal(count, 1);
    assert_int_equal(count_up(&crowd->inside), 0);
    sleep_for(LW_MS(2));
    crowd->sum += *(size_t *)outputs;
    lw_store(&crowd->inside, 0, LW_RELAXED);
}

TEST(calls_of_the_collector_never_overlap)
{
    lw_scatter *pool = open_pool(4);
    struct crowd crowd = {.meeting = {4, 0}};
    assert_ok(lw_scatter_map(pool, 1, 4, meet_and_put, sizeof(size_t), collect_slowly, &crowd,
                             ONE_BY_ONE));
    assert_int_equal(crowd.sum, 1 + 2 + 3 + 4);
    lw_scatter_close(pool);
}

static void never_collect(void *outputs, size_t count, void *arg)
{
    fail_msg("collected %p, %zu, %p", outputs, count, arg);
}

static void put_null(size_t index, lw_sink *sink, void *arg)
{
    (void)arg;
    assert_ok(lw_sink_put(sink, &index));
    assert_status(lw_sink_put(sink, NULL), LW_INVALID);
}

static void put_too_many(size_t index, lw_sink *sink, void *count)
{
    assert_status(lw_sink_put_many(sink, &index, as_number(count)), LW_NO_MEMORY);
}

TEST(a_map_reports_bad_arguments_and_bad_outputs)
{
    lw_scatter *pool = open_pool(2);
    assert_ok(lw_scatter_map(pool, 0, 1, expand, 8, never_collect, NULL, NULL));
    assert_status(lw_scatter_map(pool, 0, 9, NULL, 8, never_collect, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_map(pool, 0, 9, expand, 0, never_collect, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_map(pool, 0, 9, expand, 8, NULL, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_map(pool, SIZE_MAX, 9, expand, 8, never_collect, NULL, NULL),
                  LW_INVALID);
    assert_status(lw_scatter_map_to_list(pool, 0, 9, expand, NULL, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_map(pool, 0, 9, put_null, 8, never_collect, NULL, ALWAYS), LW_INVALID);
    for (size_t count = SIZE_MAX / 8; count <= SIZE_MAX / 8 + 1; count++)
        assert_status(
            lw_scatter_map(pool, 0, 9, put_too_many, 8, never_collect, as_pointer(count), ALWAYS),
            LW_NO_MEMORY);
    lw_scatter_close(pool);
}

enum { SHARERS = 4, STEPS = 5000 };

struct shared_task {
    struct meeting meeting;
    counter next;
    struct {
        unsigned steps, finishes;
        pthread_t thread;
    } threads[SHARERS];
};

static bool step(unsigned thread, void *arg)
{
    struct shared_task *task = arg;
    assert_true(thread < SHARERS && task->threads[thread].finishes == 0);
    if (task->threads[thread].steps++ == 0) {
        task->threads[thread].thread = pthread_self();
        meet(&task->meeting);
    }
    return count_up(&task->next) < STEPS;
}

static void finish_sharing(unsigned thread, void *arg)
{
    struct shared_task *task = arg;
    assert_true(pthread_equal(task->threads[thread].thread, pthread_self()));
    task->threads[thread].finishes++;
}

static void check_sharing(lw_scatter *pool, unsigned threads)
{
    struct shared_task task = {.meeting = {threads, 0}};
    assert_ok(lw_scatter_share(pool, step, finish_sharing, &task));
    assert_int_equal(count_of(&task.next), STEPS + threads);
    assert_true(pthread_equal(task.threads[0].thread, pthread_self()));
    for (unsigned thread = 0; thread < SHARERS; thread++)
        assert_int_equal(task.threads[thread].finishes, thread < threads);
}

TEST(every_thread_steps_a_sharable_task_until_it_ends_and_then_finishes_once)
{
    for (unsigned threads = 1; threads <= SHARERS; threads++) {
        lw_scatter *pool = open_pool(threads);
        check_sharing(pool, threads);
        check_loop(pool, 0, 100, ALWAYS);
        check_sharing(pool, threads);
        assert_status(lw_scatter_share(pool, NULL, NULL, NULL), LW_INVALID);
        lw_scatter_close(pool);
    }
    assert_status(lw_scatter_share(NULL, step, NULL, NULL), LW_INVALID);
}

static bool share_again(unsigned thread, void *pool)
{
    if (thread == 0)
        check_sharing(pool, SHARERS);
    return false;
}

TEST(a_nested_sharable_task_gets_every_thread)
{
    lw_scatter *pool = open_pool(SHARERS);
    assert_ok(lw_scatter_share(pool, share_again, NULL, pool));
    lw_scatter_close(pool);
}

static bool step_for_ever(unsigned thread, void *arg)
{
    meet(&((struct crowd *)arg)->meeting);
    if (thread == 1)
        lw_scatter_stop();
    return true;
}

static void count_finish(unsigned thread, void *arg)
{
    (void)thread;
    count_up(&((struct crowd *)arg)->inside);
}

TEST(a_stopped_sharable_task_still_finishes_on_each_thread)
{
    lw_scatter *pool = open_pool(2);
    struct crowd crowd = {.meeting = {2, 0}};
    assert_status(lw_scatter_share(pool, step_for_ever, count_finish, &crowd), LW_CANCELLED);
    assert_int_equal(count_of(&crowd.inside), 2);
    lw_scatter_close(pool);
}

static void put_until_ten(size_t index, lw_sink *sink, void *puts)
{
    assert_ok(lw_sink_put(sink, &index));
    if (count_up(puts) >= 10)
        lw_scatter_stop();
}

TEST(a_stopped_map_delivers_what_was_put)
{
    lw_scatter *pool = open_pool(3);
    lw_list *list = lw_list_new(sizeof(size_t));
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        counter puts = 0;
        lw_list_clear(list);
        assert_status(
            lw_scatter_map_to_list(pool, 0, INPUTS, put_until_ten, list, &puts, &splits[s]),
            LW_CANCELLED);
        assert_in_range(count_of(&puts), 11, 13);
        assert_int_equal(lw_list_count(list), count_of(&puts));
    }
    lw_list_free(list);
    lw_scatter_close(pool);
}
