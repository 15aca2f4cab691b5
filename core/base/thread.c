/* A new thread gives itself its name, CPUs, priority and signal mask, in that order, so no code
 * runs under the wrong settings. Its creator waits, at once if there may be a refusal to hear of.
 */
#include "base/thread.h"
#include "base/report.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What glibc usually gives, but whatever the C library and the stack limit. */
#define DEFAULT_STACK_SIZE ((size_t)8 << 20)

/* The new thread may use it only until it posts settled. */
struct birth {
    struct lw_thread_plan plan;
    char name[16];
    size_t stack_size;
    struct birth *next_unsettled;
    void *(*body)(void *);
    void *arg;
    pthread_t thread;
    int failure; /* of pthread_create */
    sem_t settled;
    const char *refused; /* the setting, if there was one */
    int cause;
};

struct lw_starter {
    pthread_t thread;
    pthread_mutex_t lock; /* held for one order */
    sem_t asked, answered;
    struct birth *order;     /* NULL to end */
    struct birth *unsettled; /* under the lock */
    pid_t opener;
    int nice;
};

pid_t lw_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

void lw_opener_read(struct lw_opener *opener)
{
    *opener = (struct lw_opener){0};
    (void)pthread_sigmask(SIG_BLOCK, NULL, &opener->blocked);
    (void)sched_getaffinity(0, sizeof opener->cpus, opener->cpus.sets);
}

void lw_opener_cpus(const struct lw_opener *opener, struct lw_cpu_mask *cpus)
{
    if (!opener->starter ||
        pthread_getaffinity_np(opener->starter->thread, sizeof *cpus, cpus->sets) != 0)
        *cpus = opener->cpus;
}

/* Returns the setting that was refused, with errno set. On Linux, nice belongs to one thread. */
static const char *take_settings(const struct lw_opener *opener,
                                 const struct lw_thread_settings *settings)
{
    if (lw_cpu_mask_count(&settings->cpus) > 0) {
        if (sched_setaffinity(0, sizeof settings->cpus, settings->cpus.sets) != 0)
            return "cpus";
    } else if (!opener->starter) {
        (void)sched_setaffinity(0, sizeof opener->cpus, opener->cpus.sets);
    }
    return settings->has_nice && setpriority(PRIO_PROCESS, 0, settings->nice) != 0 ? "nice" : NULL;
}

/* A cut in the middle of a UTF-8 character would break the tools that list threads. */
static void copy_name(struct birth *birth, const char *name)
{
    memcpy(birth->name, name, lw_utf8_cut(name, strnlen(name, sizeof birth->name - 1)));
}

static void *begin_thread(void *shared)
{
    struct birth *birth = shared;
    void *(*body)(void *) = birth->body;
    void *arg = birth->arg;
    (void)prctl(PR_SET_NAME, birth->name);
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
static int create_masked(const pthread_attr_t *attributes, struct birth *birth)
{
    sigset_t blocked;
    sigset_t before;
    fill_asynchronous(&blocked);
    int failure = pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (failure)
        return failure;
    failure = pthread_create(&birth->thread, attributes, begin_thread, birth);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static void create_here(struct birth *birth)
{
    size_t stack_size = birth->stack_size;
    stack_size = (stack_size ? stack_size : DEFAULT_STACK_SIZE) + thread_locals_size();
    pthread_attr_t attributes;
    birth->failure = pthread_attr_init(&attributes);
    if (birth->failure)
        return;
    birth->failure = pthread_attr_setstacksize(&attributes, stack_size);
    if (!birth->failure)
        birth->failure = create_masked(&attributes, birth);
    pthread_attr_destroy(&attributes);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) /* a signal */
        continue;
}

static void *take_orders(void *shared)
{
    struct lw_starter *starter = shared;
    for (wait_for(&starter->asked); starter->order; wait_for(&starter->asked)) {
        create_here(starter->order);
        (void)sem_post(&starter->answered);
    }
    return NULL;
}

static void create_through(struct lw_starter *starter, struct birth *birth)
{
    pthread_mutex_lock(&starter->lock);
    starter->order = birth;
    (void)sem_post(&starter->asked);
    wait_for(&starter->answered);
    starter->order = NULL;
    pthread_mutex_unlock(&starter->lock);
}

/* INT_MAX under any policy but the usual one. musl does not pass sched_getscheduler on. */
static int nice_if_ordinary(void)
{
    return syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER ? getpriority(PRIO_PROCESS, 0)
                                                             : INT_MAX;
}

/* An opener that is as it was need not ask the starter, which costs two wake-ups. */
static bool is_unchanged_opener(const struct lw_opener *opener)
{
    struct lw_cpu_mask own = {0};
    struct lw_cpu_mask starters = {0};
    lw_opener_cpus(opener, &starters);
    return opener->starter->opener == lw_thread_id() && opener->starter->nice != INT_MAX &&
           nice_if_ordinary() == opener->starter->nice &&
           sched_getaffinity(0, sizeof own, own.sets) == 0 &&
           memcmp(&own, &starters, sizeof own) == 0;
}

static lw_status create(struct birth *birth, lw_error *error)
{
    const struct lw_opener *opener = birth->plan.opener;
    (void)sem_init(&birth->settled, 0, 0); /* fails only for a count that is too large */
    if (opener->starter && !is_unchanged_opener(opener))
        create_through(opener->starter, birth);
    else
        create_here(birth);
    if (!birth->failure)
        return LW_OK;
    (void)sem_destroy(&birth->settled);
    return lw_error_set(error, LW_NO_MEMORY, "cannot start thread %s: %s", birth->plan.name,
                        strerror(birth->failure));
}

static void await_birth(struct birth *birth)
{
    wait_for(&birth->settled);
    (void)sem_destroy(&birth->settled);
}

static const struct lw_thread_settings default_settings;

static lw_status create_unsettled(pthread_t *thread, const struct birth *wanted, lw_error *error)
{
    struct birth *birth = malloc(sizeof *birth);
    if (!birth)
        return lw_error_set(error, LW_NO_MEMORY, "out of memory for thread %s", wanted->plan.name);
    *birth = *wanted;
    birth->plan.settings = &default_settings;
    lw_status status = create(birth, error);
    if (status != LW_OK) {
        free(birth);
        return status;
    }
    *thread = birth->thread;
    struct lw_starter *starter = birth->plan.opener->starter;
    pthread_mutex_lock(&starter->lock);
    birth->next_unsettled = starter->unsettled;
    starter->unsettled = birth;
    pthread_mutex_unlock(&starter->lock);
    return LW_OK;
}

lw_status lw_thread_spawn(pthread_t *thread, const struct lw_thread_plan *plan,
                          void *(*body)(void *), void *arg, lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_opener caller;
    const struct lw_thread_settings *settings = plan->settings ? plan->settings : &default_settings;
    struct birth birth = {
        .plan = *plan, .stack_size = settings->stack_size, .body = body, .arg = arg};
    birth.plan.settings = settings;
    copy_name(&birth, plan->name);
    if (!plan->opener) {
        lw_opener_read(&caller);
        birth.plan.opener = &caller;
    }
    bool may_be_refused = settings->has_nice || lw_cpu_mask_count(&settings->cpus) > 0;
    if (plan->settles_later && !may_be_refused && birth.plan.opener->starter)
        return create_unsettled(thread, &birth, error);

    lw_status status = create(&birth, error);
    if (status != LW_OK)
        return status;
    await_birth(&birth);
    if (birth.refused) {
        (void)pthread_join(birth.thread, NULL);
        return lw_error_set(error, LW_INVALID, "the system refused \"%s\" for thread %s: %s",
                            birth.refused, plan->name, strerror(birth.cause));
    }
    *thread = birth.thread;
    return LW_OK;
}

static void free_starter(struct lw_starter *starter)
{
    (void)sem_destroy(&starter->asked);
    (void)sem_destroy(&starter->answered);
    free(starter);
}

lw_status lw_opener_keep(struct lw_opener *opener, lw_error *error)
{
    static const struct lw_thread_settings small = {.stack_size = LW_LEAST_STACK_SIZE};
    struct lw_starter *starter = malloc(sizeof *starter);
    if (!starter)
        return lw_error_set(error, LW_NO_MEMORY, "out of memory for a thread");
    *starter = (struct lw_starter){
        .lock = PTHREAD_MUTEX_INITIALIZER, .opener = lw_thread_id(), .nice = nice_if_ordinary()};
    (void)sem_init(&starter->asked, 0, 0);
    (void)sem_init(&starter->answered, 0, 0);
    const struct lw_thread_plan plan = {.name = "lw-starter", .opener = opener, .settings = &small};
    lw_status status = lw_thread_spawn(&starter->thread, &plan, take_orders, starter, error);
    if (status == LW_OK)
        opener->starter = starter;
    else
        free_starter(starter);
    return status;
}

void lw_opener_settle(struct lw_opener *opener)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_starter *starter = opener->starter;
    if (!starter)
        return;
    pthread_mutex_lock(&starter->lock);
    for (struct birth *birth; (birth = starter->unsettled); free(birth)) {
        starter->unsettled = birth->next_unsettled;
        await_birth(birth);
    }
    pthread_mutex_unlock(&starter->lock);
}

void lw_opener_release(struct lw_opener *opener)
{
    LW_NO_CANCEL_IN_SCOPE;
    if (!opener->starter)
        return;
    (void)sem_post(&opener->starter->asked);
    (void)pthread_join(opener->starter->thread, NULL);
    free_starter(opener->starter);
    opener->starter = NULL;
}
