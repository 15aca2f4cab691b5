/* The queue of Maged Michael and Michael Scott, "Simple, Fast, and Practical Non-Blocking and
 * Blocking Concurrent Queue Algorithms" (PODC 1996), on Concurrency Kit's hazard-pointer FIFO: a
 * linked list of pointers, in which a thread that finds the tail lagging helps it on.
 *
 * Nodes come from an arena, since malloc takes locks. A handle keeps the nodes that it reclaims,
 * and passes them to other handles a batch at a time. */
#include <laneway/backend.h>

#include "backoff.h"
#include "foreign.h"
#include "records.h"

#include <ck_hp_fifo.h>

enum {
    BATCH = 64,
    /* Its free nodes, its retired ones, and its share of those that hazard pointers hold back. */
    NODES_PER_HANDLE = 8 * BATCH
};

/* The stack of batches is a count of its changes, against ABA, and the number of its top node. */
#define CHANGE (UINT64_C(1) << 32)

struct node {
    ck_hp_fifo_entry_t link; /* first, so that a link is its node */
    struct handle *retired_by;
    struct node *next_free;
    LW_ATOMIC(uint64_t) next_batch; /* a node's number, from 1 */
};

struct ms {
    /* Fixed. */
    uint64_t node_count, backoff_ns;
    struct records records;
    ck_hp_t hazards;

    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) batches;
    LW_ATOMIC(uint64_t) nodes_used;

    /* This puts the FIFO's head at the end of one line, and its tail at the start of the next. */
    alignas(LW_CACHE_LINE) char padding[LW_CACHE_LINE - sizeof(void *)];
    ck_hp_fifo_t fifo;

    alignas(LW_CACHE_LINE) struct node nodes[];
};

struct handle {
    struct record record;
    struct ms *queue;
    struct node *free_nodes; /* for its own pushes */
    struct node *batch;      /* being gathered */
    unsigned batch_length;
    alignas(LW_CACHE_LINE) void *hazards[CK_HP_FIFO_SLOTS_COUNT];
    alignas(LW_CACHE_LINE) ck_hp_record_t hazard_record;
};

/* Nodes */

static void give_batch(struct ms *queue, struct node *batch)
{
    uint64_t top = lw_load(&queue->batches, LW_RELAXED);
    uint64_t number = (uint64_t)(batch - queue->nodes) + 1;
    /* Release: pairs with the acquires in take_batch(). */
    do
        lw_store(&batch->next_batch, top % CHANGE, LW_RELAXED);
    while (!lw_cas(&queue->batches, &top, top - top % CHANGE + CHANGE + number, LW_RELEASE,
                   LW_RELAXED));
}

/* NULL if there are no nodes left. */
static struct node *take_batch(struct ms *queue)
{
    for (uint64_t top = lw_load(&queue->batches, LW_ACQUIRE); top % CHANGE;) {
        struct node *batch = &queue->nodes[top % CHANGE - 1];
        uint64_t rest = top - top % CHANGE + CHANGE + lw_load(&batch->next_batch, LW_RELAXED);
        if (lw_cas(&queue->batches, &top, rest, LW_ACQUIRE, LW_ACQUIRE))
            return batch;
    }
    uint64_t first = lw_fetch_add(&queue->nodes_used, BATCH, LW_RELAXED);
    if (first + BATCH > queue->node_count)
        return NULL;
    for (uint64_t i = first; i + 1 < first + BATCH; i++)
        queue->nodes[i].next_free = &queue->nodes[i + 1];
    return &queue->nodes[first];
}

/* Called on the thread that retired the node, once no hazard pointer holds it. */
static void reclaim(void *data)
{
    struct node *node = data;
    struct handle *handle = node->retired_by;
    node->next_free = handle->batch;
    handle->batch = node;
    if (++handle->batch_length < BATCH)
        return;
    if (handle->free_nodes)
        give_batch(handle->queue, node);
    else
        handle->free_nodes = node;
    handle->batch = NULL;
    handle->batch_length = 0;
}

/* The queue */

/* Not ck_hp_fifo_tryenqueue_mpmc, which in release 0.7 reads the tail afresh for its
 * compare-and-set, and so can link to a node that its hazard pointer does not hold. */
static inline bool try_link(struct handle *handle, ck_hp_fifo_entry_t *link)
{
    ck_hp_fifo_t *fifo = &handle->queue->fifo;
    ck_hp_fifo_entry_t *last = ck_pr_load_ptr(&fifo->tail);
    ck_hp_set_fence(&handle->hazard_record, 0, last);
    if (ck_pr_load_ptr(&fifo->tail) != last)
        return false;
    ck_hp_fifo_entry_t *found = NULL;
    bool linked = ck_pr_cas_ptr_value(&last->next, NULL, link, (void *)&found);
    ck_pr_fence_atomic();
    (void)ck_pr_cas_ptr(&fifo->tail, last, linked ? link : found);
    return linked;
}

static bool ms_push(void *self, void *pointer)
{
    struct handle *handle = self;
    struct ms *queue = handle->queue;
    foreign_begin(queue);
    struct node *node = handle->free_nodes ? handle->free_nodes : take_batch(queue);
    if (node) {
        handle->free_nodes = node->next_free;
        node->link.value = pointer;
        node->link.next = NULL;
        ck_pr_fence_release();
        for (unsigned losses = 0; !try_link(handle, &node->link); losses++)
            stand_back(queue->backoff_ns, losses);
    }
    foreign_end(queue);
    return node != NULL;
}

/* The node that the list no longer needs, or NULL if it is empty. */
static inline ck_hp_fifo_entry_t *unlink_first(struct handle *handle, void **pointer)
{
    ck_hp_fifo_t *fifo = &handle->queue->fifo;
    /* A single try does not tell a loss from an empty queue. */
    for (unsigned losses = 0; ck_pr_load_ptr(&fifo->head) != ck_pr_load_ptr(&fifo->tail);
         losses++) {
        ck_hp_fifo_entry_t *link =
            ck_hp_fifo_trydequeue_mpmc(&handle->hazard_record, fifo, (void *)pointer);
        if (link)
            return link;
        stand_back(handle->queue->backoff_ns, losses);
    }
    return ck_hp_fifo_dequeue_mpmc(&handle->hazard_record, fifo, (void *)pointer);
}

static lw_pop ms_pop(void *self, void **pointer)
{
    struct handle *handle = self;
    foreign_begin(handle->queue);
    struct node *node = (struct node *)unlink_first(handle, pointer);
    if (node) {
        ck_pr_fence_acquire();
        node->retired_by = handle;
        ck_hp_free(&handle->hazard_record, &node->link.hazard, node, node);
    }
    foreign_end(handle->queue);
    return node ? LW_POP_ENTRY : LW_POP_EMPTY;
}

/* Life cycle */

static size_t bytes_for(uint64_t node_count)
{
    return sizeof(struct ms) + node_count * sizeof(struct node);
}

static const lw_queue_parameter parameters[] = {BACKOFF_PARAMETER(USUAL_BACKOFF_NS), {0}};

static void *ms_create(const lw_queue_setup *setup)
{
    uint64_t node_count = setup->most_entries + (uint64_t)setup->threads * NODES_PER_HANDLE;
    struct ms *queue = node_count < CHANGE ? lw_pages_alloc(bytes_for(node_count)) : NULL;
    if (!queue)
        return NULL;
    queue->node_count = node_count;
    queue->backoff_ns = setup->parameters[0];
    ck_hp_init(&queue->hazards, CK_HP_FIFO_SLOTS_COUNT, 2 * BATCH, reclaim);
    ck_hp_fifo_init(&queue->fifo, &queue->nodes[0].link);
    lw_store(&queue->nodes_used, 1, LW_RELAXED);
    return queue;
}

static void ms_destroy(void *self)
{
    struct ms *queue = self;
    free_records(&queue->records);
    lw_pages_free(queue, bytes_for(queue->node_count));
}

static void *ms_attach(void *self)
{
    struct ms *queue = self;
    struct handle *handle = reuse_record(&queue->records);
    if (!handle && (handle = lw_lines_alloc(sizeof *handle))) {
        handle->queue = queue;
        ck_hp_register(&queue->hazards, &handle->hazard_record, handle->hazards);
        add_record(&queue->records, &handle->record);
    }
    return handle;
}

static const lw_queue_backend ms_backend = {
    .name = "ms",
    .summary = "Michael and Scott's linked list of pointers, on Concurrency Kit",
    .progress = LW_PROGRESS_LOCK_FREE,
    .create_with = ms_create,
    .destroy = ms_destroy,
    .push_pointer = ms_push,
    .pop_pointer = ms_pop,
    .attach = ms_attach,
    .detach = detach_record,
    .parameters = parameters,
};

LW_EXPORT_QUEUE(ms_backend);
