/* Calls that wait for or order other threads, and have no stand-in. The real ones would hang the
 * model or make it report races that are not there. */
#include "model.h"

#define REFUSE_AS(name, what)                                                                      \
    __attribute__((weak)) void refuse_##name(void) __asm__(#name);                                 \
    void refuse_##name(void)                                                                       \
    {                                                                                              \
        model_refuse(__builtin_return_address(0), what);                                           \
    }
#define REFUSE(name) REFUSE_AS(name, #name)
#define REFUSE_WIDE(name)                                                                          \
    REFUSE_AS(name, "an atomic object that is not of 1, 2, 4, 8 or 16 aligned bytes")

REFUSE_WIDE(__atomic_load)
REFUSE_WIDE(__atomic_store)
REFUSE_WIDE(__atomic_exchange)
REFUSE_WIDE(__atomic_compare_exchange)

REFUSE(call_once)
REFUSE(cnd_timedwait)
REFUSE(cnd_wait)
REFUSE(mprotect)
REFUSE(mtx_timedlock)
REFUSE(pthread_barrier_wait)
REFUSE(pthread_cond_clockwait)
REFUSE(pthread_cond_timedwait)
REFUSE(pthread_detach)
REFUSE(pthread_kill)
REFUSE(pthread_mutex_clocklock)
REFUSE(pthread_mutex_timedlock)
REFUSE(pthread_rwlock_rdlock)
REFUSE(pthread_rwlock_tryrdlock)
REFUSE(pthread_rwlock_trywrlock)
REFUSE(pthread_rwlock_wrlock)
REFUSE(sem_post)
REFUSE(sem_timedwait)
REFUSE(sem_trywait)
REFUSE(sem_wait)
REFUSE(thrd_create)
REFUSE(tss_create)
