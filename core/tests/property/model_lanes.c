/* Who gets room, and who runs next. */
#include "model.h"

enum { REFUSALS_SHARE = 8 }; /* they go ahead for one part in this many of the time */

/* Sets of places. */
#define AT(place) (1U << (place))
enum {
    IN_QUEUE = AT(QUEUED) | AT(DEAD_WITH_ROOM) | AT(DEAD_WITHOUT_ROOM),
    PRESSING = AT(IN_STRAND) | AT(WAITING) | AT(DISPLACED),
    LISTED = PRESSING | AT(ASIDE)
};

enum order { MOST_URGENT = 1, LEAST_URGENT = -1, BY_ARRIVAL = 0 };

static size_t count_at(const struct model *model, int lane, unsigned places)
{
    size_t count = 0;
    for (size_t i = 0; i < model->job_count; i++)
        count += model->jobs[i].lane == lane && AT(model->jobs[i].place) & places;
    return count;
}

size_t model_count(const struct model *model, int lane, enum place place)
{
    return count_at(model, lane, AT(place));
}

size_t model_depth(const struct model *model, int lane)
{
    return count_at(model, lane, AT(QUEUED) | AT(DEAD_WITH_ROOM));
}

size_t model_waiting(const struct model *model, int lane)
{
    return count_at(model, lane, LISTED);
}

/* Among equals, the oldest. */
static struct job *first(struct model *model, int lane, unsigned places, enum order order)
{
    struct job *best = NULL;
    EACH_JOB (job, model) {
        if (job->lane != lane || !(AT(job->place) & places))
            continue;
        int lead = best ? (job->priority - best->priority) * order : 1;
        if (lead > 0 || (lead == 0 && job->arrival < best->arrival))
            best = job;
    }
    return best;
}

static void put(struct model *model, struct job *job, enum place place)
{
    job->place = place;
    job->arrival = model->arrivals++;
    job->arrived_at = model->now;
}

/* Room */

static int free_room(struct model *model, int lane)
{
    int room = (int)model->lanes[lane].capacity - (int)model_depth(model, lane);
    EACH_JOB (job, model)
        room -= AT(job->place) & PRESSING && job->origin == lane;
    return room;
}

/* A cancelled task stays in the queue until a worker comes to it. */
static bool is_too_old(struct model *model, int lane)
{
    uint64_t max_wait = model->lanes[lane].max_wait;
    bool has_old = false;
    EACH_JOB (job, model)
        has_old |= job->lane == lane && AT(job->place) & IN_QUEUE &&
                   model->now - job->arrived_at >= max_wait;
    return max_wait && has_old && model_depth(model, lane);
}

static bool takes_new_work(struct model *model, int lane)
{
    return free_room(model, lane) > 0 && !is_too_old(model, lane);
}

static void let_waiting_in(struct model *model, int lane)
{
    struct job *job;
    while (model_depth(model, lane) < model->lanes[lane].capacity &&
           (job = first(model, lane, AT(WAITING), MOST_URGENT)))
        put(model, job, QUEUED);
}

static void serve_line(struct model *model, int lane)
{
    let_waiting_in(model, lane);
    struct job *job;
    while (takes_new_work(model, lane) && (job = first(model, lane, AT(BLOCKED), MOST_URGENT)))
        put(model, job, QUEUED);
}

/* Strands */

/* It may hold half of the room that the others leave. */
static bool strand_has_place(struct model *model, int lane)
{
    int share = 0;
    EACH_JOB (job, model)
        share += job->lane == lane && job->names_strand && job->origin != REFUSED &&
                 AT(job->place) & (AT(QUEUED) | AT(DEAD_WITH_ROOM) | PRESSING);
    return !share || 2 * (share + 1) <= share + free_room(model, lane);
}

static bool passes_strand(struct model *model, struct job *job)
{
    struct model_lane *lane = &model->lanes[job->lane];
    if (job->names_strand && !lane->strands_turn)
        lane->strands_turn = job;
    if (!job->names_strand || lane->strands_turn == job)
        return true;
    put(model, job, IN_STRAND);
    return false;
}

static void advance_strand(struct model *model, int lane)
{
    struct job **turn = &model->lanes[lane].strands_turn;
    if (*turn && AT((*turn)->place) & (AT(GONE) | AT(DEAD_WITHOUT_ROOM)) &&
        (*turn = first(model, lane, AT(IN_STRAND), BY_ARRIVAL)))
        model_enter(model, *turn);
}

/* Coming and going */

void model_enter(struct model *model, struct job *job)
{
    if (!passes_strand(model, job))
        return;
    put(model, job, job->origin == REFUSED ? ASIDE : WAITING);
    let_waiting_in(model, job->lane);
}

void model_withdraw(struct model *model, struct job *job)
{
    struct model_lane *lane = &model->lanes[job->lane];
    if (job->place == QUEUED) {
        bool refunds = model_count(model, job->lane, DEAD_WITHOUT_ROOM) < lane->capacity;
        job->place = refunds ? DEAD_WITHOUT_ROOM : DEAD_WITH_ROOM;
        lane->counts.cancelled += refunds;
        let_waiting_in(model, job->lane);
    } else if (job->place != RUNNING) {
        lane->counts.cancelled += (AT(job->place) & LISTED) != 0;
        job->place = GONE;
    }
}

static void end_run(struct model *model, struct job *job)
{
    lw_lane_metrics *counts = &model->lanes[job->lane].counts;
    ++*(job->fails ? &counts->failed : &counts->completed);
    model_finish(model, job);
}

/* Policies */

static lw_status refuse(struct model *model, struct job *job, lw_status status)
{
    model->lanes[job->lane].counts.rejected++;
    job->origin = REFUSED;
    model_settle(model, job, status);
    return status;
}

static lw_status drop(struct model *model, struct job *job)
{
    model->lanes[job->lane].counts.dropped++;
    job->origin = REFUSED;
    model_settle(model, job, LW_CANCELLED);
    return LW_OK;
}

/* Of those that wait in the lane's strand and begin a job, the oldest of the least urgent. */
static struct job *victim_in_strand(struct model *model, const struct job *newcomer)
{
    struct job *victim = NULL;
    EACH_JOB (job, model)
        if (job->lane == newcomer->lane && job->place == IN_STRAND && job->kind <= TASK &&
            job->priority < (victim ? victim : newcomer)->priority)
            victim = job;
    return victim;
}

static lw_status admit(struct model *model, struct job *job)
{
    if (passes_strand(model, job))
        put(model, job, QUEUED);
    return LW_OK;
}

static lw_status evict_for(struct model *model, struct job *job, bool has_share)
{
    struct job *listed = victim_in_strand(model, job);
    struct job *victim;
    while (has_share && (victim = first(model, job->lane, IN_QUEUE, LEAST_URGENT)) &&
           victim->priority < (listed ? listed->priority + 1 : job->priority)) {
        enum place was = victim->place;
        victim->place = GONE;
        if (was == DEAD_WITHOUT_ROOM)
            continue;
        bool is_lost = was == QUEUED && (victim->kind == POST || victim->kind == TASK);
        model->lanes[job->lane].counts.cancelled += was == DEAD_WITH_ROOM;
        if (was == QUEUED && !is_lost)
            put(model, victim, DISPLACED);
        struct job *ahead = first(model, job->lane, AT(WAITING), MOST_URGENT);
        if (passes_strand(model, job))
            put(model, job, ahead && ahead->priority >= job->priority ? WAITING : QUEUED);
        let_waiting_in(model, job->lane);
        return is_lost ? drop(model, victim) : LW_OK;
    }
    /* A cancelled task that has just gone may be all that made the queue too old. */
    if (has_share && takes_new_work(model, job->lane))
        return admit(model, job);
    if (!listed)
        return refuse(model, job, LW_REJECTED);
    listed->place = GONE;
    model_enter(model, job);
    return drop(model, listed);
}

lw_status model_offer(struct model *model, struct job *job)
{
    struct model_lane *lane = &model->lanes[job->lane];
    bool has_share = !job->names_strand || strand_has_place(model, job->lane);
    if (has_share && takes_new_work(model, job->lane))
        return admit(model, job);
    if (lane->policy == LW_DROP_LOWEST)
        return evict_for(model, job, has_share);
    if (lane->policy == LW_DROP_NEWEST)
        return drop(model, job);
    if (lane->policy != LW_BLOCK && lane->policy != LW_CALLER_RUNS)
        return refuse(model, job, LW_REJECTED);
    if (job->has_own_thread) {
        put(model, job, BLOCKED);
        return LW_OK;
    }
    if (model->on_main_thread)
        return refuse(model, job, LW_MAIN_THREAD_BLOCKED);
    if (lane->policy == LW_BLOCK || job->names_strand)
        return refuse(model, job, LW_REJECTED); /* block-ms is 0 */
    lane->counts.caller_ran++;
    end_run(model, job);
    return LW_OK;
}

/* Time */

static bool is_a_tie(const struct model *model, int lanes)
{
    for (int lane = 0; lane < lanes; lane++)
        if (model->now == model->lanes[lane].refusals_resume)
            return true;
    return false;
}

/* Only the time inside its drains is the main lane's. */
static void pass_time(struct model *model, uint64_t units, bool is_draining_main)
{
    uint64_t before = model->now;
    for (model->now += units; is_a_tie(model, is_draining_main ? LANES : WORKER_LANES);)
        model->now++;
    if (!is_draining_main)
        model->lanes[MAIN].refusals_resume += model->now - before;
}

void model_pass_time(struct model *model, uint64_t units)
{
    pass_time(model, units, false);
}

/* Running */

static struct job *next_in_turn(struct model *model, int lane)
{
    struct job *refusal = first(model, lane, AT(ASIDE), MOST_URGENT);
    struct job *rivals[] = {first(model, lane, AT(DISPLACED), MOST_URGENT),
                            model->now >= model->lanes[lane].refusals_resume ? refusal : NULL,
                            first(model, lane, IN_QUEUE, MOST_URGENT)};
    struct job *best = NULL;
    for (size_t i = 0; i < sizeof rivals / sizeof *rivals; i++)
        if (rivals[i] && (!best || rivals[i]->priority > best->priority))
            best = rivals[i];
    return best ? best : refusal;
}

static struct job *take(struct model *model, int lane)
{
    model->lanes[lane].began = model->now;
    struct job *job;
    while ((job = next_in_turn(model, lane))) {
        model->lanes[lane].counts.cancelled += job->place == DEAD_WITH_ROOM;
        job->place = job->settled ? GONE : RUNNING;
        serve_line(model, lane);
        advance_strand(model, lane);
        if (job->place == RUNNING)
            break;
    }
    return job;
}

void model_step(struct model *model, int lane)
{
    struct model_lane *own = &model->lanes[lane];
    struct job *job = lane == MAIN ? take(model, lane) : own->running;
    own->running = NULL;
    if (!job)
        return;
    pass_time(model, 1, lane == MAIN);
    if (job->origin == REFUSED && own->began >= own->refusals_resume)
        own->refusals_resume = own->began + REFUSALS_SHARE * (model->now - own->began);
    end_run(model, job);
}

void model_come_to_rest(struct model *model)
{
    for (int lane = 0; lane < LANES; lane++) {
        let_waiting_in(model, lane);
        advance_strand(model, lane);
        if (lane != MAIN && !model->lanes[lane].running)
            model->lanes[lane].running = take(model, lane);
    }
    serve_line(model, MAIN);
}

/* Shutdown */

void model_turn_producers_away(struct model *model)
{
    EACH_JOB (job, model)
        if (job->place == BLOCKED)
            (void)refuse(model, job, LW_CLOSED);
}

bool model_discard_main(struct model *model)
{
    bool found = false;
    for (struct job *job; (job = first(model, MAIN, IN_QUEUE | LISTED, BY_ARRIVAL));) {
        model->lanes[MAIN].counts.cancelled += job->place != DEAD_WITHOUT_ROOM;
        found |= !job->settled;
        job->place = GONE;
        model_settle(model, job, LW_CANCELLED);
    }
    return found;
}
