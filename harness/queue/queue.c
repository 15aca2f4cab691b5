/* harness queue: the speed of a bare queue, with no lane around it. */
#include "frame/command.h"
#include "frame/cores.h"
#include "frame/machine.h"
#include "frame/plugins.h"
#include "queue/shapes.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *shape_choice(size_t index)
{
    static const char *const shapes[] = {"stream", "push-pop", "round-trip"};
    return index < COUNT_OF(shapes) ? shapes[index] : NULL;
}

static const struct option_spec options[] = {
    {"queue", "NAME", "the queues to measure", OPTION_CHOICE, .list = true, .fallback = "all",
     .choice = queue_choice, .peers = "queues"},
    {"shape", "NAME", "who pushes and who pops", OPTION_CHOICE, .list = true, .fallback = "stream",
     .choice = shape_choice},
    {"producers", "N", "pushing threads; for push-pop, all the threads", OPTION_COUNT, .list = true,
     .fallback = "1", .least = 1, .most = MOST_SIDE_THREADS},
    {"consumers", "N", "popping threads of a stream", OPTION_COUNT, .list = true,
     .fallback = "producers", .least = 1, .most = MOST_SIDE_THREADS, .keyword = "producers"},
    {"capacity", "N", "the most entries inside at once", OPTION_COUNT, .list = true,
     .fallback = "4096", .least = 1, .most = 1 << 24},
    {"batch", "N", "entries in each push of a stream", OPTION_COUNT, .list = true, .fallback = "1",
     .least = 1, .most = LONGEST_BATCH},
    {"work", "TIME", "how long each thread spins between operations", OPTION_DURATION, .list = true,
     .fallback = "0", .most = LW_MS(1)},
    {"duration", "TIME", "how long each trial measures", OPTION_DURATION, .fallback = "100ms",
     .least = LW_MS(1)},
    {0}};

static enum plan prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    bool stream = row_is(row, "shape", "stream");
    if (row_is(row, "shape", "round-trip"))
        row_set_count(row, "producers", 1);
    uint64_t producers = row_count(row, "producers");
    if (!stream || !row_count(row, "consumers"))
        row_set_count(row, "consumers", producers);
    if (!stream)
        row_set_count(row, "batch", 1);
    row_set_count(row, "duration_ns", argument_number(arguments, "duration"));

    uint64_t consumers = row_is(row, "shape", "push-pop") ? 0 : row_count(row, "consumers");
    row_set_count(row, "oversubscribed", producers + consumers > row_count(row, "cores"));
    /* Every thread may be sitting on part of a batch, and one more batch must still fit. */
    uint64_t batch = row_count(row, "batch");
    uint64_t needed = stream ? (producers + consumers) * (batch - 1) + batch : producers;
    if (row_count(row, "capacity") >= needed)
        return PLAN_RUN;
    failure(error, "--capacity %s is too small for these threads and batches; it needs %" PRIu64,
            row_text(row, "capacity"), needed);
    return PLAN_REFUSE;
}

/* A queue that carries entries but needs handles is given them here, and so is spared the adapter's
 * search for the thread's own. */
struct subject {
    const lw_queue_backend *backend;
    lw_fifo fifo;
    bool needs_handles;
};

static bool open_subject(struct subject *subject, const struct row *row)
{
    const lw_queue_backend *backend = lw_queue_find(row_text(row, "queue"), NULL);
    size_t capacity = row_count(row, "capacity");
    *subject = (struct subject){backend, .needs_handles = backend->attach && backend->push};
    if (!subject->needs_handles)
        return lw_fifo_open(backend, capacity, &subject->fifo) == LW_OK;
    subject->fifo = (lw_fifo){.self = backend->create(capacity),
                              .push = backend->push,
                              .pop = backend->pop,
                              .push_many = backend->push_many};
    return subject->fifo.self != NULL;
}

/* The trial's process ends without closing anything. */
static lw_fifo join_subject(const struct subject *subject)
{
    lw_fifo fifo = subject->fifo;
    if (subject->needs_handles)
        fifo.self = must(subject->backend->attach(fifo.self));
    return fifo;
}

struct thread {
    struct actor actor;
    void (*act)(struct actor *);
    const struct subject *out, *in;
    int place; /* -1 leaves it to the scheduler */
    bool pin_failed;
    pthread_t id;
};

static void *thread_main(void *arg)
{
    struct thread *thread = arg;
    struct actor *actor = &thread->actor;
    thread->pin_failed = thread->place >= 0 && !cores_pin((unsigned)thread->place);
    actor->out = join_subject(thread->out);
    actor->in = thread->in == thread->out ? actor->out : join_subject(thread->in);
    while (lw_load(&actor->run->phase, LW_RELAXED) == PHASE_WAITING)
        lw_park(&actor->run->phase, PHASE_WAITING, LW_FOREVER);
    thread->act(actor);
    return NULL;
}

struct trial {
    struct run run;
    struct subject subjects[2];
    size_t subject_count;
    struct thread *threads;
    size_t thread_count;
};

static void cast_threads(struct trial *trial, const struct row *row)
{
    struct run *run = &trial->run;
    bool stream = row_is(row, "shape", "stream");
    trial->thread_count = run->producers + (row_is(row, "shape", "push-pop") ? 0 : run->consumers);
    trial->threads = must(lw_pages_alloc(trial->thread_count * sizeof *trial->threads));
    const struct subject *there = &trial->subjects[0];
    const struct subject *back = &trial->subjects[trial->subject_count - 1];
    for (unsigned i = 0; i < trial->thread_count; i++) {
        struct thread *thread = &trial->threads[i];
        bool produces = i < run->producers;
        thread->actor.run = run;
        thread->actor.index = produces ? i : i - run->producers;
        if (stream)
            thread->act = produces ? act_produce : act_consume;
        else
            thread->act = produces ? act_push_then_pop : act_echo;
        thread->out = produces ? there : back;
        thread->in = produces ? back : there;
        thread->place = row_count(row, "oversubscribed") ? -1 : (int)i;
    }
}

static void hold_phase(struct run *run, enum phase phase, uint64_t ns)
{
    LW_ATOMIC(uint32_t) never = 0;
    lw_store(&run->phase, phase, LW_RELAXED);
    lw_unpark(&run->phase, LW_UNPARK_ALL);
    for (uint64_t deadline = lw_deadline(ns); lw_park(&never, 0, deadline);)
        ;
}

static bool audit(const struct trial *trial, struct row *row, lw_error *error)
{
    static struct receipts all;
    uint64_t pushed = 0;
    uint64_t checksum = 0;
    for (size_t i = 0; i < trial->thread_count; i++) {
        const struct actor *actor = &trial->threads[i].actor;
        pushed += actor->pushed;
        checksum += checksum_of_pushes(actor);
        all.count += actor->popped.count;
        all.checksum += actor->popped.checksum;
        all.garbled += actor->popped.garbled;
        all.reordered += actor->popped.reordered;
    }
    for (size_t i = 0; i < trial->subject_count; i++) {
        lw_fifo fifo = join_subject(&trial->subjects[i]);
        drain(&fifo, pushed, &all);
    }
    if (all.count != pushed)
        return failure(error, "the queue %s entries: %" PRIu64 " went in and %" PRIu64 " came out",
                       all.count < pushed ? "lost" : "repeated", pushed, all.count);
    if (all.garbled || all.checksum != checksum)
        return failure(error, "the queue garbled entries, or lost some and repeated others");
    if (pushed == 0)
        return failure(error, "the queue took no entries");
    /* Some published queues allow this, so their speed is still reported. */
    row_set_count(row, "reordered", all.reordered);
    if (all.reordered)
        complain("queue %s reordered entries of one producer", row_text(row, "queue"));
    return true;
}

static void describe(const struct trial *trial, uint64_t elapsed_ns, struct row *row)
{
    static lw_histogram ticks;
    uint64_t moved = 0;
    uint64_t fewest = UINT64_MAX;
    for (unsigned i = 0; i < trial->run.producers; i++) {
        const struct actor *actor = &trial->threads[i].actor;
        moved += actor->measured;
        fewest = actor->measured < fewest ? actor->measured : fewest;
        lw_histogram_merge(&ticks, &actor->ticks);
    }
    row_set_real(row, "slowest_share", (double)fewest * trial->run.producers / (double)moved);
    if (row_is(row, "shape", "stream")) { /* an entry counts when it comes out */
        moved = 0;
        for (size_t i = trial->run.producers; i < trial->thread_count; i++)
            moved += trial->threads[i].actor.measured;
    }
    row_set_count(row, "ops", moved);
    row_set_real(row, "ops_per_s", (double)moved * 1e9 / (double)elapsed_ns);
    lw_percentiles percentiles = lw_histogram_percentiles(&ticks, lw_ns_per_tick());
    row_set_percentiles(row, "op", &percentiles);
    row_set_count(row, "pointer_adapter", trial->subjects[0].backend->push_pointer != NULL);
}

static bool measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    static struct trial trial;
    struct run *run = &trial.run;
    uint64_t capacity = row_count(row, "capacity");
    run->producers = (unsigned)row_count(row, "producers");
    run->consumers = (unsigned)row_count(row, "consumers");
    run->batch = row_count(row, "batch");
    run->work_ticks = (uint64_t)(row_real(row, "work") / lw_ns_per_tick());
    run->one_core = row_count(row, "cores") == 1;
    uint64_t batches = capacity / 2 / (run->producers + run->consumers) / run->batch;
    run->credit = (int64_t)((batches ? batches : 1) * run->batch);
    lw_store(&run->room, (int64_t)capacity, LW_RELAXED);

    trial.subject_count = row_is(row, "shape", "round-trip") ? 2 : 1;
    for (size_t i = 0; i < trial.subject_count; i++)
        if (!open_subject(&trial.subjects[i], row))
            return failure(error, "the queue could not be created");
    cast_threads(&trial, row);
    for (size_t i = 0; i < trial.thread_count; i++) {
        int cause = pthread_create(&trial.threads[i].id, NULL, thread_main, &trial.threads[i]);
        if (cause)
            return failure(error, "cannot start a thread: %s", strerror(cause));
    }

    hold_phase(run, PHASE_WARMING, argument_number(arguments, "warmup"));
    struct usage before = usage_now();
    uint64_t start = lw_now();
    hold_phase(run, PHASE_MEASURING, row_count(row, "duration_ns"));
    lw_store(&run->phase, PHASE_OVER, LW_RELAXED);
    uint64_t elapsed_ns = lw_now() - start;
    usage_describe(row, before, usage_now());
    for (size_t i = 0; i < trial.thread_count; i++)
        if (pthread_join(trial.threads[i].id, NULL) != 0 || trial.threads[i].pin_failed)
            return failure(error, "a thread could not be pinned or joined");
    describe(&trial, elapsed_ns, row);
    return audit(&trial, row, error);
}

static const struct shown shown[] = {{"ops_per_s", "entries/s", UNIT_RATE},
                                     {"op_p50_ns", "p50", UNIT_NS},
                                     {"op_p99_ns", "p99", UNIT_NS},
                                     {"op_p999_ns", "p99.9", UNIT_NS},
                                     {"slowest_share", "slowest share", UNIT_FRACTION},
                                     {"reordered", "reordered", UNIT_COUNT},
                                     {0}};

static const struct experiment experiment = {
    .kind = "queue",
    .keys = "shape cores producers consumers capacity batch work duration_ns queue",
    .figures = "ops ops_per_s" PERCENTILE_COLUMNS("op") "slowest_share reordered "
                                                        "pointer_adapter" USAGE_COLUMNS,
    .shown = shown,
    .prepare = prepare,
    .measure = measure};

const struct command queue_command = {
    .name = "queue",
    .summary = "Measure bare queues, with no lane around them",
    .details = "Shapes:\n"
               "  stream      producers push and consumers pop; the percentiles are of a push\n"
               "  push-pop    each thread pushes and then pops; they are of such a pair\n"
               "  round-trip  two threads pass one entry there and back over two queues\n"
               "Every entry is accounted for, or the trial fails. The percentiles come from a\n"
               "sample, and include one reading of the clock.\n",
    .options = options,
    .experiment = &experiment};
