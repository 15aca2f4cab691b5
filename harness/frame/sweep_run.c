/* Running a sweep's trials and writing their rows. */
#include "frame/cores.h"
#include "frame/csv_writer.h"
#include "frame/disturbance.h"
#include "frame/neighbour.h"
#include "frame/sweep.h"
#include "frame/trial.h"

#include <laneway/clock.h>

#include <stdlib.h>
#include <time.h>

const struct option_spec sweep_options[] = {
    {"cores", "N", "confine each trial to this many cores", OPTION_COUNT, .list = true,
     .fallback = "all", .least = 1, .keyword = "all"},
    {"reps", "N", "repetitions of each case", OPTION_COUNT, .fallback = "5", .least = 1,
     .most = 10000},
    {"retries", "N", "how often a disturbed trial is run again before it is marked", OPTION_COUNT,
     .fallback = "2", .most = 100},
    {"warmup", "TIME", "unmeasured load before each trial", OPTION_DURATION, .fallback = "20ms",
     .most = LW_SECONDS(3600)},
    {"time-limit", "TIME", "stop a trial after this long, as hung; the default grows with the load",
     OPTION_DURATION, .fallback = "60s", .least = LW_MS(1)},
    {"seed", "N", "seeds the order of trials and random loads", OPTION_COUNT, .fallback = "1",
     .most = UINT32_MAX},
    {"csv", "FILE", "write a row for each repetition; - is standard output", .kind = OPTION_TEXT},
    {"overwrite", NULL, "let --csv replace a file", .kind = OPTION_FLAG},
    {0}};

struct trial {
    struct row row;
    const struct experiment *experiment;
    const struct arguments *arguments;
};

static bool measure(void *data, lw_error *error)
{
    struct trial *trial = data;
    if (!cores_confine((unsigned)row_count(&trial->row, "cores"), error))
        return false;
    row_set_real(&trial->row, "core_to_core_ns", cores_round_trip_ns());
    if (is_listed(trial->row.columns, "neighbour") && row_is(&trial->row, "neighbour", "busy") &&
        !neighbour_start(error))
        return false;
    bool measured = trial->experiment->measure(&trial->row, trial->arguments, error);
    neighbour_stop();
    return measured;
}

static void stamp(struct row *row, uint64_t rep, uint64_t seed)
{
    char text[32] = "";
    struct tm parts;
    time_t now = time(NULL);
    if (gmtime_r(&now, &parts))
        (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    row_set_text(row, "started", text);
    row_set_count(row, "rep", rep);
    row_set_count(row, "seed", seed);
}

/* Of all the sweeps together. */
struct progress {
    uint64_t began;
    size_t done, total;
};

struct run {
    struct sweep *sweep;
    const struct arguments *arguments;
    struct progress *progress;
    struct csv_writer csv; /* its path is NULL without --csv */
    unsigned short random[3];
    uint64_t reps_done;
};

static void show_progress(const struct progress *progress, const char *label)
{
    double left_ns = (double)(lw_now() - progress->began) *
                     (double)(progress->total - progress->done) /
                     (double)(progress->done ? progress->done : 1);
    progress_show("[%zu/%zu, %.0f s left] %s", progress->done + 1, progress->total, left_ns / 1e9,
                  label);
}

static uint64_t time_limit(const struct sweep_case *next)
{
    uint64_t limit = argument_number(next->arguments, "time-limit");
    if (argument_given(next->arguments, "time-limit"))
        return limit;
    return limit + argument_number(next->arguments, "warmup") +
           2 * row_count(&next->row, "expected_ns");
}

struct round_trip {
    unsigned cores;
    double ns;
};

static bool time_round_trip(void *data, lw_error *error)
{
    struct round_trip *trip = data;
    bool confined = cores_confine(trip->cores, error);
    trip->ns = confined ? cores_round_trip_ns() : NAN;
    return confined;
}

struct attempt {
    enum trial_end end;
    lw_error error; /* why it ended badly, or what disturbed it */
    bool disturbed;
};

/* In a process of its own, since the trial's may still have threads that spin. */
static void look_for_moved_cores(const struct row *row, struct attempt *attempt)
{
    double before = row_real(row, "core_to_core_ns");
    struct round_trip after = {(unsigned)row_count(row, "cores"), NAN};
    if (!isnan(before) && trial_run(time_round_trip, &after, sizeof after, LW_SECONDS(10),
                                    &attempt->error) == TRIAL_INTERRUPTED)
        attempt->end = TRIAL_INTERRUPTED;
    attempt->disturbed = after.ns > SAME_DISTANCE * before || before > SAME_DISTANCE * after.ns;
    if (attempt->disturbed)
        failure(&attempt->error, "the round trip between the cores went from %.0f to %.0f ns",
                before, after.ns);
}

static struct attempt attempt_trial(const struct run *run, const struct sweep_case *next,
                                    uint64_t rep, struct trial *trial)
{
    *trial = (struct trial){next->row, run->sweep->experiment, next->arguments};
    stamp(&trial->row, rep, argument_number(run->arguments, "seed"));
    struct row unmeasured = trial->row;
    struct attempt attempt = {0};
    struct core_clocks before = core_clocks_read((unsigned)row_count(&next->row, "cores"));
    attempt.end = trial_run(measure, trial, sizeof *trial, time_limit(next), &attempt.error);
    struct interference others = interference_between(before, core_clocks_read(before.cores));

    if (attempt.end == TRIAL_OK)
        row_set_real(&trial->row, "interference", round(others.share * 1000) / 1000);
    else
        trial->row = unmeasured;
    attempt.disturbed = trial_was_suspended() || (attempt.end == TRIAL_OK && others.disturbs);
    if (trial_was_suspended())
        failure(&attempt.error, "it was suspended%s%s",
                attempt.end == TRIAL_OK ? "" : ", and then: ",
                attempt.end == TRIAL_OK ? "" : attempt.error.message);
    else if (attempt.disturbed)
        failure(&attempt.error, "other processes took %.0f%% of its cores' time",
                100 * others.share);
    else if (attempt.end == TRIAL_OK)
        look_for_moved_cores(&trial->row, &attempt);
    return attempt;
}

static enum exit_status run_trial(struct run *run, struct sweep_case *next, uint64_t rep)
{
    char label[400];
    sweep_label(run->sweep, &next->row, run->sweep->case_count > 1, label, sizeof label);
    show_progress(run->progress, label);

    struct trial trial;
    struct attempt last;
    uint64_t retries = argument_number(run->arguments, "retries");
    do
        last = attempt_trial(run, next, rep, &trial);
    while (last.disturbed && last.end != TRIAL_INTERRUPTED && retries--);
    if (last.end == TRIAL_INTERRUPTED) {
        complain("interrupted after %zu trials%s", run->progress->done,
                 run->csv.path ? "; their rows are whole" : "");
        return EXIT_INTERRUPTED;
    }
    bool measured = last.end == TRIAL_OK;
    row_set_text(&trial.row, "status",
                 measured && last.disturbed ? "disturbed" : trial_end_name(last.end));
    if (!measured || last.disturbed)
        row_set_text(&trial.row, "problem", last.error.message);
    if (measured) {
        next->trials = grown_apart(next->trials, next->trial_count, sizeof trial.row);
        next->trials[next->trial_count++] = trial.row;
        next->has_distance |= row_is_numeric(&trial.row, "core_to_core_ns");
        next->disturbed_count += last.disturbed;
    } else {
        next->failure = trial_end_name(last.end);
        complain("%s: %s: %s", label, next->failure, last.error.message);
    }
    if (run->csv.path && !csv_writer_add(&run->csv, &trial.row, &last.error)) {
        complain("%s", last.error.message);
        return EXIT_OUTPUT;
    }
    return measured ? EXIT_OK : EXIT_FAILED;
}

static void shuffle(size_t *order, size_t count, unsigned short random[3])
{
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)nrand48(random) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static enum exit_status run_repetition(struct run *run, uint64_t rep)
{
    size_t count = run->sweep->case_count;
    size_t *order = must(calloc(count, sizeof *order));
    shuffle(order, count, run->random);
    enum exit_status status = EXIT_OK;
    for (size_t i = 0; i < count && status <= EXIT_FAILED; i++, run->progress->done++) {
        struct sweep_case *next = &run->sweep->cases[order[i]];
        status = worse_status(status, next->failure ? EXIT_FAILED : run_trial(run, next, rep));
    }
    free(order);
    return status;
}

static enum exit_status begin(struct run *run)
{
    uint64_t seed = argument_number(run->arguments, "seed");
    run->random[0] = 0x330e;
    run->random[1] = (unsigned short)seed;
    run->random[2] = (unsigned short)(seed >> 16);
    run->progress->total += run->sweep->case_count * argument_number(run->arguments, "reps");
    const char *path = argument_text(run->arguments, "csv");
    lw_error error;
    if (!path || csv_writer_open(&run->csv, path, run->sweep->columns,
                                 argument_given(run->arguments, "overwrite"), &error))
        return EXIT_OK;
    run->csv.path = NULL;
    complain("%s", error.message);
    return EXIT_OUTPUT;
}

static enum exit_status end(struct run *run)
{
    lw_error error;
    if (!run->csv.path || csv_writer_close(&run->csv, &error))
        return EXIT_OK;
    complain("%s", error.message);
    return EXIT_OUTPUT;
}

static void warn_of_disturbance(const struct sweep *sweeps, size_t count)
{
    size_t disturbed = 0, trials = 0;
    for (const struct sweep *sweep = sweeps; sweep < sweeps + count; sweep++)
        for (size_t i = 0; i < sweep->case_count; i++) {
            disturbed += sweep->cases[i].disturbed_count;
            trials += sweep->cases[i].trial_count;
        }
    if (disturbed)
        complain("warning: %zu of %zu trials stayed disturbed, by other processes, a suspension or "
                 "cores that moved",
                 disturbed, trials);
}

enum exit_status sweeps_run(struct sweep *sweeps, const struct arguments *arguments, size_t count)
{
    struct progress progress = {.began = lw_now()};
    struct run *runs = must(calloc(count, sizeof *runs));
    enum exit_status status = EXIT_OK;
    uint64_t rounds = 0;
    for (size_t i = 0; i < count && status == EXIT_OK; i++) {
        uint64_t reps = argument_number(&arguments[i], "reps");
        rounds = reps > rounds ? reps : rounds;
        runs[i] = (struct run){&sweeps[i], &arguments[i], .progress = &progress};
        status = begin(&runs[i]);
    }
    interrupts_hold(true);
    for (uint64_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < count && status <= EXIT_FAILED; i++)
            if (runs[i].reps_done * rounds <= round * argument_number(&arguments[i], "reps"))
                status = worse_status(status, run_repetition(&runs[i], ++runs[i].reps_done));
    progress_clear();
    interrupts_hold(false);
    for (size_t i = 0; i < count; i++)
        status = worse_status(status, end(&runs[i]));
    free(runs);
    warn_of_disturbance(sweeps, count);
    return status;
}

enum exit_status sweep_run(struct sweep *sweep, const struct arguments *arguments)
{
    return sweeps_run(sweep, arguments, 1);
}
