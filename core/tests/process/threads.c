/* The names, signal masks, CPUs, priorities and stacks of the library's threads. */
#include "../topology/masks.h"

#include <dirent.h>
#include <linux/capability.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The rest of the line of /proc's status that starts with label; "" if the thread has gone. */
static const char *status_of(pid_t thread, const char *label)
{
    static _Thread_local char line[256];
    (void)snprintf(line, sizeof line, "/proc/self/task/%d/status", (int)thread);
    FILE *file = fopen(line, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, label, strlen(label)) == 0;
    assert_true(!file || fclose(file) == 0);
    line[strcspn(line, "\n")] = '\0';
    return found ? line + strlen(label) : "";
}

static pid_t thread_named(const char *name)
{
    DIR *threads = opendir("/proc/self/task");
    pid_t found = 0;
    for (struct dirent *entry; threads && !found && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        found = thread && strcmp(status_of(thread, "Name:\t"), name) == 0 ? thread : 0;
    }
    assert_true(threads && closedir(threads) == 0);
    return found;
}

static pid_t must_find(const char *name)
{
    pid_t thread = thread_named(name);
    if (!thread)
        fail_msg("there is no thread %s", name);
    return thread;
}

static void simulate_nothing(lw_scatter *pool, void *arg)
{
    (void)pool;
    (void)arg;
}

static void start_late_threads(lw_runtime *runtime)
{
    lw_later *task = lw_after(lw_lane_get(runtime, "work"), LW_NORMAL, 1, give, NULL, NULL);
    assert_ok(finish(lw_timeout(task, HOURS(1))));
    assert_ok(lw_tickable_add(runtime, NULL, simulate_nothing, NULL, NULL, NULL));
}

static void on_lane(lw_runtime *runtime, const char *lane, lw_task_fn task, void *arg)
{
    assert_ok(finish(lw_submit(lw_lane_get(runtime, lane), LW_NORMAL, task, arg, NULL)));
}

/* Names */

TEST(a_name_is_cut_between_characters_and_keeps_its_number)
{
    char own[16];
    (void)snprintf(own, sizeof own, "%s", status_of(getpid(), "Name:\t"));
    lw_runtime *runtime = open_runtime(
        make_config("lanes: {a-rather-long-name: {threads: 11}, \u8eca\u8eca\u8eca\u8eca: {}}"));
    must_find("lw-a-rather-l-0");
    must_find("lw-a-rather--10");
    must_find("lw-\u8eca\u8eca\u8eca-1");
    assert_string_equal(status_of(getpid(), "Name:\t"), own);
    close_runtime(runtime, LW_OK);
}

/* Signals. An emulator has its own use for the real masks. */

#ifndef EMULATED
static bool blocks(pid_t thread, int signal_number)
{
    return strtoull(status_of(thread, "SigBlk:\t"), NULL, 16) >> (signal_number - 1) & 1;
}

static void block_only(int signal_number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    assert_int_equal(pthread_sigmask(SIG_SETMASK, &signals, NULL), 0);
}

TEST(threads_that_run_our_code_take_the_openers_mask_and_the_rest_block_everything)
{
    block_only(SIGUSR1);
    lw_runtime *runtime =
        open_runtime(make_config("lanes: {work: {threads: 1}}\nwatchdog: {enabled: true}"));
    block_only(SIGUSR2);
    start_late_threads(runtime);
    reload_runtime(runtime, make_config("lanes: {work: {threads: 2}}"));

    static const char *const ours[] = {"lw-work-0", "lw-work-1", "lw-timer-calls", "lw-simulation"};
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        pid_t thread = must_find(ours[i]);
        EVENTUALLY(blocks(thread, SIGUSR1) && blocks(thread, SIGPIPE) && !blocks(thread, SIGUSR2) &&
                   !blocks(thread, SIGTERM) && !blocks(thread, SIGPROF));
    }
    static const char *const its_own[] = {"lw-timer", "lw-watchdog", "lw-starter"};
    for (size_t i = 0; i < COUNT_OF(its_own); i++) {
        pid_t thread = must_find(its_own[i]);
        EVENTUALLY(blocks(thread, SIGUSR2) && blocks(thread, SIGTERM) && blocks(thread, SIGPROF) &&
                   blocks(thread, SIGRTMAX) && !blocks(thread, SIGSEGV));
    }
    assert_true(blocks(getpid(), SIGUSR2) && !blocks(getpid(), SIGPIPE));
    close_runtime(runtime, LW_OK);
}

static lw_result start_and_end_a_program(void *unused)
{
    pid_t child = 0;
    int status = 0;
    assert_int_equal(
        posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "20", NULL}, environ), 0);
    assert_int_equal(kill(child, SIGTERM), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    return give(unused);
}

TEST(a_program_that_a_task_starts_hears_sigterm)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    on_lane(rig.runtime, "work", start_and_end_a_program, NULL);
    close_runtime(rig.runtime, LW_OK);
}
#endif

static counter signals_heard;

static void hear(int signal_number)
{
    (void)signal_number;
    count_up(&signals_heard);
}

/* Without SA_RESTART, so that every kind of sleep is cut short. */
PAIR_TEST(workers_that_signals_keep_waking_lose_no_work)
{
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hear}, NULL), 0);
    struct rig rig = open_rig(1, 4, LW_BLOCK);
    struct probe first = {0};
    assert_ok(finish(submit_probe(rig.lane, LW_NORMAL, &first)));
    uint32_t heard = count_of(&signals_heard);
    for (int round = 0; round < 20; round++) {
        assert_int_equal(pthread_kill(first.thread, SIGUSR1), 0);
        on_lane(rig.runtime, "work", give, NULL);
    }
    EVENTUALLY((on_lane(rig.runtime, "work", give, NULL), count_of(&signals_heard) > heard));
    close_runtime(rig.runtime, LW_OK);
}

/* CPUs and priority */

/* As any ordinary user: a thread can lower its priority, but never raise it. */
static void give_up_privileges(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[2];
    assert_int_equal(syscall(SYS_capget, &header, rights), 0);
    rights[0].effective &= ~(1U << CAP_SYS_NICE);
    assert_int_equal(syscall(SYS_capset, &header, rights), 0);
    assert_int_equal(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}), 0);
}

static int nice_of(pid_t thread)
{
    return getpriority(PRIO_PROCESS, (id_t)thread);
}

static struct lw_cpu_mask cpus_of(pid_t thread)
{
    struct lw_cpu_mask mask = {0};
    assert_int_equal(sched_getaffinity(thread, sizeof mask, mask.sets), 0);
    return mask;
}

static void assert_runs_on(pid_t thread, struct lw_cpu_mask expected)
{
    struct lw_cpu_mask mask = cpus_of(thread);
    assert_memory_equal(&mask, &expected, sizeof mask);
}

static unsigned last_cpu(void)
{
    struct lw_cpu_mask mask = cpus_of(0);
    unsigned cpu = LW_MOST_CPUS - 1;
    while (!CPU_ISSET_S(cpu, sizeof mask, mask.sets))
        cpu--;
    return cpu;
}

static void *cause_threads_from_a_poor_one(void *runtime)
{
    struct lw_cpu_mask one = mask_of(last_cpu(), 1, 1);
    assert_int_equal(sched_setaffinity(0, sizeof one, one.sets), 0);
    assert_int_equal(setpriority(PRIO_PROCESS, 0, nice_of(0) + 1), 0);
    assert_int_equal(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), 0);
    start_late_threads(runtime);
    reload_runtime(runtime, make_config("lanes: {work: {threads: 2}}\nwatchdog: {enabled: true}"));
    return NULL;
}

TEST(late_threads_take_after_the_opener_and_not_whoever_caused_them)
{
    give_up_privileges();
    lw_runtime *runtime = open_runtime(make_config("lanes: {work: {threads: 1}}"));
    join_thread(start_thread(cause_threads_from_a_poor_one, runtime));
    static const char *const late[] = {"lw-work-1", "lw-timer", "lw-timer-calls", "lw-simulation",
                                       "lw-watchdog"};
    for (size_t i = 0; i < COUNT_OF(late); i++) {
        pid_t thread = must_find(late[i]);
        assert_runs_on(thread, cpus_of(0));
        assert_int_equal(nice_of(thread), nice_of(0));
        assert_int_equal(sched_getscheduler(thread), sched_getscheduler(0));
    }
    if (lw_usable_cpus() > 1)
        assert_int_equal(nice_of(must_find("lw-scatter-1")), nice_of(0));
    close_runtime(runtime, LW_OK);
}

/* What a task finds. */
struct surroundings {
    struct lw_cpu_mask cpus;
    int nice;
    size_t stack_size;
};

static lw_result look_around(void *into)
{
    struct surroundings *found = into;
    *found = (struct surroundings){.cpus = cpus_of(0), .nice = nice_of(0)};
    pthread_attr_t attributes;
    assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
    assert_int_equal(pthread_attr_getstacksize(&attributes, &found->stack_size), 0);
    pthread_attr_destroy(&attributes);
    return lw_ok(NULL, NULL);
}

static void assert_work_has(lw_runtime *runtime, struct lw_cpu_mask cpus, int nice,
                            size_t mebibytes)
{
    struct surroundings found;
    on_lane(runtime, "work", look_around, &found);
    assert_memory_equal(&found.cpus, &cpus, sizeof cpus);
    assert_int_equal(found.nice, nice);
    /* The C library may hand out a larger stack that it has kept. */
    assert_in_range(found.stack_size, mebibytes << 20, (mebibytes + 1) << 22);
}

PAIR_TEST(a_lane_has_its_cpus_nice_and_stack_and_a_reload_changes_each_either_way)
{
    give_up_privileges();
    int nice = nice_of(0) < 19 ? nice_of(0) + 1 : 19;
    const char *chosen = "lanes: {work: {threads: auto, cpus: %u, nice: %d, stack-size: 64MiB}}";
    char yaml[128];
    (void)snprintf(yaml, sizeof yaml, chosen, last_cpu(), nice);
    lw_runtime *runtime = open_runtime(make_config("%s", yaml));
    for (int round = 0; round < 2; round++) {
        assert_work_has(runtime, mask_of(last_cpu(), 1, 1), nice, 64);
        assert_int_equal(metrics_of(lw_lane_get(runtime, "work")).threads, 1);
        reload_runtime(runtime, make_config("lanes: {work: {threads: auto, pin: false}}"));
        assert_work_has(runtime, cpus_of(0), nice_of(0), 8);
        assert_int_equal(metrics_of(lw_lane_get(runtime, "work")).threads, lw_usable_cpus());
        reload_runtime(runtime, make_config("%s", yaml));
    }
    close_runtime(runtime, LW_OK);
}

TEST(pinned_workers_keep_to_their_lanes_cpus)
{
    lw_runtime *runtime =
        open_runtime(make_config("lanes: {work: {threads: 2, pin: true, cpus: %u}}", last_cpu()));
    struct gate gate = {0};
    hold_workers(lw_lane_get(runtime, "work"), &gate, 2);
    assert_runs_on(must_find("lw-work-0"), mask_of(last_cpu(), 1, 1));
    assert_runs_on(must_find("lw-work-1"), mask_of(last_cpu(), 1, 1));
    gate_open(&gate);
    close_runtime(runtime, LW_OK);
}

TEST(new_thread_settings_do_not_wait_for_a_running_task)
{
    lw_runtime *runtime = open_runtime(make_config("lanes: {work: {threads: 1}}"));
    struct gate gate = {0};
    hold_workers(lw_lane_get(runtime, "work"), &gate, 1);
    for (int size = 62; size <= 64; size++)
        reload_runtime(runtime, make_config("lanes: {work: {threads: 1, stack-size: %dM}}", size));
    gate_open(&gate);
    assert_work_has(runtime, cpus_of(0), nice_of(0), 64);
    close_runtime(runtime, LW_OK);
}

static void assert_refused(lw_runtime *runtime, lw_config *config, const char *reason)
{
    lw_error errors[2];
    assert_null(lw_open(config, &errors[0]));
    assert_status(lw_reload(runtime, config, &errors[1]), LW_INVALID);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].status != LW_INVALID || !strstr(errors[i].message, reason))
            fail_msg("%s", errors[i].message);
    lw_config_free(config);
    assert_work_has(runtime, cpus_of(0), nice_of(0), 8);
}

TEST(a_setting_that_cannot_be_had_fails_the_open_or_reload_and_changes_nothing)
{
    give_up_privileges();
    lw_runtime *runtime = open_runtime(make_config("lanes: {work: {threads: 1}}"));
    assert_refused(runtime, make_config("lanes: {work: {cpus: 8191}}"), "names no CPU");
    if (nice_of(0) > -20)
        assert_refused(runtime, make_config("lanes: {work: {threads: 1, nice: -20}}"), "\"nice\"");
    close_runtime(runtime, LW_OK);
}

TEST(a_queue_without_one_order_needs_to_be_asked_for)
{
    static lw_queue_backend loose;
    loose = *lw_queue_find("mutex", NULL);
    loose.name = "loose";
    loose.order = LW_ORDER_PER_PRODUCER;
    assert_ok(lw_register(&(lw_module){LW_BACKEND_ABI, &loose, NULL}, NULL));
    lw_runtime *runtime =
        open_runtime(make_config("lanes: {work: {queue: loose, queue-order: relaxed}}"));
    assert_refused(runtime, make_config("lanes: {work: {queue: loose}}"), "queue-order: relaxed");
    assert_refused(runtime, make_config("main: {queue: loose}"), "lane \"main\"");
    close_runtime(runtime, LW_OK);
}
