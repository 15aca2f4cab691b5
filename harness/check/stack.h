/* Where a thread was. A check's process takes the stack, and the harness prints it: the two have
 * the same code at the same addresses. */
#ifndef HARNESS_CHECK_STACK_H
#define HARNESS_CHECK_STACK_H

#include <stdint.h>
#include <stdio.h>

enum { MOST_STACK_FRAMES = 48 };

struct stack {
    unsigned depth;
    uintptr_t frames[MOST_STACK_FRAMES]; /* innermost first, each inside an instruction */
};

/* From now on, *stack gets the place of a crash, or of a thread that is inside a call of the queue
 * after patience_ns. Call it before any other function here but stack_print. */
void stack_watch(struct stack *stack, uint64_t patience_ns);

/* For a signal handler: the stack of what it interrupted. */
void stack_take(struct stack *stack);
/* For a signal handler, so that stack_watch can learn of its thread. */
void stack_take_if_overdue(void);

/* A line for each frame, down to the harness's call of the queue. */
void stack_print(const struct stack *stack, FILE *out);

/* In symbols/, with libdw or without it. */
void symbols_print(const uintptr_t *frames, unsigned count, FILE *out);

#endif
