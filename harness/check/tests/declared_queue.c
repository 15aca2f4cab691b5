/* A queue that uses every part of the descriptor, declares what $ROLES and $ORDER say, and ends the
 * process if it is used beyond that. $DEFECT may give one of its forms a fault. */
#include <laneway/registry.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 500, DEFAULT_DEPTH = 8 };

static lw_queue_backend declared;
static const char *defect;
static _Thread_local char thread_mark;

struct queue {
    lw_fifo sound;
    bool loses;
    LW_ATOMIC(size_t) pushes;
    LW_ATOMIC(char *) producer, consumer;
};

static void require(bool condition)
{
    if (!condition)
        (void)raise(SIGKILL);
}

static bool has(const char *name)
{
    return defect && strcmp(defect, name) == 0;
}

static void *create_with(const lw_queue_setup *setup)
{
    require(setup->most_entries <= LARGEST);
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue ||
        lw_fifo_open(lw_queue_find("ring", NULL), setup->most_entries, &queue->sound) != LW_OK) {
        free(queue);
        return NULL;
    }
    queue->loses = (has("pointers") && setup->pointers) ||
                   (has("least") && setup->parameters[0] != DEFAULT_DEPTH);
    return queue;
}

static void destroy(void *self)
{
    struct queue *queue = self;
    queue->sound.destroy(queue->sound.self);
    free(queue);
}

static void take_role(LW_ATOMIC(char *) *holder, lw_roles role)
{
    char *before = declared.roles & role ? lw_exchange(holder, &thread_mark, LW_RELAXED) : NULL;
    require(!before || before == &thread_mark);
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    if (has("aborts"))
        abort();
    take_role(&queue->producer, LW_ROLES_SPMC);
    return (queue->loses && lw_fetch_add(&queue->pushes, 1, LW_RELAXED) == 0) ||
           queue->sound.push(queue->sound.self, entry);
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    take_role(&queue->consumer, LW_ROLES_MPSC);
    return queue->sound.pop(queue->sound.self, entry);
}

static size_t pop_many(void *self, lw_entry *entries, size_t count)
{
    size_t popped = 0;
    while (popped < count && pop(self, &entries[popped]) == LW_POP_ENTRY)
        popped++;
    for (size_t i = 0; has("reverses") && i < popped / 2; i++) {
        lw_entry first = entries[i];
        entries[i] = entries[popped - 1 - i];
        entries[popped - 1 - i] = first;
    }
    return popped;
}

static bool push_pointer(void *self, void *pointer)
{
    return push(self, &(lw_entry){{(uintptr_t)pointer}});
}

static lw_pop pop_pointer(void *self, void **pointer)
{
    lw_entry entry = {{0}};
    lw_pop result = pop(self, &entry);
    *pointer = (void *)(uintptr_t)entry.word[0];
    return result;
}

static int digit_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? *text - '0' : 0;
}

__attribute__((constructor)) static void declare(void)
{
    static const lw_queue_parameter parameters[] = {
        {.name = "depth", .summary = "unused", .fallback = DEFAULT_DEPTH, .least = 1, .most = 9},
        {0}};
    defect = getenv("DEFECT");
    declared = (lw_queue_backend){.name = "declared",
                                  .summary = "declares what the environment says",
                                  .progress = LW_PROGRESS_LOCK_FREE,
                                  .order = (lw_order)digit_in("ORDER"),
                                  .roles = (lw_roles)digit_in("ROLES"),
                                  .largest_size = LARGEST,
                                  .parameters = parameters,
                                  .create_with = create_with,
                                  .destroy = destroy,
                                  .push = push,
                                  .pop = pop,
                                  .pop_many = pop_many,
                                  .push_pointer = push_pointer,
                                  .pop_pointer = pop_pointer};
}

LW_EXPORT_QUEUE(declared);
