/* Threads and time, simulated on one real thread. Each simulated thread has a CPU to itself and
 * runs until it lets time pass, so every run is the same. The linker sends a pool's clock, futex
 * and condition variable calls here. */
#ifndef LW_POOLS_TESTS_SIMULATION_H
#define LW_POOLS_TESTS_SIMULATION_H

#include <stdbool.h>
#include <stdint.h>

enum { SIMULATION_MOST_THREADS = 8 };

/* Forgets every thread but the caller. A thread that is woken takes wake_ns to get going. */
void simulation_reset(uint64_t wake_ns);
void simulation_spawn(void (*body)(unsigned index), unsigned index);

uint64_t simulation_now(void);
void simulation_pass(uint64_t ns);

/* Sleeps until a wake-up for key, or else until deadline, and then returns false. */
bool simulation_sleep(const void *key, uint64_t deadline);
int simulation_wake(const void *key, int count);

/* How often, since the reset, any thread has been given a turn, and has slept with a deadline. */
uint64_t simulation_turns(void);
uint64_t simulation_timed_sleeps(void);

#endif
