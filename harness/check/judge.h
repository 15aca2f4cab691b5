/* Whether a recorded history could have come from a queue of the declared order, and if not, the
 * fewest of its calls that show so. */
#ifndef HARNESS_CHECK_JUDGE_H
#define HARNESS_CHECK_JUDGE_H

#include <laneway/backend.h>

enum event_kind {
    EVENT_NONE, /* an unused record */
    EVENT_PUSH, /* its index among the events is the value pushed */
    EVENT_FULL, /* a push was refused, though there was room */
    EVENT_POP,
    EVENT_EMPTY,
    EVENT_BUSY,
    EVENT_NO_BATCH /* pop_many found nothing, and does not say why */
};

#define GARBLED_VALUE UINT32_MAX
#define STALE_VALUE (UINT32_MAX - 1) /* one that came out in an earlier history */

enum { MOST_HISTORY_THREADS = 1024, MOST_WITNESS_EVENTS = 512 };

/* start and end are readings of one counter that every call raises before and after. A thread's
 * events lie in the order of its calls. */
struct event {
    uint8_t kind;
    bool batched; /* in one call with the event before */
    uint16_t thread;
    uint32_t start, end;
    uint32_t value; /* that was popped */
};

/* It ends with the queue drained, and its times are below end_time. */
struct history {
    const struct event *events;
    uint32_t count, end_time;
    lw_order order;
};

enum fault {
    FAULT_LOSS,
    FAULT_REPEAT,
    FAULT_GARBLED,
    FAULT_ORDER,
    FAULT_FALSE_EMPTY,
    FAULT_FALSE_BUSY,
    FAULT_FALSE_FULL,
    FAULT_COUNT
};

struct findings {
    uint64_t operations, pushes;
    uint64_t faults[FAULT_COUNT];
    uint64_t passing_fulls; /* refusals while another call was under way, which are allowed */
};

/* The shortest case of one fault, and the earliest of those. The first event is the one at fault.
 */
struct witness {
    uint32_t length; /* 0 if there was no case; those past MOST_WITNESS_EVENTS are not listed */
    uint32_t events[MOST_WITNESS_EVENTS];
};

/* Adds to findings, and fills in a witness for each fault. Returns whether there was none. */
bool judge(const struct history *history, struct findings *findings,
           struct witness witnesses[FAULT_COUNT]);

#endif
