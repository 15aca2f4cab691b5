/* A circular array under a mutex, with a hint that spares an empty pop the lock. */
#include "../fault.h"

#include <pthread.h>

#ifndef COUNTER
#define COUNTER uint64_t
#endif

struct queue {
    pthread_mutex_t lock;
    atomic_bool has_entries;
    size_t size, inside;
    COUNTER head, tail;
    lw_entry entries[];
};

static void *create(size_t most_entries)
{
    struct queue *queue = calloc(1, sizeof *queue + most_entries * sizeof(lw_entry));
    if (queue) {
        pthread_mutex_init(&queue->lock, NULL);
        queue->size = most_entries;
    }
    return queue;
}

static void destroy(void *self)
{
    struct queue *queue = self;
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static lw_entry *place(struct queue *queue, COUNTER ticket)
{
    size_t index = ticket % queue->size;
    return &queue->entries[HAS(NARROW_INDEX) ? index & 0xfffff : index];
}

static size_t push_many(void *self, const lw_entry *entries, size_t count)
{
    struct queue *queue = self;
    pthread_mutex_lock(&queue->lock);
    size_t room = queue->size - queue->inside - (HAS(ONE_SHORT) && queue->size > 1);
    count = count < room ? count : room;
    size_t to_the_end = queue->size - queue->tail % queue->size;
    size_t turn = count > to_the_end && HAS(BATCH_OUT_OF_ORDER) ? to_the_end : 0;
    for (size_t i = 0; i < count; i++) {
        lw_entry *entry = place(queue, queue->tail++);
        *entry = entries[(i + turn) % count];
        if (HAS(STOLEN_BITS))
            entry->word[2] &= UINT64_MAX >> 16;
        if (HAS(RARE_LOSS) && queue->tail % (1 << 20) == 0)
            queue->head++;
        else
            queue->inside++;
    }
    atomic_store(&queue->has_entries, true);
    pthread_mutex_unlock(&queue->lock);
    return count;
}

static bool push(void *self, const lw_entry *entry)
{
    return push_many(self, entry, 1) == 1;
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    if (!atomic_load(&queue->has_entries))
        return LW_POP_EMPTY;
    if (!HAS(CONTENDED_MEANS_EMPTY))
        pthread_mutex_lock(&queue->lock);
    else if (pthread_mutex_trylock(&queue->lock) != 0)
        return LW_POP_EMPTY;
    bool found =
        queue->inside > 0 && !(HAS(ZERO_MEANS_EMPTY) && place(queue, queue->head)->word[0] == 0);
    if (found) {
        *entry = *place(queue, queue->head++);
        queue->inside--;
    } else if (!HAS(STALE_HINT)) {
        atomic_store(&queue->has_entries, false);
    }
    pthread_mutex_unlock(&queue->lock);
    if (!found && HAS(STALE_HINT))
        atomic_store(&queue->has_entries, false);
    return found ? LW_POP_ENTRY : LW_POP_EMPTY;
}

static const lw_queue_backend backend = {.name = "seeded",
                                         .summary = "a circular array under a mutex",
                                         .create = create,
                                         .destroy = destroy,
                                         .push = push,
                                         .pop = pop,
                                         .push_many = push_many};

LW_EXPORT_QUEUE(backend);
