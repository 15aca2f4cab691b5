#include "replay/recording.h"
#include "frame/names.h"
#include "replay/lending.h"
#include "replay/links.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRACE_FORMAT 1
#define LONGEST_US 1e12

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
    lw_error *error;
    bool has_start, has_end, has_accepted_work, has_failed;
    struct links links;
    char other_lanes[200];
    lw_histogram waits;
};

static bool read_time(const struct event *event, bool in_args, const char *key, uint64_t *ns,
                      lw_error *error)
{
    const struct field *field = event_field(event, in_args, key);
    if (!field)
        return failure(error, "%s has no \"%s\"%s",
                       strcmp(event_text(event, false, "cat"), "flow") ? "a task" : "an arrow", key,
                       in_args ? " in its \"args\"" : "");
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

static bool read_priority(const struct event *event, int8_t *priority, lw_error *error)
{
    const char *text = event_text(event, true, "priority");
    for (*priority = LW_IDLE; *priority <= LW_CRITICAL; ++*priority)
        if (names_match(lw_priority_name(*priority), text))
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
    task->end_ns += task->run_ns;
    task->was_preempted = !strcmp(event_text(event, true, "preempted"), "true");
    return true;
}

static enum entrance entrance_of(const struct event *event)
{
    if (!strcmp(event_text(event, true, "member"), "true"))
        return AS_MEMBER;
    return strcmp(event_text(event, true, "begins_job"), "false") ? AS_NEW_JOB : AS_ACCEPTED_WORK;
}

/* The keys of the innermost strand have no digit. *value stays as it is if it may be absent. */
static bool read_strand_arg(const struct event *event, const char *name, int nesting,
                            bool is_needed, uint32_t *value, lw_error *error)
{
    char key[sizeof event->fields->key];
    (void)snprintf(key, sizeof key, "%s%.0d", name, nesting ? nesting + 1 : 0);
    const struct field *field = event_field(event, true, key);
    if (!field)
        return !is_needed || failure(error, "a strand's task has no \"%s\" in its \"args\"", key);
    double number = field->type == FIELD_NUMBER ? strtod(field->text, NULL) : NAN;
    if (!(number >= 1 && number <= UINT32_MAX && number == floor(number)))
        return failure(error, "\"%s\" must be a whole number from 1 to 4294967295, not %.40s", key,
                       field->text);
    *value = (uint32_t)number;
    return true;
}

static bool read_strands(const struct event *event, struct recorded_strands *strands,
                         lw_error *error)
{
    for (int nesting = 0; nesting < DEEPEST_STRAND; nesting++) {
        struct recorded_strand *strand = &strands->at[nesting];
        if (!read_strand_arg(event, "strand", nesting, false, &strand->number, error))
            return false;
        if (!strand->number)
            break;
        if (!read_strand_arg(event, "width", nesting, true, &strand->width, error) ||
            !read_strand_arg(event, "capacity", nesting, false, &strand->capacity, error))
            return false;
    }
    return true;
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
    bool is_ours = !strcmp(lane->text, reading->lane);
    if (!is_ours)
        note_other_lane(reading, lane->text);
    bool is_bridge = !is_ours && ran && *lane->text && entrance_of(event) != AS_NEW_JOB;
    if (!(is_ours || is_bridge) || began_earlier(event))
        return true;
    uint64_t start_ns = 0, wait_ns = 0;
    if (!read_time(event, false, "ts", &start_ns, error) ||
        !read_time(event, true, "wait_us", &wait_ns, error))
        return false;
    if (wait_ns > start_ns)
        return true;

    const char *category = event_text(event, false, "cat");
    struct recorded_task task = {.arrival_ns = start_ns - wait_ns,
                                 .start_ns = start_ns,
                                 .end_ns = start_ns,
                                 .name = text_hash(event_text(event, false, "name")),
                                 .function = text_hash(event_text(event, true, "function")),
                                 .entrance = (uint8_t)entrance_of(event),
                                 .ran = ran,
                                 .was_refused = !strcmp(category, "refused") ||
                                                (!strcmp(category, "dropped") && !wait_ns)};
    if (is_bridge)
        return spool_add(&reading->links.bridges, &task, error);
    if (event_field(event, true, "deadline_us") &&
        !read_time(event, true, "deadline_us", &task.deadline_ns, error))
        return false;
    if (!read_priority(event, &task.priority, error) || (ran && !read_run(event, &task, error)) ||
        !read_strands(event, &task.strands, error))
        return false;
    task.jobs_strand = task.strands.at[0].number;
    task.family = ended_in_time(&task);
    reading->has_accepted_work |= task.entrance != AS_NEW_JOB;
    struct recording *recording = reading->recording;
    lw_histogram_record(&reading->waits, wait_ns, ran);
    recording->unrun += !ran;
    recording->is_all_posts &=
        task.entrance == AS_NEW_JOB && !task.deadline_ns && !task.jobs_strand;
    bool has_timed_out = task.deadline_ns && wait_ns + CLOCK_SLACK_NS >= task.deadline_ns;
    recording->cancelled += !strcmp(category, "cancelled") && !has_timed_out;
    return spool_add(&recording->tasks, &task, error);
}

static bool take_arrow(struct reading *reading, const struct event *event, lw_error *error)
{
    struct recorded_task arrow = {0};
    return read_time(event, true, "arrival_us", &arrow.arrival_ns, error) &&
           read_time(event, true, "source_arrival_us", &arrow.start_ns, error) &&
           read_time(event, true, "source_ts", &arrow.end_ns, error) &&
           spool_add(&reading->links.arrows, &arrow, error);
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
    if (!strcmp(category, "flow") && event_field(event, true, "source_ts"))
        return take_arrow(reading, event, error);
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

static void drop_preempted_time(struct recorded_task *task, void *unused)
{
    (void)unused;
    if (task->was_preempted)
        task->run_ns = task->cpu_ns;
}

/* Time that a task lost to the lane's other threads is an outcome of the settings. Where each of
 * those had a CPU, it went to the rest of the program, which a replay stands in for in this way. */
static bool leave_out_preemption(struct recording *recording, lw_error *error)
{
    return (recording->cpus && count_in(&recording->settings, "threads") <= recording->cpus) ||
           spool_edit(&recording->tasks, drop_preempted_time, NULL, error);
}

static void hash_in(struct recording *recording, uint64_t word)
{
    for (unsigned shift = 0; shift < 64; shift += 8)
        recording->hash = hashed(recording->hash, (uint8_t)(word >> shift));
}

static void sum_up(struct recorded_task *task, void *arg)
{
    struct reading *reading = arg;
    struct recording *recording = reading->recording;
    if (recording->first_arrival_ns == UINT64_MAX)
        recording->first_arrival_ns = task->arrival_ns;
    recording->last_arrival_ns = task->arrival_ns - recording->first_arrival_ns;
    recording->total_run_ns += (double)task->run_ns;
    if (task->run_ns > recording->longest_run_ns)
        recording->longest_run_ns = task->run_ns;
    if (task->lag_ns > recording->longest_lag_ns)
        recording->longest_lag_ns = task->lag_ns;

    const uint64_t load[] = {
        recording->last_arrival_ns, task->cpu_ns,   task->run_ns, task->deadline_ns,
        (uint64_t)task->priority,   task->entrance, task->source};
    for (size_t i = 0; i < COUNT_OF(load); i++)
        hash_in(recording, load[i]);
    for (const struct recorded_strand *it = task->strands.at;
         it < task->strands.at + DEEPEST_STRAND && it->number; it++) {
        hash_in(recording, it->number);
        hash_in(recording, (uint64_t)it->width << 32 | it->capacity);
    }
    if (!recording->is_all_posts && !task->source && !reading->has_failed)
        reading->has_failed = !spool_add(&recording->openers, task, reading->error);
}

static bool digest(struct reading *reading, const char *name, lw_error *error)
{
    struct recording *recording = reading->recording;
    struct spool *tasks = &recording->tasks;
    recording->is_cut = (recording->is_cut || reading->has_start) && !reading->has_end;
    recording->wait = lw_histogram_percentiles(&reading->waits, 1);
    return has_tasks(reading, name, error) && spool_sort(tasks, error) &&
           leave_out_preemption(recording, error) &&
           (!reading->has_accepted_work || links_join(&reading->links, tasks, error)) &&
           ((!recording->unrun && recording->is_all_posts) || lend_run_times(tasks, error)) &&
           spool_edit(tasks, sum_up, reading, error) && !reading->has_failed &&
           spool_sort(&recording->openers, error);
}

bool recording_read(struct recording *recording, FILE *file, const char *name, const char *lane,
                    lw_error *error)
{
    *recording = (struct recording){.tasks.fd = -1,
                                    .openers.fd = -1,
                                    .hash = HASH_START,
                                    .first_arrival_ns = UINT64_MAX,
                                    .is_all_posts = true};
    struct reading reading = {recording, lane, .error = error};
    bool read = links_open(&reading.links, error) && spool_open(&recording->tasks, error) &&
                spool_open(&recording->openers, error) &&
                events_read(file, name, take_event, &reading, &recording->is_cut, error) &&
                digest(&reading, name, error);
    links_close(&reading.links);
    return read;
}

void recording_close(struct recording *recording)
{
    spool_close(&recording->tasks);
    spool_close(&recording->openers);
}

const struct spool *recording_openers(const struct recording *recording)
{
    return recording->is_all_posts ? &recording->tasks : &recording->openers;
}

uint64_t recording_count_jobs(const struct recording *recording, uint64_t openers)
{
    struct recorded_task block[128];
    uint64_t jobs = 0;
    for (uint64_t first = 0, count;
         first < openers &&
         (count = spool_read(recording_openers(recording), first, block, COUNT_OF(block)));
         first += count)
        for (size_t i = 0; i < count && first + i < openers; i++)
            jobs += block[i].entrance == AS_NEW_JOB;
    return jobs;
}

const struct spool *playback_tasks(const struct playback *playback)
{
    return playback->is_of_openers ? recording_openers(playback->recording)
                                   : &playback->recording->tasks;
}

size_t playback_steps(void *playback, uint64_t first, lw_load_step *steps, size_t room)
{
    const struct playback *self = playback;
    struct recorded_task tasks[128];
    size_t count = spool_read(playback_tasks(self), first, tasks,
                              room < COUNT_OF(tasks) ? room : COUNT_OF(tasks));
    for (size_t i = 0; i < count; i++) {
        steps[i] = step_of(&tasks[i]);
        steps[i].due_ns =
            (uint64_t)((double)(tasks[i].arrival_ns - self->recording->first_arrival_ns) /
                       self->speed);
        steps[i].tag = self->is_of_openers ? first + i : 0;
    }
    return count;
}
