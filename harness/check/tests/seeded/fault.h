/* Each queue in sound/ is right as it stands. A file in faulty/ defines FAULT and includes one of
 * them, which gives a plugin with that one fault. Every queue is named "seeded". */
#ifndef HARNESS_CHECK_TESTS_SEEDED_FAULT_H
#define HARNESS_CHECK_TESTS_SEEDED_FAULT_H

#include <laneway/backend.h>

#include <stdatomic.h>
#include <stdlib.h>

enum seeded_fault {
    NO_FAULT,
    /* array.c */
    RARE_LOSS,
    NARROW_COUNTERS,
    NARROW_INDEX,
    ONE_SHORT,
    STOLEN_BITS,
    ZERO_MEANS_EMPTY,
    BATCH_OUT_OF_ORDER,
    CONTENDED_MEANS_EMPTY,
    STALE_HINT,
    /* cells.c */
    RELAXED_PUBLISH,
    RELAXED_CONSUME,
    RELAXED_REUSE,
    EARLY_PUBLISH,
    EARLY_REUSE,
    HIDDEN_MEANS_EMPTY,
    NARROW_STAMPS,
    RING_CALLED_LOCK_FREE,
    /* nodes.c */
    ABA,
    LATE_COPY,
    NO_HELPING,
    /* segments.c */
    NO_RECHECK,
    UNCHECKED_HAZARD,
    UNFENCED_HAZARD,
    FREED_AT_ONCE,
    FREED_ON_DETACH,
    SHARED_RECORDS,
    MALLOC_CALLED_LOCK_FREE
};

#ifndef FAULT
#define FAULT NO_FAULT
#endif

#define HAS(fault) ((fault) - (FAULT) == 0)
#define RELAXED_BY(fault, order) (HAS(fault) ? memory_order_relaxed : (order))

#endif
