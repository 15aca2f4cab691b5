#include "unlock.h"

#include <pthread.h>

int real_unlock(pthread_mutex_t *mutex) __asm__("__real_pthread_mutex_unlock");
int hooked_unlock(pthread_mutex_t *mutex) __asm__("__wrap_pthread_mutex_unlock");

_Thread_local void (*after_unlock)(void);

int hooked_unlock(pthread_mutex_t *mutex)
{
    int failure = real_unlock(mutex);
    void (*hook)(void) = after_unlock;
    after_unlock = NULL;
    if (hook)
        hook();
    return failure;
}
