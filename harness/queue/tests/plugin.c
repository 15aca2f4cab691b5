/* A queue of pointers under a lock, for a single consumer. Its parameter says how it misbehaves,
 * and its counters say what it was told. */
#include <laneway/backend.h>

#include <pthread.h>
#include <stdlib.h>

enum fault { SOUND, NEWEST_FIRST, LOSES_ONE, GARBLES_ONE, HAS_ONE_HANDLE, TAKES_NOTHING };

struct queue {
    pthread_mutex_t lock;
    lw_queue_setup told;
    uint64_t fault, head, tail, pushes, attached, detached;
    void *slots[];
};

static void *create(const lw_queue_setup *setup)
{
    struct queue *queue = calloc(1, sizeof *queue + setup->most_entries * sizeof(void *));
    if (queue) {
        pthread_mutex_init(&queue->lock, NULL);
        queue->told = *setup;
        queue->fault = setup->parameters[0];
    }
    return queue;
}

static void *attach(void *self)
{
    struct queue *queue = self;
    pthread_mutex_lock(&queue->lock);
    bool granted = queue->fault != HAS_ONE_HANDLE || queue->attached == 0;
    queue->attached += granted;
    pthread_mutex_unlock(&queue->lock);
    return granted ? queue : NULL;
}

static void detach(void *self, void *handle)
{
    struct queue *queue = self;
    (void)handle;
    pthread_mutex_lock(&queue->lock);
    queue->detached++;
    pthread_mutex_unlock(&queue->lock);
}

static bool push(void *self, void *pointer)
{
    struct queue *queue = self;
    if (queue->fault == TAKES_NOTHING)
        return false;
    pthread_mutex_lock(&queue->lock);
    if (queue->tail - queue->head == queue->told.most_entries || (uintptr_t)pointer % 32)
        abort(); /* the harness must keep to the contract */
    bool strikes = queue->pushes++ == 0;
    if (!(strikes && queue->fault == LOSES_ONE))
        queue->slots[queue->tail++ % queue->told.most_entries] =
            (char *)pointer + (strikes && queue->fault == GARBLES_ONE ? 1 << 20 : 0);
    pthread_mutex_unlock(&queue->lock);
    return true;
}

static lw_pop pop(void *self, void **pointer)
{
    struct queue *queue = self;
    pthread_mutex_lock(&queue->lock);
    bool found = queue->head != queue->tail;
    if (found) {
        uint64_t place = queue->fault == NEWEST_FIRST ? --queue->tail : queue->head++;
        *pointer = queue->slots[place % queue->told.most_entries];
    }
    pthread_mutex_unlock(&queue->lock);
    return found ? LW_POP_ENTRY : LW_POP_EMPTY;
}

static void read_counters(void *self, uint64_t *totals)
{
    const struct queue *queue = self;
    totals[0] = queue->told.threads;
    totals[1] = queue->told.producers;
    totals[2] = queue->attached - queue->detached;
    totals[3] = queue->pushes;
}

static const lw_queue_parameter parameters[] = {{.name = "fault", .most = TAKES_NOTHING}, {0}};
static const char *const counters[] = {"threads", "producers", "handles", "pushes", NULL};

static const lw_queue_backend backend = {
    .name = "mine",
    .summary = "for tests",
    .order = LW_ORDER_RELAXED,
    .roles = LW_ROLES_MPSC,
    .largest_size = 4096,
    .create_with = create,
    .destroy = free,
    .push_pointer = push,
    .pop_pointer = pop,
    .attach = attach,
    .detach = detach,
    .parameters = parameters,
    .counters = counters,
    .read_counters = read_counters,
};

LW_EXPORT_QUEUE(backend);
