/* Jobs that nobody cancels. Once a lane has begun one, all that it leads to must run, whatever the
 * policies, the priorities and the deadlines of others. */
#include "torture.h"

enum { MOST_JOBS = 48, MOST_LINKS = 4 };

struct job {
    struct probe probe; /* first, so that probe_free frees this */
    lw_lane *lanes[3];
    lw_priority priority;
    uint32_t steps_wanted, rounds_left, reposts_left;
    bool has_later_generations, was_built_in_time, ended_in_time;
    counter began, steps, reposts_due;
    int error;
};

static lw_result take_step(void *arg)
{
    struct job *job = arg;
    assert_int_equal(count_of(&job->probe.frees), 0);
    assert_true(lw_time_left() == LW_FOREVER);
    count_up(&job->steps);
    return give(NULL);
}

static lw_result begin(void *arg)
{
    count_up(&((struct job *)arg)->began);
    return take_step(arg);
}

static lw_result map_step(void *value, void *job)
{
    (void)value;
    return take_step(job);
}

static lw_later *submit_step(struct job *job, size_t lane)
{
    return lw_submit(job->lanes[lane % COUNT_OF(job->lanes)], job->priority, take_step, job, NULL);
}

/* Four steps. */
static lw_later *fan_out(void *value, void *arg)
{
    (void)value;
    struct job *job = arg;
    lw_later *parts[] = {submit_step(job, 0), submit_step(job, 1),
                         lw_map(submit_step(job, 2), job->lanes[0], map_step, job, NULL)};
    return lw_all(parts, COUNT_OF(parts));
}

static lw_later *step_on_a_timer(void *value, void *arg)
{
    (void)value;
    struct job *job = arg;
    return lw_after(job->lanes[1], job->priority, LW_US(50), take_step, job, NULL);
}

static lw_later *go_round(void *value, void *arg)
{
    (void)value;
    struct job *job = arg;
    if (!job->rounds_left)
        return lw_settled(give(NULL));
    uint32_t round = --job->rounds_left;
    return lw_flat_map(submit_step(job, round), round % 2 ? job->lanes[0] : NULL, go_round, job,
                       NULL);
}

static void end_job(lw_result result, void *arg)
{
    struct job *job = arg;
    job->error = result.error;
    job->ended_in_time = !count_of(&this_round.ending);
    probe_run(job);
}

static lw_later *add_link(struct actor *actor, struct job *job, lw_later *chain)
{
    lw_lane *lane = roll(actor, 4) ? job->lanes[roll(actor, COUNT_OF(job->lanes))] : NULL;
    uint32_t kind = roll(actor, 8);
    if (kind <= 1) {
        job->steps_wanted += 4;
        return lw_flat_map(chain, lane, fan_out, job, NULL);
    }
    if (kind == 2 && !job->has_later_generations) {
        job->has_later_generations = true;
        job->steps_wanted += job->rounds_left = roll(actor, 12);
        return lw_flat_map(chain, lane, go_round, job, NULL);
    }
    job->steps_wanted++;
    if (kind == 3)
        return lw_flat_map(chain, lane, step_on_a_timer, job, NULL);
    /* A deadline does not reach through a shield. */
    if (kind == 4)
        lw_unref(lw_timeout(lw_shield(lw_ref(chain)), roll(actor, 100000)));
    return lw_map(chain, lane, map_step, job, NULL);
}

static void start_chain(struct actor *actor, struct job *job)
{
    job->steps_wanted = 1;
    lw_later *chain = lw_submit(job->lanes[0], job->priority, begin, job, NULL);
    for (uint32_t links = 1 + roll(actor, MOST_LINKS); links > 0; links--)
        chain = add_link(actor, job, chain);
    lw_finally(chain, job->lanes[roll(actor, COUNT_OF(job->lanes))], end_job, job, probe_free);
    job->was_built_in_time = !count_of(&this_round.ending);
}

static void end_repost(void *arg)
{
    struct job *job = arg;
    /* Acq_rel: pairs with the other runs', so the last sees them all. */
    if (lw_fetch_sub(&job->reposts_due, 1, LW_ACQ_REL) != 1)
        return;
    end_job((lw_result){.error = job->reposts_left ? LW_CANCELLED : LW_OK}, job);
    probe_free(job);
}

static void post_itself_again(void *arg)
{
    struct job *job = arg;
    (void)begin(job);
    if (!--job->reposts_left)
        return;
    count_up(&job->reposts_due);
    if (lw_post(job->lanes[0], job->priority, post_itself_again, job, end_repost) != LW_OK)
        end_repost(job);
}

static void start_reposting(struct actor *actor, struct job *job)
{
    job->steps_wanted = job->reposts_left = 1 + roll(actor, 12);
    job->has_later_generations = true;
    count_up(&job->reposts_due);
    if (lw_post(job->lanes[0], job->priority, post_itself_again, job, end_repost) != LW_OK)
        end_repost(job);
    job->was_built_in_time = !count_of(&this_round.ending);
}

static void audit_job(struct job *job)
{
    EVENTUALLY(count_of(&job->probe.frees));
    bool has_ended = count_of(&job->probe.runs);
    bool is_drained =
        job->was_built_in_time && (this_round.drain == ENDLESS_DRAIN ||
                                   (this_round.drain == AUTO_DRAIN && !job->has_later_generations));
    assert_true(has_ended || (count_of(&this_round.ending) && !is_drained));
    if (count_of(&job->began) && (job->ended_in_time || is_drained))
        assert_ok(job->error);
    if (has_ended && !job->error) {
        assert_int_equal(count_of(&job->steps), job->steps_wanted);
        count_up(&this_round.successes[JOBS]);
    }
}

void *run_jobs(void *arg)
{
    struct actor *actor = arg;
    become_freezable();
    while (!count_of(&this_round.ended)) {
        struct job jobs[MOST_JOBS] = {0};
        size_t count = 1 + roll(actor, MOST_JOBS);
        lw_lane *strand = any_strand(actor);
        for (struct job *job = jobs; job < jobs + count; job++) {
            for (size_t i = 0; i < COUNT_OF(job->lanes); i++)
                job->lanes[i] = roll(actor, 6) ? any_lane(actor) : strand;
            job->priority = any_priority(actor);
            (roll(actor, 6) ? start_chain : start_reposting)(actor, job);
        }
        for (size_t i = 0; i < count; i++)
            audit_job(&jobs[i]);
        lw_strand_close(strand);
    }
    return NULL;
}

static void keep_busy(void *arg)
{
    lw_spin(as_number(arg));
}

static lw_result work_to_a_deadline(void *token)
{
    token_run(token);
    lw_spin(LW_US(20));
    return give(NULL);
}

void *crowd_the_lanes(void *arg)
{
    struct actor *actor = arg;
    become_freezable();
    while (!count_of(&this_round.ended)) {
        lw_lane *lane = any_lane(actor);
        bool has_deadlines = roll(actor, 2);
        for (uint32_t left = roll(actor, 80); left > 0; left--) {
            if (has_deadlines)
                lw_unref(lw_timeout(lw_submit(lane, any_priority(actor), work_to_a_deadline,
                                              token_take(actor->purse, LANED_WORK), token_free),
                                    roll(actor, 1000000)));
            else if (lw_post(lane, LW_CRITICAL, keep_busy, as_pointer(LW_US(5)), NULL) != LW_OK)
                break;
        }
        sleep_for(roll(actor, 3000000));
    }
    return NULL;
}
