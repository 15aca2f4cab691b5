/* Stepping over, one move at a time: a stalled producer is a claim that has yet to be written. */
#include "support.h"

#include "../ring.c" // NOLINT(bugprone-suspicious-include): a push must be stopped halfway

enum { MOST = 8, CELLS = 2 * MOST };

static const lw_entry stale[MOST] = {{{99}}, {{99}}, {{99}}, {{99}}};

/* Stops after claiming count tickets, before it has moved tail. */
static uint64_t stall(struct ring *ring, size_t count)
{
    uint64_t ticket = lw_load(&ring->tail, LW_RELAXED);
    while (ticket_of(stamp_at(ring, ticket, ENTRY_WORDS)) == ticket)
        ticket = end_of(stamp_at(ring, ticket, ENTRY_WORDS));
    uint64_t claim = ticket | (count - 1) << SPAN_SHIFT | WRITING;
    assert_true(
        restamp(cell_at(ring, ticket, ENTRY_WORDS), stamp_at(ring, ticket, ENTRY_WORDS), claim));
    return claim;
}

static bool resume(struct ring *ring, uint64_t claim)
{
    return write_span(ring, cell_at(ring, claim, ENTRY_WORDS), claim, (const payload_word *)stale,
                      (end_of(claim) - ticket_of(claim)) / TICKET, ENTRY_WORDS);
}

static void push_number(struct ring *ring, uint64_t number)
{
    assert_true(push_entry(ring, &(lw_entry){{number}}));
}

static void expect_number(struct ring *ring, uint64_t number)
{
    lw_entry entry = {{UINT64_MAX}};
    assert_int_equal(pop_entry(ring, &entry), LW_POP_ENTRY);
    assert_int_equal(entry.word[0], number);
}

static void expect_empty(struct ring *ring)
{
    lw_entry entry;
    assert_int_equal(pop_entry(ring, &entry), LW_POP_EMPTY);
}

static void push_batch(struct ring *ring, size_t count)
{
    lw_entry entries[MOST];
    for (size_t i = 0; i < count; i++)
        entries[i] = (lw_entry){{i}};
    assert_int_equal(push_entries(ring, entries, count), count);
}

static void expect_batch(struct ring *ring, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_number(ring, i);
    expect_empty(ring);
}

TEST(a_stalled_producer_that_nobody_has_passed_keeps_its_place)
{
    struct ring *ring = ring_create(MOST);
    uint64_t first = stall(ring, 2);
    uint64_t second = stall(ring, 1);
    expect_empty(ring);
    assert_true(resume(ring, first));
    assert_true(resume(ring, second));
    for (int i = 0; i < 3; i++)
        expect_number(ring, 99);
    expect_empty(ring);
    ring_destroy(ring);
}

TEST(consumers_step_over_stalled_producers_to_a_finished_push)
{
    struct ring *ring = ring_create(MOST);
    uint64_t first = stall(ring, 3);
    uint64_t second = stall(ring, 1);
    push_number(ring, 7);
    expect_number(ring, 7);
    assert_false(resume(ring, second));
    assert_false(resume(ring, first));
    expect_empty(ring);
    ring_destroy(ring);
}

TEST(a_held_span_is_left_alone_lap_after_lap_and_then_used_again)
{
    for (size_t held = 1; held <= 4; held++) {
        for (size_t rounds = 1; rounds < (size_t)3 * CELLS; rounds++) {
            struct ring *ring = ring_create(MOST);
            uint64_t claim = stall(ring, held);
            for (size_t round = 0; round < rounds; round++) {
                push_batch(ring, 1 + round % (MOST - held));
                expect_batch(ring, 1 + round % (MOST - held));
            }
            /* Its late writes, and its stale tail, must harm none of these. */
            push_batch(ring, MOST - held);
            assert_false(resume(ring, claim));
            expect_batch(ring, MOST - held);
            for (size_t round = 0; round < 5; round++) {
                push_batch(ring, MOST);
                expect_batch(ring, MOST);
            }
            for (size_t cell = 0; cell < CELLS; cell++)
                assert_int_equal(tag_of(stamp_at(ring, cell * TICKET, ENTRY_WORDS)), READY);
            ring_destroy(ring);
        }
    }
}

TEST(an_overfilled_ring_refuses_and_loses_nothing)
{
    struct ring *ring = ring_create(MOST);
    for (uint64_t number = 0; number < CELLS; number++)
        push_number(ring, number);
    assert_false(push_entry(ring, stale));
    assert_int_equal(push_entries(ring, stale, MOST), 0);
    expect_batch(ring, CELLS);
    ring_destroy(ring);
}

TEST(a_lane_takes_at_most_256_bytes_for_each_unit_of_capacity)
{
    for (size_t capacity = 1; capacity < 600; capacity++) {
        struct ring *ring = ring_create(2 * capacity);
        assert_true(bytes_for(ring->lap, ring->width) - sizeof *ring <= 256 * capacity);
        ring_destroy(ring);
    }
}
