/* What a thread takes over from the caller whose work it runs, so that the work behaves as it would
 * have on that caller. */
#ifndef LW_SCATTER_ENVIRONMENT_H
#define LW_SCATTER_ENVIRONMENT_H

#include <laneway/atomics.h>
#include <laneway/status.h>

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

struct lw_environment {
    struct lw_float_mode float_mode;
};

static inline void lw_environment_read(struct lw_environment *environment)
{
    lw_float_mode_read(&environment->float_mode);
}

/* As lw_environment_read, but it writes only a change, so that other caches keep the line. */
static inline void lw_environment_refresh(struct lw_environment *environment)
{
    struct lw_float_mode mode;
    lw_float_mode_read(&mode);
    if (lw_unlikely(!lw_float_mode_equal(&mode, &environment->float_mode)))
        environment->float_mode = mode;
}

/* Gives the calling thread that environment, and keeps its present one in *before. */
static inline void lw_environment_swap(const struct lw_environment *environment,
                                       struct lw_environment *before)
{
    lw_environment_read(before);
    if (!lw_float_mode_equal(&before->float_mode, &environment->float_mode))
        lw_float_mode_write(environment->float_mode);
}

#endif
