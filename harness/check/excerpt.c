#include "check/excerpt.h"

#include "frame/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NEAR_TICKS = 16, COLUMN_WIDTH = 22 };

static int by_start(const void *one, const void *other)
{
    const struct call *a = one;
    const struct call *b = other;
    if (a->event.start != b->event.start)
        return a->event.start < b->event.start ? -1 : 1;
    /* Within a batch: add_call() keeps the event's index here until they are sorted. */
    return (a->entry > b->entry) - (a->entry < b->entry);
}

static void add_call(struct excerpt *excerpt, const struct history *history, uint32_t index,
                     bool in_witness)
{
    if (excerpt->count == MOST_EXCERPT_CALLS) {
        excerpt->neighbours++;
        return;
    }
    excerpt->calls[excerpt->count] =
        (struct call){history->events[index], index, in_witness, .at_fault = excerpt->count == 0};
    excerpt->count++;
}

/* Adds the calls that overlap one of the witness's, or nearly do. */
static void add_neighbours(struct excerpt *excerpt, const struct history *history)
{
    uint32_t listed = excerpt->count;
    for (uint32_t i = 0; i < history->count; i++) {
        const struct event *event = &history->events[i];
        bool near = false;
        bool is_listed = false;
        for (const struct call *call = excerpt->calls; call < excerpt->calls + listed; call++) {
            near |= event->start <= call->event.end + NEAR_TICKS &&
                    call->event.start <= event->end + NEAR_TICKS;
            is_listed |= call->entry == i;
        }
        if (near && !is_listed && event->kind != EVENT_NONE)
            add_call(excerpt, history, i, false);
    }
}

static void number_entries(struct excerpt *excerpt, const struct history *history,
                           uint64_t earlier_entries)
{
    const struct event *events = history->events;
    uint32_t *pushed_before = must(calloc(history->end_time + (size_t)1, sizeof *pushed_before));
    for (uint32_t i = 0; i < history->count; i++)
        pushed_before[events[i].start + 1] += events[i].kind == EVENT_PUSH;
    for (uint32_t time = 1; time < history->end_time; time++)
        pushed_before[time] += pushed_before[time - 1];
    for (struct call *call = excerpt->calls; call < excerpt->calls + excerpt->count; call++) {
        uint64_t value = call->event.kind == EVENT_POP ? call->event.value : call->entry;
        call->entry = 0;
        if (value >= history->count || events[value].kind != EVENT_PUSH)
            continue;
        call->entry = earlier_entries + pushed_before[events[value].start] + 1;
        while (events[value--].batched)
            call->entry++;
    }
    free(pushed_before);
}

void excerpt_take(struct excerpt *excerpt, const struct history *history,
                  const struct witness *witness, uint64_t earlier_entries)
{
    excerpt->length = witness->length;
    excerpt->count = excerpt->neighbours = 0;
    for (uint32_t i = 0; i < witness->length && i < MOST_WITNESS_EVENTS; i++)
        add_call(excerpt, history, witness->events[i], true);
    add_neighbours(excerpt, history);
    qsort(excerpt->calls, excerpt->count, sizeof *excerpt->calls, by_start);
    number_entries(excerpt, history, earlier_entries);
}

struct call_text {
    char text[64];
};

static struct call_text text_of(const struct call *call)
{
    static const char *const names[] = {
        [EVENT_PUSH] = "push",      [EVENT_FULL] = "push: refused",
        [EVENT_POP] = "pop:",       [EVENT_EMPTY] = "pop: empty",
        [EVENT_BUSY] = "pop: busy", [EVENT_NO_BATCH] = "pop_many: none"};
    struct call_text made = {""};
    add_to_list(made.text, sizeof made.text, "", "%s", names[call->event.kind]);
    if (call->entry)
        add_to_list(made.text, sizeof made.text, " ", "#%" PRIu64, call->entry);
    else if (call->event.kind == EVENT_POP)
        add_to_list(made.text, sizeof made.text, " ",
                    call->event.value == STALE_VALUE ? "an old entry" : "garbled");
    return made;
}

/* Times count from the start of the witness, and so may be negative. */
static int64_t origin_of(const struct excerpt *excerpt)
{
    const struct call *call = excerpt->calls;
    while (!call->in_witness)
        call++;
    return call->event.start;
}

static void print_conclusion(const struct excerpt *excerpt, enum fault fault, FILE *out)
{
    const struct call *culprit = excerpt->calls;
    while (!culprit->at_fault)
        culprit++;
    const uint64_t *words = excerpt->garbled.word;
    if (fault == FAULT_LOSS)
        (void)fprintf(out, "No pop ever returned #%" PRIu64 ".\n", culprit->entry);
    else if (fault == FAULT_REPEAT && !culprit->entry)
        (void)fputs("That entry had come out before the queue was last drained.\n", out);
    else if (fault == FAULT_REPEAT)
        (void)fprintf(out, "#%" PRIu64 " came out twice.\n", culprit->entry);
    else if (fault == FAULT_GARBLED && culprit->event.value == GARBLED_VALUE)
        (void)fprintf(out,
                      "The first garbled entry was %016" PRIx64 " %016" PRIx64 " %016" PRIx64 ".\n",
                      words[0], words[1], words[2]);
    else if (fault == FAULT_GARBLED)
        (void)fputs("The push of that entry was refused, or had not begun.\n", out);
    else if (fault == FAULT_ORDER)
        (void)fprintf(out, "#%" PRIu64 " went in later, and came out first.\n", culprit->entry);
    else if (fault == FAULT_FALSE_EMPTY)
        (void)fputs("At every moment of the empty pop, an entry was inside.\n", out);
    else if (fault == FAULT_FALSE_BUSY)
        (void)fputs("No other call was under way.\n", out);
    else
        (void)fputs("There was room, and no other call was under way.\n", out);
}

void excerpt_print_witness(const struct excerpt *excerpt, enum fault fault, FILE *out)
{
    const struct call *end = excerpt->calls + excerpt->count;
    int columns[MOST_HISTORY_THREADS] = {0}; /* from 1, in order of appearance */
    int column_count = 0;
    (void)fprintf(out, "%s\n%8s %8s", excerpt->setting, "start", "end");
    int owed = 2;
    for (const struct call *call = excerpt->calls; call < end; call++) {
        if (call->in_witness && !columns[call->event.thread]) {
            columns[call->event.thread] = ++column_count;
            (void)fprintf(out, "%*s", owed, "");
            owed = COLUMN_WIDTH - fprintf(out, "thread %u", call->event.thread);
        }
    }
    int64_t origin = origin_of(excerpt);
    for (const struct call *call = excerpt->calls; call < end; call++)
        if (call->in_witness)
            (void)fprintf(out, "\n%8" PRId64 " %8" PRId64 "  %*s%s", call->event.start - origin,
                          call->event.end - origin,
                          (columns[call->event.thread] - 1) * COLUMN_WIDTH, "", text_of(call).text);
    (void)fputc('\n', out);
    if (excerpt->length > MOST_WITNESS_EVENTS)
        (void)fprintf(out, "It takes %" PRIu32 " calls more.\n",
                      excerpt->length - MOST_WITNESS_EVENTS);
    print_conclusion(excerpt, fault, out);
}

void excerpt_print_calls(const struct excerpt *excerpt, FILE *out)
{
    int64_t origin = origin_of(excerpt);
    (void)fprintf(out, "%8s %8s  thread  call\n", "start", "end");
    for (const struct call *call = excerpt->calls; call < excerpt->calls + excerpt->count; call++)
        (void)fprintf(out, "%8" PRId64 " %8" PRId64 "  %6u  %s%s\n", call->event.start - origin,
                      call->event.end - origin, call->event.thread, text_of(call).text,
                      call->in_witness ? "  <--" : "");
    if (excerpt->neighbours)
        (void)fprintf(out, "%" PRIu32 " calls more are left out.\n", excerpt->neighbours);
}
