/* What a thread takes over from the caller whose work it runs, so that the work behaves as it would
 * have on that caller. */
#ifndef LW_SCATTER_ENVIRONMENT_H
#define LW_SCATTER_ENVIRONMENT_H

#include "base/thread_state.h"

/* Rounding, flushing to zero, precision and traps. The registers are used directly, since fegetenv
 * costs many times a whole fork. */
#ifdef __x86_64__

struct lw_float_mode {
    uint32_t sse;
    uint16_t x87;
};

/* The bits of MXCSR that say what has happened, not what to do. */
#define LW_SSE_FLAGS 0x3fU

static inline void lw_float_mode_read(struct lw_float_mode *mode)
{
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(mode->sse), "=m"(mode->x87));
}

static inline bool lw_float_mode_equal(const struct lw_float_mode *a, const struct lw_float_mode *b)
{
    return ((a->sse ^ b->sse) & ~LW_SSE_FLAGS) == 0 && a->x87 == b->x87;
}

/* An old x87 flag would fire as soon as its trap was enabled, so those are cleared. */
static inline void lw_float_mode_write(struct lw_float_mode mode)
{
    __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(mode.sse), "m"(mode.x87) : "memory");
}

#else

struct lw_float_mode {
    uint64_t fpcr;
};

static inline void lw_float_mode_read(struct lw_float_mode *mode)
{
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode->fpcr));
}

static inline bool lw_float_mode_equal(const struct lw_float_mode *a, const struct lw_float_mode *b)
{
    return a->fpcr == b->fpcr;
}

static inline void lw_float_mode_write(struct lw_float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode.fpcr) : "memory");
}

#endif

/* A main thread is not one by its role, so a helper adds that, which keeps a fork cheap. */
struct lw_environment {
    struct lw_float_mode float_mode;
    struct lw_role caller;
    unsigned main_of;
};

static inline void lw_environment_read(struct lw_environment *environment)
{
    lw_float_mode_read(&environment->float_mode);
    environment->caller = lw_this_thread.role;
    environment->main_of = lw_load(&lw_this_thread.main_of, LW_RELAXED);
}

static inline uintptr_t lw_word_at(const struct lw_role *role, size_t offset)
{
    uintptr_t word = 0;
    __builtin_memcpy(&word, (const char *)role + offset, sizeof word);
    return word;
}

/* As lw_environment_read, but it writes only a change, so that other caches keep the line. */
static inline void lw_environment_refresh(struct lw_environment *environment)
{
    struct lw_float_mode mode;
    lw_float_mode_read(&mode);
    uintptr_t changes = lw_load(&lw_this_thread.main_of, LW_RELAXED) ^ environment->main_of;
#pragma GCC unroll 8
    for (size_t at = 0; at < sizeof environment->caller; at += sizeof changes)
        changes |= lw_word_at(&lw_this_thread.role, at) ^ lw_word_at(&environment->caller, at);
    if (lw_unlikely(changes || !lw_float_mode_equal(&mode, &environment->float_mode)))
        lw_environment_read(environment);
}

/* Gives the calling thread back an environment that it read. */
static inline void lw_environment_restore(const struct lw_environment *environment)
{
    struct lw_float_mode present;
    lw_float_mode_read(&present);
    if (!lw_float_mode_equal(&present, &environment->float_mode))
        lw_float_mode_write(environment->float_mode);
    lw_role_restore(&environment->caller);
}

/* Gives it another thread's, and keeps its own in *own. */
static inline void lw_environment_borrow(const struct lw_environment *environment,
                                         struct lw_environment *own)
{
    lw_environment_read(own);
    if (!lw_float_mode_equal(&own->float_mode, &environment->float_mode))
        lw_float_mode_write(environment->float_mode);
    lw_this_thread.role = environment->caller;
    lw_this_thread.role.is_main |= environment->main_of != 0;
}

#endif
