/* Tasks that are more than posts: requests with a timeout, and those of a replay, each of which
 * enters the lane as its original did. The producers offer those that have no source, and each task
 * that runs sets off its own followers. Nobody waits for an answer. A request that is refused, or
 * times out unrun, counts as dropped. */
#include "lane/lane.h"
#include "lane/stand_ins.h"
#include "replay/recording.h"

#include <laneway/laneway.h>

#include <stdatomic.h>
#include <stdlib.h>

/* A follower that is due sooner than this is not worth a timer. */
#define SHORTEST_LAG_NS LW_US(20)

static struct {
    lw_runtime *runtime;
    lw_lane *lane;
    const struct recording *recording; /* NULL for a load that is made up */
    uint64_t timeout_ns;               /* if not 0, in place of those that were recorded */
} scene;

/* A task, from its offer until it has ended and its followers have all been offered. */
struct act {
    atomic_uint holds;
    void *ticket;
    struct stand_in *strand, *jobs_strand;
    uint64_t deadline; /* LW_FOREVER if it has none */
    uint64_t follower; /* the next to be offered, or 0 */
    lw_group *group;   /* if it is a member, until it has run */
    lw_later *later;   /* its own, if it has followers and is no member */
    lw_promise *pause; /* until the next follower is due */
    uint64_t ended;
    struct recorded_task next; /* that follower, from the task's start */
};

static struct act *hold(struct act *act)
{
    atomic_fetch_add(&act->holds, 1);
    return act;
}

static void let_go(void *arg)
{
    struct act *act = arg;
    if (atomic_fetch_sub(&act->holds, 1) > 1)
        return;
    void *ticket = act->ticket;
    lw_unref(act->later);
    stand_in_give_back(act->strand);
    stand_in_give_back(act->jobs_strand);
    free(act);
    if (ticket)
        lw_load_release(ticket);
}

static lw_lane *lane_of(const struct act *act)
{
    return act->strand ? act->strand->strand : scene.lane;
}

/* source is NULL if it has none. A follower may be on loan from another job, and then it is this
 * job's strand and deadline that it goes by. */
static struct act *new_act(const struct recorded_task *task, const struct act *source)
{
    struct act *act = must(calloc(1, sizeof *act));
    atomic_init(&act->holds, 1);
    act->follower = task->first_follower;
    act->strand = source && task->strands.at[0].number == task->jobs_strand && task->jobs_strand
                      ? stand_in_share(source->jobs_strand)
                      : stand_in_take(scene.lane, &task->strands);
    if (act->follower)
        act->jobs_strand = stand_in_share(source ? source->jobs_strand : act->strand);
    uint64_t timeout_ns = scene.timeout_ns ? scene.timeout_ns : task->deadline_ns;
    act->deadline = source && (task->keeps_deadline || scene.timeout_ns) ? source->deadline
                    : timeout_ns                                         ? lw_deadline(timeout_ns)
                                                                         : LW_FOREVER;
    return act;
}

/* Followers */

static lw_status enter(struct act *act, const struct recorded_task *task, const struct act *source);

static void read_follower(struct act *act, uint64_t place)
{
    act->follower =
        place && spool_read(&scene.recording->tasks, place - 1, &act->next, 1) ? place : 0;
}

static void offer_follower(struct act *source)
{
    const struct recorded_task *task = &source->next;
    struct act *act = new_act(task, source);
    lw_load_step step = step_of(task);
    act->ticket = lw_load_follower(source->ticket, &step);
    uint64_t after = act->ticket ? task->next_follower : 0;
    if (!act->ticket || enter(act, task, source) != LW_OK)
        let_go(act);
    read_follower(source, after);
}

static void end_pause(lw_result timeout, void *arg);

/* Those that came by way of another lane keep the time that they spent there. */
static void offer_what_follows_the_end(struct act *act)
{
    while (act->follower) {
        uint64_t due = act->ended + (act->next.follows_end ? act->next.lag_ns : 0);
        if (due > lw_deadline(SHORTEST_LAG_NS)) {
            act->group = NULL;
            lw_finally(lw_timeout_at(lw_promise_new(scene.runtime, &act->pause), due), NULL,
                       end_pause, hold(act), let_go);
            return;
        }
        offer_follower(act);
    }
}

static void end_pause(lw_result timeout, void *arg)
{
    struct act *act = arg;
    (void)lw_promise_settle(act->pause, lw_ok(NULL, NULL));
    if (timeout.error == LW_TIMED_OUT)
        offer_what_follows_the_end(act);
}

static void note_end(void *unused, void *arg)
{
    (void)unused;
    struct act *act = arg;
    act->ended = lw_now();
    offer_what_follows_the_end(act);
}

/* Running */

static lw_result serve(void *arg)
{
    struct act *act = arg;
    /* So that the reading is part of its run, and not of its wait or the next task's. */
    lw_load_advance(act->ticket, 0);
    read_follower(act, act->follower);
    while (act->follower && !act->next.follows_end) {
        lw_load_advance(act->ticket, act->next.lag_ns);
        offer_follower(act);
    }
    lw_load_task(act->ticket);
    if (act->group && act->follower)
        note_end(NULL, act);
    return lw_ok(NULL, NULL);
}

static lw_result serve_as_stage(void *unused, void *act)
{
    (void)unused;
    return serve(act);
}

static void serve_as_post(void *act)
{
    (void)serve(act);
}

/* Entering. Each way takes over the caller's hold if it returns LW_OK. */

/* A failure that nobody observes would be logged. */
static void ignore(lw_result result, void *unused)
{
    (void)result, (void)unused;
}

static void leave(lw_later *later, uint64_t deadline)
{
    lw_finally(deadline != LW_FOREVER ? lw_timeout_at(later, deadline) : later, NULL, ignore, NULL,
               NULL);
}

struct joining {
    struct act *act;
    lw_status status;
};

static lw_result post_member(void *unused, void *arg)
{
    (void)unused;
    struct joining *joining = arg;
    joining->status = lw_group_post(joining->act->group, serve, joining->act, let_go);
    return lw_ok(NULL, NULL);
}

/* Only a member's post takes no room. So this thread becomes one, for a moment, as a stage with no
 * lane that has been added to the group; and only a closed group never asks for room first. */
static lw_status enter_as_lone_member(struct act *act)
{
    struct joining joining = {act, LW_NO_MEMORY};
    lw_promise *cue = NULL;
    lw_later *poster =
        lw_map(lw_promise_new(scene.runtime, &cue), NULL, post_member, &joining, NULL);
    if (lw_group_add(act->group, poster) != LW_OK) {
        (void)lw_cancel(poster);
        lw_unref(poster);
    }
    lw_later *closed = lw_group_close(act->group);
    uint64_t deadline = act->deadline;
    (void)lw_promise_settle(cue, lw_ok(NULL, NULL));
    leave(closed, deadline);
    return joining.status;
}

static lw_status enter_new_group(struct act *act, const struct recorded_task *task)
{
    lw_group *group = act->group = lw_group_new(lane_of(act), task->priority);
    if (task->entrance == AS_MEMBER)
        return enter_as_lone_member(act);
    uint64_t deadline = act->deadline;
    lw_status status = lw_group_post(group, serve, act, let_go);
    leave(lw_group_close(group), deadline);
    return status;
}

static lw_later *wait_for_cue(void *unused, void *cue)
{
    (void)unused;
    return lw_ref(cue);
}

static void forget_cue(void *cue)
{
    lw_unref(cue);
}

/* A stage on its source's own Later is part of that job, as the lane counts pressure and waste. The
 * lane places a stage by its deadline, so one that is to have a deadline waits for *cue. */
static lw_later *begin(struct act *act, const struct recorded_task *task, const struct act *source,
                       lw_promise **cue)
{
    if (task->entrance == AS_NEW_JOB)
        return lw_submit(lane_of(act), task->priority, serve, act, let_go);
    lw_later *input = source && source->ended && source->later ? lw_ref(source->later)
                                                               : lw_settled(lw_ok(NULL, NULL));
    if (act->deadline != LW_FOREVER)
        input =
            lw_flat_map(input, NULL, wait_for_cue, lw_promise_new(scene.runtime, cue), forget_cue);
    return lw_map(lw_with_priority(input, task->priority), lane_of(act), serve_as_stage, act,
                  let_go);
}

static lw_status enter(struct act *act, const struct recorded_task *task, const struct act *source)
{
    if (task->entrance == AS_MEMBER && source && source->group) {
        act->group = source->group;
        return lw_group_post(act->group, serve, act, let_go);
    }
    if (task->entrance == AS_MEMBER || (task->entrance == AS_NEW_JOB && task->leads_members))
        return enter_new_group(act, task);
    if (task->entrance == AS_NEW_JOB && act->deadline == LW_FOREVER && !task->first_follower)
        return lw_post(lane_of(act), task->priority, serve_as_post, act, let_go);

    lw_promise *cue = NULL;
    lw_later *later = begin(hold(act), task, source, &cue);
    if (task->first_follower) {
        act->later = lw_ref(later);
        later = lw_on_value(later, NULL, note_end, hold(act), let_go);
    }
    leave(later, act->deadline);
    if (cue)
        (void)lw_promise_settle(cue, lw_ok(NULL, NULL));
    let_go(act);
    return LW_OK;
}

static lw_status offer_recorded(void *unused, lw_priority priority, void *ticket)
{
    (void)unused, (void)priority;
    uint64_t began = lw_now();
    struct recorded_task task;
    if (!spool_read(recording_openers(scene.recording), lw_load_tag(ticket), &task, 1))
        return LW_INVALID;
    struct act *act = new_act(&task, NULL);
    act->ticket = ticket;
    lw_load_excuse(ticket, lw_now() - began);
    lw_status status = enter(act, &task, NULL);
    if (status != LW_OK) {
        act->ticket = NULL; /* the producer keeps it */
        let_go(act);
    }
    return status;
}

static lw_result serve_request(void *ticket)
{
    lw_load_task(ticket);
    return lw_ok(NULL, NULL);
}

static lw_status offer_request(void *unused, lw_priority priority, void *ticket)
{
    (void)unused;
    leave(lw_submit(scene.lane, priority, serve_request, ticket, lw_load_release),
          scene.timeout_ns ? lw_deadline(scene.timeout_ns) : LW_FOREVER);
    return LW_OK;
}

lw_load_target lane_reenact(lw_runtime *runtime, lw_lane *lane, const struct recording *recording,
                            uint64_t timeout_ns)
{
    scene.runtime = runtime;
    scene.lane = lane;
    scene.recording = recording;
    scene.timeout_ns = timeout_ns;
    return (lw_load_target){.post = recording ? offer_recorded : offer_request,
                            .may_discard = true};
}
