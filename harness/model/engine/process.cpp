/* Running checks from outside. Each run has a process of its own, since it may crash. */
#include "engine.h"

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

namespace model
{

Run *run;

namespace
{

constexpr int cannot_run = 2;      /* the exit status */
constexpr time_t most_seconds = 2; /* of CPU time, between two steps */

[[noreturn]] void end_child()
{
    (void)signal(SIGVTALRM, SIG_IGN);
    if (run->end != End::passed && run->tracing)
        print_trace(stdout);
    (void)fflush(nullptr);
    _exit(EXIT_SUCCESS);
}

void on_signal(int number, siginfo_t * /*info*/, void *context)
{
    static uint64_t steps_before = UINT64_MAX;
    if (number == SIGVTALRM && steps_before != run->all_steps) {
        steps_before = run->all_steps;
        return;
    }
    run->end = End::fault;
    if (number == SIGVTALRM)
        (void)snprintf(run->failure, sizeof run->failure, "no end: a loop reads nothing atomic");
    else
        (void)snprintf(run->failure, sizeof run->failure, "crash: %s", strsignal(number));
    greg_t instruction = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP];
    blame(model_self(), "is", reinterpret_cast<const void *>(instruction + 1));
    end_child();
}

void watch_for_crashes()
{
    static char own_stack[size_t{1} << 20];
    const stack_t stack = {own_stack, 0, sizeof own_stack};
    (void)sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM})
        (void)sigaction(number, &action, nullptr);
    const itimerval timer = {{most_seconds, 0}, {most_seconds, 0}};
    (void)setitimer(ITIMER_VIRTUAL, &timer, nullptr);
    const rlimit none = {0, 0};
    (void)setrlimit(RLIMIT_CORE, &none);
}

} // namespace

/* The subject's constructors may fill this before our own have run. */
std::vector<Check> &all_checks()
{
    static std::vector<Check> checks;
    return checks;
}

void *share(size_t size)
{
    void *shared = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        perror("model: cannot start");
        _exit(cannot_run);
    }
    return shared;
}

void prepare(const char *source_root)
{
    run = static_cast<Run *>(share(sizeof *run));
    set_source_root(source_root);
    prepare_sites();
    save_image();
    save_heap();
}

uint64_t real_now()
{
    timespec now = {};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return LW_SECONDS(static_cast<uint64_t>(now.tv_sec)) + static_cast<uint64_t>(now.tv_nsec);
}

bool passes(const Check &check, uint64_t first, uint64_t last)
{
    run->first = first;
    run->last = last;
    run->end = End::passed;
    run->failure[0] = '\0';
    memset(run->reached, 0, sizeof run->reached);
    (void)fflush(nullptr);
    pid_t child = fork();
    if (child == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        watch_for_crashes();
        explore(check);
        end_child();
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        perror("model: cannot run a check");
        _exit(cannot_run);
    }
    if (status != 0 && run->end == End::passed) {
        run->end = End::fault;
        (void)snprintf(run->failure, sizeof run->failure, "crash: %s",
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process exited");
    }
    return run->end == End::passed;
}

void explain(const Check &check, uint64_t execution)
{
    run->tracing = true;
    passes(check, execution, execution);
    run->tracing = false;
}

} // namespace model

void model_add_check(const char *name, void (*body)(), const char *must_fail, unsigned cost)
{
    model::all_checks().push_back({name, body, must_fail, cost});
}
