/* harness wide: how the time and memory of each operation grow with its size. */
#include "wide.h"

#include "frame/command.h"
#include "frame/neighbour.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A size ten times greater stands out if each unit then takes this many times as long. Caches alone
 * can account for about three. */
#define STEEP_GROWTH 4

#define CROWDED_WORKERS_PER_CORE 8

static const char *crowding_choice(size_t index)
{
    static const char *const names[] = {"none", "neighbour", "threads"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static const struct wide_case *case_at(size_t index)
{
    static const struct wide_case *const lists[] = {wide_lane_cases, wide_later_cases,
                                                    wide_job_cases,  wide_runtime_cases,
                                                    wide_loop_cases, wide_harness_cases};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (const struct wide_case *next = lists[list]; next->name; next++)
            if (index-- == 0)
                return next;
    return NULL;
}

static const char *case_choice(size_t index)
{
    return case_at(index) ? case_at(index)->name : NULL;
}

static const struct wide_case *case_of(const struct row *row)
{
    size_t index = 0;
    while (!row_is(row, "operation", case_at(index)->name))
        index++;
    return case_at(index);
}

/* Of the trial in this process. */
static uint64_t started_ns, elapsed_ns;
static size_t scratch_bytes, crowd_of_workers;

size_t wide_workers(size_t usual)
{
    return crowd_of_workers ? crowd_of_workers : usual;
}

void wide_start(void)
{
    started_ns = lw_now();
}

void wide_stop(void)
{
    elapsed_ns = lw_now() - started_ns;
}

void wide_fail(const char *condition)
{
    complain("a check failed: %s", condition);
    _exit(EXIT_FAILED);
}

void *wide_scratch(size_t count, size_t size)
{
    void *memory = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    EXPECT(memory != MAP_FAILED);
    scratch_bytes += count * size;
    return memory;
}

static double status_bytes(const char *field)
{
    FILE *status = fopen("/proc/self/status", "re");
    EXPECT(status);
    double bytes = NAN;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, field, strlen(field)))
            bytes = 1024 * strtod(line + strlen(field), NULL);
    (void)fclose(status);
    return bytes;
}

static enum plan prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    (void)arguments;
    (void)error;
    row_set_count(row, "size", case_of(row)->smallest * row_count(row, "scale"));
    if (row_is(row, "crowding", "none"))
        row_set_text(row, "crowding", "");
    row_set_text(row, "unit", case_of(row)->unit);
    return PLAN_RUN;
}

static bool measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    (void)arguments;
    size_t size = row_count(row, "size");
    if (row_is(row, "crowding", "neighbour") && !neighbour_start(error))
        return false;
    if (row_is(row, "crowding", "threads"))
        crowd_of_workers = CROWDED_WORKERS_PER_CORE * row_count(row, "cores");
    double before = status_bytes("RssAnon:");
    case_of(row)->run(size);
    /* Pages of code are left out: a forked process maps them afresh, though they are shared. */
    double peak = status_bytes("VmHWM:") - status_bytes("RssFile:") - status_bytes("RssShmem:") -
                  before - (double)scratch_bytes;
    struct rusage children;
    if (getrusage(RUSAGE_CHILDREN, &children) != 0 || isnan(peak))
        return failure(error, "cannot read this process's use of memory");
    row_set_count(row, "elapsed_ns", elapsed_ns);
    row_set_real(row, "unit_ns", (double)elapsed_ns / (double)size);
    row_set_real(row, "peak_bytes", fmax(peak, 1024 * (double)children.ru_maxrss));
    return true;
}

static const struct experiment experiment = {.kind = "wide",
                                             .settings = "cores crowding operation scale",
                                             .figures = "size unit elapsed_ns unit_ns peak_bytes",
                                             .prepare = prepare,
                                             .measure = measure};

static const char *remark(const struct sweep_case *measured, double growth, bool largest)
{
    const struct wide_case *operation = case_of(&measured->row);
    double unit_bytes = sweep_median(measured, "peak_bytes") / row_real(&measured->row, "size");
    if (measured->failure)
        return measured->failure;
    if (sweep_is_disturbed(measured))
        return "disturbed";
    if (growth > STEEP_GROWTH)
        return "grows faster than its size";
    if (!largest || (!operation->most_ns && !operation->most_bytes))
        return "";
    if (operation->most_ns && sweep_median(measured, "unit_ns") > operation->most_ns)
        return "misses its target for time";
    return unit_bytes > operation->most_bytes ? "misses its target for memory" : "on target";
}

static bool differ_only_in_size(const struct row *one, const struct row *other)
{
    return case_of(one) == case_of(other) && row_is(one, "cores", row_text(other, "cores")) &&
           row_is(one, "crowding", row_text(other, "crowding"));
}

static void print(const struct sweep *sweep)
{
    static const char *const headings[] = {"cores",  "size", "time",      "each",
                                           "growth", "peak", "bytes each"};
    struct table table = {0};
    table_left(&table, "operation");
    table_left(&table, "unit");
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_right(&table, "%s", headings[i]);
    table_end_row(&table);
    for (size_t i = 0; i < sweep->case_count; i++) {
        const struct sweep_case *next = &sweep->cases[i];
        const struct wide_case *operation = case_of(&next->row);
        bool first = i == 0 || !differ_only_in_size(&next[-1].row, &next->row);
        bool last = i + 1 == sweep->case_count || !differ_only_in_size(&next[1].row, &next->row);
        double each = sweep_median(next, "unit_ns"), peak = sweep_median(next, "peak_bytes");
        double growth = first ? NAN : each / sweep_median(next - 1, "unit_ns");
        table_left(&table, "%s", first ? operation->name : "");
        table_left(&table, "%s", first ? operation->unit : "");
        const char *crowding = row_text(&next->row, "crowding");
        table_right(&table, "%s%s%s", row_text(&next->row, "cores"), *crowding ? " + " : "",
                    crowding);
        table_right(&table, "%s", row_text(&next->row, "size"));
        table_right(&table, "%s", quantity(sweep_median(next, "elapsed_ns"), UNIT_NS).text);
        table_right(&table, "%s", quantity(each, UNIT_NS).text);
        table_right(&table, "%s", quantity(growth, UNIT_PLAIN).text);
        table_right(&table, "%s", quantity(peak, UNIT_RATE).text);
        table_right(&table, "%s", quantity(peak / row_real(&next->row, "size"), UNIT_RATE).text);
        table_left(&table, "%s", remark(next, growth, last));
        table_end_row(&table);
    }
    table_print(&table, stdout);
}

static int run(const struct arguments *arguments)
{
    struct sweep sweep = {.experiment = &experiment};
    lw_error error;
    enum exit_status status = EXIT_USAGE;
    if (sweep_plan(&sweep, arguments, &error))
        status = sweep_run(&sweep, arguments);
    else
        complain("%s", error.message);
    if (sweep_has_results(&sweep))
        print(&sweep);
    sweep_free(&sweep);
    return (int)status;
}

static const struct option_spec options[] = {
    {"operation", "NAME", "what to time", OPTION_CHOICE, .list = true, .fallback = "all",
     .choice = case_choice},
    {"scale", "N", "multiples of each operation's smallest size", OPTION_COUNT, .list = true,
     .fallback = "1,10,100", .least = 1, .most = 100},
    {"crowding", "KIND", "a busy process on the same cores, or eight workers for each core",
     OPTION_CHOICE, .list = true, .fallback = "none", .choice = crowding_choice},
    {"reps", "N", "repetitions of each case", OPTION_COUNT, .fallback = "1", .least = 1,
     .most = 10000},
    {"warmup", "TIME", "has no effect: first use is part of the cost", OPTION_DURATION,
     .most = LW_SECONDS(3600)},
    {0}};

const struct command wide_command = {
    .name = "wide",
    .summary = "Time each operation at three sizes, with its peak memory",
    .details = "Growth is the time for each unit over that at the size before: 1 is linear.\n"
               "Peak is the resident memory that the operation added, in bytes, code aside.\n",
    .options = options,
    .run = run,
    .experiment = &experiment};
