/* A list of arrays of pointers, linked as the rings of LCRQ are (Morrison and Afek, PPoPP 2013) and
 * freed under hazard pointers (Michael, 2004). It takes no lock, but malloc does. */
#include "../fault.h"

#ifndef CELLS
#define CELLS 1024
#endif

enum { RECORDS = 64 };

struct segment {
    _Atomic(struct segment *) next;
    struct segment *next_retired;
    atomic_uint head, tail;
    _Atomic(void *) cells[CELLS];
};

/* A thread's handle. What it has retired stays with it, for its next owner. */
struct record {
    struct queue *queue;
    atomic_bool taken;
    _Atomic(struct segment *) hazard;
    struct segment *retired;
};

struct queue {
    _Atomic(struct segment *) first, last;
    atomic_uint attachments;
    struct record records[RECORDS];
};

static void *create(size_t most_entries)
{
    (void)most_entries;
    struct queue *queue = calloc(1, sizeof *queue);
    struct segment *segment = calloc(1, sizeof *segment);
    if (!queue || !segment) {
        free(queue);
        free(segment);
        return NULL;
    }
    atomic_init(&queue->first, segment);
    atomic_init(&queue->last, segment);
    for (unsigned i = 0; i < RECORDS; i++)
        queue->records[i].queue = queue;
    return queue;
}

static bool is_in_use(struct queue *queue, const struct segment *segment)
{
    unsigned attachments = atomic_load(&queue->attachments);
    for (unsigned i = 0; i < attachments && i < RECORDS; i++)
        if (atomic_load(&queue->records[i].hazard) == segment)
            return true;
    return false;
}

static void free_retired(struct record *record, bool regardless)
{
    for (struct segment **link = &record->retired; *link;) {
        struct segment *segment = *link;
        if (regardless || !is_in_use(record->queue, segment)) {
            *link = segment->next_retired;
            free(segment);
        } else {
            link = &segment->next_retired;
        }
    }
}

static void destroy(void *self)
{
    struct queue *queue = self;
    for (unsigned i = 0; i < RECORDS; i++)
        free_retired(&queue->records[i], true);
    for (struct segment *segment = atomic_load(&queue->first), *next; segment; segment = next) {
        next = atomic_load(&segment->next);
        free(segment);
    }
    free(queue);
}

static void *attach(void *self)
{
    struct queue *queue = self;
    for (unsigned i = 0; i < RECORDS; i++) {
        if (HAS(SHARED_RECORDS))
            return &queue->records[atomic_fetch_add(&queue->attachments, 1) % RECORDS];
        atomic_fetch_add(&queue->attachments, 1); /* so that is_in_use() looks this far */
        if (!atomic_exchange(&queue->records[i].taken, true))
            return &queue->records[i];
    }
    return NULL;
}

static void detach(void *self, void *handle)
{
    (void)self;
    struct record *record = handle;
    atomic_store(&record->hazard, NULL);
    free_retired(record, HAS(FREED_ON_DETACH));
    atomic_store(&record->taken, false);
}

static struct segment *protect(struct record *record, _Atomic(struct segment *) *end)
{
    for (;;) {
        struct segment *segment = atomic_load(end);
        atomic_store_explicit(&record->hazard, segment,
                              HAS(UNFENCED_HAZARD) ? memory_order_release : memory_order_seq_cst);
        if (HAS(UNCHECKED_HAZARD) || atomic_load(end) == segment)
            return segment;
    }
}

static bool swing(_Atomic(struct segment *) *link, struct segment *from, struct segment *to)
{
    return atomic_compare_exchange_strong(link, &from, to);
}

static bool put(struct segment *segment, void *pointer)
{
    for (unsigned tail; (tail = atomic_load(&segment->tail)) < CELLS;) {
        void *vacant = NULL;
        bool won = atomic_compare_exchange_strong(&segment->cells[tail], &vacant, pointer);
        atomic_compare_exchange_strong(&segment->tail, &tail, tail + 1);
        if (won)
            return true;
    }
    return false;
}

static bool take(struct segment *segment, void **pointer)
{
    for (;;) {
        unsigned head = atomic_load(&segment->head);
        *pointer = head < CELLS ? atomic_load(&segment->cells[head]) : NULL;
        if (!*pointer)
            return false;
        if (atomic_compare_exchange_strong(&segment->head, &head, head + 1))
            return true;
    }
}

static bool push(void *self, void *pointer)
{
    struct record *record = self;
    for (;;) {
        struct segment *segment = protect(record, &record->queue->last);
        if (put(segment, pointer))
            return true;
        if (!atomic_load(&segment->next)) {
            struct segment *fresh = calloc(1, sizeof *fresh);
            if (!fresh)
                return false;
            if (!swing(&segment->next, NULL, fresh))
                free(fresh);
        }
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the list holds it
        swing(&record->queue->last, segment, atomic_load(&segment->next));
    }
}

static lw_pop pop(void *self, void **pointer)
{
    struct record *record = self;
    for (;;) {
        struct segment *segment = protect(record, &record->queue->first);
        if (take(segment, pointer))
            return LW_POP_ENTRY;
        struct segment *next = atomic_load(&segment->next);
        if (!next)
            return LW_POP_EMPTY;
        /* The segment may have been filled since it was seen to be empty. */
        if (!HAS(NO_RECHECK) && take(segment, pointer))
            return LW_POP_ENTRY;
        swing(&record->queue->last, segment, next);
        if (swing(&record->queue->first, segment, next)) {
            atomic_store(&record->hazard, NULL);
            segment->next_retired = record->retired;
            record->retired = segment;
            free_retired(record, HAS(FREED_AT_ONCE));
        }
    }
}

static const lw_queue_backend backend = {
    .name = "seeded",
    .summary = "a list of arrays, under hazard pointers",
    .progress = HAS(MALLOC_CALLED_LOCK_FREE) ? LW_PROGRESS_LOCK_FREE : LW_PROGRESS_BLOCKING,
    .create = create,
    .destroy = destroy,
    .push_pointer = push,
    .pop_pointer = pop,
    .attach = attach,
    .detach = detach};

LW_EXPORT_QUEUE(backend);
