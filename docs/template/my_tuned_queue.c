/* A queue that declares its roles, takes a parameter and reports a counter. It is Lamport's ring
 * for one producer and one consumer, in which each end looks at the other only when it must. A lane
 * refuses it, and the harness runs only the cases that suit it. */
#include <laneway/backend.h>

#include <stdlib.h>

struct end {
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) count;
    uint64_t seen, looks; /* the other end's count when last read, and how often that was */
};

struct queue {
    size_t size;
    struct end pushed, popped;
    lw_entry entries[];
};

/* Try `harness queue --param slack=0,64,4096`. */
static const lw_queue_parameter parameters[] = {
    {.name = "slack", .summary = "spare cells", .fallback = 64, .least = 0, .most = 1 << 20}, {0}};

/* The setup also says how many threads will come. */
static void *create_with(const lw_queue_setup *setup)
{
    size_t size = setup->most_entries + setup->parameters[0];
    struct queue *queue = lw_lines_alloc(sizeof *queue + size * sizeof(lw_entry));
    if (queue)
        queue->size = size;
    return queue;
}

/* Each end's release of its count pairs with this acquire, and hands over the cell. */
static uint64_t look(struct end *own, struct end *other)
{
    own->looks++;
    own->seen = lw_load(&other->count, LW_ACQUIRE);
    return own->seen;
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    uint64_t pushed = lw_load(&queue->pushed.count, LW_RELAXED);
    if (pushed - queue->pushed.seen == queue->size &&
        pushed - look(&queue->pushed, &queue->popped) == queue->size)
        return false;
    queue->entries[pushed % queue->size] = *entry;
    lw_store(&queue->pushed.count, pushed + 1, LW_RELEASE);
    return true;
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    uint64_t popped = lw_load(&queue->popped.count, LW_RELAXED);
    if (popped == queue->popped.seen && popped == look(&queue->popped, &queue->pushed))
        return LW_POP_EMPTY;
    *entry = queue->entries[popped % queue->size];
    lw_store(&queue->popped.count, popped + 1, LW_RELEASE);
    return LW_POP_ENTRY;
}

static const char *const counters[] = {"looks", NULL};

static void read_counters(void *self, uint64_t *totals)
{
    const struct queue *queue = self;
    totals[0] = queue->pushed.looks + queue->popped.looks;
}

static const lw_queue_backend backend = {
    .name = "my_tuned",
    .summary = "the template's queue for one producer and one consumer",
    .progress = LW_PROGRESS_LOCK_FREE,
    .roles = LW_ROLES_SPSC,
    .create_with = create_with,
    .destroy = free,
    .push = push,
    .pop = pop,
    .parameters = parameters,
    .counters = counters,
    .read_counters = read_counters,
};

LW_EXPORT_QUEUE(backend);
