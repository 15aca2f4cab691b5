/* Starting threads, and what differs between C libraries about them. */
#ifndef LW_BASE_THREAD_H
#define LW_BASE_THREAD_H

#include "base/cpu_mask.h"

#include <laneway/status.h>

#include <pthread.h>
#include <signal.h>
#include <sys/types.h>
#include <time.h>

/* A mutex that spins briefly before it sleeps, where the C library has one. */
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#define LW_MUTEX_INITIALIZER PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define LW_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

/* Initial-exec is the fastest, but a module that uses it can be loaded late only if all its
 * thread-local data fits the little that glibc keeps spare, and musl keeps none. The static library
 * may become part of any module; in a program, the linker removes the call. */
#if defined(LW_SHARED_LIBRARY) && defined(__GLIBC__)
#define LW_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define LW_THREAD_LOCAL _Thread_local
#endif

/* The kernel's number for the calling thread. */
pid_t lw_thread_id(void);

static inline uint64_t lw_thread_cpu_ns(void)
{
    struct timespec used = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used); /* cannot fail for this clock */
    return LW_SECONDS((uint64_t)used.tv_sec) + (uint64_t)used.tv_nsec;
}

/* What the thread that opened a runtime or a pool would pass on to a thread of its own. */
struct lw_opener {
    sigset_t blocked;
    struct lw_cpu_mask cpus;    /* empty if the kernel would not say */
    struct lw_starter *starter; /* see lw_opener_keep */
};

/* Reads it from the calling thread. */
void lw_opener_read(struct lw_opener *opener);

/* For threads that are started later, on any thread's account. They would inherit that thread's
 * priority, and without privileges could not regain the opener's. So the opener leaves an idle
 * thread behind, which starts them all until lw_opener_release. Never release in a forked child. */
lw_status lw_opener_keep(struct lw_opener *opener, lw_error *error);
/* Waits for the threads whose plans said settles_later. */
void lw_opener_settle(struct lw_opener *opener);
void lw_opener_release(struct lw_opener *opener);

/* The opener's CPUs, following any change since made to the whole process, as by taskset -a. */
void lw_opener_cpus(const struct lw_opener *opener, struct lw_cpu_mask *cpus);

#define LW_LEAST_STACK_SIZE ((size_t)128 << 10) /* glibc's least on aarch64 */
#define LW_MOST_STACK_SIZE ((size_t)1 << 30)

/* What a user may choose for the threads of a lane or a pool. Zero is the default throughout. */
struct lw_thread_settings {
    size_t stack_size;       /* besides thread-local data; 0 for 8 MiB */
    struct lw_cpu_mask cpus; /* empty for the opener's */
    bool has_nice;
    int nice;
};

struct lw_thread_plan {
    const char *name;                          /* cut to Linux's 15 bytes */
    const struct lw_opener *opener;            /* NULL for the calling thread */
    const struct lw_thread_settings *settings; /* NULL for the defaults */
    /* Such a thread blocks what the opener blocked, and SIGPIPE. Any other blocks all but faults.
     */
    bool runs_user_code;
    bool settles_later; /* the caller starts several, and will then call lw_opener_settle */
};

/* Starts body(arg) on a joinable thread, which has all that the plan says before body runs.
 * The plan is not kept. LW_INVALID if the system refuses a setting, and otherwise LW_NO_MEMORY,
 * with the reason in *error; body has not run then. No cancellation point. */
lw_status lw_thread_spawn(pthread_t *thread, const struct lw_thread_plan *plan,
                          void *(*body)(void *), void *arg, lw_error *error);

/* Holds off pthread_cancel until the end of the enclosing block. */
#define LW_NO_CANCEL_IN_SCOPE                                                                      \
    __attribute__((cleanup(lw_cancel_restore), unused)) const int lw_cancel_state =                \
        lw_cancel_disable()

static inline int lw_cancel_disable(void)
{
    int state = PTHREAD_CANCEL_ENABLE;
    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void lw_cancel_restore(const int *state)
{
    (void)pthread_setcancelstate(*state, NULL);
}

#endif
