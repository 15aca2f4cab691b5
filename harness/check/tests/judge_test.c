/* Histories small enough to work out on paper. A pop names the index of its push. */
#include "check/judge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define EVENT(...) ((struct event){__VA_ARGS__})
#define PUSH_BY(thread, start, end) EVENT(EVENT_PUSH, false, thread, start, end, 0)
#define PUSH(start, end) PUSH_BY(start, start, end)
#define BEHIND(start, end) EVENT(EVENT_PUSH, true, start, start, end, 0)
#define POP(value, start, end) EVENT(EVENT_POP, false, 0, start, end, value)
#define POP_BEHIND(value, start, end) EVENT(EVENT_POP, true, 0, start, end, value)
#define EMPTY(start, end) EVENT(EVENT_EMPTY, false, 0, start, end, 0)
#define BUSY(start, end) EVENT(EVENT_BUSY, false, 0, start, end, 0)
#define FULL(start, end) EVENT(EVENT_FULL, false, 0, start, end, 0)
#define NO_FAULT FAULT_COUNT

#define EXPECT_UNDER(order, fault, ...)                                                            \
    expect(order, fault, (struct event[]){__VA_ARGS__},                                            \
           sizeof((struct event[]){__VA_ARGS__}) / sizeof(struct event))
#define EXPECT(...) EXPECT_UNDER(LW_ORDER_FIFO, __VA_ARGS__)

enum { END_TIME = 24, MOST_CALLS = 9 };

static struct witness witnesses[FAULT_COUNT];

static void expect(lw_order order, enum fault only, const struct event *events, uint32_t count)
{
    struct findings findings = {0};
    bool sound = judge(&(struct history){events, count, END_TIME, order}, &findings, witnesses);
    assert_int_equal(sound, only == NO_FAULT);
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        assert_int_equal(findings.faults[fault], fault == only);
}

static void overlapping_calls_may_take_effect_in_either_order(void **state)
{
    (void)state;
    EXPECT(NO_FAULT, PUSH(0, 2), PUSH(1, 3), POP(1, 4, 5), POP(0, 6, 7));
    EXPECT(NO_FAULT, PUSH(0, 1), PUSH(2, 3), POP(1, 4, 6), POP(0, 5, 7));
    EXPECT(NO_FAULT, PUSH(0, 3), POP(0, 1, 2));
}

static void calls_in_sequence_and_entries_of_a_batch_may_not(void **state)
{
    (void)state;
    EXPECT(FAULT_ORDER, PUSH(0, 1), PUSH(2, 3), POP(1, 4, 5), POP(0, 6, 7));
    EXPECT(FAULT_ORDER, PUSH(0, 1), BEHIND(0, 1), POP(1, 4, 5), POP(0, 6, 7));
    EXPECT(FAULT_ORDER, PUSH(0, 1), PUSH(2, 3), POP(1, 4, 5), POP_BEHIND(0, 4, 5));
    EXPECT(NO_FAULT, PUSH(0, 1), BEHIND(0, 1), POP(0, 4, 5), POP_BEHIND(1, 4, 5));
}

static void each_value_must_come_out_once_and_after_it_went_in(void **state)
{
    (void)state;
    EXPECT(FAULT_LOSS, PUSH(0, 1), PUSH(2, 3), POP(1, 4, 5), EMPTY(6, 7));
    EXPECT(FAULT_REPEAT, PUSH(0, 1), POP(0, 2, 3), POP(0, 4, 5));
    EXPECT(FAULT_REPEAT, POP(STALE_VALUE, 0, 1));
    EXPECT(FAULT_GARBLED, POP(GARBLED_VALUE, 0, 1));
    EXPECT(FAULT_GARBLED, PUSH(2, 3), POP(0, 0, 1), POP(0, 4, 5));
}

static void empty_is_false_only_if_no_moment_of_the_pop_could_have_been_empty(void **state)
{
    (void)state;
    EXPECT(FAULT_FALSE_EMPTY, PUSH(0, 1), EMPTY(2, 3), POP(0, 4, 5));
    EXPECT(NO_FAULT, PUSH(0, 2), EMPTY(1, 3), POP(0, 4, 5));
    EXPECT(NO_FAULT, PUSH(0, 1), EMPTY(2, 4), POP(0, 3, 5));
    /* Neither value is inside throughout, but one of them always is. */
    EXPECT(FAULT_FALSE_EMPTY, PUSH(0, 1), PUSH(3, 4), EMPTY(2, 7), POP(0, 5, 6), POP(1, 8, 9));
    EXPECT(NO_FAULT, PUSH(0, 1), PUSH(3, 5), EMPTY(2, 7), POP(0, 4, 6), POP(1, 8, 9));
}

static void a_refusal_or_a_busy_is_a_fault_only_with_no_other_call_under_way(void **state)
{
    (void)state;
    EXPECT(FAULT_FALSE_FULL, EMPTY(0, 1), FULL(2, 3));
    EXPECT(NO_FAULT, EMPTY(0, 3), FULL(1, 2));
    EXPECT(NO_FAULT, EMPTY(1, 2), FULL(0, 3));
    EXPECT(FAULT_FALSE_BUSY, EMPTY(0, 1), BUSY(2, 3));
    EXPECT(NO_FAULT, EMPTY(0, 3), BUSY(1, 2));
}

static void a_weaker_order_forgives_only_what_it_declares(void **state)
{
    (void)state;
    lw_order order = LW_ORDER_PER_PRODUCER;
    EXPECT_UNDER(order, NO_FAULT, PUSH_BY(1, 0, 1), PUSH_BY(2, 2, 3), POP(1, 4, 5), POP(0, 6, 7));
    EXPECT_UNDER(order, FAULT_ORDER, PUSH_BY(1, 0, 1), PUSH_BY(2, 2, 3), PUSH_BY(1, 4, 5),
                 POP(2, 6, 7), POP(0, 8, 9), POP(1, 10, 11));
    order = LW_ORDER_RELAXED;
    EXPECT_UNDER(order, NO_FAULT, PUSH_BY(1, 0, 1), PUSH_BY(1, 2, 3), POP(1, 4, 5), POP(0, 6, 7));
    EXPECT_UNDER(order, NO_FAULT, PUSH(0, 1), PUSH(2, 5), EMPTY(3, 4), POP(0, 6, 7), POP(1, 8, 9));
    EXPECT_UNDER(order, FAULT_FALSE_EMPTY, PUSH(0, 1), EMPTY(2, 3), POP(0, 4, 5));
}

static void the_witness_is_the_shortest_case_and_not_the_first(void **state)
{
    (void)state;
    const struct event events[] = {PUSH(0, 1),   PUSH(3, 4),   EMPTY(2, 7),   POP(0, 5, 6),
                                   POP(1, 8, 9), PUSH(10, 11), EMPTY(12, 13), POP(5, 14, 15)};
    assert_false(judge(&(struct history){events, 8, END_TIME, LW_ORDER_FIFO}, &(struct findings){0},
                       witnesses));
    assert_int_equal(witnesses[FAULT_FALSE_EMPTY].length, 3);
    assert_memory_equal(witnesses[FAULT_FALSE_EMPTY].events, ((uint32_t[]){6, 5, 7}),
                        3 * sizeof(uint32_t));
}

/* The definition itself: tries every order of the calls that are left, a set of bits. */
static bool has_linearization(const struct event *events, unsigned left, uint32_t *queue,
                              unsigned head, unsigned tail)
{
    for (unsigned i = 0; i < MOST_CALLS; i++) {
        bool may_be_next = left >> i & 1;
        for (unsigned other = 0; may_be_next && other < MOST_CALLS; other++)
            may_be_next = !(left >> other & 1) || events[other].end > events[i].start;
        if (!may_be_next)
            continue;
        bool pushes = events[i].kind == EVENT_PUSH;
        bool pops = events[i].kind == EVENT_POP;
        queue[tail] = i;
        if ((pushes || (pops ? head < tail && queue[head] == events[i].value : head == tail)) &&
            has_linearization(events, left & ~(1U << i), queue, head + pops, tail + pushes))
            return true;
    }
    return !left;
}

/* Four values and an empty pop, at times that are a little out of order. */
static void make_history(struct event *events, unsigned short *seed)
{
    uint32_t times[2 * MOST_CALLS];
    for (uint32_t i = 0; i < 2 * MOST_CALLS; i++) {
        uint32_t other = i - (uint32_t)nrand48(seed) % (i < 5 ? i + 1 : 6);
        times[i] = i;
        times[i] = times[other];
        times[other] = i;
    }
    uint32_t inside[MOST_CALLS];
    uint32_t count = 0;
    uint32_t pushes = 0;
    uint32_t empty_at = (uint32_t)nrand48(seed) % MOST_CALLS;
    for (uint32_t i = 0; i < MOST_CALLS; i++) {
        uint32_t one = times[2 * i];
        uint32_t other = times[2 * i + 1];
        uint32_t start = one < other ? one : other;
        uint32_t end = one < other ? other : one;
        if (i == empty_at) {
            events[i] = EMPTY(start, end);
        } else if (pushes < MOST_CALLS / 2 && (!count || nrand48(seed) % 2)) {
            events[i] = PUSH(start, end);
            inside[count++] = i;
            pushes++;
        } else if (count) {
            uint32_t *chosen = &inside[(uint32_t)nrand48(seed) % count];
            events[i] = POP(*chosen, start, end);
            *chosen = inside[--count];
        }
    }
}

static void it_agrees_with_a_search_and_each_witness_stands_by_itself(void **state)
{
    (void)state;
    enum { HISTORIES = 20000 };
    unsigned short seed[3] = {1, 2, 3};
    unsigned sound_ones = 0;
    for (int i = 0; i < HISTORIES; i++) {
        struct event events[MOST_CALLS] = {{0}};
        uint32_t queue[MOST_CALLS + 1] = {0};
        make_history(events, seed);
        bool sound = judge(&(struct history){events, MOST_CALLS, END_TIME, LW_ORDER_FIFO},
                           &(struct findings){0}, witnesses);
        assert_int_equal(sound, has_linearization(events, (1U << MOST_CALLS) - 1, queue, 0, 0));
        sound_ones += sound;
        /* A loss is shown by the pops of a drain, which these histories lack. */
        for (enum fault fault = FAULT_LOSS + 1; fault < FAULT_COUNT; fault++) {
            const struct witness *witness = &witnesses[fault];
            unsigned calls = 0;
            for (uint32_t j = 0; j < witness->length; j++)
                calls |= 1U << witness->events[j];
            assert_true(!calls || !has_linearization(events, calls, queue, 0, 0));
        }
    }
    assert_in_range(sound_ones, HISTORIES / 10, HISTORIES - HISTORIES / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_calls_may_take_effect_in_either_order),
        cmocka_unit_test(calls_in_sequence_and_entries_of_a_batch_may_not),
        cmocka_unit_test(each_value_must_come_out_once_and_after_it_went_in),
        cmocka_unit_test(empty_is_false_only_if_no_moment_of_the_pop_could_have_been_empty),
        cmocka_unit_test(a_refusal_or_a_busy_is_a_fault_only_with_no_other_call_under_way),
        cmocka_unit_test(a_weaker_order_forgives_only_what_it_declares),
        cmocka_unit_test(the_witness_is_the_shortest_case_and_not_the_first),
        cmocka_unit_test(it_agrees_with_a_search_and_each_witness_stands_by_itself)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
