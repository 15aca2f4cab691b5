/* harness lane: its options, its columns, and which combinations make sense. */
#include "frame/command.h"
#include "frame/machine.h"
#include "frame/names.h"
#include "frame/plugins.h"
#include "frame/trial.h"
#include "lane/lane.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_DURATION_NS LW_MS(500)

static const char *job_choice(size_t index)
{
    static const char *const jobs[] = {"post", "submit", "chain", "timers", "request"};
    return index < COUNT_OF(jobs) ? jobs[index] : NULL;
}

static const char *policy_choice(size_t index)
{
    return lw_policy_name((lw_policy)index);
}

static const struct option_spec options[] = {
    {"lane", "NAME", "a lane of the configuration, or main", OPTION_TEXT, .list = true,
     .fallback = "io"},
    {"tasks", "N", "how many to offer in each trial", OPTION_COUNT, .list = true, .least = 1},
    {"duration", "TIME", "how long to offer them (500ms, if there is no --tasks or --replay)",
     OPTION_DURATION, .list = true, .least = 1, .most = LW_SECONDS(86400)},
    {"queue", "NAME", "the lane's queue", OPTION_CHOICE, .list = true, .choice = queue_choice,
     .peers = "queues"},
    {"pool", "NAME", "the lane's pool, a peer in place of the lane, or null for the driver alone",
     OPTION_CHOICE, .list = true, .keyword = NULL_POOL, .choice = pool_choice, .peers = "pools"},
    {"policy", "NAME", "what gives when the lane is full", OPTION_CHOICE, .list = true,
     .choice = policy_choice},
    {"threads", "N", "the lane's workers; \"cores\" follows --cores", OPTION_COUNT, .list = true,
     .least = 1, .most = 1024, .keyword = "cores"},
    {"capacity", "N", "the lane's capacity", OPTION_COUNT, .list = true, .least = 1,
     .most = 1048576},
    {"max-wait-ms", "N", "the lane counts as full while its queue is older; 0 for no limit",
     OPTION_COUNT, .list = true, .most = 86400000},
    {"producers", "N", "threads that post", OPTION_COUNT, .list = true, .fallback = "1", .least = 1,
     .most = LW_LOAD_MOST_PRODUCERS},
    {"work", "WORK", "each task: empty, spin:TIME, sleep:TIME, tail:TIME or memory:BYTES",
     OPTION_TEXT, .list = true, .fallback = "empty"},
    {"rate", "N", "tasks a second, in an open loop; 0 posts as fast as it can", OPTION_COUNT,
     .list = true, .fallback = "0", .most = 1000000000},
    {"arrivals", "SHAPE", "with --rate: fixed, poisson or bursts:N", OPTION_TEXT, .list = true,
     .fallback = "fixed"},
    {"mix", "MIX", "priorities and their shares, such as high:1+normal:9", OPTION_TEXT,
     .list = true, .fallback = "normal"},
    {"replay", "FILE", "offer the tasks that a trace recorded on the lane; - is standard input",
     OPTION_TEXT, .list = true},
    {"speed", "FACTOR", "with --replay: 2 is twice the traffic, with the same run times",
     OPTION_TEXT, .list = true},
    {"batch", "N", "tasks in each post, or results in flight", OPTION_COUNT, .list = true,
     .fallback = "1", .least = 1, .most = LW_LOAD_LARGEST_BATCH},
    {"job", "JOB", "what is done for each task", OPTION_CHOICE, .list = true, .fallback = "post",
     .choice = job_choice},
    {"deadline", "TIME", "a task that ends within this long of its post is a success",
     OPTION_DURATION, .list = true, .least = 1, .most = LW_SECONDS(600)},
    {"tick", "TIME", "the main lane's tick; 0 ticks whenever it has work", OPTION_DURATION,
     .list = true, .fallback = "0", .most = LW_SECONDS(10)},
    {"config", "FILE", "a configuration to start from", .kind = OPTION_TEXT},
    {"set", "KEY=VALUE", "change a setting, such as lanes.io.block-ms=50; may be repeated",
     .kind = OPTION_TEXT},
    {0}};

/* Every peer can post. One that cannot be loaded at all is left for its trial to report. */
static bool peer_may_have_job(void *row, lw_error *error)
{
    const char *peer = row_text(row, "pool");
    return peer_symbol("pools", peer, lane_peer_job(row), error) ||
           !peer_symbol("pools", peer, "peer_post", error);
}

/* A peer is asked in a process of its own, so that it is never loaded in this one. */
static bool peer_can_run(struct row *row, lw_error *error)
{
    enum trial_end end = trial_run(peer_may_have_job, row, sizeof *row, LW_SECONDS(60), error);
    if (end == TRIAL_INTERRUPTED)
        exit(EXIT_INTERRUPTED);
    return end != TRIAL_FAILED ||
           failure(error, "the peer %s cannot do --job %s on --lane %s", row_text(row, "pool"),
                   row_text(row, "job"), row_text(row, "lane"));
}

static bool job_is_possible(struct row *row, lw_error *error)
{
    bool plain = row_is(row, "job", "post");
    if (!plain && (row_is(row, "lane", "main") || row_is(row, "pool", NULL_POOL)))
        return failure(error, "--lane main and --pool null take only --job post");
    if (row_is(row, "job", "timers") && row_count(row, "producers") > 1)
        return failure(error, "--job timers takes only --producers 1");
    if (!runs_on_a_lane(row))
        return row_is(row, "pool", NULL_POOL) || peer_can_run(row, error);
    if (!lane_queue_suits(row, error))
        return false;
    bool awaits = row_is(row, "job", "submit") || row_is(row, "job", "chain");
    return !awaits || row_is(row, "policy", "BLOCK") ||
           failure(error, "--job %s needs --policy BLOCK", row_text(row, "job"));
}

/* How long the load itself should take, which the time limit allows for. */
static double expected_ns(const struct row *row, const lw_load_plan *plan)
{
    if (is_replay(row))
        return replay_most_ns(row);
    double tasks = plan->tasks ? (double)plan->tasks : plan->rate * (double)plan->duration_ns / 1e9;
    double most_a_second = (double)lane_most_tasks(row, plan, LW_SECONDS(100)) / 100;
    double ns = fmax((double)plan->duration_ns, most_a_second ? tasks / most_a_second * 1e9 : 0);
    return fmax(ns, plan->rate > 0 ? tasks / plan->rate * 1e9 : tasks * 1000);
}

/* Empties the settings that make no difference to this case, so that its twins are run once. */
static void normalise(struct row *row)
{
    if (!row_is(row, "lane", "main"))
        row_set_text(row, "tick_ns", "");
    if (row_is(row, "threads", "cores"))
        row_set_count(row, "threads", row_count(row, "cores"));
    if (!row_count(row, "rate"))
        row_set_text(row, "arrivals", "");
    if (!row_count(row, "tasks") && !row_count(row, "duration_ns") && !is_replay(row))
        row_set_count(row, "duration_ns", DEFAULT_DURATION_NS);
}

static enum plan prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    if (names_match(row_text(row, "lane"), "main"))
        row_set_text(row, "lane", "main");
    lw_load_plan plan;
    if (!replay_prepare(row, arguments, error) || !lane_plan(row, &plan, error))
        return PLAN_REFUSE;
    if (argument_given(arguments, "arrivals") && !argument_given(arguments, "rate")) {
        failure(error, "--arrivals shapes an open loop; add --rate");
        return PLAN_REFUSE;
    }
    if (row_is(row, "job", "request") && !plan.deadline_ns) {
        failure(error, "--job request gives each task a timeout; add --deadline");
        return PLAN_REFUSE;
    }
    normalise(row);
    if (row_is(row, "lane", "main") && row_is(row, "policy", "CALLER_RUNS")) {
        failure(error, "the main lane takes any policy but CALLER_RUNS");
        return PLAN_SKIP;
    }
    if (!lane_read_settings(row, arguments, error) || !lane_plan(row, &plan, error))
        return PLAN_REFUSE;
    if (!job_is_possible(row, error))
        return PLAN_SKIP;

    bool inline_tasks = row_is(row, "pool", NULL_POOL) || row_is(row, "job", "timers");
    uint64_t workers = inline_tasks                  ? 0
                       : row_is(row, "lane", "main") ? 1
                                                     : row_count(row, "threads");
    row_set_count(row, "oversubscribed", workers + plan.producers > row_count(row, "cores"));
    row_set_real(row, "expected_ns", fmin(round(expected_ns(row, &plan)), 1e17));
    return PLAN_RUN;
}

static const struct shown shown[] = {{"tasks_per_s", "tasks/s", UNIT_RATE},
                                     {"successes_per_s", "successes/s", UNIT_RATE},
                                     {"loss", "lost", UNIT_FRACTION},
                                     {"job_loss", "jobs refused", UNIT_FRACTION},
                                     {"wait_p50_ns", "wait p50", UNIT_NS},
                                     {"wait_p90_ns", "p90", UNIT_NS},
                                     {"wait_p95_ns", "p95", UNIT_NS},
                                     {"wait_p99_ns", "p99", UNIT_NS},
                                     {"wait_p999_ns", "p99.9", UNIT_NS},
                                     {"critical_wait_p99_ns", "critical p99", UNIT_NS},
                                     {"high_wait_p99_ns", "high p99", UNIT_NS},
                                     {"normal_wait_p99_ns", "normal p99", UNIT_NS},
                                     {"low_wait_p99_ns", "low p99", UNIT_NS},
                                     {"idle_wait_p99_ns", "idle p99", UNIT_NS},
                                     {"recorded_wait_p50_ns", "recorded p50", UNIT_NS},
                                     {"recorded_wait_p99_ns", "recorded p99", UNIT_NS},
                                     {"slowest_share", "slowest share", UNIT_PLAIN},
                                     {"overruns", "overruns", UNIT_COUNT},
                                     {0}};

#define LEVEL_COLUMNS(level)                                                                       \
    " " level "_offered " level "_completed " level "_wait_p50_ns " level "_wait_p99_ns "

static const struct experiment experiment = {
    .kind = "lane",
    .settings =
        "lane job queue pool policy cores threads producers capacity work rate arrivals mix "
        "batch tasks duration_ns tick_ns deadline_ns max_wait_ms replay replay_hash speed",
    /* clang-format off */
    .figures = "offered completed rejected dropped caller_ran loss tasks_per_s successes_per_s elapsed_ns"
               PERCENTILE_COLUMNS("wait") PERCENTILE_COLUMNS("run") USAGE_COLUMNS
               "worker_cpu_ns worker_cpus peak_resident_kib slowest_share reordered ticks overruns"
               LEVEL_COLUMNS("critical") LEVEL_COLUMNS("high") LEVEL_COLUMNS("normal")
               LEVEL_COLUMNS("low") LEVEL_COLUMNS("idle")
               "lag_p99_ns job_loss recorded_loss recorded_wait_p50_ns recorded_wait_p99_ns "
               "order pointer_adapter handle_shortages settings",
    /* clang-format on */
    .shown = shown,
    .prepare = prepare,
    .measure = lane_measure};

const struct command lane_command = {
    .name = "lane",
    .summary = "Measure a lane's throughput, waits and losses under a load",
    .details = "Options that take a list are axes, and every combination is run. For example:\n"
               "  harness --lane io --tasks 1000000\n"
               "  harness --queue all --pool adaptive,condvar --cores 1,2 --reps 10 --csv out.csv\n"
               "  harness --work spin:5us --rate 10k,50k,100k\n"
               "  harness --lane io --replay trace.json --speed 1,2 --threads 4,8\n",
    .options = options,
    .experiment = &experiment};
