/* The threads of a bare-queue trial. Every queue gets the same ones. */
#ifndef HARNESS_QUEUE_SHAPES_H
#define HARNESS_QUEUE_SHAPES_H

#include "queue/item.h"
#include "queue/subject.h"

#include <laneway/histogram.h>

enum { LONGEST_BATCH = 1024, PROBES = 256 };

enum shape {
    SHAPE_STREAM,
    SHAPE_PUSH_POP,
    SHAPE_ROUND_TRIP,
    SHAPE_PAIRWISE,
    SHAPE_MIXED,
    SHAPE_EMPTY
};

/* NULL past the last. */
const char *shape_name(size_t index);
/* The name must be one of those. */
enum shape shape_named(const char *name);

/* Whether its producers and consumers are different threads. */
static inline bool has_two_sides(enum shape shape)
{
    return shape == SHAPE_STREAM || shape == SHAPE_ROUND_TRIP;
}

enum phase { PHASE_WARMING, PHASE_MEASURING, PHASE_OVER };

/* When an item now in the queue was pushed. Its consumer sets weight back to 0. */
struct probe {
    LW_ATOMIC(uint64_t) weight; /* how many items it stands for */
    uint64_t ticks;
};

struct run {
    /* Fixed. */
    enum shape shape;
    unsigned producers, consumers;
    size_t batch, pop_batch;
    uint64_t least_work_ticks, work_range_ticks, probe_gap_ticks;
    int64_t credit; /* how much room a thread takes, or gives back, at a time */
    bool one_core;
    struct probe (*probes)[PROBES]; /* for each thread that pushes */
    /* Written by the thread that keeps the time. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint32_t) phase;
    /* Queues need not refuse a push past their size, and some have none, so producers count. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(int64_t) room;
};

/* What a thread has popped, from one queue. */
struct receipts {
    uint64_t count, checksum, garbled, reordered;
    uint32_t last[MOST_SIDE_THREADS]; /* from each producer */
};

enum latency { LATENCY_OP, LATENCY_PUSH, LATENCY_POP, LATENCY_TRANSIT, LATENCY_COUNT };

union batch {
    lw_entry entries[LONGEST_BATCH];
    void *words[LONGEST_BATCH];
};

/* Written by its own thread only. */
struct actor {
    alignas(LW_CACHE_LINE) struct run *run;
    unsigned index; /* as a producer: the second thread of a round trip is 1 */
    bool leads;     /* false for a stream's consumers and a round trip's second thread */
    struct port out, in;
    uint64_t random; /* not 0 */
    int64_t credit;  /* room that it holds */
    uint64_t pushed;
    uint64_t measured, empty_pops; /* during PHASE_MEASURING */
    uint64_t timed_steps, last_probe_number, last_probe_ticks;
    struct receipts popped;
    alignas(LW_CACHE_LINE) union batch batch;
    lw_histogram ticks[LATENCY_COUNT]; /* samples */
};

/* Pushes count items, before the others start. False if the queue will not take them. */
bool act_prefill(struct actor *actor, uint64_t count);

/* Returns once the phase is PHASE_OVER, perhaps with items left in the queues. */
void act(struct actor *actor);

/* Pops what is left, or one more than most if there is no end to it. */
void act_drain(struct actor *actor, uint64_t most);

/* What the checksum of all that an actor has pushed must come to; for words, within NUMBER_MASK. */
uint64_t checksum_of_pushes(const struct actor *actor);

#endif
