/* A load from start to end: checks the plan, starts the producers and waits for the tasks. */
#include "base/report.h"
#include "base/thread.h"
#include "load/state.h"

#include <laneway/clock.h>
#include <laneway/memory.h>
#include <laneway/park.h>
#include <laneway/topology.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_WORK (UINT64_C(1) << 40)
#define MOST_TASKS 0x1p62
#define MOST_TICKS 0x1p62
#define LEAST_RATE 0.01

/* An open loop's first post is not due until the producers have had time to wake. */
#define WAKING_NS LW_MS(2)

static const char *fault_in(const lw_load_plan *plan)
{
    if (!plan->tasks && !plan->duration_ns && !plan->script)
        return "it needs a number of tasks or a duration";
    if (plan->producers > LW_LOAD_MOST_PRODUCERS)
        return "it has more than 1024 producers";
    if (plan->batch > LW_LOAD_LARGEST_BATCH)
        return "its batch is larger than 4096";
    if (plan->rate != 0 && !(plan->rate >= LEAST_RATE && isfinite(plan->rate)))
        return "its rate must be 0, or at least 0.01";
    if ((unsigned)plan->arrivals > LW_ARRIVE_BURSTS || (unsigned)plan->work > LW_WORK_TAIL)
        return "its arrivals or its work are unknown";
    if (plan->work_size > LARGEST_WORK || plan->run_up_ns > LARGEST_WORK)
        return "its work or its run-up is larger than 2^40";
    return NULL;
}

/* An open loop's duration becomes a count: a target that holds it up must not shorten it. */
static lw_load_plan completed_plan(lw_load_plan plan)
{
    if (plan.rate > 0 && plan.duration_ns && !plan.script) {
        double due = fmin(ceil(plan.rate * (double)plan.duration_ns / 1e9), MOST_TASKS);
        plan.tasks = plan.tasks && (double)plan.tasks < due ? plan.tasks : (uint64_t)due;
        plan.duration_ns = 0;
    }
    plan.tasks = plan.tasks ? plan.tasks : UINT64_MAX;
    plan.producers = plan.producers ? plan.producers : 1;
    plan.producers = plan.producers < plan.tasks ? plan.producers : (unsigned)plan.tasks;
    plan.batch = plan.batch ? plan.batch : 1;
    plan.burst = plan.burst ? plan.burst : 1;
    plan.work_size = plan.work == LW_WORK_EMPTY ? 0 : plan.work_size;
    return plan;
}

static struct lw_load_state *new_load(lw_load_plan plan, const lw_load_target *target)
{
    struct lw_load_state *load =
        lw_lines_alloc(sizeof *load + plan.producers * sizeof *load->producers);
    if (!load || !lw_workload_open(&load->work, plan.work, plan.work_size)) {
        free(load);
        return NULL;
    }
    load->plan = plan;
    load->target = *target;
    load->ticks_per_ns = 1 / lw_ns_per_tick();
    double deadline_ticks = (double)plan.deadline_ns * load->ticks_per_ns;
    load->deadline_ticks =
        plan.deadline_ns && deadline_ticks < MOST_TICKS ? (uint64_t)deadline_ticks : UINT64_MAX;
    load->crowded = plan.producers >= lw_usable_cpus();
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        load->mix_total += plan.mix[level];
    for (unsigned i = 0; i < plan.producers; i++) {
        load->producers[i].load = load;
        load->producers[i].index = i;
        load->producers[i].quota = plan.tasks / plan.producers + (i < plan.tasks % plan.producers);
    }
    return load;
}

static void free_load(struct lw_load_state *load)
{
    for (unsigned i = 0; i < load->plan.producers; i++)
        lw_cues_free(&load->producers[i].cues);
    lw_workload_close(&load->work);
    free(load);
}

static void enter_phase(struct lw_load_state *load, enum lw_load_phase phase)
{
    /* Release: pairs with the acquire in lw_load_produce(). */
    lw_store(&load->phase, phase, LW_RELEASE);
    lw_unpark(&load->phase, LW_UNPARK_ALL);
}

static void join_producers(struct lw_load_state *load, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        (void)pthread_join(load->producers[i].thread, NULL);
}

static lw_status start_producers(struct lw_load_state *load, lw_error *error)
{
    for (unsigned i = 0; i < load->plan.producers; i++) {
        struct lw_producer *producer = &load->producers[i];
        char name[32];
        (void)snprintf(name, sizeof name, "lw-load-%u", i);
        lw_status status = lw_thread_spawn(
            &producer->thread, &(struct lw_thread_plan){.name = name, .runs_user_code = true},
            lw_load_produce, producer, error);
        if (status != LW_OK) {
            enter_phase(load, LW_LOAD_STOPPING);
            join_producers(load, i);
            return status;
        }
    }
    double ticks = (double)load->plan.duration_ns * load->ticks_per_ns;
    uint64_t least_run_up = load->plan.rate > 0 || load->plan.script ? WAKING_NS : 0;
    load->origin =
        lw_ticks() +
        (uint64_t)(fmax((double)load->plan.run_up_ns, (double)least_run_up) * load->ticks_per_ns);
    load->last_post_at =
        ticks > 0 && ticks < MOST_TICKS ? load->origin + (uint64_t)ticks : UINT64_MAX;
    enter_phase(load, LW_LOAD_RUNNING);
    return LW_OK;
}

static uint64_t count_accepted(const struct lw_load_state *load)
{
    uint64_t accepted = 0;
    for (unsigned i = 0; i < load->plan.producers; i++)
        accepted += lw_load(&load->producers[i].accepted, LW_RELAXED);
    /* Acquire: pairs with the release in lw_load_tally(). */
    for (struct lw_tally *tally = lw_load(&load->tallies, LW_ACQUIRE); tally; tally = tally->next)
        accepted += lw_load(&tally->followers, LW_RELAXED);
    return accepted;
}

static uint64_t count_ended(const struct lw_load_state *load)
{
    /* Acquire: pairs with the releases in task.c, so an ended task has finished with the load. */
    uint64_t ended = lw_load(&load->untallied, LW_ACQUIRE);
    for (struct lw_tally *tally = lw_load(&load->tallies, LW_ACQUIRE); tally; tally = tally->next)
        ended += lw_load(load->target.may_discard ? &tally->released : &tally->ran, LW_ACQUIRE);
    return ended;
}

/* In this order, since a task makes its followers before it ends. */
static bool have_all_ended(const struct lw_load_state *load)
{
    uint64_t ended = count_ended(load);
    return ended >= count_accepted(load);
}

struct watch {
    uint64_t ended, moved_at;
};

static bool is_stuck(const struct lw_load_state *load, struct watch *watch)
{
    uint64_t ended = count_ended(load);
    if (ended != watch->ended || ended >= count_accepted(load))
        *watch = (struct watch){ended, lw_now()};
    return load->plan.patience_ns && lw_now() - watch->moved_at > load->plan.patience_ns;
}

/* The tasks note their own times, so this can look seldom and stay out of their way. */
static bool wait_for_tasks(struct lw_load_state *load)
{
    struct watch watch = {0, lw_now()};
    uint32_t done;
    while ((done = lw_load(&load->producers_done, LW_RELAXED)) < load->plan.producers) {
        lw_park(&load->producers_done, done, lw_deadline(LW_MS(250)));
        if (is_stuck(load, &watch)) {
            enter_phase(load, LW_LOAD_STOPPING);
            for (unsigned i = 0; i < load->plan.producers; i++)
                (void)pthread_detach(load->producers[i].thread);
            return false;
        }
    }
    join_producers(load, load->plan.producers);
    for (uint64_t nap = LW_US(100); !have_all_ended(load);) {
        if (is_stuck(load, &watch))
            return false;
        lw_park(&load->producers_done, done, lw_deadline(nap));
        nap += nap < LW_MS(4) ? nap : 0;
    }
    return true;
}

static lw_status first_failure(const struct lw_load_state *load, lw_error *error)
{
    for (unsigned i = 0; i < load->plan.producers; i++) {
        lw_status status = load->producers[i].failure;
        if (status != LW_OK)
            return lw_error_set(error, status, "%s failed: %s", load->producers[i].failed_at,
                                lw_status_text(status));
    }
    return LW_OK;
}

lw_status lw_load_run(const lw_load_plan *plan, const lw_load_target *target,
                      lw_load_result *result, lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    if (!plan || !target || !target->post || !result)
        return lw_error_set(error, LW_INVALID, "a load needs a plan, a target and a result");
    if (fault_in(plan))
        return lw_error_set(error, LW_INVALID, "cannot run this load: %s", fault_in(plan));
    struct lw_load_state *load = new_load(completed_plan(*plan), target);
    if (!load)
        return lw_error_set(error, LW_NO_MEMORY, "no memory for the load");
    if (!lw_load_publish(load)) {
        free_load(load);
        return lw_error_set(error, LW_REJECTED, "%d loads are running already", LW_TICKET_SLOTS);
    }

    lw_status status = start_producers(load, error);
    if (status == LW_OK && !wait_for_tasks(load))
        return lw_error_set(error, LW_TIMED_OUT,
                            "tasks were lost, or the workers hang: only %" PRIu64 " of the %" PRIu64
                            " accepted have ended, and none for %" PRIu64 " ms",
                            count_ended(load), count_accepted(load), plan->patience_ns / LW_MS(1));
    if (status == LW_OK) {
        status = lw_load_sum_up(load, result, error);
        if (status == LW_INVALID)
            return status;
    }
    if (status == LW_OK)
        status = first_failure(load, error);
    lw_load_withdraw(load);
    free_load(load);
    return status;
}
