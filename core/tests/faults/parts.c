/* Running short in groups, strands, pipelines, fork-join and deadlines. */
#include "faults.h"

#include <laneway/scatter.h>

/* Enough that a runner's deque must grow. */
enum { CHILDREN = 300, ITEMS = 6 };

static struct {
    lw_group *group;
    struct probe children[CHILDREN];
    bool is_taken[CHILDREN];
} family;

static void post_children(size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        family.is_taken[i] =
            survived(lw_group_post(family.group, probe_task, &family.children[i], probe_free));
}

static lw_result be_a_parent(void *probe)
{
    post_children(1, CHILDREN);
    return probe_task(probe);
}

static lw_result be_a_grandparent(void *probe)
{
    family.is_taken[0] =
        survived(lw_group_post(family.group, be_a_parent, &family.children[0], probe_free));
    return probe_task(probe);
}

static void run_group(void)
{
    struct rig rig = open_rig(2, 2, LW_BLOCK);
    struct probe root = {0};
    struct probe added = {0};
    begin_faults();
    family.group = lw_group_new(rig.lane, LW_NORMAL);
    if (survived(family.group ? LW_OK : LW_NO_MEMORY)) {
        bool has_root = survived(lw_group_post(family.group, be_a_grandparent, &root, probe_free));
        lw_later *later = submit_probe(rig.other, LW_NORMAL, &added);
        if (!survived(lw_group_add(family.group, later)))
            (void)survived(finish(later));
        bool ran_all = survived(finish(lw_group_close(family.group)));
        assert_int_equal(count_of(&root.frees), has_root);
        assert_int_equal(count_of(&added.frees), 1);
        for (size_t i = 0; i < CHILDREN; i++) {
            assert_int_equal(count_of(&family.children[i].frees), family.is_taken[i]);
            assert_true(!ran_all || count_of(&family.children[i].runs) == family.is_taken[i]);
        }
    }
    end_faults();
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_group_runs_and_frees_just_the_members_that_it_could_take)
{
    sweep(run_group);
}

static void use_strands(void)
{
    struct rig rig = open_rig(2, 64, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[5] = {0};
    bool is_taken[COUNT_OF(probes)] = {0};
    hold_workers(rig.lane, &gate, 2);
    begin_faults();
    lw_lane *outer = lw_strand_new(rig.lane, 2);
    lw_lane *strand = lw_strand_new(outer, 1);
    lw_strand_close(outer);
    lw_later *laters[4] = {0};
    if (survived(strand ? LW_OK : LW_NO_MEMORY)) {
        is_taken[0] = survived(post_probe(strand, LW_LOW, &probes[0]));
        laters[0] = submit_probe(strand, LW_HIGH, &probes[1]);
        laters[1] = lw_map(lw_settled(give(NULL)), strand, probe_map, &probes[2], probe_free);
        is_taken[1] = is_taken[2] = true;
        size_t taken = 0;
        (void)survived(lw_post_batch(strand, LW_CRITICAL, probe_run,
                                     (void *[]){&probes[3], &probes[4]}, 2, probe_free, &taken));
        is_taken[3] = taken > 0;
        is_taken[4] = taken > 1;
        laters[2] = lw_lane_idle(strand);
        laters[3] = lw_lane_has_room(strand);
    }
    lw_strand_close(strand);
    gate_open(&gate);
    for (size_t i = 0; strand && i < COUNT_OF(laters); i++)
        (void)survived(finish(laters[i]));
    end_faults();
    close_runtime(rig.runtime, LW_OK);
    uint64_t latest = 0;
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        assert_int_equal(count_of(&probes[i].frees), is_taken[i]);
        assert_true(!count_of(&probes[i].runs) || probes[i].order > latest);
        assert_true(count_of(&probes[i].runs) || refusals_so_far());
        latest = count_of(&probes[i].runs) ? probes[i].order : latest;
    }
}

TEST(a_strand_keeps_its_order_and_its_share_when_posts_fail)
{
    sweep(use_strands);
}

struct source {
    struct probe probe; /* first, so that probe_free frees this */
    struct probe items[ITEMS];
    size_t pulled;
};

static lw_result pull(void *arg)
{
    struct source *source = arg;
    return source->pulled < ITEMS ? probe_as_value(&source->items[source->pulled++]) : give(NULL);
}

static lw_result touch_item(void *item, void *arg)
{
    (void)arg;
    probe_run(item);
    return give(item);
}

static void run_pipeline(void)
{
    struct rig rig = open_rig(2, 1, LW_REJECT);
    struct source source = {0};
    begin_faults();
    const lw_stage stages[] = {{rig.lane, touch_item, false}, {rig.other, touch_item, true}};
    lw_later *later = lw_pipeline(rig.lane, pull, stages, 2, 4, &source, probe_free);
    bool is_whole = survived(finish(lw_timeout(later, HOURS(1))));
    EVENTUALLY(count_of(&source.probe.frees));
    end_faults();
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&source.probe.frees), 1);
    for (size_t i = 0; i < ITEMS; i++) {
        assert_int_equal(count_of(&source.items[i].frees), i < source.pulled);
        assert_true(!is_whole || count_of(&source.items[i].runs) == 2);
    }
}

TEST(a_pipeline_fails_cleanly_or_carries_every_item)
{
    sweep(run_pipeline);
}

static lw_lane *reposts_to;

static void post_again(void *probe)
{
    probe_run(probe);
    if (count_of(&((struct probe *)probe)->runs) < 3)
        (void)survived(lw_post(reposts_to, LW_NORMAL, post_again, probe, NULL));
}

static lw_later *submit_two(void *value, void *probes)
{
    (void)value;
    lw_unref(submit_probe(reposts_to, LW_NORMAL, probes));
    return submit_probe(reposts_to, LW_NORMAL, (struct probe *)probes + 1);
}

/* Each of these waits on a list, which a plain post cannot do without memory. */
static void wait_for_room(void)
{
    struct rig rig = open_rig(1, 1, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe probes[5] = {0};
    reposts_to = rig.lane;
    hold_workers(rig.lane, &gate, 1);
    lw_later *victim = submit_probe(rig.lane, LW_LOW, &probes[0]);
    lw_later *source = lw_submit(rig.other, LW_HIGH, give, NULL, NULL);
    lw_later *stage = lw_map(source, rig.lane, add, NULL, NULL);
    EVENTUALLY(metrics_of(rig.lane).waiting);
    begin_faults();
    bool has_evicted = survived(lw_post(rig.lane, LW_HIGH, post_again, &probes[1], NULL));
    lw_later *job = lw_flat_map(stage, rig.lane, submit_two, &probes[2], NULL);
    lw_finally(lw_ref(victim), rig.lane, probe_done, &probes[4], probe_free);
    gate_open(&gate);
    bool has_run = survived(finish(job));
    assert_status(finish(victim), has_evicted ? LW_CANCELLED : LW_OK);
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(count_of(&probes[1].runs) > 0, has_evicted);
    assert_true(!has_run || count_of(&probes[3].runs));
    assert_int_equal(count_of(&probes[2].frees), count_of(&probes[3].frees));
    assert_int_equal(count_of(&probes[4].frees), 1);
}

TEST(a_post_that_cannot_wait_for_room_evicts_nothing)
{
    sweep(wait_for_room);
}

static void use_absolute_times(void)
{
    struct rig rig = open_rig(1, 2, LW_BLOCK);
    struct probe probes[3] = {0};
    begin_faults();
    lw_later *timer =
        lw_at(rig.lane, LW_NORMAL, lw_deadline(HOURS(2)), probe_task, &probes[0], probe_free);
    lw_later *limited = lw_timeout_at(lw_ref(timer), lw_deadline(HOURS(1)));
    (void)lw_reschedule(limited, lw_deadline(HOURS(3)));
    (void)lw_reschedule(timer, 0);
    (void)survived(finish(limited));
    int error = finish(timer);
    assert_true(error == LW_CANCELLED ? refusals_so_far()
                                      : survived(error) == count_of(&probes[0].runs));
    lw_later *repeat =
        lw_every_after(rig.lane, LW_NORMAL, 0, HOURS(1), probe_run, &probes[1], probe_free);
    EVENTUALLY(count_of(&probes[1].runs) || lw_poll(repeat, NULL));
    lw_cancel(repeat);
    lw_finally(repeat, rig.other, probe_done, &probes[2], probe_free);
    assert_ok(lw_close(rig.runtime));
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_int_equal(count_of(&probes[i].frees), 1);
}

TEST(timers_and_deadlines_at_a_time_fail_cleanly_or_can_be_moved)
{
    sweep(use_absolute_times);
}

enum { SUMMED = 4096, SUMS = 512 };

/* Too large for the stack, so that the partial results are allocated. */
struct sums {
    size_t of[SUMS];
};

static void fold(size_t from, size_t to, void *partial, void *folded)
{
    ((struct sums *)partial)->of[SUMS - 1] += to - from;
    *(LW_ATOMIC(size_t) *)folded += to - from;
}

static void combine(void *into, const void *from, void *arg)
{
    (void)arg;
    ((struct sums *)into)->of[SUMS - 1] += ((const struct sums *)from)->of[SUMS - 1];
}

static void reduce(void *pool)
{
    struct sums sums = {0};
    LW_ATOMIC(size_t) folded = 0;
    if (survived(lw_scatter_reduce(pool, 0, SUMMED, &sums, sizeof sums, fold, combine, &folded,
                                   &(lw_split){1, SUMMED / 8})))
        assert_int_equal(folded, SUMMED);
    assert_int_equal(sums.of[SUMS - 1], folded);
}

static lw_result reduce_twice(void *pool)
{
    return (lw_result){.error = lw_scatter_join(pool, reduce, pool, reduce, pool)};
}

static void fork_and_join(void)
{
    struct rig rig = open_rig(1, 2, LW_BLOCK);
    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 2}, NULL);
    assert_non_null(pool);
    begin_faults();
    (void)survived(finish(lw_submit(rig.lane, LW_NORMAL, reduce_twice, pool, NULL)));
    end_faults();
    close_runtime(rig.runtime, LW_OK);
    lw_scatter_close(pool);
}

TEST(a_reduction_in_a_task_fails_cleanly_or_folds_everything)
{
    sweep(fork_and_join);
}
