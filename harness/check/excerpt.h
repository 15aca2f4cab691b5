/* A witness of a fault and the calls around it, copied out of the history for a person to read. */
#ifndef HARNESS_CHECK_EXCERPT_H
#define HARNESS_CHECK_EXCERPT_H

#include "check/judge.h"

#include <stdio.h>

enum { MOST_EXCERPT_CALLS = 4 * MOST_WITNESS_EVENTS };

struct excerpt {
    char setting[256];   /* the queue and its threads, in words */
    lw_entry garbled;    /* for that fault: the first entry that was */
    uint32_t length;     /* of the witness; 0 for no excerpt */
    uint32_t count;      /* of calls, in order of start */
    uint32_t neighbours; /* that were left out */
    struct call {
        struct event event;
        uint64_t entry; /* numbered from 1 over the queue's life, in order of push; 0 for none */
        bool in_witness, at_fault;
    } calls[MOST_EXCERPT_CALLS];
};

/* earlier_entries went through the queue before this history. */
void excerpt_take(struct excerpt *excerpt, const struct history *history,
                  const struct witness *witness, uint64_t earlier_entries);

/* The witness, with a column for each thread. */
void excerpt_print_witness(const struct excerpt *excerpt, enum fault fault, FILE *out);
/* Every call, a line each. */
void excerpt_print_calls(const struct excerpt *excerpt, FILE *out);

#endif
