/* The macros of laneway/atomics.h, as calls to the model. An ordering is a pointer to the place
 * that named it, so that the model can list them all and weaken any one while it runs. */
#ifndef HARNESS_MODEL_SHIM_H
#define HARNESS_MODEL_SHIM_H

#include "model.h"

#define LW_ATOMIC(type) __typeof__(type)

typedef const struct model_site *memory_order;

#ifndef MODEL_FILE
#define MODEL_FILE __FILE__
#endif

#define MODEL_SITE(order)                                                                          \
    ({                                                                                             \
        static const struct model_site model_site_                                                 \
            __attribute__((section("model_sites"))) = {MODEL_FILE, __LINE__, order};               \
        &model_site_;                                                                              \
    })

#define LW_RELAXED MODEL_SITE(0)
#define LW_ACQUIRE MODEL_SITE(MODEL_ACQUIRE)
#define LW_RELEASE MODEL_SITE(MODEL_RELEASE)
#define LW_ACQ_REL MODEL_SITE(MODEL_ACQUIRE | MODEL_RELEASE)
#define LW_SEQ_CST MODEL_SITE(MODEL_ACQUIRE | MODEL_RELEASE | MODEL_TOTAL)

#define MODEL_WORD(object)                                                                         \
    union {                                                                                        \
        __typeof__(*(object)) typed_;                                                              \
        uint64_t bits_;                                                                            \
    }
#define MODEL_BITS(object, value) (((MODEL_WORD(object)){.typed_ = (value)}).bits_)
#define MODEL_TYPED(object, bits) ({ ((MODEL_WORD(object)){.bits_ = (bits)}).typed_; })
#define MODEL_UPDATE(object, update, value, order)                                                 \
    MODEL_TYPED(object,                                                                            \
                model_update(object, sizeof *(object), update, MODEL_BITS(object, value), order))

#define lw_load(object, order) MODEL_TYPED(object, model_load(object, sizeof *(object), order))
#define lw_store(object, value, order)                                                             \
    model_store(object, sizeof *(object), MODEL_BITS(object, value), order)
#define lw_exchange(object, value, order) MODEL_UPDATE(object, MODEL_EXCHANGE, value, order)
#define lw_fetch_add(object, value, order) MODEL_UPDATE(object, MODEL_ADD, value, order)
#define lw_fetch_sub(object, value, order) MODEL_UPDATE(object, MODEL_SUB, value, order)
#define lw_fetch_or(object, value, order) MODEL_UPDATE(object, MODEL_OR, value, order)
#define lw_fetch_and(object, value, order) MODEL_UPDATE(object, MODEL_AND, value, order)
#define lw_cas(object, expected, desired, success, failure)                                        \
    model_cas(object, sizeof *(object), expected, MODEL_BITS(object, desired), success, failure)
#define lw_fence(order) model_fence(order)
#define lw_pause() model_yield(0)

#endif
