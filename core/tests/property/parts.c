/* Random mixes of groups, strands, pipelines and deadlines on the main lane, where each tick runs
 * one function. The rules leave some choices to the lane, so this model does not predict which
 * function runs: it checks that the one which does is allowed to, and that one does if any can.
 * LANEWAY_SEED=n runs one sequence alone. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define UNIT LW_SECONDS(100)

enum {
    MOST_WORK = 2048,
    MOST_OWNERS = 256,
    STRANDS = 3,
    MOST_STAGES = 3,
    MOST_ITEMS = 8,
    USER_ERROR = 7
};

enum kind { TASK, TURN, ROOT, MEMBER, PULL, CARRY };

/* A group or a pipeline. */
struct owner {
    struct probe probe; /* first, so that probe_free frees this */
    lw_group *group;
    lw_later *later; /* NULL while a group is open */
    lw_priority priority;
    int error;

    lw_stage stages[MOST_STAGES];
    size_t stage_count, window, length;
    size_t pulled, alive, passed[MOST_STAGES];
    struct work *puller;
};

/* A call that is due; for CARRY, an item's next one. */
struct work {
    struct probe probe; /* first, as above */
    enum kind kind;
    lw_priority priority;
    bool is_due, is_from_member;
    struct owner *owner;
    size_t strand, number, stage;
    lw_later *later;
    uint64_t deadline; /* in units, of which it has half a one less; 0 for none */
    bool is_shielded;
    int error;
};

static struct {
    uint64_t random, now;
    struct rig rig;
    lw_lane *strands[STRANDS];
    struct work work[MOST_WORK];
    struct owner owners[MOST_OWNERS];
    size_t work_count, owner_count;
    uint64_t calls, shed;
    bool members_waited[LW_PRIORITY_COUNT], tasks_waited[LW_PRIORITY_COUNT];
} mix;

static uint64_t shed_in_all;

#define EACH_WORK(item)                                                                            \
    for (struct work * (item) = mix.work; (item) < mix.work + mix.work_count; (item)++)

static uint32_t pick(uint32_t sides)
{
    return random_below(&mix.random, sides);
}

static lw_priority any_priority(void)
{
    return (lw_priority)(LW_LOW + (int)pick(3));
}

static struct work *new_work(enum kind kind, lw_priority priority, struct owner *owner)
{
    assert_in_range(mix.work_count, 0, MOST_WORK - 1);
    struct work *work = &mix.work[mix.work_count++];
    *work = (struct work){.kind = kind, .priority = priority, .owner = owner, .is_due = true};
    return work;
}

/* The rules */

static bool is_alive(const struct work *work)
{
    return work->is_due && !(work->owner && work->owner->error);
}

static bool is_held_by_strand(const struct work *work)
{
    for (const struct work *other = mix.work; work->kind == TURN && other < work; other++)
        if (other->kind == TURN && other->strand == work->strand && other->is_due)
            return true;
    return false;
}

static bool is_ready(const struct work *work)
{
    if (!is_alive(work) || is_held_by_strand(work))
        return false;
    const struct owner *owner = work->owner;
    if (work->kind == PULL)
        return owner->alive < owner->window;
    return work->kind != CARRY || !owner->stages[work->stage].in_order ||
           owner->passed[work->stage] == work->number;
}

static bool is_queued_on_arrival(const struct work *work)
{
    return work->kind == TASK || work->kind == ROOT;
}

/* Must first run before second? Both are ready. */
static bool goes_before(const struct work *first, const struct work *second)
{
    if (first->priority != second->priority)
        return first->priority > second->priority;
    if (first->kind == MEMBER) /* depth first */
        return second->kind == MEMBER && first->owner == second->owner && first->is_from_member &&
               first > second;
    return is_queued_on_arrival(first) && second->kind != MEMBER && first < second;
}

/* Members and their equals in the queue take turns. A turn may be spent on something that is
 * skipped, so this holds only until anything has been cancelled. */
static void check_turn_taking(const struct work *running)
{
    bool has_members = false;
    bool has_tasks = false;
    bool has_skips = false;
    EACH_WORK (other) {
        has_skips |= other->priority == running->priority &&
                     (other->error || (other->owner && other->owner->error));
        if (other->priority == running->priority && is_ready(other)) {
            has_members |= other->kind == MEMBER;
            has_tasks |= is_queued_on_arrival(other);
        }
    }
    int level = running->priority - LW_IDLE;
    bool members_wait = running->kind != MEMBER && has_members;
    bool tasks_wait = running->kind == MEMBER && has_tasks;
    assert_false(!has_skips && members_wait && mix.members_waited[level]);
    assert_false(!has_skips && tasks_wait && mix.tasks_waited[level]);
    mix.members_waited[level] = members_wait;
    mix.tasks_waited[level] = tasks_wait;
}

static bool is_on_deadline(const struct work *work)
{
    return work->deadline && !work->is_shielded;
}

/* Shedding is the lane's choice, but only for work with a deadline, and with other work behind. */
static void notice_shedding(void)
{
    EACH_WORK (work) {
        lw_result result;
        if (!work->is_due || !work->later || !lw_poll(work->later, &result))
            continue;
        assert_status(result.error, LW_TIMED_OUT);
        assert_true(is_on_deadline(work));
        work->is_due = false;
        work->error = LW_TIMED_OUT;
        mix.shed++;
    }
}

static void pass_a_unit(const struct work *running)
{
    advance_clock(UNIT);
    mix.now++;
    EACH_WORK (work) {
        if (work->deadline != mix.now || work->is_shielded || (!work->is_due && work != running))
            continue;
        EVENTUALLY(lw_poll(work->later, NULL));
        /* The timer's thread settles the task first, and only then moves its strand on. */
        flush_timers(mix.rig.lane);
        work->is_due = false;
        work->error = LW_CANCELLED;
    }
}

static void begin_call(struct work *work)
{
    notice_shedding();
    assert_true(is_ready(work));
    EACH_WORK (other)
        if (other != work && is_ready(other) && goes_before(other, work))
            fail_msg("work %td (kind %d) ran before %td (kind %d)", work - mix.work, work->kind,
                     other - mix.work, other->kind);
    check_turn_taking(work);
    assert_false(lw_cancelled());
    uint64_t left = lw_time_left();
    if (is_on_deadline(work))
        assert_int_equal(left / UNIT, work->deadline - mix.now - 1);
    else
        assert_true(left == LW_FOREVER);
    work->is_due = false;
    mix.calls++;
    probe_run(work);
    pass_a_unit(work); /* which also ends the tick */
}

static lw_result succeed_mostly(struct owner *owner, lw_result success)
{
    if (pick(30))
        return success;
    owner->error = USER_ERROR;
    return lw_fail(USER_ERROR, NULL);
}

/* Functions */

static lw_result run_task(void *work)
{
    begin_call(work);
    return give(NULL);
}

static lw_result run_member(void *arg)
{
    struct work *work = arg;
    begin_call(work);
    for (uint32_t children = mix.work_count < MOST_WORK / 4 ? pick(5) % 3 : 0; children > 0;
         children--) {
        struct work *child = new_work(MEMBER, work->priority, work->owner);
        child->is_from_member = work->kind == MEMBER;
        assert_ok(lw_group_post(work->owner->group, run_member, child, probe_free));
    }
    return succeed_mostly(work->owner, give(NULL));
}

static void free_item(void *item)
{
    ((struct work *)item)->owner->alive--;
    probe_free(item);
}

static lw_result pull(void *arg)
{
    struct owner *owner = arg;
    begin_call(owner->puller);
    if (owner->pulled == owner->length)
        return give(NULL);
    struct work *item = new_work(CARRY, LW_NORMAL, owner);
    item->number = owner->pulled++;
    owner->alive++;
    owner->puller = new_work(PULL, LW_NORMAL, owner);
    return lw_ok(item, free_item);
}

static lw_result carry(void *value, void *arg)
{
    struct work *item = value;
    struct owner *owner = arg;
    begin_call(item);
    owner->passed[item->stage++]++;
    item->is_due = item->stage < owner->stage_count;
    return succeed_mostly(owner, give(item));
}

/* Steps */

static void submit(void)
{
    struct work *work = new_work(pick(2) ? TASK : TURN, any_priority(), NULL);
    work->strand = pick(STRANDS);
    work->later = lw_submit(work->kind == TURN ? mix.strands[work->strand] : mix.rig.main,
                            work->priority, run_task, work, probe_free);
    if (pick(2))
        return;
    uint64_t units = 1 + pick(12);
    work->deadline = mix.now + units;
    work->is_shielded = pick(4) == 0;
    lw_later *later = lw_ref(work->later);
    lw_unref(lw_timeout(work->is_shielded ? lw_shield(later) : later, units * UNIT - UNIT / 2));
}

static void cancel_task(void)
{
    struct work *work =
        mix.work_count ? &mix.work[mix.work_count - 1 - pick(8) % mix.work_count] : NULL;
    if (!work || !work->later)
        return;
    assert_int_equal(lw_cancel_unstarted(work->later), work->is_due);
    work->error = work->is_due ? LW_CANCELLED : work->error;
    work->is_due = false;
}

static struct owner *new_owner(lw_priority priority)
{
    mix.owners[mix.owner_count].priority = priority;
    return &mix.owners[mix.owner_count++];
}

static struct owner *recent_owner(void)
{
    return mix.owner_count ? &mix.owners[mix.owner_count - 1 - pick(3) % mix.owner_count] : NULL;
}

static void post_root(void)
{
    struct owner *owner = recent_owner();
    if (!owner || owner->later) {
        owner = new_owner(any_priority());
        owner->group = lw_group_new(mix.rig.main, owner->priority);
    }
    struct work *work = new_work(ROOT, owner->priority, owner);
    lw_status status = lw_group_post(owner->group, run_member, work, probe_free);
    assert_status(status, owner->error ? LW_CANCELLED : LW_OK);
    if (status != LW_OK)
        probe_free(work);
}

static void close_group(void)
{
    struct owner *owner = recent_owner();
    if (owner && !owner->later)
        owner->later = lw_group_close(owner->group);
}

static void start_pipeline(void)
{
    struct owner *owner = new_owner(LW_NORMAL);
    owner->stage_count = 1 + pick(MOST_STAGES);
    owner->window = 1 + pick(4);
    owner->length = pick(MOST_ITEMS);
    for (size_t i = 0; i < owner->stage_count; i++)
        owner->stages[i] = (lw_stage){mix.rig.main, carry, pick(2)};
    owner->puller = new_work(PULL, LW_NORMAL, owner);
    owner->later = lw_pipeline(mix.rig.main, pull, owner->stages, owner->stage_count, owner->window,
                               owner, probe_free);
}

static void cancel_owner(void)
{
    struct owner *owner = recent_owner();
    if (!owner || pick(3) || (owner->later && lw_poll(owner->later, NULL)))
        return;
    if (owner->later)
        assert_int_equal(lw_cancel(owner->later), !owner->error);
    else
        lw_group_cancel(owner->group);
    owner->error = owner->error ? owner->error : LW_CANCELLED;
}

static size_t count_ready(void)
{
    size_t count = 0;
    EACH_WORK (work)
        count += is_ready(work);
    return count;
}

static void tick(void)
{
    uint64_t calls = mix.calls;
    uint64_t shed = mix.shed;
    uint64_t pending = metrics_of(mix.rig.main).pending;
    assert_ok(lw_tick(mix.rig.runtime));
    notice_shedding();
    assert_true(mix.calls == calls + 1 || (mix.calls == calls && !count_ready()));
    assert_true(mix.shed - shed < pending || mix.shed == shed);
    assert_int_equal(metrics_of(mix.rig.main).shed, mix.shed);
}

/* An owner that has failed settles once the lane has come to what it skips. */
static void check_owner(struct owner *owner, bool lane_is_empty)
{
    bool is_done = owner->later != NULL;
    bool is_freed = owner->group || count_of(&owner->probe.frees);
    EACH_WORK (work)
        if (work->owner == owner) {
            is_done &= !is_alive(work);
            is_freed &= work->kind == PULL || count_of(&work->probe.frees);
        }
    lw_result result;
    if (owner->later && lw_poll(owner->later, &result)) {
        assert_true(is_done && is_freed);
        assert_status(result.error, owner->error);
    } else {
        assert_false(is_done && (!owner->error || lane_is_empty));
    }
}

static void check_results(bool lane_is_empty)
{
    for (size_t i = 0; i < mix.owner_count; i++)
        check_owner(&mix.owners[i], lane_is_empty);
    EACH_WORK (work) {
        lw_result result = {0};
        if (!work->later)
            continue;
        assert_int_equal(lw_poll(work->later, &result), !work->is_due);
        assert_status(result.error, work->error);
    }
}

static void run_mix(uint64_t seed)
{
    static void (*const steps[])(void) = {
        submit,    submit,    submit,      submit,         submit,       cancel_task,
        post_root, post_root, close_group, start_pipeline, cancel_owner, tick,
        tick,      tick,      tick,        tick,           tick,         tick,
        tick,      tick,      tick,        tick,           tick};
    memset(&mix, 0, sizeof mix);
    mix.random = seed * UINT64_C(0x9E3779B97F4A7C15) | 1;
    capture_log();
    note_for_failure("LANEWAY_SEED=%llu", (unsigned long long)seed);
    use_pair(seed % pair_count());
    mix.rig = open_rig_with(make_config("lanes: {work: {threads: 1}}\n"
                                        "main: {queue-capacity: 1024, budget-micros: 60000000}"));
    for (size_t i = 0; i < STRANDS; i++)
        mix.strands[i] = lw_strand_new(mix.rig.main, 1 + (unsigned)i / 2);
    for (uint32_t left = 20 + pick(200); left > 0; left--) {
        steps[pick(COUNT_OF(steps))]();
        check_results(false);
    }
    for (struct owner *owner = mix.owners; owner < mix.owners + mix.owner_count; owner++)
        owner->later = owner->later ? owner->later : lw_group_close(owner->group);
    for (size_t i = 0; i < STRANDS; i++)
        lw_strand_close(mix.strands[i]);
    while (count_ready())
        tick();
    tick();
    check_results(true);
    shed_in_all += mix.shed;
    assert_true(lw_close(mix.rig.runtime) != LW_TIMED_OUT);
    for (size_t i = 0; i < mix.owner_count; i++)
        lw_unref(mix.owners[i].later);
    EACH_WORK (work) {
        assert_int_equal(count_of(&work->probe.frees), work->kind != PULL);
        lw_unref(work->later);
    }
}

TEST(groups_strands_pipelines_and_deadlines_keep_their_rules_in_any_mix)
{
    const char *chosen = getenv("LANEWAY_SEED");
    if (chosen) {
        run_mix(strtoull(chosen, NULL, 10));
        return;
    }
    for (uint64_t seed = 0; seed < scaled(200, 5000); seed++)
        run_mix(seed);
    assert_true(shed_in_all > 0);
}
