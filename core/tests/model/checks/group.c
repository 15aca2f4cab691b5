/* A group's members, its runners and their deques. Every member is a probe, and the waiter reads
 * them all, so the group must settle after each has been freed. */
#include "rig.h"

#include "group/state.h"

static lw_group *group;
static LW_ATOMIC(uint32_t) posts_left, posted;

static lw_result post_some(void *probe);

static void post_member(lw_task_fn run)
{
    struct probe *probe = new_probe();
    if (lw_group_post(group, run, probe, probe_free) == LW_OK)
        lw_fetch_add(&posted, 1, LW_RELAXED);
    else
        probe_free(probe);
}

static lw_result post_some(void *probe)
{
    probe_run(probe);
    for (unsigned posts = model_choose(4); posts > 0; posts--)
        if ((int32_t)lw_fetch_sub(&posts_left, 1, LW_RELAXED) > 0)
            post_member(post_some);
    return lw_ok(NULL, NULL);
}

/* As if its owner had posted often, and had since been robbed of nearly all its fenced members. */
static void lighten(struct lw_deque *unused_so_far)
{
    lw_store(&unused_so_far->fenced, 1 + model_choose(2), LW_RELAXED);
}

static void open_group(unsigned threads, lw_policy policy)
{
    open_rig((struct shape){.threads = threads, .capacity = 2, .policy = policy});
    group = lw_group_new(rig.lane, LW_NORMAL);
    if (maybe())
        lighten(&group->first_runner.deque);
    lw_store(&posts_left, 8, LW_RELAXED);
}

CHECK(a_group_runs_each_member_once_before_it_settles)
{
    open_group(2 + model_choose(2), LW_BLOCK);
    for (unsigned posts = 1 + model_choose(2); posts > 0; posts--)
        post_member(post_some);
    EXPECT(finish(lw_group_close(group)) == LW_OK);
    EXPECT(probes_run() == lw_load(&posted, LW_RELAXED));
    EXPECT(metrics_of(rig.lane).pending == 0);
    close_rig();
}

static LW_ATOMIC(uint32_t) taken;

static lw_result be_taken(void *probe)
{
    probe_run(probe);
    count_up(&taken);
    return lw_ok(NULL, NULL);
}

/* Each member needs the other worker, which may be just leaving. */
static lw_result post_and_wait(void *probe)
{
    probe_run(probe);
    for (unsigned posts = 3; posts > 0; posts--) {
        uint32_t before = lw_fetch_add(&taken, 0, LW_RELAXED);
        dawdle();
        post_member(be_taken);
        wait_for(&taken, before + 1);
    }
    return lw_ok(NULL, NULL);
}

static lw_result post_a_waiter(void *probe)
{
    probe_run(probe);
    post_member(post_and_wait);
    return lw_ok(NULL, NULL);
}

CHECK(a_member_is_not_left_waiting_while_a_worker_idles)
{
    open_group(2, LW_BLOCK);
    post_member(maybe() ? post_and_wait : post_a_waiter);
    EXPECT(finish(lw_group_close(group)) == LW_OK);
    close_rig();
}

static void *post_add_or_cancel(void *unused)
{
    for (unsigned steps = 1 + model_choose(2); steps > 0; steps--) {
        unsigned step = model_choose(6);
        if (step == 0)
            lw_group_cancel(group);
        else if (step < 3)
            EXPECT(lw_group_add(group, submit_probe(rig.lane, any_priority())) == LW_OK);
        else
            post_member(maybe() ? post_some : probe_task);
    }
    return unused;
}

CHECK(a_group_that_fails_or_is_cancelled_frees_all_that_it_took)
{
    open_group(2, any_policy());
    race(2, post_add_or_cancel);
    lw_later *later = lw_group_close(group);
    if (maybe())
        (void)lw_cancel(later);
    (void)finish(later);
    (void)probes_run();
    close_rig();
}

/* The deque alone, which reaches its rare paths far more often. */

static struct lw_deque deque;

static void push_probe(void)
{
    EXPECT(lw_deque_reserve(&deque));
    if (!lw_deque_push(&deque,
                       &(struct lw_member){.arg = new_probe(), .tag = model_choose(4) == 0}))
        lw_deque_announce(&deque);
}

static bool pop_probe(void)
{
    const struct lw_member *member = lw_deque_pop(&deque);
    if (member)
        probe_run(member->arg);
    return member;
}

static void *steal_some(void *unused)
{
    struct lw_member member;
    for (unsigned steals = 1 + model_choose(3); steals > 0; steals--)
        if (lw_deque_steal(&deque, maybe(), &member))
            probe_run(member.arg);
    return unused;
}

static void race_with_thieves(unsigned pushes)
{
    for (unsigned i = 0; i < pushes; i++)
        push_probe();
    pthread_t thieves[] = {start(steal_some, NULL), start(steal_some, NULL)};
    for (unsigned steps = 1 + model_choose(5); steps > 0; steps--) {
        bool pushes_one = maybe();
        pushes += pushes_one;
        if (pushes_one)
            push_probe();
        else
            (void)pop_probe();
    }
    join(thieves[0]);
    join(thieves[1]);
    while (pop_probe())
        continue;
    EXPECT(probes_run() == pushes);
    lw_deque_free(&deque);
}

CHECK(a_deque_gives_each_member_to_one_thread)
{
    lw_deque_init(&deque);
    /* Nearly a ring's worth, so that it is outgrown while thieves are at work. */
    race_with_thieves(model_choose(4) ? model_choose(4) : 31);
}

CHECK(a_deque_gives_a_lightly_fenced_member_to_one_thread)
{
    lighten(&deque);
    race_with_thieves(1 + model_choose(3));
}

CHECK(a_deque_that_its_owner_has_left_needs_no_heavy_fence)
{
    lighten(&deque);
    for (int i = 0; i < 3; i++)
        push_probe();
    pthread_t thief = start(steal_some, NULL);
    lw_deque_restore_fences(&deque);
    join(thief);
    EXPECT(lw_load(&deque.fenced, LW_RELAXED) == SIZE_MAX);
    for (struct lw_member member; lw_deque_steal(&deque, 0, &member);)
        probe_run(member.arg);
    EXPECT(probes_run() == 3);
    lw_deque_free(&deque);
}
