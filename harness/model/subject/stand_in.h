/* The files of this folder are the system as the subject sees it: threads, locks, time and memory
 * on top of the model. Their definitions hide the C library's and Laneway's, inside the subject
 * alone. They are not instrumented. Include this first. */
#ifndef HARNESS_MODEL_STAND_IN_H
#define HARNESS_MODEL_STAND_IN_H

#define MODEL_FILE NULL

#include <laneway/backend.h>

#include <errno.h>
#include <pthread.h>

#define CALLER __builtin_return_address(0)

/* Defines the function that instrumented code calls. */
#define HOOK(type, name, parameters, ...)                                                          \
    type __tsan_##name parameters;                                                                 \
    type __tsan_##name parameters                                                                  \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }

enum { MODEL_CPUS = 3, MODEL_PAGE = 4096 };

/* A lock kept in the first word of its object, which is zero while it is free. */
void model_lock(void *object, const void *caller);
bool model_try_lock(void *object, const void *caller);
void model_unlock(void *object, const void *caller);
void model_clear_lock(void *object, const void *caller);

/* A block whose bytes are not zero, so that a field which is never set shows. */
void *model_alloc_dirty(size_t size, size_t alignment, const void *caller);

/* Has the calling thread call destructor(object) when it ends, latest first. */
void model_at_thread_exit(void (*destructor)(void *), void *object);

#endif
