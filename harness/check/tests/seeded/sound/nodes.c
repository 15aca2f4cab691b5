/* The linked queue of Michael and Scott (PODC 1996), on a fixed pool of nodes with a free list. A
 * link is a node's index, 0 for none, under a count of the link's changes. */
#include "../fault.h"

typedef _Atomic uint64_t counted_link;

struct node {
    counted_link next;
    _Atomic uint32_t next_free;
    _Atomic uint64_t words[3]; /* atomic, since a pop that will lose may read them during reuse */
};

struct queue {
    counted_link head, tail, free_nodes;
    struct node nodes[];
};

static uint64_t relinked(uint64_t old, uint32_t index)
{
    return HAS(ABA) ? index : ((old >> 32) + 1) << 32 | index;
}

static bool swing(counted_link *link, uint64_t old, uint32_t index)
{
    return atomic_compare_exchange_strong(link, &old, relinked(old, index));
}

static void *create(size_t most_entries)
{
    struct queue *queue = calloc(1, sizeof *queue + (most_entries + 2) * sizeof(struct node));
    if (!queue)
        return NULL;
    atomic_init(&queue->head, 1);
    atomic_init(&queue->tail, 1);
    atomic_init(&queue->free_nodes, 2);
    for (uint32_t i = 2; i <= most_entries; i++)
        atomic_init(&queue->nodes[i].next_free, i + 1);
    return queue;
}

static uint32_t take_node(struct queue *queue)
{
    for (;;) {
        uint64_t top = atomic_load(&queue->free_nodes);
        uint32_t index = (uint32_t)top;
        if (!index || swing(&queue->free_nodes, top, atomic_load(&queue->nodes[index].next_free)))
            return index;
    }
}

static void free_node(struct queue *queue, uint32_t index)
{
    uint64_t top;
    do {
        top = atomic_load(&queue->free_nodes);
        atomic_store(&queue->nodes[index].next_free, (uint32_t)top);
    } while (!swing(&queue->free_nodes, top, index));
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    uint32_t index = take_node(queue);
    if (!index)
        return false;
    struct node *node = &queue->nodes[index];
    for (int i = 0; i < 3; i++)
        atomic_store(&node->words[i], entry->word[i]);
    atomic_store(&node->next, relinked(atomic_load(&node->next), 0));
    for (;;) {
        uint64_t tail = atomic_load(&queue->tail);
        struct node *last = &queue->nodes[(uint32_t)tail];
        uint64_t next = atomic_load(&last->next);
        if (tail != atomic_load(&queue->tail))
            continue;
        if (!(uint32_t)next && swing(&last->next, next, index)) {
            swing(&queue->tail, tail, index);
            return true;
        }
        if ((uint32_t)next && !HAS(NO_HELPING))
            swing(&queue->tail, tail, (uint32_t)next);
    }
}

static void copy_out(struct node *node, lw_entry *entry)
{
    for (int i = 0; i < 3; i++)
        entry->word[i] = atomic_load(&node->words[i]);
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    for (;;) {
        uint64_t head = atomic_load(&queue->head);
        uint64_t tail = atomic_load(&queue->tail);
        uint32_t next = (uint32_t)atomic_load(&queue->nodes[(uint32_t)head].next);
        if (head != atomic_load(&queue->head))
            continue;
        if (!next)
            return LW_POP_EMPTY;
        if ((uint32_t)head == (uint32_t)tail) {
            if (!HAS(NO_HELPING))
                swing(&queue->tail, tail, next);
            continue;
        }
        if (!HAS(LATE_COPY))
            copy_out(&queue->nodes[next], entry);
        if (!swing(&queue->head, head, next))
            continue;
        if (HAS(LATE_COPY))
            copy_out(&queue->nodes[next], entry);
        free_node(queue, (uint32_t)head);
        return LW_POP_ENTRY;
    }
}

static const lw_queue_backend backend = {.name = "seeded",
                                         .summary = "a linked list of pooled nodes",
                                         .progress = LW_PROGRESS_LOCK_FREE,
                                         .create = create,
                                         .destroy = free,
                                         .push = push,
                                         .pop = pop};

LW_EXPORT_QUEUE(backend);
