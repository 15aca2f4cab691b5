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
