/* Threads, and what each keeps for itself. */
#include "stand_in.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

enum { KEYS = 16, EXIT_CALLS = 16 };

static struct thread {
    void *(*body)(void *);
    void *arg, *result;
    uint32_t ended;
    void *specific[KEYS];
    struct exit_call {
        void (*destructor)(void *);
        void *object;
    } exit_calls[EXIT_CALLS];
    unsigned exit_call_count;
} threads[MODEL_THREADS];

static void (*destructors[KEYS])(void *);
static unsigned key_count;

void model_at_thread_exit(void (*destructor)(void *), void *object)
{
    struct thread *self = &threads[model_self()];
    if (self->exit_call_count == EXIT_CALLS)
        model_refuse(NULL, "so many thread_local objects with destructors");
    self->exit_calls[self->exit_call_count++] = (struct exit_call){destructor, object};
}

static void run_destructors(void)
{
    struct thread *self = &threads[model_self()];
    while (self->exit_call_count) {
        struct exit_call call = self->exit_calls[--self->exit_call_count];
        call.destructor(call.object);
    }
    void **specific = self->specific;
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

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *arg)
{
    (void)attributes;
    unsigned number = model_spawn(run_thread);
    threads[number].body = body;
    threads[number].arg = arg;
    *thread = number + 1;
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

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus)
{
    (void)thread;
    (void)size;
    (void)cpus;
    return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
