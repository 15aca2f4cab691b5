#include "timer/punctual.h"
#include "config/config.h"

#include <laneway/clock.h>

/* The head start moves by this at each wake-up, so an early thread spins for about as long. */
#define STEP_NS LW_US(2)

void lw_park_punctually(LW_ATOMIC(uint32_t) *word, uint32_t expected, uint64_t time,
                        uint64_t *head_start)
{
    if (!head_start || time == LW_FOREVER || lw_time_until(time) <= *head_start) {
        (void)lw_park(word, expected, time);
    } else if (!lw_park(word, expected, time - *head_start)) {
        uint64_t early = lw_time_until(time);
        if (early && *head_start) {
            *head_start -= STEP_NS;
            lw_spin(early);
        } else if (*head_start < LW_AUTO_SPIN_NS) {
            *head_start += STEP_NS;
        }
    }
}
