/* A queue that takes its name from QUEUE_NAME and misbehaves as QUEUE_FAULT says. Like some
 * libraries, it also adopts the user's locale as it loads. */
#include <laneway/backend.h>

#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAULTY_OPERATION 100

static const char *fault;

struct queue {
    pthread_mutex_t mutex;
    size_t head, tail, size;
    bool has_misbehaved;
    lw_entry entries[];
};

/* Notes each trial in the file "trials". If there is no file "stopped", it makes one with its
 * process id, and stops. */
static void stop_once(void)
{
    static bool noted;
    FILE *trials = noted ? NULL : fopen("trials", "ae");
    noted = true;
    if (trials && (fputc('\n', trials) == EOF || fclose(trials) != 0))
        abort();
    FILE *stopped = fopen("stopped", "wxe");
    if (stopped && fprintf(stopped, "%d", (int)getpid()) > 0 && fclose(stopped) == 0)
        (void)raise(SIGSTOP);
}

static void *create(size_t most_entries)
{
    size_t size = most_entries + 1;
    struct queue *queue = calloc(1, sizeof *queue + size * sizeof(lw_entry));
    if (queue) {
        pthread_mutex_init(&queue->mutex, NULL);
        queue->size = size;
    }
    return queue;
}

static bool strikes(struct queue *queue, const char *name)
{
    if (queue->has_misbehaved || queue->tail < FAULTY_OPERATION || strcmp(fault, name) != 0)
        return false;
    queue->has_misbehaved = true;
    return true;
}

static bool push(void *self, const lw_entry *entry)
{
    struct queue *queue = self;
    pthread_mutex_lock(&queue->mutex);
    if (strikes(queue, "stop"))
        stop_once();
    if (strikes(queue, "crash"))
        (void)raise(SIGKILL);
    while (strikes(queue, "hang"))
        pause();
    if (!strikes(queue, "lose"))
        queue->entries[queue->tail++ % queue->size] = *entry;
    pthread_mutex_unlock(&queue->mutex);
    return true;
}

static lw_pop pop(void *self, lw_entry *entry)
{
    struct queue *queue = self;
    pthread_mutex_lock(&queue->mutex);
    size_t depth = queue->tail - queue->head;
    if (depth)
        *entry = queue->entries[queue->head++ % queue->size];
    lw_entry *next = &queue->entries[queue->head % queue->size];
    if (depth > 1 && strikes(queue, "repeat"))
        *next = *entry;
    if (depth > 1 && strikes(queue, "reorder")) {
        lw_entry first = *entry;
        *entry = *next;
        *next = first;
    }
    pthread_mutex_unlock(&queue->mutex);
    return depth ? LW_POP_ENTRY : LW_POP_EMPTY;
}

static lw_queue_backend backend = {
    .summary = "for tests", .create = create, .destroy = free, .push = push, .pop = pop};

__attribute__((constructor)) static void read_environment(void)
{
    (void)setlocale(LC_ALL, "");
    backend.name = getenv("QUEUE_NAME") ? getenv("QUEUE_NAME") : "mine";
    fault = getenv("QUEUE_FAULT") ? getenv("QUEUE_FAULT") : "";
}

#ifdef WRONG_ABI
const lw_module lw_plugin = {LW_BACKEND_ABI + 1, &backend, NULL};
#else
LW_EXPORT_QUEUE(backend);
#endif
