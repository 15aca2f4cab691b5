/* How groups and pipelines share a worker with their equals. A step is a member or an item. */
#include "scenes.h"

/* They earn a head start of 10 s, which only the injected clock can use up. */
enum { BACKLOG = 40000, HEAD_START_SECONDS = 10 };

enum shape { GROUP, PIPELINE, SHAPES };

struct job {
    lw_lane *lane;
    uint32_t length;
    uint64_t step_ns;
    uint32_t urgent_at; /* the step that posts urgent work, counted from 1 */

    lw_group *group;
    counter begun, steps, rivals;
    uint32_t steps_before_rival, steps_before_urgent, longest_turn, steps_seen;
};

static void note_urgent(void *arg)
{
    struct job *job = arg;
    job->steps_before_urgent = count_of(&job->steps);
}

static void note_rival(void *arg)
{
    struct job *job = arg;
    if (!count_up(&job->rivals))
        job->steps_before_rival = count_of(&job->steps);
}

static void take_step(struct job *job)
{
    if (job->step_ns)
        advance_clock(job->step_ns);
    if (count_up(&job->steps) + 1 == job->urgent_at)
        assert_ok(lw_post(job->lane, LW_HIGH, note_urgent, job, NULL));
}

static lw_result run_member(void *arg)
{
    struct job *job = arg;
    take_step(job);
    if (count_up(&job->begun) + 1 < job->length)
        assert_ok(lw_group_post(job->group, run_member, job, NULL));
    return lw_ok(NULL, NULL);
}

static lw_result pull_item(void *arg)
{
    struct job *job = arg;
    return lw_ok(count_up(&job->begun) < job->length ? job : NULL, NULL);
}

static lw_result run_item(void *item, void *job)
{
    take_step(job);
    return lw_ok(item, NULL);
}

static lw_later *start_job(struct job *job, enum shape shape)
{
    if (shape == PIPELINE)
        return lw_pipeline(job->lane, pull_item, &(lw_stage){job->lane, run_item, false}, 1, 4, job,
                           NULL);
    job->group = lw_group_new(job->lane, LW_NORMAL);
    assert_ok(lw_group_post(job->group, run_member, job, NULL));
    return lw_group_close(job->group);
}

/* The job is first in a queue that has stood for an hour. */
static void run_before_backlog(struct job *job, enum shape shape)
{
    struct rig rig = open_rig(1, BACKLOG + 2, LW_REJECT);
    struct gate gate = {0};
    job->lane = rig.lane;
    hold_workers(rig.lane, &gate, 1);
    lw_later *later = start_job(job, shape);
    for (int i = 0; i < BACKLOG; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, note_rival, job, NULL));
    advance_clock(HOURS(1));
    gate_open(&gate);
    assert_ok(finish(later));
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&job->steps), job->length);
}

TEST(a_job_that_has_waited_its_turn_goes_on_as_one_task_would)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct job job = {.length = 200};
        run_before_backlog(&job, shape);
        assert_int_equal(job.steps_before_rival, job.length);
    }
}

TEST(a_long_job_spends_its_head_start_and_lets_the_queue_move)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct job job = {.length = 200, .step_ns = LW_SECONDS(1)};
        run_before_backlog(&job, shape);
        assert_in_range(job.steps_before_rival, 2, HEAD_START_SECONDS + 2);
    }
}

TEST(urgent_work_interrupts_a_head_start_and_does_not_end_it)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct job job = {.length = 200, .urgent_at = 50};
        run_before_backlog(&job, shape);
        assert_int_equal(job.steps_before_urgent, job.urgent_at);
        assert_int_equal(job.steps_before_rival, job.length);
    }
}

/* Once a lane has had urgent work, whatever is queued may be more of it. */
TEST(a_job_that_is_interrupted_at_every_step_still_spends_its_head_start)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct job job = {.length = 200, .step_ns = LW_SECONDS(1), .urgent_at = 1};
        run_before_backlog(&job, shape);
        assert_in_range(job.steps_before_rival, 2, HEAD_START_SECONDS + 2);
    }
}

static void take_eight_steps_time(void *arg)
{
    struct job *job = arg;
    uint32_t steps = count_of(&job->steps);
    /* The first turns may have a head start in them. */
    if (count_up(&job->rivals) > 4 && steps - job->steps_seen > job->longest_turn)
        job->longest_turn = steps - job->steps_seen;
    job->steps_seen = steps;
    advance_clock(8 * job->step_ns);
    if (steps < job->length)
        assert_ok(lw_post(job->lane, LW_NORMAL, take_eight_steps_time, job, NULL));
}

TEST(a_turn_lasts_as_long_as_the_task_before_it)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct rig rig = open_rig(1, 8, LW_REJECT);
        struct gate gate = {0};
        struct job job = {.lane = rig.lane, .length = 500, .step_ns = LW_MS(1)};
        hold_workers(rig.lane, &gate, 1);
        assert_ok(lw_post(rig.lane, LW_NORMAL, take_eight_steps_time, &job, NULL));
        lw_later *later = start_job(&job, shape);
        gate_open(&gate);
        assert_ok(finish(later));
        wait_until_idle(rig.lane);
        assert_in_range(job.longest_turn, 4, 11);
        close_runtime(rig.runtime, LW_OK);
    }
}

enum { FLOOD = 1000 };

static struct {
    struct job jobs[FLOOD];
    uint32_t started, most_open;
    counter ended;
} flood;

static void end_flooding_group(lw_result result, void *unused)
{
    (void)unused;
    assert_ok(result.error);
    count_up(&flood.ended);
}

static void start_next_group(void *lane)
{
    struct job *job = &flood.jobs[flood.started++];
    *job = (struct job){.lane = lane, .length = 20, .step_ns = LW_US(500)};
    lw_finally(start_job(job, GROUP), NULL, end_flooding_group, NULL, NULL);
    uint32_t open = flood.started - count_of(&flood.ended);
    flood.most_open = open > flood.most_open ? open : flood.most_open;
    if (flood.started < FLOOD)
        assert_ok(lw_post(lane, LW_NORMAL, start_next_group, lane, NULL));
}

/* The queue stays short, so only the waiting groups can earn the 10 ms that each needs: 40 do. */
TEST(groups_do_not_pile_up_behind_brief_tasks_that_start_them)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    assert_ok(lw_post(rig.lane, LW_NORMAL, start_next_group, rig.lane, NULL));
    EVENTUALLY(count_of(&flood.ended) == FLOOD);
    assert_in_range(flood.most_open, 1, FLOOD / 10);
    close_runtime(rig.runtime, LW_OK);
}
