/* Sizes and tickets, as the rings share them. */
#ifndef LW_QUEUES_SIZES_H
#define LW_QUEUES_SIZES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The least one that is not below count. */
static inline size_t power_of_two(size_t count)
{
    size_t power = 1;
    while (power < count)
        power *= 2;
    return power;
}

/* For counters that may wrap. */
static inline bool before(uint64_t one, uint64_t other)
{
    return (int64_t)(one - other) < 0;
}

#endif
