/* What every queue must do, run on each one in the registry. That includes the aged copies, so
 * every test here also crosses the wrap of the counters, and the variants. */
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { LONGEST_BATCH = 150, MOST_THREADS = 8, CK_COUNT = 400 };

#define QUEUE_TEST(behaviour)                                                                      \
    static void behaviour##_on(const lw_queue_backend *backend);                                   \
    TEST(behaviour)                                                                                \
    {                                                                                              \
        for (size_t i = 0; lw_queue_at(i); i++) {                                                  \
            if (lw_queue_at(i)->roles != LW_ROLES_MPMC ||                                          \
                lw_queue_at(i)->order == LW_ORDER_RELAXED)                                         \
                continue;                                                                          \
            print_message("  %s\n", lw_queue_at(i)->name);                                         \
            behaviour##_on(lw_queue_at(i));                                                        \
        }                                                                                          \
    }                                                                                              \
    static void behaviour##_on(const lw_queue_backend *backend)

static lw_fifo open_fifo(const lw_queue_backend *backend, size_t most_entries)
{
    lw_fifo fifo;
    assert_ok(lw_fifo_open(backend, most_entries, &fifo));
    return fifo;
}

static lw_entry entry_for(uint64_t number)
{
    return (lw_entry){{number, ~number, number * UINT64_C(0x9e3779b97f4a7c15)}};
}

static uint64_t number_in(lw_entry entry)
{
    lw_entry whole = entry_for(entry.word[0]);
    assert_memory_equal(&entry, &whole, sizeof entry);
    return entry.word[0];
}

/* Pushes from first on, in one batch if the queue can. Returns how many it took. */
static size_t push_numbers(const lw_fifo *fifo, uint64_t first, size_t count)
{
    lw_entry entries[LONGEST_BATCH];
    for (size_t i = 0; i < count; i++)
        entries[i] = entry_for(first + i);
    if (count > 1 && fifo->push_many)
        return fifo->push_many(fifo->self, entries, count);
    size_t pushed = 0;
    while (pushed < count && fifo->push(fifo->self, &entries[pushed]))
        pushed++;
    return pushed;
}

static void expect_number(const lw_fifo *fifo, uint64_t number)
{
    lw_entry entry;
    assert_int_equal(fifo->pop(fifo->self, &entry), LW_POP_ENTRY);
    assert_int_equal(number_in(entry), number);
}

static void expect_empty(const lw_fifo *fifo)
{
    lw_entry entry;
    assert_int_equal(fifo->pop(fifo->self, &entry), LW_POP_EMPTY);
}

QUEUE_TEST(holds_as_many_as_it_was_told_lap_after_lap)
{
    static const size_t sizes[] = {1, 2, 3, 4, 10, 64, 1000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        lw_fifo fifo = open_fifo(backend, sizes[i]);
        for (uint64_t first = 0; first < 12 * sizes[i]; first += sizes[i]) {
            expect_empty(&fifo);
            for (size_t each = 0; each < sizes[i]; each++)
                assert_int_equal(push_numbers(&fifo, first + each, 1), 1);
            for (size_t each = 0; each < sizes[i]; each++)
                expect_number(&fifo, first + each);
        }
        fifo.destroy(fifo.self);
    }
}

QUEUE_TEST(carries_entries_of_all_zeros_and_all_ones)
{
    static const lw_entry entries[] = {{{0, 0, 0}}, {{UINT64_MAX, UINT64_MAX, UINT64_MAX}}};
    lw_fifo fifo = open_fifo(backend, 1);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        lw_entry popped = entry_for(1);
        assert_true(fifo.push(fifo.self, &entries[i]));
        assert_int_equal(fifo.pop(fifo.self, &popped), LW_POP_ENTRY);
        assert_memory_equal(&popped, &entries[i], sizeof popped);
    }
    fifo.destroy(fifo.self);
}

QUEUE_TEST(keeps_order_across_batches_of_any_length_and_is_destroyed_with_entries_left)
{
    enum { MOST = 256 };
    lw_fifo fifo = open_fifo(backend, MOST);
    uint64_t random = 1;
    uint64_t pushed = 0;
    uint64_t popped = 0;
    for (size_t step = 0; step < scaled(1000, 100000); step++) {
        for (uint32_t pops = random_below(&random, (uint32_t)(pushed - popped) + 1); pops; pops--)
            expect_number(&fifo, popped++);
        size_t count = random_below(&random, LONGEST_BATCH) + 1;
        if (count > MOST - (pushed - popped))
            count = MOST - (pushed - popped);
        assert_int_equal(push_numbers(&fifo, pushed, count), count);
        pushed += count;
    }
    assert_true(pushed > popped);
    fifo.destroy(fifo.self);
}

QUEUE_TEST(pops_in_bulk_in_order_and_no_more_than_it_is_asked_for)
{
    enum { MOST = 100 };
    lw_fifo fifo = open_fifo(backend, MOST);
    uint64_t random = 1;
    for (uint64_t popped = 0; fifo.pop_many && popped < UINT64_C(20) * MOST;) {
        lw_entry entries[MOST];
        assert_int_equal(fifo.pop_many(fifo.self, entries, MOST), 0);
        assert_int_equal(push_numbers(&fifo, popped, MOST), MOST);
        assert_int_equal(fifo.pop_many(fifo.self, entries, 0), 0);
        for (uint64_t end = popped + MOST; popped < end;) {
            size_t wanted = 1 + random_below(&random, MOST / 2);
            size_t count = fifo.pop_many(fifo.self, entries, wanted);
            assert_in_range(count, 1, wanted);
            for (size_t i = 0; i < count; i++)
                assert_int_equal(number_in(entries[i]), popped++);
        }
    }
    fifo.destroy(fifo.self);
}

QUEUE_TEST(carries_pointers_natively_if_it_says_so)
{
    enum { MOST = 10 };
    static alignas(32) char targets[MOST][32];
    if (!backend->push_pointers)
        return;
    void *queue;
    assert_ok(lw_queue_create(backend, &(lw_queue_setup){.most_entries = MOST, .pointers = true},
                              &queue, NULL));
    void *self = backend->attach ? backend->attach(queue) : queue;
    void *pushed[MOST];
    for (size_t i = 0; i < MOST; i++)
        pushed[i] = targets[i];
    for (int lap = 0; lap < 10; lap++) {
        void *popped[MOST];
        assert_true(backend->push_pointer(self, pushed[0]));
        assert_int_equal(backend->push_pointers(self, pushed + 1, MOST - 1), MOST - 1);
        assert_int_equal(backend->pop_pointer(self, popped), LW_POP_ENTRY);
        for (size_t done = 1, count; done < MOST; done += count) {
            count = backend->pop_pointers(self, popped + done, MOST - done);
            assert_true(count > 0);
        }
        assert_memory_equal(popped, pushed, sizeof pushed);
    }
    if (backend->detach)
        backend->detach(queue, self);
    backend->destroy(queue);
}

struct traffic {
    lw_fifo fifo;
    unsigned producers;
    uint32_t each, longest_batch;
    LW_ATOMIC(int64_t) room;
    LW_ATOMIC(uint32_t) popped;
    uint8_t *payloads; /* plain memory, so that ThreadSanitizer checks the hand-over */
};

static void take_room(struct traffic *traffic, uint32_t count)
{
    for (unsigned attempts = 0;; lw_back_off(&attempts)) {
        int64_t room = lw_load(&traffic->room, LW_RELAXED);
        if (room >= count && lw_cas(&traffic->room, &room, room - count, LW_ACQUIRE, LW_RELAXED))
            return;
    }
}

static void produce(struct traffic *traffic, unsigned producer)
{
    uint64_t random = producer + 1;
    uint64_t end = (producer + UINT64_C(1)) * traffic->each;
    for (uint64_t next = end - traffic->each; next < end;) {
        uint64_t stop = next + 1 + random_below(&random, traffic->longest_batch);
        stop = stop < end ? stop : end;
        take_room(traffic, (uint32_t)(stop - next));
        for (uint64_t number = next; number < stop; number++)
            traffic->payloads[number] = 1;
        for (unsigned attempts = 0;
             (next += push_numbers(&traffic->fifo, next, stop - next)) < stop;)
            lw_back_off(&attempts);
    }
}

static void consume(struct traffic *traffic)
{
    uint64_t least_next[MOST_THREADS] = {0};
    unsigned attempts = 0;
    while (lw_load(&traffic->popped, LW_RELAXED) < traffic->producers * traffic->each) {
        const lw_fifo *fifo = &traffic->fifo;
        lw_entry entries[LONGEST_BATCH];
        size_t count = fifo->pop_many && traffic->longest_batch > 1
                           ? fifo->pop_many(fifo->self, entries, traffic->longest_batch)
                           : fifo->pop(fifo->self, entries) == LW_POP_ENTRY;
        if (count == 0) {
            lw_back_off(&attempts);
            continue;
        }
        attempts = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t number = number_in(entries[i]);
            assert_true(number >= least_next[number / traffic->each]);
            least_next[number / traffic->each] = number + 1;
            assert_int_equal(traffic->payloads[number]++, 1);
        }
        lw_fetch_add(&traffic->popped, (uint32_t)count, LW_RELAXED);
        lw_fetch_add(&traffic->room, (int64_t)count, LW_RELEASE);
    }
}

static void produce_or_consume(unsigned index, void *arg)
{
    struct traffic *traffic = arg;
    if (index < traffic->producers)
        produce(traffic, index);
    else
        consume(traffic);
}

static void run_traffic(const lw_queue_backend *backend, uint32_t most_entries, uint32_t each,
                        uint32_t longest_batch)
{
    struct traffic traffic = {.fifo = open_fifo(backend, most_entries),
                              .producers = 3,
                              .each = each,
                              .longest_batch = longest_batch,
                              .room = most_entries,
                              .payloads = calloc(3, each)};
    assert_non_null(traffic.payloads);
    race(2 * traffic.producers, produce_or_consume, &traffic);
    expect_empty(&traffic.fifo);
    traffic.fifo.destroy(traffic.fifo.self);
    free(traffic.payloads);
}

/* With more producers than cores, ck can fall to one push in each time slice, and stay there. */
static uint32_t crowded_count(const lw_queue_backend *backend, size_t quick, size_t full)
{
    bool is_ck = strcmp(backend->name, "ck") == 0 || strcmp(backend->name, "aged ck_backend") == 0;
    return (uint32_t)(is_ck ? (quick < CK_COUNT ? quick : (size_t)CK_COUNT) : scaled(quick, full));
}

QUEUE_TEST(hands_each_entry_over_once_in_its_producers_order)
{
    run_traffic(backend, 1024, crowded_count(backend, 10000, 2000000), 1);
}

QUEUE_TEST(hands_over_batches_from_many_producers)
{
    run_traffic(backend, 512, crowded_count(backend, 10000, 2000000), LONGEST_BATCH);
}

QUEUE_TEST(works_with_more_threads_than_room)
{
    run_traffic(backend, 2, crowded_count(backend, 50, 100000), 2);
}

struct pairs {
    lw_fifo fifo;
    uint32_t rounds;
};

static void push_then_pop(unsigned index, void *arg)
{
    const struct pairs *pairs = arg;
    const lw_fifo *fifo = &pairs->fifo;
    for (uint32_t round = 0; round < pairs->rounds; round++) {
        for (unsigned attempts = 0; push_numbers(fifo, index, 1) == 0;)
            lw_back_off(&attempts);
        lw_entry entry;
        lw_pop result;
        for (unsigned attempts = 0; (result = fifo->pop(fifo->self, &entry)) == LW_POP_BUSY;)
            lw_back_off(&attempts);
        assert_int_equal(result, LW_POP_ENTRY);
        assert_true(number_in(entry) < MOST_THREADS);
    }
}

QUEUE_TEST(is_never_empty_for_a_thread_that_has_just_pushed)
{
    if (backend->order != LW_ORDER_FIFO)
        return;
    struct pairs pairs = {open_fifo(backend, 4), crowded_count(backend, 3000, 1000000)};
    race(4, push_then_pop, &pairs);
    expect_empty(&pairs.fifo);
    pairs.fifo.destroy(pairs.fifo.self);
}

static long page_faults(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_minflt;
}

QUEUE_TEST(touches_no_pages_until_they_are_used)
{
    if (strncmp(backend->name, "aged ", 5) == 0) /* aging writes every cell */
        return;
    long before = page_faults();
    lw_fifo fifo = open_fifo(backend, (size_t)1 << 21);
    assert_int_equal(push_numbers(&fifo, 0, 1), 1);
    expect_number(&fifo, 0);
    /* The entries alone would fill 12,288 small pages. */
    assert_in_range(page_faults() - before, 0, 500);
    fifo.destroy(fifo.self);
}
