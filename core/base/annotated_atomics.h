/* From here on, each release and acquire of laneway/atomics.h is also told to a program's
 * ThreadSanitizer (see sanitizer.h). It then sees the orderings that it would see in an
 * instrumented library, which our tests show to be enough, so no new kind of hand-over can be
 * forgotten. */
#ifndef LW_BASE_ANNOTATED_ATOMICS_H
#define LW_BASE_ANNOTATED_ATOMICS_H

#include "base/sanitizer.h"

#ifdef LW_BASE_LATCH_H
#error "include this before base/latch.h, whose orderings must be annotated too"
#endif

#ifdef LW_ORDERINGS_ARE_VISIBLE
#define lw_load_unannotated lw_load
#define lw_store_unannotated lw_store
#define lw_fetch_add_unannotated lw_fetch_add
#define lw_cas_unannotated lw_cas
#else

__attribute__((always_inline)) static inline void lw_annotate_write(const volatile void *object,
                                                                    memory_order order)
{
    if (order == LW_RELEASE || order == LW_ACQ_REL || order == LW_SEQ_CST)
        lw_sanitizer_release((const void *)object);
}

__attribute__((always_inline)) static inline void lw_annotate_read(const volatile void *object,
                                                                   memory_order order)
{
    if (order == LW_ACQUIRE || order == LW_ACQ_REL || order == LW_SEQ_CST)
        lw_sanitizer_acquire((const void *)object);
}

/* The names are numbered, since one operation may be an argument of another. */
#define LW_ANNOTATED(...) LW_ANNOTATED_NUMBERED(__COUNTER__, __VA_ARGS__)
#define LW_ANNOTATED_NUMBERED(number, ...) LW_ANNOTATED_AS(number, __VA_ARGS__)
#define LW_ANNOTATED_AS(n, object, write_order, read_order, operation, ...)                        \
    __extension__({                                                                                \
        __auto_type lw_object_##n = (object);                                                      \
        lw_annotate_write(lw_object_##n, write_order);                                             \
        __auto_type lw_value_##n = operation(lw_object_##n, __VA_ARGS__);                          \
        lw_annotate_read(lw_object_##n, read_order);                                               \
        lw_value_##n;                                                                              \
    })
#define LW_ANNOTATED_UPDATE(name, object, value, order)                                            \
    LW_ANNOTATED(object, order, order, atomic_##name##_explicit, value, order)

#undef lw_load
#undef lw_store
#undef lw_exchange
#undef lw_fetch_add
#undef lw_fetch_sub
#undef lw_fetch_or
#undef lw_fetch_and
#undef lw_cas

/* For a hot operation that passes on nothing that users' code or the allocator has touched. */
#define lw_load_unannotated atomic_load_explicit
#define lw_fetch_add_unannotated atomic_fetch_add_explicit
#define lw_cas_unannotated atomic_compare_exchange_strong_explicit
#define lw_store_unannotated atomic_store_explicit

#define LW_STORE_WITH_A_VALUE(object, value, order) (lw_store_unannotated(object, value, order), 0)

#define lw_load(object, order) LW_ANNOTATED(object, LW_RELAXED, order, atomic_load_explicit, order)
#define lw_store(object, value, order)                                                             \
    (void)LW_ANNOTATED(object, order, LW_RELAXED, LW_STORE_WITH_A_VALUE, value, order)
#define lw_exchange(object, value, order) LW_ANNOTATED_UPDATE(exchange, object, value, order)
#define lw_fetch_add(object, value, order) LW_ANNOTATED_UPDATE(fetch_add, object, value, order)
#define lw_fetch_sub(object, value, order) LW_ANNOTATED_UPDATE(fetch_sub, object, value, order)
#define lw_fetch_or(object, value, order) LW_ANNOTATED_UPDATE(fetch_or, object, value, order)
#define lw_fetch_and(object, value, order) LW_ANNOTATED_UPDATE(fetch_and, object, value, order)
#define lw_cas(object, expected, desired, success, failure)                                        \
    LW_ANNOTATED(object, success, (failure) == LW_RELAXED ? (success) : LW_ACQUIRE,                \
                 atomic_compare_exchange_strong_explicit, expected, desired, success, failure)

#endif
#endif
