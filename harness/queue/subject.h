/* The queue that a trial measures, and each thread's way in to it. */
#ifndef HARNESS_QUEUE_SUBJECT_H
#define HARNESS_QUEUE_SUBJECT_H

#include <laneway/registry.h>

/* Not a queue: a push and a pop are one fetch-and-add each, and nothing is carried. */
extern const lw_queue_backend faa_bound;

/* A registered queue, or the bound. */
const lw_queue_backend *backend_named(const char *name);

/* The functions for entries, or else those for pointers. Any for several items may be NULL. */
struct port {
    void *self;
    bool (*push)(void *self, const lw_entry *entry);
    lw_pop (*pop)(void *self, lw_entry *entry);
    size_t (*push_many)(void *self, const lw_entry *entries, size_t count);
    size_t (*pop_many)(void *self, lw_entry *entries, size_t count);
    bool (*push_pointer)(void *self, void *pointer);
    lw_pop (*pop_pointer)(void *self, void **pointer);
    size_t (*push_pointers)(void *self, void *const *pointers, size_t count);
    size_t (*pop_pointers)(void *self, void **pointers, size_t count);
};

/* It must not move once it is open. */
struct subject {
    lw_queue_backend backend;
    struct port shared;
    lw_fifo adapter; /* only when entries go to a queue of pointers */
};

bool needs_adapter(const lw_queue_backend *backend, const lw_queue_setup *setup);

bool subject_open(struct subject *subject, const lw_queue_backend *backend,
                  const lw_queue_setup *setup, lw_error *error);

/* False if the queue has no handle for the calling thread. */
bool subject_join(const struct subject *subject, struct port *port);
void subject_leave(const struct subject *subject, const struct port *port);

/* Adds the backend's counters to totals, once every thread has left. The queue itself goes with the
 * trial's process. */
void subject_finish(struct subject *subject, uint64_t totals[LW_MOST_COUNTERS]);

#endif
