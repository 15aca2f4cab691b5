/* The C++ runtime, by its names in the Itanium ABI. */
#include "subject/stand_in.h"

/* Else libstdc++ would count references without atomics. */
char __libc_single_threaded;

/* Weak, since a program may replace them. Sizes, alignments and std::nothrow come in registers, so
 * a function can ignore those that it does not need. */
#define NEW(name)                                                                                  \
    __attribute__((weak)) void *name(size_t size);                                                 \
    void *name(size_t size)                                                                        \
    {                                                                                              \
        return model_alloc_dirty(size, alignof(max_align_t), CALLER);                              \
    }
#define ALIGNED_NEW(name)                                                                          \
    __attribute__((weak)) void *name(size_t size, size_t alignment);                               \
    void *name(size_t size, size_t alignment)                                                      \
    {                                                                                              \
        return model_alloc_dirty(size, alignment, CALLER);                                         \
    }
#define DELETE(name)                                                                               \
    __attribute__((weak)) void name(void *block);                                                  \
    void name(void *block)                                                                         \
    {                                                                                              \
        model_free(block, CALLER);                                                                 \
    }
#define OPERATORS(new, delete)                                                                     \
    NEW(new##m)                                                                                    \
    NEW(new##mRKSt9nothrow_t)                                                                      \
    ALIGNED_NEW(new##mSt11align_val_t)                                                             \
    ALIGNED_NEW(new##mSt11align_val_tRKSt9nothrow_t)                                               \
    DELETE(delete##Pv)                                                                             \
    DELETE(delete##Pvm)                                                                            \
    DELETE(delete##PvSt11align_val_t)                                                              \
    DELETE(delete##PvmSt11align_val_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)

HOOK(void, vptr_read, (void **at), model_access(at, sizeof *at, false, CALLER))
/* A destructor sets the pointer to what it was, which is no write. */
HOOK(void, vptr_update, (void **at, void *value),
     model_access(at, sizeof *at, *at != value, CALLER))

/* Of a function's static variable. The compiler tests the first byte itself. */
struct guard {
    uint8_t made;
    uint32_t lock;
};

int __cxa_guard_acquire(struct guard *guard);
int __cxa_guard_acquire(struct guard *guard)
{
    model_lock(&guard->lock, CALLER);
    if (!lw_load(&guard->made, LW_RELAXED))
        return 1;
    model_unlock(&guard->lock, CALLER);
    return 0;
}

void __cxa_guard_release(struct guard *guard);
void __cxa_guard_release(struct guard *guard)
{
    lw_store(&guard->made, 1, LW_RELEASE);
    model_unlock(&guard->lock, CALLER);
}

void __cxa_guard_abort(struct guard *guard);
void __cxa_guard_abort(struct guard *guard)
{
    model_unlock(&guard->lock, CALLER);
}

int __cxa_thread_atexit(void (*destructor)(void *), void *object);
int __cxa_thread_atexit(void (*destructor)(void *), void *object)
{
    model_at_thread_exit(destructor, object);
    return 0;
}

/* An execution has no exit. */
int __cxa_atexit(void);
int __cxa_atexit(void)
{
    return 0;
}
