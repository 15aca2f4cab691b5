/* SCQ, from Ruslan Nikolaev, "A Scalable, Portable, and Memory-Efficient Lock-Free FIFO Queue"
 * (DISC 2019). Entries sit in an array of n, and their indexes travel through two rings of 2n
 * slots: one of the filled places and one of the free. Threads take tickets by fetch-and-add, and a
 * consumer that comes to a slot before its producer spoils the slot, so that nobody waits.
 *
 * The paper assumes sequential consistency, so every access to a ring is seq_cst. We differ in
 * three ways. Zeroed memory is a valid empty ring, and places never used come from a counter. A
 * consumer looks before it takes a ticket, so that polling an empty ring writes nothing. And the
 * threshold allows for more threads than places, which the paper rules out.
 *
 * Unmodelled below: the paper's proof needs one total order. The model cannot show where a weaker
 * ordering would do, since its updates always read the latest value and land in the order run. */
#include <laneway/backend.h>

#include "backoff.h"
#include "sizes.h"

enum {
    MOST_THREADS = 1 << 16, /* inside one ring at once; each may lower the threshold late */
    SLOTS_PER_LINE = LW_CACHE_LINE / sizeof(uint64_t),
    PRODUCER_WAIT_LOOKS = 16 /* before a consumer spoils a slot whose ticket is taken */
};

/* A slot is cycle | unsafe | place. The place is an index plus one, or 0 for none; the unsafe bit
 * has the value size; the cycle is twice the first ticket of the lap. */
struct index_ring {
    /* Fixed. */
    uint64_t size;
    uint64_t lines;
    uint64_t backoff_ns;
    LW_ATOMIC(uint64_t) *slots;

    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) tail;
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) head;
    /* How many more tickets consumers may waste before the ring is known to be empty. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(int64_t) threshold;
};

struct scq {
    /* Fixed. */
    uint64_t places;
    lw_entry *entries;
    /* Written by producers, until every place has been used once. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) used;

    alignas(LW_CACHE_LINE) struct index_ring filled;
    struct index_ring vacant;
};

/* Neighbouring tickets go to different cache lines. */
static inline LW_ATOMIC(uint64_t) *slot_at(const struct index_ring *ring, uint64_t ticket)
{
    uint64_t line = ticket & (ring->lines - 1);
    uint64_t column = (ticket & (ring->size - 1)) >> __builtin_ctzll(ring->lines);
    return &ring->slots[line * SLOTS_PER_LINE + column];
}

static inline uint64_t cycle_for(const struct index_ring *ring, uint64_t ticket)
{
    return (ticket & ~(ring->size - 1)) << 1;
}

static inline uint64_t cycle_in(const struct index_ring *ring, uint64_t slot)
{
    return slot & ~(2 * ring->size - 1);
}

static inline uint64_t place_in(const struct index_ring *ring, uint64_t slot)
{
    return slot & (ring->size - 1);
}

static inline void put(struct index_ring *ring, uint64_t place)
{
    for (unsigned losses = 0;; stand_back(ring->backoff_ns, losses++)) {
        uint64_t ticket = lw_fetch_add(&ring->tail, 1, LW_SEQ_CST);
        uint64_t cycle = cycle_for(ring, ticket);
        LW_ATOMIC(uint64_t) *slot = slot_at(ring, ticket);
        uint64_t seen = lw_load(slot, LW_SEQ_CST);
        /* An unsafe slot will do only if its consumer has yet to come. */
        while (before(cycle_in(ring, seen), cycle) && place_in(ring, seen) == 0 &&
               (!(seen & ring->size) || !before(ticket, lw_load(&ring->head, LW_SEQ_CST)))) {
            if (lw_cas(slot, &seen, cycle | place, LW_SEQ_CST, LW_SEQ_CST)) {
                int64_t threshold = (int64_t)(ring->size + MOST_THREADS + ring->size / 2);
                if (lw_load(&ring->threshold, LW_SEQ_CST) != threshold)
                    lw_store(&ring->threshold, threshold, LW_SEQ_CST);
                return;
            }
        }
    }
}

static inline bool looks_empty(struct index_ring *ring)
{
    if (lw_load(&ring->threshold, LW_SEQ_CST) <= 0)
        return true;
    uint64_t head = lw_load(&ring->head, LW_SEQ_CST);
    return cycle_in(ring, lw_load(slot_at(ring, head), LW_SEQ_CST)) != cycle_for(ring, head) &&
           !before(head, lw_load(&ring->tail, LW_SEQ_CST));
}

/* The place that was put in under this ticket; or 0, and then none ever will be. */
static inline uint64_t redeem(struct index_ring *ring, uint64_t ticket)
{
    uint64_t cycle = cycle_for(ring, ticket);
    LW_ATOMIC(uint64_t) *slot = slot_at(ring, ticket);
    for (int looks = 1;; looks++) {
        uint64_t seen = lw_load(slot, LW_SEQ_CST);
        if (lw_likely(cycle_in(ring, seen) == cycle)) {
            lw_fetch_and(slot, ~(ring->size - 1), LW_SEQ_CST);
            return place_in(ring, seen);
        }
        if (!before(cycle_in(ring, seen), cycle))
            return 0;
        if (looks < PRODUCER_WAIT_LOOKS && before(ticket, lw_load(&ring->tail, LW_SEQ_CST))) {
            lw_pause();
            continue;
        }
        uint64_t spoilt = place_in(ring, seen) ? seen | ring->size : cycle | (seen & ring->size);
        if (lw_cas(slot, &seen, spoilt, LW_SEQ_CST, LW_SEQ_CST))
            return 0;
    }
}

/* Moves tail past the tickets that consumers have spoilt. */
static void catch_up(struct index_ring *ring, uint64_t tail, uint64_t head)
{
    while (before(tail, head) && !lw_cas(&ring->tail, &tail, head, LW_SEQ_CST, LW_SEQ_CST))
        head = lw_load(&ring->head, LW_SEQ_CST);
}

/* The oldest place, or 0 if there is none. */
static inline uint64_t take(struct index_ring *ring)
{
    if (looks_empty(ring))
        return 0;
    for (unsigned losses = 0;; stand_back(ring->backoff_ns, losses++)) {
        uint64_t ticket = lw_fetch_add(&ring->head, 1, LW_SEQ_CST);
        uint64_t place = redeem(ring, ticket);
        if (lw_likely(place))
            return place;
        uint64_t tail = lw_load(&ring->tail, LW_SEQ_CST);
        catch_up(ring, tail, ticket + 1);
        if (lw_fetch_sub(&ring->threshold, 1, LW_SEQ_CST) <= 1 || !before(ticket + 1, tail))
            return 0;
    }
}

static bool scq_push(void *self, const lw_entry *entry)
{
    struct scq *queue = (struct scq *)self;
    uint64_t place = lw_load(&queue->used, LW_RELAXED) + 1;
    if (place <= queue->places)
        place = lw_fetch_add(&queue->used, 1, LW_RELAXED) + 1;
    if (place > queue->places)
        place = take(&queue->vacant);
    if (place == 0)
        return false;
    queue->entries[place - 1] = *entry;
    put(&queue->filled, place);
    return true;
}

static lw_pop scq_pop(void *self, lw_entry *entry)
{
    struct scq *queue = (struct scq *)self;
    uint64_t place = take(&queue->filled);
    if (place == 0)
        return LW_POP_EMPTY;
    *entry = queue->entries[place - 1];
    put(&queue->vacant, place);
    return LW_POP_ENTRY;
}

static size_t bytes_for(uint64_t places)
{
    return sizeof(struct scq) + places * (4 * sizeof(LW_ATOMIC(uint64_t)) + sizeof(lw_entry));
}

static void start_ring(struct index_ring *ring, LW_ATOMIC(uint64_t) *slots, uint64_t size)
{
    ring->size = size;
    ring->lines = size < SLOTS_PER_LINE ? 1 : size / SLOTS_PER_LINE;
    ring->slots = slots;
    lw_store(&ring->head, size, LW_RELAXED);
    lw_store(&ring->tail, size, LW_RELAXED);
}

static void *make(size_t most_entries, uint64_t backoff_ns)
{
    uint64_t places = power_of_two(most_entries);
    struct scq *queue = (struct scq *)lw_pages_alloc(bytes_for(places));
    if (!queue)
        return NULL;
    LW_ATOMIC(uint64_t) *slots = (LW_ATOMIC(uint64_t) *)(queue + 1);
    start_ring(&queue->filled, slots, 2 * places);
    start_ring(&queue->vacant, slots + 2 * places, 2 * places);
    queue->filled.backoff_ns = queue->vacant.backoff_ns = backoff_ns;
    queue->places = places;
    queue->entries = (lw_entry *)(slots + 4 * places);
    return queue;
}

static const lw_queue_parameter parameters[] = {BACKOFF_PARAMETER(0), {0}};

static void *scq_create(size_t most_entries)
{
    return make(most_entries, parameters[0].fallback);
}

static void *scq_create_with(const lw_queue_setup *setup)
{
    return make(setup->most_entries, setup->parameters[0]);
}

static void scq_destroy(void *queue)
{
    lw_pages_free(queue, bytes_for(((struct scq *)queue)->places));
}

static const lw_queue_backend scq_backend = {
    .name = "scq",
    .summary = "Nikolaev's scalable circular queue",
    .progress = LW_PROGRESS_LOCK_FREE,
    .create = scq_create,
    .create_with = scq_create_with,
    .parameters = parameters,
    .destroy = scq_destroy,
    .push = scq_push,
    .pop = scq_pop,
};

LW_EXPORT_QUEUE(scq_backend);
