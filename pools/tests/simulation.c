#include "simulation.h"

#include <laneway/backend.h>

#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_SIZE = 128 * 1024, CLOCK_NS = 20, YIELD_NS = 1000 };

struct thread {
    ucontext_t context;
    uint64_t due;    /* when it runs next */
    const void *key; /* while it sleeps */
    void (*body)(unsigned index);
    unsigned index;
};

static struct thread threads[SIMULATION_MOST_THREADS];
static char stacks[SIMULATION_MOST_THREADS][STACK_SIZE];
static struct thread *current;
static unsigned thread_count;
static uint64_t now, wake_takes, turns, timed_sleeps;

static void wait_for_turn(uint64_t due)
{
    struct thread *self = current;
    self->due = due;
    for (unsigned i = 0; i < thread_count; i++)
        if (threads[i].due < current->due)
            current = &threads[i];
    now = current->due;
    turns += current != threads;
    if (now == LW_FOREVER ||
        (current != self && swapcontext(&self->context, &current->context) != 0))
        abort();
}

static void run_thread(void)
{
    current->body(current->index);
    wait_for_turn(LW_FOREVER);
}

void simulation_reset(uint64_t wake_ns)
{
    current = threads;
    thread_count = 1;
    now = LW_SECONDS(1);
    wake_takes = wake_ns;
    turns = timed_sleeps = 0;
}

void simulation_spawn(void (*body)(unsigned index), unsigned index)
{
    struct thread *thread = &threads[thread_count];
    *thread = (struct thread){.due = now, .body = body, .index = index};
    if (getcontext(&thread->context) != 0)
        abort();
    thread->context.uc_stack = (stack_t){.ss_sp = stacks[thread_count++], .ss_size = STACK_SIZE};
    makecontext(&thread->context, run_thread, 0);
}

uint64_t simulation_now(void)
{
    return now;
}

void simulation_pass(uint64_t ns)
{
    wait_for_turn(now + ns);
}

bool simulation_sleep(const void *key, uint64_t deadline)
{
    timed_sleeps += deadline != LW_FOREVER;
    current->key = key;
    wait_for_turn(deadline > now ? deadline : now);
    bool woken = !current->key;
    current->key = NULL;
    return woken;
}

int simulation_wake(const void *key, int count)
{
    int woken = 0;
    for (unsigned i = 0; i < thread_count && woken < count; i++) {
        if (threads[i].key == key) {
            threads[i].key = NULL;
            threads[i].due = now + wake_takes;
            woken++;
        }
    }
    return woken;
}

uint64_t simulation_turns(void)
{
    return turns;
}

uint64_t simulation_timed_sleeps(void)
{
    return timed_sleeps;
}

#define STAND_IN(type, name, ...)                                                                  \
    type simulated_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                   \
    type simulated_##name(__VA_ARGS__)

STAND_IN(uint64_t, lw_now, void)
{
    simulation_pass(CLOCK_NS);
    return now;
}

STAND_IN(bool, lw_park, LW_ATOMIC(uint32_t) *word, uint32_t expected, uint64_t deadline)
{
    return lw_load(word, LW_RELAXED) != expected || simulation_sleep(word, deadline);
}

STAND_IN(int, lw_unpark, LW_ATOMIC(uint32_t) *word, int count)
{
    return simulation_wake(word, count);
}

STAND_IN(void, lw_spin, uint64_t ns)
{
    simulation_pass(ns);
}

STAND_IN(void, lw_back_off, unsigned *attempts)
{
    simulation_pass(YIELD_NS);
    ++*attempts;
}

STAND_IN(int, sched_yield, void)
{
    simulation_pass(YIELD_NS);
    return 0;
}

/* The mutex is real: no time passes while a pool holds one. */
STAND_IN(int, pthread_cond_wait, pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    (void)simulation_sleep(condition, LW_FOREVER);
    return pthread_mutex_lock(mutex);
}

STAND_IN(int, pthread_cond_signal, pthread_cond_t *condition)
{
    (void)simulation_wake(condition, 1);
    return 0;
}

STAND_IN(int, pthread_cond_broadcast, pthread_cond_t *condition)
{
    (void)simulation_wake(condition, LW_UNPARK_ALL);
    return 0;
}
