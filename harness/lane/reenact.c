/* Tasks that are more than posts: requests with a timeout, and those of a replay, each of which
 * enters the lane as its original did. Nobody waits for an answer. A request that is refused, or
 * times out unrun, counts as dropped. */
#include "lane/lane.h"
#include "replay/recording.h"

#include <laneway/laneway.h>

static struct {
    lw_runtime *runtime;
    lw_lane *lane;
    uint64_t timeout_ns; /* if not 0, in place of those that were recorded */
} scene;

static lw_result serve(void *ticket)
{
    lw_load_task(ticket);
    return lw_ok(NULL, NULL);
}

static lw_result serve_as_stage(void *unused, void *ticket)
{
    (void)unused;
    return serve(ticket);
}

/* A failure that nobody observes would be logged. */
static void ignore(lw_result result, void *unused)
{
    (void)result, (void)unused;
}

static lw_status leave(lw_later *later, uint64_t timeout_ns)
{
    lw_finally(timeout_ns ? lw_timeout(later, timeout_ns) : later, NULL, ignore, NULL, NULL);
    return LW_OK;
}

struct member {
    lw_group *group;
    void *ticket;
    lw_status status;
};

static lw_result post_member(void *unused, void *arg)
{
    (void)unused;
    struct member *member = arg;
    member->status = lw_group_post(member->group, serve, member->ticket, lw_load_release);
    return lw_ok(NULL, NULL);
}

/* Only a member's post takes no room. So this thread becomes one, for a moment, as a stage with no
 * lane that has been added to the group. */
static lw_status offer_member(lw_priority priority, void *ticket)
{
    struct member member = {lw_group_new(scene.lane, priority), ticket, LW_NO_MEMORY};
    lw_promise *cue = NULL;
    lw_later *poster =
        lw_map(lw_promise_new(scene.runtime, &cue), NULL, post_member, &member, NULL);
    if (lw_group_add(member.group, poster) != LW_OK) {
        (void)lw_cancel(poster);
        lw_unref(poster);
    }
    (void)leave(lw_group_close(member.group), 0);
    (void)lw_promise_settle(cue, lw_ok(NULL, NULL));
    return member.status;
}

static lw_status offer(void *unused, lw_priority priority, void *ticket)
{
    (void)unused;
    uint64_t tag = lw_load_tag(ticket);
    uint64_t timeout_ns = scene.timeout_ns ? scene.timeout_ns : tag_deadline_ns(tag);
    if (tag_entrance(tag) == AS_MEMBER)
        return offer_member(priority, ticket);
    if (tag_entrance(tag) == AS_ACCEPTED_WORK) {
        lw_later *source = lw_with_priority(lw_settled(lw_ok(NULL, NULL)), priority);
        return leave(lw_map(source, scene.lane, serve_as_stage, ticket, lw_load_release),
                     timeout_ns);
    }
    if (timeout_ns)
        return leave(lw_submit(scene.lane, priority, serve, ticket, lw_load_release), timeout_ns);
    return lw_post(scene.lane, priority, lw_load_task, ticket, lw_load_release);
}

lw_load_target lane_reenact(lw_runtime *runtime, lw_lane *lane, uint64_t timeout_ns)
{
    scene.runtime = runtime;
    scene.lane = lane;
    scene.timeout_ns = timeout_ns;
    return (lw_load_target){.post = offer, .may_discard = true};
}
