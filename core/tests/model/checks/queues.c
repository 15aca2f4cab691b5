/* Bare queues against the contract in backend.h.
 *
 * Threads push, pop and gossip at random on a queue small enough to be lapped. Each keeps the set
 * of entries whose push happened before its present step. When a pop finds the queue empty, or
 * takes an entry that was pushed after others, those must be gone: no later pop may return one. For
 * a queue that keeps order only for each producer, the others are those of the same producer. */
#include "check.h"

#include <laneway/registry.h>

enum { MOST_ACTORS = 4, MOST_ENTRIES = 64, LONGEST_BATCH = 3 };

typedef uint64_t entry_set;

static lw_fifo fifo;
static bool is_fifo;
static unsigned capacity, steps, actor_count;
static unsigned contents[MOST_ENTRIES]; /* what each entry points to */
static LW_ATOMIC(entry_set) gossip[MOST_ACTORS];

static struct {
    unsigned inside, made;
    entry_set pushed, popped, gone;
} book;

UNSEEN static unsigned reserve(unsigned wanted, unsigned *first)
{
    unsigned count = 0;
    while (count < wanted && book.inside + count < capacity && book.made + count < MOST_ENTRIES)
        count++;
    *first = book.made;
    book.inside += count;
    book.made += count;
    return count;
}

UNSEEN static void record_push(entry_set pushed, unsigned refused)
{
    book.pushed |= pushed;
    book.inside -= refused;
}

UNSEEN static void record_gone(entry_set entries)
{
    book.gone |= entries;
}

UNSEEN static entry_set gone_so_far(void)
{
    return book.gone;
}

UNSEEN static void record_pop(entry_set entry)
{
    EXPECT(!(book.popped & entry));
    book.popped |= entry;
    book.inside--;
}

static entry_set just(uint64_t number)
{
    return (entry_set)1 << number;
}

static unsigned push(entry_set *known, entry_set *own, unsigned wanted)
{
    lw_entry entries[LONGEST_BATCH];
    unsigned first = 0;
    unsigned count = reserve(fifo.push_many ? wanted : 1, &first);
    if (!count)
        return 0;
    entry_set earlier = is_fifo ? *known : *own;
    for (unsigned i = 0; i < count; i++) {
        contents[first + i] = first + i + 1;
        entries[i] = (lw_entry){{first + i, earlier, ~(uint64_t)(first + i)}};
        earlier |= just(first + i);
    }
    unsigned taken = count > 1 ? (unsigned)fifo.push_many(fifo.self, entries, count)
                               : fifo.push(fifo.self, entries);
    entry_set pushed = (just(taken) - 1) << first;
    record_push(pushed, count - taken);
    *known |= pushed;
    *own |= pushed;
    return taken;
}

static void accept(const lw_entry *entry, entry_set gone_before, entry_set *known)
{
    uint64_t number = entry->word[0];
    EXPECT(number < MOST_ENTRIES && entry->word[2] == ~number && contents[number] == number + 1);
    EXPECT(!(gone_before & just(number)));
    record_pop(just(number));
    record_gone(entry->word[1]);
    *known |= entry->word[1];
}

static lw_pop pop(entry_set *known)
{
    lw_entry entry;
    entry_set gone_before = gone_so_far();
    lw_pop result = fifo.pop(fifo.self, &entry);
    if (result == LW_POP_EMPTY)
        record_gone(*known);
    if (result == LW_POP_ENTRY)
        accept(&entry, gone_before, known);
    return result;
}

static void pop_many(entry_set *known)
{
    lw_entry entries[LONGEST_BATCH];
    entry_set gone = gone_so_far();
    size_t count = fifo.pop_many(fifo.self, entries, LONGEST_BATCH);
    for (size_t i = 0; i < count; i++) {
        accept(&entries[i], gone, known);
        gone |= entries[i].word[1];
    }
}

static void *act(void *own_gossip)
{
    entry_set known = 0;
    entry_set own = 0;
    unsigned pushes_in_four = model_choose(5);
    bool alternates = model_choose(3) == 0; /* which laps the queue soonest */
    bool gossips = maybe();
    for (unsigned step = 0; step < steps; step++) {
        if (alternates ? step % 2 == 0 : model_choose(4) < pushes_in_four)
            push(&known, &own, maybe() ? 1 : 1 + model_choose(LONGEST_BATCH));
        else if (fifo.pop_many && model_choose(4) == 0)
            pop_many(&known);
        else
            pop(&known);
        if (gossips && maybe())
            lw_store((LW_ATOMIC(entry_set) *)own_gossip, known, LW_RELEASE);
        else if (gossips)
            known |= lw_load(&gossip[model_choose(actor_count)], LW_ACQUIRE);
    }
    return NULL;
}

static void drain(void)
{
    entry_set known = book.pushed;
    while (pop(&known) != LW_POP_EMPTY)
        continue;
    EXPECT(book.popped == book.pushed);
}

/* parameters is NULL for the defaults. */
static void keeps_its_contract(const char *name, const uint64_t *parameters)
{
    const lw_queue_backend *backend = lw_queue_find(name, NULL);
    is_fifo = backend->order == LW_ORDER_FIFO;
    capacity = 1 + model_choose(4);
    steps = 2 + model_choose(15);
    actor_count = 2 + model_choose(MOST_ACTORS - 1);
    lw_queue_setup setup = {.most_entries = capacity, .parameters = parameters};
    EXPECT(lw_fifo_open_with(backend, &setup, &fifo, NULL) == LW_OK);

    pthread_t actors[MOST_ACTORS];
    for (unsigned i = 0; i < actor_count; i++)
        actors[i] = start(act, &gossip[i]);
    for (unsigned i = 0; i < actor_count; i++)
        join(actors[i]);
    drain();

    /* No room was lost on the way. */
    entry_set known = book.pushed;
    entry_set own = 0;
    while (book.inside < capacity && book.made < MOST_ENTRIES)
        EXPECT(push(&known, &own, 1) == 1);
    drain();
    fifo.destroy(fifo.self);
}

CHECK(ring_keeps_its_contract)
{
    keeps_its_contract("ring", NULL);
}

CHECK(vyukov_keeps_its_contract)
{
    keeps_its_contract("vyukov", NULL);
}

CHECK(scq_keeps_its_contract)
{
    keeps_its_contract("scq", NULL);
}

/* The parameters below are those that bring the rare paths within a few steps. */

CHECK(lprq_keeps_its_contract)
{
    keeps_its_contract("lprq", (uint64_t[]){0, maybe() ? 0 : 2});
}

CHECK(cc_keeps_its_contract)
{
    keeps_its_contract("cc", (uint64_t[]){model_choose(3)});
}

CHECK(bbq_keeps_its_contract)
{
    keeps_its_contract("bbq", (uint64_t[]){0, maybe() ? 2 : 4});
}

CHECK(sharded_keeps_its_contract)
{
    keeps_its_contract("sharded", (uint64_t[]){0, 1 + model_choose(4)});
}
