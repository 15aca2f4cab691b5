/* Random sequences of calls, made on a runtime and on the model, which must agree after each.
 * A failure prints its seed: LANEWAY_SEED=n runs that one alone, and prints each step. */
#include "world.h"

#include <laneway/tickable.h>

#include <stdio.h>
#include <stdlib.h>

#define BUDGET LW_SECONDS(60)
#define UNIT (2 * BUDGET)
/* So long that the time which tasks spend makes no timer due, yet short enough that a long run
 * does not wrap the clock. */
enum { TIMER_SPACING = 300 };

struct world world;

struct twin *twin_of(const struct job *job)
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
        print_message("%s job %td: kind %d, lane %d%s, priority %d\n", what, job - world.model.jobs,
                      job->kind, job->lane, job->names_strand ? " by its strand" : "",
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
    assert_int_equal(count_of(&world.tickable.frees), 0);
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

static lw_lane *named_lane(const struct job *job)
{
    return (job->names_strand ? world.strands : world.lanes)[job->lane];
}

static lw_later *run_flat_map(void *value, void *arg)
{
    (void)value;
    run_post(arg);
    struct job *inner = ((struct twin *)arg)->job->inner;
    if (!inner || lw_cancelled())
        return lw_settled(give(NULL));
    lw_later *later =
        lw_submit(named_lane(inner), inner->priority, run_task, twin_of(inner), probe_free);
    twin_of(inner)->later = lw_ref(later);
    return later;
}

static void run_callback(lw_result result, void *arg)
{
    ((struct twin *)arg)->probe.error = result.error;
    run_post(arg);
}

/* Steps */

static struct job *new_job(enum kind kind)
{
    struct job *job = &world.model.jobs[world.model.job_count++];
    *job = (struct job){.kind = kind, .lane = (int)roll(LANES)};
    job->origin = job->lane;
    job->priority = (lw_priority)(LW_IDLE + (int)roll(LW_PRIORITY_COUNT));
    job->fails = kind != POST && kind < FLAT_MAP && roll(8) == 0;
    job->names_strand = (kind <= TASK || kind == STAGE || kind == CALLBACK) && roll(4) == 0;
    twin_of(job)->job = job;
    return job;
}

static void post(void)
{
    struct job *job = new_job(POST);
    trace("post", job);
    lw_status status = lw_post(named_lane(job), job->priority, run_post, twin_of(job), probe_free);
    assert_status(status, model_offer(&world.model, job));
    if (status != LW_OK)
        probe_free(twin_of(job));
}

static void *post_and_wait(void *arg)
{
    struct twin *twin = arg;
    lw_status status = lw_post(world.lanes[MAIN], twin->job->priority, run_post, twin, probe_free);
    if (status != LW_OK)
        probe_free(twin);
    count_up(&twin->has_posted);
    return as_pointer((uintptr_t)status);
}

static void start_producer(void)
{
    if (!world.has_producers)
        return;
    struct job *job = new_job(POST);
    job->lane = job->origin = MAIN;
    job->names_strand = false;
    job->has_own_thread = true;
    trace("produce", job);
    /* So that the lane never seems fast enough to be served in batches. */
    model_pass_time(&world.model, 1);
    catch_up_with_model();
    (void)model_offer(&world.model, job);
    twin_of(job)->producer = start_thread(post_and_wait, twin_of(job));
    /* A task counts in the depth before it is pushed, and has its priority only after that. */
    model_come_to_rest(&world.model);
    if (job->place != BLOCKED)
        EVENTUALLY(count_of(&twin_of(job)->has_posted));
}

static void submit(void)
{
    struct job *job = new_job(TASK);
    trace("submit", job);
    twin_of(job)->later =
        lw_submit(named_lane(job), job->priority, run_task, twin_of(job), probe_free);
    model_offer(&world.model, job);
}

static struct job *recent_later(void)
{
    size_t back = 1 + roll(10);
    struct job *job =
        back <= world.model.job_count ? &world.model.jobs[world.model.job_count - back] : NULL;
    return job && twin_of(job)->later ? job : NULL;
}

/* No rule says whether what follows a strand's task, or the strand's next, reaches a lane first. */
static bool may_be_followed(const struct job *job)
{
    return job && !job->follower && !job->names_strand;
}

static void chain(void)
{
    static const enum kind kinds[] = {STAGE, STAGE, STAGE, FLAT_MAP, CALLBACK, CALLBACK};
    struct job *source = recent_later();
    if (!may_be_followed(source))
        return;
    struct job *job = new_job(kinds[roll(COUNT_OF(kinds))]);
    struct twin *twin = twin_of(job);
    lw_later *later = twin_of(source)->later;
    job->inner = job->kind == FLAT_MAP ? new_job(INNER_TASK) : NULL;
    trace("follow", source);
    model_attach(&world.model, job, source, NULL);
    trace("  with", job);
    if (job->kind == STAGE)
        twin->later = lw_map(lw_ref(later), named_lane(job), run_stage, twin, probe_free);
    else if (job->kind == FLAT_MAP)
        twin->later = lw_flat_map(lw_ref(later), named_lane(job), run_flat_map, twin, probe_free);
    else
        lw_on_done(later, named_lane(job), run_callback, twin, probe_free);
}

/* Nor does one say which source's job a gather goes on with, if one of them has inner work. */
static bool may_be_gathered(const struct job *job)
{
    if (!may_be_followed(job))
        return false;
    while (job && job->kind != FLAT_MAP)
        job = job->sources[0];
    return !job;
}

static void gather(void)
{
    static lw_later *(*const gatherers[])(lw_later *const *, size_t) = {lw_all, lw_all_settled,
                                                                        lw_any};
    struct job *first = recent_later();
    struct job *second = recent_later();
    if (world.has_producers || first == second || !may_be_gathered(first) ||
        !may_be_gathered(second))
        return;
    struct job *job = new_job((enum kind)(ALL + roll(COUNT_OF(gatherers))));
    trace("gather", first);
    trace("  and", second);
    model_attach(&world.model, job, first, second);
    trace("  with", job);
    lw_later *sources[] = {lw_ref(twin_of(first)->later), lw_ref(twin_of(second)->later)};
    twin_of(job)->later = gatherers[job->kind - ALL](sources, COUNT_OF(sources));
}

/* Nor whether a blocked producer gets the room that a cancel frees, or the callback that it fires.
 */
static void cancel(void)
{
    struct job *job = recent_later();
    if (!job || world.has_producers)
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
    twin->later = lw_after(named_lane(job), job->priority, (twin->due - world.now) * UNIT, run_task,
                           twin, probe_free);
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
    world.ticks++;
}

static void unbind(void)
{
    trace("unbind", NULL);
    if (world.model.on_main_thread)
        assert_ok(lw_main_unbind(world.runtime));
    world.model.on_main_thread = false;
}

static void unbind_unless_posts_would_block(void)
{
    if (!world.has_producers)
        unbind();
}

static lw_config *random_config(void)
{
    char text[LANES][128];
    for (int i = 0; i < LANES; i++) {
        struct model_lane *lane = &world.model.lanes[i];
        lane->capacity = 1 + roll(roll(2) ? 3 : 9);
        lane->policy = roll(4) ? (lw_policy)roll(LW_BLOCK + 1) : LW_DROP_LOWEST;
        if (i == MAIN && lane->policy == LW_CALLER_RUNS)
            lane->policy = LW_REJECT;
        bool blocks = i == MAIN && world.has_producers;
        lane->policy = blocks ? LW_BLOCK : lane->policy;
        uint64_t max_wait = lane->max_wait ? lane->max_wait * UNIT - UNIT / 2 : 0;
        (void)snprintf(text[i], sizeof text[i],
                       "queue-capacity: %zu, backpressure: %s, block-ms: %s, max-wait-ms: %llu",
                       lane->capacity, lw_policy_name(lane->policy), blocks ? "forever" : "0",
                       (unsigned long long)(max_wait / LW_MS(1)));
        trace(text[i], NULL);
    }
    return make_config("lanes: {work: {threads: 1, %s}, other: {threads: 1, %s},"
                       " spare: {threads: 1, queue-capacity: 1}}\n"
                       "main: {budget-micros: %llu, %s}\n"
                       "shutdown: {drain-ms: %s}",
                       text[0], text[1], (unsigned long long)(BUDGET / 1000), text[MAIN],
                       world.cuts_drain_short ? "0" : "forever");
}

static void reload(void)
{
    if (roll(4) == 0)
        use_pair(roll((uint32_t)pair_count()));
    reload_runtime(world.runtime, random_config());
    /* A lane that has become DROP_LOWEST learns what a strand holds when that next changes. */
    for (int lane = 0; lane < LANES; lane++)
        assert_ok(lw_strand_set_capacity(world.strands[lane], 0));
}

/* Endings */

static void *call_shutdown(void *has_returned)
{
    lw_status status = lw_shutdown(world.runtime);
    count_up(has_returned);
    return as_pointer((uintptr_t)status);
}

static lw_status status_of_thread(pthread_t thread)
{
    return (lw_status)as_number(join_thread(thread));
}

static void open_gates(void)
{
    EACH_JOB (job, &world.model)
        gate_open(&twin_of(job)->gate);
}

static void *open_gates_once_closed(void *arg)
{
    EVENTUALLY(!metrics_of(world.lanes[MAIN]).blocked);
    open_gates();
    return arg;
}

static void join_producers(void)
{
    model_turn_producers_away(&world.model);
    EACH_JOB (job, &world.model)
        if (job->has_own_thread)
            assert_status(status_of_thread(twin_of(job)->producer),
                          job->error == LW_CLOSED ? LW_CLOSED : LW_OK);
}

/* With no new work nothing can be evicted, so every order of draining runs the same functions,
 * once it is known which source of each gather wins. */
static void finish_gathers(void)
{
    EACH_JOB (job, &world.model)
        while (job->kind >= ALL && !job->settled) {
            (roll(3) ? end_task : tick)();
            compare();
        }
}

static void drain(void)
{
    struct model *model = &world.model;
    finish_gathers();
    bool serves_main = roll(3);
    trace(serves_main ? "drain" : "drain without the main lane", NULL);
    if (serves_main)
        assert_ok(lw_main_bind(world.runtime));
    else
        unbind();
    counter has_returned = 0;
    pthread_t opener = start_thread(open_gates_once_closed, NULL);
    lw_status status = serves_main ? lw_shutdown(world.runtime)
                                   : status_of_thread(start_thread(call_shutdown, &has_returned));
    join_thread(opener);

    bool discards = false;
    join_producers();
    for (size_t i = 0; i <= model->job_count; i++) {
        for (int lane = 0; lane < (serves_main ? LANES : WORKER_LANES); lane++)
            model_step(model, lane);
        discards |= !serves_main && model_discard_main(model);
        model_come_to_rest(model);
    }
    assert_status(status, discards ? LW_CANCELLED : LW_OK);
    assert_false(anything_differs(true));
}

/* Of what has not started, only the callbacks on the workers' lanes run. */
static void let_the_drain_run_out(void)
{
    finish_gathers();
    trace("cut the drain short", NULL);
    unbind();
    counter has_returned = 0;
    pthread_t thread = start_thread(call_shutdown, &has_returned);
    EVENTUALLY((advance_clock(LW_MS(100)), count_of(&has_returned)));
    lw_status status = status_of_thread(thread);
    open_gates();
    while (status == LW_TIMED_OUT)
        status = status_of_thread(start_thread(call_shutdown, &has_returned));

    join_producers();
    EACH_JOB (job, &world.model) {
        struct twin *twin = twin_of(job);
        bool runs =
            job->ran || job->place == RUNNING || (job->kind == CALLBACK && job->lane != MAIN);
        bool was_made = job->kind < ALL && (job->kind != INNER_TASK || twin->later);
        assert_int_equal(count_of(&twin->probe.runs), runs);
        assert_int_equal(count_of(&twin->probe.frees), was_made);
        if (twin->later)
            assert_status(error_now(lw_ref(twin->later)), job->settled ? job->error : LW_CANCELLED);
        if (was_made && !job->settled && (twin->later || !runs))
            assert_status(status, LW_CANCELLED);
    }
}

static void shut_down(void)
{
    while (fire_next_timer())
        compare();
    (world.cuts_drain_short ? let_the_drain_run_out : drain)();
    assert_int_equal(count_of(&world.tickable.frees), 1);
    assert_status(lw_post(world.lanes[roll(LANES)], LW_NORMAL, do_nothing, NULL, NULL), LW_CLOSED);
    close_runtime(world.runtime, LW_OK);
    for (int lane = 0; lane < LANES; lane++)
        lw_strand_close(world.strands[lane]);
    EACH_JOB (job, &world.model)
        lw_unref(twin_of(job)->later);
}

static void open_world(void)
{
    world.has_producers = roll(4) == 0;
    world.cuts_drain_short = roll(4) == 0;
    for (int lane = 0; lane < LANES; lane++)
        world.model.lanes[lane].max_wait = roll(3) ? 0 : 1 + roll(8);
    struct rig rig = open_rig_with(random_config());
    world.runtime = rig.runtime;
    world.lanes[0] = rig.lane;
    world.lanes[1] = rig.other;
    world.lanes[MAIN] = rig.main;
    for (int lane = 0; lane < LANES; lane++)
        world.strands[lane] = lw_strand_new(world.lanes[lane], 1);
    assert_ok(lw_tickable_add(rig.runtime, probe_run, NULL, &world.tickable, probe_free, NULL));
    if (world.has_producers)
        tick();
}

static void run_sequence(uint64_t seed, bool verbose)
{
    static void (*const steps[])(void) = {
        post,           post,           submit,
        submit,         submit,         submit,
        submit,         chain,          chain,
        chain,          chain,          chain,
        chain,          chain,          gather,
        gather,         gather,         cancel,
        cancel,         cancel,         tick,
        tick,           set_timer,      fire_timer,
        start_producer, start_producer, unbind_unless_posts_would_block,
        reload,         end_task,       end_task,
        end_task,       end_task};
    world = (struct world){.random = seed * UINT64_C(0x9E3779B97F4A7C15) | 1,
                           .verbose = verbose,
                           .driver = pthread_self()};
    capture_log();
    note_for_failure("LANEWAY_SEED=%llu", (unsigned long long)seed);
    use_pair(seed % pair_count());
    open_world();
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
