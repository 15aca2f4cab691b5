#include "check/recorder.h"

#include "check/crew.h"

#include <string.h>

/* A call that ends before another starts must also happen before it. ThreadSanitizer is not told,
 * or it would find no race among the calls; it makes every such addition a full barrier anyway. */
#ifdef HAS_THREAD_SANITIZER
#define TICK_ORDER LW_RELAXED
#else
#define TICK_ORDER LW_SEQ_CST
#endif

enum {
    TURNS_A_LOOK = 16, /* at the clock */
    /* An empty answer may be false, so a drain that misses entries does not stop at the first. */
    MOST_EMPTIES = 2048
};

static uint32_t tick(struct recorder *recorder)
{
    if (!recorder->alone)
        return lw_fetch_add(&recorder->time, 1, TICK_ORDER);
    uint32_t time = lw_load(&recorder->time, LW_RELAXED);
    lw_store(&recorder->time, time + 1, LW_RELAXED);
    return time;
}

static uint32_t begin_call(struct recorder *recorder)
{
    uint32_t start = tick(recorder);
    inside_a_call = true;
    return start;
}

static uint32_t end_call(struct recorder *recorder)
{
    inside_a_call = false;
    return tick(recorder);
}

static lw_entry entry_for(uint64_t serial)
{
    uint64_t mixed = serial * UINT64_C(0x9e3779b97f4a7c15);
    return (lw_entry){{serial, mixed, ~mixed}};
}

static uint32_t value_in(struct recorder *recorder, const lw_entry *entry)
{
    uint64_t serial = entry->word[0];
    lw_entry whole = entry_for(serial);
    if (memcmp(entry, &whole, sizeof whole) == 0 && serial < recorder->first_serial + STALE_VALUE)
        return serial < recorder->first_serial ? STALE_VALUE
                                               : (uint32_t)(serial - recorder->first_serial);
    if (!lw_exchange(&recorder->saw_garbled, true, LW_RELAXED))
        recorder->first_garbled = *entry;
    return GARBLED_VALUE;
}

static uint32_t least_of(uint32_t one, uint32_t other)
{
    return one < other ? one : other;
}

/* Acquire: pairs with the release in give_room(). As in a lane, a pop happens before the push that
 * takes its room. */
static uint32_t take_room(struct recorder *recorder, uint32_t wanted)
{
    int32_t room = lw_load(&recorder->room, LW_RELAXED);
    uint32_t taken = room > 0 ? least_of((uint32_t)room, wanted) : 0;
    int32_t left = room - (int32_t)taken;
    if (recorder->alone)
        lw_store(&recorder->room, left, LW_RELAXED);
    else if (taken && !lw_cas(&recorder->room, &room, left, LW_ACQUIRE, LW_RELAXED))
        return 0;
    return taken;
}

static void give_room(struct recorder *recorder, uint32_t count)
{
    if (recorder->alone)
        lw_store(&recorder->room, lw_load(&recorder->room, LW_RELAXED) + (int32_t)count,
                 LW_RELAXED);
    else if (count)
        lw_fetch_add(&recorder->room, (int32_t)count, LW_RELEASE);
}

uint32_t recorder_inside(struct recorder *recorder)
{
    int32_t inside = (int32_t)recorder->most_inside - lw_load(&recorder->room, LW_RELAXED);
    return inside > 0 ? (uint32_t)inside : 0;
}

bool pen_is_ready(struct pen *pen)
{
    struct recorder *recorder = pen->recorder;
    if (lw_load(&recorder->over, LW_RELAXED))
        return false;
    bool ready = recorder->alone || ++pen->turns % TURNS_A_LOOK || lw_now() < recorder->deadline;
    if (ready && pen->next == pen->end) {
        pen->next = lw_fetch_add(&recorder->events_taken, PAGE_EVENTS, LW_RELAXED);
        pen->end = pen->next + PAGE_EVENTS;
        ready = pen->end <= recorder->most_events;
    }
    if (!ready)
        lw_store(&recorder->over, true, LW_RELAXED);
    return ready;
}

uint32_t record_push(struct pen *pen, uint32_t count)
{
    struct recorder *recorder = pen->recorder;
    const lw_fifo *fifo = &recorder->fifo;
    count = take_room(recorder, fifo->push_many ? least_of(count, pen->end - pen->next) : 1);
    if (!count)
        return 0;
    lw_entry entries[PAGE_EVENTS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = entry_for(recorder->first_serial + pen->next + i);
    uint32_t start = begin_call(recorder);
    size_t answer =
        count > 1 ? fifo->push_many(fifo->self, entries, count) : fifo->push(fifo->self, entries);
    uint32_t end = end_call(recorder);
    uint32_t pushed = answer < count ? (uint32_t)answer : count;
    give_room(recorder, count - pushed);
    for (uint32_t i = 0; i == 0 || i < pushed; i++)
        recorder->events[pen->next++] =
            (struct event){pushed ? EVENT_PUSH : EVENT_FULL, i > 0, pen->thread, start, end, 0};
    return pushed;
}

uint32_t record_pop(struct pen *pen, uint32_t count)
{
    struct recorder *recorder = pen->recorder;
    const lw_fifo *fifo = &recorder->fifo;
    count = fifo->pop_many ? least_of(count, pen->end - pen->next) : 1;
    lw_entry entries[PAGE_EVENTS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (lw_entry){{0}};
    uint32_t start = begin_call(recorder);
    lw_pop result = count > 1 ? LW_POP_BUSY : fifo->pop(fifo->self, entries);
    size_t answer = count > 1 ? fifo->pop_many(fifo->self, entries, count) : result == LW_POP_ENTRY;
    uint32_t end = end_call(recorder);
    uint32_t popped = answer < count ? (uint32_t)answer : count;
    give_room(recorder, popped);
    for (uint32_t i = 0; i < popped; i++)
        recorder->events[pen->next++] = (struct event){
            EVENT_POP, i > 0, pen->thread, start, end, value_in(recorder, &entries[i])};
    enum event_kind miss = count > 1                ? EVENT_NO_BATCH
                           : result == LW_POP_EMPTY ? EVENT_EMPTY
                                                    : EVENT_BUSY;
    if (!popped)
        recorder->events[pen->next++] = (struct event){miss, false, pen->thread, start, end, 0};
    return popped;
}

static uint32_t drain_events(const struct recorder *recorder)
{
    return recorder->most_inside + 2 * MOST_EMPTIES;
}

void recorder_free(struct recorder *recorder)
{
    lw_pages_free(recorder->events, recorder->mapped * sizeof(struct event));
    recorder->events = NULL;
    recorder->mapped = 0;
}

void recorder_begin(struct recorder *recorder, uint32_t most_events, uint32_t most_inside,
                    uint64_t deadline)
{
    /* Of the whole process, so that an entry from a queue that is gone is known too. */
    static uint64_t histories;
    recorder->most_events = most_events;
    recorder->most_inside = most_inside;
    recorder->deadline = deadline;
    recorder->first_serial = ++histories << 32;
    size_t needed = (size_t)most_events + drain_events(recorder);
    if (needed > recorder->mapped) {
        recorder_free(recorder);
        recorder->mapped = needed;
        recorder->events = must(lw_pages_alloc(needed * sizeof(struct event)));
    } else {
        memset(recorder->events, 0,
               lw_load(&recorder->events_taken, LW_RELAXED) * sizeof(struct event));
    }
    lw_store(&recorder->time, 0, LW_RELAXED);
    lw_store(&recorder->room, (int32_t)most_inside, LW_RELAXED);
    lw_store(&recorder->events_taken, 0, LW_RELAXED);
    lw_store(&recorder->over, false, LW_RELAXED);
}

void recorder_end(struct recorder *recorder, uint16_t thread, struct history *history)
{
    uint32_t taken = least_of(lw_load(&recorder->events_taken, LW_RELAXED), recorder->most_events);
    struct pen pen = {recorder, thread, .next = taken, .end = taken + drain_events(recorder)};
    for (unsigned empties = 0;
         pen.next < pen.end && empties < (recorder_inside(recorder) ? MOST_EMPTIES : 2);)
        empties += !record_pop(&pen, 1);
    lw_store(&recorder->events_taken, pen.next, LW_RELAXED);
    history->events = recorder->events;
    history->count = pen.next;
    history->end_time = tick(recorder);
}
