#include "registry/annotated.h"

#include "base/sanitizer.h"

#include <stdlib.h>

#ifdef LW_ORDERINGS_ARE_VISIBLE
#define IS_NEEDED false
#else
#define IS_NEEDED (lw_tsan_release != NULL)
#endif

enum { KEY_BITS = 16 };

/* A key for each content, more or less. With one for the whole queue, a pop would be ordered after
 * every earlier push, which would hide real races. Only the addresses are used. */
static const void *key_for(const lw_fifo *inner, const lw_entry *entry)
{
    static uint64_t keys[1 << KEY_BITS];
    uint64_t hash = (uintptr_t)inner;
    for (size_t i = 0; i < sizeof entry->word / sizeof *entry->word; i++)
        hash = (hash ^ hash >> 32 ^ entry->word[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return &keys[hash >> (64 - KEY_BITS)];
}

/* A reload may make a queue while others post, and their use of it must follow its making. */
static const lw_fifo *use_inner(void *self)
{
    lw_sanitizer_acquire(self);
    return self;
}

static bool annotated_push(void *self, const lw_entry *entry)
{
    const lw_fifo *inner = use_inner(self);
    lw_sanitizer_release(key_for(inner, entry));
    return inner->push(inner->self, entry);
}

static size_t annotated_push_many(void *self, const lw_entry *entries, size_t count)
{
    const lw_fifo *inner = use_inner(self);
    for (size_t i = 0; i < count; i++)
        lw_sanitizer_release(key_for(inner, &entries[i]));
    return inner->push_many(inner->self, entries, count);
}

static lw_pop annotated_pop(void *self, lw_entry *entry)
{
    const lw_fifo *inner = use_inner(self);
    lw_pop result = inner->pop(inner->self, entry);
    if (result == LW_POP_ENTRY)
        lw_sanitizer_acquire(key_for(inner, entry));
    return result;
}

static size_t annotated_pop_many(void *self, lw_entry *entries, size_t count)
{
    const lw_fifo *inner = use_inner(self);
    size_t popped = inner->pop_many(inner->self, entries, count);
    for (size_t i = 0; i < popped; i++)
        lw_sanitizer_acquire(key_for(inner, &entries[i]));
    return popped;
}

static void annotated_destroy(void *self)
{
    lw_fifo *inner = self;
    inner->destroy(inner->self);
    free(inner);
}

bool lw_fifo_annotate(lw_fifo *fifo)
{
    if (!IS_NEEDED)
        return true;
    lw_fifo *inner = malloc(sizeof *inner);
    if (!inner)
        return false;
    *inner = *fifo;
    lw_sanitizer_release(inner);
    *fifo = (lw_fifo){.self = inner,
                      .push = annotated_push,
                      .pop = annotated_pop,
                      .push_many = inner->push_many ? annotated_push_many : NULL,
                      .pop_many = inner->pop_many ? annotated_pop_many : NULL,
                      .destroy = annotated_destroy};
    return true;
}
