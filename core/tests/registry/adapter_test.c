/* The adapter, around a queue of pointers that checks how its handles are used. */
#include "support.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static counter attached, detached, queues_alive;
static LW_ATOMIC(bool) attach_fails;
static _Thread_local struct gate *detach_gate;

struct handle {
    lw_fifo *inner;
    LW_ATOMIC(bool) in_use;
};

static void *create(size_t most_entries)
{
    lw_fifo *inner = malloc(sizeof *inner);
    assert_non_null(inner);
    assert_ok(lw_fifo_open(lw_queue_find("mutex", NULL), most_entries, inner));
    count_up(&queues_alive);
    return inner;
}

static void destroy(void *queue)
{
    lw_fifo *inner = queue;
    inner->destroy(inner->self);
    free(inner);
    lw_fetch_sub(&queues_alive, 1, LW_RELAXED);
}

static void *attach(void *queue)
{
    if (lw_load(&attach_fails, LW_RELAXED))
        return NULL;
    struct handle *handle = calloc(1, sizeof *handle);
    assert_non_null(handle);
    handle->inner = queue;
    count_up(&attached);
    return handle;
}

static void detach(void *queue, void *self)
{
    struct handle *handle = self;
    if (detach_gate)
        gate_pass(detach_gate);
    assert_ptr_equal(handle->inner, queue);
    assert_non_null(handle->inner->self); /* AddressSanitizer sees if the queue is gone */
    free(handle);
    count_up(&detached);
}

static bool push_pointer(void *self, void *pointer)
{
    struct handle *handle = self;
    assert_non_null(pointer);
    assert_false(lw_exchange(&handle->in_use, true, LW_RELAXED));
    bool pushed = handle->inner->push(handle->inner->self, &(lw_entry){{as_number(pointer)}});
    lw_store(&handle->in_use, false, LW_RELAXED);
    return pushed;
}

static lw_pop pop_pointer(void *self, void **pointer)
{
    struct handle *handle = self;
    lw_entry entry = {{0}};
    assert_false(lw_exchange(&handle->in_use, true, LW_RELAXED));
    lw_pop result = handle->inner->pop(handle->inner->self, &entry);
    lw_store(&handle->in_use, false, LW_RELAXED);
    *pointer = as_pointer(entry.word[0]);
    return result;
}

static const lw_queue_backend backend = {.name = "pointers",
                                         .summary = "",
                                         .create = create,
                                         .destroy = destroy,
                                         .push_pointer = push_pointer,
                                         .pop_pointer = pop_pointer,
                                         .attach = attach,
                                         .detach = detach};

static lw_fifo open_fifo(size_t most_entries)
{
    lw_fifo fifo;
    assert_ok(lw_fifo_open(&backend, most_entries, &fifo));
    return fifo;
}

static uint32_t handles_alive(void)
{
    return count_of(&attached) - count_of(&detached);
}

static void pass_one(const lw_fifo *fifo, uint64_t number)
{
    lw_entry entry = {{number, ~number, number}};
    assert_true(fifo->push(fifo->self, &entry));
    assert_int_equal(fifo->pop(fifo->self, &entry), LW_POP_ENTRY);
    assert_true(entry.word[1] == ~entry.word[0] && entry.word[2] == entry.word[0]);
}

static void pass_many(unsigned index, void *fifo)
{
    for (uint64_t i = 0; i < scaled(20000, 1000000); i++)
        pass_one(fifo, i * 8 + index);
}

TEST(each_thread_gets_one_handle_which_goes_when_it_exits)
{
    lw_fifo fifo = open_fifo(4);
    race(4, pass_many, &fifo);
    assert_int_equal(count_of(&attached), 1 + 4);
    assert_int_equal(handles_alive(), 1);
    fifo.destroy(fifo.self);
    assert_int_equal(handles_alive(), 0);
}

TEST(threads_that_cannot_attach_take_turns_with_the_spare_handle)
{
    lw_fifo fifo = open_fifo(4);
    lw_store(&attach_fails, true, LW_RELAXED);
    race(4, pass_many, &fifo);
    assert_int_equal(count_of(&attached), 1);
    fifo.destroy(fifo.self);
    lw_store(&attach_fails, false, LW_RELAXED);
}

TEST(open_fails_cleanly_without_a_first_handle)
{
    lw_fifo fifo;
    lw_store(&attach_fails, true, LW_RELAXED);
    assert_status(lw_fifo_open(&backend, 4, &fifo), LW_NO_MEMORY);
    assert_int_equal(count_of(&queues_alive), 0);
    lw_store(&attach_fails, false, LW_RELAXED);
}

TEST(a_refused_push_gives_its_box_back)
{
    lw_fifo fifo = open_fifo(2);
    lw_entry entry = {{0}};
    for (int i = 0; i < 100; i++)
        assert_int_equal(fifo.push(fifo.self, &entry), i < 2);
    assert_int_equal(fifo.pop(fifo.self, &entry), LW_POP_ENTRY);
    assert_true(fifo.push(fifo.self, &entry));
    fifo.destroy(fifo.self);
}

TEST(a_new_queue_never_meets_the_handle_of_a_closed_one)
{
    static lw_fifo fifos[1100]; /* more than a process has thread keys */
    for (size_t i = 0; i < COUNT_OF(fifos); i++) {
        fifos[i] = open_fifo(1);
        pass_one(&fifos[i], i);
    }
    for (size_t i = 0; i < COUNT_OF(fifos); i += 3) {
        fifos[i].destroy(fifos[i].self);
        fifos[i] = open_fifo(1);
    }
    for (size_t i = 0; i < COUNT_OF(fifos); i++)
        pass_one(&fifos[i], i);
    assert_int_equal(handles_alive(), 2 * COUNT_OF(fifos));
    for (size_t i = 0; i < COUNT_OF(fifos); i++)
        fifos[i].destroy(fifos[i].self);
    assert_int_equal(handles_alive(), 0);
}

struct departure {
    lw_fifo fifo;
    counter finished;
};

static void use_or_destroy(unsigned index, void *arg)
{
    struct departure *departure = arg;
    if (index > 0) {
        pass_one(&departure->fifo, index);
        count_up(&departure->finished);
        return;
    }
    for (unsigned attempts = 0; count_of(&departure->finished) < 2;)
        lw_back_off(&attempts);
    departure->fifo.destroy(departure->fifo.self);
}

TEST(a_handle_is_detached_once_when_destroy_races_its_threads_exit)
{
    for (size_t round = 0; round < scaled(200, 20000); round++) {
        struct departure departure = {.fifo = open_fifo(2)};
        race(3, use_or_destroy, &departure);
        assert_int_equal(handles_alive(), 0);
    }
}

static struct gate detaching, forked;

static void *close_slowly(void *arg)
{
    lw_fifo fifo = open_fifo(1);
    pass_one(&fifo, 0);
    detach_gate = &detaching;
    fifo.destroy(fifo.self);
    gate_pass(&forked);
    return arg;
}

static void finish_detaching(void)
{
    gate_open(&detaching);
}

TEST(a_child_forked_while_a_handle_is_being_detached_can_open_a_queue)
{
    /* The latest handler runs first, so the fork is under way when the gate opens. */
    assert_int_equal(pthread_atfork(finish_detaching, NULL, NULL), 0);
    pthread_t closer = start_thread(close_slowly, NULL);
    EVENTUALLY(count_of(&detaching.arrived) > 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        lw_fifo fifo = open_fifo(1);
        pass_one(&fifo, 0);
        _exit(0);
    }
    gate_open(&forked);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    join_thread(closer);
}

static void *create_with(const lw_queue_setup *setup)
{
    assert_int_equal(setup->threads, 2 + 1); /* one more, for the spare */
    return create(setup->most_entries);
}

struct crowd {
    lw_fifo fifo;
    counter arrived;
};

static void pass_one_and_stay(unsigned index, void *arg)
{
    struct crowd *crowd = arg;
    pass_one(&crowd->fifo, index);
    count_up(&crowd->arrived);
    EVENTUALLY(count_of(&crowd->arrived) == 5);
}

TEST(a_queue_is_asked_for_no_more_handles_than_it_was_told_and_the_shortage_is_counted)
{
    lw_queue_backend told = backend;
    told.create_with = create_with;
    struct crowd crowd = {0};
    uint32_t attached_before = count_of(&attached);
    uint64_t shortages_before = lw_handle_shortages();
    assert_ok(lw_fifo_open_with(&told, &(lw_queue_setup){.most_entries = 8, .threads = 2},
                                &crowd.fifo, NULL));
    race(5, pass_one_and_stay, &crowd);
    assert_int_equal(count_of(&attached) - attached_before, 3);
    assert_int_equal(lw_handle_shortages() - shortages_before, 3);
    pass_one(&crowd.fifo, 0); /* those that left gave theirs back */
    assert_int_equal(count_of(&attached) - attached_before, 4);
    crowd.fifo.destroy(crowd.fifo.self);
}

static uint32_t handles_after_a_refusal(lw_order order)
{
    lw_queue_backend ordered = backend;
    ordered.order = order;
    lw_fifo fifo;
    assert_ok(lw_fifo_open(&ordered, 1, &fifo));
    lw_store(&attach_fails, true, LW_RELAXED);
    pass_one(&fifo, 0);
    lw_store(&attach_fails, false, LW_RELAXED);
    for (uint64_t i = 0; i < 2000; i++)
        pass_one(&fifo, i);
    uint32_t alive = handles_alive();
    fifo.destroy(fifo.self);
    return alive;
}

TEST(a_refused_thread_asks_again_unless_a_second_handle_could_reorder_its_entries)
{
    assert_int_equal(handles_after_a_refusal(LW_ORDER_FIFO), 2);
    assert_int_equal(handles_after_a_refusal(LW_ORDER_PER_PRODUCER), 1);
}
