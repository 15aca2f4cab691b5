/* A ring of pointers whose cells are swapped whole, 16 bytes at a time, and read in halves. */
#include <laneway/backend.h>

#include <stdlib.h>

#ifndef WEAK
#define WEAK false
#endif

__extension__ typedef unsigned __int128 pair;

union cell {
    pair both;
    struct {
        uint64_t turn; /* twice the lap, and one more while it is full */
        uintptr_t pointer;
    };
};

struct queue {
    uint64_t size, head, tail;
    union cell cells[];
};

static void *create(size_t most_entries)
{
    struct queue *queue = calloc(1, sizeof *queue + most_entries * sizeof(union cell));
    if (queue)
        queue->size = most_entries;
    return queue;
}

/* Takes the next turn at one end. Returns what the cell held, or 1 if it is not ready. */
static uintptr_t trade(struct queue *queue, uint64_t *end, bool full, uintptr_t pointer)
{
    for (;;) {
        uint64_t ticket = __atomic_load_n(end, __ATOMIC_SEQ_CST);
        uint64_t turn = ticket / queue->size * 2 + full;
        union cell *cell = &queue->cells[ticket % queue->size];
        union cell seen = {.turn = __atomic_load_n(&cell->turn, __ATOMIC_SEQ_CST)};
        seen.pointer = __atomic_load_n(&cell->pointer, __ATOMIC_SEQ_CST);
        if (seen.turn < turn)
            return 1;
        union cell next = {.turn = turn + 1, .pointer = pointer};
        bool won = seen.turn == turn &&
                   __atomic_compare_exchange_n(&cell->both, &seen.both, next.both, WEAK,
                                               __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        /* If it lost, another thread has taken the turn: unless the swap is weak. */
        __sync_bool_compare_and_swap(end, ticket, ticket + 1);
        if (won)
            return seen.pointer;
    }
}

static bool push(void *self, void *pointer)
{
    struct queue *queue = self;
    return trade(queue, &queue->tail, false, (uintptr_t)pointer) != 1;
}

static lw_pop pop(void *self, void **pointer)
{
    struct queue *queue = self;
    uintptr_t found = trade(queue, &queue->head, true, 0);
    *pointer = (void *)found;
    return found == 1 ? LW_POP_EMPTY : LW_POP_ENTRY;
}

static const lw_queue_backend backend = {.name = "pairs",
                                         .summary = "a ring of double words",
                                         .progress = LW_PROGRESS_LOCK_FREE,
                                         .create = create,
                                         .destroy = free,
                                         .push_pointer = push,
                                         .pop_pointer = pop};

LW_EXPORT_QUEUE(backend);
