/* Mutexes and condition variables, each kept in the first word of its object. */
#include "stand_in.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

static bool take(void *object)
{
    uint32_t unlocked = 0;
    return lw_cas((uint32_t *)object, &unlocked, 1, LW_ACQUIRE, LW_RELAXED);
}

bool model_try_lock(void *object, const void *caller)
{
    bool taken = take(object);
    model_event(taken ? "locks" : "finds locked", object, caller);
    return taken;
}

void model_lock(void *object, const void *caller)
{
    while (!model_try_lock(object, caller))
        model_park(object, 1, LW_FOREVER);
}

void model_unlock(void *object, const void *caller)
{
    lw_store((uint32_t *)object, 0, LW_RELEASE);
    model_event("unlocks", object, caller);
    model_unpark(object, 1);
}

void model_clear_lock(void *object, const void *caller)
{
    model_access(object, sizeof(uint32_t), true, caller);
    *(uint32_t *)object = 0;
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    model_clear_lock(mutex, CALLER);
    mutex->__data.__kind = PTHREAD_MUTEX_DEFAULT;
    return attributes ? pthread_mutexattr_gettype(attributes, &mutex->__data.__kind) : 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    model_clear_lock(mutex, CALLER);
    return 0;
}

static void *unless_recursive(pthread_mutex_t *mutex, const void *caller)
{
    if (mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE)
        model_refuse(caller, "a recursive mutex");
    return mutex;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    model_lock(unless_recursive(mutex, CALLER), CALLER);
    return 0;
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return model_try_lock(unless_recursive(mutex, CALLER), CALLER) ? 0 : EBUSY;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    model_unlock(mutex, CALLER);
    return 0;
}

int pthread_once(pthread_once_t *once, void (*body)(void))
{
    enum { FRESH, RUNNING, DONE };
    uint32_t *state = (uint32_t *)once;
    uint32_t seen = FRESH;
    if (lw_cas(state, &seen, RUNNING, LW_ACQUIRE, LW_ACQUIRE)) {
        body();
        lw_store(state, DONE, LW_RELEASE);
        model_unpark(state, LW_UNPARK_ALL);
        return 0;
    }
    for (; seen != DONE; seen = lw_load(state, LW_ACQUIRE))
        model_park(state, RUNNING, LW_FOREVER);
    return 0;
}

int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
    (void)attributes;
    model_clear_lock(condition, CALLER);
    return 0;
}

int pthread_cond_destroy(pthread_cond_t *condition)
{
    model_clear_lock(condition, CALLER);
    return 0;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    uint32_t signals = lw_fetch_add((uint32_t *)condition, 0, LW_RELAXED);
    model_unlock(mutex, CALLER);
    model_park((uint32_t *)condition, signals, LW_FOREVER);
    model_lock(mutex, CALLER);
    return 0;
}

static int signal_some(void *condition, int count)
{
    lw_fetch_add((uint32_t *)condition, 1, LW_RELAXED);
    model_unpark(condition, count);
    return 0;
}

int pthread_cond_signal(pthread_cond_t *condition)
{
    return signal_some(condition, 1);
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
    return signal_some(condition, LW_UNPARK_ALL);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
