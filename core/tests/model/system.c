/* The parts of the library that the model stands in for, beyond those in harness/model/subject.
 * This file is not instrumented. */
#include "subject/stand_in.h"

#include "base/blocks.h"
#include "base/fence.h"
#include "base/thread.h"
#include "topology/cpus.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

lw_status lw_thread_spawn(pthread_t *thread, const struct lw_thread_plan *plan,
                          void *(*body)(void *), void *arg, lw_error *error)
{
    (void)plan;
    (void)error;
    (void)pthread_create(thread, NULL, body, arg);
    return LW_OK;
}

void lw_opener_read(struct lw_opener *opener)
{
    (void)opener;
}

lw_status lw_opener_keep(struct lw_opener *opener, lw_error *error)
{
    (void)opener;
    (void)error;
    return LW_OK;
}

void lw_opener_settle(struct lw_opener *opener)
{
    (void)opener;
}

void lw_opener_release(struct lw_opener *opener)
{
    (void)opener;
}

void lw_opener_cpus(const struct lw_opener *opener, struct lw_cpu_mask *cpus)
{
    *cpus = opener->cpus;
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

unsigned __wrap_lw_usable_cpus(void);
unsigned __wrap_lw_usable_cpus(void)
{
    return MODEL_CPUS;
}

void __wrap_lw_cpus_read(struct lw_cpus *cpus);
void __wrap_lw_cpus_read(struct lw_cpus *cpus)
{
    cpus->allowed_count = MODEL_CPUS;
    cpus->quota = LW_NO_QUOTA;
}

/* A block that is kept for reuse is as good as written, so every use must be ordered before. */
void __real_lw_block_free(void *block, enum lw_block_class size);
void __wrap_lw_block_free(void *block, enum lw_block_class size);
void __wrap_lw_block_free(void *block, enum lw_block_class size)
{
    model_access(block, model_block_size(block), true, CALLER);
    __real_lw_block_free(block, size);
}

/* A heavy fence meets each thread at one of its light fences, and orders nothing else. */
static LW_ATOMIC(uint64_t) fence_points[MODEL_THREADS];

void lw_light_fence(void)
{
    (void)lw_exchange(&fence_points[model_self()], 0, LW_ACQ_REL);
}

bool lw_heavy_fence(void)
{
    if (model_choose(4) == 0)
        return false;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++)
        (void)lw_exchange(&fence_points[thread], 0, LW_ACQ_REL);
    return true;
}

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
