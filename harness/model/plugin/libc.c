/* More of the system than Laneway's own sources use, since other people's queues do. */
#include "subject/stand_in.h"

#include <linux/futex.h>
#include <malloc.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/* Memory */

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = model_alloc_dirty(size, alignment, CALLER);
    return 0;
}

void *memalign(size_t alignment, size_t size)
{
    return model_alloc_dirty(size, alignment, CALLER);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    (void)address, (void)protection, (void)file, (void)offset;
    if (!(flags & MAP_ANONYMOUS) || flags & MAP_FIXED)
        model_refuse(CALLER, "mmap of a file or at a fixed address");
    return lw_pages_alloc((size + MODEL_PAGE - 1) & -(size_t)MODEL_PAGE);
}

int munmap(void *address, size_t size)
{
    (void)size;
    model_free(address, CALLER);
    return 0;
}

int madvise(void *address, size_t size, int advice)
{
    (void)address, (void)size;
    if (advice == MADV_DONTNEED || advice == MADV_FREE)
        model_refuse(CALLER, "madvise that drops pages");
    return 0;
}

/* Threads */

int *__errno_location(void)
{
    static int numbers[MODEL_THREADS];
    return &numbers[model_self()];
}

pid_t gettid(void)
{
    return (pid_t)pthread_self();
}

/* A thread may move at any time. */
int sched_getcpu(void)
{
    return (int)model_random(MODEL_CPUS);
}

unsigned lw_usable_cpus(void)
{
    return MODEL_CPUS;
}

/* Locks, whose first word is all that any of these kinds uses. */
#define LOCK_CALL(name, parameters, call, answer)                                                  \
    int name parameters                                                                            \
    {                                                                                              \
        call((void *)lock, CALLER);                                                                \
        return answer;                                                                             \
    }

LOCK_CALL(pthread_spin_destroy, (pthread_spinlock_t * lock), model_clear_lock, 0)
LOCK_CALL(pthread_spin_lock, (pthread_spinlock_t * lock), model_lock, 0)
LOCK_CALL(pthread_spin_unlock, (pthread_spinlock_t * lock), model_unlock, 0)
LOCK_CALL(mtx_lock, (mtx_t * lock), model_lock, thrd_success)
LOCK_CALL(mtx_unlock, (mtx_t * lock), model_unlock, thrd_success)

int pthread_spin_init(pthread_spinlock_t *lock, int shared)
{
    (void)shared;
    model_clear_lock((void *)lock, CALLER);
    return 0;
}

int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    return model_try_lock((void *)lock, CALLER) ? 0 : EBUSY;
}

int mtx_init(mtx_t *lock, int kind)
{
    if (kind & mtx_recursive)
        model_refuse(CALLER, "a recursive mutex");
    model_clear_lock(lock, CALLER);
    return thrd_success;
}

int mtx_trylock(mtx_t *lock)
{
    return model_try_lock(lock, CALLER) ? thrd_success : thrd_busy;
}

void mtx_destroy(mtx_t *lock)
{
    model_clear_lock(lock, CALLER);
}

/* Time and chance, which must replay. */

uint64_t lw_deadline(uint64_t ns)
{
    uint64_t now = model_now();
    return ns < LW_FOREVER - now ? now + ns : LW_FOREVER;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    uint64_t now = model_now();
    *time = (struct timespec){(time_t)(now / LW_SECONDS(1)), (long)(now % LW_SECONDS(1))};
    return 0;
}

static uint64_t ns_in(const struct timespec *time)
{
    return LW_SECONDS((uint64_t)time->tv_sec) + (uint64_t)time->tv_nsec;
}

int nanosleep(const struct timespec *time, struct timespec *left)
{
    (void)left;
    model_yield(ns_in(time));
    return 0;
}

int usleep(useconds_t microseconds)
{
    model_yield(LW_US((uint64_t)microseconds));
    return 0;
}

void thrd_yield(void)
{
    (void)sched_yield();
}

int rand(void)
{
    return (int)model_random(RAND_MAX);
}

long random(void)
{
    return model_random(RAND_MAX);
}

static long futex(va_list arguments, const void *caller)
{
    uint32_t *word = va_arg(arguments, uint32_t *);
    int operation = va_arg(arguments, int) & FUTEX_CMD_MASK;
    uint32_t value = va_arg(arguments, uint32_t);
    if (operation == FUTEX_WAKE)
        return model_unpark(word, (int)value);
    if (operation != FUTEX_WAIT)
        model_refuse(caller, "a futex call other than FUTEX_WAIT and FUTEX_WAKE");
    const struct timespec *timeout = va_arg(arguments, const struct timespec *);
    if (model_park(word, value, timeout ? lw_deadline(ns_in(timeout)) : LW_FOREVER))
        return 0;
    errno = ETIMEDOUT;
    return -1;
}

long syscall(long number, ...)
{
    if (number == SYS_gettid)
        return gettid();
    if (number != SYS_futex)
        model_refuse(CALLER, "a system call other than futex and gettid");
    va_list arguments;
    va_start(arguments, number);
    long answer = futex(arguments, CALLER);
    va_end(arguments);
    return answer;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
