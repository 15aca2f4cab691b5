/* Armed tasks, in a hierarchical timing wheel (Varghese and Lauck, 1987). Adding and removing take
 * constant time and no memory. A task sits at the level of the highest digit in which its time
 * differs from the wheel's own, and moves down when the wheel reaches its slot. Each slot knows its
 * soonest time, so nobody wakes only to turn the wheel. Zeroed memory is an empty wheel. */
#ifndef LW_TIMER_WHEEL_H
#define LW_TIMER_WHEEL_H

#include "lane/task.h"

enum { LW_WHEEL_LEVELS = 9, LW_WHEEL_SLOTS = 64 };

struct lw_wheel {
    uint64_t position; /* no task is before it */
    uint64_t occupied[LW_WHEEL_LEVELS];
    struct lw_slot {
        struct lw_dlist tasks;
        uint64_t soonest; /* may be too soon, after a removal */
    } slots[LW_WHEEL_LEVELS][LW_WHEEL_SLOTS];
};

/* Positions are in units of about a microsecond, in digits of 6 bits. */
enum { LW_WHEEL_UNIT_BITS = 10, LW_WHEEL_DIGIT_BITS = 6 };

struct lw_spot {
    int level;
    unsigned slot;
};

static inline struct lw_spot lw_spot_for(const struct lw_wheel *wheel, uint64_t time)
{
    uint64_t position =
        time >> LW_WHEEL_UNIT_BITS > wheel->position ? time >> LW_WHEEL_UNIT_BITS : wheel->position;
    int level = (63 - __builtin_clzll((position ^ wheel->position) | 1)) / LW_WHEEL_DIGIT_BITS;
    return (struct lw_spot){level,
                            (unsigned)(position >> level * LW_WHEEL_DIGIT_BITS) % LW_WHEEL_SLOTS};
}

/* These two go by task->time, which must not change meanwhile. */
static inline void lw_wheel_add(struct lw_wheel *wheel, struct lw_task *task)
{
    struct lw_spot spot = lw_spot_for(wheel, task->time);
    struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
    /* The end of its unit, by when all that share a lowest slot with it are due. */
    uint64_t time = task->time | ((UINT64_C(1) << LW_WHEEL_UNIT_BITS) - 1);
    if (!slot->tasks.first || time < slot->soonest)
        slot->soonest = time;
    lw_dlist_append(&slot->tasks, &task->node);
    wheel->occupied[spot.level] |= UINT64_C(1) << spot.slot;
}

static inline void lw_wheel_remove(struct lw_wheel *wheel, struct lw_task *task)
{
    struct lw_spot spot = lw_spot_for(wheel, task->time);
    struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
    lw_dlist_remove(&slot->tasks, &task->node);
    if (!slot->tasks.first)
        wheel->occupied[spot.level] &= ~(UINT64_C(1) << spot.slot);
}

/* When to call lw_wheel_take: never after a task is due by more than a microsecond. */
uint64_t lw_wheel_next(struct lw_wheel *wheel);
/* Removes the soonest task that is due, or returns NULL. */
struct lw_task *lw_wheel_take(struct lw_wheel *wheel, uint64_t now);

/* visit may remove the task that it is given. */
void lw_wheel_visit(struct lw_wheel *wheel, void (*visit)(struct lw_task *, void *), void *arg);

#endif
