/* Makes calls of a queue and records them, one history after another. It keeps the queue within its
 * size, as a lane does. */
#ifndef HARNESS_CHECK_RECORDER_H
#define HARNESS_CHECK_RECORDER_H

#include "check/judge.h"
#include "frame/report.h"

#include <laneway/registry.h>

enum { PAGE_EVENTS = 128 };

struct recorder {
    /* Fixed while a history is recorded. */
    lw_fifo fifo;
    struct event *events;
    size_t mapped;
    uint32_t most_events, most_inside;
    uint64_t deadline;
    uint64_t first_serial; /* of the entry with value 0; those of earlier histories are lower */
    bool alone;            /* one thread makes all the calls */

    /* Written by every call. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint32_t) time;
    LW_ATOMIC(int32_t) room;

    /* Written seldom. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint32_t) events_taken;
    LW_ATOMIC(bool) over;
    LW_ATOMIC(bool) saw_garbled;
    lw_entry first_garbled;
};

/* What one thread writes a history with. It takes the events a page at a time. */
struct pen {
    struct recorder *recorder;
    uint16_t thread;
    uint32_t next, end, turns;
};

/* Starts a history of an empty queue. It is over after most_events, or at the deadline. */
void recorder_begin(struct recorder *recorder, uint32_t most_events, uint32_t most_inside,
                    uint64_t deadline);
/* Drains the queue, with no other call under way. */
void recorder_end(struct recorder *recorder, uint16_t thread, struct history *history);
void recorder_free(struct recorder *recorder);

uint32_t recorder_inside(struct recorder *recorder);

/* Whether the history goes on. Each true allows one of the two calls below. */
bool pen_is_ready(struct pen *pen);

/* Each moves up to count entries, by a batch if the queue has them, and returns how many. Where
 * there is no room, record_push makes no call. */
uint32_t record_push(struct pen *pen, uint32_t count);
uint32_t record_pop(struct pen *pen, uint32_t count);

#endif
