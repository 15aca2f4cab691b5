/* LPRQ, from Raed Romanov and Nikita Koval, "The State-of-the-Art LCRQ Concurrent Queue Algorithm
 * Does NOT Require CAS2" (PPoPP 2023): a list of rings of pointers, with hazard pointers.
 *
 * Threads take tickets by fetch-and-add. A producer puts a token of its own in the cell, moves the
 * cell to its lap, and swaps the token for its pointer. A consumer that comes first throws the
 * token out and moves the cell on itself, so nobody waits. A full ring is closed, and another is
 * linked.
 *
 * We differ in three ways. By default a ring is as large as the queue, so that it is seldom closed.
 * A consumer whose last pop found nothing looks before it takes a ticket, so that polling writes
 * nothing. And, as in LCRQ, a producer that keeps losing its cells closes the ring.
 *
 * Unmodelled below: the paper's proof needs one total order, as for scq.c. */
#include <laneway/backend.h>

#include "backoff.h"
#include "records.h"
#include "sizes.h"

enum {
    PREFETCH_CELLS = 4,       /* a consumer wrote each cell last */
    PRODUCER_WAIT_LOOKS = 16, /* before a consumer spoils a cell whose ticket is taken */
    MOST_WASTED_TICKETS = 64, /* by one push, in one ring */
    UNSAFE = 1,               /* in an epoch: a consumer passed while an older pointer was here */
    TOKEN = 1                 /* in a value: the address of a handle, not an entry */
};

#define CLOSED (UINT64_C(1) << 63) /* in tail, which would take centuries to count so far */

struct cell {
    LW_ATOMIC(uint64_t) epoch; /* the first ticket of a lap, and UNSAFE */
    LW_ATOMIC(uintptr_t) value;
};

struct ring {
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) tail;
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head;
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct ring *) next;
    struct ring *next_retired;
    alignas(LW_CACHE_LINE) struct cell cells[];
};

struct lprq {
    /* Fixed. */
    uint64_t size, backoff_ns;
    /* Written when a ring is closed or used up. */
    LW_ATOMIC(struct ring *) first, last;
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct ring *) spare; /* zeroed */
    struct records records;
};

struct handle {
    struct record record;
    struct lprq *queue;
    /* Hazard pointers. They stay set between calls, so the usual call only compares. */
    LW_ATOMIC(struct ring *) pushing_to, popping_from;
    struct ring *retired;
    bool found_empty;
    uint64_t rings_linked, wasted_tickets;
};

/* Rings */

static size_t bytes_for(const struct lprq *queue)
{
    return sizeof(struct ring) + queue->size * sizeof(struct cell);
}

/* Neighbouring tickets go to different cache lines, within one page. */
static inline struct cell *cell_at(struct ring *ring, uint64_t size, uint64_t ticket)
{
    enum { CELLS_PER_LINE = LW_CACHE_LINE / 16, LINES = 32, CELLS = LINES * CELLS_PER_LINE };
    uint64_t index = ticket & (size - 1);
    if (lw_likely(size >= CELLS))
        index = index / CELLS * CELLS + index % LINES * CELLS_PER_LINE + index % CELLS / LINES;
    return &ring->cells[index];
}

static struct ring *new_ring(struct lprq *queue)
{
    /* Acquire: pairs with the release in recycle(). */
    struct ring *ring = lw_exchange(&queue->spare, NULL, LW_ACQUIRE);
    if (!ring)
        ring = lw_pages_alloc(bytes_for(queue));
    if (ring) { /* starting on the second lap makes the zeroed cells valid */
        lw_store(&ring->head, queue->size, LW_RELAXED);
        lw_store(&ring->tail, queue->size, LW_RELAXED);
    }
    return ring;
}

static void recycle(struct lprq *queue, struct ring *ring)
{
    uint64_t used = (lw_load(&ring->tail, LW_RELAXED) & ~CLOSED) - queue->size;
    uint64_t spoilt = lw_load(&ring->head, LW_RELAXED) - queue->size;
    for (uint64_t i = 0; i < queue->size && (i < used || i < spoilt); i++) {
        lw_store(&cell_at(ring, queue->size, i)->epoch, 0, LW_RELAXED);
        lw_store(&cell_at(ring, queue->size, i)->value, 0, LW_RELAXED);
    }
    lw_store(&ring->next, NULL, LW_RELAXED);
    /* Both ways: pairs with new_ring(), and with itself for the ring that it displaces. */
    lw_pages_free(lw_exchange(&queue->spare, ring, LW_ACQ_REL), bytes_for(queue));
}

static inline struct ring *protect(LW_ATOMIC(struct ring *) *hazard, LW_ATOMIC(struct ring *) *end)
{
    for (;;) {
        struct ring *ring = lw_load(end, LW_SEQ_CST);
        if (lw_likely(ring == lw_load(hazard, LW_RELAXED)))
            return ring;
        lw_store(hazard, ring, LW_SEQ_CST);
    }
}

static bool is_protected(struct lprq *queue, const struct ring *ring)
{
    for (struct record *record = first_record(&queue->records); record; record = record->next) {
        struct handle *handle = (struct handle *)record;
        if (lw_load(&handle->pushing_to, LW_SEQ_CST) == ring ||
            lw_load(&handle->popping_from, LW_SEQ_CST) == ring)
            return true;
    }
    return false;
}

static void retire(struct handle *handle, struct ring *ring)
{
    ring->next_retired = handle->retired;
    handle->retired = ring;
    for (struct ring **link = &handle->retired; (ring = *link);) {
        if (is_protected(handle->queue, ring)) {
            link = &ring->next_retired;
        } else {
            *link = ring->next_retired;
            recycle(handle->queue, ring);
        }
    }
}

static inline bool swing(LW_ATOMIC(struct ring *) *link, struct ring *from, struct ring *to)
{
    return lw_cas(link, &from, to, LW_SEQ_CST, LW_SEQ_CST);
}

static inline bool swap_value(struct cell *cell, uintptr_t from, uintptr_t to)
{
    return lw_cas(&cell->value, &from, to, LW_SEQ_CST, LW_SEQ_CST);
}

static inline bool swap_epoch(struct cell *cell, uint64_t from, uint64_t to)
{
    return lw_cas(&cell->epoch, &from, to, LW_SEQ_CST, LW_SEQ_CST);
}

static inline bool is_entry(uintptr_t value)
{
    return value && !(value & TOKEN);
}

/* Pushing */

static inline bool try_cell(struct handle *handle, struct ring *ring, uint64_t ticket,
                            void *pointer)
{
    uint64_t size = handle->queue->size;
    uint64_t lap = ticket & ~(size - 1);
    struct cell *cell = cell_at(ring, size, ticket);
    lw_prefetch_to_write(cell);
    lw_prefetch_to_write(cell_at(ring, size, ticket + PREFETCH_CELLS));
    uint64_t epoch = lw_load(&cell->epoch, LW_SEQ_CST);
    uintptr_t value = lw_load(&cell->value, LW_SEQ_CST);
    uintptr_t token = (uintptr_t)handle | TOKEN;
    /* An unsafe cell will do only if its consumer has yet to come. */
    if (is_entry(value) || epoch >= lap ||
        (epoch & UNSAFE && lw_load(&ring->head, LW_SEQ_CST) > ticket) ||
        !swap_value(cell, value, token))
        return false;
    if (lw_likely(swap_epoch(cell, epoch, lap)))
        return swap_value(cell, token, (uintptr_t)pointer);
    (void)swap_value(cell, token, 0);
    return false;
}

/* False if the ring is closed. */
static inline bool put(struct handle *handle, struct ring *ring, void *pointer)
{
    for (unsigned losses = 0;; losses++) {
        uint64_t ticket = lw_fetch_add(&ring->tail, 1, LW_SEQ_CST);
        if (lw_unlikely(ticket & CLOSED))
            return false;
        if (lw_likely(try_cell(handle, ring, ticket, pointer)))
            return true;
        handle->wasted_tickets++;
        if (losses == MOST_WASTED_TICKETS ||
            ticket >= lw_load(&ring->head, LW_SEQ_CST) + handle->queue->size) {
            lw_fetch_or(&ring->tail, CLOSED, LW_SEQ_CST);
            return false;
        }
        stand_back(handle->queue->backoff_ns, losses);
    }
}

static __attribute__((noinline)) bool push_past(struct handle *handle, struct ring *closed,
                                                void *pointer)
{
    struct lprq *queue = handle->queue;
    do {
        if (!lw_load(&closed->next, LW_SEQ_CST)) {
            struct ring *ring = new_ring(queue);
            if (!ring)
                return false;
            (void)put(handle, ring, pointer); /* nobody else has it yet */
            if (swing(&closed->next, NULL, ring)) {
                (void)swing(&queue->last, closed, ring);
                handle->rings_linked++;
                return true;
            }
            recycle(queue, ring);
        }
        (void)swing(&queue->last, closed, lw_load(&closed->next, LW_SEQ_CST));
        closed = protect(&handle->pushing_to, &queue->last);
    } while (!put(handle, closed, pointer));
    return true;
}

static bool lprq_push(void *self, void *pointer)
{
    struct handle *handle = self;
    struct ring *ring = protect(&handle->pushing_to, &handle->queue->last);
    return lw_likely(put(handle, ring, pointer)) || push_past(handle, ring, pointer);
}

/* Popping */

static inline uint64_t tickets_given(struct ring *ring)
{
    return lw_load(&ring->tail, LW_SEQ_CST) & ~CLOSED;
}

/* The pointer that was put in under this ticket; or 0, and then none ever will be. */
static inline uintptr_t redeem(struct ring *ring, uint64_t size, uint64_t ticket)
{
    uint64_t lap = ticket & ~(size - 1);
    struct cell *cell = cell_at(ring, size, ticket);
    for (int looks = 1;; looks++) {
        uint64_t epoch = lw_load(&cell->epoch, LW_SEQ_CST);
        uintptr_t value = lw_load(&cell->value, LW_SEQ_CST);
        if (epoch != lw_load(&cell->epoch, LW_SEQ_CST))
            continue;
        uint64_t its_lap = epoch & ~(uint64_t)UNSAFE;
        if (lw_likely(its_lap == lap && is_entry(value))) {
            /* Release: pairs with the next producer's swap_value(), and saves a locked instruction.
             */
            lw_store(&cell->value, 0, LW_RELEASE);
            return value;
        }
        if (its_lap > lap)
            return 0;
        if (is_entry(value)) {
            /* The store above is outside the total order, so only an update is sure to see it. */
            if (swap_value(cell, value, value) && swap_epoch(cell, epoch, epoch | UNSAFE))
                return 0;
        } else if (looks < PRODUCER_WAIT_LOOKS && ticket < tickets_given(ring)) {
            lw_pause();
        } else if ((!value || swap_value(cell, value, 0)) &&
                   swap_epoch(cell, epoch, lap | (epoch & UNSAFE))) {
            return 0;
        }
    }
}

/* Moves tail past the tickets that consumers have spoilt, unless the ring is closed. */
static void catch_up(struct ring *ring, uint64_t tail, uint64_t head)
{
    while (tail < head && !lw_cas(&ring->tail, &tail, head, LW_SEQ_CST, LW_SEQ_CST))
        continue;
}

/* The oldest pointer in the ring, or 0 if there is none. */
static inline uintptr_t take(struct handle *handle, struct ring *ring)
{
    if (handle->found_empty) {
        uint64_t head = lw_load(&ring->head, LW_SEQ_CST);
        if (head >= tickets_given(ring))
            return 0;
    }
    for (unsigned losses = 0;; losses++) {
        uint64_t ticket = lw_fetch_add(&ring->head, 1, LW_SEQ_CST);
        uintptr_t value = redeem(ring, handle->queue->size, ticket);
        if (lw_likely(value))
            return value;
        handle->wasted_tickets++;
        uint64_t tail = lw_load(&ring->tail, LW_SEQ_CST);
        if ((tail & ~CLOSED) <= ticket + 1) {
            catch_up(ring, tail, ticket + 1);
            return 0;
        }
        stand_back(handle->queue->backoff_ns, losses);
    }
}

static lw_pop lprq_pop(void *self, void **pointer)
{
    struct handle *handle = self;
    struct lprq *queue = handle->queue;
    struct ring *ring = protect(&handle->popping_from, &queue->first);
    /* A ring is left only if it is found empty after its successor was seen. */
    for (struct ring *next = NULL;;) {
        uintptr_t value = take(handle, ring);
        handle->found_empty = !value;
        if (lw_likely(value)) {
            *pointer = (void *)value; // NOLINT(performance-no-int-to-ptr): it was one
            return LW_POP_ENTRY;
        }
        if (!next) {
            next = lw_load(&ring->next, LW_SEQ_CST);
            if (!next)
                return LW_POP_EMPTY;
            continue;
        }
        struct ring *used = ring;
        (void)swing(&queue->last, used, next);
        bool unlinked = swing(&queue->first, used, next);
        ring = protect(&handle->popping_from, &queue->first);
        next = NULL;
        if (unlinked)
            retire(handle, used);
    }
}

/* Life cycle */

enum { BACKOFF, RING_SIZE };

static const lw_queue_parameter parameters[] = {
    [BACKOFF] = BACKOFF_PARAMETER(0),
    [RING_SIZE] = {.name = "ring_size",
                   .summary = "cells in a ring, rounded up to a power of two; 0 fits the queue",
                   .most = 1 << 28},
    {0}};

static void *lprq_create(const lw_queue_setup *setup)
{
    struct lprq *queue = lw_lines_alloc(sizeof *queue);
    if (!queue)
        return NULL;
    uint64_t cells =
        setup->parameters[RING_SIZE] ? setup->parameters[RING_SIZE] : setup->most_entries;
    queue->size = power_of_two(cells < 2 ? 2 : cells);
    queue->backoff_ns = setup->parameters[BACKOFF];
    struct ring *ring = new_ring(queue);
    if (!ring) {
        free(queue);
        return NULL;
    }
    lw_store(&queue->first, ring, LW_RELAXED);
    lw_store(&queue->last, ring, LW_RELAXED);
    return queue;
}

static void lprq_destroy(void *self)
{
    struct lprq *queue = self;
    struct ring *next;
    for (struct ring *ring = lw_load(&queue->first, LW_RELAXED); ring; ring = next) {
        next = lw_load(&ring->next, LW_RELAXED);
        lw_pages_free(ring, bytes_for(queue));
    }
    for (struct record *record = first_record(&queue->records); record; record = record->next)
        for (struct ring *ring = ((struct handle *)record)->retired; ring; ring = next) {
            next = ring->next_retired;
            lw_pages_free(ring, bytes_for(queue));
        }
    lw_pages_free(lw_load(&queue->spare, LW_RELAXED), bytes_for(queue));
    free_records(&queue->records);
    free(queue);
}

static void *lprq_attach(void *self)
{
    struct lprq *queue = self;
    struct handle *handle = reuse_record(&queue->records);
    if (!handle && (handle = lw_lines_alloc(sizeof *handle))) {
        handle->queue = queue;
        add_record(&queue->records, &handle->record);
    }
    return handle;
}

static const char *const counters[] = {"rings_linked", "wasted_tickets", NULL};

static void lprq_read_counters(void *self, uint64_t *totals)
{
    struct lprq *queue = self;
    totals[0] = totals[1] = 0;
    for (struct record *record = first_record(&queue->records); record; record = record->next) {
        totals[0] += ((struct handle *)record)->rings_linked;
        totals[1] += ((struct handle *)record)->wasted_tickets;
    }
}

static const lw_queue_backend lprq_backend = {
    .name = "lprq",
    .summary = "Romanov and Koval's list of fetch-and-add rings, of pointers",
    .progress = LW_PROGRESS_LOCK_FREE,
    .create_with = lprq_create,
    .destroy = lprq_destroy,
    .push_pointer = lprq_push,
    .pop_pointer = lprq_pop,
    .attach = lprq_attach,
    .detach = detach_record,
    .parameters = parameters,
    .counters = counters,
    .read_counters = lprq_read_counters,
};

LW_EXPORT_QUEUE(lprq_backend);
