/* The load driver, on targets whose every move is known, and on real lanes. */
#include "base/thread.h"
#include "support.h"

#include <laneway/load.h>

#include <math.h>
#include <string.h>
#include <sys/resource.h>

/* Runs each task on its producer, but for the mischief that it is told to do. One producer only. */
struct fake {
    uint64_t posts;
    uint64_t reject_every, drop_every;
    uint64_t lose_at, repeat_at, delay_at, stall_at, close_at; /* counted from 1 */
    void *delayed;
};

static lw_status fake_post(void *self, lw_priority priority, void *ticket)
{
    (void)priority;
    struct fake *fake = self;
    uint64_t post = ++fake->posts;
    assert_non_null(ticket);
    if (post == fake->close_at)
        return LW_CLOSED;
    if (fake->reject_every && post % fake->reject_every == 0)
        return LW_REJECTED;
    if (post == fake->stall_at)
        sleep_for(LW_MS(200));
    if (post == fake->delay_at)
        fake->delayed = ticket;
    else if (post != fake->lose_at && !(fake->drop_every && post % fake->drop_every == 0))
        lw_load_task(ticket);
    if (post == fake->repeat_at)
        lw_load_task(ticket);
    if (fake->delayed && post == fake->delay_at + 1)
        lw_load_task(fake->delayed);
    if (fake->drop_every)
        lw_load_release(ticket);
    return LW_OK;
}

static lw_error error;

static lw_status run_fake(lw_load_plan plan, struct fake fake, lw_load_result *result)
{
    lw_load_target target = {&fake, fake_post, NULL, fake.drop_every != 0};
    return lw_load_run(&plan, &target, result, &error);
}

static lw_load_result run_plainly(lw_load_plan plan)
{
    lw_load_result result;
    assert_ok(run_fake(plan, (struct fake){0}, &result));
    return result;
}

TEST(the_sample_stands_for_every_task_exactly)
{
    static const uint64_t counts[] = {1, 2, 3, 1000, 4097, 300001};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        lw_load_result result = run_plainly((lw_load_plan){.tasks = counts[i]});
        assert_int_equal(result.offered, counts[i]);
        assert_int_equal(result.completed, counts[i]);
        assert_int_equal(result.caller_ran, counts[i]);
        assert_int_equal(result.wait.count, counts[i]);
        assert_int_equal(result.run.count, counts[i]);
        assert_int_equal(result.reordered, 0);
    }
}

TEST(rejected_and_dropped_tasks_are_told_apart)
{
    lw_load_result result;
    assert_ok(run_fake((lw_load_plan){.tasks = 3000, .batch = 7},
                       (struct fake){.reject_every = 3, .drop_every = 2}, &result));
    assert_int_equal(result.offered, 3000);
    assert_int_equal(result.rejected, 1000);
    assert_int_equal(result.dropped, 1000);
    assert_int_equal(result.completed, 1000);
}

TEST(a_lost_task_is_reported_when_patience_runs_out)
{
    lw_load_result result;
    assert_status(run_fake((lw_load_plan){.tasks = 1000, .patience_ns = LW_MS(20)},
                           (struct fake){.lose_at = 500}, &result),
                  LW_TIMED_OUT);
    assert_non_null(strstr(error.message, "999 of the 1000"));
}

TEST(a_repeated_task_is_reported_even_when_a_lost_one_evens_the_count)
{
    lw_load_result result;
    lw_load_plan plan = {.tasks = 1000};
    assert_status(run_fake(plan, (struct fake){.repeat_at = 10}, &result), LW_INVALID);
    assert_status(run_fake(plan, (struct fake){.repeat_at = 10, .lose_at = 900}, &result),
                  LW_INVALID);
    assert_non_null(strstr(error.message, "repeated"));
}

TEST(two_tasks_that_change_places_are_counted)
{
    lw_load_result result;
    assert_ok(run_fake((lw_load_plan){.tasks = 20, .rate = 10000}, (struct fake){.delay_at = 5},
                       &result));
    assert_int_equal(result.reordered, 1);
}

TEST(a_closed_target_ends_the_load_at_once)
{
    lw_load_result result;
    assert_status(
        run_fake((lw_load_plan){.duration_ns = HOURS(1)}, (struct fake){.close_at = 100}, &result),
        LW_CLOSED);
}

/* Only one post is slow. A driver that timed each task from its post would see one long wait. */
TEST(an_open_loop_charges_a_stall_to_every_task_that_fell_due_in_it)
{
    lw_load_result result;
    assert_ok(run_fake((lw_load_plan){.rate = 1000, .duration_ns = LW_SECONDS(1)},
                       (struct fake){.stall_at = 300}, &result));
    assert_int_equal(result.completed, 1000);
    assert_true(result.wait.p99_ns >= LW_MS(180));
    assert_true(result.wait.p90_ns >= LW_MS(90));
}

TEST(an_open_loop_never_runs_ahead_of_its_rate)
{
    for (lw_arrivals arrivals = LW_ARRIVE_FIXED; arrivals <= LW_ARRIVE_BURSTS; arrivals++) {
        lw_load_result result = run_plainly(
            (lw_load_plan){.tasks = 2000, .rate = 40000, .arrivals = arrivals, .burst = 50});
        assert_int_equal(result.completed, 2000);
        assert_true(result.elapsed_ns >= LW_MS(45));
    }
}

TEST(the_last_task_of_a_burst_waits_for_the_rest)
{
    lw_load_result result = run_plainly((lw_load_plan){.tasks = 100,
                                                       .rate = 1000,
                                                       .arrivals = LW_ARRIVE_BURSTS,
                                                       .burst = 100,
                                                       .work = LW_WORK_SPIN,
                                                       .work_size = LW_US(100)});
    assert_true(result.wait.max_ns >= LW_US(9700));
}

TEST(a_duration_ends_a_closed_loop)
{
    lw_load_result result = run_plainly((lw_load_plan){.duration_ns = LW_MS(20)});
    assert_true(result.completed > 0);
    assert_int_equal(result.wait.count, result.offered);
}

TEST(timed_work_takes_at_least_its_time)
{
    for (lw_work work = LW_WORK_SPIN; work <= LW_WORK_SLEEP; work++) {
        lw_load_result result =
            run_plainly((lw_load_plan){.tasks = 20, .work = work, .work_size = LW_US(500)});
        assert_true(result.run.p50_ns >= LW_US(490));
    }
}

/* The 99th percentile of that Pareto distribution is 7.2 means. */
TEST(heavy_tailed_work_has_its_tail)
{
    lw_load_result result =
        run_plainly((lw_load_plan){.tasks = 5000, .work = LW_WORK_TAIL, .work_size = LW_US(10)});
    assert_true(result.run.p99_ns >= LW_US(45));
}

TEST(memory_work_of_any_size_stays_in_bounds)
{
    static const uint64_t sizes[] = {1, 4096, 1000003};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(
            run_plainly(
                (lw_load_plan){.tasks = 2000, .work = LW_WORK_MEMORY, .work_size = sizes[i]})
                .completed,
            2000);
}

TEST(a_mix_follows_its_shares_and_its_seed)
{
    lw_load_plan plan = {.tasks = 10000, .mix = {[0] = 9, [4] = 1}, .seed = 7};
    lw_load_result result = run_plainly(plan);
    const lw_load_level *critical = &result.levels[LW_CRITICAL - LW_IDLE];
    assert_in_range(critical->offered, 850, 1150);
    assert_int_equal(critical->completed, critical->offered);
    assert_true(critical->wait.count > 0);
    assert_int_equal(result.levels[0].offered, 10000 - critical->offered);
    assert_int_equal(run_plainly(plan).levels[0].offered, result.levels[0].offered);
}

TEST(a_bad_plan_is_refused)
{
    const lw_load_plan plans[] = {{0},
                                  {.tasks = 1, .producers = LW_LOAD_MOST_PRODUCERS + 1},
                                  {.tasks = 1, .batch = LW_LOAD_LARGEST_BATCH + 1},
                                  {.tasks = 1, .rate = -1},
                                  {.tasks = 1, .rate = NAN},
                                  {.tasks = 1, .work = LW_WORK_SPIN, .work_size = UINT64_MAX}};
    lw_load_result result;
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        assert_status(run_fake(plans[i], (struct fake){0}, &result), LW_INVALID);
    assert_status(lw_load_run(NULL, NULL, NULL, NULL), LW_INVALID);
}

static long peak_resident_kib(void)
{
    struct rusage used;
    assert_int_equal(getrusage(RUSAGE_SELF, &used), 0);
    return used.ru_maxrss;
}

TEST(memory_does_not_grow_with_the_number_of_tasks)
{
    run_plainly((lw_load_plan){.tasks = 1000});
    long before = peak_resident_kib();
    run_plainly((lw_load_plan){.tasks = scaled(5000000, 100000000)});
    assert_true(peak_resident_kib() - before < 4096);
}

TEST(the_tasks_records_agree_with_the_lane_under_every_policy)
{
    for (lw_policy policy = LW_REJECT; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(2, 8, policy);
        lw_load_plan plan = {
            .tasks = scaled(20000, 2000000), .producers = 3, .mix = {1, 1, 1, 1, 1}};
        lw_load_target target = lw_load_lane(rig.lane, true);
        lw_load_result result;
        assert_ok(lw_load_run(&plan, &target, &result, &error));
        wait_until_idle(rig.lane);
        lw_lane_metrics counted = metrics_of(rig.lane);
        assert_int_equal(result.offered, plan.tasks);
        assert_int_equal(result.completed, counted.completed);
        assert_int_equal(result.rejected, counted.rejected);
        assert_int_equal(result.dropped, counted.dropped);
        assert_int_equal(result.caller_ran, counted.caller_ran);
        assert_int_equal(result.reordered, 0);
        close_runtime(rig.runtime, LW_OK);
    }
}

static void load_the_lane(unsigned index, void *lane)
{
    lw_load_plan plan = {.tasks = 5000 + index, .batch = 1 + 20 * index};
    lw_load_target target = lw_load_lane(lane, false);
    lw_load_result result;
    assert_ok(lw_load_run(&plan, &target, &result, NULL));
    assert_int_equal(result.completed, plan.tasks);
}

TEST(loads_that_share_a_lane_keep_their_own_books)
{
    struct rig rig = open_rig(2, 64, LW_BLOCK);
    race(3, load_the_lane, rig.lane);
    close_runtime(rig.runtime, LW_OK);
}

/* The 200 ms stall makes every task from the fourth on late, since waits count from the due time.
 */
TEST(a_task_that_ends_after_its_deadline_is_no_success)
{
    lw_load_plan plan = {.tasks = 10, .rate = 10000, .deadline_ns = LW_MS(150)};
    lw_load_result result;
    assert_ok(run_fake(plan, (struct fake){.stall_at = 4}, &result));
    assert_int_equal(result.completed, 10);
    assert_in_range(result.successes, 0, 3);
    plan.deadline_ns = LW_SECONDS(600);
    assert_int_equal(run_plainly(plan).successes, 10);
    plan.deadline_ns = 0;
    assert_int_equal(run_plainly(plan).successes, 10);
}

/* Each step is the one before, later by gap_ns and at the next priority. */
struct script {
    uint64_t length, gap_ns;
    lw_load_step step;
};

static size_t read_script(void *arg, uint64_t first, lw_load_step *steps, size_t room)
{
    const struct script *script = arg;
    size_t count = 0;
    for (; count < room && count < 50 && first + count < script->length; count++) {
        steps[count] = script->step;
        steps[count].due_ns = (first + count) * script->gap_ns;
        steps[count].priority = (lw_priority)(script->step.priority + (int)(first + count) / 8 % 2);
        steps[count].tag = script->step.tag * ((first + count) / 3);
    }
    return count;
}

TEST(a_script_is_offered_whole_by_any_number_of_producers)
{
    struct rig rig = open_rig(2, 16, LW_DROP_LOWEST);
    lw_load_target target = lw_load_lane(rig.lane, true);
    struct script script = {8000, 100, {.cpu_ns = 500}};
    for (unsigned n = 1; n <= 3; n++) {
        lw_load_plan plan = {
            .producers = n, .batch = n * n, .script = read_script, .script_arg = &script};
        lw_load_result result;
        assert_ok(lw_load_run(&plan, &target, &result, &error));
        assert_int_equal(result.levels[LW_NORMAL - LW_IDLE].offered, 4000);
        assert_int_equal(result.levels[LW_HIGH - LW_IDLE].offered, 4000);
        assert_int_equal(result.wait.count, result.completed);
        assert_int_equal(result.lag.count, 8000);
    }
    close_runtime(rig.runtime, LW_OK);
}

static lw_status check_tags(void *next, lw_priority priority, void *const *tickets, size_t count,
                            size_t *taken)
{
    (void)priority;
    for (*taken = 0; *taken < count; ++*taken)
        assert_int_equal(lw_load_tag(tickets[*taken]), *(uint64_t *)next / 3 * 7);
    for (size_t i = 0; i < count; i++, ++*(uint64_t *)next) {
        assert_int_equal(lw_load_tag(tickets[i]), *(uint64_t *)next / 3 * 7);
        lw_load_task(tickets[i]);
    }
    return LW_OK;
}

static lw_status check_tag(void *next, lw_priority priority, void *ticket)
{
    size_t taken;
    return check_tags(next, priority, &ticket, 1, &taken);
}

TEST(a_target_finds_each_steps_tag_and_a_batch_has_only_one)
{
    struct script script = {100, 0, {.tag = 7}};
    uint64_t next = 0;
    lw_load_result result;
    assert_ok(lw_load_run(&(lw_load_plan){.batch = 8, .script = read_script, .script_arg = &script},
                          &(lw_load_target){&next, check_tag, check_tags, false}, &result, &error));
    assert_int_equal(next, script.length);
}

struct hoard {
    void *tickets[5000];
    size_t count;
};

static lw_status hoard_then_run(void *self, lw_priority priority, void *ticket)
{
    (void)priority;
    struct hoard *hoard = self;
    hoard->tickets[hoard->count++] = ticket;
    for (size_t i = 0; hoard->count == COUNT_OF(hoard->tickets) && i < hoard->count; i++)
        lw_load_task(hoard->tickets[i]);
    return LW_OK;
}

TEST(thousands_of_a_scripts_tasks_can_be_outstanding)
{
    static struct hoard hoard;
    struct script script = {COUNT_OF(hoard.tickets), 100, {0}};
    lw_load_result result;
    assert_ok(lw_load_run(&(lw_load_plan){.script = read_script, .script_arg = &script},
                          &(lw_load_target){.self = &hoard, .post = hoard_then_run}, &result,
                          &error));
    assert_int_equal(result.completed, script.length);
    assert_int_equal(result.reordered, 0);
}

/* Only bounds that no slowness can break. The tasks run on the producer, whose CPU time is known.
 */
TEST(a_scripts_task_uses_its_cpu_time_and_sleeps_for_the_rest)
{
    struct script script = {2, LW_MS(200), {.cpu_ns = LW_MS(5), .run_ns = LW_MS(100)}};
    lw_load_result result =
        run_plainly((lw_load_plan){.script = read_script, .script_arg = &script});
    assert_in_range(result.producer_cpu_ns, LW_MS(10), LW_MS(150));
    assert_true(result.run.p50_ns > LW_MS(98));
    assert_true(result.elapsed_ns > LW_MS(298));
}

TEST(a_target_that_holds_a_script_up_is_charged_for_it)
{
    struct script script = {10, 0, {0}};
    lw_load_result result;
    assert_ok(run_fake((lw_load_plan){.script = read_script, .script_arg = &script},
                       (struct fake){.stall_at = 1}, &result));
    assert_true(result.wait.p50_ns > LW_MS(190));
}

TEST(a_script_stops_at_the_plans_limits_or_a_bad_step)
{
    struct script script = {1000, LW_US(1), {0}};
    lw_load_plan plan = {.duration_ns = LW_US(70), .script = read_script, .script_arg = &script};
    assert_int_equal(run_plainly(plan).completed, 70);
    plan.tasks = 60;
    assert_int_equal(run_plainly(plan).completed, 60);
    script.step.priority = LW_CRITICAL;
    lw_load_result result;
    assert_status(run_fake(plan, (struct fake){0}, &result), LW_INVALID);
    assert_non_null(strstr(error.message, "script"));
}

static void run_and_release(void *ticket)
{
    lw_load_task(ticket);
    lw_load_release(ticket);
}

/* Each step leads to one follower that runs a minute later, and to another that is dropped. */
static lw_status lead(void *self, lw_priority priority, void *ticket)
{
    (void)self, (void)priority;
    lw_load_advance(ticket, LW_US(1));
    assert_null(lw_load_follower(ticket, &(lw_load_step){.priority = (lw_priority)9}));
    void *follower = lw_load_follower(ticket, &(lw_load_step){.priority = LW_LOW, .tag = 5});
    assert_int_equal(lw_load_tag(follower), 5);
    lw_load_release(lw_load_follower(follower, &(lw_load_step){.priority = LW_IDLE}));
    run_and_release(ticket);
    advance_clock(LW_SECONDS(60));
    lw_load_excuse(follower, LW_SECONDS(30));
    run_and_release(follower);
    return LW_OK;
}

TEST(followers_are_counted_and_wait_from_when_they_are_made_but_for_what_is_excused)
{
    struct script script = {5, 0, {0}};
    lw_load_result result;
    assert_ok(lw_load_run(&(lw_load_plan){.script = read_script, .script_arg = &script},
                          &(lw_load_target){.post = lead, .may_discard = true}, &result, &error));
    assert_int_equal(result.offered, 15);
    assert_int_equal(result.followers, 10);
    assert_int_equal(result.dropped, 5);
    assert_int_equal(result.levels[0].offered, 5);
    assert_int_equal(result.levels[LW_LOW - LW_IDLE].completed, 5);
    assert_in_range(result.levels[LW_LOW - LW_IDLE].wait.p50_ns, LW_SECONDS(28), LW_SECONDS(55));
}

/* As a task does that posts its followers. */
static lw_status compute_between_calls(void *used, lw_priority priority, void *ticket)
{
    (void)priority;
    uint64_t began = lw_thread_cpu_ns();
    lw_load_advance(ticket, 0);
    while (lw_thread_cpu_ns() - began < LW_MS(100))
        continue;
    uint64_t resumed = lw_thread_cpu_ns();
    run_and_release(ticket);
    *(uint64_t *)used = lw_thread_cpu_ns() - resumed;
    return LW_OK;
}

TEST(what_a_thread_does_after_an_advance_is_part_of_the_tasks_work)
{
    struct script script = {1, 0, {.cpu_ns = LW_MS(100), .run_ns = LW_MS(100)}};
    uint64_t used = LW_FOREVER;
    lw_load_result result;
    assert_ok(lw_load_run(&(lw_load_plan){.script = read_script, .script_arg = &script},
                          &(lw_load_target){&used, compute_between_calls, .may_discard = true},
                          &result, &error));
    assert_true(used < LW_MS(90));
}
