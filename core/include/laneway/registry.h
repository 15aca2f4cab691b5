/* The backends that this process knows, and a way to use a queue without a lane. Any thread. */
#ifndef LANEWAY_REGISTRY_H
#define LANEWAY_REGISTRY_H

#include <laneway/backend.h>

LW_BEGIN_DECLS

/* Adds a module's backends, which must stay loaded for the life of the process. LW_INVALID, with
 * nothing added, for a wrong ABI version, a missing function or a name that is taken. */
LW_API lw_status lw_register(const lw_module *module, lw_error *error);

/* By position, from 0; NULL past the last. */
LW_API const lw_queue_backend *lw_queue_at(size_t index);
LW_API const lw_pool_backend *lw_pool_at(size_t index);

/* By name; a NULL name gives this build's default. For an unknown name they return NULL, and the
 * error lists the known ones. */
LW_API const lw_queue_backend *lw_queue_find(const char *name, lw_error *error);
LW_API const lw_pool_backend *lw_pool_find(const char *name, lw_error *error);

/* "fifo", "per-producer" or "relaxed"; "mpmc", "spmc", "mpsc" or "spsc". Static strings. */
LW_API const char *lw_order_name(lw_order order);
LW_API const char *lw_roles_name(lw_roles roles);

/* LW_OK if a lane of this capacity can run on the queue. Otherwise LW_INVALID, with the reason: its
 * roles, its largest size, or an order weaker than FIFO when relaxed_order is false. */
LW_API lw_status lw_queue_suits_lane(const lw_queue_backend *backend, size_t capacity,
                                     bool relaxed_order, lw_error *error);

#define LW_FIFO_MOST_ENTRIES ((size_t)1 << 28)

/* Makes a bare queue, to be used through the backend's own functions and ended with its destroy.
 * LW_INVALID for an incomplete backend, or a setup that is outside what the backend declares or
 * LW_FIFO_MOST_ENTRIES; LW_NO_MEMORY if the backend fails. */
LW_API lw_status lw_queue_create(const lw_queue_backend *backend, const lw_queue_setup *setup,
                                 void **queue, lw_error *error);
/* As lw_queue_create, but makes nothing. */
LW_API lw_status lw_queue_accepts(const lw_queue_backend *backend, const lw_queue_setup *setup,
                                  lw_error *error);

/* One queue of any backend, as lanes see it: it carries whole entries and needs no handles. Call
 * fifo.push(fifo.self, &entry) and so on; they behave as in lw_queue_backend, with the order and
 * roles that it declares. None is NULL, except push_many and pop_many when the backend has none. */
typedef struct lw_fifo {
    void *self;
    bool (*push)(void *self, const lw_entry *entry);
    lw_pop (*pop)(void *self, lw_entry *entry);
    size_t (*push_many)(void *self, const lw_entry *entries, size_t count);
    void (*destroy)(void *self);
    size_t (*pop_many)(void *self, lw_entry *entries, size_t count);
    uint64_t reserved[2];
} lw_fifo;

/* On LW_OK the caller owns *fifo, and ends it with fifo->destroy(fifo->self). The caller must keep
 * within most_entries. Fails as lw_queue_create does, or with LW_NO_MEMORY if the first handle
 * cannot be made. setup->pointers is ignored. */
LW_API lw_status lw_fifo_open(const lw_queue_backend *backend, size_t most_entries, lw_fifo *fifo);
LW_API lw_status lw_fifo_open_with(const lw_queue_backend *backend, const lw_queue_setup *setup,
                                   lw_fifo *fifo, lw_error *error);

/* How many times in this process a thread could not get a handle of its own to an lw_fifo, and
 * began to share one under a lock, which is much slower. */
LW_API uint64_t lw_handle_shortages(void);

LW_END_DECLS
#endif
