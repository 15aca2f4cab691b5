/* Where tasks leave their events: a bounded ring for each thread, which the writer empties. A
 * thread that finds its ring full counts the event as lost, and goes on.
 *
 * A ring belongs to the number that a thread is listed under, and passes with that number to a
 * later thread. So there are only as many as there have been threads at once, and they need no
 * clean-up when a thread ends. They stay until the domain is freed, since a task may outlast its
 * trace. */
#ifndef LW_TRACE_RECORDER_H
#define LW_TRACE_RECORDER_H

#include "lane/observe.h"

enum {
    /* At started, to the task that arrived then. Its source arrived at id, and started at ended; or
     * id is 0, if no task of a lane led to it. */
    LW_EVENT_HANDED_ON = LW_EVENT_TYPES,
    LW_EVENT_NEW_THREAD /* the writer never sees this one */
};

enum {
    LW_EVENT_HAS_CONTEXT = LW_EVENT_RECORDERS_FLAG,
    LW_EVENT_HAS_CPU_TIME = LW_EVENT_RECORDERS_FLAG << 1,
    LW_EVENT_WAS_PREEMPTED = LW_EVENT_RECORDERS_FLAG << 2,
    LW_EVENT_HAS_STRANDS = LW_EVENT_RECORDERS_FLAG << 3
};

enum { LW_TRACED_STRANDS = 4 };

/* The strand that a task named, and those above it, up to one whose number is 0. */
struct lw_traced_strands {
    struct {
        uint32_t number, width, capacity;
    } at[LW_TRACED_STRANDS];
};

/* An event as the writer gets it. The last two are NULL unless its flags say that it has them. */
struct lw_record {
    const struct lw_event *event;
    const union lw_label *label;
    const struct lw_traced_strands *strands;
};

struct lw_trace_thread {
    pid_t id;
    union lw_label name;
    bool is_named; /* for the writer to set; false for each new thread and each new trace */
};

struct lw_rings {
    struct lw_recorder recorder;
    struct lw_domain *domain;
    double ns_per_tick;
    uint64_t brief_ticks, stale_ticks;
    LW_ATOMIC(unsigned) count; /* no ring has this number or a higher one */
    LW_ATOMIC(struct lw_ring *) rings[LW_MOST_POSTERS];
    LW_ATOMIC(uint64_t) lost_without_ring;
    LW_ATOMIC(uint32_t) strands_numbered;
};

/* Of zeroed memory. */
void lw_rings_init(struct lw_rings *rings, struct lw_domain *domain);
void lw_rings_free(struct lw_rings *rings);

typedef void (*lw_event_taker)(const struct lw_record *, struct lw_trace_thread *, void *arg);

struct lw_harvest {
    uint64_t lost; /* since the last */
    bool is_behind;
};

/* Takes what the rings hold now. With no taker it clears them for a new trace. One thread at a
 * time. */
struct lw_harvest lw_rings_drain(struct lw_rings *rings, lw_event_taker take, void *arg);

#endif
