/* Opens any queue backend as a FIFO of whole entries: directly if it is one, else through the
 * adapter, which finds each thread's handle and puts entries in boxes for queues of pointers.
 *
 * The boxes have no free list, which would be a second contended queue and hide the first one's
 * speed. At least half of them are always free. Each thread takes them in address order, and jumps
 * somewhere else when it meets one in use. */
#include <laneway/registry.h>

#include "base/report.h"
#include "base/thread.h"
#include "registry/annotated.h"
#include "registry/handles.h"

#include <limits.h>
#include <stdlib.h>

enum { MOST_PROBES = 64 }; /* each fails at most half the time, unless the queue is overfilled */

/* A consumer wrote each box last, and the exchange that takes it would wait out the whole miss. */
enum { PREFETCH_BOXES = 7 };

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

static LW_THREAD_LOCAL uint64_t box_cursor;

static inline struct box *take_box(const struct adapter *adapter)
{
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        struct box *box = &adapter->boxes[box_cursor++ & (adapter->box_count - 1)];
        lw_prefetch_to_write(
            &adapter->boxes[(box_cursor + PREFETCH_BOXES) & (adapter->box_count - 1)]);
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

/* For a queue of pointers that has no handles. */

static bool boxed_push(void *self, const lw_entry *entry)
{
    const struct adapter *adapter = self;
    return push_boxed(adapter, adapter->queue, entry);
}

static lw_pop boxed_pop(void *self, lw_entry *entry)
{
    const struct adapter *adapter = self;
    return pop_boxed(adapter, adapter->queue, entry);
}

/* For a queue with handles. A thread that has its own holds no loan, so its call can be the last.
 */

static inline bool push_with(const struct adapter *adapter, void *handle, const lw_entry *entry)
{
    return adapter->boxes ? push_boxed(adapter, handle, entry)
                          : adapter->backend->push(handle, entry);
}

static inline lw_pop pop_with(const struct adapter *adapter, void *handle, lw_entry *entry)
{
    return adapter->boxes ? pop_boxed(adapter, handle, entry)
                          : adapter->backend->pop(handle, entry);
}

static __attribute__((noinline)) bool push_on_loan(struct adapter *adapter, const lw_entry *entry)
{
    struct lw_loan loan = lw_handles_attach(&adapter->handles);
    bool pushed = push_with(adapter, loan.handle, entry);
    lw_loan_end(loan);
    return pushed;
}

static __attribute__((noinline)) lw_pop pop_on_loan(struct adapter *adapter, lw_entry *entry)
{
    struct lw_loan loan = lw_handles_attach(&adapter->handles);
    lw_pop result = pop_with(adapter, loan.handle, entry);
    lw_loan_end(loan);
    return result;
}

static bool adapter_push(void *self, const lw_entry *entry)
{
    struct adapter *adapter = self;
    void *handle = lw_handles_own(&adapter->handles);
    return lw_likely(handle) ? push_with(adapter, handle, entry) : push_on_loan(adapter, entry);
}

static lw_pop adapter_pop(void *self, lw_entry *entry)
{
    struct adapter *adapter = self;
    void *handle = lw_handles_own(&adapter->handles);
    return lw_likely(handle) ? pop_with(adapter, handle, entry) : pop_on_loan(adapter, entry);
}

static size_t adapter_push_many(void *self, const lw_entry *entries, size_t count)
{
    struct adapter *adapter = self;
    struct lw_loan loan = lw_handles_borrow(&adapter->handles);
    size_t pushed = adapter->backend->push_many(loan.handle, entries, count);
    lw_loan_end(loan);
    return pushed;
}

static size_t adapter_pop_many(void *self, lw_entry *entries, size_t count)
{
    struct adapter *adapter = self;
    struct lw_loan loan = lw_handles_borrow(&adapter->handles);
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

/* Puts the adapter in front of a bare queue. False on failure, with *fifo as it was. */
static bool adapt(const lw_queue_backend *backend, const lw_queue_setup *setup, lw_fifo *fifo)
{
    void *queue = fifo->self;
    /* Only a queue that was told a number of threads is held to it. */
    unsigned told = setup->threads ? setup->threads : (unsigned)LW_DEFAULT_THREADS;
    unsigned most_handles = backend->create_with ? told : UINT_MAX;
    struct adapter *adapter = lw_lines_alloc(sizeof *adapter);
    if (!adapter || (setup->pointers && !make_boxes(adapter, setup->most_entries)) ||
        (backend->attach && !lw_handles_open(&adapter->handles, backend, queue, most_handles))) {
        free_adapter(adapter);
        return false;
    }
    adapter->backend = backend;
    adapter->queue = queue;
    *fifo = (lw_fifo){.self = adapter,
                      .push = backend->attach ? adapter_push : boxed_push,
                      .pop = backend->attach ? adapter_pop : boxed_pop,
                      .push_many = backend->push_many ? adapter_push_many : NULL,
                      .pop_many = backend->pop_many ? adapter_pop_many : NULL,
                      .destroy = adapter_destroy};
    return true;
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
    lw_fifo made = {.self = queue,
                    .push = backend->push,
                    .pop = backend->pop,
                    .push_many = backend->push_many,
                    .pop_many = backend->pop_many,
                    .destroy = backend->destroy};
    bool is_usable = !(whole.pointers || backend->attach) || adapt(backend, &whole, &made);
    if (!is_usable || !lw_fifo_annotate(&made)) {
        made.destroy(made.self);
        return lw_error_set(error, LW_NO_MEMORY, "queue \"%s\": out of memory or handles",
                            backend->name);
    }
    *fifo = made;
    return LW_OK;
}

lw_status lw_fifo_open(const lw_queue_backend *backend, size_t most_entries, lw_fifo *fifo)
{
    return lw_fifo_open_with(backend, &(lw_queue_setup){.most_entries = most_entries}, fifo, NULL);
}
