/* Written by hand, since printf would take longer than the tasks that it describes, and its decimal
 * point follows the locale. */
#include "trace/json.h"

#include <laneway/clock.h>
#include <laneway/topology.h>

#include <string.h>
#include <unistd.h>

enum {
    FORMAT = 1,
    ROUNDING_TICKS = 64 /* an arrival's time is rounded down by less than this */
};

/* Eleven days. One that is further off is as good as none. */
#define FURTHEST_DEADLINE_NS 1e15F

_Static_assert(2 * LW_ESCAPED_SIZE(LW_FUNCTION_NAME_BYTES) + 3 * LW_ESCAPED_SIZE(64) + 1024 <=
                   LW_LONGEST_EVENT,
               "any event fits");

/* The builtin, since strict C11 would make each of these a call. */
#define LITERAL(out, text) ((char *)__builtin_mempcpy(out, text, sizeof(text) - 1))

static char *put_number(char *out, uint64_t number)
{
    char digits[20];
    char *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    while (first < digits + sizeof digits)
        *out++ = *first++;
    return out;
}

static char *put_micros(char *out, uint64_t ns)
{
    out = put_number(out, ns / 1000);
    unsigned rest = (unsigned)(ns % 1000);
    char fraction[] = {'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10),
                       (char)('0' + rest % 10)};
    return __builtin_mempcpy(out, fraction, sizeof fraction);
}

static char *put_text(char *out, const char *text)
{
    return LITERAL(lw_text_escape(LITERAL(out, "\""), text), "\"");
}

static uint64_t ns_at(const struct lw_json *json, uint64_t ticks)
{
    int64_t since = (int64_t)(ticks - json->origin);
    return since > 0 ? (uint64_t)((double)since * json->ns_per_tick) : 0;
}

static uint64_t ns_from(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

/* head is the phase, and whatever else is fixed. */
static char *open_event(struct lw_json *json, const char *head, pid_t thread, uint64_t ns)
{
    char *out = stpcpy(LITERAL(lw_output_room(&json->output), "{\"ph\":"), head);
    out = put_number(LITERAL(out, ",\"pid\":"), (uint64_t)json->process);
    out = put_number(LITERAL(out, ",\"tid\":"), (uint64_t)thread);
    return put_micros(LITERAL(out, ",\"ts\":"), ns);
}

static char *open_process_event(struct lw_json *json, const char *head)
{
    return open_event(json, head, 0, ns_at(json, lw_ticks()));
}

static void close_with_args(struct lw_json *json, char *out)
{
    json->output.end = LITERAL(out, "}},\n");
}

static void add_to(LW_ATOMIC(uint64_t) *count, uint64_t more)
{
    lw_store(count, lw_load(count, LW_RELAXED) + more, LW_RELAXED);
}

void lw_json_begin(struct lw_json *json, FILE *file)
{
    lw_output_open(&json->output, file);
    json->process = getpid();
    json->ns_per_tick = lw_ns_per_tick();
    json->output.end = LITERAL(json->output.end, "[\n");
    char *out = open_event(json, "\"M\",\"name\":\"laneway_trace\"", 0, 0);
    out = put_number(LITERAL(out, ",\"args\":{\"format\":"), FORMAT);
    out = put_text(LITERAL(out, ",\"version\":"), lw_version());
    close_with_args(json, put_number(LITERAL(out, ",\"cpus\":"), lw_usable_cpus()));
    json->origin = lw_ticks() - ROUNDING_TICKS;
}

void lw_json_end(struct lw_json *json)
{
    char *out =
        open_process_event(json, "\"i\",\"cat\":\"end\",\"name\":\"trace_end\",\"s\":\"p\"");
    out = put_number(LITERAL(out, ",\"args\":{\"events\":"), lw_load(&json->events, LW_RELAXED));
    out = put_number(LITERAL(out, ",\"lost\":"), lw_load(&json->lost, LW_RELAXED));
    json->output.end = LITERAL(out, "}}\n]\n");
    lw_output_close(&json->output);
    lw_names_clear(&json->names);
}

/* Tasks */

/* The name, and the first of the args. label is NULL without a context. */
static char *put_task(struct lw_json *json, char *out, const lw_lane *lane, uintptr_t function,
                      const union lw_label *label, uint64_t id)
{
    const char *name = lw_names_get(&json->names, function);
    out = LITERAL(out, ",\"name\":\"");
    out = label && *label->text ? lw_text_escape(out, label->text) : stpcpy(out, name);
    out = put_text(LITERAL(out, "\",\"args\":{\"lane\":"), lw_lane_name(lane));
    out = LITERAL(stpcpy(LITERAL(out, ",\"function\":\""), name), "\"");
    /* As text, since a reader's numbers may have only 53 bits. */
    return label ? LITERAL(put_number(LITERAL(out, ",\"id\":\""), id), "\"") : out;
}

static char *put_outcome(char *out, const struct lw_event *event, uint64_t run_ns)
{
    uint64_t cpu_ns = (uint64_t)event->cpu_ns;
    if (event->deadline_ns > 0 && event->deadline_ns < FURTHEST_DEADLINE_NS)
        out = put_micros(LITERAL(out, ",\"deadline_us\":"), (uint64_t)event->deadline_ns);
    if (event->flags & LW_EVENT_HAS_CPU_TIME)
        out = put_micros(LITERAL(out, ",\"cpu_us\":"), cpu_ns < run_ns ? cpu_ns : run_ns);
    if (event->flags & LW_EVENT_WAS_PREEMPTED)
        out = LITERAL(out, ",\"preempted\":true");
    if (event->flags & LW_EVENT_ON_CALLER)
        out = LITERAL(out, ",\"on_caller\":true");
    if (event->flags & LW_EVENT_IS_MEMBER)
        out = LITERAL(out, ",\"member\":true");
    if (event->error < 0)
        return put_number(LITERAL(out, ",\"error\":-"), (uint64_t) - (int64_t)event->error);
    return event->error ? put_number(LITERAL(out, ",\"error\":"), (uint64_t)event->error) : out;
}

/* "strand" and "width" for the innermost, "strand2" and "width2" for its parent, and so on. */
static char *put_strand_arg(char *out, const char *key, size_t nesting, uint32_t value)
{
    out = stpcpy(LITERAL(out, ",\""), key);
    return put_number(LITERAL(nesting ? put_number(out, nesting + 1) : out, "\":"), value);
}

static char *put_strands(char *out, const struct lw_traced_strands *strands)
{
    for (size_t i = 0; strands && i < LW_TRACED_STRANDS && strands->at[i].number; i++) {
        out = put_strand_arg(out, "strand", i, strands->at[i].number);
        out = put_strand_arg(out, "width", i, strands->at[i].width);
        if (strands->at[i].capacity)
            out = put_strand_arg(out, "capacity", i, strands->at[i].capacity);
    }
    return out;
}

static void write_task(struct lw_json *json, const struct lw_record *record, pid_t thread)
{
    static const char *const heads[LW_EVENT_TYPES] = {
        [LW_EVENT_RAN] = "\"X\",\"cat\":\"task\"",
        [LW_EVENT_REFUSED] = "\"i\",\"cat\":\"refused\",\"s\":\"t\"",
        [LW_EVENT_DROPPED] = "\"i\",\"cat\":\"dropped\",\"s\":\"t\"",
        [LW_EVENT_SHED] = "\"i\",\"cat\":\"shed\",\"s\":\"t\"",
        [LW_EVENT_CANCELLED] = "\"i\",\"cat\":\"cancelled\",\"s\":\"t\""};
    const struct lw_event *event = record->event;
    uint64_t started = ns_at(json, event->started);
    uint64_t run_ns = ns_from(started, ns_at(json, event->ended));
    char *out = open_event(json, heads[event->type], thread, started);
    if (event->type == LW_EVENT_RAN)
        out = put_micros(LITERAL(out, ",\"dur\":"), run_ns);
    out = put_task(json, out, event->lane, event->function, record->label, event->id);
    out = stpcpy(LITERAL(out, ",\"priority\":\""),
                 lw_priority_name((lw_priority)(LW_IDLE + event->level)));
    out =
        put_micros(LITERAL(out, "\",\"wait_us\":"), ns_from(ns_at(json, event->arrived), started));
    out = event->flags & LW_EVENT_BEGINS_JOB ? LITERAL(out, ",\"begins_job\":true")
                                             : LITERAL(out, ",\"begins_job\":false");
    close_with_args(json, put_outcome(put_strands(out, record->strands), event, run_ns));
    add_to(&json->events, 1);
}

/* Both ends know when the task arrived, so that is the arrow's id. */
static void write_arrow_end(struct lw_json *json, const char *head, const struct lw_event *event,
                            pid_t thread)
{
    char *out = open_event(json, head, thread, ns_at(json, event->started));
    out = LITERAL(out, ",\"cat\":\"flow\",\"name\":\"leads to\",\"id\":");
    out = put_number(out, event->arrived - json->origin);
    if (event->type == LW_EVENT_HANDED_ON && event->id &&
        (int64_t)(event->id - json->origin) >= 0) {
        out = put_micros(LITERAL(out, ",\"args\":{\"arrival_us\":"), ns_at(json, event->arrived));
        out = put_micros(LITERAL(out, ",\"source_arrival_us\":"), ns_at(json, event->id));
        out = put_micros(LITERAL(out, ",\"source_ts\":"), ns_at(json, event->ended));
        out = LITERAL(out, "}");
    }
    json->output.end = LITERAL(out, "},\n");
}

void lw_json_event(const struct lw_record *record, struct lw_trace_thread *thread, void *arg)
{
    const struct lw_event *event = record->event;
    struct lw_json *json = arg;
    if ((int64_t)(event->arrived - json->origin) < 0)
        return;
    if (!thread->is_named) {
        char *out = open_event(json, "\"M\",\"name\":\"thread_name\"", thread->id, 0);
        close_with_args(json, put_text(LITERAL(out, ",\"args\":{\"name\":"), thread->name.text));
        thread->is_named = true;
    }
    if (event->type == LW_EVENT_HANDED_ON) {
        write_arrow_end(json, "\"s\"", event, thread->id);
        return;
    }
    write_task(json, record, thread->id);
    if (event->type == LW_EVENT_RAN && event->flags & LW_EVENT_WAS_HANDED_ON)
        write_arrow_end(json, "\"f\",\"bp\":\"e\"", event, thread->id);
}

void lw_json_running(struct lw_json *json, const lw_lane *lane, const struct lw_running *running)
{
    char *out = open_event(json, "\"B\",\"cat\":\"running\"", running->tid,
                           ns_from(running->age_ns, ns_at(json, lw_ticks())));
    close_with_args(json, put_task(json, out, lane, running->function,
                                   running->has_context ? &running->label : NULL, running->id));
}

/* The process and its lanes */

void lw_json_lost(struct lw_json *json, uint64_t events)
{
    char *out = open_process_event(json, "\"i\",\"cat\":\"lost\",\"name\":\"lost\",\"s\":\"p\"");
    close_with_args(json, put_number(LITERAL(out, ",\"args\":{\"events\":"), events));
    add_to(&json->lost, events);
}

void lw_json_settings(struct lw_json *json, const struct lw_lane_settings *settings)
{
    char *out =
        open_process_event(json, "\"i\",\"cat\":\"settings\",\"name\":\"settings\",\"s\":\"p\"");
    out = put_text(LITERAL(out, ",\"args\":{\"lane\":"), settings->name);
    out = put_number(LITERAL(out, ",\"queue-capacity\":"), settings->capacity);
    out = put_text(LITERAL(out, ",\"backpressure\":"), lw_policy_name(settings->policy));
    out = LITERAL(out, ",\"block-ms\":");
    out = settings->block_ns == LW_FOREVER ? put_text(out, "forever")
                                           : put_number(out, settings->block_ns / LW_MS(1));
    out = put_number(LITERAL(out, ",\"max-wait-ms\":"), settings->max_wait_ns / LW_MS(1));
    out = put_text(LITERAL(out, ",\"queue\":"), settings->queue->name);
    if (settings->relaxed_order)
        out = LITERAL(out, ",\"queue-order\":\"relaxed\"");
    if (settings->pool) {
        out = put_number(LITERAL(out, ",\"threads\":"), settings->threads);
        out = put_text(LITERAL(out, ",\"pool\":"), settings->pool->name);
        out = LITERAL(out, ",\"spin-micros\":");
        out = settings->spin_is_auto ? put_text(out, "auto")
                                     : put_number(out, settings->spin_ns / LW_US(1));
    }
    close_with_args(json, out);
}

void lw_json_depth(struct lw_json *json, const lw_lane *lane, uint64_t depth)
{
    /* A viewer joins the name to the arg's, as in "io depth". */
    char *out =
        put_text(LITERAL(open_process_event(json, "\"C\""), ",\"name\":"), lw_lane_name(lane));
    close_with_args(json, put_number(LITERAL(out, ",\"args\":{\"depth\":"), depth));
}
