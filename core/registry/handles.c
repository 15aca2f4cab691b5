#include "registry/handles.h"

#include "base/sanitizer.h"

#include <laneway/registry.h>

#include <stdlib.h>
#include <string.h>

/* A thread that was refused a handle asks again after this many calls. */
enum { SPARE_USES_PER_TRY = 1024 };

LW_THREAD_LOCAL struct lw_handle_table *lw_own_handles;

static LW_ATOMIC(uint64_t) shortages;

/* Guards everything below, and is held across detach so that a queue outlives its handles. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lw_handles *open_queues;
static struct lw_handle_table *tables;
static pthread_key_t exit_key;
static bool has_exit_key;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child of fork may open queues of its own, so it must not inherit the lock held. */
__attribute__((constructor)) static void survive_fork(void)
{
    (void)pthread_atfork(take_lock, drop_lock, drop_lock); /* there is nobody to tell yet */
}

static void detach(struct lw_handle_table *table, struct lw_handles *handles)
{
    if (handles->slot >= table->size)
        return;
    struct lw_handle_slot *slot = &table->slots[handles->slot];
    if (slot->handle) {
        lw_sanitizer_release(handles); /* a queue may give the same handle to another thread */
        handles->backend->detach(handles->queue, slot->handle);
        /* Release: pairs with the acquire in try_attach(), so the detach comes first. */
        lw_fetch_add(&handles->unattached, 1, LW_RELEASE);
    }
    *slot = (struct lw_handle_slot){0};
}

static void on_thread_exit(void *value)
{
    struct lw_handle_table *table = value;
    pthread_mutex_lock(&lock);
    for (struct lw_handles *handles = open_queues; handles; handles = handles->next)
        detach(table, handles);
    *table->link = table->next;
    if (table->next)
        table->next->link = table->link;
    pthread_mutex_unlock(&lock);
    lw_own_handles = NULL;
    free(table->slots);
    free(table);
}

/* As in base/thread_state.c. With a queue still open, this is the end of the process. */
__attribute__((destructor(101))) static void leave_no_destructor(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    if (has_exit_key && !open_queues)
        has_exit_key = pthread_key_delete(exit_key) != 0;
    pthread_mutex_unlock(&lock);
    if (lw_own_handles && !has_exit_key)
        on_thread_exit(lw_own_handles);
}

static struct lw_handle_table *own_table(void)
{
    if (lw_own_handles)
        return lw_own_handles;
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    struct lw_handle_table *table = has_exit_key ? calloc(1, sizeof *table) : NULL;
    if (!table || pthread_setspecific(exit_key, table) != 0) {
        free(table);
        return NULL;
    }
    table->next = tables;
    table->link = &tables;
    if (tables)
        tables->link = &table->next;
    tables = table;
    lw_own_handles = table;
    return table;
}

/* Makes the slot exist in this thread's table. */
static bool reserve(size_t slot)
{
    struct lw_handle_table *table = own_table();
    if (!table)
        return false;
    if (slot < table->size)
        return true;
    size_t size = 2 * slot + 8;
    struct lw_handle_slot *grown = realloc(table->slots, size * sizeof *grown);
    if (!grown)
        return false;
    memset(grown + table->size, 0, (size - table->size) * sizeof *grown);
    table->slots = grown;
    table->size = size;
    return true;
}

/* NULL without memory. Only a close writes the slot too, and none can be under way. */
static struct lw_handle_slot *own_slot(size_t index)
{
    if (!lw_own_handles || index >= lw_own_handles->size) {
        pthread_mutex_lock(&lock);
        bool reserved = reserve(index);
        pthread_mutex_unlock(&lock);
        if (!reserved)
            return NULL;
    }
    return &lw_own_handles->slots[index];
}

static void *try_attach(struct lw_handles *handles)
{
    unsigned left = lw_load(&handles->unattached, LW_RELAXED);
    /* Acquire: pairs with the release in detach(). */
    while (left && !lw_cas(&handles->unattached, &left, left - 1, LW_ACQUIRE, LW_RELAXED))
        continue;
    void *handle = left ? handles->backend->attach(handles->queue) : NULL;
    lw_sanitizer_acquire(handles);
    if (left && !handle)
        lw_fetch_add(&handles->unattached, 1, LW_RELAXED);
    return handle;
}

static bool may_ask(const struct lw_handles *handles, const struct lw_handle_slot *slot)
{
    /* With a second handle the thread would be a second producer, and could overtake itself. */
    if (handles->backend->order == LW_ORDER_PER_PRODUCER)
        return slot->spare_uses == 0;
    return slot->spare_uses % SPARE_USES_PER_TRY == 0;
}

struct lw_loan lw_handles_attach(struct lw_handles *handles)
{
    struct lw_handle_slot *slot = own_slot(handles->slot);
    if (slot && may_ask(handles, slot)) {
        slot->handle = try_attach(handles);
        if (slot->handle)
            return (struct lw_loan){slot->handle, NULL};
    }
    if (!slot || slot->spare_uses++ == 0)
        lw_fetch_add(&shortages, 1, LW_RELAXED);
    pthread_mutex_lock(&handles->spare_lock);
    return (struct lw_loan){handles->spare, &handles->spare_lock};
}

uint64_t lw_handle_shortages(void)
{
    return lw_load(&shortages, LW_RELAXED);
}

bool lw_handles_open(struct lw_handles *handles, const lw_queue_backend *backend, void *queue,
                     unsigned most_handles)
{
    *handles = (struct lw_handles){.backend = backend,
                                   .queue = queue,
                                   .unattached = most_handles - 1,
                                   .spare = backend->attach(queue),
                                   .spare_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!handles->spare)
        return false;

    /* The lowest free slot keeps the tables small. */
    pthread_mutex_lock(&lock);
    struct lw_handles **link = &open_queues;
    for (; *link && (*link)->slot == handles->slot; link = &(*link)->next)
        handles->slot++;
    handles->next = *link;
    *link = handles;
    pthread_mutex_unlock(&lock);
    return true;
}

void lw_handles_close(struct lw_handles *handles)
{
    pthread_mutex_lock(&lock);
    for (struct lw_handle_table *table = tables; table; table = table->next)
        detach(table, handles);
    struct lw_handles **link = &open_queues;
    while (*link != handles)
        link = &(*link)->next;
    *link = handles->next;
    pthread_mutex_unlock(&lock);

    handles->backend->detach(handles->queue, handles->spare);
    pthread_mutex_destroy(&handles->spare_lock);
}
