/* Built with ThreadSanitizer, against the ordinary library. It hands plain memory over through
 * every queue. With an argument it also touches memory that was not handed over, which must be
 * reported. */
#include <laneway/registry.h>

#include <pthread.h>
#include <stdlib.h>

enum { PRODUCERS = 2, EACH = 600, BATCH = 3 };

static lw_fifo fifo;
static uint64_t letters[PRODUCERS][EACH];
static LW_ATOMIC(unsigned) producers_done;

static void *produce(void *own_letters)
{
    uint64_t *own = own_letters;
    for (size_t next = 0; next < EACH; next += BATCH) {
        lw_entry entries[BATCH];
        for (size_t i = 0; i < BATCH; i++) {
            own[next + i] = 1;
            entries[i] = (lw_entry){{own == letters[1], next + i}};
        }
        size_t done = fifo.push_many && next % 2 ? fifo.push_many(fifo.self, entries, BATCH) : 0;
        while (done < BATCH)
            done += fifo.push(fifo.self, &entries[done]);
    }
    lw_fetch_add(&producers_done, 1, LW_RELAXED);
    return NULL;
}

static size_t pop_some(lw_entry *entries, bool in_bulk)
{
    if (in_bulk && fifo.pop_many)
        return fifo.pop_many(fifo.self, entries, BATCH);
    return fifo.pop(fifo.self, entries) == LW_POP_ENTRY;
}

static uint64_t consume(void)
{
    uint64_t sum = 0;
    unsigned attempts = 0;
    for (size_t popped = 0; popped < (size_t)PRODUCERS * EACH;) {
        lw_entry entries[BATCH];
        size_t count = pop_some(entries, popped % 2);
        for (size_t i = 0; i < count; i++)
            sum += letters[entries[i].word[0]][entries[i].word[1]];
        if (count == 0)
            lw_back_off(&attempts);
        popped += count;
    }
    return sum;
}

/* Takes the first entry, and reads the letter of the last. */
static uint64_t peek_ahead(void)
{
    for (unsigned attempts = 0; lw_load(&producers_done, LW_RELAXED) < PRODUCERS;)
        lw_back_off(&attempts);
    lw_entry entry;
    return pop_some(&entry, false) ? letters[entry.word[0]][EACH - 1] : 0;
}

static bool hands_over(const lw_queue_backend *backend, bool with_race)
{
    pthread_t threads[PRODUCERS];
    if (lw_fifo_open(backend, (size_t)PRODUCERS * EACH, &fifo) != LW_OK)
        return false;
    for (size_t i = 0; i < PRODUCERS; i++)
        if (pthread_create(&threads[i], NULL, produce, letters[i]) != 0)
            return false;
    bool whole = with_race ? peek_ahead() == 1 : consume() == (uint64_t)PRODUCERS * EACH;
    for (size_t i = 0; i < PRODUCERS; i++)
        whole &= pthread_join(threads[i], NULL) == 0;
    fifo.destroy(fifo.self);
    return whole;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return hands_over(lw_queue_find(argv[1], NULL), true) ? EXIT_SUCCESS : EXIT_FAILURE;
    for (size_t i = 0; lw_queue_at(i); i++)
        if (!hands_over(lw_queue_at(i), false))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
