/* The two costs from which the pool's thresholds of time follow. Like the figures beside the other
 * constants in this folder, these were measured on two cores that share a cache. */
#ifndef LW_SCATTER_COSTS_H
#define LW_SCATTER_COSTS_H

/* To pass work to a thread that is polling, and to hear that it is done. No less work than this is
 * worth sharing, claiming or cutting off as a piece. A loop of 320 ns gains nothing from sharing,
 * and one of 600 ns gains a quarter. Half or twice this costs the latter 18% or 46%. */
#define LW_HAND_OFF_NS 400

/* The same for a thread that is asleep, or that has to be moved to another CPU. Waking one
 * makes a loop of 19 us 11% slower, and one of 37 us 19% faster. */
#define LW_WAKE_UP_NS 30000

#endif
