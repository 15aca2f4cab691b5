/* A producer that follows a script.
 *
 * A script usually stands for a program whose tasks had the CPUs to themselves, so this producer
 * sleeps where another would spin, and now and then wakes late. That is no fault of the target, and
 * a task's wait counts from when it was due or the producer woke, whichever is later. A target that
 * holds the producer up gets no such allowance. */
#include "load/state.h"

#include <laneway/clock.h>
#include <laneway/park.h>

#include <sched.h>

/* A sleep costs several microseconds of CPU itself, so a shorter gap than this is spun. */
#define SHORTEST_SLEEP_NS 20000.0
#define LONGEST_NS (UINT64_C(1) << 60)

enum { STEPS_AT_ONCE = 128 };

struct reader {
    struct lw_producer *producer;
    struct lw_tally *tally;
    uint64_t woke; /* in ticks */
    uint64_t next; /* the number of this producer's next step */
    uint64_t first, count;
    lw_load_step steps[STEPS_AT_ONCE];
};

bool lw_load_step_is_valid(const lw_load_step *step)
{
    return step->priority >= LW_IDLE && step->priority <= LW_CRITICAL &&
           (step->cpu_ns | step->run_ns) < LONGEST_NS;
}

/* NULL at the end. */
static const lw_load_step *next_step(struct reader *reader)
{
    const lw_load_plan *plan = &reader->producer->load->plan;
    if (reader->next >= plan->tasks)
        return NULL;
    if (reader->next - reader->first >= reader->count) {
        reader->first = reader->next;
        reader->count = plan->script(plan->script_arg, reader->first, reader->steps, STEPS_AT_ONCE);
        if (!reader->count)
            return NULL;
    }
    const lw_load_step *step = &reader->steps[reader->next - reader->first];
    if (!lw_load_step_is_valid(step) || step->due_ns >= LONGEST_NS) {
        lw_load_fail(reader->producer, LW_INVALID, "a step of the script");
        return NULL;
    }
    return !plan->duration_ns || step->due_ns < plan->duration_ns ? step : NULL;
}

static uint64_t due_tick(const struct lw_load_state *load, const lw_load_step *step)
{
    return load->origin + (uint64_t)((double)step->due_ns * load->ticks_per_ns);
}

static void wait_until(struct reader *reader, uint64_t due)
{
    struct lw_load_state *load = reader->producer->load;
    for (uint64_t now = lw_ticks(); now < due && !lw_load_must_stop(load);) {
        double left_ns = (double)(due - now) / load->ticks_per_ns;
        if (left_ns > SHORTEST_SLEEP_NS)
            lw_sleep_about((uint64_t)left_ns, &reader->tally->sleeper, &load->phase,
                           LW_LOAD_RUNNING);
        else if (load->crowded)
            (void)sched_yield();
        else
            lw_pause();
        reader->woke = now = lw_ticks();
    }
}

uint64_t lw_load_cue_up(struct lw_producer *producer, const lw_load_step *step, uint64_t stamp)
{
    struct lw_cue *cue = lw_cue_take(&producer->cues);
    if (!cue)
        return 0;
    *cue = (struct lw_cue){stamp, step->cpu_ns, step->run_ns, step->tag, .number = cue->number};
    return producer->signature | (uint64_t)(step->priority - LW_IDLE + 1) << LW_TICKET_LEVEL_SHIFT |
           (uint64_t)LW_TICKET_SCRIPTED << LW_TICKET_EXPONENT_SHIFT | cue->number;
}

/* 0 without memory. */
static uint64_t ticket_for(struct reader *reader, const lw_load_step *step)
{
    struct lw_producer *self = reader->producer;
    uint64_t due = due_tick(self->load, step);
    uint64_t stamp = due > reader->woke ? due : reader->woke;
    uint64_t ticket = lw_load_cue_up(self, step, stamp);
    if (!ticket) {
        lw_load_fail(self, LW_NO_MEMORY, "a producer");
        return 0;
    }
    lw_histogram_record(&reader->tally->lag, stamp - due, 1);
    reader->next += self->load->plan.producers;
    self->offered++;
    self->offered_at[step->priority - LW_IDLE]++;
    return ticket;
}

/* One at a time unless the target takes batches, so that those refused are always the last. */
static bool offer_what_is_due(struct reader *reader, const lw_load_step *step)
{
    struct lw_producer *self = reader->producer;
    size_t batch = self->load->target.post_batch ? self->load->plan.batch : 1;
    lw_priority priority = step->priority;
    uint64_t tag = step->tag;
    void *tickets[LW_LOAD_LARGEST_BATCH];
    size_t count = 0;
    uint64_t sum = 0;
    do {
        uint64_t ticket = ticket_for(reader, step);
        if (!ticket)
            return false;
        tickets[count++] = (void *)(uintptr_t)ticket;
        sum += ticket;
    } while (count < batch && (step = next_step(reader)) && step->priority == priority &&
             step->tag == tag && due_tick(self->load, step) <= lw_ticks());

    uint64_t before = lw_load(&self->accepted, LW_RELAXED);
    bool going = lw_load_offer(self, (unsigned)(priority - LW_IDLE), tickets, count, sum);
    for (size_t i = lw_load(&self->accepted, LW_RELAXED) - before; i < count; i++)
        lw_cue_return(&self->cues,
                      lw_cue_at(&self->cues, (uintptr_t)tickets[i] & LW_TICKET_SERIAL_MASK));
    return going;
}

void lw_load_follow_script(struct lw_producer *self, struct lw_tally *tally)
{
    struct reader reader = {.producer = self, .tally = tally, .next = self->index};
    self->began = self->load->origin;
    wait_until(&reader, self->began);
    for (const lw_load_step *step; (step = next_step(&reader));) {
        wait_until(&reader, due_tick(self->load, step));
        if (lw_load_must_stop(self->load) || !offer_what_is_due(&reader, step))
            break;
    }
}
