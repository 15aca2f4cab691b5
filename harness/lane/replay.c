/* harness lane --replay: a recording in place of a made-up load. */
#include "frame/configuration.h"
#include "lane/lane.h"
#include "replay/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_SPEED 1e-3
#define MOST_SPEED 1e6

/* The options and settings that a recording stands in for. */
static const char *const made_up[] = {"work", "rate", "arrivals", "mix"};

/* Settings that name the recorded machine's CPUs, or need its privileges. */
#define LEFT_BEHIND "lane cpus nice"

/* One for each file and lane, kept until the program ends: the file may be a pipe. */
static struct replay {
    struct replay *next;
    char *path, *lane;
    struct recording recording;
    lw_config *config;
} * replays;

static struct replay *replay_of(const struct row *row)
{
    struct replay *replay = replays;
    while (replay && !(row_is(row, "replay", replay->path) && row_is(row, "lane", replay->lane)))
        replay = replay->next;
    return replay;
}

bool is_replay(const struct row *row)
{
    return *row_text(row, "replay");
}

static void warn_of_gaps(const struct recording *recording, const char *name, const char *lane)
{
    if (recording->is_cut)
        complain("warning: %s is cut off; replaying the %" PRIu64 " tasks before the cut", name,
                 recording->tasks.count);
    if (recording->lost_events)
        complain("warning: %s lost %" PRIu64 " events as it was recorded, so the real load may "
                 "have been heavier",
                 name, recording->lost_events);
    if (recording->unrun == recording->tasks.count)
        complain("warning: no task of lane %s ran in %s, so all are replayed as empty", lane, name);
    if (recording->cancelled)
        complain("warning: %" PRIu64 " tasks in %s were cancelled before they started, and not by "
                 "a deadline; they will now run",
                 recording->cancelled, name);
}

/* A program that rewrites JSON may spell 3 as 3.0. */
static lw_status set_recorded(lw_config *config, const char *lane, const struct field *setting,
                              lw_error *error)
{
    char number[32];
    (void)snprintf(number, sizeof number, "%.17g", strtod(setting->text, NULL));
    return lw_config_set(config, lane_key(lane, setting->key).text,
                         setting->type == FIELD_NUMBER ? number : setting->text, error);
}

static lw_config *recorded_config(const struct replay *replay, const char *name)
{
    lw_config *config = must(lw_config_new());
    const struct event *settings = &replay->recording.settings;
    for (const struct field *it = settings->fields; it < settings->fields + settings->count; it++) {
        lw_error error;
        if (it->in_args && !is_listed(LEFT_BEHIND, it->key) &&
            set_recorded(config, replay->lane, it, &error) != LW_OK)
            complain("warning: leaving out a setting of %s: %s", name, error.message);
    }
    if (!settings->count) {
        complain("warning: %s has no settings for lane %s; starting from the defaults", name,
                 replay->lane);
        /* Any setting adds the lane. A name that no lane can have is reported later. */
        (void)lw_config_set(config, lane_key(replay->lane, "max-wait-ms").text, "0", NULL);
    }
    if (replay->recording.settings_changed)
        complain("warning: lane %s was reloaded during %s; starting from its first settings",
                 replay->lane, name);
    return config;
}

static bool load(struct replay *replay, const struct row *row, const struct arguments *arguments,
                 lw_error *error)
{
    bool piped = !strcmp(replay->path, "-");
    const char *name = piped ? "standard input" : replay->path;
    FILE *file = piped ? stdin : fopen(replay->path, "r");
    if (!file)
        return failure(error, "cannot open %.200s: %s", name, strerror(errno));
    progress_show("reading %s", name);
    bool read = recording_read(&replay->recording, file, name, replay->lane, error);
    progress_clear();
    if (!piped)
        (void)fclose(file);
    if (!read)
        return false;
    warn_of_gaps(&replay->recording, name, replay->lane);
    unsigned cpus = replay->recording.cpus;
    if (cpus && cpus != row_count(row, "cores") && !argument_given(arguments, "cores"))
        complain("warning: %s was recorded on %u CPUs, and is replayed on %s", name, cpus,
                 row_text(row, "cores"));
    if (argument_given(arguments, "config"))
        return true;
    replay->config = recorded_config(replay, name);
    return configuration_assign(replay->config, arguments, error);
}

static bool read_speed(struct row *row, lw_error *error)
{
    const char *text = *row_text(row, "speed") ? row_text(row, "speed") : "1";
    char *rest;
    double speed = strtod(text, &rest);
    if (!(speed >= LEAST_SPEED && speed <= MOST_SPEED) || (*rest && strcmp(rest, "x") != 0))
        return failure(error,
                       "--speed takes a factor from 0.001 to 1000000, such as 2 for twice the "
                       "traffic, not \"%.60s\"",
                       text);
    row_set_real(row, "speed", speed);
    return true;
}

static void describe(struct row *row, const struct recording *recording)
{
    char hash[24]; /* after a letter, so that nothing takes it for a number */
    (void)snprintf(hash, sizeof hash, "h%08" PRIx32, (uint32_t)(recording->hash >> 32));
    row_set_text(row, "replay_hash", hash);
    row_set_real(row, "recorded_loss", (double)recording->unrun / (double)recording->tasks.count);
    if (recording->wait.count) {
        row_set_count(row, "recorded_wait_p50_ns", recording->wait.p50_ns);
        row_set_count(row, "recorded_wait_p99_ns", recording->wait.p99_ns);
    }
}

bool replay_prepare(struct row *row, const struct arguments *arguments, lw_error *error)
{
    if (!argument_given(arguments, "replay"))
        return !argument_given(arguments, "speed") ||
               failure(error, "--speed is that of a trace; add --replay FILE, or use --rate");
    if (!is_replay(row))
        return failure(error, "--replay needs the name of a trace");
    for (size_t i = 0; i < COUNT_OF(made_up); i++) {
        if (argument_given(arguments, made_up[i]))
            return failure(error, "--replay takes the load from the trace; leave out --%s%s",
                           made_up[i], strcmp(made_up[i], "rate") ? "" : ", or use --speed");
        row_set_text(row, made_up[i], "");
    }
    if (!read_speed(row, error))
        return false;
    struct replay *replay = replay_of(row);
    if (!replay) {
        replay = must(malloc(sizeof *replay));
        *replay = (struct replay){.next = replays,
                                  .path = must(strdup(row_text(row, "replay"))),
                                  .lane = must(strdup(row_text(row, "lane")))};
        replays = replay;
        if (!load(replay, row, arguments, error))
            return false;
    }
    describe(row, &replay->recording);
    return true;
}

lw_config *replay_config(const struct row *row)
{
    return is_replay(row) ? replay_of(row)->config : NULL;
}

const struct recording *replay_to_reenact(const struct row *row)
{
    if (!is_replay(row) || !runs_on_a_lane(row) || replay_of(row)->recording.is_all_posts)
        return NULL;
    return row_is(row, "job", "post") || row_is(row, "job", "request") ? &replay_of(row)->recording
                                                                       : NULL;
}

void replay_describe_jobs(struct row *row, const lw_load_result *result, uint64_t jobs_lost)
{
    const struct recording *recording = replay_to_reenact(row);
    uint64_t jobs =
        recording ? recording_count_jobs(recording, result->offered - result->followers) : 0;
    if (jobs && jobs < result->offered)
        row_set_real(row, "job_loss", (double)jobs_lost / (double)jobs);
}

void replay_plan(const struct row *row, lw_load_plan *plan)
{
    static struct playback playback;
    playback = (struct playback){&replay_of(row)->recording, row_real(row, "speed"),
                                 replay_to_reenact(row) != NULL};
    plan->script = playback_steps;
    plan->script_arg = &playback;
}

uint64_t replay_longest_lag_ns(const struct row *row)
{
    return replay_of(row)->recording.longest_lag_ns;
}

uint64_t replay_longest_task_ns(const struct row *row)
{
    return replay_of(row)->recording.longest_run_ns;
}

double replay_most_ns(const struct row *row)
{
    const struct recording *recording = &replay_of(row)->recording;
    return (double)recording->last_arrival_ns / row_real(row, "speed") + recording->total_run_ns;
}

bool replay_was_whole(const lw_load_plan *plan, uint64_t offered, lw_error *error)
{
    lw_load_step next;
    if (offered == playback_tasks(plan->script_arg)->count || offered == plan->tasks ||
        (plan->duration_ns && plan->script(plan->script_arg, offered, &next, 1) &&
         next.due_ns >= plan->duration_ns))
        return true;
    return failure(error, "cannot read back the trace's tasks after the first %" PRIu64, offered);
}
