/* Tells ThreadSanitizer about a hand-over, when the program is built with it and the library is
 * not. The sanitizer cannot see our atomics then, and would report every hand-over as a race.
 *
 * What a thread did before lw_sanitizer_release(key) is ordered before what another does after a
 * later lw_sanitizer_acquire(key). Release before the store that publishes, and acquire after the
 * load that finds. A key is any address of ours; the narrower it is, the fewer real races it hides.
 */
#ifndef LW_BASE_SANITIZER_H
#define LW_BASE_SANITIZER_H

#include <laneway/atomics.h>

/* An instrumented library, and the weak-memory model, must judge our real orderings. */
#if defined(__SANITIZE_THREAD__) || defined(LW_ATOMICS_SHIM)
#define LW_ORDERINGS_ARE_VISIBLE
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LW_ORDERINGS_ARE_VISIBLE
#endif
#endif

#ifdef LW_ORDERINGS_ARE_VISIBLE

static inline void lw_sanitizer_release(const void *key)
{
    (void)key;
}

static inline void lw_sanitizer_acquire(const void *key)
{
    (void)key;
}

#else

/* Null unless the sanitizer's runtime is in the process. */
void lw_tsan_release(const void *key) __asm__("__tsan_release")
    __attribute__((weak, cold, nothrow, visibility("default")));
void lw_tsan_acquire(const void *key) __asm__("__tsan_acquire")
    __attribute__((weak, cold, nothrow, visibility("default")));

#ifdef __x86_64__

/* Otherwise gcc counts its lines against inlining. */
#if __GNUC__ >= 9
#define LW_SHORT_ASM volatile __inline__
#else
#define LW_SHORT_ASM volatile
#endif

/* One comparison and a branch. A call in C, even a cold one, makes every function around it save
 * registers. The call steps
 * over the red zone. */
#define LW_CALL_TSAN(name, key)                                                                    \
    __asm__ LW_SHORT_ASM(".weak __tsan_" name "\n"                                                 \
                         "cmpq $0, __tsan_" name "@GOTPCREL(%%rip); jne 1f; 2:\n"                  \
                         ".subsection 1\n"                                                         \
                         "1: lea %0, %%r11; lea -128(%%rsp), %%rsp\n"                              \
                         "call lw_tsan_" name "_keeping_registers\n"                               \
                         "lea 128(%%rsp), %%rsp; jmp 2b\n"                                         \
                         ".previous"                                                               \
                         :                                                                         \
                         : "m"(*(const char *)(key))                                               \
                         : "r11", "cc", "memory")

__attribute__((always_inline)) static inline void lw_sanitizer_release(const void *key)
{
    LW_CALL_TSAN("release", key);
}

__attribute__((always_inline)) static inline void lw_sanitizer_acquire(const void *key)
{
    LW_CALL_TSAN("acquire", key);
}

#else

static inline void lw_sanitizer_release(const void *key)
{
    if (lw_unlikely(lw_tsan_release))
        lw_tsan_release(key);
}

static inline void lw_sanitizer_acquire(const void *key)
{
    if (lw_unlikely(lw_tsan_acquire))
        lw_tsan_acquire(key);
}

#endif
#endif
#endif
