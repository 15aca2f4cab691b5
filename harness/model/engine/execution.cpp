/* Runs a check many times, each under a schedule drawn from the execution's number.
 *
 * Relacy's own random scheduler switches threads at every step, and so almost never holds one
 * thread back while another laps a ring or goes to sleep. This one draws, for each execution, how
 * often threads switch, whether some are frozen for a while, and how often loads are stale. */
#include "engine.h"
#include "relacy.h"

#include <cstdarg>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

/* As makecontext and swapcontext would, without their three system calls. */
extern "C" void model_call_on_stack(void (*function)(), char *top);
__asm__(".pushsection .text\n"
        "model_call_on_stack:\n"
        "    push %rbp\n"
        "    mov %rsp, %rbp\n"
        "    mov %rsi, %rsp\n"
        "    call *%rdi\n"
        "    leave\n"
        "    ret\n"
        ".popsection");

namespace model
{

bool executing, concurrent;
Staleness staleness;

namespace
{

constexpr unsigned most_steps = 100000;            /* with no progress */
constexpr unsigned most_steps_alone = 4000000;     /* the same, while it may be filling an array */
constexpr unsigned most_plain_accesses = 1U << 14; /* before another thread may run */
constexpr size_t page_size = 4096;
constexpr size_t stack_size = size_t{512} * 1024;

struct Thread {
    void (*body)();
    const void *parked_on;
    uint64_t deadline;
    bool timed_out;
    uint64_t frozen_until; /* in steps */
    unsigned interrupt_in;
    void (*on_interrupt)();
    bool stopped, ended;
};

struct Execution {
    uint64_t random;
    unsigned switch_one_in, freeze_steps, stale_in_eight;
    bool spurious; /* wake-ups, and failures of a weak compare-and-set */
    uint64_t ns_per_step;

    uint64_t steps, progress_at, now;
    unsigned plain_accesses;
    bool beside_weakened, yielding;
    unsigned thread_count;
    Thread threads[MODEL_THREADS];
} execution;

const Check *current_check;
/* Relacy's stacks are 64 KiB, which is too little. The first page of each is a guard. */
alignas(page_size) char stacks[MODEL_THREADS][stack_size];

/* SplitMix64 (Steele, Lea and Flood, 2014). */
unsigned below(unsigned limit)
{
    uint64_t bits = execution.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<unsigned>((bits >> 32) * limit >> 32);
}

void begin_execution(uint64_t number)
{
    run->execution = number;
    run->steps = 0;
    run->all_steps++;
    concurrent = false;
    execution = {};
    execution.random = number * 0xd1342543de82ef95;
    execution.switch_one_in = 1U << below(7);
    execution.freeze_steps = below(2) ? 0 : 32U << below(6);
    execution.stale_in_eight = 1 + 2 * below(4);
    execution.spurious = below(4) == 0;
    execution.ns_per_step = uint64_t{16} << 2 * below(5);
    execution.now = LW_SECONDS(1);
    execution.thread_count = 1;
    restore_image();
    forget_memory();
    forget_atomics();
}

/* Says where each thread is, when none will ever finish. */
void describe_stall(const char *what)
{
    const char *cause = "";
    for (unsigned i = 0; i < execution.thread_count; i++) {
        unsigned number = (MODEL_THREADS - i) % MODEL_THREADS;
        const Thread &thread = execution.threads[number];
        if (thread.stopped)
            cause = "not lock-free: with one thread stopped, ";
        if (!thread.ended)
            blame_last_step(number, thread.stopped     ? "is stopped"
                                    : thread.parked_on ? "sleeps, and was last"
                                                       : "spins");
    }
    (void)snprintf(run->failure, sizeof run->failure, "%s%s", cause, what);
    run->end = End::fault;
}

[[noreturn]] void abandon()
{
    rl::ctx().fail_test("", rl::test_result_user_assert_failed, RL_INFO);
    __builtin_unreachable();
}

[[noreturn]] void fail_with(End end, const char *format, va_list arguments)
{
    if (executing) {
        (void)vsnprintf(run->failure, sizeof run->failure, format, arguments);
        run->end = end;
        abandon();
    }
    (void)fputs("model: while loading: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    _exit(2);
}

/* Relacy names the methods that a scheduler must have. */
class Scheduler : public rl::scheduler<Scheduler, rl::scheduler_thread_info, MODEL_THREADS>
{
public:
    struct task_t {
    };
    using scheduler::scheduler;

    rl::thread_id_t iteration_begin_impl()
    {
        begin_execution(run->first + iter_ - 1);
        return 0;
    }

    static bool iteration_end_impl()
    {
        return run->execution == run->last || (run->deadline && real_now() >= run->deadline);
    }

    rl::thread_id_t schedule_impl(rl::unpark_reason & /*reason*/, unsigned /*yield*/)
    {
        if (timed_thread_count_)
            fire_earliest_timeout();
        rl::thread_id_t self = thread_->index_;
        if (thread_->state_ == rl::thread_state_running && !execution.yielding &&
            execution.freeze_steps && below(4) == 0)
            execution.threads[self].frozen_until = execution.steps + below(execution.freeze_steps);
        execution.yielding = false;

        rl::thread_id_t choices[MODEL_THREADS];
        unsigned count = 0;
        for (rl::thread_id_t thread : running_threads)
            if (execution.threads[thread].frozen_until <= execution.steps)
                choices[count++] = thread;
        return count ? choices[below(count)] : running_threads[below(running_threads_count)];
    }

    /* For a load, 0 keeps the value at hand and anything else looks one store further back. */
    static unsigned rand_impl(unsigned limit, rl::sched_type type)
    {
        if (type != rl::sched_type_atomic_load)
            return below(limit);
        if (!staleness.most)
            return 0;
        staleness.most--;
        return staleness.forced || below(8) < execution.stale_in_eight;
    }

    static rl::iteration_t iteration_count_impl()
    {
        return run->last - run->first + 1;
    }

    void get_state_impl(std::ostream & /*state*/)
    {
    }

    void set_state_impl(std::istream & /*state*/)
    {
    }

    void on_thread_block(rl::thread_id_t /*thread*/, bool /*yield*/)
    {
    }

private:
    /* The clock jumps when nothing can run, or over a short nap for which a thread spins. */
    void fire_earliest_timeout()
    {
        rl::thread_id_t earliest = timed_threads_[0]->index_;
        for (rl::thread_id_t i = 1; i < timed_thread_count_; i++)
            if (execution.threads[timed_threads_[i]->index_].deadline <
                execution.threads[earliest].deadline)
                earliest = timed_threads_[i]->index_;
        Thread &thread = execution.threads[earliest];
        bool all_spin = running_threads_count == 1 && execution.yielding && below(64) == 0;
        if (running_threads_count && thread.deadline > execution.now + (all_spin ? LW_MS(1) : 0))
            return;
        execution.now = std::max(execution.now, thread.deadline);
        thread.parked_on = nullptr;
        thread.timed_out = true;
        unpark_thread(earliest);
    }
};

void run_body()
{
    if (model_self() == 0)
        subject.run(current_check->body);
    else
        execution.threads[model_self()].body();
}

void *run_on_own_stack(void * /*unused*/)
{
    model_call_on_stack(run_body, stacks[model_self()] + stack_size);
    execution.threads[model_self()].ended = true;
    model_note("ends");
    return nullptr;
}

struct Suite : rl::test_suite<Suite, 1> {
    static const rl::thread_id_t dynamic_thread_count = MODEL_THREADS - 1;

    static void thread(unsigned /*index*/)
    {
        run_on_own_stack(nullptr);
    }
};

void pass_time(uint64_t ns)
{
    execution.now += execution.ns_per_step + ns;
    execution.plain_accesses = 0;
    run->all_steps++;
    run->steps = ++execution.steps;
    if (execution.steps - execution.progress_at > (concurrent ? most_steps : most_steps_alone)) {
        describe_stall("no end: threads spin and nothing gets done");
        abandon();
    }
}

} // namespace

void explore(const Check &check)
{
    current_check = &check;
    for (char *stack : stacks)
        (void)mprotect(stack, page_size, PROT_NONE);
    std::ostream silence(nullptr);
    rl::test_params parameters;
    parameters.output_stream = parameters.progress_stream = &silence;
    parameters.execution_depth_limit = UINT_MAX;
    executing = true;
    rl::test_result_e result = rl::run_test<Suite, Scheduler>(parameters, silence, false);
    executing = false;
    if (result != rl::test_result_success && run->end == End::passed)
        describe_stall(result == rl::test_result_deadlock ? "deadlock: every thread is parked"
                                                          : rl::test_result_str(result));
}

void step(const model_site *site, bool weakened)
{
    Thread &self = execution.threads[rl::thread_index()];
    if (self.interrupt_in && --self.interrupt_in == 0) {
        trace({"stops before", site});
        self.on_interrupt();
    }
    pass_time(0);
    bool beside = weakened || execution.beside_weakened;
    execution.beside_weakened = weakened;
    if (below(execution.switch_one_in) == 0 || (beside && below(4) == 0))
        rl::ctx().sched();
}

void count_plain_access()
{
    if (++execution.plain_accesses > most_plain_accesses)
        model_yield(0);
}

bool fails_spuriously()
{
    return execution.spurious && below(8) == 0;
}

void fail(End end, const char *format, ...) // NOLINT(cert-dcl50-cpp)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(end, format, arguments);
}

} // namespace model

using namespace model;

unsigned model_self()
{
    return executing ? rl::thread_index() : 0;
}

unsigned model_spawn(void (*body)())
{
    if (!executing)
        fail(End::unsupported, "a constructor starts a thread");
    if (execution.thread_count == MODEL_THREADS)
        fail(End::unsupported, "more than %d threads", MODEL_THREADS);
    /* Relacy hands out its threads from the highest down. */
    unsigned number = MODEL_THREADS - execution.thread_count++;
    execution.threads[number].body = body;
    concurrent = true;
    rl::ctx().create_thread(run_on_own_stack, nullptr);
    model_note("starts thread %u", shown(number));
    return number;
}

void model_yield(uint64_t ns)
{
    if (!executing)
        return;
    pass_time(ns);
    execution.yielding = true;
    rl::ctx().sched();
}

uint64_t model_now()
{
    return execution.now += execution.ns_per_step;
}

bool model_park(uint32_t *word, uint32_t expected, uint64_t deadline)
{
    if (!executing)
        fail(End::unsupported, "a constructor waits");
    step(nullptr, false);
    if (read_for_futex(word) != expected || (execution.spurious && below(4) == 0))
        return true;
    Thread &self = execution.threads[model_self()];
    self.parked_on = word;
    self.deadline = deadline;
    self.timed_out = false;
    trace({"parks on", nullptr, word, sizeof *word, expected});
    rl::ctx().park_current_thread(deadline != LW_FOREVER, false, false, RL_INFO);
    /* Relacy would hide stale values from a thread that has waited; a futex does not. */
    rl::ctx().threadx_->last_yield_ = 0;
    return !self.timed_out;
}

int model_unpark(const void *word, int count)
{
    if (!executing)
        return 0;
    step(nullptr, false);
    int woken = 0;
    unsigned first = below(MODEL_THREADS);
    for (unsigned i = 0; i < MODEL_THREADS && woken < count; i++) {
        unsigned thread = (first + i) % MODEL_THREADS;
        if (execution.threads[thread].parked_on != word)
            continue;
        execution.threads[thread].parked_on = nullptr;
        rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(thread), false, RL_INFO);
        woken++;
    }
    if (woken)
        trace({"wakes those on", nullptr, word});
    return woken;
}

unsigned model_choose(unsigned choices)
{
    unsigned choice = below(choices);
    model_note("chooses %u", choice);
    return choice;
}

unsigned model_random(unsigned choices)
{
    return below(choices);
}

void model_progress()
{
    execution.progress_at = execution.steps;
}

unsigned model_interrupt_after(unsigned steps, void (*handler)())
{
    Thread &self = execution.threads[model_self()];
    self.on_interrupt = handler;
    return std::exchange(self.interrupt_in, steps);
}

void model_set_stopped(bool stopped)
{
    execution.threads[model_self()].stopped = stopped;
}

void model_fail(const char *file, int line, const char *what)
{
    fail(End::fault, "%s:%d: expected %s", relative(file), line, what);
}

void model_fault(const void *caller, const char *format, ...) // NOLINT(cert-dcl50-cpp)
{
    if (caller)
        blame(model_self(), "is", caller);
    va_list arguments;
    va_start(arguments, format);
    fail_with(End::fault, format, arguments);
}

void model_refuse(const void *caller, const char *what)
{
    Place place = executing ? place_of(caller) : Place{};
    if (place.file)
        fail(End::unsupported, "%s:%d: the model has no stand-in for %s", relative(place.file),
             place.line, what);
    fail(End::unsupported, "the model has no stand-in for %s", what);
}
