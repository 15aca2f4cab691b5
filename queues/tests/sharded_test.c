/* Whose entries a consumer takes next. One thread plays every handle. */
#include "support.h"

enum { TURN = 4 };

static const lw_queue_backend *sharded;

static void *open_queue(void)
{
    sharded = lw_queue_find("sharded", NULL);
    void *queue;
    lw_queue_setup setup = {.most_entries = 256, .parameters = (uint64_t[]){0, TURN}};
    assert_ok(lw_queue_create(sharded, &setup, &queue, NULL));
    return queue;
}

static void *producer_of(void *queue, uint64_t name, uint64_t count)
{
    void *handle = sharded->attach(queue);
    assert_non_null(handle);
    for (uint64_t i = 0; i < count; i++)
        assert_true(sharded->push(handle, &(lw_entry){{name, i}}));
    return handle;
}

static lw_entry pop_from(void *handle)
{
    lw_entry entry;
    assert_int_equal(sharded->pop(handle, &entry), LW_POP_ENTRY);
    return entry;
}

TEST(producers_with_a_backlog_get_equal_turns)
{
    void *queue = open_queue();
    void *handles[] = {producer_of(queue, 0, 50), producer_of(queue, 1, 50),
                       producer_of(queue, 2, 50), producer_of(queue, 3, 0)};
    uint64_t popped[3] = {0};
    for (uint64_t round = 1; round <= 5; round++) {
        for (int i = 0; i < 3 * TURN; i++) {
            lw_entry entry = pop_from(handles[3]);
            assert_int_equal(entry.word[1], popped[entry.word[0]]++);
        }
        for (size_t i = 0; i < COUNT_OF(popped); i++)
            assert_int_equal(popped[i], round * TURN);
    }
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        sharded->detach(queue, handles[i]);
    sharded->destroy(queue);
}

TEST(a_thread_that_feeds_itself_does_not_starve_another_producer)
{
    void *queue = open_queue();
    void *other = producer_of(queue, 0, 100);
    void *own = producer_of(queue, 1, 0);
    uint64_t from_other = 0;
    for (int i = 0; i < 100; i++) {
        assert_true(sharded->push(own, &(lw_entry){{1}}));
        from_other += pop_from(own).word[0] == 0;
    }
    assert_in_range(from_other, 20, 80);
    sharded->detach(queue, own);
    sharded->detach(queue, other);
    sharded->destroy(queue);
}

TEST(a_shard_outlives_its_handle_and_goes_to_the_next)
{
    void *queue = open_queue();
    for (uint64_t name = 0; name < 10; name++)
        sharded->detach(queue, producer_of(queue, name, 2 * TURN));
    void *handle = producer_of(queue, 10, 0);
    for (uint64_t i = 0; i < UINT64_C(10) * 2 * TURN; i++) /* in order, so all in one shard */
        assert_int_equal(pop_from(handle).word[0], i / 2 / TURN);
    sharded->detach(queue, handle);
    sharded->destroy(queue);
}
