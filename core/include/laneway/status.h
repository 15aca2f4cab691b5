/* Statuses, errors and the other small types that every header uses. */
#ifndef LANEWAY_STATUS_H
#define LANEWAY_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define LW_BEGIN_DECLS extern "C" {
#define LW_END_DECLS }
#else
#define LW_BEGIN_DECLS
#define LW_END_DECLS
#endif

#define LW_API __attribute__((visibility("default")))
#define LW_MUST_USE __attribute__((warn_unused_result))
#define LW_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))

LW_BEGIN_DECLS

/* Laneway's own errors are negative. Positive errors are yours, errno for example. */
typedef enum lw_status {
    LW_OK = 0,
    LW_REJECTED = -1,            /* the lane is full */
    LW_CANCELLED = -2,           /* cancelled, dropped, evicted or cut off by shutdown */
    LW_TIMED_OUT = -3,           /* a deadline passed */
    LW_MAIN_THREAD_BLOCKED = -4, /* the call could block the main thread */
    LW_WOULD_DEADLOCK = -5,      /* the wait could never end */
    LW_CLOSED = -6,              /* shut down, removed by a reload, or inherited through fork */
    LW_DENIED = -7,              /* the command needs a higher permission */
    LW_INVALID = -8,             /* a bad argument, setting or calling thread */
    LW_NO_MEMORY = -9            /* out of memory, threads or descriptors */
} lw_status;

/* Why a call failed, for a person. Written only on failure; NULL is accepted in its place. */
typedef struct lw_error {
    lw_status status;
    char message[508];
} lw_error;

typedef void (*lw_run_fn)(void *arg);

/* Releases an argument or a value. May run on any thread. NULL means "nothing to release". */
typedef void (*lw_free_fn)(void *pointer);

/* Durations are nanoseconds on the monotonic clock. A negative count gives 0, and one too large
 * gives LW_FOREVER. Each macro evaluates its count once, and is a constant if that is. */
#define LW_US(count) LW_DURATION(count, 1000)
#define LW_MS(count) LW_DURATION(count, 1000000)
#define LW_SECONDS(count) LW_DURATION(count, 1000000000)
#define LW_FOREVER UINT64_MAX

#define LW_DURATION(count, unit)                                                                   \
    (!__builtin_constant_p(count)                ? lw_duration((double)(count), unit)              \
     : !((count) > 0)                            ? UINT64_C(0)                                     \
     : (uint64_t)(count) / (LW_FOREVER / (unit)) ? LW_FOREVER                                      \
                                                 : (uint64_t)(UINT64_C(unit) * (count)))

static inline uint64_t lw_duration(double count, double unit)
{
    double ns = count * unit;
    return !(ns > 0) ? 0 : ns >= 18446744073709551616.0 ? LW_FOREVER : (uint64_t)ns;
}

typedef struct lw_config lw_config;
typedef struct lw_runtime lw_runtime;
typedef struct lw_lane lw_lane;
typedef struct lw_later lw_later;

/* "LW_REJECTED" and "the lane is full", as static strings. Any thread; neither blocks. */
LW_API const char *lw_status_name(int status);
LW_API const char *lw_status_text(int status);

/* The library's version, "major.minor.patch", as a static string. Any thread. */
LW_API const char *lw_version(void);

LW_END_DECLS
#endif
