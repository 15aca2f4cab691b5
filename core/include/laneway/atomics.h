/* The one spelling of atomics in Laneway and its backends: C11's or C++11's, or a model checker's
 * when LW_ATOMICS_SHIM names a header that defines the same macros. */
#ifndef LANEWAY_ATOMICS_H
#define LANEWAY_ATOMICS_H

/* Two 64-byte lines, which x86 prefetches as a pair and some Arm processors use as one. */
#define LW_CACHE_LINE 128

#define lw_likely(condition) __builtin_expect(!!(condition), 1)
#define lw_unlikely(condition) __builtin_expect(!!(condition), 0)

/* Asks for the cache line, to write. Compilers emit x86's instruction only when told to. */
#ifdef __x86_64__
#define lw_prefetch_to_write(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define lw_prefetch_to_write(address) __builtin_prefetch(address, 1)
#endif

#ifndef __cplusplus
#include <stdalign.h>
#endif

#ifdef LW_ATOMICS_SHIM
#include LW_ATOMICS_SHIM
#else

#ifdef __cplusplus
#include <atomic>
#define LW_ATOMIC(type) std::atomic<type>
#define LW_STD(name) std::name
#else
#include <stdatomic.h>
#define LW_ATOMIC(type) _Atomic(type)
#define LW_STD(name) name
#endif

#define LW_RELAXED LW_STD(memory_order_relaxed)
#define LW_ACQUIRE LW_STD(memory_order_acquire)
#define LW_RELEASE LW_STD(memory_order_release)
#define LW_ACQ_REL LW_STD(memory_order_acq_rel)
#define LW_SEQ_CST LW_STD(memory_order_seq_cst)

#define lw_load(object, order) LW_STD(atomic_load_explicit)(object, order)
#define lw_store(object, value, order) LW_STD(atomic_store_explicit)(object, value, order)
#define lw_exchange(object, value, order) LW_STD(atomic_exchange_explicit)(object, value, order)
#define lw_fetch_add(object, value, order) LW_STD(atomic_fetch_add_explicit)(object, value, order)
#define lw_fetch_sub(object, value, order) LW_STD(atomic_fetch_sub_explicit)(object, value, order)
#define lw_fetch_or(object, value, order) LW_STD(atomic_fetch_or_explicit)(object, value, order)
#define lw_fetch_and(object, value, order) LW_STD(atomic_fetch_and_explicit)(object, value, order)
/* Strong compare-and-set. On failure *expected becomes the value found. */
#define lw_cas(object, expected, desired, success, failure)                                        \
    LW_STD(atomic_compare_exchange_strong_explicit)(object, expected, desired, success, failure)
#define lw_fence(order) LW_STD(atomic_thread_fence)(order)

/* Goes in the body of every spin loop. */
#ifdef __x86_64__
#define lw_pause() __builtin_ia32_pause()
#else
#define lw_pause() __extension__({ __asm__ volatile("isb" ::: "memory"); })
#endif

#endif
#endif
