/* What the runtime's tests share.
 *
 * Each TEST runs in a process of its own, so any thread may assert, and a crash, hang or leak is
 * put down to the right test. Give a test program part of a name to run only the tests that match,
 * in one process, for a debugger. */
#ifndef LW_TESTS_SUPPORT_H
#define LW_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <laneway/laneway.h>
#include <laneway/park.h>
#include <laneway/registry.h>

#include <pthread.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define HOURS(count) LW_SECONDS(UINT64_C(3600) * (count))

#define assert_status(actual, expected) check_status(actual, expected, __FILE__, __LINE__)
#define assert_ok(actual) assert_status(actual, LW_OK)
void check_status(int actual, int expected, const char *file, int line);

/* Small numbers as arguments and values. */
void *as_pointer(uintptr_t number);
#define as_number(pointer) ((uintptr_t)(pointer))

/* Tests */

#define DEFINE_TEST(name, on_every_pair)                                                           \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_test(#name, name, on_every_pair);                                                      \
    }                                                                                              \
    static void name(void)

#define TEST(name) DEFINE_TEST(name, false)
/* Runs once for each queue and pool in the registry; make_config gives every lane that pair.
 * If INSTRUMENTED, only a long run takes all the pairs, and others a sample. */
#define PAIR_TEST(name) DEFINE_TEST(name, true)
void add_test(const char *name, void (*body)(void), bool on_every_pair);

/* full when LANEWAY_LONG=1; otherwise quick, or a fifth of it if INSTRUMENTED, which the build
 * sets under a sanitizer or an emulator. */
size_t scaled(size_t quick, size_t full);
bool long_run(void);

/* xorshift64*, for a state that is not 0. */
uint32_t random_below(uint64_t *state, uint32_t bound);

/* Runtimes */

size_t pair_count(void);
/* The sample has every queue, every pool and the default pair. */
bool pair_is_in_sample(size_t index);
/* Chooses the backends of the configurations made from here on. */
void use_pair(size_t index);
/* "ring with adaptive", or "the default backends". */
const char *pair_name(void);
bool pool_is(const char *name);
/* As scaled, for many producers: with more of them than cores, ck can fall to one push in each time
 * slice, so it keeps to the quick count. */
size_t scaled_for_a_crowd(size_t quick, size_t full);

/* Parses formatted YAML. Unless it says otherwise, the watchdog is off and the drain is endless. */
lw_config *make_config(const char *format, ...) LW_PRINTF(1, 2);
/* These two free the configuration. */
lw_runtime *open_runtime(lw_config *config);
void reload_runtime(lw_runtime *runtime, lw_config *config);
/* Shuts down with that status, checks that every lane's counters add up with nothing pending, and
 * closes. */
#define close_runtime(runtime, expected) close_runtime_at(runtime, expected, __FILE__, __LINE__)
void close_runtime_at(lw_runtime *runtime, lw_status expected, const char *file, int line);

/* lw_shutdown on a new main thread. start_shutdown returns once the lanes refuse work. */
struct shutdown {
    lw_runtime *runtime;
    pthread_t thread;
    lw_status status;
};

void start_shutdown(struct shutdown *shutdown, lw_runtime *runtime);
lw_status finish_shutdown(struct shutdown *shutdown);

/* A runtime with the lane under test, "work", and a roomy one-thread lane, "other". */
struct rig {
    lw_runtime *runtime;
    lw_lane *lane, *other, *main;
};

/* BLOCK waits without limit. */
lw_config *rig_config(unsigned threads, size_t capacity, lw_policy policy);
struct rig open_rig(unsigned threads, size_t capacity, lw_policy policy);
struct rig open_rig_with(lw_config *config);
void set_config(lw_config *config, const char *key, const char *value);

/* A Later to settle by hand. */
struct open_later {
    lw_later *later;
    lw_promise *promise;
};

struct open_later open_later(lw_runtime *runtime);

/* Also checks that the counters add up. */
lw_lane_metrics metrics_of(lw_lane *lane);
lw_runtime_metrics runtime_metrics_of(lw_runtime *runtime);

/* Waiting. None of it uses the injected clock or the library's guards. */

/* Fails if the condition is still false after some 30 s of running time. */
#define EVENTUALLY(condition)                                                                      \
    for (unsigned naps_ = 0; !(condition);)                                                        \
    nap_or_fail(&naps_, #condition, __FILE__, __LINE__)
void nap_or_fail(unsigned *naps, const char *condition, const char *file, int line);
void sleep_for(uint64_t ns);

typedef LW_ATOMIC(uint32_t) counter;
uint32_t count_of(counter *count);
/* Returns the number before. */
uint32_t count_up(counter *count);

/* Waits for later to settle, on any thread; the result is lent. */
lw_result result_of(lw_later *later);
/* The same, but unrefs later and returns only its error. */
int finish(lw_later *later);
/* The same for a success whose value is a number. */
uintptr_t finish_number(lw_later *later);
/* As finish, for a Later that must have settled already. */
int error_now(lw_later *later);
void wait_until_idle(lw_lane *lane);

/* Holds the threads that pass it until it opens. Zeroed memory is a shut gate. */
struct gate {
    counter arrived, is_open;
};

void gate_pass(void *gate);
lw_result gate_task(void *gate);
void gate_open(struct gate *gate);
/* Returns once that many more of the lane's workers are inside the gate. */
void hold_workers(lw_lane *lane, struct gate *gate, unsigned workers);

pthread_t start_thread(void *(*body)(void *), void *arg);
void *join_thread(pthread_t thread);
/* Runs body(0, arg) to body(threads - 1, arg), released together, and joins them. */
void race(unsigned threads, void (*body)(unsigned index, void *arg), void *arg);

/* The injected clock: lw_now and lw_ticks are the real ones plus an offset. Use durations of hours,
 * so that only advance_clock makes them pass. */

/* Also wakes every timed lw_park, to look at its deadline again. */
void advance_clock(uint64_t ns);
/* Returns once every timer that is due has been fired, by sending one more through lane. */
void flush_timers(lw_lane *lane);
/* From now on, each lw_park by this thread first adds one to *parks. NULL ends that. */
void count_parks(counter *parks);

/* Counted arguments */

/* Asserts that it is freed at most once, and never run afterwards. Start from zeroed memory. */
struct probe {
    counter runs, frees;
    /* Of the latest run; read them after seeing runs. */
    uint64_t order; /* rises across all probes */
    pthread_t thread;
    int error; /* what probe_done was given */
    void *value;
};

struct probe *new_probes(size_t count);
void probe_free(void *probe);
/* One for each kind of function. A stage passes its value on; the others succeed with NULL. */
void probe_run(void *probe);
lw_result probe_task(void *probe);
lw_result probe_map(void *value, void *probe);
lw_result probe_recover(lw_result failure, void *probe);
void probe_value(void *value, void *probe);
void probe_done(lw_result result, void *probe);

lw_status post_probe(lw_lane *lane, lw_priority priority, struct probe *probe);
lw_later *submit_probe(lw_lane *lane, lw_priority priority, struct probe *probe);

/* A success that owns the probe as its value, and a task that returns one. */
lw_result probe_as_value(void *probe);

/* Waits until the probe has been freed, then checks how often it ran. */
#define assert_spent(probe, runs) check_spent(probe, runs, __FILE__, __LINE__)
void check_spent(struct probe *probe, uint32_t runs, const char *file, int line);
/* Neither run nor freed. */
bool untouched(struct probe *probe);

void do_nothing(void *arg);
/* Succeeds with arg; fails with the number arg; adds the number arg to the number value. */
lw_result give(void *arg);
lw_result fail_with(void *arg);
lw_result add(void *value, void *arg);

/* The log */

/* Keeps the library's messages from here on, in place of printing them. The runner does this for
 * each TEST, and prints them if it fails. */
void capture_log(void);
/* How many captured messages hold that text. */
size_t logged(const char *text);
/* Printed ahead of them, in place of the note before. */
void note_for_failure(const char *format, ...) LW_PRINTF(1, 2);
/* The first few, each once. Safe in a signal handler. */
void print_captured_log(void);

#endif
