/* A new thread gives itself its name, CPUs, priority and signal mask, in that order, while its
 * creator waits. So a refusal reaches the caller, and no code runs under the wrong settings. */
#include "base/thread.h"
#include "base/report.h"

#include <errno.h>
#include <link.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What glibc usually gives, but whatever the C library and the stack limit. */
#define DEFAULT_STACK_SIZE ((size_t)8 << 20)

/* On the creator's stack, so the new thread may use it only until it posts settled. */
struct birth {
    struct lw_thread_plan plan;
    void *(*body)(void *);
    void *arg;
    sem_t settled;
    const char *refused; /* the setting, if there was one */
    int cause;
};

pid_t lw_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* On Linux these calls are about one thread. musl therefore leaves the sched_ ones out, and glibc's
 * pthread_ ones answer from a cache. */
static void read_priority(int *policy, int *priority, int *nice)
{
    struct sched_param parameters = {0};
    *policy = (int)syscall(SYS_sched_getscheduler, 0);
    (void)syscall(SYS_sched_getparam, 0, &parameters);
    *priority = parameters.sched_priority;
    *nice = getpriority(PRIO_PROCESS, 0);
}

void lw_opener_read(struct lw_opener *opener)
{
    *opener = (struct lw_opener){0};
    (void)pthread_sigmask(SIG_BLOCK, NULL, &opener->blocked);
    (void)sched_getaffinity(0, sizeof opener->cpus, opener->cpus.sets);
    read_priority(&opener->policy, &opener->priority, &opener->nice);
    /* Such a thread has asked that its children get no more than the usual. */
    if (opener->policy >= 0 && (opener->policy & SCHED_RESET_ON_FORK)) {
        opener->policy &= ~SCHED_RESET_ON_FORK;
        if (opener->policy != SCHED_BATCH && opener->policy != SCHED_IDLE)
            opener->policy = SCHED_OTHER;
        opener->priority = 0;
        opener->nice = opener->nice > 0 ? opener->nice : 0;
    }
}

/* Returns the setting that was refused, with errno set. What the opener had is only tried, since
 * the process may have lost the right to it since. */
static const char *take_settings(const struct lw_opener *opener,
                                 const struct lw_thread_settings *settings)
{
    if (lw_cpu_mask_count(&settings->cpus) == 0)
        (void)sched_setaffinity(0, sizeof opener->cpus, opener->cpus.sets);
    else if (sched_setaffinity(0, sizeof settings->cpus, settings->cpus.sets) != 0)
        return "cpus";

    int policy;
    int priority;
    int nice;
    read_priority(&policy, &priority, &nice);
    if (policy != opener->policy || priority != opener->priority)
        (void)syscall(SYS_sched_setscheduler, 0, opener->policy,
                      &(struct sched_param){.sched_priority = opener->priority});
    int wanted = settings->has_nice ? settings->nice : opener->nice;
    if (wanted != nice && setpriority(PRIO_PROCESS, 0, wanted) != 0 && settings->has_nice)
        return "nice";
    return NULL;
}

/* A cut in the middle of a UTF-8 character would break the tools that list threads. */
static void take_name(const char *name)
{
    char cut[16] = "";
    size_t length = strnlen(name, sizeof cut - 1);
    while (length > 0 && ((unsigned char)name[length] & 0xc0) == 0x80)
        length--;
    memcpy(cut, name, length);
    (void)prctl(PR_SET_NAME, cut);
}

static void *begin_thread(void *shared)
{
    struct birth *birth = shared;
    void *(*body)(void *) = birth->body;
    void *arg = birth->arg;
    take_name(birth->plan.name);
    const char *refused = take_settings(birth->plan.opener, birth->plan.settings);
    birth->refused = refused;
    birth->cause = errno;
    if (!refused && birth->plan.runs_user_code) {
        sigset_t blocked = birth->plan.opener->blocked;
        sigaddset(&blocked, SIGPIPE);
        (void)pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    }
    (void)sem_post(&birth->settled);
    return refused ? NULL : body(arg);
}

static int add_thread_locals(struct dl_phdr_info *module, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

/* glibc takes a thread's thread-local data out of its stack. Only modules that were loaded with the
 * program count, so one look is enough. */
static size_t thread_locals_size(void)
{
    static LW_ATOMIC(size_t) known;
    size_t total = lw_load(&known, LW_RELAXED);
    if (!total) {
        (void)dl_iterate_phdr(add_thread_locals, &total);
        lw_store(&known, total, LW_RELAXED);
    }
    return total;
}

/* A fault must still reach the program's crash handler. */
static void fill_asynchronous(sigset_t *signals)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigfillset(signals);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(signals, faults[i]);
}

/* The new thread inherits the mask, so no signal can reach it before it is ready. */
static int create_masked(pthread_t *thread, const pthread_attr_t *attributes, struct birth *birth)
{
    sigset_t blocked;
    sigset_t before;
    fill_asynchronous(&blocked);
    int failure = pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (failure)
        return failure;
    failure = pthread_create(thread, attributes, begin_thread, birth);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static int create_and_wait(pthread_t *thread, struct birth *birth)
{
    size_t stack_size = birth->plan.settings->stack_size;
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    failure = pthread_attr_setstacksize(
        &attributes, (stack_size ? stack_size : DEFAULT_STACK_SIZE) + thread_locals_size());
    (void)sem_init(&birth->settled, 0, 0); /* fails only for a count that is too large */
    if (!failure)
        failure = create_masked(thread, &attributes, birth);
    while (!failure && sem_wait(&birth->settled) != 0)
        continue;
    (void)sem_destroy(&birth->settled);
    pthread_attr_destroy(&attributes);
    return failure;
}

lw_status lw_thread_spawn(pthread_t *thread, const struct lw_thread_plan *plan,
                          void *(*body)(void *), void *arg, lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    static const struct lw_thread_settings defaults;
    struct lw_opener caller;
    struct birth birth = {.plan = *plan, .body = body, .arg = arg};
    if (!plan->settings)
        birth.plan.settings = &defaults;
    if (!plan->opener) {
        lw_opener_read(&caller);
        birth.plan.opener = &caller;
    }

    int failure = create_and_wait(thread, &birth);
    if (failure)
        return lw_error_set(error, LW_NO_MEMORY, "cannot start thread %s: %s", plan->name,
                            strerror(failure));
    if (!birth.refused)
        return LW_OK;
    (void)pthread_join(*thread, NULL);
    return lw_error_set(error, LW_INVALID, "the system refused \"%s\" for thread %s: %s",
                        birth.refused, plan->name, strerror(birth.cause));
}

lw_status lw_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                          lw_error *error)
{
    return lw_thread_spawn(thread, &(struct lw_thread_plan){.name = name}, body, arg, error);
}
