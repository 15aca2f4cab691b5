/* With distinct values there is no need to search for a linearization. A complete queue history has
 * one unless a value is popped that was not pushed, or is popped twice; or two values leave in the
 * opposite order to the one they certainly came in; or a pop answers empty while at every moment of
 * it some value was certainly inside. Each of those is found here in linear time. The
 * four properties are those of Henzinger, Sezgin and Vafeiadis (CONCUR 2013).
 *
 * A linearizable history stays so when all the calls on some value are left out. So the calls on
 * the few values that break a property are by themselves a history that no queue could have. */
#include "check/judge.h"

#include "frame/report.h"

#include <stdlib.h>
#include <string.h>

/* What is known of the gap between one time and the next. */
struct gap {
    uint32_t last_exit; /* the latest start of a pop, among the values whose push has ended */
    uint32_t last_out;  /* the value that it popped */
    uint32_t open_gaps; /* how many gaps before this one may have had an empty queue */
    int32_t calls_under_way;
};

struct hearing {
    const struct event *events;
    uint32_t count;
    lw_order order;
    const struct event **pops; /* for each value, the first pop that returned it */
    struct gap *gaps;
    struct findings *findings;
    struct witness *witnesses;
};

static uint32_t index_of(const struct hearing *hearing, const struct event *event)
{
    return (uint32_t)(event - hearing->events);
}

static void add_event(struct witness *witness, uint32_t index)
{
    if (witness->length < MOST_WITNESS_EVENTS)
        witness->events[witness->length] = index;
    witness->length++;
}

static void add_value(const struct hearing *hearing, struct witness *witness, uint32_t value)
{
    add_event(witness, value);
    add_event(witness, index_of(hearing, hearing->pops[value]));
}

/* Counts a case of that length. If it is the best so far, returns its witness for the caller to
 * add the other events to. */
static struct witness *charge(const struct hearing *hearing, enum fault fault,
                              const struct event *culprit, uint32_t length)
{
    struct witness *witness = &hearing->witnesses[fault];
    hearing->findings->faults[fault]++;
    if (witness->length &&
        (length > witness->length || (length == witness->length &&
                                      culprit->start >= hearing->events[witness->events[0]].start)))
        return NULL;
    witness->length = 0;
    add_event(witness, index_of(hearing, culprit));
    return witness;
}

static void match_pop(const struct hearing *hearing, const struct event *pop)
{
    uint32_t value = pop->value;
    if (value >= hearing->count || hearing->events[value].kind != EVENT_PUSH ||
        pop->end < hearing->events[value].start) {
        /* A stale value's other calls are gone, so any repeat with its own makes a better case. */
        if (value == STALE_VALUE && hearing->witnesses[FAULT_REPEAT].length)
            hearing->findings->faults[FAULT_REPEAT]++;
        else
            (void)charge(hearing, value == STALE_VALUE ? FAULT_REPEAT : FAULT_GARBLED, pop, 1);
        return;
    }
    const struct event *other = hearing->pops[value];
    if (!other || pop->start < other->start)
        hearing->pops[value] = pop;
    if (!other)
        return;
    if (hearing->witnesses[FAULT_REPEAT].length == 1)
        hearing->witnesses[FAULT_REPEAT].length = 0;
    struct witness *witness =
        charge(hearing, FAULT_REPEAT, pop->start < other->start ? other : pop, 3);
    if (witness)
        add_value(hearing, witness, value);
}

/* A lost value is left out, or it would also be blamed for every later pop. */
static void survey(const struct hearing *hearing, uint32_t end_time)
{
    struct gap *gaps = hearing->gaps;
    for (uint32_t i = 0; i < hearing->count; i++) {
        const struct event *event = &hearing->events[i];
        if (event->kind != EVENT_NONE && !event->batched) {
            gaps[event->start].calls_under_way++;
            gaps[event->end].calls_under_way--;
        }
        if (hearing->pops[i] && hearing->pops[i]->start > gaps[event->end].last_exit) {
            gaps[event->end].last_exit = hearing->pops[i]->start;
            gaps[event->end].last_out = i;
        }
    }
    for (uint32_t time = 1; time < end_time; time++) {
        const struct gap *last = &gaps[time - 1];
        gaps[time].calls_under_way += last->calls_under_way;
        gaps[time].open_gaps = last->open_gaps + (last->last_exit < time);
        if (last->last_exit > gaps[time].last_exit) {
            gaps[time].last_exit = last->last_exit;
            gaps[time].last_out = last->last_out;
        }
    }
}

static bool ran_alone(const struct hearing *hearing, const struct event *event)
{
    return event->end == event->start + 1 && hearing->gaps[event->start].calls_under_way == 1;
}

/* Whether, by answering empty, a pop claims that the queue was so at some moment. */
static bool claims_empty(const struct hearing *hearing, const struct event *event)
{
    return event->kind == EVENT_EMPTY &&
           (hearing->order == LW_ORDER_FIFO || ran_alone(hearing, event));
}

/* The calls of one batch share their times, so there the order of the events decides. */
static bool certainly_before(const struct event *first, const struct event *second)
{
    return first->end < second->start || (first->start == second->start && first < second);
}

static bool overtook(const struct hearing *hearing, const struct event *pop, uint32_t earlier)
{
    const struct event *push = &hearing->events[pop->value];
    const struct event *earlier_push = &hearing->events[earlier];
    const struct event *earlier_pop = hearing->pops[earlier];
    if (!earlier_pop ||
        (hearing->order == LW_ORDER_PER_PRODUCER && push->thread != earlier_push->thread) ||
        !certainly_before(earlier_push, push) || !certainly_before(pop, earlier_pop))
        return false;
    struct witness *witness = charge(hearing, FAULT_ORDER, pop, 4);
    if (witness) {
        add_event(witness, pop->value);
        add_value(hearing, witness, earlier);
    }
    return true;
}

/* If a value overtook any, it overtook the last to leave of those pushed before it, by any thread
 * or by its own. Within a batch of pops, each is also compared with the next. *thread_last_pop is
 * the last pop of the earlier pushes of this value's thread, or NULL. */
static void judge_order(const struct hearing *hearing, const struct event *pop,
                        const struct event **thread_last_pop)
{
    const struct event *last = *thread_last_pop;
    const struct event *next = pop + 1;
    bool left_with_next =
        index_of(hearing, next) < hearing->count && next->batched && next->value < hearing->count;
    if (!overtook(hearing, pop, hearing->gaps[hearing->events[pop->value].start].last_out) &&
        !(last && overtook(hearing, pop, last->value)) && left_with_next)
        (void)overtook(hearing, pop, next->value);
    if (!last || last->start < pop->start || (last->start == pop->start && last < pop))
        *thread_last_pop = pop;
}

/* The fewest values that cover the pop between them: each time, the one that stays longest. */
static void judge_empty(const struct hearing *hearing, const struct event *pop)
{
    const struct gap *gaps = hearing->gaps;
    if (gaps[pop->end].open_gaps != gaps[pop->start].open_gaps)
        return;
    uint32_t best = hearing->witnesses[FAULT_FALSE_EMPTY].length;
    uint32_t length = 1;
    for (uint32_t time = pop->start; time < pop->end && (!best || length <= best); length += 2)
        time = gaps[time].last_exit;
    struct witness *witness = charge(hearing, FAULT_FALSE_EMPTY, pop, length);
    for (uint32_t time = pop->start; witness && time < pop->end; time = gaps[time].last_exit)
        add_value(hearing, witness, gaps[time].last_out);
}

/* A loss is shown by the first pop after the push that found nothing. */
static void add_first_empty(const struct hearing *hearing, struct witness *loss)
{
    const struct event *first = NULL;
    for (const struct event *event = hearing->events; event < hearing->events + hearing->count;
         event++)
        if (claims_empty(hearing, event) && event->start > hearing->events[loss->events[0]].end &&
            (!first || event->start < first->start))
            first = event;
    if (first)
        add_event(loss, index_of(hearing, first));
}

static void judge_events(const struct hearing *hearing)
{
    const struct event *thread_last_pops[MOST_HISTORY_THREADS] = {0};
    struct findings *findings = hearing->findings;
    for (uint32_t i = 0; i < hearing->count; i++) {
        const struct event *event = &hearing->events[i];
        findings->operations += event->kind != EVENT_NONE && !event->batched;
        findings->pushes += event->kind == EVENT_PUSH;
        const struct event *pop = hearing->pops[i];
        if (event->kind == EVENT_PUSH && !pop)
            (void)charge(hearing, FAULT_LOSS, event, 1);
        else if (pop && hearing->order != LW_ORDER_RELAXED)
            judge_order(hearing, pop, &thread_last_pops[event->thread]);
        else if (claims_empty(hearing, event))
            judge_empty(hearing, event);
        else if (event->kind == EVENT_BUSY && ran_alone(hearing, event))
            (void)charge(hearing, FAULT_FALSE_BUSY, event, 1);
        else if (event->kind == EVENT_FULL && ran_alone(hearing, event))
            (void)charge(hearing, FAULT_FALSE_FULL, event, 1);
        else if (event->kind == EVENT_FULL)
            findings->passing_fulls++;
    }
}

bool judge(const struct history *history, struct findings *findings,
           struct witness witnesses[FAULT_COUNT])
{
    /* Kept from one history to the next: fresh pages would cost more than the judging. */
    static void *space;
    static size_t space_size;
    size_t pops_size = (history->count + (size_t)1) * sizeof(const struct event *);
    size_t size = pops_size + (history->end_time + (size_t)1) * sizeof(struct gap);
    if (!space || size > space_size) {
        lw_pages_free(space, space_size);
        space_size = 2 * size;
        space = must(lw_pages_alloc(space_size));
    } else {
        memset(space, 0, size);
    }
    struct hearing hearing = {.events = history->events,
                              .count = history->count,
                              .order = history->order,
                              .pops = space,
                              .gaps = (void *)((char *)space + pops_size),
                              .findings = findings,
                              .witnesses = witnesses};
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        witnesses[fault].length = 0;
    for (uint32_t i = 0; i < history->count; i++)
        if (history->events[i].kind == EVENT_POP)
            match_pop(&hearing, &history->events[i]);
    survey(&hearing, history->end_time);
    judge_events(&hearing);
    if (witnesses[FAULT_LOSS].length)
        add_first_empty(&hearing, &witnesses[FAULT_LOSS]);

    bool sound = true;
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        sound &= !witnesses[fault].length;
    return sound;
}
