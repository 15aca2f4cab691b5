/* What instrumented code calls for an atomic operation, however it was spelt. */
#include "subject/stand_in.h"

static int order_of(int order)
{
    /* x86's hints for lock elision are in the high bits. */
    switch (order & 0x7fff) {
    case __ATOMIC_RELAXED:
        return 0;
    case __ATOMIC_CONSUME: /* which compilers treat so */
    case __ATOMIC_ACQUIRE:
        return MODEL_ACQUIRE;
    case __ATOMIC_RELEASE:
        return MODEL_RELEASE;
    case __ATOMIC_ACQ_REL:
        return MODEL_ACQUIRE | MODEL_RELEASE;
    default:
        return MODEL_ACQUIRE | MODEL_RELEASE | MODEL_TOTAL;
    }
}

#define SITE(use, order) model_site_at(__builtin_frame_address(0), use, order_of(order))
#define SWAP_SITES SITE(MODEL_SWAP, success), SITE(MODEL_NO_SWAP, failure)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UPDATE_HOOK(bits, type, name, update)                                                      \
    HOOK(type, atomic##bits##_##name, (type * at, type value, int order),                          \
         return (type)model_update(at, sizeof *at, update, value, SITE(MODEL_UPDATE, order)))

/* gcc calls the strong and weak forms of a compare-and-set, and clang the last for both. */
#define ATOMIC_HOOKS(bits, type)                                                                   \
    HOOK(type, atomic##bits##_load, (const type *at, int order),                                   \
         return (type)model_load(at, sizeof *at, SITE(MODEL_LOAD, order)))                         \
    HOOK(void, atomic##bits##_store, (type * at, type value, int order),                           \
         model_store(at, sizeof *at, value, SITE(MODEL_STORE, order)))                             \
    UPDATE_HOOK(bits, type, exchange, MODEL_EXCHANGE)                                              \
    UPDATE_HOOK(bits, type, fetch_add, MODEL_ADD)                                                  \
    UPDATE_HOOK(bits, type, fetch_sub, MODEL_SUB)                                                  \
    UPDATE_HOOK(bits, type, fetch_or, MODEL_OR)                                                    \
    UPDATE_HOOK(bits, type, fetch_and, MODEL_AND)                                                  \
    UPDATE_HOOK(bits, type, fetch_xor, MODEL_XOR)                                                  \
    UPDATE_HOOK(bits, type, fetch_nand, MODEL_NAND)                                                \
    HOOK(int, atomic##bits##_compare_exchange_strong,                                              \
         (type * at, type * expected, type desired, int success, int failure),                     \
         return model_cas(at, sizeof *at, expected, desired, SWAP_SITES))                          \
    HOOK(int, atomic##bits##_compare_exchange_weak,                                                \
         (type * at, type * expected, type desired, int success, int failure),                     \
         return model_weak_cas(at, sizeof *at, expected, desired, SWAP_SITES))                     \
    HOOK(type, atomic##bits##_compare_exchange_val,                                                \
         (type * at, type expected, type desired, int success, int failure),                       \
         model_cas(at, sizeof *at, &expected, desired, SWAP_SITES);                                \
         return expected)
// NOLINTEND(bugprone-macro-parentheses)

ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(16, uint16_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)
ATOMIC_HOOKS(128, model_value)
HOOK(void, atomic_thread_fence, (int order), model_fence(SITE(MODEL_FENCE, order)))
HOOK(void, atomic_signal_fence, (int order), (void)order)
