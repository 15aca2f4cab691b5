/* Lamport's ring for one producer and one consumer, in any spelling of atomics. Its orderings and
 * what it declares can be set from outside. */
#include <laneway/backend.h>

#include <stdlib.h>

#if defined(BUILTINS)
#define WORD size_t
#define LOAD(object, order) __atomic_load_n(object, __ATOMIC_##order)
#define STORE(object, value, order) __atomic_store_n(object, value, __ATOMIC_##order)
#elif defined(OWN_HEADER)
#define WORD LW_ATOMIC(size_t)
#define LOAD(object, order) lw_load(object, LW_##order)
#define STORE(object, value, order) lw_store(object, value, LW_##order)
#else
#include <stdatomic.h>
#define WORD atomic_size_t
#define LOAD(object, order) atomic_load_explicit(object, (memory_order)__ATOMIC_##order)
#define STORE(object, value, order)                                                                \
    atomic_store_explicit(object, value, (memory_order)__ATOMIC_##order)
#endif
#define STORE_AS(object, value, order) STORE(object, value, order)

#ifndef PUBLISH
#define PUBLISH RELEASE
#endif
#ifndef ROLES
#define ROLES LW_ROLES_SPSC
#endif
#ifndef IN_PUSH
#define IN_PUSH (void)0
#endif

enum { LARGEST = 3 };

struct queue {
    WORD head, tail;
    lw_entry entries[LARGEST];
};

static void *create(size_t most_entries)
{
    return most_entries > LARGEST ? NULL : calloc(1, sizeof(struct queue));
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    size_t tail = LOAD(&queue->tail, SEQ_CST);
    if (tail - LOAD(&queue->head, ACQUIRE) == LARGEST)
        return false;
    IN_PUSH;
    queue->entries[tail % LARGEST] = *entry;
    STORE_AS(&queue->tail, tail + 1, PUBLISH);
    return true;
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    size_t head = LOAD(&queue->head, RELAXED);
    if (head == LOAD(&queue->tail, ACQUIRE))
        return LW_POP_EMPTY;
    *entry = queue->entries[head % LARGEST];
    STORE(&queue->head, head + 1, RELEASE);
    return LW_POP_ENTRY;
}

static const lw_queue_backend backend = {.name = "single",
                                         .summary = "a ring for two threads",
                                         .progress = LW_PROGRESS_LOCK_FREE,
                                         .create = create,
                                         .destroy = free,
                                         .push = push,
                                         .pop = pop,
                                         .roles = ROLES,
                                         .largest_size = LARGEST};

LW_EXPORT_QUEUE(backend);
