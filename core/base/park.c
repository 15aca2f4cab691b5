#include <laneway/clock.h>
#include <laneway/park.h>

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPIN_ATTEMPTS = 8, YIELD_ATTEMPTS = 24, LONGEST_NAP_ATTEMPTS = 30 };

bool lw_park(LW_ATOMIC(uint32_t) *word, uint32_t expected, uint64_t deadline)
{
    struct timespec until = {.tv_sec = (time_t)(deadline / LW_SECONDS(1)),
                             .tv_nsec = (long)(deadline % LW_SECONDS(1))};
    /* The bitset form takes an absolute time on the monotonic clock. */
    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                   deadline == LW_FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

int lw_unpark(LW_ATOMIC(uint32_t) *word, int count)
{
    long woken = syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
    return woken > 0 ? (int)woken : 0;
}

void lw_spin(uint64_t ns)
{
    uint64_t start = lw_now();
    do
        lw_pause();
    while (lw_now() - start < ns);
}

void lw_back_off(unsigned *attempts)
{
    if (*attempts < SPIN_ATTEMPTS) {
        lw_spin(UINT64_C(16) << *attempts);
    } else if (*attempts < YIELD_ATTEMPTS) {
        (void)sched_yield();
    } else {
        struct timespec nap = {.tv_nsec = 16000L << (*attempts - YIELD_ATTEMPTS)};
        /* Bare, so that it is no cancellation point. A signal only makes the caller look sooner. */
        (void)syscall(SYS_nanosleep, &nap, NULL);
    }
    if (*attempts < LONGEST_NAP_ATTEMPTS)
        ++*attempts;
}
