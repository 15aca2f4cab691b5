/* harness scatter: the time for one call of a parallel loop or a recursion. */
#include "frame/command.h"
#include "frame/machine.h"
#include "frame/neighbour.h"
#include "frame/plugins.h"
#include "scatter/driver.h"
#include "scatter/kernels.h"
#include "scatter/trees.h"

#include <laneway/clock.h>
#include <laneway/park.h>

#include <stdlib.h>
#include <string.h>

/* A trial times at least this many calls, unless they have taken long enough to be steady. */
enum { FEWEST_SAMPLES = 3 };
#define LONG_ENOUGH_NS LW_MS(200)

static void *laneway_open(unsigned threads)
{
    return lw_scatter_open(&(lw_scatter_options){.threads = threads}, NULL);
}

static void laneway_run(void *pool, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    /* A failure shows in the tallies. */
    (void)lw_scatter_for(pool, 0, count, fn, arg, &(lw_split){.batch = batch});
}

static void laneway_join(void *pool, lw_run_fn a, void *a_arg, lw_run_fn b, void *b_arg)
{
    (void)lw_scatter_join(pool, a, a_arg, b, b_arg);
}

static void laneway_close(void *pool)
{
    lw_scatter_close(pool);
}

static void *plain_open(unsigned threads)
{
    (void)threads;
    return malloc(1);
}

static void plain_run(void *self, size_t count, size_t batch, lw_range_fn fn, void *arg)
{
    (void)self;
    (void)batch;
    fn(0, count, arg);
}

static const struct {
    const char *name;
    struct loop_driver driver;
} built_in[] = {
    {"laneway", {laneway_open, laneway_run, laneway_close, NULL, laneway_join, laneway_run}},
    {"plain", {plain_open, plain_run, free, NULL, NULL, plain_run}}};

static const char *loop_choice(size_t index)
{
    return index < COUNT_OF(built_in) ? built_in[index].name : NULL;
}

/* Known by name, since a peer is loaded only inside a trial. */
static bool runs_trees(const struct row *row)
{
    static const char *const names[] = {"laneway", "plain", "tbb", "openmp-tasks", "rayon"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (row_is(row, "loop", names[i]))
            return true;
    return false;
}

static const char *work_choice(size_t index)
{
    size_t kernels = 0;
    while (kernel_choice(kernels))
        kernels++;
    if (index < kernels)
        return kernel_choice(index);
    return tree_kind_at(index - kernels) ? tree_kind_at(index - kernels)->name : NULL;
}

static const struct loop_driver *find_driver(const char *name, lw_error *error)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (strcmp(built_in[i].name, name) == 0)
            return &built_in[i].driver;
    return peer_symbol("loops", name, "harness_loop", error);
}

struct bench {
    struct items items;
    const struct loop_driver *driver;
    void *self;
    size_t batch;
    uint64_t group, gap_ns;
    const struct tree_kind *kind; /* NULL for a flat loop */
    struct tree tree;
    lw_histogram cycles; /* for each group */
};

/* Left to itself, the processor reads the counter while a short loop's loads are still in flight.
 */
static uint64_t cycles_when_done(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#else
    __asm__ volatile("dsb ld; isb" ::: "memory");
#endif
    return lw_ticks();
}

static void call_tree(struct bench *bench)
{
    if (bench->driver->enter)
        bench->driver->enter(bench->self, bench->kind->run, &bench->tree);
    else
        bench->kind->run(&bench->tree);
}

/* Returns the cycles spent inside calls. */
static uint64_t call_for(struct bench *bench, uint64_t ns, unsigned fewest_samples)
{
    struct items *items = &bench->items;
    const struct tree_kind *kind = bench->kind;
    uint64_t spent = 0;
    uint64_t now = lw_ticks();
    uint64_t end = now + (uint64_t)((double)ns / lw_ns_per_tick());
    uint64_t long_enough = (uint64_t)((double)LONG_ENOUGH_NS / lw_ns_per_tick());
    for (uint64_t samples = 0; now < end || (samples < fewest_samples && spent < long_enough);
         samples++) {
        if (kind && kind->set_up)
            kind->set_up(&bench->tree);
        if (bench->gap_ns)
            lw_spin(bench->gap_ns);
        uint64_t start = lw_ticks();
        for (uint64_t call = 0; call < bench->group; call++, items->calls++) {
            if (lw_unlikely(kind))
                call_tree(bench);
            else
                bench->driver->run(bench->self, items->count, bench->batch, items->run, items);
        }
        now = cycles_when_done();
        lw_histogram_record(&bench->cycles, now - start, 1);
        spent += now - start;
        if (kind && kind->check)
            kind->check(&bench->tree);
    }
    return spent;
}

static void time_calls(struct bench *bench, struct row *row, const struct arguments *arguments)
{
    (void)call_for(bench, argument_number(arguments, "warmup"), 0);
    bench->cycles = (lw_histogram){0};
    struct usage before = usage_now();
    uint64_t spent = call_for(bench, argument_number(arguments, "duration"), FEWEST_SAMPLES);
    usage_describe(row, before, usage_now());

    double ns_per_unit = lw_ns_per_tick() / (double)bench->group;
    lw_percentiles call = lw_histogram_percentiles(&bench->cycles, ns_per_unit);
    double mean_ns = (double)spent * ns_per_unit / (double)call.count;
    row_set_percentiles(row, "call", &call);
    row_set_real(row, "call_mean_ns", mean_ns);
    row_set_count(row, "calls", call.count * bench->group);
    row_set_real(row, "items_per_s", 1e9 * (double)bench->items.count / mean_ns);
}

static bool measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    struct bench bench = {.driver = find_driver(row_text(row, "loop"), error),
                          .batch = row_count(row, "batch"),
                          .group = row_count(row, "group"),
                          .gap_ns = row_count(row, "gap"),
                          .kind = tree_kind_named(row_text(row, "work"))};
    if (!bench.driver)
        return false;
    bench.self = bench.driver->open((unsigned)row_count(row, "cores"));
    if (!bench.self)
        return failure(error, "cannot start the threads of %s", row_text(row, "loop"));
    items_open(&bench.items, bench.kind ? "heavy" : row_text(row, "work"), row_count(row, "items"));
    bench.tree = (struct tree){bench.driver, bench.self, bench.batch, &bench.items, 0, false};
    time_calls(&bench, row, arguments);
    bench.driver->close(bench.self);
    bool right = (bench.kind && !bench.kind->tallies) || items_check(&bench.items, error);
    if (bench.tree.is_wrong)
        right = failure(error, "%s gave a wrong result", row_text(row, "work"));
    items_close(&bench.items);
    return right;
}

static enum plan prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    if (row_count(row, "gap") > 0 && argument_number(arguments, "group") > 1) {
        failure(error, "--gap comes between single calls; leave out --group");
        return PLAN_REFUSE;
    }
    const struct tree_kind *kind = tree_kind_named(row_text(row, "work"));
    if (kind && kind->set_up && argument_number(arguments, "group") > 1) {
        failure(error, "%s is set up again between single calls; leave out --group", kind->name);
        return PLAN_REFUSE;
    }
    if (kind && !runs_trees(row)) {
        failure(error, "%s runs only flat loops, not %s", row_text(row, "loop"), kind->name);
        return PLAN_SKIP;
    }
    if (row_is(row, "work", "fib"))
        row_set_count(row, "items", fib_joins_within(row_count(row, "items")));
    /* A recursion has no batch. */
    if (row_count(row, "batch") == 0 || (kind && !row_is(row, "work", "nested")))
        row_set_text(row, "batch", "auto");
    return PLAN_RUN;
}

static const struct option_spec options[] = {
    {"loop", "NAME", "what runs the loop", OPTION_CHOICE, .list = true, .fallback = "laneway,plain",
     .choice = loop_choice, .peers = "loops"},
    {"items", "N", "items in each call", OPTION_COUNT, .list = true,
     .fallback = "1,64,1024,16384,1000000,10000000", .least = 1, .most = 1000000000},
    {"work", "KIND", "what an item does, or how the work branches", OPTION_CHOICE, .list = true,
     .fallback = "cheap", .choice = work_choice},
    {"batch", "N", "items that a thread takes at a time", OPTION_COUNT, .list = true,
     .fallback = "auto", .least = 1, .most = 1000000000, .keyword = "auto"},
    {"neighbour", "KIND", "another process on the same cores", OPTION_CHOICE, .list = true,
     .fallback = "none", .choice = neighbour_choice},
    {"gap", "TIME", "serial work between calls, not timed", OPTION_DURATION, .list = true,
     .fallback = "0", .most = LW_SECONDS(1)},
    {"group", "N", "calls timed together, to spread the cost of reading the clock", OPTION_COUNT,
     .fallback = "1", .least = 1, .most = 1000000},
    {"duration", "TIME", "how long each trial measures", OPTION_DURATION, .fallback = "50ms",
     .least = LW_US(1), .most = LW_SECONDS(3600)},
    {0}};

static const struct shown shown[] = {{"call_p50_ns", "p50", UNIT_NS},
                                     {"call_p90_ns", "p90", UNIT_NS},
                                     {"call_p99_ns", "p99", UNIT_NS},
                                     {"call_mean_ns", "mean", UNIT_NS},
                                     {0}};

static const struct experiment experiment = {
    .kind = "scatter",
    .settings = "cores work neighbour gap group items batch loop",
    .figures = "calls items_per_s" PERCENTILE_COLUMNS("call") USAGE_COLUMNS,
    .shown = shown,
    .prepare = prepare,
    .measure = measure};

const struct command scatter_command = {
    .name = "scatter",
    .summary = "time a parallel loop or a recursion, beside plain code and other libraries",
    .details = "Kinds of work:\n"
               "  cheap      a few instructions\n"
               "  heavy      64 times those\n"
               "  skewed     rising from nothing to twice heavy\n"
               "  clustered  nearly all of the cost in the first sixteenth\n"
               "  memory     one scattered read from 128 MiB\n"
               "  varying    heavy in every eighth call, and otherwise cheap\n"
               "Work that makes work, for laneway, plain, tbb, rayon and openmp-tasks:\n"
               "  fib        a join for each item, with no cut-off; 317810 items are fib(27)\n"
               "  quicksort  of random 32-bit keys, forking above 2,048 of them\n"
               "  unbalanced a lopsided tree of joins, with a heavy item at each leaf\n"
               "  nested     a loop of seven uneven rows, each a loop of heavy items\n"
               "Each time includes one reading of the clock. A trial fails unless every item ran\n"
               "once in each call, and every result is right.\n",
    .options = options,
    .experiment = &experiment};
