/* CC-Queue, from Panagiota Fatourou and Nikolaos Kallimanis, "Revisiting the Combining
 * Synchronization Technique" (PPoPP 2012): a two-lock queue with CC-Synch in place of each lock.
 *
 * A thread swaps a blank request into a side's list, and writes its own in the one that comes out.
 * Whoever is first in the list is the combiner, and serves those behind it while the queue's lines
 * are in its cache. A stalled combiner, or a thread that has yet to link its request, stops the
 * rest.
 *
 * We differ in two ways. The entries are in an array and not in allocated nodes. And a consumer
 * whose last pop found nothing looks before it joins the list, so that polling writes nothing. */
#include <laneway/backend.h>

#include "records.h"
#include "sizes.h"

enum { EAGER_LOOKS = 64 }; /* before a waiter considers that the combiner may not be running */

/* A consumer read each cell last, so the combiner asks for it ahead of time. */
enum { PREFETCH_CELLS = 8 };

enum verdict { COMBINE, WAIT, SUCCEEDED, FAILED };

/* Requests change hands, so all of them last as long as the queue. */
struct request {
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct request *) next; /* NULL while it is blank */
    LW_ATOMIC(uint32_t) verdict;
    lw_entry entry;
};

struct side {
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct request *) blank;
    /* Written by the side's combiner. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) ticket;
    uint64_t limit; /* of the producers' tickets, when the consumers' was last read */
    uint64_t passes;
    struct request first_blank;
};

struct cell {
    LW_ATOMIC(uint64_t) end; /* the ticket after that of the last entry written here */
    lw_entry entry;
};

struct cc {
    /* Fixed. */
    uint64_t size, most_served;
    struct records records;

    struct side pushes, pops;
    struct cell cells[];
};

struct handle {
    struct record record;
    struct cc *queue;
    struct request *for_push, *for_pop;
    bool found_empty;
    struct request requests[2];
};

static inline bool serve_push(struct cc *queue, struct request *request)
{
    struct side *side = &queue->pushes;
    uint64_t ticket = lw_load(&side->ticket, LW_RELAXED);
    if (lw_unlikely(ticket == side->limit)) {
        /* Acquire: pairs with the release in serve_pop(), so the last lap has been copied out. */
        side->limit = lw_load(&queue->pops.ticket, LW_ACQUIRE) + queue->size;
        if (ticket == side->limit)
            return false;
    }
    struct cell *cell = &queue->cells[ticket & (queue->size - 1)];
    lw_prefetch_to_write(&queue->cells[(ticket + PREFETCH_CELLS) & (queue->size - 1)]);
    cell->entry = request->entry;
    /* Release: pairs with the acquire in is_filled(). */
    lw_store(&cell->end, ticket + 1, LW_RELEASE);
    lw_store(&side->ticket, ticket + 1, LW_RELAXED);
    return true;
}

static inline bool is_filled(struct cc *queue, uint64_t ticket)
{
    return before(ticket, lw_load(&queue->cells[ticket & (queue->size - 1)].end, LW_ACQUIRE));
}

static inline bool serve_pop(struct cc *queue, struct request *request)
{
    uint64_t ticket = lw_load(&queue->pops.ticket, LW_RELAXED);
    if (!is_filled(queue, ticket))
        return false;
    request->entry = queue->cells[ticket & (queue->size - 1)].entry;
    /* Release: pairs with the acquire in serve_push(). */
    lw_store(&queue->pops.ticket, ticket + 1, LW_RELEASE);
    return true;
}

static inline enum verdict await_verdict(struct request *request)
{
    unsigned attempts = 0;
    for (unsigned looks = 0;; looks++) {
        /* Acquire: pairs with the releases in combine(). */
        uint32_t verdict = lw_load(&request->verdict, LW_ACQUIRE);
        if (verdict != WAIT)
            return (enum verdict)verdict;
        if (looks < EAGER_LOOKS)
            lw_pause();
        else
            lw_back_off(&attempts);
    }
}

/* Has serve called on this thread's request, by whichever thread. Afterwards *own is that request.
 */
static inline __attribute__((always_inline)) bool
combine(struct cc *queue, struct side *side, struct request **own, const lw_entry *entry,
        bool (*serve)(struct cc *, struct request *))
{
    struct request *blank = *own;
    lw_store(&blank->next, NULL, LW_RELAXED);
    lw_store(&blank->verdict, WAIT, LW_RELAXED);
    /* Both ways: pairs with itself, to hand the blank over. */
    struct request *request = lw_exchange(&side->blank, blank, LW_ACQ_REL);
    *own = request;
    if (entry)
        request->entry = *entry;
    /* Release: pairs with the acquire below. */
    lw_store(&request->next, blank, LW_RELEASE);
    enum verdict verdict = await_verdict(request);
    if (verdict != COMBINE)
        return verdict == SUCCEEDED;

    bool succeeded = serve(queue, request);
    request = blank;
    for (uint64_t served = 1; served < queue->most_served; served++) {
        struct request *next = lw_load(&request->next, LW_ACQUIRE);
        if (!next)
            break;
        /* Release, here and below: pairs with await_verdict(). */
        lw_store(&request->verdict, serve(queue, request) ? SUCCEEDED : FAILED, LW_RELEASE);
        request = next;
    }
    side->passes++;
    lw_store(&request->verdict, COMBINE, LW_RELEASE);
    return succeeded;
}

static bool cc_push(void *self, const lw_entry *entry)
{
    struct handle *handle = self;
    return combine(handle->queue, &handle->queue->pushes, &handle->for_push, entry, serve_push);
}

static lw_pop cc_pop(void *self, lw_entry *entry)
{
    struct handle *handle = self;
    struct cc *queue = handle->queue;
    if (handle->found_empty && !is_filled(queue, lw_load(&queue->pops.ticket, LW_RELAXED)))
        return LW_POP_EMPTY;
    handle->found_empty = !combine(queue, &queue->pops, &handle->for_pop, NULL, serve_pop);
    if (handle->found_empty)
        return LW_POP_EMPTY;
    *entry = handle->for_pop->entry;
    return LW_POP_ENTRY;
}

static size_t bytes_for(uint64_t size)
{
    return sizeof(struct cc) + size * sizeof(struct cell);
}

static const lw_queue_parameter parameters[] = {
    {.name = "combine",
     .summary = "the most requests that one combiner serves; 0 is ten for each thread",
     .most = 1 << 20},
    {0}};

static void *cc_create(const lw_queue_setup *setup)
{
    uint64_t size = power_of_two(setup->most_entries);
    struct cc *queue = lw_pages_alloc(bytes_for(size));
    if (!queue)
        return NULL;
    queue->size = size;
    queue->most_served =
        setup->parameters[0] ? setup->parameters[0] : UINT64_C(10) * setup->threads;
    lw_store(&queue->pushes.blank, &queue->pushes.first_blank, LW_RELAXED);
    lw_store(&queue->pops.blank, &queue->pops.first_blank, LW_RELAXED);
    return queue;
}

static void cc_destroy(void *self)
{
    struct cc *queue = self;
    free_records(&queue->records);
    lw_pages_free(queue, bytes_for(queue->size));
}

static void *cc_attach(void *self)
{
    struct cc *queue = self;
    struct handle *handle = reuse_record(&queue->records);
    if (!handle && (handle = lw_lines_alloc(sizeof *handle))) {
        handle->queue = queue;
        handle->for_push = &handle->requests[0];
        handle->for_pop = &handle->requests[1];
        add_record(&queue->records, &handle->record);
    }
    return handle;
}

static const char *const counters[] = {"combining_passes", NULL};

static void cc_read_counters(void *self, uint64_t *totals)
{
    const struct cc *queue = self;
    totals[0] = queue->pushes.passes + queue->pops.passes;
}

static const lw_queue_backend cc_backend = {
    .name = "cc",
    .summary = "Fatourou and Kallimanis's combining queue",
    .progress = LW_PROGRESS_BLOCKING,
    .create_with = cc_create,
    .destroy = cc_destroy,
    .push = cc_push,
    .pop = cc_pop,
    .attach = cc_attach,
    .detach = detach_record,
    .parameters = parameters,
    .counters = counters,
    .read_counters = cc_read_counters,
};

LW_EXPORT_QUEUE(cc_backend);
