/* A ring for each producer, for machines with many cores. Each producer's entries come out in
 * order, and there is no order among producers, so they share no cache line and a push takes no
 * locked instruction.
 *
 * A shard has one producer, which fills cells and then moves tail. A consumer copies entries and
 * then moves head by compare-and-set, and throws the copy away if it loses, so nobody holds a cell
 * and a frozen thread stops no other.
 *
 * Consumers visit the shards in rotation, and take from each up to a turn of what it held when they
 * came. Between visits a thread that also pushes takes a turn from its own shard, which is in its
 * cache. A pop answers empty only after it has looked at every shard. */
#include <laneway/backend.h>

#include "backoff.h"
#include "payload.h"
#include "records.h"
#include "sizes.h"

/* A consumer read each line last, and the producer's stores would queue up behind the miss. */
enum { PREFETCH_WORDS = 24 };

struct shard {
    /* Fixed once it is in the list. */
    struct shard *next;
    /* Written by its producer. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) tail;
    /* Written by consumers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head;

    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) words[];
};

struct sharded {
    /* Fixed. */
    uint64_t size, turn, backoff_ns;
    size_t shard_bytes;
    /* Written when a thread first pushes, or attaches. */
    LW_ATOMIC(struct shard *) shards;
    struct records records;
};

/* Only its thread touches the second line. */
struct handle {
    struct record record;
    alignas(LW_CACHE_LINE) struct sharded *queue;
    uint64_t mask;

    struct shard *own;    /* NULL until its first push */
    uint64_t tail, limit; /* limit is own's head + size, when last read */
    uint64_t own_turn;    /* how many more it may pop from own before the next visit */

    struct shard *visiting, *last_visited; /* visiting is NULL between visits */
    uint64_t visit_end;
};

/* Pushing */

/* Makes the shard if there is none. A shard is as large as the queue, which one producer may fill.
 */
static __attribute__((noinline)) uint64_t find_room(struct handle *handle)
{
    struct sharded *queue = handle->queue;
    if (!handle->own) {
        struct shard *shard = lw_pages_alloc(queue->shard_bytes);
        if (!shard)
            return 0;
        struct shard *first = lw_load(&queue->shards, LW_RELAXED);
        /* Release: pairs with the acquire in start_visit(). */
        do
            shard->next = first;
        while (!lw_cas(&queue->shards, &first, shard, LW_RELEASE, LW_RELAXED));
        handle->own = shard;
    }
    /* Acquire: pairs with the release in try_take(), so the last lap was copied out before we
     * overwrite it. Unmodelled: no load in the model reads a store that has yet to run. */
    handle->limit = lw_load(&handle->own->head, LW_ACQUIRE) + queue->size;
    return handle->limit - handle->tail;
}

FOR_EACH_WIDTH size_t push_items(void *self, const payload_word *items, size_t count, size_t width)
{
    struct handle *handle = self;
    if (lw_unlikely(handle->limit - handle->tail < count)) {
        uint64_t room = find_room(handle);
        if (room == 0)
            return 0;
        count = count > 1 && count > room ? room : count;
    }
    struct shard *shard = handle->own;
    uint64_t tail = handle->tail;
    uint64_t mask = handle->mask;
    for (size_t i = 0; i < count; i++) {
        LW_ATOMIC(uint64_t) *cell = &shard->words[((tail + i) & mask) * width];
        lw_prefetch_to_write(cell + PREFETCH_WORDS);
#pragma GCC unroll 3
        for (size_t word = 0; word < width; word++)
            lw_store(&cell[word], items[i * width + word], LW_RELAXED);
    }
    handle->tail = tail + count;
    /* Release: pairs with the acquire in start_visit(). */
    lw_store(&shard->tail, tail + count, LW_RELEASE);
    return count;
}

/* Popping */

enum attempt { TAKEN, NOTHING, LOST };

/* Takes up to *count of the shard's entries before end, all of which this thread has seen pushed.
 */
FOR_EACH_WIDTH enum attempt try_take(struct shard *shard, uint64_t mask, uint64_t end,
                                     payload_word *items, size_t *count, size_t width)
{
    uint64_t head = lw_load(&shard->head, LW_RELAXED);
    if (!before(head, end))
        return NOTHING;
    size_t taken = *count > 1 && *count > end - head ? end - head : *count;
    for (size_t i = 0; i < taken; i++) {
        LW_ATOMIC(uint64_t) *cell = &shard->words[((head + i) & mask) * width];
#pragma GCC unroll 3
        for (size_t word = 0; word < width; word++)
            items[i * width + word] = lw_load(&cell[word], LW_RELAXED);
    }
    /* Release: pairs with the acquire in find_room(). Unmodelled: as there. */
    if (lw_unlikely(!lw_cas(&shard->head, &head, head + taken, LW_RELEASE, LW_RELAXED)))
        return LOST;
    *count = taken;
    return TAKEN;
}

/* Finds the next shard that holds anything. False if none does. */
static inline __attribute__((always_inline)) bool start_visit(struct handle *handle)
{
    struct shard *first = lw_load(&handle->queue->shards, LW_ACQUIRE);
    if (!first)
        return false;
    struct shard *last = handle->last_visited ? handle->last_visited : first;
    for (struct shard *shard = last;;) {
        shard = shard->next ? shard->next : first;
        uint64_t tail = lw_load(&shard->tail, LW_ACQUIRE);
        uint64_t head = lw_load(&shard->head, LW_RELAXED);
        if (before(head, tail)) {
            uint64_t turn = handle->queue->turn;
            handle->visiting = handle->last_visited = shard;
            handle->visit_end = tail - head > turn ? head + turn : tail;
            handle->own_turn = handle->own ? turn : 0;
            return true;
        }
        if (shard == last)
            return false;
    }
}

/* One attempt on the shard that is being visited, or else on the thread's own. */
FOR_EACH_WIDTH enum attempt try_turn(struct handle *handle, payload_word *items, size_t *count,
                                     size_t width)
{
    if (handle->visiting) {
        enum attempt attempt =
            try_take(handle->visiting, handle->mask, handle->visit_end, items, count, width);
        if (lw_likely(attempt == TAKEN))
            return TAKEN;
        handle->visiting = NULL;
        if (attempt == LOST)
            return LOST;
    }
    if (!handle->own_turn)
        return NOTHING;
    handle->own_turn--;
    return try_take(handle->own, handle->mask, handle->tail, items, count, width);
}

/* A loser moves on to another shard, and waits only if there is no other for a second time. */
FOR_EACH_WIDTH lw_pop pop_elsewhere(struct handle *handle, payload_word *items, size_t *count,
                                    size_t width, enum attempt attempt)
{
    for (unsigned losses = 0; attempt != TAKEN; attempt = try_turn(handle, items, count, width)) {
        const struct shard *contended = attempt == LOST ? handle->last_visited : NULL;
        if (!start_visit(handle))
            return LW_POP_EMPTY;
        if (handle->visiting == contended && losses++ > 0)
            stand_back(handle->queue->backoff_ns, losses - 2);
    }
    return LW_POP_ENTRY;
}

FOR_EACH_WIDTH lw_pop pop_items(void *self, payload_word *items, size_t *count, size_t width)
{
    return pop_elsewhere(self, items, count, width, try_turn(self, items, count, width));
}

static __attribute__((noinline)) lw_pop pop_one_elsewhere(struct handle *handle, payload_word *item,
                                                          size_t width, enum attempt attempt)
{
    return pop_elsewhere(handle, item, &(size_t){1}, width, attempt);
}

/* pop_items(), with no call that its usual turns must come back from. */
FOR_EACH_WIDTH lw_pop pop_one(struct handle *handle, payload_word *item, size_t width)
{
    enum attempt attempt = try_turn(handle, item, &(size_t){1}, width);
    if (lw_likely(attempt == TAKEN))
        return LW_POP_ENTRY;
    if (attempt == NOTHING && !start_visit(handle))
        return LW_POP_EMPTY;
    if (attempt == NOTHING && (attempt = try_turn(handle, item, &(size_t){1}, width)) == TAKEN)
        return LW_POP_ENTRY;
    return pop_one_elsewhere(handle, item, width, attempt);
}

DEFINE_PAYLOAD_FUNCTIONS(PUSH_AS_BATCH, pop_one, push_items, pop_items)

/* Life cycle */

enum { BACKOFF, TURN };

static const lw_queue_parameter parameters[] = {
    [BACKOFF] = BACKOFF_PARAMETER(USUAL_BACKOFF_NS),
    [TURN] = {.name = "turn",
              .summary = "the most entries that a consumer takes from one shard before the next",
              .fallback = 256,
              .least = 1,
              .most = 1 << 28},
    {0}};

static void *sharded_create(const lw_queue_setup *setup)
{
    struct sharded *queue = lw_lines_alloc(sizeof *queue);
    if (!queue)
        return NULL;
    queue->size = power_of_two(setup->most_entries);
    queue->turn = setup->parameters[TURN];
    queue->backoff_ns = setup->parameters[BACKOFF];
    queue->shard_bytes =
        sizeof(struct shard) + (queue->size * width_for(setup) + PREFETCH_WORDS) * sizeof(uint64_t);
    return queue;
}

static void sharded_destroy(void *self)
{
    struct sharded *queue = self;
    for (struct shard *shard = lw_load(&queue->shards, LW_RELAXED), *next; shard; shard = next) {
        next = shard->next;
        lw_pages_free(shard, queue->shard_bytes);
    }
    free_records(&queue->records);
    free(queue);
}

/* A detached handle's shard keeps its entries, and goes with the record to the next thread. */
static void *sharded_attach(void *self)
{
    struct sharded *queue = self;
    struct handle *handle = reuse_record(&queue->records);
    if (!handle && (handle = lw_lines_alloc(sizeof *handle))) {
        handle->queue = queue;
        handle->mask = queue->size - 1;
        add_record(&queue->records, &handle->record);
    }
    return handle;
}

static const lw_queue_backend sharded_backend = {
    .name = "sharded",
    .summary = "a ring for each producer, with no order among them",
    .progress = LW_PROGRESS_LOCK_FREE,
    .order = LW_ORDER_PER_PRODUCER,
    .create_with = sharded_create,
    .destroy = sharded_destroy,
    .attach = sharded_attach,
    .detach = detach_record,
    .parameters = parameters,
    PAYLOAD_FUNCTIONS,
};

LW_EXPORT_QUEUE(sharded_backend);
