/* Work as the three words that a FIFO carries:
 *
 *     word 0   the function of a plain post, or 0 for an lw_task
 *     word 1   its argument, or the lw_task
 *     word 2   time stamp (48 bits), weight (4), number of the free function (12)
 *
 * Numbering the free functions is what lets a ring cell fit in 32 bytes. */
#ifndef LW_LANE_ENTRY_H
#define LW_LANE_ENTRY_H

#include "lane/task.h"

#include <string.h>

enum { LW_FREE_FN_SLOTS = 4096, LW_WEIGHT_SHIFT = 12, LW_STAMP_SHIFT = 16 };

/* Slot 0 stays NULL. A slot is filled once. */
extern LW_ATOMIC(lw_free_fn) lw_free_fns[LW_FREE_FN_SLOTS];

/* Both return -1 if the table has no place for free_arg. */
int lw_free_fn_number_slowly(lw_free_fn free_arg, unsigned slot);

static inline int lw_free_fn_number(lw_free_fn free_arg)
{
    if (!free_arg)
        return 0;
    unsigned slot = (unsigned)(((uintptr_t)free_arg * UINT64_C(0x9E3779B97F4A7C15)) >> 52);
    if (lw_likely(lw_load(&lw_free_fns[slot], LW_RELAXED) == free_arg))
        return (int)slot;
    return lw_free_fn_number_slowly(free_arg, slot);
}

static inline lw_entry lw_entry_of_post(lw_run_fn run, void *arg, int free_fn_number)
{
    return (lw_entry){{(uintptr_t)run, (uintptr_t)arg, (uint64_t)free_fn_number}};
}

static inline lw_entry lw_entry_of_task(struct lw_task *task)
{
    return (lw_entry){{0, (uintptr_t)task, 0}};
}

/* A plain post as a task, for when an entry cannot say enough about it. NULL without memory. */
struct lw_task *lw_box_new(lw_lane *lane, int level, lw_run_fn run, void *arg, lw_free_fn free_arg);
/* For a box that no lane took. Leaves the argument alone. */
void lw_box_free(struct lw_task *box);
/* For the entry of a box that is about to run. If a plain post can say as much, frees the box and
 * makes the entry that post. */
bool lw_box_unpack(lw_entry *entry);

static inline lw_run_fn lw_entry_function(const lw_entry *entry)
{
    lw_run_fn run;
    memcpy(&run, &entry->word[0], sizeof run);
    return run;
}

static inline void *lw_entry_arg(const lw_entry *entry)
{
    void *arg;
    memcpy(&arg, &entry->word[1], sizeof arg);
    return arg;
}

/* NULL for a plain post. */
static inline struct lw_task *lw_entry_task(const lw_entry *entry)
{
    return entry->word[0] ? NULL : lw_entry_arg(entry);
}

static inline lw_free_fn lw_entry_free_fn(const lw_entry *entry)
{
    uint64_t number = entry->word[2] % LW_FREE_FN_SLOTS;
    return number ? lw_load(&lw_free_fns[number], LW_RELAXED) : NULL;
}

/* A stamp is word 2 without the free function. It stands for 2^doublings tasks, but for one with
 * LW_OBSERVED_DOUBLINGS, which stands for its own task alone: see observe.h. */
enum { LW_MOST_DOUBLINGS = 8, LW_OBSERVED_DOUBLINGS = 14, LW_WEIGHT_MASK = 15 << LW_WEIGHT_SHIFT };

static inline uint64_t lw_stamp(uint64_t cycles, unsigned doublings)
{
    return cycles << LW_STAMP_SHIFT | (uint64_t)(doublings + 1) << LW_WEIGHT_SHIFT;
}

static inline void lw_entry_stamp(lw_entry *entry, uint64_t cycles, unsigned doublings)
{
    entry->word[2] |= lw_stamp(cycles, doublings);
}

static inline bool lw_entry_is_timed(const lw_entry *entry)
{
    return entry->word[2] & LW_WEIGHT_MASK;
}

static inline bool lw_entry_is_observed(const lw_entry *entry)
{
    return (entry->word[2] & LW_WEIGHT_MASK) == lw_stamp(0, LW_OBSERVED_DOUBLINGS);
}

/* 0 if the entry is not timed. */
static inline uint64_t lw_entry_weight(const lw_entry *entry)
{
    static const uint16_t weights[16] = {
        0, 1, 2, 4, 8, 16, 32, 64, 128, 256, [LW_OBSERVED_DOUBLINGS + 1] = 1};
    return weights[entry->word[2] >> LW_WEIGHT_SHIFT & 15];
}

/* Negative if another thread's clock is ahead. */
static inline int64_t lw_stamp_age(uint64_t stamp, uint64_t cycles)
{
    return (int64_t)((cycles - (stamp >> LW_STAMP_SHIFT)) << LW_STAMP_SHIFT) >> LW_STAMP_SHIFT;
}

static inline uint64_t lw_entry_age(const lw_entry *entry, uint64_t cycles)
{
    int64_t age = lw_stamp_age(entry->word[2], cycles);
    return age > 0 ? (uint64_t)age : 0;
}

#endif
