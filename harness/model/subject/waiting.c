/* Waiting, and time. */
#include "stand_in.h"

#include <sched.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

bool lw_park(uint32_t *word, uint32_t expected, uint64_t deadline)
{
    return model_park(word, expected, deadline);
}

int lw_unpark(uint32_t *word, int count)
{
    return model_unpark(word, count);
}

void lw_spin(uint64_t ns)
{
    model_yield(ns);
}

void lw_back_off(unsigned *attempts)
{
    model_yield(UINT64_C(16) << (*attempts < 13 ? *attempts : 13));
    ++*attempts;
}

int sched_yield(void)
{
    model_yield(LW_US(1));
    return 0;
}

uint64_t lw_now(void)
{
    return model_now();
}

uint64_t lw_ticks(void)
{
    return model_now();
}

double lw_ns_per_tick(void)
{
    return 1;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
