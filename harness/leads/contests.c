#include "leads/contests.h"

static const struct arena lanes = {"lane", "pool", "pools", "wait_p999_ns", "cpus_busy"};
/* Paced producers spin to keep time, so only the workers' CPUs count. */
static const struct arena paced = {"lane", "pool", "pools", "wait_p999_ns", "worker_cpus"};
static const struct arena queues = {"queue", "queue", "queues", "op_p999_ns", "cpus_busy"};
static const struct arena loops = {"scatter", "loop", "loops", "call_p999_ns", "cpus_busy"};
static const struct arena patterns = {"pattern", "library", "patterns", "wait_p999_ns",
                                      "cpus_busy"};

/* clang-format off */
#define RATE(name, title, lead) {name, title, "tasks_per_s", UNIT_RATE, .target = (lead)}
#define TIME(name, title, figure, lead) {name, title, figure, UNIT_NS, .target = (lead)}

/* A row that no plugin has a part in. */
#define NO_PLUGIN .has_no_pool = true, .has_no_queue = true

/* Handing over an empty task is the work itself, which a plain call does not do. */
#define HANDING_OVER(name, title, lead, options)                                                   \
    {name, &lanes, options, "peers,null", "null", .goals = {RATE(name, title, lead)}}

#define EMPTY_TASKS(name, title, options)                                                          \
    {name, &lanes, options "--duration 40ms --warmup 10ms", "peers,null", "null",                  \
     .goals = {RATE(name, "Empty tasks, " title, 1.5),                                             \
               {name "-c", "Empty tasks against C and C++ pools, " title, "tasks_per_s",           \
                UNIT_RATE, 4, .rivals = RIVALS_C}}}

/* To get real work done, a plain loop is a rival like any other. */
#define WORKING(name, title, lead, options)                                                        \
    {name, &lanes, "--duration 40ms --warmup 10ms " options, "peers,null",                         \
     .goals = {RATE(name, title, lead)}}

#define WITH_RESULTS(name, title, lead, options)                                                   \
    {name, &lanes, "--duration 50ms " options, "peers", .goals = {RATE(name, title, lead)}}

#define PATTERN(name, title, lead, options, contenders, bound)                                     \
    {name, &patterns, "--threads 2 --duration 15ms --warmup 10ms --pattern " options, contenders,  \
     bound, {TIME(name, title, "unit_ns", lead)}, NO_PLUGIN}

#define TASKS(size, unit, lead, count)                                                             \
    PATTERN("tasks-" size unit, "Tasks of " size " " unit ", 2 workers", lead,                     \
            "tasks --task " size unit " --count " count, "plain,peers", NULL)

/* Either far quicker than any pool, or as quick and as cheap as those that sleep, within 15%. */
#define POISSON(rate, words, duration)                                                             \
    {"poisson-" rate, &paced,                                                                      \
     "--threads 2 --arrivals poisson --rate " rate " --duration " duration " --warmup 10ms", "peers", \
     .goals = {TIME("poisson-" rate, "Post to start, " words " random arrivals a second: p50",     \
                    "wait_p50_ns", 3),                                                             \
               {"poisson-" rate "-sleepers", "The same against the pools that sleep, at " words,   \
                "wait_p50_ns", UNIT_NS, 0.87, .rivals = RIVALS_SLEEPING},                          \
               {"poisson-" rate "-cpu", "Workers' CPU time against those pools, at " words,        \
                "worker_cpu_ns", UNIT_NS, 0.87, .rivals = RIVALS_SLEEPING}},                       \
     .is_either_or = true}

/* One worker can do 10,000 of these a second. */
#define OVERLOAD(times, rate)                                                                      \
    {"overload-" times, &paced, "--job request --policy REJECT --threads 1 --work spin:100us "     \
     "--deadline 10ms --duration 200ms --warmup 20ms --rate " rate,                                \
     .goals = {{"overload-" times, "Successes a second at " times " overload, with deadlines",     \
                "successes_per_s", UNIT_RATE, 0.9, RIVALS_CAPACITY, .amount = 10000}}, NO_PLUGIN}

#define BARE_QUEUE(name, title, lead, options)                                                     \
    {"queue-" name, &queues, "--payload word --duration 25ms --warmup 5ms " options,               \
     "all,peers,faa", "faa",                                                                       \
     {{"ring-" name, "Queue against lock-free FIFOs, " title, "ops_per_s", UNIT_RATE, lead,        \
       .rivals = RIVALS_LOCK_FREE},                                                                \
      {"queue-" name, "Queue against every other, " title, "ops_per_s", UNIT_RATE, 0,              \
       .rivals = RIVALS_ALL},                                                                      \
      {"sharded-" name, "Relaxed queue against its kind, " title, "ops_per_s", UNIT_RATE, 1,       \
       RIVALS_RELAXED, .ours = "sharded"}}, .has_no_pool = true}

#define LOOP(name, title, options, slow)                                                           \
    {name, &loops, "--duration 15ms --warmup 10ms " options, "plain,peers", NULL,                  \
     {TIME(name, "Parallel loop, " title, "call_p50_ns", 0.95)}, NO_PLUGIN, .is_slow = (slow)}

#define FORKS(work, title, lead, options, bound, slow)                                             \
    {"fork-" work, &loops, "--duration 20ms --work " work " " options, "plain,peers", bound,       \
     {TIME("fork-" work, "Fork-join, " title, "call_p50_ns", lead)}, NO_PLUGIN, .is_slow = (slow)}

const struct contest contests[] = {
    /* With no work in them, the forks, posts and stages are the work, which plain calls do not do. */
    FORKS("fib", "fib(27) with no cut-off", 2, "--items 317810 --warmup 5ms", "plain", false),
    FORKS("quicksort", "quicksort of 20 million", 1, "--items 20M --warmup 0", NULL, true),
    FORKS("unbalanced", "an unbalanced tree of 65,536 leaves", 1, "--items 65536 --warmup 5ms", NULL, false),
    FORKS("nested", "nested loops over 65,536 items", 1, "--items 65536 --warmup 5ms", NULL, false),
    PATTERN("tree", "A binary tree of 2^20 tasks that post tasks", 1.5, "tree", "plain,peers", "plain"),
    /* crossbeam binds each key to one thread, where a slow key holds up the others. */
    PATTERN("strands", "A million messages over 10,000 strands", 2, "strands", "peers", "crossbeam"),
    PATTERN("pipeline", "A pipeline of three stages and an ordered sink", 2, "pipeline --count 50k", "plain,peers", "plain"),
    WITH_RESULTS("chain", "Three stages across lanes, 256 in flight", 2.5, "--batch 256 --job chain"),

    TASKS("100", "ns", 1, "40k"),
    TASKS("200", "ns", 1, "40k"),
    TASKS("300", "ns", 1.3, "40k"),
    TASKS("500", "ns", 1, "30k"),
    TASKS("1", "us", 1, "20k"),
    TASKS("3", "us", 1, "8k"),
    WITH_RESULTS("await", "Submit a task of 20 us and await it", 1, "--threads 2 --work spin:20us --job submit"),

    {"timers", &patterns, "--pattern timers", "peers", NULL,
     {TIME("timers", "Arm a million timers, then cancel them", "unit_ns", 6),
      {"timers-bytes", "Memory of an armed timer, with its handle", "unit_bytes", UNIT_COUNT, .amount = 104}},
     NO_PLUGIN, .is_slow = true},
    {"lateness", &patterns, "--pattern lateness --count 60", "plain,peers", NULL,
     {TIME("lateness", "Lateness of a timer: p50", "wait_p50_ns", 1)}, NO_PLUGIN},

    /* The shortest warm-up leaves the queue untouched, but gives the producer its run-up. */
    {"every-10us", &paced, "--rate 100k --duration 50ms --warmup 1ns", "peers",
     .goals = {TIME("every-10us-p50", "Post to start, a task every 10 us: p50", "wait_p50_ns", 3),
               TIME("every-10us-p99", "Post to start, a task every 10 us: p99", "wait_p99_ns", 2)}},
    POISSON("1k", "1,000", "100ms"),
    POISSON("10k", "10,000", "40ms"),
    POISSON("30k", "30,000", "30ms"),
    POISSON("100k", "100,000", "30ms"),
    OVERLOAD("2x", "20k"),
    OVERLOAD("10x", "100k"),

    BARE_QUEUE("work", "pairwise with 50 to 150 ns of work", 1, "--shape pairwise --producers 2 --work 50ns..150ns"),
    BARE_QUEUE("pairs", "pairwise with no work", 1.5, "--shape pairwise --producers 2"),
    BARE_QUEUE("1+1", "a stream of 1+1 threads", 1.5, "--producers 1"),
    BARE_QUEUE("2+2", "a stream of 2+2 threads", 1.5, "--producers 2"),

    EMPTY_TASKS("post-1x1", "1 producer, 1 worker", "--threads 1 "),
    EMPTY_TASKS("post-1x4", "1 producer, 4 workers", ""),
    EMPTY_TASKS("post-4x4", "4 producers, 4 workers", "--producers 4 "),
    HANDING_OVER("batch-1x1", "Batches of 64, 1 worker", 1.7, "--threads 1 --batch 64 --tasks 400k --warmup 5ms"),
    HANDING_OVER("batch-1x4", "Batches of 64, 4 workers", 2, "--batch 64 --tasks 400k --warmup 5ms"),
    WITH_RESULTS("submit", "Submit with a result, 256 in flight", 2, "--batch 256 --job submit"),
    WORKING("work-10us", "Tasks of 10 us", 0.95, "--work spin:10us"),
    WORKING("work-sleep", "Tasks of 1 ms asleep", 0.95, "--work sleep:1ms"),
    {"main", &lanes, "--lane main --policy BLOCK --duration 40ms --warmup 10ms", "peers",
     .goals = {RATE("main", "Cross-thread tasks drained by the main lane", 1.2)}, .has_no_pool = true},
    {"idle", &patterns, "--pattern idle",
     .goals = {{"idle-time", "Open and close a default runtime", "unit_ns", UNIT_NS, 1, RIVALS_LIMIT, .amount = 1e6},
               {"idle-bytes", "Memory of an idle runtime", "unit_bytes", UNIT_COUNT, 1, RIVALS_LIMIT, .amount = 1 << 20}},
     NO_PLUGIN},

    LOOP("loop-64", "64 cheap items", "--items 64 --group 8", false),
    {"loop-busy", &loops, "--duration 60ms --warmup 10ms --items 1024 --neighbour busy", "plain,peers", NULL,
     {TIME("loop-busy-mean", "Parallel loop, 1,024 items beside a busy neighbour: mean", "call_mean_ns", 0.95),
      TIME("loop-busy-p50", "Parallel loop, 1,024 items beside a busy neighbour: p50", "call_p50_ns", 0.95)},
     NO_PLUGIN},
    LOOP("loop-1k-even", "1,024 even items", "--items 1024", false),
    LOOP("loop-1k-skewed", "1,024 skewed items", "--items 1024 --work skewed", false),
    LOOP("loop-32k-even", "32,768 even items", "--items 32768", false),
    LOOP("loop-32k-skewed", "32,768 skewed items", "--items 32768 --work skewed", false),
    LOOP("loop-1m-even", "a million even items", "--items 1M", false),
    LOOP("loop-1m-skewed", "a million skewed items", "--items 1M --work skewed", true),
    {0}};
/* clang-format on */
