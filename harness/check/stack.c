/* The compiler's own unwinder does the work. It allocates nothing, so it can run on a thread that
 * was stopped inside malloc. */
#include "check/stack.h"

#include "check/crew.h"

#include <laneway/atomics.h>

#include <dlfcn.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

static struct stack *watched;
static LW_ATOMIC(bool) is_overdue, is_taken;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *arg)
{
    struct stack *stack = arg;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (interrupted)
        stack->depth = 0; /* the frames so far were the handler's */
    if (!address || stack->depth == MOST_STACK_FRAMES)
        return _URC_END_OF_STACK;
    stack->frames[stack->depth++] = interrupted ? address : address - 1;
    return _URC_NO_REASON;
}

void stack_take(struct stack *stack)
{
    stack->depth = 0;
    (void)_Unwind_Backtrace(add_frame, stack);
}

static void take_once(void)
{
    if (!lw_exchange(&is_taken, true, LW_RELAXED))
        stack_take(watched);
}

void stack_take_if_overdue(void)
{
    if (inside_a_call && lw_load(&is_overdue, LW_RELAXED))
        take_once();
}

static void on_alarm(int number)
{
    (void)number;
    lw_store(&is_overdue, true, LW_RELAXED);
    stack_take_if_overdue();
}

/* A second thread that crashes waits here, or it would end the process before the first is done. */
static void on_crash(int number)
{
    static LW_ATOMIC(bool) has_crashed;
    if (lw_exchange(&has_crashed, true, LW_RELAXED))
        nap(LW_MS(500));
    else
        stack_take(watched);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void stack_watch(struct stack *stack, uint64_t patience_ns)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    stack_take(stack); /* the unwinder's first use takes locks */
    stack->depth = 0;
    watched = stack;
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        struct sigaction before; /* a sanitizer's handler says more than ours */
        if (sigaction(crashes[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            (void)sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, NULL);
    }
    /* If either fails, a hang is still reported, with no stack. */
    struct itimerval alarm = {.it_value = {(time_t)(patience_ns / LW_SECONDS(1)),
                                           (suseconds_t)(patience_ns % LW_SECONDS(1) / 1000)}};
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART},
                  NULL) == 0)
        (void)setitimer(ITIMER_REAL, &alarm, NULL);
}

static const void *module_of(uintptr_t address)
{
    Dl_info place;
    return dladdr((void *)address, &place) ? place.dli_fbase : NULL;
}

void stack_print(const struct stack *stack, FILE *out)
{
    const void *harness = module_of((uintptr_t)stack_print);
    const void *c_library = module_of((uintptr_t)getpid);
    unsigned count = 0;
    /* A sanitizer's wrappers of the C library may be in the harness too. */
    while (count < stack->depth && (module_of(stack->frames[count]) == harness ||
                                    module_of(stack->frames[count]) == c_library))
        count++;
    while (count < stack->depth && module_of(stack->frames[count]) != harness)
        count++;
    symbols_print(stack->frames, count, out);
}
