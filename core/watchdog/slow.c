/* A task's time is counted as a stall's is, in punctual sweeps, so no report is early. */
#include "watchdog/slow.h"

#include "lane/profile.h"
#include "runtime/runtime.h"
#include "watchdog/stack.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_REPORTS_A_SECOND = 10,
    /* Unless so many others end meanwhile, long tasks are just what the lane is for. */
    LEAST_PASSERS = 10
};

struct lw_hold {
    struct lw_running running;
    uint64_t ns;
    bool was_running, is_running, is_reported;
};

struct look {
    struct lw_holds *holds;
    uint64_t passed_ns;
};

static void note_running(unsigned index, const struct lw_running *running, void *arg)
{
    const struct look *look = arg;
    struct lw_holds *holds = look->holds;
    if (index >= holds->room) {
        struct lw_hold *grown = realloc(holds->workers, (index + 1) * sizeof *grown);
        if (!grown)
            return; /* the next sweep tries again */
        memset(grown + holds->room, 0, (index + 1 - holds->room) * sizeof *grown);
        holds->workers = grown;
        holds->room = index + 1;
    }
    struct lw_hold *hold = &holds->workers[index];
    if (hold->was_running && hold->running.number == running->number)
        hold->ns += look->passed_ns;
    else
        *hold = (struct lw_hold){.ns = running->age_ns < look->passed_ns ? running->age_ns
                                                                         : look->passed_ns};
    hold->running = *running;
    hold->is_running = true;
}

static bool is_in_child(const struct lw_slow_sweep *sweep)
{
    return lw_domain_is_forked(lw_domain_of(sweep->runtime));
}

static void describe(struct lw_slow_sweep *sweep, const struct lw_hold *hold, FILE *out)
{
    const struct lw_running *running = &hold->running;
    (void)fprintf(out, "%s for %s%" PRIu64 " ms", lw_names_get(&sweep->names, running->function),
                  running->is_age_exact ? "" : "at least ", running->age_ns / LW_MS(1));
    if (running->has_context) {
        char label[LW_ESCAPED_SIZE(LW_LABEL_SHOWN_BYTES)];
        lw_text_escape(label, running->label.text);
        (void)fprintf(out, ", in context \"%s\" (id %" PRIu64 ")", label, running->id);
    }
    if (sweep->withheld)
        (void)fprintf(out, "; %" PRIu64 " more went unreported before it", sweep->withheld);
    sweep->withheld = 0;
    if (sweep->dumps_threads)
        lw_symbols_print_stack(sweep->names.symbols, running->tid, out);
}

static void report_task(struct lw_slow_sweep *sweep, lw_lane *lane, unsigned index,
                        const struct lw_hold *hold)
{
    if (lw_now() >= sweep->second_ends) {
        sweep->second_ends = lw_deadline(LW_SECONDS(1));
        sweep->reports = 0;
    }
    char *text = NULL;
    size_t length = 0;
    bool is_allowed = sweep->reports++ < MOST_REPORTS_A_SECOND && !is_in_child(sweep);
    FILE *out = is_allowed ? open_memstream(&text, &length) : NULL;
    if (out)
        describe(sweep, hold, out);
    if (out && fclose(out) == 0 && text)
        lw_log(LW_LOG_WARNING, "lane \"%s\": a slow task: thread %u (tid %d) has been running %s",
               lw_lane_name(lane), index, (int)hold->running.tid, text);
    else
        sweep->withheld++;
    free(text);
}

static bool is_held_for(const struct lw_hold *hold, uint64_t ns)
{
    return hold->is_running && hold->ns >= ns;
}

static unsigned count_held_for(const struct lw_holds *holds, uint64_t ns)
{
    unsigned count = 0;
    for (unsigned i = 0; i < holds->room; i++)
        count += is_held_for(&holds->workers[i], ns);
    return count;
}

/* Nothing tells a hung task from one that is meant to stay, so this is only a warning until work
 * waits because of them. */
static void examine_crew(struct lw_holds *holds, lw_lane *lane, struct lw_lane_pulse pulse,
                         struct lw_slow_sweep *sweep)
{
    unsigned width = lw_lane_width(lane);
    unsigned held = count_held_for(holds, sweep->stall_ns);
    if (2 * held <= width) {
        holds->has_warned = holds->has_alarmed = false;
        holds->sweeps_with_queue = 0;
    }
    if (!holds->settled_before || 2 * count_held_for(holds, sweep->stall_ns / 4) <= width)
        holds->settled_before = pulse.settled + 1;
    if (2 * held <= width || held >= width ||
        pulse.settled + 1 - holds->settled_before < LEAST_PASSERS)
        return;

    holds->sweeps_with_queue = pulse.queued ? holds->sweeps_with_queue + 1 : 0;
    bool alarms = holds->sweeps_with_queue > 1 && !holds->has_alarmed;
    if (holds->has_warned && !alarms)
        return;
    lw_log(alarms ? LW_LOG_ERROR : LW_LOG_WARNING,
           "lane \"%s\" is short of workers: %u of %u have been in one task each for %" PRIu64
           " s or more, and %" PRIu64 " are queued",
           lw_lane_name(lane), held, width, sweep->stall_ns / LW_SECONDS(1), pulse.queued);
    for (unsigned i = 0; i < holds->room && !holds->has_warned; i++)
        if (is_held_for(&holds->workers[i], sweep->stall_ns) && !holds->workers[i].is_reported)
            report_task(sweep, lane, i, &holds->workers[i]);
    holds->has_warned = true;
    holds->has_alarmed |= alarms;
    if (alarms)
        lw_runtime_count_alarm(sweep->runtime);
}

void lw_holds_examine(struct lw_holds *holds, lw_lane *lane, struct lw_lane_pulse pulse,
                      struct lw_slow_sweep *sweep)
{
    for (unsigned i = 0; i < holds->room; i++) {
        holds->workers[i].was_running = holds->workers[i].is_running;
        holds->workers[i].is_running = false;
    }
    lw_lane_each_running(lane, note_running, &(struct look){holds, sweep->passed_ns});
    for (unsigned i = 0; i < holds->room && sweep->slow_ns; i++) {
        struct lw_hold *hold = &holds->workers[i];
        if (!is_held_for(hold, sweep->slow_ns) || hold->is_reported)
            continue;
        hold->is_reported = true;
        report_task(sweep, lane, i, hold);
        lw_runtime_count_alarm(sweep->runtime);
    }
    if (!is_in_child(sweep))
        examine_crew(holds, lane, pulse, sweep);
}

void lw_holds_free(struct lw_holds *holds)
{
    free(holds->workers);
}
