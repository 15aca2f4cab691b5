#include "support.h"

#include <stdio.h>
#include <string.h>

static lw_queue_backend queue_named(const char *name)
{
    lw_queue_backend queue = *lw_queue_find("mutex", NULL);
    queue.name = name;
    return queue;
}

static lw_pool_backend pool_named(const char *name)
{
    lw_pool_backend pool = *lw_pool_find("condvar", NULL);
    pool.name = name;
    return pool;
}

static void *attach_nothing(void *queue)
{
    return queue;
}

static void expect_refusal(const lw_module *module, const char *part)
{
    lw_error error;
    assert_status(lw_register(module, &error), LW_INVALID);
    if (!strstr(error.message, part))
        fail_msg("\"%s\" does not say \"%s\"", error.message, part);
    assert_null(lw_queue_find("mine", NULL));
    assert_null(lw_pool_find("mine", NULL));
}

static void expect_queue_refusal(lw_queue_backend queue, const char *part)
{
    expect_refusal(&(lw_module){LW_BACKEND_ABI, &queue, NULL}, part);
}

TEST(every_listed_backend_is_found_by_its_name_and_there_are_defaults)
{
    for (size_t i = 0; lw_queue_at(i); i++)
        assert_ptr_equal(lw_queue_find(lw_queue_at(i)->name, NULL), lw_queue_at(i));
    for (size_t i = 0; lw_pool_at(i); i++)
        assert_ptr_equal(lw_pool_find(lw_pool_at(i)->name, NULL), lw_pool_at(i));
    assert_non_null(lw_queue_find(NULL, NULL));
    assert_non_null(lw_pool_find(NULL, NULL));
}

TEST(an_unknown_name_is_answered_with_the_known_ones)
{
    lw_error error;
    assert_null(lw_queue_find("condvar", &error));
    assert_non_null(strstr(error.message, "unknown queue \"condvar\""));
    assert_non_null(strstr(error.message, "mutex, ring"));
    assert_null(lw_pool_find("ring", &error));
    assert_non_null(strstr(error.message, "adaptive, condvar"));
}

TEST(a_faulty_module_is_refused_with_the_cause_and_adds_nothing)
{
    lw_queue_backend queue = queue_named("mine");
    lw_pool_backend pool = pool_named("mine");
    expect_refusal(NULL, "NULL");
    expect_refusal(&(lw_module){LW_BACKEND_ABI + 1, &queue, NULL}, "ABI version");
    expect_refusal(&(lw_module){LW_BACKEND_ABI, NULL, NULL}, "neither");
    pool.notify = NULL;
    expect_refusal(&(lw_module){LW_BACKEND_ABI, &queue, &pool}, "pool \"mine\" has no notify");
    pool = pool_named("adaptive");
    expect_refusal(&(lw_module){LW_BACKEND_ABI, &queue, &pool}, "already a pool named");
    expect_queue_refusal(queue_named("ring"), "already a queue named \"ring\"");
    expect_queue_refusal(queue_named(""), "no name");
    expect_queue_refusal(queue_named(NULL), "no name");
    queue.attach = attach_nothing;
    expect_queue_refusal(queue, "has no detach");
    queue = queue_named("mine");
    queue.pop = NULL;
    expect_queue_refusal(queue, "has no pop");
}

static void register_one(unsigned index, void *arg)
{
    static char names[8][16];
    static lw_queue_backend queues[8];
    (void)snprintf(names[index], sizeof names[index], "q%u", index / 2);
    queues[index] = queue_named(names[index]);
    if (lw_register(&(lw_module){LW_BACKEND_ABI, &queues[index], NULL}, NULL) == LW_OK)
        count_up(arg);
    assert_non_null(lw_queue_find(names[index], NULL));
}

TEST(of_two_threads_that_register_one_name_exactly_one_succeeds)
{
    counter added = 0;
    race(8, register_one, &added);
    assert_int_equal(count_of(&added), 4);
}

TEST(a_fifo_of_an_impossible_size_is_refused)
{
    lw_fifo fifo;
    const lw_queue_backend *queue = lw_queue_find(NULL, NULL);
    assert_status(lw_fifo_open(queue, 0, &fifo), LW_INVALID);
    assert_status(lw_fifo_open(queue, SIZE_MAX, &fifo), LW_INVALID);
    assert_status(lw_fifo_open(NULL, 1, &fifo), LW_INVALID);
}

TEST(a_plain_backend_is_called_directly)
{
    lw_fifo fifo;
    const lw_queue_backend *queue = lw_queue_find("ring", NULL);
    assert_ok(lw_fifo_open(queue, 1, &fifo));
    assert_true(fifo.push == queue->push && fifo.pop == queue->pop);
    fifo.destroy(fifo.self);
}

static void read_nothing(void *queue, uint64_t *totals)
{
    (void)queue;
    totals[0] = 0;
}

TEST(faulty_declarations_are_refused)
{
    lw_queue_backend queue = queue_named("mine");
    queue.parameters = (lw_queue_parameter[]){{.name = "Block Size"}, {0}};
    expect_queue_refusal(queue, "parameter named \"Block Size\"");
    queue.parameters = (lw_queue_parameter[]){{.name = "size"}, {.name = "size"}, {0}};
    expect_queue_refusal(queue, "two parameters named \"size\"");
    queue.parameters = (lw_queue_parameter[]){{.name = "size", .fallback = 8}, {0}};
    expect_queue_refusal(queue, "fallback of \"size\"");
    queue.create_with = NULL;
    expect_queue_refusal(queue, "has no create_with");
    queue = queue_named("mine");
    queue.counters = (const char *[]){"a", "b", "c", "d", "e", "f", "g", "h", "i", NULL};
    expect_queue_refusal(queue, "has no read_counters");
    queue.read_counters = read_nothing;
    expect_queue_refusal(queue, "more than 8 counters");
    queue = queue_named("mine");
    queue.order = (lw_order)3;
    expect_queue_refusal(queue, "unknown order");
}

TEST(a_descriptor_may_stop_after_detach)
{
    const lw_queue_backend *mutex = lw_queue_find("mutex", NULL);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
    lw_queue_backend queue = {"short",
                              "",
                              LW_PROGRESS_BLOCKING,
                              mutex->create,
                              mutex->destroy,
                              mutex->push,
                              mutex->pop,
                              NULL,
                              NULL,
                              NULL,
                              NULL,
                              NULL};
#pragma GCC diagnostic pop
    assert_ok(lw_queue_suits_lane(&queue, 1 << 20, false, NULL));
    lw_fifo fifo;
    assert_ok(
        lw_fifo_open_with(&queue, &(lw_queue_setup){.most_entries = 1, .threads = 2}, &fifo, NULL));
    assert_true(fifo.push(fifo.self, &(lw_entry){{1}}));
    fifo.destroy(fifo.self);
}

static void expect_unsuited(lw_queue_backend queue, size_t capacity, bool relaxed, const char *part)
{
    lw_error error;
    assert_status(lw_queue_suits_lane(&queue, capacity, relaxed, &error), LW_INVALID);
    if (!strstr(error.message, part))
        fail_msg("\"%s\" does not say \"%s\"", error.message, part);
}

TEST(relaxed_order_excuses_a_queues_order_but_not_its_roles_or_size)
{
    expect_unsuited(*lw_queue_find("sharded", NULL), 1, false, "queue-order: relaxed");
    assert_ok(lw_queue_suits_lane(lw_queue_find("sharded", NULL), 1, true, NULL));
    lw_queue_backend queue = queue_named("mine");
    queue.roles = LW_ROLES_SPMC;
    expect_unsuited(queue, 1, true, "single producer");
    queue.roles = LW_ROLES_MPSC;
    expect_unsuited(queue, 1, true, "single consumer");
    queue = queue_named("mine");
    queue.largest_size = 1000;
    assert_ok(lw_queue_suits_lane(&queue, 256, false, NULL));
    expect_unsuited(queue, 257, true, "queue-capacity of 256");
    queue.largest_size = 1;
    expect_unsuited(queue, 1, true, "at most 1 entries");
}

static void *copy_setup(const lw_queue_setup *setup)
{
    static lw_queue_setup copy;
    static uint64_t parameter;
    copy = *setup;
    parameter = setup->parameters[0];
    copy.parameters = &parameter;
    return &copy;
}

TEST(a_queue_is_made_with_a_whole_setup_within_what_it_declares)
{
    lw_queue_backend queue = queue_named("mine");
    queue.create = NULL;
    queue.create_with = copy_setup;
    queue.roles = LW_ROLES_MPSC;
    queue.largest_size = 10;
    queue.parameters = (lw_queue_parameter[]){{.name = "size", .fallback = 7, .most = 8}, {0}};
    void *made;
    assert_ok(lw_queue_create(&queue, &(lw_queue_setup){.most_entries = 10}, &made, NULL));
    const lw_queue_setup *told = made;
    assert_true(told->most_entries == 10 && told->threads == LW_DEFAULT_THREADS);
    assert_true(told->producers == LW_DEFAULT_THREADS && told->consumers == 1);
    assert_true(told->parameters[0] == 7 && !told->pointers);

    const lw_queue_setup refused[] = {{.most_entries = 11},
                                      {.most_entries = 1, .consumers = 2},
                                      {.most_entries = 1, .pointers = true},
                                      {.most_entries = 1, .parameters = (uint64_t[]){9}}};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_status(lw_queue_create(&queue, &refused[i], &made, NULL), LW_INVALID);
}
