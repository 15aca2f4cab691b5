#include "leads/contests.h"

static const struct arena lanes = {"lane", "pool", "pools", "wait_p999_ns", "cpus_busy"};
/* Paced producers spin to keep time, so only the workers' CPUs count. */
static const struct arena paced = {"lane", "pool", "pools", "wait_p999_ns", "worker_cpus"};
static const struct arena queues = {"queue", "queue", "queues", "op_p999_ns", "cpus_busy"};
static const struct arena loops = {"scatter", "loop", "loops", "call_p999_ns", "cpus_busy"};

/* clang-format off */
#define RATE(name, title, target) {name, title, "tasks_per_s", UNIT_RATE, target, RIVALS_ALL, NULL}
#define TIME(name, title, figure, target) {name, title, figure, UNIT_NS, target, RIVALS_ALL, NULL}

/* Handing over an empty task is the work itself, which a plain call does not do. */
#define HANDING_OVER(name, title, target, options)                                                 \
    {name, &lanes, options, "peers,null", "null", {RATE(name, title, target)}, false, false}

/* To get real work done, a plain loop is a rival like any other. */
#define WORKING(name, title, target, options)                                                      \
    {name, &lanes, "--duration 50ms --warmup 10ms " options, "peers,null", NULL,                   \
     {RATE(name, title, target)}, false, false}

#define WITH_RESULTS(name, title, target, options)                                                 \
    {name, &lanes, "--batch 256 --duration 60ms " options, "peers", NULL,                          \
     {RATE(name, title, target)}, false, false}

#define BARE_QUEUE(name, title, target, options)                                                   \
    {"queue-" name, &queues, "--payload word --duration 30ms --warmup 10ms " options,              \
     "all,peers,faa", "faa",                                                                       \
     {{"ring-" name, "Queue against lock-free FIFOs, " title, "ops_per_s", UNIT_RATE, target, \
       RIVALS_LOCK_FREE, NULL},                                                                    \
      {"queue-" name, "Queue against every other, " title, "ops_per_s", UNIT_RATE, 0,         \
       RIVALS_ALL, NULL},                                                                          \
      {"sharded-" name, "Relaxed queue against its kind, " title, "ops_per_s", UNIT_RATE, 1, \
       RIVALS_RELAXED, "sharded"}}, true, false}

#define LOOP(name, title, options)                                                                 \
    {name, &loops, "--duration 20ms --warmup 10ms " options, "plain,peers", NULL,                  \
     {TIME(name, "Parallel loop, " title, "call_p50_ns", 0.95)}, true, true}

#define FORKS(work, title, target, items, bound)                                                   \
    {"fork-" work, &loops, "--duration 20ms --warmup 5ms --work " work " --items " items,          \
     "plain,peers", bound, {TIME("fork-" work, "Fork-join, " title, "call_p50_ns", target)}, true, true}

const struct contest contests[] = {
    HANDING_OVER("post-1x1", "Empty tasks, 1 producer, 1 worker", 1.5, "--threads 1 --duration 50ms --warmup 10ms"),
    HANDING_OVER("post-1x4", "Empty tasks, 1 producer, 4 workers", 1.5, "--duration 50ms --warmup 10ms"),
    HANDING_OVER("post-4x4", "Empty tasks, 4 producers, 4 workers", 1.5, "--producers 4 --duration 50ms --warmup 10ms"),
    HANDING_OVER("batch-1x1", "Batches of 64, 1 worker", 1.7, "--threads 1 --batch 64 --tasks 400k --warmup 5ms"),
    HANDING_OVER("batch-1x4", "Batches of 64, 4 workers", 2, "--batch 64 --tasks 400k --warmup 5ms"),
    WITH_RESULTS("submit", "Submit with a result, 256 in flight", 2, "--job submit"),
    WITH_RESULTS("chain", "Three stages across lanes, 256 in flight", 2.5, "--job chain"),
    {"every-10us", &paced, "--rate 100k --duration 100ms --warmup 20ms", "peers", NULL,
     {TIME("every-10us-p50", "Post to start, a task every 10 us: p50", "wait_p50_ns", 3),
      TIME("every-10us-p99", "Post to start, a task every 10 us: p99", "wait_p99_ns", 2)}, false, false},
    {"every-1ms", &paced, "--rate 1k --duration 100ms", "peers", NULL,
     {TIME("every-1ms-p50", "Post to start, a task every 1 ms: p50", "wait_p50_ns", 0.9),
      TIME("every-1ms-cpu", "Workers' CPU time, a task every 1 ms", "worker_cpu_ns", 0.8)}, false, false},
    WORKING("work-300ns", "Tasks of 300 ns, 2 workers", 1.3, "--threads 2 --work spin:300ns"),
    WORKING("work-10us", "Tasks of 10 us", 0.95, "--work spin:10us"),
    WORKING("work-sleep", "Tasks of 1 ms asleep", 0.95, "--work sleep:1ms"),
    {"main", &lanes, "--lane main --policy BLOCK --duration 50ms --warmup 10ms", "peers", NULL,
     {RATE("main", "Cross-thread tasks drained by the main lane", 1.2)}, true, false},
    {"timers", &lanes, "--job timers --duration 60ms", "peers", NULL,
     {RATE("timers", "Arm and cancel a timer among a million", 2)}, true, true},

    BARE_QUEUE("work", "pairwise with 50 to 150 ns of work", 1, "--shape pairwise --producers 2 --work 50ns..150ns"),
    BARE_QUEUE("pairs", "pairwise with no work", 1.5, "--shape pairwise --producers 2"),
    BARE_QUEUE("1+1", "a stream of 1+1 threads", 1.5, "--producers 1"),
    BARE_QUEUE("2+2", "a stream of 2+2 threads", 1.5, "--producers 2"),

    LOOP("loop-64", "64 cheap items", "--items 64 --group 8"),
    {"loop-busy", &loops, "--duration 60ms --warmup 10ms --items 1024 --neighbour busy", "plain,peers", NULL,
     {TIME("loop-busy-mean", "Parallel loop, 1,024 items beside a busy neighbour: mean", "call_mean_ns", 0.95),
      TIME("loop-busy-p50", "Parallel loop, 1,024 items beside a busy neighbour: p50", "call_p50_ns", 0.95)}, true, true},
    LOOP("loop-1k-even", "1,024 even items", "--items 1024"),
    LOOP("loop-1k-skewed", "1,024 skewed items", "--items 1024 --work skewed"),
    LOOP("loop-32k-even", "32,768 even items", "--items 32768"),
    LOOP("loop-32k-skewed", "32,768 skewed items", "--items 32768 --work skewed"),
    LOOP("loop-1m-even", "a million even items", "--items 1M"),
    LOOP("loop-1m-skewed", "a million skewed items", "--items 1M --work skewed"),

    FORKS("fib", "fib(27) with no cut-off", 2, "317810", "plain"), /* forking is the work itself */
    FORKS("quicksort", "quicksort of 200,000", 1, "200k", NULL),
    {0}};
/* clang-format on */
