/* The system, as the subject sees it: threads, locks, time and memory on top of the model. These
 * definitions hide the C library's, inside the subject alone. This file is not instrumented. */
#include "base/thread.h"
#include "topology/cpus.h"

#include <laneway/backend.h>

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

#define CALLER __builtin_return_address(0)

enum { KEYS = 16, CPUS = 3, PAGE = 4096 };

static struct thread {
    void *(*body)(void *);
    void *arg, *result;
    uint32_t ended;
    void *specific[KEYS];
} threads[MODEL_THREADS];

static void (*destructors[KEYS])(void *);
static unsigned key_count;

/* Threads */

static void run_destructors(void)
{
    void **specific = threads[model_self()].specific;
    for (int round = 0; round < 4; round++) {
        for (unsigned key = 0; key < key_count; key++) {
            void *value = specific[key];
            specific[key] = NULL;
            if (value && destructors[key])
                destructors[key](value);
        }
    }
}

static void run_thread(void)
{
    struct thread *self = &threads[model_self()];
    self->result = self->body(self->arg);
    run_destructors();
    lw_store(&self->ended, 1, LW_RELEASE);
    model_unpark(&self->ended, LW_UNPARK_ALL);
}

static void run_check(void (*check)(void))
{
    check();
    run_destructors();
}

extern const struct model_site __start_model_sites[], __stop_model_sites[];

__attribute__((constructor)) static void introduce(void)
{
    model_add_subject(__start_model_sites, __stop_model_sites, run_check);
}

lw_status lw_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                          lw_error *error)
{
    (void)name;
    (void)error;
    unsigned number = model_spawn(run_thread);
    threads[number].body = body;
    threads[number].arg = arg;
    *thread = number + 1;
    return LW_OK;
}

lw_status lw_thread_spawn(pthread_t *thread, const struct lw_thread_plan *plan,
                          void *(*body)(void *), void *arg, lw_error *error)
{
    return lw_thread_start(thread, plan->name, body, arg, error);
}

void lw_opener_read(struct lw_opener *opener)
{
    (void)opener;
}

pid_t lw_thread_id(void)
{
    return (pid_t)model_self() + 1;
}

int pthread_setcancelstate(int state, int *before)
{
    if (before)
        *before = state;
    return 0;
}

pthread_t pthread_self(void)
{
    return model_self() + 1;
}

int pthread_join(pthread_t thread, void **result)
{
    struct thread *other = &threads[thread - 1];
    while (!lw_load(&other->ended, LW_ACQUIRE))
        model_park(&other->ended, 0, LW_FOREVER);
    if (result)
        *result = other->result;
    return 0;
}

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    if (key_count == KEYS)
        return EAGAIN;
    destructors[key_count] = destructor;
    *key = key_count++;
    return 0;
}

int pthread_key_delete(pthread_key_t key)
{
    destructors[key] = NULL;
    return 0;
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    threads[model_self()].specific[key] = (void *)value;
    return 0;
}

void *pthread_getspecific(pthread_key_t key)
{
    return threads[model_self()].specific[key];
}

/* Each execution would add its handlers again. */
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    (void)prepare;
    (void)parent;
    (void)child;
    return 0;
}

/* What the compiler calls to find a _Thread_local: the argument is a module and an offset. */
void *__tls_get_addr(const size_t place[2]);
void *__tls_get_addr(const size_t place[2])
{
    return (char *)model_thread_storage() + place[1];
}

/* Locks, each kept in the first word of its object */

static bool try_lock(void *object)
{
    uint32_t unlocked = 0;
    return lw_cas((uint32_t *)object, &unlocked, 1, LW_ACQUIRE, LW_RELAXED);
}

static int lock(void *object)
{
    while (!try_lock(object))
        model_park(object, 1, LW_FOREVER);
    return 0;
}

static int unlock(void *object)
{
    lw_store((uint32_t *)object, 0, LW_RELEASE);
    model_unpark(object, 1);
    return 0;
}

static int clear(void *object)
{
    model_access(object, sizeof(uint32_t), true, CALLER);
    *(uint32_t *)object = 0;
    return 0;
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    (void)attributes;
    return clear(mutex);
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return clear(mutex);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return lock(mutex);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return try_lock(mutex) ? 0 : EBUSY;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return unlock(mutex);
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
    return clear(condition);
}

int pthread_cond_destroy(pthread_cond_t *condition)
{
    return clear(condition);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    uint32_t signals = lw_fetch_add((uint32_t *)condition, 0, LW_RELAXED);
    unlock(mutex);
    model_park((uint32_t *)condition, signals, LW_FOREVER);
    return lock(mutex);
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

/* Waiting and time */

bool lw_park(uint32_t *word, uint32_t expected, uint64_t deadline)
{
    return model_park(word, expected, deadline);
}

int lw_unpark(uint32_t *word, int count)
{
    return model_unpark(word, count);
}

void lw_spin(uint64_t ns)
{
    model_yield(ns);
}

void lw_back_off(unsigned *attempts)
{
    model_yield(UINT64_C(16) << (*attempts < 13 ? *attempts : 13));
    ++*attempts;
}

int sched_yield(void)
{
    model_yield(LW_US(1));
    return 0;
}

uint64_t lw_now(void)
{
    return model_now();
}

uint64_t lw_ticks(void)
{
    return model_now();
}

double lw_ns_per_tick(void)
{
    return 1;
}

unsigned __wrap_lw_usable_cpus(void);
unsigned __wrap_lw_usable_cpus(void)
{
    return CPUS;
}

void __wrap_lw_cpus_read(struct lw_cpus *cpus);
void __wrap_lw_cpus_read(struct lw_cpus *cpus)
{
    cpus->allowed_count = CPUS;
    cpus->quota = LW_NO_QUOTA;
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus)
{
    (void)thread;
    (void)size;
    (void)cpus;
    return 0;
}

/* Memory */

void *malloc(size_t size)
{
    return model_alloc(size, alignof(max_align_t), CALLER);
}

void *calloc(size_t count, size_t size)
{
    return model_alloc(count * size, alignof(max_align_t), CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return model_alloc(size, alignment, CALLER);
}

void *lw_lines_alloc(size_t size)
{
    return model_alloc(size, LW_CACHE_LINE, CALLER);
}

void *lw_pages_alloc(size_t size)
{
    return model_alloc(size, PAGE, CALLER);
}

void free(void *block)
{
    model_free(block, CALLER);
}

void lw_pages_free(void *pages, size_t size)
{
    (void)size;
    model_free(pages, CALLER);
}

static void *copy(void *to, const void *from, size_t size, const void *caller)
{
    model_access(from, size, false, caller);
    model_access(to, size, true, caller);
    bcopy(from, to, size); // NOLINT(*bcopy,*-unsafe-functions): memmove is hidden here
    return to;
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    size_t old_size = model_block_size(block);
    void *moved = copy(malloc(size), block, size < old_size ? size : old_size, CALLER);
    model_free(block, CALLER);
    return moved;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return copy(to, from, size, CALLER);
}

void *memmove(void *to, const void *from, size_t size)
{
    return copy(to, from, size, CALLER);
}

void *memset(void *to, int byte, size_t size)
{
    model_access(to, size, true, CALLER);
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}

/* The compiler's hooks */

#define HOOK(name, parameters, body)                                                               \
    void __tsan_##name parameters;                                                                 \
    void __tsan_##name parameters                                                                  \
    {                                                                                              \
        body;                                                                                      \
    }
#define ACCESS_HOOKS(size)                                                                         \
    HOOK(read##size, (void *at), model_access(at, size, false, CALLER))                            \
    HOOK(write##size, (void *at), model_access(at, size, true, CALLER))                            \
    HOOK(unaligned_read##size, (void *at), model_access(at, size, false, CALLER))                  \
    HOOK(unaligned_write##size, (void *at), model_access(at, size, true, CALLER))

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
HOOK(read_range, (void *at, size_t size), model_access(at, size, false, CALLER))
HOOK(write_range, (void *at, size_t size), model_access(at, size, true, CALLER))
HOOK(memcpy, (void *to, const void *from, size_t size), copy(to, from, size, CALLER))
HOOK(memmove, (void *to, const void *from, size_t size), copy(to, from, size, CALLER))
HOOK(memset, (void *to, int byte, size_t size), memset(to, byte, size))
HOOK(func_entry, (void *caller), (void)caller)
HOOK(func_exit, (void), )
HOOK(init, (void), )

/* The annotations of the backends whose atomics are another library's. No check uses those. */
#define UNUSED_HOOK(name)                                                                          \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        model_fail(__FILE__, __LINE__, "no call of " #name);                                       \
    }
UNUSED_HOOK(__tsan_acquire)
UNUSED_HOOK(__tsan_release)
UNUSED_HOOK(AnnotateIgnoreWritesBegin)
UNUSED_HOOK(AnnotateIgnoreWritesEnd)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
