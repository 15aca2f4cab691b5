#include "model.h"

size_t model_count(const struct model *model, int lane, enum place place)
{
    size_t count = 0;
    for (size_t i = 0; i < model->job_count; i++)
        count += model->jobs[i].lane == lane && model->jobs[i].place == place;
    return count;
}

size_t model_depth(const struct model *model, int lane)
{
    return model_count(model, lane, QUEUED) + model_count(model, lane, DEAD_WITH_ROOM);
}

static size_t pressure_on(struct model *model, int lane)
{
    size_t count = 0;
    for (struct job *job = model->jobs; job < model->jobs + model->job_count; job++)
        count += (job->place == WAITING || job->place == DISPLACED) && job->origin == lane;
    return count;
}

static bool is_in_queue(const struct job *job)
{
    return job->place == QUEUED || job->place == DEAD_WITH_ROOM || job->place == DEAD_WITHOUT_ROOM;
}

static bool is_waiting(const struct job *job)
{
    return job->place == WAITING;
}

static bool is_displaced(const struct job *job)
{
    return job->place == DISPLACED;
}

static bool is_aside(const struct job *job)
{
    return job->place == ASIDE;
}

/* The oldest at the highest priority, or with direction -1 at the lowest. */
static struct job *first(struct model *model, int lane, bool (*fits)(const struct job *),
                         int direction)
{
    struct job *best = NULL;
    for (struct job *job = model->jobs; job < model->jobs + model->job_count; job++) {
        if (job->lane != lane || !fits(job))
            continue;
        int lead = best ? (job->priority - best->priority) * direction : 1;
        if (lead > 0 || (lead == 0 && job->arrival < best->arrival))
            best = job;
    }
    return best;
}

static void put(struct model *model, struct job *job, enum place place)
{
    job->place = place;
    job->arrival = model->arrivals++;
}

static void let_waiting_in(struct model *model, int lane)
{
    struct job *job;
    while (model_depth(model, lane) < model->lanes[lane].capacity &&
           (job = first(model, lane, is_waiting, 1)))
        put(model, job, QUEUED);
}

void model_enter(struct model *model, struct job *job)
{
    put(model, job, job->origin == REFUSED ? ASIDE : WAITING);
    let_waiting_in(model, job->lane);
}

static void withdraw(struct model *model, struct job *job)
{
    struct model_lane *lane = &model->lanes[job->lane];
    if (job->place == QUEUED) {
        bool refunds = model_count(model, job->lane, DEAD_WITHOUT_ROOM) < lane->capacity;
        job->place = refunds ? DEAD_WITHOUT_ROOM : DEAD_WITH_ROOM;
        lane->counts.cancelled += refunds;
        let_waiting_in(model, job->lane);
    } else if (job->place != RUNNING) {
        lane->counts.cancelled += job->place == WAITING || job->place == DISPLACED;
        job->place = GONE;
    }
}

static void mark_settled(struct model *model, struct job *job, int error)
{
    job->settled = true;
    job->error = error;
    withdraw(model, job);
}

static void pass_on(struct model *model, struct job *source)
{
    struct job *job = source->follower;
    for (; job && job->kind == STAGE && source->error && !job->settled; job = job->follower) {
        job->origin = source->origin;
        mark_settled(model, job, source->error);
    }
    if (job && !job->settled) {
        job->origin = source->origin;
        model_enter(model, job);
    }
}

static void settle(struct model *model, struct job *job, int error)
{
    if (job->settled)
        return;
    mark_settled(model, job, error);
    pass_on(model, job);
}

void model_attach(struct model *model, struct job *source, struct job *follower)
{
    source->follower = follower;
    follower->source = source;
    follower->priority = source->priority;
    follower->origin = source->origin;
    if (source->settled)
        pass_on(model, source);
}

bool model_cancel(struct model *model, struct job *job)
{
    if (job->settled)
        return false;
    for (struct job *behind = job; behind && !behind->settled; behind = behind->source)
        mark_settled(model, behind, LW_CANCELLED);
    pass_on(model, job);
    return true;
}

static void end_run(struct model *model, struct job *job)
{
    lw_lane_metrics *counts = &model->lanes[job->lane].counts;
    ++*(job->fails ? &counts->failed : &counts->completed);
    job->place = GONE;
    job->ran = true;
    settle(model, job, job->fails ? USER_ERROR : LW_OK);
}

static lw_status refuse(struct model *model, struct job *job, lw_status status)
{
    model->lanes[job->lane].counts.rejected++;
    job->origin = REFUSED;
    settle(model, job, status);
    return status;
}

static lw_status evict_for(struct model *model, struct job *job)
{
    lw_lane_metrics *counts = &model->lanes[job->lane].counts;
    struct job *victim;
    while ((victim = first(model, job->lane, is_in_queue, -1)) &&
           victim->priority < job->priority) {
        enum place was = victim->place;
        victim->place = GONE;
        if (was == DEAD_WITHOUT_ROOM)
            continue;
        bool is_lost = was == QUEUED && (victim->kind == POST || victim->kind == TASK);
        counts->dropped += is_lost;
        counts->cancelled += was == DEAD_WITH_ROOM;
        if (was == QUEUED && !is_lost)
            put(model, victim, DISPLACED);
        struct job *ahead = first(model, job->lane, is_waiting, 1);
        put(model, job, ahead && ahead->priority >= job->priority ? WAITING : QUEUED);
        let_waiting_in(model, job->lane);
        if (is_lost) {
            victim->origin = REFUSED;
            settle(model, victim, LW_CANCELLED);
        }
        return LW_OK;
    }
    return refuse(model, job, LW_REJECTED);
}

lw_status model_offer(struct model *model, struct job *job)
{
    struct model_lane *lane = &model->lanes[job->lane];
    if (model_depth(model, job->lane) + pressure_on(model, job->lane) < lane->capacity) {
        put(model, job, QUEUED);
        return LW_OK;
    }
    if (lane->policy == LW_DROP_LOWEST)
        return evict_for(model, job);
    if (lane->policy == LW_DROP_NEWEST) {
        lane->counts.dropped++;
        job->origin = REFUSED;
        settle(model, job, LW_CANCELLED);
        return LW_OK;
    }
    if (lane->policy != LW_REJECT && model->on_main_thread)
        return refuse(model, job, LW_MAIN_THREAD_BLOCKED);
    if (lane->policy != LW_CALLER_RUNS)
        return refuse(model, job, LW_REJECTED); /* block-ms is 0 */
    lane->counts.caller_ran++;
    end_run(model, job);
    return LW_OK;
}

static struct job *next_in_turn(struct model *model, int lane)
{
    struct job *refusal = first(model, lane, is_aside, 1);
    struct job *rivals[] = {first(model, lane, is_displaced, 1),
                            model->now >= model->lanes[lane].refusals_resume ? refusal : NULL,
                            first(model, lane, is_in_queue, 1)};
    struct job *best = NULL;
    for (size_t i = 0; i < sizeof rivals / sizeof *rivals; i++)
        if (rivals[i] && (!best || rivals[i]->priority > best->priority))
            best = rivals[i];
    return best ? best : refusal;
}

static struct job *take(struct model *model, int lane)
{
    struct job *job;
    model->lanes[lane].began = model->now;
    while ((job = next_in_turn(model, lane))) {
        model->lanes[lane].counts.cancelled += job->place == DEAD_WITH_ROOM;
        job->place = job->settled ? GONE : RUNNING;
        let_waiting_in(model, lane);
        if (job->place == RUNNING)
            break;
    }
    return job;
}

void model_step(struct model *model, int lane)
{
    struct job *job = lane == MAIN ? take(model, lane) : model->lanes[lane].running;
    model->lanes[lane].running = NULL;
    if (!job)
        return;
    model_pass_time(model, 1);
    struct model_lane *own = &model->lanes[lane];
    if (job->origin == REFUSED && own->began >= own->refusals_resume)
        own->refusals_resume = own->began + 8 * (model->now - own->began);
    end_run(model, job);
}

void model_pass_time(struct model *model, uint64_t units)
{
    model->now += units;
    for (int lane = 0; lane < LANES; lane++)
        if (model->now == model->lanes[lane].refusals_resume) {
            model->now++;
            lane = -1;
        }
}

bool model_discard_main(struct model *model)
{
    bool found = false;
    for (struct job *job; (job = next_in_turn(model, MAIN)); let_waiting_in(model, MAIN)) {
        model->lanes[MAIN].counts.cancelled += job->place != DEAD_WITHOUT_ROOM;
        found |= !job->settled;
        job->place = GONE;
        settle(model, job, LW_CANCELLED);
    }
    return found;
}

void model_come_to_rest(struct model *model)
{
    for (int lane = 0; lane < LANES; lane++) {
        let_waiting_in(model, lane);
        if (lane != MAIN && !model->lanes[lane].running)
            model->lanes[lane].running = take(model, lane);
    }
}
