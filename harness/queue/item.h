/* What the threads of a trial pass through a queue: a producer, a sequence number from 1, and
 * whether the item is a probe, whose journey is timed. */
#ifndef HARNESS_QUEUE_ITEM_H
#define HARNESS_QUEUE_ITEM_H

#include <laneway/backend.h>

enum { MOST_SIDE_THREADS = 1024 };

struct item {
    uint64_t producer; /* not below MOST_SIDE_THREADS if the item was garbled */
    uint64_t mark, number;
    bool is_probe;
};

static inline uint64_t mark_of(uint64_t producer)
{
    return (2 * producer + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Only an entry's last word changes between pushes, so that a queue's wide loads are not held up by
 * our narrow stores. */
static inline lw_entry blank_entry(uint64_t producer)
{
    return (lw_entry){{producer, mark_of(producer)}};
}

static inline void number_entry(lw_entry *entry, uint64_t number, bool is_probe)
{
    entry->word[2] = number << 1 | is_probe;
}

static inline struct item item_in_entry(const lw_entry *entry)
{
    return (struct item){entry->word[0], entry->word[1], entry->word[2] >> 1, entry->word[2] & 1};
}

/* A word looks like an aligned address in user space, since queues keep tags in the other bits. It
 * holds the number modulo 2^NUMBER_BITS. */
enum { PROBE_SHIFT = 5, PRODUCER_SHIFT = 6, NUMBER_SHIFT = 16, NUMBER_BITS = 30 };
#define NUMBER_MASK ((UINT64_C(1) << NUMBER_BITS) - 1)
#define WORD_BASE (UINT64_C(1) << (NUMBER_SHIFT + NUMBER_BITS))

static inline void *word_for(uint64_t producer, uint64_t number, bool is_probe)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed
    return (void *)(WORD_BASE | (number & NUMBER_MASK) << NUMBER_SHIFT |
                    producer << PRODUCER_SHIFT | (uint64_t)is_probe << PROBE_SHIFT);
}

static inline struct item item_in_word(const void *pointer)
{
    uint64_t word = (uintptr_t)pointer;
    uint64_t producer = (word >> PRODUCER_SHIFT) % MOST_SIDE_THREADS;
    if (lw_unlikely((word & ~(WORD_BASE - (1 << PROBE_SHIFT))) != WORD_BASE))
        producer = MOST_SIDE_THREADS;
    return (struct item){producer, mark_of(producer), word >> NUMBER_SHIFT & NUMBER_MASK,
                         word >> PROBE_SHIFT & 1};
}

#endif
