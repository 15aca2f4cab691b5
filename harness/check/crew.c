#include "check/crew.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* The name that timer_create(2) gives, and glibc 2.36 lacks. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum { SHORTEST_GAP_NS = 10000, GAP_SPREAD_NS = 100000, HURRIED_SPREAD_NS = 5000 };

struct member {
    const struct crew *crew;
    pthread_t thread;
    timer_t timer;
    uint64_t random;
    unsigned index;
    int failure; /* an errno */
    bool is_hurried;
    volatile sig_atomic_t resting;
    void (*visit)(void *arg); /* of a guest */
    void *visit_arg;
};

_Thread_local volatile sig_atomic_t inside_a_call;
static _Thread_local struct member *volatile own_member;
static pthread_barrier_t meeting_place;

uint32_t random_up_to(uint64_t *state, uint32_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*state >> 32) * bound >> 32);
}

void nap(long ns)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

/* One shot at a time, so that the thread moves on between two interruptions. */
static void arm(struct member *member)
{
    uint32_t spread = member->is_hurried ? HURRIED_SPREAD_NS : GAP_SPREAD_NS;
    member->is_hurried = false;
    struct itimerspec next = {.it_value.tv_nsec =
                                  SHORTEST_GAP_NS + (long)random_up_to(&member->random, spread)};
    if (timer_settime(member->timer, 0, &next, NULL) != 0)
        member->failure = errno;
}

static uintptr_t instruction_of(const ucontext_t *context)
{
#ifdef __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return (uintptr_t)context->uc_mcontext.pc;
#endif
}

/* A timer's signal nearly always lands after one of a few slow instructions, and on some processors
 * never among the quick ones between them. Stepping reaches those. It stops at a system call, which
 * might block SIGTRAP or start a thread. ThreadSanitizer's runtime cannot be stepped through. */
static void set_stepping(ucontext_t *context, bool steps)
{
#if defined(__x86_64__) && !defined(HAS_THREAD_SANITIZER)
    enum { TRAP_FLAG = 0x100 };
    const uint8_t *code = (const uint8_t *)instruction_of(context);
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags &= ~(greg_t)TRAP_FLAG;
    if (steps && !(code[0] == 0x0f && code[1] == 0x05))
        *flags |= TRAP_FLAG;
#else
    (void)context, (void)steps;
#endif
}

static void on_signal(int number, siginfo_t *information, void *context)
{
    if (number == SIGTRAP && information->si_code != TRAP_TRACE) { /* the queue's own */
        (void)signal(SIGTRAP, SIG_DFL);
        (void)raise(SIGTRAP);
        return;
    }
    struct member *member = own_member;
    int saved = errno;
    set_stepping(context, false);
    if (member && !member->resting) {
        member->crew->on_interruption(member->index, instruction_of(context), member->crew->arg);
        set_stepping(context, member->is_hurried);
        arm(member);
    }
    errno = saved;
}

static bool handle_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGURG);
    return sigaction(SIGURG, &action, NULL) == 0 && sigaction(SIGTRAP, &action, NULL) == 0;
}

static bool join_the_crew(struct member *member)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    member->resting = true;
    own_member = member;
    if (timer_create(CLOCK_MONOTONIC, &event, &member->timer) != 0)
        member->failure = errno;
    return !member->failure;
}

static void leave_the_crew(struct member *member)
{
    own_member = NULL;
    (void)timer_delete(member->timer);
}

void crew_meet(void)
{
    own_member->resting = true;
    pthread_barrier_wait(&meeting_place);
}

void crew_resume(void)
{
    own_member->resting = false;
    arm(own_member);
}

void crew_interrupt_soon(void)
{
    own_member->is_hurried = true;
}

static void *guest_main(void *arg)
{
    struct member *guest = arg;
    if (join_the_crew(guest)) {
        crew_resume();
        guest->visit(guest->visit_arg);
        leave_the_crew(guest);
    }
    return NULL;
}

bool crew_send_guest(void (*visit)(void *arg), void *arg)
{
    struct member *host = own_member;
    host->resting = true;
    struct member guest = {.crew = host->crew,
                           .random = random_up_to(&host->random, UINT32_MAX),
                           .index = host->index,
                           .visit = visit,
                           .visit_arg = arg};
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, guest_main, &guest);
    cause = cause ? cause : pthread_join(thread, NULL);
    cause = cause ? cause : guest.failure;
    if (cause)
        host->failure = cause;
    return !cause;
}

static struct member members[MOST_CHECK_THREADS];

static void *member_main(void *arg)
{
    struct member *member = arg;
    bool joined = join_the_crew(member);
    /* All go on or none does, since they wait for one another. */
    crew_meet();
    bool all_joined = true;
    for (unsigned i = 0; i < member->crew->threads; i++)
        all_joined &= !members[i].failure;
    crew_meet();
    if (all_joined) {
        crew_resume();
        member->crew->body(member->index, member->crew->arg);
    }
    if (joined)
        leave_the_crew(member);
    return NULL;
}

bool crew_run(const struct crew *crew, lw_error *error)
{
    int cause =
        handle_signals() ? pthread_barrier_init(&meeting_place, NULL, crew->threads) : errno;
    for (unsigned i = 0; !cause && i < crew->threads; i++) {
        members[i] = (struct member){.crew = crew, .random = crew->seed * 1000 + i, .index = i};
        cause = pthread_create(&members[i].thread, NULL, member_main, &members[i]);
    }
    for (unsigned i = 0; !cause && i < crew->threads; i++) {
        cause = pthread_join(members[i].thread, NULL);
        cause = cause ? cause : members[i].failure;
    }
    if (cause)
        return failure(error, "cannot run the threads of the check: %s", strerror(cause));
    pthread_barrier_destroy(&meeting_place);
    return true;
}
