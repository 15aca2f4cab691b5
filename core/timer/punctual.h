/* Waking on time. The kernel takes tens of microseconds to wake a thread, and a worker must then be
 * woken too. So the keeper asks for a head start, which follows the median of that delay. */
#ifndef LW_TIMER_PUNCTUAL_H
#define LW_TIMER_PUNCTUAL_H

#include <laneway/park.h>

/* As lw_park. *head_start begins at 0, and is kept between calls; NULL where spinning is useless.
 */
void lw_park_punctually(LW_ATOMIC(uint32_t) *word, uint32_t expected, uint64_t time,
                        uint64_t *head_start);

#endif
