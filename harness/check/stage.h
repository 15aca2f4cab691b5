/* The life of one queue: its threads act on it in rounds, and each round's history is judged. A
 * round ends with the queue drained, so a life can be of any length. */
#ifndef HARNESS_CHECK_STAGE_H
#define HARNESS_CHECK_STAGE_H

#include "check/checks.h"
#include "check/recorder.h"

struct stage;

struct actor {
    struct pen pen;
    struct stage *stage;
    uint64_t random;
    bool pushes, pops;
};

struct scene {
    /* These are wishes, which stage_play cuts down to what the queue declares. */
    uint32_t size;
    unsigned threads;
    bool one_producer; /* thread 1 only pushes, and the others only pop */

    bool as_a_lane;   /* the queue is told nothing but its size */
    unsigned variant; /* from 1 on, may choose its functions for pointers or its least parameters */

    /* Before each round, on thread 0. It may change the stage's plan; false ends the life. */
    bool (*plan)(struct stage *stage);
    /* One thread's part in a round. Thread 0 always pops, and thread 1 always pushes. */
    void (*act)(struct actor *actor);
    /* Optional: what a thread does when it is interrupted inside a call, in place of a doze. */
    void (*interrupted)(struct stage *stage, unsigned thread, uintptr_t instruction);
};

struct stage {
    struct recorder recorder;
    struct examination *examination;
    struct scene scene;
    uint64_t began, rounds, entries; /* the last two are of the rounds that are over */

    /* The plan of the next round. */
    uint32_t most_events, most_inside;
    uint64_t round_ns;
    bool alone; /* thread 0 acts by itself, uninterrupted; only where it may both push and pop */

    /* For the actors. Both are 0 as a round begins. */
    LW_ATOMIC(uint32_t) guests, burst;
};

enum stage_end { STAGE_SOUND, STAGE_FAULTY, STAGE_FAILED };

/* Adds what it finds to the examination, and stops at the first round with a fault. *error explains
 * STAGE_FAILED. */
enum stage_end stage_play(struct examination *examination, struct scene scene, lw_error *error);

/* Lets the other threads run on while this one is wherever it was. */
void doze(void);

#endif
