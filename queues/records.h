/* The state behind a queue's handles. Other threads may look at it after its handle is detached, so
 * a record lasts as long as the queue, and the next attach takes it over. */
#ifndef LW_QUEUES_RECORDS_H
#define LW_QUEUES_RECORDS_H

#include <laneway/backend.h>

#include <stdlib.h>

/* The first member of a handle. */
struct record {
    struct record *next; /* fixed once it is in the list */
    LW_ATOMIC(bool) attached;
};

struct records {
    LW_ATOMIC(struct record *) first;
};

static inline struct record *first_record(struct records *records)
{
    /* Sequentially consistent: pairs with add_record(), so that a scan of hazard pointers cannot
     * miss a new record's. Unmodelled: the checks show only that the acquire is needed.
     */
    return lw_load(&records->first, LW_SEQ_CST);
}

/* NULL if all are attached. */
static inline void *reuse_record(struct records *records)
{
    for (struct record *record = first_record(records); record; record = record->next)
        /* Acquire: pairs with detach_record(). */
        if (!lw_load(&record->attached, LW_RELAXED) &&
            !lw_exchange(&record->attached, true, LW_ACQUIRE))
            return record;
    return NULL;
}

/* record is the start of an allocation, which free_records() will free. */
static inline void add_record(struct records *records, struct record *record)
{
    lw_store(&record->attached, true, LW_RELAXED);
    struct record *first = lw_load(&records->first, LW_RELAXED);
    /* Pairs with first_record(). Unmodelled: as there. */
    do
        record->next = first;
    while (!lw_cas(&records->first, &first, record, LW_SEQ_CST, LW_RELAXED));
}

static inline void detach_record(void *queue, void *handle)
{
    (void)queue;
    /* Release: pairs with reuse_record(). */
    lw_store(&((struct record *)handle)->attached, false, LW_RELEASE);
}

static inline void free_records(struct records *records)
{
    for (struct record *record = first_record(records), *next; record; record = next) {
        next = record->next;
        free(record);
    }
}

#endif
