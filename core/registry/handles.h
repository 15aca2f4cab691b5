/* A handle for each thread that uses a queue, made on first use and detached when the thread exits
 * or the queue is closed. */
#ifndef LW_REGISTRY_HANDLES_H
#define LW_REGISTRY_HANDLES_H

#include "base/thread.h"

#include <laneway/backend.h>

#include <pthread.h>

struct lw_handles {
    const lw_queue_backend *backend;
    void *queue;
    size_t slot;             /* this queue's place in every thread's table */
    struct lw_handles *next; /* the open queues, by slot */

    LW_ATOMIC(unsigned) unattached; /* how many more handles the queue may be asked for */

    /* Shared by the threads that could not get a handle of their own. */
    alignas(LW_CACHE_LINE) void *spare;
    pthread_mutex_t spare_lock;
};

/* What one thread has of one queue. */
struct lw_handle_slot {
    void *handle;
    uint64_t spare_uses; /* since it was first refused a handle */
};

/* One thread's handles. Changed only under the lock in handles.c; its owner reads without it. */
struct lw_handle_table {
    size_t size;
    struct lw_handle_slot *slots;
    struct lw_handle_table *next, **link;
};

extern LW_THREAD_LOCAL struct lw_handle_table *lw_own_handles;

bool lw_handles_open(struct lw_handles *handles, const lw_queue_backend *backend, void *queue,
                     unsigned most_handles);
/* No other call on this queue is under way, though its threads may be exiting. */
void lw_handles_close(struct lw_handles *handles);

/* A handle, lent for one operation. */
struct lw_loan {
    void *handle;
    pthread_mutex_t *lock; /* held for the loan, if the handle is the spare */
};

/* NULL if this thread has none. */
static inline void *lw_handles_own(const struct lw_handles *handles)
{
    const struct lw_handle_table *table = lw_own_handles;
    return lw_likely(table && handles->slot < table->size) ? table->slots[handles->slot].handle
                                                           : NULL;
}

/* For a thread that has none. Neither this nor the next fails. End the loan with lw_loan_end. */
struct lw_loan lw_handles_attach(struct lw_handles *handles);

static inline struct lw_loan lw_handles_borrow(struct lw_handles *handles)
{
    void *handle = lw_handles_own(handles);
    return lw_likely(handle) ? (struct lw_loan){handle, NULL} : lw_handles_attach(handles);
}

static inline void lw_loan_end(struct lw_loan loan)
{
    if (lw_unlikely(loan.lock))
        pthread_mutex_unlock(loan.lock);
}

#endif
