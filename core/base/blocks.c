/* Spare blocks, in magazines as in Bonwick and Adams's allocator. One thread often makes the blocks
 * that another frees, so full magazines pass through a shared depot. Nobody waits long for the
 * depot: when it stays busy, or is empty or full, malloc and free serve. */
#include "base/blocks.h"
#include "base/annotated_atomics.h"
#include "base/latch.h"
#include "base/thread_state.h"

#include <stdlib.h>

/* So that AddressSanitizer still sees a use after free. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

enum { MAGAZINE = 64, DEPOT_MAGAZINES = 256, DEPOT_TRIES = 8 };

struct lw_spare {
    struct lw_spare *next;
};

static const size_t block_sizes[] = {LW_SMALL_BLOCK_SIZE, LW_MEDIUM_BLOCK_SIZE,
                                     LW_LARGE_BLOCK_SIZE};

static struct depot {
    alignas(LW_CACHE_LINE) struct lw_latch latch;
    LW_ATOMIC(unsigned) count; /* written under the latch */
    struct lw_spare *magazines[DEPOT_MAGAZINES];
} depots[LW_BLOCK_CLASSES];

static void free_spares(struct lw_spare *spare)
{
    for (struct lw_spare *next; spare; spare = next) {
        next = spare->next;
        free(spare);
    }
}

static bool enter_depot(struct depot *depot)
{
    for (int tries = 0; tries < DEPOT_TRIES; tries++, lw_pause())
        if (lw_latch_try(&depot->latch))
            return true;
    return false;
}

static struct lw_spare *fetch_magazine(struct depot *depot)
{
    if (!lw_load(&depot->count, LW_RELAXED) || !enter_depot(depot))
        return NULL;
    unsigned count = lw_load(&depot->count, LW_RELAXED);
    struct lw_spare *magazine = count ? depot->magazines[--count] : NULL;
    lw_store(&depot->count, count, LW_RELAXED);
    lw_latch_leave(&depot->latch);
    return magazine;
}

static void store_magazine(struct depot *depot, struct lw_spare *magazine)
{
    if (magazine && enter_depot(depot)) {
        unsigned count = lw_load(&depot->count, LW_RELAXED);
        if (count < DEPOT_MAGAZINES) {
            depot->magazines[count] = magazine;
            lw_store(&depot->count, count + 1, LW_RELAXED);
            magazine = NULL;
        }
        lw_latch_leave(&depot->latch);
    }
    free_spares(magazine);
}

static bool may_keep_spares(void)
{
    return lw_likely(lw_this_thread.cleans_up_at_exit) || lw_thread_clean_up_at_exit();
}

static inline void *take_loose(struct lw_spares *spares, enum lw_block_class size)
{
    (void)size;
    struct lw_spare *spare = spares->loose;
    spares->loose = spare->next;
    spares->loose_count--;
    /* Another thread wrote the next one last, so fetch it while the caller fills this one. */
    lw_prefetch_to_write(spare->next);
    lw_prefetch_to_write((void *)((uintptr_t)spare->next + 64));
    ASAN_UNPOISON_MEMORY_REGION(spare, block_sizes[size]);
    return spare;
}

/* The rare paths stand apart, so that the usual ones save no registers. */
__attribute__((noinline)) static void *alloc_slowly(enum lw_block_class size)
{
    struct lw_spares *spares = &lw_this_thread.spares[size];
    spares->loose = spares->full_magazine;
    spares->full_magazine = NULL;
    if (!spares->loose && may_keep_spares())
        spares->loose = fetch_magazine(&depots[size]);
    if (!spares->loose)
        return malloc(block_sizes[size]);
    spares->loose_count = MAGAZINE;
    return take_loose(spares, size);
}

void *lw_block_alloc(enum lw_block_class size)
{
    struct lw_spares *spares = &lw_this_thread.spares[size];
    return lw_likely(spares->loose) ? take_loose(spares, size) : alloc_slowly(size);
}

static inline void add_loose(struct lw_spare *spare, enum lw_block_class size)
{
    struct lw_spares *spares = &lw_this_thread.spares[size];
    ASAN_POISON_MEMORY_REGION(spare + 1, block_sizes[size] - sizeof *spare);
    spare->next = spares->loose;
    spares->loose = spare;
    spares->loose_count++;
}

__attribute__((noinline)) static void free_slowly(void *block, enum lw_block_class size)
{
    struct lw_spares *spares = &lw_this_thread.spares[size];
    if (!may_keep_spares()) {
        free(block);
        return;
    }
    if (spares->loose_count == MAGAZINE) {
        store_magazine(&depots[size], spares->full_magazine);
        *spares = (struct lw_spares){.full_magazine = spares->loose};
    }
    add_loose(block, size);
}

void lw_block_free(void *block, enum lw_block_class size)
{
    if (lw_likely(lw_this_thread.cleans_up_at_exit &&
                  lw_this_thread.spares[size].loose_count < MAGAZINE))
        add_loose(block, size);
    else
        free_slowly(block, size);
}

void lw_blocks_flush(void)
{
    for (int size = 0; size < LW_BLOCK_CLASSES; size++) {
        struct lw_spares *spares = &lw_this_thread.spares[size];
        free_spares(spares->loose);
        store_magazine(&depots[size], spares->full_magazine);
        *spares = (struct lw_spares){0};
    }
}

void lw_blocks_trim(void)
{
    lw_blocks_flush();
    for (int size = 0; size < LW_BLOCK_CLASSES; size++)
        for (struct lw_spare *magazine; (magazine = fetch_magazine(&depots[size]));)
            free_spares(magazine);
}
