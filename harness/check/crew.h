/* Threads that are interrupted at random instructions, as a scheduler might, but far more often. */
#ifndef HARNESS_CHECK_CREW_H
#define HARNESS_CHECK_CREW_H

#include "frame/report.h"

#include <signal.h>

#ifdef __has_feature
#define CLANG_HAS(feature) __has_feature(feature)
#else
#define CLANG_HAS(feature) 0
#endif
#if defined(__SANITIZE_THREAD__) || CLANG_HAS(thread_sanitizer)
#define HAS_THREAD_SANITIZER
#endif

enum { MOST_CHECK_THREADS = 256 };

struct crew {
    unsigned threads;
    uint64_t seed;
    void (*body)(unsigned index, void *arg);
    /* Runs on the interrupted thread, inside a signal handler. */
    void (*on_interruption)(unsigned index, uintptr_t instruction, void *arg);
    void *arg;
};

/* A thread sets this around each call of the queue, for its signal handlers to read. */
extern _Thread_local volatile sig_atomic_t inside_a_call;

/* Starts the threads together, and returns when they have all finished. After a failure the process
 * must end, as threads may be left. */
bool crew_run(const struct crew *crew, lw_error *error);

/* The next four are for a member's body. */

/* Waits for all the members. The caller is not interrupted again before crew_resume. */
void crew_meet(void);
void crew_resume(void);

/* For on_interruption: makes the next one come after a single instruction, or where the processor
 * cannot do that, after a short gap. */
void crew_interrupt_soon(void);

/* Runs visit on a new thread, which is interrupted in the caller's place, and waits for its end.
 * False if there was no thread to be had, which fails crew_run. */
bool crew_send_guest(void (*visit)(void *arg), void *arg);

/* The next number, below bound, of the sequence that *state holds. */
uint32_t random_up_to(uint64_t *state, uint32_t bound);

/* Sleeps for less than a second. A signal handler may call it. */
void nap(long ns);

#endif
