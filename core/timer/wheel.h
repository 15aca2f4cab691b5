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

/* By task->time, which must not change meanwhile. */
void lw_wheel_add(struct lw_wheel *wheel, struct lw_task *task);
void lw_wheel_remove(struct lw_wheel *wheel, struct lw_task *task);

/* When to call lw_wheel_take: never after a task is due by more than a microsecond. */
uint64_t lw_wheel_next(struct lw_wheel *wheel);
/* Removes the soonest task that is due, or returns NULL. */
struct lw_task *lw_wheel_take(struct lw_wheel *wheel, uint64_t now);

/* visit may remove the task that it is given. */
void lw_wheel_visit(struct lw_wheel *wheel, void (*visit)(struct lw_task *, void *), void *arg);

#endif
