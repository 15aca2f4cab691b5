#include "replay/recording.h"
#include "frame/names.h"
#include "replay/lending.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRACE_FORMAT 1
#define LONGEST_US 1e12
/* A wait and a deadline are measured by different clocks. */
#define CLOCK_SLACK_NS 1000000

/* FNV-1a, by Fowler, Noll and Vo. */
#define HASH_START UINT64_C(0xcbf29ce484222325)

static uint64_t hashed(uint64_t hash, uint8_t byte)
{
    return (hash ^ byte) * UINT64_C(0x100000001b3);
}

static uint32_t text_hash(const char *text)
{
    uint64_t hash = HASH_START;
    for (; *text; text++)
        hash = hashed(hash, (uint8_t)*text);
    return (uint32_t)(hash ^ hash >> 32);
}

struct reading {
    struct recording *recording;
    const char *lane;
    bool has_start, has_end;
    uint64_t first_arrival_ns;
    char other_lanes[200];
    lw_histogram waits;
};

static bool read_time(const struct event *event, bool in_args, const char *key, uint64_t *ns,
                      lw_error *error)
{
    const struct field *field = event_field(event, in_args, key);
    if (!field)
        return failure(error, "a task has no \"%s\"%s", key, in_args ? " in its \"args\"" : "");
    double us = field->type == FIELD_NUMBER ? strtod(field->text, NULL) : NAN;
    const char *quote = field->type == FIELD_TEXT ? "\"" : "";
    if (!(us >= 0 && us <= LONGEST_US))
        return failure(error, "\"%s\" must be a number of microseconds from 0 to %g, not %s%.40s%s",
                       key, LONGEST_US, quote, field->text, quote);
    *ns = (uint64_t)llround(us * 1000);
    return true;
}

/* A task may have started, and so have waited, before the trace began. */
static bool began_earlier(const struct event *event)
{
    const struct field *start = event_field(event, false, "ts");
    return start && start->type == FIELD_NUMBER && strtod(start->text, NULL) < 0;
}

static bool read_priority(const struct event *event, int32_t *priority, lw_error *error)
{
    static const char *const names[] = {"IDLE", "LOW", "NORMAL", "HIGH", "CRITICAL"};
    const char *text = event_text(event, true, "priority");
    for (*priority = LW_IDLE; *priority <= LW_CRITICAL; ++*priority)
        if (names_match(names[*priority - LW_IDLE], text))
            return true;
    return failure(error, "\"priority\" must be IDLE, LOW, NORMAL, HIGH or CRITICAL, not \"%.40s\"",
                   text);
}

static bool read_run(const struct event *event, struct recorded_task *task, lw_error *error)
{
    if (!read_time(event, false, "dur", &task->run_ns, error))
        return false;
    task->cpu_ns = task->run_ns;
    if (event_field(event, true, "cpu_us") &&
        !read_time(event, true, "cpu_us", &task->cpu_ns, error))
        return false;
    if (task->cpu_ns > task->run_ns)
        return failure(error, "\"cpu_us\" is %.40s, more than the \"dur\" of %.40s",
                       event_text(event, true, "cpu_us"), event_text(event, false, "dur"));
    /* That time went to other threads, which under other settings may not be there. */
    if (!strcmp(event_text(event, true, "preempted"), "true"))
        task->run_ns = task->cpu_ns;
    return true;
}

static enum entrance entrance_of(const struct event *event)
{
    if (!strcmp(event_text(event, true, "member"), "true"))
        return AS_MEMBER;
    return strcmp(event_text(event, true, "begins_job"), "false") ? AS_NEW_JOB : AS_ACCEPTED_WORK;
}

static uint64_t tag_of(const struct recorded_task *task)
{
    return task->deadline_ns * ENTRANCES + task->entrance;
}

static void note_other_lane(struct reading *reading, const char *lane)
{
    char quoted[80];
    (void)snprintf(quoted, sizeof quoted, "\"%.64s\"", lane);
    if (*lane && !reading->recording->tasks.count && !strstr(reading->other_lanes, quoted))
        add_to_list(reading->other_lanes, sizeof reading->other_lanes, ", ", "%s", quoted);
}

static bool take_task(struct reading *reading, const struct event *event, bool ran, lw_error *error)
{
    if (event->has_more)
        return failure(error, "a task has more than %d members and args", MOST_FIELDS);
    const struct field *lane = event_field(event, true, "lane");
    if (!lane || lane->type != FIELD_TEXT)
        return failure(error, "a task has no \"lane\" in its \"args\"; is this Laneway's trace?");
    if (strcmp(lane->text, reading->lane) != 0) {
        note_other_lane(reading, lane->text);
        return true;
    }
    if (began_earlier(event))
        return true;
    uint64_t start_ns = 0, wait_ns = 0;
    if (!read_time(event, false, "ts", &start_ns, error) ||
        !read_time(event, true, "wait_us", &wait_ns, error))
        return false;
    if (wait_ns > start_ns)
        return true;

    const char *category = event_text(event, false, "cat");
    struct recorded_task task = {.arrival_ns = start_ns - wait_ns,
                                 .name = text_hash(event_text(event, false, "name")),
                                 .function = text_hash(event_text(event, true, "function")),
                                 .entrance = (uint16_t)entrance_of(event),
                                 .ran = ran,
                                 .was_refused = !strcmp(category, "refused") ||
                                                (!strcmp(category, "dropped") && !wait_ns)};
    if (event_field(event, true, "deadline_us") &&
        !read_time(event, true, "deadline_us", &task.deadline_ns, error))
        return false;
    if (!read_priority(event, &task.priority, error) || (ran && !read_run(event, &task, error)))
        return false;
    struct recording *recording = reading->recording;
    lw_histogram_record(&reading->waits, wait_ns, ran);
    recording->unrun += !ran;
    bool has_timed_out = task.deadline_ns && wait_ns + CLOCK_SLACK_NS >= task.deadline_ns;
    recording->cancelled += !strcmp(category, "cancelled") && !has_timed_out;
    return spool_add(&recording->tasks, &task, error);
}

static void take_settings(struct recording *recording, const struct event *event)
{
    if (!recording->settings.count)
        recording->settings = *event;
    for (const struct field *field = event->fields; field < event->fields + event->count; field++)
        recording->settings_changed |=
            field->in_args &&
            strcmp(field->text, event_text(&recording->settings, true, field->key)) != 0;
}

static uint64_t count_in(const struct event *event, const char *key)
{
    return (uint64_t)fmin(fmax(strtod(event_text(event, true, key), NULL), 0), 0x1p31);
}

static bool take_start(struct reading *reading, const struct event *event, lw_error *error)
{
    if (reading->has_start)
        return failure(error, "a second trace starts here; keep each in a file of its own");
    reading->has_start = true;
    reading->recording->cpus = (unsigned)count_in(event, "cpus");
    return count_in(event, "format") == TRACE_FORMAT ||
           failure(error, "the trace is of format \"%.20s\", and this harness reads format %d",
                   event_text(event, true, "format"), TRACE_FORMAT);
}

static bool take_event(const struct event *event, void *arg, lw_error *error)
{
    struct reading *reading = arg;
    const char *phase = event_text(event, false, "ph");
    const char *category = event_text(event, false, "cat");
    if (!strcmp(phase, "X") && !strcmp(category, "task"))
        return take_task(reading, event, true, error);
    if (!strcmp(category, "refused") || !strcmp(category, "dropped") || !strcmp(category, "shed") ||
        !strcmp(category, "cancelled"))
        return take_task(reading, event, false, error);
    if (!strcmp(phase, "M") && !strcmp(event_text(event, false, "name"), "laneway_trace"))
        return take_start(reading, event, error);
    if (!strcmp(category, "settings") && !strcmp(event_text(event, true, "lane"), reading->lane))
        take_settings(reading->recording, event);
    if (!strcmp(category, "lost"))
        reading->recording->lost_events += count_in(event, "events");
    reading->has_end |= !strcmp(category, "end");
    return !strcmp(category, "task") && !*phase ? failure(error, "a task has no \"ph\"") : true;
}

static bool has_tasks(const struct reading *reading, const char *name, lw_error *error)
{
    if (reading->recording->tasks.count)
        return true;
    if (*reading->other_lanes)
        return failure(error, "%.150s has no tasks on lane \"%.64s\"; choose --lane from %s", name,
                       reading->lane, reading->other_lanes);
    if (reading->recording->is_cut)
        return failure(error, "%.200s is cut off before its first task", name);
    return failure(error, "%.200s has no tasks%s", name,
                   reading->has_start ? "" : ", and is not a trace that lw_trace_start wrote");
}

static void sum_up(struct recorded_task *task, void *arg)
{
    struct reading *reading = arg;
    struct recording *recording = reading->recording;
    if (reading->first_arrival_ns == UINT64_MAX)
        reading->first_arrival_ns = task->arrival_ns;
    task->arrival_ns -= reading->first_arrival_ns;
    recording->last_arrival_ns = task->arrival_ns;
    recording->total_run_ns += (double)task->run_ns;
    if (task->run_ns > recording->longest_run_ns)
        recording->longest_run_ns = task->run_ns;
    recording->is_all_posts &= !tag_of(task);
    const uint64_t load[] = {task->arrival_ns, task->cpu_ns, task->run_ns, (uint64_t)task->priority,
                             tag_of(task)};
    for (size_t byte = 0; byte < sizeof load; byte++)
        recording->hash = hashed(recording->hash, (uint8_t)(load[byte / 8] >> byte % 8 * 8));
}

bool recording_read(struct recording *recording, FILE *file, const char *name, const char *lane,
                    lw_error *error)
{
    *recording = (struct recording){.hash = HASH_START, .is_all_posts = true};
    struct reading reading = {recording, lane, .first_arrival_ns = UINT64_MAX};
    if (!spool_open(&recording->tasks, error) ||
        !events_read(file, name, take_event, &reading, &recording->is_cut, error))
        return false;
    recording->is_cut = (recording->is_cut || reading.has_start) && !reading.has_end;
    recording->wait = lw_histogram_percentiles(&reading.waits, 1);
    return has_tasks(&reading, name, error) && spool_sort(&recording->tasks, error) &&
           (!recording->unrun || lend_run_times(&recording->tasks, error)) &&
           spool_edit(&recording->tasks, sum_up, &reading, error);
}

void recording_close(struct recording *recording)
{
    spool_close(&recording->tasks);
}

uint64_t recording_count_jobs(const struct recording *recording, uint64_t tasks)
{
    struct recorded_task block[128];
    uint64_t jobs = 0;
    for (uint64_t first = 0, count;
         first < tasks && (count = spool_read(&recording->tasks, first, block, COUNT_OF(block)));
         first += count)
        for (size_t i = 0; i < count && first + i < tasks; i++)
            jobs += block[i].entrance == AS_NEW_JOB;
    return jobs;
}

size_t playback_steps(void *playback, uint64_t first, lw_load_step *steps, size_t room)
{
    const struct playback *self = playback;
    struct recorded_task tasks[128];
    size_t count = spool_read(&self->recording->tasks, first, tasks,
                              room < COUNT_OF(tasks) ? room : COUNT_OF(tasks));
    for (size_t i = 0; i < count; i++)
        steps[i] =
            (lw_load_step){(uint64_t)((double)tasks[i].arrival_ns / self->speed), tasks[i].cpu_ns,
                           tasks[i].run_ns, (lw_priority)tasks[i].priority, tag_of(&tasks[i])};
    return count;
}
