/* Apart from clock.c, so that tests can replace lw_now at link time. */
#include <laneway/clock.h>

uint64_t lw_deadline(uint64_t ns)
{
    if (ns == LW_FOREVER)
        return LW_FOREVER;
    uint64_t now = lw_now();
    return ns < LW_FOREVER - now ? now + ns : LW_FOREVER;
}

uint64_t lw_time_until(uint64_t time)
{
    if (time == LW_FOREVER)
        return LW_FOREVER;
    uint64_t now = lw_now();
    return time > now ? time - now : 0;
}
