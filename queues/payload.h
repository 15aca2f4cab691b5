/* For a queue that carries either entries or pointers, packed as tightly as each allows. Its logic
 * is written once, over items of some number of words, and compiled for each width. */
#ifndef LW_QUEUES_PAYLOAD_H
#define LW_QUEUES_PAYLOAD_H

#include <laneway/backend.h>

enum { POINTER_WORDS = 1, ENTRY_WORDS = 3 };

/* A word of the caller's entries or pointers. */
typedef uint64_t __attribute__((may_alias)) payload_word;

_Static_assert(sizeof(void *) == sizeof(payload_word), "a pointer is one word");

#define FOR_EACH_WIDTH static inline __attribute__((always_inline))

static inline size_t width_for(const lw_queue_setup *setup)
{
    return setup->pointers ? POINTER_WORDS : ENTRY_WORDS;
}

/* Defines a backend's eight functions from four. The last two move at least one item if they can,
 * and at most count.
 *     bool push_one(void *self, const payload_word *item, size_t width);
 *     lw_pop pop_one(void *self, payload_word *item, size_t width);
 *     size_t push_items(void *self, const payload_word *items, size_t count, size_t width);
 *     lw_pop pop_items(void *self, payload_word *items, size_t *count, size_t width); */
#define DEFINE_PAYLOAD_FUNCTIONS(push_one, pop_one, push_items, pop_items)                         \
    static bool push_entry(void *self, const lw_entry *entry)                                      \
    {                                                                                              \
        return push_one(self, (const payload_word *)entry, ENTRY_WORDS);                           \
    }                                                                                              \
    static bool push_pointer(void *self, void *pointer)                                            \
    {                                                                                              \
        return push_one(self, (const payload_word *)&pointer, POINTER_WORDS);                      \
    }                                                                                              \
    static lw_pop pop_entry(void *self, lw_entry *entry)                                           \
    {                                                                                              \
        return pop_one(self, (payload_word *)entry, ENTRY_WORDS);                                  \
    }                                                                                              \
    static lw_pop pop_pointer(void *self, void **pointer)                                          \
    {                                                                                              \
        return pop_one(self, (payload_word *)pointer, POINTER_WORDS);                              \
    }                                                                                              \
    DEFINE_BULK_FUNCTIONS(push_items, pop_items, entries, lw_entry, ENTRY_WORDS)                   \
    typedef void *payload_pointer;                                                                 \
    DEFINE_BULK_FUNCTIONS(push_items, pop_items, pointers, payload_pointer, POINTER_WORDS)

#define DEFINE_BULK_FUNCTIONS(push_items, pop_items, name, type, width)                            \
    static size_t push_##name(void *self, const type items[], size_t count)                        \
    {                                                                                              \
        size_t done = 0;                                                                           \
        for (size_t pushed = 1; pushed && done < count; done += pushed)                            \
            pushed = push_items(self, (const payload_word *)&items[done], count - done, width);    \
        return done;                                                                               \
    }                                                                                              \
    static size_t pop_##name(void *self, type items[], size_t count)                               \
    {                                                                                              \
        bool popped =                                                                              \
            count && pop_items(self, (payload_word *)items, &count, width) == LW_POP_ENTRY;        \
        return popped ? count : 0;                                                                 \
    }

/* For a queue that has no shorter way with one item. */
#define PUSH_AS_BATCH(self, item, width) (push_items(self, item, 1, width) != 0)
#define POP_AS_BATCH(self, item, width) pop_items(self, item, &(size_t){1}, width)

/* Their part of the descriptor. */
#define PAYLOAD_FUNCTIONS                                                                          \
    .push = push_entry, .pop = pop_entry, .push_many = push_entries, .pop_many = pop_entries,      \
    .push_pointer = push_pointer, .pop_pointer = pop_pointer, .push_pointers = push_pointers,      \
    .pop_pointers = pop_pointers

#endif
