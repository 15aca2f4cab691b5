/* Forced into every file of the build that runs under qemu-user.
 *
 * Arm keeps a store-release ahead of a later load-acquire, so seq_cst stores and loads compile to
 * those alone. QEMU 7.2 on x86 puts no fence between the two and lets the load go first, which
 * breaks any hand-shake where each side stores and then looks. This puts the fence there. */
#ifndef LW_TESTS_QEMU_ATOMICS_H
#define LW_TESTS_QEMU_ATOMICS_H

#pragma GCC system_header

#include <stdatomic.h>

#undef atomic_store_explicit
#define atomic_store_explicit(object, value, order)                                                \
    __extension__({                                                                                \
        __auto_type object_ = (object);                                                            \
        __typeof__((void)0, *object_) value_ = (value);                                            \
        __atomic_store(object_, &value_, order);                                                   \
        if ((order) == memory_order_seq_cst)                                                       \
            atomic_thread_fence(memory_order_seq_cst);                                             \
    })

#endif
