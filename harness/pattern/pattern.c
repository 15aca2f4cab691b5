/* harness pattern: whole jobs, such as a tree of tasks or a pipeline, in each library's own way. */
#include "frame/command.h"
#include "frame/neighbour.h"
#include "frame/plugins.h"
#include "frame/trial.h"
#include "pattern/contenders.h"
#include "pattern/referee.h"

#include <laneway/clock.h>

#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS LW_SECONDS(10)

static const struct {
    const char *name;
    size_t count;   /* unless --count is given */
    bool runs_once; /* a second run would reuse the first one's memory, or only take longer */
} patterns[PATTERN_COUNT] = {[TASKS] = {"tasks", 100000, false},
                             [TREE] = {"tree", 1 << 20, false},
                             [STRANDS] = {"strands", 1000000, false},
                             [PIPELINE] = {"pipeline", 100000, false},
                             [TIMERS] = {"timers", 1000000, true},
                             [LATENESS] = {"lateness", 100, true},
                             [IDLE] = {"idle", 1, true}};

static const struct contender *const built_in[] = {&laneway_contender, &plain_contender};

static const char *pattern_choice(size_t index)
{
    return index < PATTERN_COUNT ? patterns[index].name : NULL;
}

static const char *library_choice(size_t index)
{
    return index < COUNT_OF(built_in) ? built_in[index]->name : NULL;
}

static enum pattern pattern_of(const struct row *row)
{
    enum pattern pattern = TASKS;
    while (pattern < IDLE && !row_is(row, "pattern", patterns[pattern].name))
        pattern++;
    return pattern;
}

/* Of a peer's patterns, only the case's is looked for. */
static bool find_contender(const struct row *row, struct contender *found, lw_error *error)
{
    const char *name = row_text(row, "library");
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (!strcmp(built_in[i]->name, name)) {
            *found = *built_in[i];
            return true;
        }
    const void *open = peer_symbol("patterns", name, "pattern_open", error);
    if (!open)
        return false;
    char symbol[COLUMN_NAME_SIZE];
    (void)snprintf(symbol, sizeof symbol, "pattern_%s", row_text(row, "pattern"));
    const void *run = peer_symbol("patterns", name, symbol, error);
    *found = (struct contender){.name = name};
    /* ISO C has no cast for these. */
    memcpy((void *)&found->open, (const void *)&open, sizeof open);
    memcpy((void *)&found->patterns[pattern_of(row)], (const void *)&run, sizeof run);
    return true;
}

static struct rules rules_of(const struct row *row)
{
    return (struct rules){row_count(row, "count"),
                          row_count(row, "keys") ? row_count(row, "keys") : 1,
                          row_count(row, "window"), row_count(row, "task_ns"), PATIENCE_NS};
}

static bool warm_up(pattern_fn *run, void *self, struct rules rules, uint64_t ns, lw_error *error)
{
    rules.count = rules.count / 8 + 1;
    struct score ignored;
    for (uint64_t end = lw_deadline(ns); lw_now() < end;)
        if (!referee_run(run, self, &rules, &ignored, error))
            return false;
    return true;
}

static bool measure(struct row *row, const struct arguments *arguments, lw_error *error)
{
    struct contender contender;
    if (!find_contender(row, &contender, error))
        return false;
    enum pattern pattern = pattern_of(row);
    pattern_fn *run = contender.patterns[pattern];
    /* Static, as the library stays open until the process ends. */
    static void *volatile self;
    if (pattern != IDLE && !(self = contender.open((unsigned)row_count(row, "threads"))))
        return failure(error, "cannot start %s", contender.name);

    struct rules rules = rules_of(row);
    bool repeats = !patterns[pattern].runs_once;
    if (repeats && !warm_up(run, self, rules, argument_number(arguments, "warmup"), error))
        return false;
    struct score score;
    struct usage used = {0};
    uint64_t units = 0, end = lw_deadline(argument_number(arguments, "duration"));
    do {
        if (!referee_run(run, self, &rules, &score, error))
            return false;
        units += rules.count;
        used.at_ns += score.used.at_ns;
        used.cpu_ns += score.used.cpu_ns;
        used.context_switches += score.used.context_switches;
    } while (repeats && lw_now() < end);

    usage_describe(row, (struct usage){0}, used);
    row_set_count(row, "units", units);
    if (pattern != LATENESS)
        row_set_real(row, "unit_ns", (double)used.at_ns / (double)units);
    row_set_real(row, "unit_bytes", score.bytes / (double)rules.count);
    row_set_percentiles(row, "wait", &score.lateness);
    return true;
}

/* A peer that cannot be loaded at all is left for its trial to report. */
static bool may_have_pattern(void *row, lw_error *error)
{
    struct contender contender;
    return !find_contender(row, &contender, error) || contender.patterns[pattern_of(row)];
}

static enum plan prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    (void)arguments;
    enum pattern pattern = pattern_of(row);
    if (!row_count(row, "count") || pattern == IDLE)
        row_set_count(row, "count", patterns[pattern].count);
    if (!row_count(row, "threads"))
        row_set_count(row, "threads", row_count(row, "cores"));
    if (pattern == IDLE)
        row_set_text(row, "threads", "");
    if (pattern != STRANDS)
        row_set_text(row, "keys", "");
    if (pattern != PIPELINE)
        row_set_text(row, "window", "");
    if (patterns[pattern].runs_once)
        row_set_text(row, "task_ns", "");
    double unit_ns =
        pattern == LATENESS ? 1e6 : 2e3 + PIPELINE_STAGES * (double)row_count(row, "task_ns");
    row_set_real(row, "expected_ns", fmin(unit_ns * row_real(row, "count"), 1e17));

    /* In a process of its own, so that no peer is ever loaded in this one. */
    enum trial_end end = trial_run(may_have_pattern, row, sizeof *row, LW_SECONDS(60), error);
    if (end == TRIAL_INTERRUPTED)
        exit(EXIT_INTERRUPTED);
    if (end != TRIAL_FAILED)
        return PLAN_RUN;
    failure(error, "%s cannot do --pattern %s", row_text(row, "library"), patterns[pattern].name);
    return PLAN_SKIP;
}

static const struct option_spec options[] = {
    {"pattern", "NAME", "the job", OPTION_CHOICE, .list = true, .fallback = "all",
     .choice = pattern_choice},
    {"library", "NAME", "what does it", OPTION_CHOICE, .list = true, .fallback = "laneway,plain",
     .choice = library_choice, .peers = "patterns"},
    {"count", "N", "tasks, messages, items or timers in each run", OPTION_COUNT, .list = true,
     .fallback = "auto", .least = 1, .most = 100000000, .keyword = "auto"},
    {"task", "TIME", "how long each task, message or stage computes", OPTION_DURATION, .list = true,
     .fallback = "0", .most = LW_SECONDS(1)},
    {"threads", "N", "threads that do the work; \"cores\" follows --cores", OPTION_COUNT,
     .list = true, .fallback = "cores", .least = 1, .most = 1024, .keyword = "cores"},
    {"keys", "N", "how many strands share the messages", OPTION_COUNT, .list = true,
     .fallback = "10000", .least = 1, .most = 1000000},
    {"window", "N", "the most items alive in a pipeline", OPTION_COUNT, .list = true,
     .fallback = "64", .least = 1, .most = 1048576},
    {"neighbour", "KIND", "another process on the same cores", OPTION_CHOICE, .list = true,
     .fallback = "none", .choice = neighbour_choice},
    {"duration", "TIME", "each trial starts runs for this long", OPTION_DURATION,
     .fallback = "50ms", .least = LW_US(1), .most = LW_SECONDS(3600)},
    {0}};

static const struct shown shown[] = {
    {"unit_ns", "each", UNIT_NS},         {"unit_bytes", "bytes", UNIT_COUNT},
    {"wait_p50_ns", "late p50", UNIT_NS}, {"wait_p99_ns", "p99", UNIT_NS},
    {"cpus_busy", "CPUs", UNIT_PLAIN},    {0}};

static const struct experiment experiment = {
    .kind = "pattern",
    .settings = "pattern cores neighbour threads count task_ns keys window library",
    .figures = "units unit_ns unit_bytes" PERCENTILE_COLUMNS("wait") USAGE_COLUMNS,
    .shown = shown,
    .prepare = prepare,
    .measure = measure};

const struct command pattern_command = {
    .name = "pattern",
    .summary = "Time a whole job, such as a pipeline, beside plain code and other libraries",
    .details = "Patterns:\n"
               "  tasks     one thread hands over each task\n"
               "  tree      a binary tree of tasks that post tasks, in a group\n"
               "  strands   messages that must keep their order for each key\n"
               "  pipeline  a source, three stages and a sink that keeps the source's order\n"
               "  timers    arm them all, weigh them with their handles, and cancel them all\n"
               "  lateness  how long after its time a timer's task starts\n"
               "  idle      open a default runtime, weigh it, and close it\n"
               "A trial fails unless each unit of work ran once, in order, and not early.\n",
    .options = options,
    .experiment = &experiment};
