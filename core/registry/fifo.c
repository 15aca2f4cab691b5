/* Opens any queue backend as a FIFO of whole entries: directly if it is one, else through the
 * adapter, which finds each thread's handle and puts entries in boxes for queues of pointers.
 *
 * The boxes have no free list, which would be a second contended queue and hide the first one's
 * speed. At least half of them are always free. Each thread takes them in address order, and jumps
 * somewhere else when it meets one in use. */
#include <laneway/registry.h>

#include "base/report.h"
#include "registry/handles.h"

#include <limits.h>
#include <stdlib.h>

enum { MOST_PROBES = 64 }; /* each fails at most half the time, unless the queue is overfilled */

struct box {
    LW_ATOMIC(uint64_t) in_use;
    lw_entry entry;
};

struct adapter {
    const lw_queue_backend *backend;
    void *queue;
    struct box *boxes; /* NULL unless the queue carries pointers */
    size_t box_count;  /* a power of two */
    struct lw_handles handles;
};

static _Thread_local uint64_t box_cursor __attribute__((tls_model("initial-exec")));

static struct box *take_box(const struct adapter *adapter)
{
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        struct box *box = &adapter->boxes[box_cursor++ & (adapter->box_count - 1)];
        /* Acquire: pairs with the release in free_box(). */
        if (lw_likely(!lw_exchange(&box->in_use, 1, LW_ACQUIRE)))
            return box;
        /* The cursor's address differs among threads, so two that collide part ways. */
        box_cursor = (box_cursor + (uintptr_t)&box_cursor) * UINT64_C(0x9e3779b97f4a7c15);
        box_cursor ^= box_cursor >> 32;
    }
    return NULL;
}

static void free_box(struct box *box)
{
    /* Release: pairs with the acquire in take_box(), so the entry was copied out before reuse. */
    lw_store(&box->in_use, 0, LW_RELEASE);
}

static inline bool push_boxed(const struct adapter *adapter, void *self, const lw_entry *entry)
{
    struct box *box = take_box(adapter);
    if (!box)
        return false;
    box->entry = *entry;
    if (adapter->backend->push_pointer(self, box))
        return true;
    free_box(box);
    return false;
}

static inline lw_pop pop_boxed(const struct adapter *adapter, void *self, lw_entry *entry)
{
    void *pointer;
    lw_pop result = adapter->backend->pop_pointer(self, &pointer);
    if (result == LW_POP_ENTRY) {
        struct box *box = pointer;
        *entry = box->entry;
        free_box(box);
    }
    return result;
}

static inline struct lw_loan borrow(struct adapter *adapter)
{
    return adapter->backend->attach ? lw_handles_borrow(&adapter->handles)
                                    : (struct lw_loan){adapter->queue, NULL};
}

static bool adapter_push(void *self, const lw_entry *entry)
{
    struct adapter *adapter = self;
    struct lw_loan loan = borrow(adapter);
    bool pushed = adapter->boxes ? push_boxed(adapter, loan.handle, entry)
                                 : adapter->backend->push(loan.handle, entry);
    lw_loan_end(loan);
    return pushed;
}

static lw_pop adapter_pop(void *self, lw_entry *entry)
{
    struct adapter *adapter = self;
    struct lw_loan loan = borrow(adapter);
    lw_pop result = adapter->boxes ? pop_boxed(adapter, loan.handle, entry)
                                   : adapter->backend->pop(loan.handle, entry);
    lw_loan_end(loan);
    return result;
}

static size_t adapter_push_many(void *self, const lw_entry *entries, size_t count)
{
    struct adapter *adapter = self;
    struct lw_loan loan = borrow(adapter);
    size_t pushed = adapter->backend->push_many(loan.handle, entries, count);
    lw_loan_end(loan);
    return pushed;
}

static size_t adapter_pop_many(void *self, lw_entry *entries, size_t count)
{
    struct adapter *adapter = self;
    struct lw_loan loan = borrow(adapter);
    size_t popped = adapter->backend->pop_many(loan.handle, entries, count);
    lw_loan_end(loan);
    return popped;
}

static void free_adapter(struct adapter *adapter)
{
    if (adapter)
        lw_pages_free(adapter->boxes, adapter->box_count * sizeof *adapter->boxes);
    free(adapter);
}

static void adapter_destroy(void *self)
{
    struct adapter *adapter = self;
    if (adapter->backend->attach)
        lw_handles_close(&adapter->handles);
    adapter->backend->destroy(adapter->queue);
    free_adapter(adapter);
}

static bool make_boxes(struct adapter *adapter, size_t most_entries)
{
    adapter->box_count = 2;
    while (adapter->box_count < 2 * most_entries)
        adapter->box_count *= 2;
    adapter->boxes = lw_pages_alloc(adapter->box_count * sizeof *adapter->boxes);
    return adapter->boxes != NULL;
}

static lw_status adapt(const lw_queue_backend *backend, const lw_queue_setup *setup, void *queue,
                       lw_fifo *fifo, lw_error *error)
{
    /* Only a queue that was told a number of threads is held to it. */
    unsigned told = setup->threads ? setup->threads : (unsigned)LW_DEFAULT_THREADS;
    unsigned most_handles = backend->create_with ? told : UINT_MAX;
    struct adapter *adapter = lw_lines_alloc(sizeof *adapter);
    if (!adapter || (setup->pointers && !make_boxes(adapter, setup->most_entries)) ||
        (backend->attach && !lw_handles_open(&adapter->handles, backend, queue, most_handles))) {
        free_adapter(adapter);
        backend->destroy(queue);
        return lw_error_set(error, LW_NO_MEMORY, "queue \"%s\": out of memory or handles",
                            backend->name);
    }
    adapter->backend = backend;
    adapter->queue = queue;
    *fifo = (lw_fifo){.self = adapter,
                      .push = adapter_push,
                      .pop = adapter_pop,
                      .push_many = backend->push_many ? adapter_push_many : NULL,
                      .pop_many = backend->pop_many ? adapter_pop_many : NULL,
                      .destroy = adapter_destroy};
    return LW_OK;
}

lw_status lw_fifo_open_with(const lw_queue_backend *backend, const lw_queue_setup *setup,
                            lw_fifo *fifo, lw_error *error)
{
    if (!backend || !setup || !fifo)
        return lw_error_set(error, LW_INVALID, "the backend, the setup or the fifo is NULL");
    lw_queue_setup whole = *setup;
    whole.pointers = !backend->push;
    if (backend->attach && whole.threads && whole.threads < UINT_MAX)
        whole.threads++; /* for the spare handle */
    void *queue;
    lw_status status = lw_queue_create(backend, &whole, &queue, error);
    if (status != LW_OK)
        return status;
    if (whole.pointers || backend->attach)
        return adapt(backend, &whole, queue, fifo, error);
    *fifo = (lw_fifo){.self = queue,
                      .push = backend->push,
                      .pop = backend->pop,
                      .push_many = backend->push_many,
                      .pop_many = backend->pop_many,
                      .destroy = backend->destroy};
    return LW_OK;
}

lw_status lw_fifo_open(const lw_queue_backend *backend, size_t most_entries, lw_fifo *fifo)
{
    return lw_fifo_open_with(backend, &(lw_queue_setup){.most_entries = most_entries}, fifo, NULL);
}
