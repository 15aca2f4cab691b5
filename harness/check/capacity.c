/* On one thread: a queue takes as many entries as it was told, lap after lap, and carries any bits.
 * The order of what comes out is left to the histories. */
#include "check/checks.h"
#include "check/crew.h"

#include <inttypes.h>
#include <string.h>

enum {
    LAPS = 10,
    MOST_PUSHES = 50000,
    IDLE_POPS = 70000 /* where each takes a ticket, the head ends far beyond the tail */
};

static bool fills(const lw_fifo *fifo, size_t size, lw_error *error)
{
    lw_entry entry = {{1, 1, 1}};
    for (size_t lap = 0; lap < LAPS && lap * size < MOST_PUSHES; lap++) {
        for (size_t inside = 0; inside < size; inside++)
            if (!fifo->push(fifo->self, &entry))
                return failure(error, "made for %zu entries, it was full with %zu", size, inside);
        for (size_t pops = size + (lap == 1 && size == 10 ? IDLE_POPS : 0); pops > 0; pops--)
            (void)fifo->pop(fifo->self, &(lw_entry){{0}});
    }
    return true;
}

/* The words that a queue is most likely to have kept for itself. */
static bool carries_any_bits(const lw_fifo *fifo, lw_error *error)
{
    static const uint64_t words[] = {0, 1, UINT64_MAX, UINT64_C(1) << 63};
    enum { WORDS = COUNT_OF(words) };
    for (size_t i = 0; i < (size_t)WORDS * WORDS * WORDS; i++) {
        lw_entry in = {{words[i % WORDS], words[i / WORDS % WORDS], words[i / WORDS / WORDS]}};
        lw_entry out = {{~in.word[0], ~in.word[1], ~in.word[2]}};
        const char *fate = NULL;
        if (!fifo->push(fifo->self, &in))
            fate = "was refused";
        else if (fifo->pop(fifo->self, &out) != LW_POP_ENTRY)
            fate = "did not come out";
        else if (memcmp(&in, &out, sizeof in) != 0)
            fate = "came out changed";
        if (fate)
            return failure(error, "the entry %#" PRIx64 " %#" PRIx64 " %#" PRIx64 " %s", in.word[0],
                           in.word[1], in.word[2], fate);
    }
    return true;
}

bool check_capacity(struct examination *examination, lw_error *error)
{
    static const size_t sizes[] = {1, 2, 3, 10, 64, 1000, 4096, 70000};
    inside_a_call = true;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = size_within(examination->queue, sizes[i]);
        lw_fifo fifo;
        if (lw_fifo_open(examination->queue, size, &fifo) != LW_OK)
            return failure(error, "it could not be created for %zu entries", size);
        if ((i == 0 && !carries_any_bits(&fifo, error)) || !fills(&fifo, size, error))
            return false;
        /* A queue may be destroyed with entries inside. */
        (void)fifo.push(fifo.self, &(lw_entry){{1, 1, 1}});
        fifo.destroy(fifo.self);
    }
    return true;
}
