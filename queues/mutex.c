/* The baseline: a circular array under one mutex, with the same backoff as the other queues. */
#include <laneway/backend.h>

#include "backoff.h"

#include <pthread.h>

struct deque {
    /* One cache line, so that taking the lock brings the rest. Written under the lock. */
    pthread_mutex_t lock;
    LW_ATOMIC(uint32_t) count; /* also read without the lock, so that an empty pop takes none */
    uint32_t first;
    uint32_t size;
    uint32_t backoff_ns;

    alignas(LW_CACHE_LINE) lw_entry entries[];
};

static size_t bytes_for(size_t size)
{
    return sizeof(struct deque) + size * sizeof(lw_entry);
}

static void *make(size_t most_entries, uint64_t backoff_ns)
{
    struct deque *deque = lw_pages_alloc(bytes_for(most_entries));
    if (!deque)
        return NULL;
    deque->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    deque->size = (uint32_t)most_entries;
    deque->backoff_ns = (uint32_t)backoff_ns;
    return deque;
}

static const lw_queue_parameter parameters[] = {BACKOFF_PARAMETER(USUAL_BACKOFF_NS), {0}};

static void *deque_create(size_t most_entries)
{
    return make(most_entries, parameters[0].fallback);
}

static void *deque_create_with(const lw_queue_setup *setup)
{
    return make(setup->most_entries, setup->parameters[0]);
}

static void deque_destroy(void *queue)
{
    struct deque *deque = queue;
    pthread_mutex_destroy(&deque->lock);
    lw_pages_free(deque, bytes_for(deque->size));
}

/* The holder will be done long before a sleep and a wake-up would. */
static inline void lock(struct deque *deque)
{
    for (unsigned losses = 0; losses < MOST_WAITS; losses++) {
        if (lw_likely(pthread_mutex_trylock(&deque->lock) == 0))
            return;
        stand_back(deque->backoff_ns, losses);
    }
    pthread_mutex_lock(&deque->lock);
}

static uint32_t wrapped(const struct deque *deque, uint32_t index)
{
    return index < deque->size ? index : index - deque->size;
}

static inline size_t deque_push_many(void *self, const lw_entry *entries, size_t count)
{
    struct deque *deque = self;
    size_t pushed = 0;
    lock(deque);
    uint32_t inside = lw_load(&deque->count, LW_RELAXED);
    while (pushed < count && inside < deque->size)
        deque->entries[wrapped(deque, deque->first + inside++)] = entries[pushed++];
    lw_store(&deque->count, inside, LW_RELAXED);
    pthread_mutex_unlock(&deque->lock);
    return pushed;
}

static bool deque_push(void *self, const lw_entry *entry)
{
    return deque_push_many(self, entry, 1) != 0;
}

static inline size_t deque_pop_many(void *self, lw_entry *entries, size_t count)
{
    struct deque *deque = self;
    /* Relaxed: a push that happened before this pop is in the count, by coherence alone. */
    if (lw_load(&deque->count, LW_RELAXED) == 0)
        return 0;

    size_t popped = 0;
    lock(deque);
    uint32_t inside = lw_load(&deque->count, LW_RELAXED);
    for (; popped < count && inside > 0; inside--) {
        entries[popped++] = deque->entries[deque->first];
        deque->first = wrapped(deque, deque->first + 1);
    }
    lw_store(&deque->count, inside, LW_RELAXED);
    pthread_mutex_unlock(&deque->lock);
    return popped;
}

static lw_pop deque_pop(void *self, lw_entry *entry)
{
    return deque_pop_many(self, entry, 1) ? LW_POP_ENTRY : LW_POP_EMPTY;
}

static const lw_queue_backend mutex_backend = {
    .name = "mutex",
    .summary = "a circular array under a mutex: the baseline",
    .progress = LW_PROGRESS_BLOCKING,
    .create = deque_create,
    .create_with = deque_create_with,
    .parameters = parameters,
    .destroy = deque_destroy,
    .push = deque_push,
    .pop = deque_pop,
    .push_many = deque_push_many,
    .pop_many = deque_pop_many,
};

LW_EXPORT_QUEUE(mutex_backend);
