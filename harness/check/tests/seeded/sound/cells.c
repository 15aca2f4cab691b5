/* A ring of cells with sequence stamps, after Dmitry Vyukov's bounded queue. A cell's stamp is its
 * ticket while it is free, and one more while it is full. */
#include "../fault.h"

struct cell {
    _Atomic uint64_t stamp;
    lw_entry entry;
};

struct queue {
    _Atomic uint64_t head, tail;
    size_t size;
    struct cell cells[];
};

static uint64_t stamp_for(uint64_t ticket)
{
    return HAS(NARROW_STAMPS) ? ticket & 0xffffff : ticket;
}

static void *create(size_t most_entries)
{
    size_t size = 2;
    while (size < most_entries)
        size *= 2;
    struct queue *queue = calloc(1, sizeof *queue + size * sizeof(struct cell));
    if (!queue)
        return NULL;
    queue->size = size;
    for (size_t i = 0; i < size; i++)
        atomic_init(&queue->cells[i].stamp, i);
    return queue;
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    for (;;) {
        uint64_t ticket = atomic_load(&queue->tail);
        struct cell *cell = &queue->cells[ticket % queue->size];
        /* Acquire: pairs with the release in pop(). */
        uint64_t stamp = atomic_load_explicit(&cell->stamp, memory_order_acquire);
        if (stamp < ticket)
            return false;
        if (stamp > ticket || !atomic_compare_exchange_strong(&queue->tail, &ticket, ticket + 1))
            continue;
        if (!HAS(EARLY_PUBLISH))
            cell->entry = *entry;
        /* Release: pairs with the acquire in pop(). */
        atomic_store_explicit(&cell->stamp, stamp_for(ticket + 1),
                              RELAXED_BY(RELAXED_PUBLISH, memory_order_release));
        if (HAS(EARLY_PUBLISH))
            cell->entry = *entry;
        return true;
    }
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    for (;;) {
        uint64_t ticket = atomic_load(&queue->head);
        struct cell *cell = &queue->cells[ticket % queue->size];
        uint64_t stamp =
            atomic_load_explicit(&cell->stamp, RELAXED_BY(RELAXED_CONSUME, memory_order_acquire));
        if (stamp <= ticket)
            return HAS(HIDDEN_MEANS_EMPTY) || atomic_load(&queue->tail) == ticket ? LW_POP_EMPTY
                                                                                  : LW_POP_BUSY;
        if (stamp > ticket + 1 ||
            !atomic_compare_exchange_strong(&queue->head, &ticket, ticket + 1))
            continue;
        if (!HAS(EARLY_REUSE))
            *entry = cell->entry;
        atomic_store_explicit(&cell->stamp, stamp_for(ticket + queue->size),
                              RELAXED_BY(RELAXED_REUSE, memory_order_release));
        if (HAS(EARLY_REUSE))
            *entry = cell->entry;
        return LW_POP_ENTRY;
    }
}

static const lw_queue_backend backend = {
    .name = "seeded",
    .summary = "a ring of cells with sequence stamps",
    .progress = HAS(RING_CALLED_LOCK_FREE) ? LW_PROGRESS_LOCK_FREE : LW_PROGRESS_BLOCKING,
    .create = create,
    .destroy = free,
    .push = push,
    .pop = pop};

LW_EXPORT_QUEUE(backend);
