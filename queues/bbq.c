/* BBQ, from Jiawei Wang and others, "BBQ: A Block-based Bounded Queue for Exchanging Data and
 * Profiling" (USENIX ATC 2022), in its retry-new mode and for many producers and consumers.
 *
 * The ring is cut into blocks, each with four cursors, so producers and consumers share no line
 * while they are in different blocks. A producer allocates places by fetch-and-add, fills them and
 * counts them as committed. Consumers reserve places only when all that are allocated in the block
 * are committed, so a stalled producer makes them busy; and a block is reused only when all of it
 * is consumed, so a stalled consumer stops the producers a lap later.
 *
 * We differ in two ways. A call may take several places. And a pop answers busy, not empty, when
 * producers have gone on past a block that has a push half done. */
#include <laneway/backend.h>

#include "backoff.h"
#include "payload.h"
#include "sizes.h"

/* A cursor is lap | offset, and may wrap. A head counts blocks, and so names a block and a lap. */
#define LAP (UINT64_C(1) << 32)

/* Each producer may overshoot a block's end by a batch, which must not carry into the lap. */
enum { LONGEST_BATCH = 1024 };

struct block {
    /* Written by producers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) allocated;
    LW_ATOMIC(uint64_t) committed;
    /* Written by consumers. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) reserved;
    LW_ATOMIC(uint64_t) consumed;
};

struct bbq {
    /* Fixed. */
    uint64_t block_count, block_size, backoff_ns;
    size_t bytes;
    uint64_t *words;

    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) producers_head;
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) consumers_head;
    struct block blocks[];
};

static inline uint64_t offset_of(uint64_t cursor)
{
    return cursor % LAP;
}

static inline uint64_t index_of(const struct bbq *queue, uint64_t head)
{
    return head & (queue->block_count - 1);
}

/* The cursor at the start of the head's block. */
static inline uint64_t start_of(const struct bbq *queue, uint64_t head)
{
    return (head >> __builtin_ctzll(queue->block_count)) * LAP;
}

static inline uint64_t *words_at(const struct bbq *queue, uint64_t head, uint64_t cursor,
                                 size_t width)
{
    return &queue->words[(index_of(queue, head) * queue->block_size + offset_of(cursor)) * width];
}

/* The paper's atomic maximum. Whoever sees the value also sees what was raised before it: the
 * release pairs with every acquire of a head or a cursor, those here included. Unmodelled: an
 * update in the model always reads the latest value, so it cannot overtake a raise. */
static void raise_to(LW_ATOMIC(uint64_t) *word, uint64_t value)
{
    uint64_t seen = lw_load(word, LW_ACQUIRE);
    while (before(seen, value) && !lw_cas(word, &seen, value, LW_ACQ_REL, LW_ACQUIRE))
        continue;
}

/* False if the next block is still in use. */
static __attribute__((noinline)) bool advance_producers(struct bbq *queue, uint64_t head)
{
    struct block *next = &queue->blocks[index_of(queue, head + 1)];
    uint64_t start = start_of(queue, head + 1);
    /* Acquire: pairs with the release in pop_items(), so the last lap has been copied out. */
    if (before(lw_load(&next->consumed, LW_ACQUIRE), start - LAP + queue->block_size))
        return false;
    raise_to(&next->committed, start);
    raise_to(&next->allocated, start);
    raise_to(&queue->producers_head, head + 1);
    return true;
}

FOR_EACH_WIDTH size_t push_items(void *self, const payload_word *items, size_t count, size_t width)
{
    struct bbq *queue = self;
    count = count < LONGEST_BATCH ? count : (size_t)LONGEST_BATCH;
    for (;;) {
        uint64_t head = lw_load(&queue->producers_head, LW_ACQUIRE);
        struct block *block = &queue->blocks[index_of(queue, head)];
        lw_prefetch_to_write(&block->allocated);
        uint64_t cursor = lw_load(&block->allocated, LW_RELAXED);
        /* Acquire: pairs with raise_to(). Unmodelled: as there. */
        if (lw_likely(offset_of(cursor) < queue->block_size))
            cursor = lw_fetch_add(&block->allocated, count, LW_ACQUIRE);
        if (lw_unlikely(offset_of(cursor) >= queue->block_size)) {
            if (!advance_producers(queue, head))
                return 0;
            continue;
        }
        /* We slept through a lap. Consumers must be able to tell that this block is in use. */
        uint64_t laps = (cursor - start_of(queue, head)) / LAP;
        if (lw_unlikely(laps))
            raise_to(&queue->producers_head, head + laps * queue->block_count);

        if (count > 1 && count > queue->block_size - offset_of(cursor))
            count = queue->block_size - offset_of(cursor);
        uint64_t *words = words_at(queue, head, cursor, width);
        for (size_t i = 0; i < count * width; i++)
            words[i] = items[i];
        /* Release: pairs with the acquire in pop_items(). */
        lw_fetch_add(&block->committed, count, LW_RELEASE);
        return count;
    }
}

/* False if the producers have yet to enter the next block. */
static __attribute__((noinline)) bool advance_consumers(struct bbq *queue, uint64_t head)
{
    struct block *next = &queue->blocks[index_of(queue, head + 1)];
    uint64_t start = start_of(queue, head + 1);
    /* Acquire: pairs with raise_to(). Unmodelled: as there. */
    if (before(lw_load(&next->committed, LW_ACQUIRE), start))
        return false;
    raise_to(&next->consumed, start);
    raise_to(&next->reserved, start);
    raise_to(&queue->consumers_head, head + 1);
    return true;
}

FOR_EACH_WIDTH lw_pop pop_items(void *self, payload_word *items, size_t *count, size_t width)
{
    struct bbq *queue = self;
    for (unsigned losses = 0;;) {
        uint64_t head = lw_load(&queue->consumers_head, LW_ACQUIRE);
        struct block *block = &queue->blocks[index_of(queue, head)];
        uint64_t cursor = lw_load(&block->reserved, LW_ACQUIRE);
        if (lw_unlikely(offset_of(cursor) == queue->block_size)) {
            if (!advance_consumers(queue, head))
                return LW_POP_EMPTY;
            continue;
        }
        uint64_t committed = lw_load(&block->committed, LW_ACQUIRE);
        if (committed == cursor)
            return before(head, lw_load(&queue->producers_head, LW_RELAXED)) ? LW_POP_BUSY
                                                                             : LW_POP_EMPTY;
        uint64_t ready = committed - cursor;
        if (lw_unlikely(ready > queue->block_size - offset_of(cursor)))
            continue; /* the block has been reused since we read its cursor */
        if (offset_of(committed) != queue->block_size &&
            lw_load(&block->allocated, LW_RELAXED) != committed)
            return LW_POP_BUSY;

        size_t taken = *count > 1 && *count > ready ? ready : *count;
        /* Release: pairs with the load above, so that nobody sees committed behind reserved. */
        if (lw_unlikely(
                !lw_cas(&block->reserved, &cursor, cursor + taken, LW_RELEASE, LW_RELAXED))) {
            stand_back(queue->backoff_ns, losses++);
            continue;
        }
        const uint64_t *words = words_at(queue, head, cursor, width);
        for (size_t i = 0; i < taken * width; i++)
            items[i] = words[i];
        /* Release: pairs with the acquire in advance_producers(). */
        lw_fetch_add(&block->consumed, taken, LW_RELEASE);
        *count = taken;
        return LW_POP_ENTRY;
    }
}

DEFINE_PAYLOAD_FUNCTIONS(PUSH_AS_BATCH, POP_AS_BATCH, push_items, pop_items)

enum { BACKOFF, BLOCKS };

static const lw_queue_parameter parameters[] = {
    [BACKOFF] = BACKOFF_PARAMETER(USUAL_BACKOFF_NS),
    [BLOCKS] = {.name = "blocks",
                .summary = "how many blocks, rounded up to a power of two",
                .fallback = 8,
                .least = 2,
                .most = 1 << 16},
    {0}};

static void *bbq_create(const lw_queue_setup *setup)
{
    uint64_t block_count = 2 * power_of_two((setup->parameters[BLOCKS] + 1) / 2);
    /* The block that the consumers are in may be nearly empty, and is no use to the producers. */
    uint64_t block_size = (setup->most_entries + block_count - 2) / (block_count - 1);
    size_t bytes =
        sizeof(struct bbq) +
        block_count * (sizeof(struct block) + block_size * width_for(setup) * sizeof(uint64_t));
    struct bbq *queue = lw_pages_alloc(bytes);
    if (!queue)
        return NULL;
    queue->block_count = block_count;
    queue->block_size = block_size;
    queue->backoff_ns = setup->parameters[BACKOFF];
    queue->bytes = bytes;
    queue->words = (uint64_t *)&queue->blocks[block_count];
    /* The first block is open, and the others were used up a lap ago. */
    for (uint64_t i = 1; i < block_count; i++) {
        lw_store(&queue->blocks[i].allocated, block_size - LAP, LW_RELAXED);
        lw_store(&queue->blocks[i].committed, block_size - LAP, LW_RELAXED);
        lw_store(&queue->blocks[i].reserved, block_size - LAP, LW_RELAXED);
        lw_store(&queue->blocks[i].consumed, block_size - LAP, LW_RELAXED);
    }
    return queue;
}

static void bbq_destroy(void *queue)
{
    lw_pages_free(queue, ((struct bbq *)queue)->bytes);
}

static const lw_queue_backend bbq_backend = {
    .name = "bbq",
    .summary = "Wang and others' block-based bounded queue",
    .progress = LW_PROGRESS_BLOCKING,
    .create_with = bbq_create,
    .destroy = bbq_destroy,
    .parameters = parameters,
    PAYLOAD_FUNCTIONS,
};

LW_EXPORT_QUEUE(bbq_backend);
