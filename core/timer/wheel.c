#include "timer/wheel.h"

/* Its level is LW_WHEEL_LEVELS if the wheel is empty. */
static struct lw_spot first_spot(const struct lw_wheel *wheel)
{
    int level = 0;
    while (level < LW_WHEEL_LEVELS && !wheel->occupied[level])
        level++;
    return (struct lw_spot){
        level, level < LW_WHEEL_LEVELS ? (unsigned)__builtin_ctzll(wheel->occupied[level]) : 0};
}

uint64_t lw_wheel_next(struct lw_wheel *wheel)
{
    struct lw_spot spot = first_spot(wheel);
    return spot.level < LW_WHEEL_LEVELS ? wheel->slots[spot.level][spot.slot].soonest : LW_FOREVER;
}

struct lw_task *lw_wheel_take(struct lw_wheel *wheel, uint64_t now)
{
    while (lw_wheel_next(wheel) <= now) {
        struct lw_spot spot = first_spot(wheel);
        struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
        struct lw_node *node = slot->tasks.first;
        /* A task that was added after its time shares the slot of the wheel's own position. */
        if (slot->soonest >> LW_WHEEL_UNIT_BITS > wheel->position)
            wheel->position = slot->soonest >> LW_WHEEL_UNIT_BITS;
        if (spot.level == 0) {
            lw_wheel_remove(wheel, lw_task_of_node(node));
            return lw_task_of_node(node);
        }
        slot->tasks = (struct lw_dlist){0};
        wheel->occupied[spot.level] &= ~(UINT64_C(1) << spot.slot);
        for (struct lw_node *next; node; node = next) {
            next = node->next;
            lw_wheel_add(wheel, lw_task_of_node(node));
        }
    }
    return NULL;
}

void lw_wheel_visit(struct lw_wheel *wheel, void (*visit)(struct lw_task *, void *), void *arg)
{
    for (int level = 0; level < LW_WHEEL_LEVELS; level++)
        for (uint64_t slots = wheel->occupied[level]; slots; slots &= slots - 1)
            for (struct lw_node *node = wheel->slots[level][__builtin_ctzll(slots)].tasks.first,
                                *next;
                 node; node = next) {
                next = node->next;
                visit(lw_task_of_node(node), arg);
            }
}
