/* Dmitry Vyukov's bounded MPMC queue: a ring in which each cell says whose turn it is.
 *
 * A thread wins a ticket by compare-and-set, then has the ticket's cell to itself until it passes
 * the turn on. One that stops in between holds up everybody who comes to that cell.
 *
 * The turn here counts from the start of the lap, not from the cell's own ticket, so that zeroed
 * cells are ready for the first lap. */
#include <laneway/backend.h>

#include "backoff.h"
#include "sizes.h"

/* A consumer wrote each cell last, so a producer asks for it ahead of time. */
enum { PREFETCH_CELLS = 8 };

struct cell {
    LW_ATOMIC(uint64_t) turn; /* a lap's first ticket for its producer; one more for its consumer */
    lw_entry entry;
};

struct vyukov {
    /* Fixed. */
    uint64_t size, backoff_ns;
    struct cell *cells;
    /* Written by producers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) tail;
    /* Written by consumers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head;
};

/* An attempt has no loop or call, so that the usual one saves no registers. */
enum { LOST_RACE = -1 };

/* True, false or LOST_RACE. */
static inline int try_push(struct vyukov *queue, const lw_entry *entry)
{
    uint64_t ticket = lw_load(&queue->tail, LW_RELAXED);
    uint64_t lap = ticket & ~(queue->size - 1);
    struct cell *cell = &queue->cells[ticket - lap];
    /* Acquire: pairs with the release in try_pop(), so the last entry has been copied out. */
    int64_t ahead = (int64_t)(lw_load(&cell->turn, LW_ACQUIRE) - lap);
    if (ahead < 0)
        return false;
    if (ahead > 0 || !lw_cas(&queue->tail, &ticket, ticket + 1, LW_RELAXED, LW_RELAXED))
        return LOST_RACE;
    lw_prefetch_to_write(&queue->cells[(ticket + PREFETCH_CELLS) & (queue->size - 1)]);
    cell->entry = *entry;
    /* Release: pairs with the acquire in try_pop(). */
    lw_store(&cell->turn, lap + 1, LW_RELEASE);
    return true;
}

/* An lw_pop, or LOST_RACE. */
static inline int try_pop(struct vyukov *queue, lw_entry *entry)
{
    uint64_t ticket = lw_load(&queue->head, LW_RELAXED);
    uint64_t lap = ticket & ~(queue->size - 1);
    struct cell *cell = &queue->cells[ticket - lap];
    /* Acquire: pairs with the release in try_push(). */
    int64_t ahead = (int64_t)(lw_load(&cell->turn, LW_ACQUIRE) - (lap + 1));
    /* The original answers "empty" here, even with finished pushes behind a slow one. */
    if (ahead < 0)
        return lw_load(&queue->tail, LW_RELAXED) == ticket ? LW_POP_EMPTY : LW_POP_BUSY;
    if (ahead > 0 || !lw_cas(&queue->head, &ticket, ticket + 1, LW_RELAXED, LW_RELAXED))
        return LOST_RACE;
    *entry = cell->entry;
    /* Release: pairs with the acquire in try_push(). */
    lw_store(&cell->turn, lap + queue->size, LW_RELEASE);
    return LW_POP_ENTRY;
}

static __attribute__((noinline)) bool push_again(struct vyukov *queue, const lw_entry *entry)
{
    int answer = LOST_RACE;
    for (unsigned losses = 0; answer == LOST_RACE; losses++) {
        stand_back(queue->backoff_ns, losses);
        answer = try_push(queue, entry);
    }
    return answer;
}

static __attribute__((noinline)) lw_pop pop_again(struct vyukov *queue, lw_entry *entry)
{
    int answer = LOST_RACE;
    for (unsigned losses = 0; answer == LOST_RACE; losses++) {
        stand_back(queue->backoff_ns, losses);
        answer = try_pop(queue, entry);
    }
    return (lw_pop)answer;
}

static bool vyukov_push(void *self, const lw_entry *entry)
{
    int answer = try_push((struct vyukov *)self, entry);
    return lw_unlikely(answer == LOST_RACE) ? push_again((struct vyukov *)self, entry) : answer;
}

static lw_pop vyukov_pop(void *self, lw_entry *entry)
{
    int answer = try_pop((struct vyukov *)self, entry);
    return lw_unlikely(answer == LOST_RACE) ? pop_again((struct vyukov *)self, entry)
                                            : (lw_pop)answer;
}

static size_t bytes_for(uint64_t size)
{
    return sizeof(struct vyukov) + size * sizeof(struct cell);
}

static void *make(size_t most_entries, uint64_t backoff_ns)
{
    uint64_t size = power_of_two(most_entries < 2 ? 2 : most_entries);
    struct vyukov *queue = (struct vyukov *)lw_pages_alloc(bytes_for(size));
    if (!queue)
        return NULL;
    queue->size = size;
    queue->backoff_ns = backoff_ns;
    queue->cells = (struct cell *)(queue + 1);
    return queue;
}

static const lw_queue_parameter parameters[] = {BACKOFF_PARAMETER(USUAL_BACKOFF_NS), {0}};

static void *vyukov_create(size_t most_entries)
{
    return make(most_entries, parameters[0].fallback);
}

static void *vyukov_create_with(const lw_queue_setup *setup)
{
    return make(setup->most_entries, setup->parameters[0]);
}

static void vyukov_destroy(void *queue)
{
    lw_pages_free(queue, bytes_for(((struct vyukov *)queue)->size));
}

static const lw_queue_backend vyukov_backend = {
    .name = "vyukov",
    .summary = "Vyukov's ring of sequence-numbered cells",
    .progress = LW_PROGRESS_BLOCKING,
    .create = vyukov_create,
    .create_with = vyukov_create_with,
    .parameters = parameters,
    .destroy = vyukov_destroy,
    .push = vyukov_push,
    .pop = vyukov_pop,
};

LW_EXPORT_QUEUE(vyukov_backend);
