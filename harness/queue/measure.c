#include "queue/measure.h"
#include "frame/machine.h"
#include "queue/parameters.h"
#include "queue/placement.h"
#include "queue/rank.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROBE_GAP_NS = 20000,
    /* Of the run that finds rank error: the pushes that it records, and its longest time. */
    RECORDED_PUSHES = 1 << 18,
    RECORDED_NS = 20000000
};

struct thread {
    struct actor actor;
    struct cast *cast;
    const struct subject *out, *in;
    struct history *history; /* NULL unless its calls are recorded */
    uint64_t prefill;
    bool drains;
    int cpu; /* -1 leaves it to the scheduler */
    const char *problem;
    pthread_t id;
};

/* The threads and queues of one run. It goes with the trial's process. */
struct cast {
    struct run run;
    struct subject subjects[2];
    size_t subject_count;
    struct thread *threads;
    size_t thread_count;
    struct history *histories;
    pthread_barrier_t barrier; /* of the threads and the timekeeper, between the stages of a run */
};

lw_queue_setup queue_setup_of(const struct row *row)
{
    enum shape shape = shape_named(row_text(row, "shape"));
    unsigned producers = (unsigned)row_count(row, "producers");
    unsigned consumers = (unsigned)row_count(row, "consumers");
    return (lw_queue_setup){.most_entries = row_count(row, "capacity"),
                            .threads = has_two_sides(shape) ? producers + consumers : producers,
                            .producers = shape == SHAPE_EMPTY ? 1 : producers,
                            .consumers = consumers,
                            .pointers = row_is(row, "payload", "word") &&
                                        backend_named(row_text(row, "queue"))->push_pointer};
}

/* Threads */

static void meet(struct cast *cast)
{
    (void)pthread_barrier_wait(&cast->barrier);
}

static bool pin_to(int cpu)
{
    cpu_set_t *set = must(CPU_ALLOC((size_t)cpu + 1));
    size_t size = CPU_ALLOC_SIZE((size_t)cpu + 1);
    CPU_ZERO_S(size, set);
    CPU_SET_S((size_t)cpu, size, set);
    bool pinned = sched_setaffinity(0, size, set) == 0;
    CPU_FREE(set);
    return pinned;
}

static const char *join_queues(struct thread *thread)
{
    struct actor *actor = &thread->actor;
    if (!subject_join(thread->out, &actor->out) ||
        (thread->in != thread->out && !subject_join(thread->in, &actor->in)))
        return "the queue ran out of handles";
    if (thread->history)
        actor->out = history_port(thread->history, actor->out);
    if (thread->in == thread->out)
        actor->in = actor->out;
    return act_prefill(actor, thread->prefill) ? NULL : "the queue would not take the prefill";
}

static const char *problem_in(const struct cast *cast)
{
    for (size_t i = 0; i < cast->thread_count; i++)
        if (cast->threads[i].problem)
            return cast->threads[i].problem;
    return NULL;
}

static uint64_t total_pushed(const struct cast *cast)
{
    uint64_t pushed = 0;
    for (size_t i = 0; i < cast->thread_count; i++)
        pushed += cast->threads[i].actor.pushed;
    return pushed;
}

static void *thread_main(void *arg)
{
    struct thread *thread = arg;
    struct cast *cast = thread->cast;
    struct actor *actor = &thread->actor;
    if (thread->cpu >= 0 && !pin_to(thread->cpu))
        thread->problem = "a thread could not be pinned";
    /* These become resident now, near this thread, and do not count as the queue's memory. */
    memset(actor->ticks, 0, sizeof actor->ticks);
    memset(&actor->batch, 0, sizeof actor->batch);
    memset(&actor->popped, 0, sizeof actor->popped);
    meet(cast);
    meet(cast); /* the queues are open */
    if (!thread->problem)
        thread->problem = join_queues(thread);
    meet(cast);
    if (problem_in(cast))
        return NULL;
    act(actor);
    meet(cast);
    if (thread->history)
        return NULL;
    /* A consumer does this, so the queue meets no thread that it was not told of. */
    if (thread->drains)
        act_drain(actor, total_pushed(cast));
    subject_leave(thread->out, &actor->out);
    if (thread->in != thread->out)
        subject_leave(thread->in, &actor->in);
    return NULL;
}

static uint64_t ticks_in(double ns)
{
    return (uint64_t)(ns / lw_ns_per_tick());
}

static void plan_run(struct run *run, const struct row *row)
{
    run->shape = shape_named(row_text(row, "shape"));
    run->producers = (unsigned)row_count(row, "producers");
    run->consumers = (unsigned)row_count(row, "consumers");
    run->batch = row_count(row, "batch");
    run->pop_batch = row_count(row, "pop_batch");
    run->least_work_ticks = ticks_in(row_real(row, "work") - row_real(row, "work_spread"));
    run->work_range_ticks = ticks_in(2 * row_real(row, "work_spread"));
    run->probe_gap_ticks = ticks_in(PROBE_GAP_NS);
    run->one_core = row_count(row, "cores") == 1;
    uint64_t capacity = row_count(row, "capacity");
    uint64_t batches = capacity / 2 / (run->producers + run->consumers) / run->batch;
    run->credit = (int64_t)((batches ? batches : 1) * run->batch);
    run->probes = must(lw_lines_alloc(run->producers * sizeof *run->probes));
    lw_store(&run->room, (int64_t)(capacity - row_count(row, "prefill")), LW_RELAXED);
}

/* cpus is NULL for threads that are not pinned. */
static void cast_threads(struct cast *cast, const struct row *row, const int *cpus)
{
    struct run *run = &cast->run;
    plan_run(run, row);
    cast->subject_count = run->shape == SHAPE_ROUND_TRIP ? 2 : 1;
    cast->thread_count = queue_setup_of(row).threads;
    cast->threads = must(lw_pages_alloc(cast->thread_count * sizeof *cast->threads));
    const struct subject *there = &cast->subjects[0];
    const struct subject *back = &cast->subjects[cast->subject_count - 1];
    bool carries = backend_named(row_text(row, "queue")) != &faa_bound;
    uint64_t seed = (row_count(row, "seed") << 20) + row_count(row, "rep");
    for (unsigned i = 0; i < cast->thread_count; i++) {
        struct thread *thread = &cast->threads[i];
        bool leads = i < run->producers;
        thread->cast = cast;
        thread->actor.run = run;
        thread->actor.index = i;
        thread->actor.leads = leads;
        thread->actor.random = mark_of(seed * 2 * MOST_SIDE_THREADS + i);
        thread->out = leads ? there : back;
        thread->in = leads ? back : there;
        thread->prefill = leads ? (row_count(row, "prefill") + i) / run->producers : 0;
        thread->drains = carries && (i + 1 == cast->thread_count || there != back);
        thread->cpu = cpus ? cpus[i] : -1;
    }
}

/* The timekeeper */

/* The process's anonymous resident memory, counted page by page; NAN if the kernel will not say. */
static double resident_bytes(void)
{
    double bytes = NAN;
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, "Anonymous:", strlen("Anonymous:")))
            bytes = 1024 * strtod(line + strlen("Anonymous:"), NULL);
    if (file)
        (void)fclose(file);
    return bytes;
}

static void join_threads(struct cast *cast)
{
    for (size_t i = 0; i < cast->thread_count; i++)
        (void)pthread_join(cast->threads[i].id, NULL);
}

/* Returns with the threads acting, and with what was resident before the queues were made. */
static bool start_cast(struct cast *cast, const struct row *row, double *resident, lw_error *error)
{
    const lw_queue_backend *backend = backend_named(row_text(row, "queue"));
    uint64_t parameters[LW_MOST_PARAMETERS] = {0};
    parameters_read(row, backend, parameters);
    lw_queue_setup setup = queue_setup_of(row);
    setup.parameters = parameters;
    setup.pointers &= !cast->histories;

    int cause = pthread_barrier_init(&cast->barrier, NULL, (unsigned)cast->thread_count + 1);
    for (size_t i = 0; !cause && i < cast->thread_count; i++)
        cause = pthread_create(&cast->threads[i].id, NULL, thread_main, &cast->threads[i]);
    if (cause)
        return failure(error, "cannot start a thread: %s", strerror(cause));
    meet(cast);
    (void)resident_bytes(); /* reading it takes some memory, the first time */
    *resident = resident_bytes();
    for (size_t i = 0; i < cast->subject_count; i++)
        if (!subject_open(&cast->subjects[i], backend, &setup, error))
            return false;
    meet(cast);
    meet(cast);
    if (!problem_in(cast))
        return true;
    join_threads(cast);
    return failure(error, "%s", problem_in(cast));
}

static void sleep_for(uint64_t ns)
{
    LW_ATOMIC(uint32_t) never = 0;
    for (uint64_t deadline = lw_deadline(ns); lw_park(&never, 0, deadline);)
        ;
}

static void end_cast(struct cast *cast)
{
    meet(cast);
    join_threads(cast);
}

/* Figures */

static bool audit(const struct cast *cast, struct row *row, lw_error *error)
{
    static struct receipts all;
    uint64_t pushed = total_pushed(cast);
    uint64_t checksum = 0;
    for (size_t i = 0; i < cast->thread_count; i++) {
        const struct actor *actor = &cast->threads[i].actor;
        checksum += checksum_of_pushes(actor);
        all.count += actor->popped.count;
        all.checksum += actor->popped.checksum;
        all.garbled += actor->popped.garbled;
        all.reordered += actor->popped.reordered;
    }
    if (all.count != pushed)
        return failure(error, "the queue %s entries: %" PRIu64 " went in and %" PRIu64 " came out",
                       all.count < pushed ? "lost" : "repeated", pushed, all.count);
    uint64_t checked_bits = queue_setup_of(row).pointers ? NUMBER_MASK : UINT64_MAX;
    if (all.garbled || (all.checksum ^ checksum) & checked_bits)
        return failure(error, "the queue garbled entries, or lost some and repeated others");
    if (pushed == 0 && cast->run.shape != SHAPE_EMPTY && cast->run.shape != SHAPE_MIXED)
        return failure(error, "the queue took no entries");
    /* Some published queues do this and do not say so. Their speed is still reported. */
    row_set_count(row, "reordered", all.reordered);
    if (all.reordered && cast->subjects[0].backend.order != LW_ORDER_RELAXED)
        complain("queue %s reordered entries of one producer", row_text(row, "queue"));
    return true;
}

static void describe_latencies(const struct cast *cast, struct row *row)
{
    static const char *const prefixes[] = {"op", "push", "pop", "transit"};
    static lw_histogram ticks[LATENCY_COUNT];
    for (size_t i = 0; i < cast->thread_count; i++)
        for (int latency = 0; latency < LATENCY_COUNT; latency++)
            lw_histogram_merge(&ticks[latency], &cast->threads[i].actor.ticks[latency]);
    enum shape shape = cast->run.shape;
    if (shape != SHAPE_PUSH_POP && shape != SHAPE_ROUND_TRIP)
        ticks[LATENCY_OP] = ticks[LATENCY_PUSH];
    if (shape == SHAPE_PAIRWISE || shape == SHAPE_MIXED || shape == SHAPE_EMPTY)
        lw_histogram_merge(&ticks[LATENCY_OP], &ticks[LATENCY_POP]);
    for (int latency = 0; latency < LATENCY_COUNT; latency++) {
        lw_percentiles percentiles = lw_histogram_percentiles(&ticks[latency], lw_ns_per_tick());
        row_set_percentiles(row, prefixes[latency], &percentiles);
    }
}

static void describe_throughput(const struct cast *cast, uint64_t elapsed_ns, struct row *row)
{
    uint64_t by_leaders = 0;
    uint64_t by_others = 0;
    uint64_t empty_pops = 0;
    uint64_t fewest = UINT64_MAX;
    for (size_t i = 0; i < cast->thread_count; i++) {
        const struct actor *actor = &cast->threads[i].actor;
        *(actor->leads ? &by_leaders : &by_others) += actor->measured;
        empty_pops += actor->empty_pops;
        if (actor->leads && actor->measured < fewest)
            fewest = actor->measured;
    }
    /* An entry of a stream counts when it has gone in and come out. */
    uint64_t ops =
        cast->run.shape == SHAPE_STREAM && by_others < by_leaders ? by_others : by_leaders;
    row_set_count(row, "ops", ops);
    row_set_real(row, "ops_per_s", (double)ops * 1e9 / (double)elapsed_ns);
    row_set_real(row, "slowest_share", (double)fewest * cast->run.producers / (double)by_leaders);
    if (cast->run.shape == SHAPE_MIXED)
        row_set_real(row, "empty_share", (double)empty_pops / (double)ops);
}

static void describe_counters(struct cast *cast, struct row *row)
{
    uint64_t totals[LW_MOST_COUNTERS] = {0};
    for (size_t i = 0; i < cast->subject_count; i++)
        subject_finish(&cast->subjects[i], totals);
    const char *const *names = cast->subjects[0].backend.counters;
    for (size_t i = 0; names && names[i]; i++)
        row_set_count(row, counter_column(names[i]).text, totals[i]);
    row_set_count(row, "pushed", total_pushed(cast));
    row_set_count(row, "handle_shortages", lw_handle_shortages());
}

/* A run of its own, since reading the clock around every call would spoil the other figures. */
static bool find_rank_error(struct row *row, const int *cpus, lw_error *error)
{
    static struct cast cast;
    cast_threads(&cast, row, cpus);
    cast.histories = must(lw_lines_alloc(cast.thread_count * sizeof *cast.histories));
    for (size_t i = 0; i < cast.thread_count; i++) {
        struct thread *thread = &cast.threads[i];
        thread->history = &cast.histories[i];
        history_open(thread->history, &cast.run,
                     thread->prefill + LONGEST_BATCH + RECORDED_PUSHES / cast.run.producers);
    }
    double resident;
    if (!start_cast(&cast, row, &resident, error))
        return false;
    uint64_t duration_ns = row_count(row, "duration_ns");
    sleep_for(duration_ns < RECORDED_NS ? duration_ns : (uint64_t)RECORDED_NS);
    lw_store(&cast.run.phase, PHASE_OVER, LW_RELAXED);
    end_cast(&cast);
    struct rank_error found = rank_error_of(cast.histories, cast.thread_count);
    row_set_real(row, "rank_error_mean", found.mean);
    if (!isnan(found.mean))
        row_set_count(row, "rank_error_max", found.most);
    for (size_t i = 0; i < cast.thread_count; i++)
        history_close(&cast.histories[i]);
    return true;
}

bool queue_measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    static int chosen[2 * MOST_SIDE_THREADS];
    static struct cast cast;
    unsigned threads = queue_setup_of(row).threads;
    int *cpus =
        row_count(row, "oversubscribed") || row_is(row, "placement", "none") ? NULL : chosen;
    if (cpus && !placement_find(row_text(row, "placement"), threads, cpus, error))
        return false;
    char list[400] = "";
    for (unsigned i = 0; cpus && i < threads; i++)
        add_to_list(list, sizeof list, " ", "%d", cpus[i]);
    row_set_text(row, "pinned_to", list);

    cast_threads(&cast, row, cpus);
    double resident_before = NAN;
    if (!start_cast(&cast, row, &resident_before, error))
        return false;
    sleep_for(argument_number(arguments, "warmup"));
    struct usage before = usage_now();
    uint64_t start = lw_now();
    lw_store(&cast.run.phase, PHASE_MEASURING, LW_RELAXED);
    sleep_for(row_count(row, "duration_ns"));
    lw_store(&cast.run.phase, PHASE_OVER, LW_RELAXED);
    uint64_t elapsed_ns = lw_now() - start;
    usage_describe(row, before, usage_now());
    double growth = (resident_bytes() - resident_before) / (double)cast.subject_count;
    row_set_real(row, "memory_bytes", growth < 0 ? 0 : growth);
    end_cast(&cast);

    describe_throughput(&cast, elapsed_ns, row);
    describe_latencies(&cast, row);
    describe_counters(&cast, row);
    const lw_queue_backend *backend = backend_named(row_text(row, "queue"));
    if (backend == &faa_bound)
        return true;
    bool can_overtake = backend->order != LW_ORDER_FIFO && cast.run.shape != SHAPE_EMPTY &&
                        cast.run.shape != SHAPE_ROUND_TRIP;
    return audit(&cast, row, error) && (!can_overtake || find_rank_error(row, cpus, error));
}
