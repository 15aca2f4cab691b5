/* harness queue: the speed of a bare queue, with no lane around it. */
#include "frame/command.h"
#include "frame/machine.h"
#include "frame/plugins.h"
#include "queue/measure.h"
#include "queue/parameters.h"
#include "queue/placement.h"
#include "queue/shapes.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_WORK_NS = 1000000, LARGEST_CAPACITY = 1 << 24 };

static const char *payload_name(size_t index)
{
    static const char *const names[] = {"entry", "word"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static const struct option_spec queue_options[] = {
    {"queue", "NAME", "the queues to measure", OPTION_CHOICE, .list = true, .fallback = "all",
     .keyword = "faa", .choice = queue_choice, .peers = "queues"},
    {"param", "NAME=VALUE,...",
     "values for a parameter of the queues that have it, such as backoff=0,500ns",
     .kind = OPTION_TEXT},
    {"shape", "NAME", "who pushes and who pops", OPTION_CHOICE, .list = true, .fallback = "stream",
     .choice = shape_name},
    {"producers", "N", "pushing threads of a stream; for other shapes, all the threads",
     OPTION_COUNT, .list = true, .fallback = "1", .least = 1, .most = MOST_SIDE_THREADS},
    {"consumers", "N", "popping threads of a stream", OPTION_COUNT, .list = true,
     .fallback = "producers", .least = 1, .most = MOST_SIDE_THREADS, .keyword = "producers"},
    {"placement", "NAME", "how threads are pinned", OPTION_CHOICE, .list = true,
     .fallback = "cores", .choice = placement_name},
    {"capacity", "N", "the most entries inside at once", OPTION_COUNT, .list = true,
     .fallback = "4096", .least = 1, .most = LARGEST_CAPACITY},
    {"prefill", "N", "entries inside at the start", OPTION_COUNT, .list = true, .fallback = "0",
     .most = LARGEST_CAPACITY},
    {"payload", "NAME", "what is carried: three words or one", OPTION_CHOICE, .list = true,
     .fallback = "entry", .choice = payload_name},
    {"batch", "N", "entries in each push of a stream", OPTION_COUNT, .list = true, .fallback = "1",
     .least = 1, .most = LONGEST_BATCH},
    {"pop-batch", "N", "the most entries in each pop of a stream", OPTION_COUNT, .list = true,
     .fallback = "1", .least = 1, .most = LONGEST_BATCH},
    {"work", "TIME", "how long each thread spins between operations; 50ns..150ns is random",
     OPTION_TEXT, .list = true, .fallback = "0"},
    {"duration", "TIME", "how long each trial measures", OPTION_DURATION, .fallback = "100ms",
     .least = LW_MS(1)},
    {0}};

/* A range becomes its middle, and how far each end is from that. */
static bool settle_work(struct row *row, lw_error *error)
{
    char least_text[64];
    const char *text = row_text(row, "work");
    const char *dots = strstr(text, "..");
    (void)snprintf(least_text, sizeof least_text, "%.*s",
                   dots ? (int)(dots - text) : (int)strlen(text), text);
    double least;
    double most;
    if (!number_parse(OPTION_DURATION, least_text, &least) ||
        !number_parse(OPTION_DURATION, dots ? dots + 2 : text, &most) || least > most ||
        most > LONGEST_WORK_NS)
        return failure(error,
                       "--work takes a time with its unit (ns, us, ms) up to 1 ms, or a range such "
                       "as 50ns..150ns, not \"%.60s\"",
                       text);
    row_set_real(row, "work", (least + most) / 2);
    row_set_real(row, "work_spread", (most - least) / 2);
    return true;
}

/* Settings that mean nothing to the shape get one value, so that such cases run once. */
static void settle_shape(struct row *row, enum shape shape)
{
    if (shape == SHAPE_ROUND_TRIP)
        row_set_count(row, "producers", 1);
    if (shape != SHAPE_STREAM || !row_count(row, "consumers"))
        row_set_count(row, "consumers", row_count(row, "producers"));
    if (shape != SHAPE_STREAM) {
        row_set_count(row, "batch", 1);
        row_set_count(row, "pop_batch", 1);
    }
    if (shape == SHAPE_ROUND_TRIP || shape == SHAPE_EMPTY)
        row_set_count(row, "prefill", 0);
}

static bool check_capacity(const struct row *row, enum shape shape, lw_error *error)
{
    uint64_t producers = row_count(row, "producers");
    uint64_t prefill = row_count(row, "prefill");
    uint64_t batch = row_count(row, "batch");
    uint64_t needed = shape == SHAPE_EMPTY ? 1 : prefill + producers;
    if (shape == SHAPE_STREAM) {
        /* Every thread may be sitting on part of a batch, and one more batch must still fit. */
        needed = (producers + row_count(row, "consumers")) * (batch - 1) + batch;
        needed = prefill > needed ? prefill : needed;
    }
    return row_count(row, "capacity") >= needed ||
           failure(error,
                   "--capacity %s is too small for these threads, batches and prefill; it needs "
                   "%" PRIu64,
                   row_text(row, "capacity"), needed);
}

/* Says why once, since one reason leaves out many cases. */
static enum plan leave_out(const lw_error *reason)
{
    static char said[4096];
    if (!strstr(said, reason->message) && strlen(said) + sizeof reason->message < sizeof said) {
        add_to_list(said, sizeof said, "\n", "%s", reason->message);
        complain("left out: %s", reason->message);
    }
    return PLAN_SKIP;
}

static enum plan prepare_case(struct row *row, const struct arguments *arguments, lw_error *error)
{
    enum shape shape = shape_named(row_text(row, "shape"));
    const lw_queue_backend *backend = backend_named(row_text(row, "queue"));
    settle_shape(row, shape);
    if (!settle_work(row, error) || !check_capacity(row, shape, error) ||
        !parameters_settle(row, arguments, backend, error))
        return PLAN_REFUSE;
    lw_queue_setup setup = queue_setup_of(row);
    if (lw_queue_accepts(backend, &setup, error) != LW_OK)
        return leave_out(error);
    if (backend == &faa_bound && (shape == SHAPE_ROUND_TRIP || shape == SHAPE_EMPTY)) {
        failure(error, "faa is no bound for the shape %s", shape_name(shape));
        return leave_out(error);
    }
    row_set_count(row, "duration_ns", argument_number(arguments, "duration"));
    row_set_count(row, "expected_ns", argument_number(arguments, "duration"));
    row_set_count(row, "oversubscribed", setup.threads > row_count(row, "cores"));
    row_set_count(row, "pointer_adapter", needs_adapter(backend, &setup));
    row_set_text(row, "order", backend == &faa_bound ? "none" : lw_order_name(backend->order));
    row_set_text(row, "progress",
                 backend->progress == LW_PROGRESS_LOCK_FREE ? "lock-free" : "blocking");
    return PLAN_RUN;
}

static const struct shown queue_shown[] = {{"ops_per_s", "ops/s", UNIT_RATE},
                                           {"op_p50_ns", "p50", UNIT_NS},
                                           {"op_p99_ns", "p99", UNIT_NS},
                                           {"op_p999_ns", "p99.9", UNIT_NS},
                                           {"slowest_share", "slowest share", UNIT_FRACTION},
                                           {"transit_p50_ns", "transit p50", UNIT_NS},
                                           {"memory_bytes", "bytes", UNIT_RATE},
                                           {"rank_error_mean", "rank error", UNIT_PLAIN},
                                           {"reordered", "reordered", UNIT_COUNT},
                                           {0}};

#define LATENCY_COLUMNS                                                                            \
    PERCENTILE_COLUMNS("op")                                                                       \
    PERCENTILE_COLUMNS("push") PERCENTILE_COLUMNS("pop") PERCENTILE_COLUMNS("transit")

static const struct experiment queue_experiment = {
    .kind = "queue",
    .settings =
        "shape cores placement producers consumers capacity prefill payload batch pop_batch "
        "work work_spread duration_ns queue",
    .figures = "ops ops_per_s" LATENCY_COLUMNS
               "slowest_share empty_share memory_bytes rank_error_mean rank_error_max reordered "
               "pushed order progress pointer_adapter handle_shortages pinned_to" USAGE_COLUMNS,
    .shown = queue_shown,
    .prepare = prepare_case,
    .measure = queue_measure};

static bool plan_cases(struct sweep *sweep, const struct arguments *arguments, lw_error *error)
{
    return parameters_plan(&queue_experiment, sweep, arguments, error);
}

const struct command queue_command = {
    .name = "queue",
    .summary = "Measure bare queues, with no lane around them",
    .details = "Shapes, with what counts as an op and what the percentiles are of:\n"
               "  stream      producers push and consumers pop: an entry; a push\n"
               "  push-pop    each thread pushes, pops and works: a pair; a pair\n"
               "  round-trip  two threads pass one entry there and back: a trip; a trip\n"
               "  pairwise    each thread pushes, works, pops and works: a call; a call\n"
               "  mixed       each call is a push or a pop, at random: a call; a call\n"
               "  empty       each thread pops an empty queue: a call; a call\n"
               "Every entry is accounted for, or the trial fails. The percentiles come from a\n"
               "sample, and include one reading of the clock. Transit is from push to pop.\n"
               "faa is not a queue but a bound: one fetch-and-add for each call.\n",
    .options = queue_options,
    .experiment = &queue_experiment,
    .plan = plan_cases};
