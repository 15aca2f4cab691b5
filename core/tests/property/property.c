/* Random sequences of calls, made on a runtime and on the model, which must agree after each.
 * A failure prints its seed: LANEWAY_SEED=n runs that one alone, and prints each step. */
#include "model.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

#define BUDGET LW_SECONDS(60)
#define UNIT (2 * BUDGET)
/* So long that the time which tasks spend makes no timer due, yet short enough that a long run
 * does not wrap the clock. */
enum { TIMER_SPACING = 300 };

/* The real side of a job. */
struct twin {
    struct probe probe; /* first, so that probe_free frees this */
    struct gate gate;
    struct job *job;
    lw_later *later;
    uint64_t due;
};

static struct world {
    uint64_t random;
    bool verbose;
    pthread_t driver;
    struct model model;
    struct twin twins[MOST_JOBS];
    lw_runtime *runtime;
    lw_lane *lanes[LANES];
    uint64_t latest_due, now;
} world;

static struct twin *twin_of(const struct job *job)
{
    return &world.twins[job - world.model.jobs];
}

static uint32_t roll(uint32_t sides)
{
    return random_below(&world.random, sides);
}

static void trace(const char *what, const struct job *job)
{
    if (world.verbose && job)
        print_message("%s job %td: lane %d, priority %d\n", what, job - world.model.jobs, job->lane,
                      job->priority);
    else if (world.verbose)
        print_message("%s\n", what);
}

static void catch_up_with_model(void)
{
    advance_clock((world.model.now - world.now) * UNIT);
    world.now = world.model.now;
}

static void run_post(void *arg)
{
    struct twin *twin = arg;
    if (!pthread_equal(pthread_self(), world.driver))
        gate_pass(&twin->gate);
    else if (twin->job->lane == MAIN)
        catch_up_with_model(); /* which also ends the tick */
    probe_run(twin);
}

static lw_result run_task(void *arg)
{
    run_post(arg);
    return ((struct twin *)arg)->job->fails ? lw_fail(USER_ERROR, NULL) : give(NULL);
}

static lw_result run_stage(void *value, void *arg)
{
    (void)value;
    return run_task(arg);
}

static void run_callback(lw_result result, void *arg)
{
    ((struct twin *)arg)->probe.error = result.error;
    run_post(arg);
}

/* Comparing */

static bool differ(bool report, const char *what, size_t index, uint64_t real, uint64_t modelled)
{
    if (real != modelled && report)
        print_error("%s %zu: %lld, but the model has %lld\n", what, index, (long long)real,
                    (long long)modelled);
    return real != modelled;
}

static bool lane_differs(int index, bool report)
{
    const struct model *model = &world.model;
    const struct model_lane *lane = &model->lanes[index];
    lw_lane_metrics real = metrics_of(world.lanes[index]);
    size_t at = (size_t)index;
#define COUNTER_DIFFERS(name) differ(report, #name " on lane", at, real.name, lane->counts.name)
    return COUNTER_DIFFERS(completed) || COUNTER_DIFFERS(failed) || COUNTER_DIFFERS(cancelled) ||
           COUNTER_DIFFERS(rejected) || COUNTER_DIFFERS(dropped) || COUNTER_DIFFERS(caller_ran) ||
           differ(report, "depth of lane", at, real.depth, model_depth(model, index)) ||
           differ(report, "waiting on lane", at, real.waiting,
                  model_count(model, index, WAITING) + model_count(model, index, DISPLACED) +
                      model_count(model, index, ASIDE)) ||
           differ(report, "busy on lane", at, real.busy, lane->running != NULL);
}

/* Its argument is kept until everything upstream has stopped. */
static bool follows_running_work(const struct job *job)
{
    while (job && job->place != RUNNING)
        job = job->source;
    return job != NULL;
}

static bool job_differs(size_t index, bool report)
{
    const struct job *job = &world.model.jobs[index];
    struct twin *twin = &world.twins[index];
    lw_result result = {0};
    uint32_t frees = count_of(&twin->probe.frees);
    bool may_be_freed = job->place == GONE || (job->settled && job->place != RUNNING);
    bool must_be_freed = job->place == GONE && !follows_running_work(job);
    return differ(report, "runs of job", index, count_of(&twin->probe.runs), job->ran) ||
           (job->place == RUNNING &&
            differ(report, "starts of job", index, count_of(&twin->gate.arrived), 1)) ||
           (may_be_freed == must_be_freed &&
            differ(report, "frees of job", index, frees, must_be_freed)) ||
           (twin->later && (differ(report, "settling of job", index, lw_poll(twin->later, &result),
                                   job->settled) ||
                            differ(report, "error of job", index, (uint64_t)result.error,
                                   (uint64_t)job->error))) ||
           (job->kind == CALLBACK && job->ran &&
            differ(report, "error given to job", index, (uint64_t)twin->probe.error,
                   (uint64_t)job->source->error));
}

static bool anything_differs(bool report)
{
    for (size_t i = 0; i < world.model.job_count; i++)
        if (job_differs(i, report))
            return true;
    for (int lane = 0; lane < LANES; lane++)
        if (lane_differs(lane, report))
            return true;
    return false;
}

/* The workers need a moment to come to rest. */
static void compare(void)
{
    model_come_to_rest(&world.model);
    for (unsigned naps = 0; anything_differs(naps == 10000);) {
        assert_true(naps < 10000);
        nap_or_fail(&naps, "agreement", __FILE__, __LINE__);
    }
}

/* Steps */

static struct job *new_job(enum kind kind)
{
    struct job *job = &world.model.jobs[world.model.job_count++];
    *job = (struct job){.kind = kind, .lane = (int)roll(LANES)};
    job->origin = job->lane;
    job->priority = (lw_priority)(LW_IDLE + (int)roll(LW_PRIORITY_COUNT));
    job->fails = kind != POST && kind != CALLBACK && roll(8) == 0;
    twin_of(job)->job = job;
    return job;
}

static void post(void)
{
    struct job *job = new_job(POST);
    trace("post", job);
    lw_status status =
        lw_post(world.lanes[job->lane], job->priority, run_post, twin_of(job), probe_free);
    assert_status(status, model_offer(&world.model, job));
    if (status != LW_OK)
        probe_free(twin_of(job));
}

static void submit(void)
{
    struct job *job = new_job(TASK);
    trace("submit", job);
    twin_of(job)->later =
        lw_submit(world.lanes[job->lane], job->priority, run_task, twin_of(job), probe_free);
    model_offer(&world.model, job);
}

static struct job *recent_later(void)
{
    size_t back = 1 + roll(10);
    struct job *job =
        back <= world.model.job_count ? &world.model.jobs[world.model.job_count - back] : NULL;
    return job && twin_of(job)->later ? job : NULL;
}

static void chain(void)
{
    struct job *source = recent_later();
    if (!source || source->follower)
        return;
    struct job *job = new_job(roll(3) ? STAGE : CALLBACK);
    struct twin *twin = twin_of(job);
    lw_later *later = twin_of(source)->later;
    trace("follow", source);
    model_attach(&world.model, source, job);
    trace(job->kind == STAGE ? "  with stage" : "  with callback", job);
    if (job->kind == STAGE)
        twin->later = lw_map(lw_ref(later), world.lanes[job->lane], run_stage, twin, probe_free);
    else
        lw_on_done(later, world.lanes[job->lane], run_callback, twin, probe_free);
}

static void cancel(void)
{
    struct job *job = recent_later();
    if (!job)
        return;
    trace("cancel", job);
    assert_int_equal(lw_cancel(twin_of(job)->later), model_cancel(&world.model, job));
}

static void set_timer(void)
{
    struct job *job = new_job(TIMER);
    struct twin *twin = twin_of(job);
    trace("set timer", job);
    twin->due = world.latest_due =
        (world.latest_due > world.now ? world.latest_due : world.now) + TIMER_SPACING;
    twin->later = lw_after(world.lanes[job->lane], job->priority, (twin->due - world.now) * UNIT,
                           run_task, twin, probe_free);
}

static bool fire_next_timer(void)
{
    for (size_t i = 0; i < world.model.job_count; i++) {
        struct job *job = &world.model.jobs[i];
        if (job->kind == TIMER && job->place == NOWHERE_YET) {
            trace("fire", job);
            model_pass_time(&world.model, twin_of(job)->due - world.now + 1);
            catch_up_with_model();
            flush_timers(lw_lane_get(world.runtime, "spare"));
            model_enter(&world.model, job);
            return true;
        }
    }
    return false;
}

static void fire_timer(void)
{
    fire_next_timer();
}

static void end_task(void)
{
    int lane = (int)roll(WORKER_LANES);
    struct job *job = world.model.lanes[lane].running;
    if (!job)
        return;
    trace("end", job);
    model_step(&world.model, lane);
    catch_up_with_model();
    gate_open(&twin_of(job)->gate);
}

static void tick(void)
{
    trace("tick", NULL);
    world.model.on_main_thread = true;
    model_step(&world.model, MAIN);
    assert_ok(lw_tick(world.runtime));
}

static void unbind(void)
{
    trace("unbind", NULL);
    if (world.model.on_main_thread)
        assert_ok(lw_main_unbind(world.runtime));
    world.model.on_main_thread = false;
}

static lw_config *random_config(void)
{
    char text[LANES][96];
    for (int i = 0; i < LANES; i++) {
        struct model_lane *lane = &world.model.lanes[i];
        lane->capacity = 1 + roll(roll(2) ? 3 : 9);
        lane->policy = roll(4) ? (lw_policy)roll(LW_BLOCK + 1) : LW_DROP_LOWEST;
        if (i == MAIN && lane->policy == LW_CALLER_RUNS)
            lane->policy = LW_REJECT;
        (void)snprintf(text[i], sizeof text[i],
                       "queue-capacity: %zu, backpressure: %s, block-ms: 0", lane->capacity,
                       lw_policy_name(lane->policy));
        trace(text[i], NULL);
    }
    return make_config("lanes: {work: {threads: 1, %s}, other: {threads: 1, %s},"
                       " spare: {threads: 1, queue-capacity: 1}}\n"
                       "main: {budget-micros: %llu, %s}",
                       text[0], text[1], (unsigned long long)(BUDGET / 1000), text[MAIN]);
}

static void reload(void)
{
    if (roll(4) == 0)
        use_pair(roll((uint32_t)pair_count()));
    reload_runtime(world.runtime, random_config());
}

static void *call_shutdown(void *arg)
{
    (void)arg;
    return as_pointer((uintptr_t)lw_shutdown(world.runtime));
}

/* With no new work nothing can be evicted, so every order of draining has the same outcome. */
static void shut_down(void)
{
    struct model *model = &world.model;
    while (fire_next_timer())
        compare();
    trace("shut down", NULL);
    bool serves_main = roll(3);
    if (serves_main)
        assert_ok(lw_main_bind(world.runtime));
    else
        unbind();
    for (size_t i = 0; i < model->job_count; i++)
        gate_open(&world.twins[i].gate);
    uintptr_t status = as_number(serves_main ? call_shutdown(NULL)
                                             : join_thread(start_thread(call_shutdown, NULL)));
    bool discards = false;
    for (size_t i = 0; i <= model->job_count; i++) {
        for (int lane = 0; lane < (serves_main ? LANES : WORKER_LANES); lane++)
            model_step(model, lane);
        discards |= !serves_main && model_discard_main(model);
        model_come_to_rest(model);
    }
    assert_status((int)status, discards ? LW_CANCELLED : LW_OK);
    assert_false(anything_differs(true));
    assert_status(lw_post(world.lanes[roll(LANES)], LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    close_runtime(world.runtime, LW_OK);
    for (size_t i = 0; i < model->job_count; i++)
        lw_unref(world.twins[i].later);
}

static void run_sequence(uint64_t seed, bool verbose)
{
    static void (*const steps[])(void) = {post,   post,   submit, submit,   submit,    submit,
                                          chain,  chain,  chain,  chain,    chain,     chain,
                                          cancel, cancel, cancel, tick,     set_timer, fire_timer,
                                          unbind, reload, tick,   end_task, end_task,  end_task};
    world = (struct world){.random = seed * UINT64_C(0x9E3779B97F4A7C15) | 1,
                           .verbose = verbose,
                           .driver = pthread_self()};
    capture_log();
    note_for_failure("LANEWAY_SEED=%llu", (unsigned long long)seed);
    use_pair(seed % pair_count());
    struct rig rig = open_rig_with(random_config());
    world.runtime = rig.runtime;
    world.lanes[0] = rig.lane;
    world.lanes[1] = rig.other;
    world.lanes[MAIN] = rig.main;
    for (uint32_t left = 20 + roll(200); left > 0; left--) {
        steps[roll(COUNT_OF(steps))]();
        compare();
    }
    shut_down();
}

TEST(random_sequences_of_calls_do_what_the_model_does_on_every_pair_of_backends)
{
    const char *chosen = getenv("LANEWAY_SEED");
    if (chosen) {
        run_sequence(strtoull(chosen, NULL, 10), true);
        return;
    }
    for (uint64_t seed = 0; seed < scaled(10, 400) * pair_count(); seed++)
        run_sequence(seed, false);
}
