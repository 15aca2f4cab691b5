#include "timer/wheel.h"

/* Positions are in units of about a microsecond, in digits of 6 bits. */
enum { UNIT_BITS = 10, DIGIT_BITS = 6 };

struct spot {
    int level;
    unsigned slot;
};

static struct spot spot_for(const struct lw_wheel *wheel, uint64_t time)
{
    uint64_t position = time >> UNIT_BITS > wheel->position ? time >> UNIT_BITS : wheel->position;
    int level = (63 - __builtin_clzll((position ^ wheel->position) | 1)) / DIGIT_BITS;
    return (struct spot){level, (unsigned)(position >> level * DIGIT_BITS) % LW_WHEEL_SLOTS};
}

/* Its level is LW_WHEEL_LEVELS if the wheel is empty. */
static struct spot first_spot(const struct lw_wheel *wheel)
{
    int level = 0;
    while (level < LW_WHEEL_LEVELS && !wheel->occupied[level])
        level++;
    return (struct spot){
        level, level < LW_WHEEL_LEVELS ? (unsigned)__builtin_ctzll(wheel->occupied[level]) : 0};
}

void lw_wheel_add(struct lw_wheel *wheel, struct lw_task *task)
{
    struct spot spot = spot_for(wheel, task->time);
    struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
    /* The end of its unit, by when all that share a lowest slot with it are due. */
    uint64_t time = task->time | ((UINT64_C(1) << UNIT_BITS) - 1);
    if (!slot->tasks.first || time < slot->soonest)
        slot->soonest = time;
    lw_dlist_append(&slot->tasks, &task->node);
    wheel->occupied[spot.level] |= UINT64_C(1) << spot.slot;
}

void lw_wheel_remove(struct lw_wheel *wheel, struct lw_task *task)
{
    struct spot spot = spot_for(wheel, task->time);
    struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
    lw_dlist_remove(&slot->tasks, &task->node);
    if (!slot->tasks.first)
        wheel->occupied[spot.level] &= ~(UINT64_C(1) << spot.slot);
}

uint64_t lw_wheel_next(struct lw_wheel *wheel)
{
    struct spot spot = first_spot(wheel);
    return spot.level < LW_WHEEL_LEVELS ? wheel->slots[spot.level][spot.slot].soonest : LW_FOREVER;
}

struct lw_task *lw_wheel_take(struct lw_wheel *wheel, uint64_t now)
{
    while (lw_wheel_next(wheel) <= now) {
        struct spot spot = first_spot(wheel);
        struct lw_slot *slot = &wheel->slots[spot.level][spot.slot];
        struct lw_node *node = slot->tasks.first;
        /* A task that was added after its time shares the slot of the wheel's own position. */
        if (slot->soonest >> UNIT_BITS > wheel->position)
            wheel->position = slot->soonest >> UNIT_BITS;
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
