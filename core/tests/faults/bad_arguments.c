/* A bad argument gives LW_INVALID or a failed Later. A call that returns a Later frees its argument
 * once, and one that returns a status leaves it to the caller. */
#include "faults.h"

#include <laneway/scatter.h>

#define BAD_PRIORITY ((lw_priority)(LW_CRITICAL + 1))

static struct probe probes[32];
static size_t probes_used;

static struct probe *next_probe(void)
{
    assert_in_range(probes_used, 0, COUNT_OF(probes) - 1);
    return &probes[probes_used++];
}

static lw_later *owner_of_probe(void)
{
    return lw_settled(probe_as_value(next_probe()));
}

static void assert_invalid(lw_later *later)
{
    int error = error_now(later);
    assert_true(error == LW_INVALID || !survived(error));
    for (size_t i = 0; i < probes_used; i++) {
        assert_int_equal(count_of(&probes[i].frees), 1);
        assert_int_equal(count_of(&probes[i].runs), 0);
    }
}

static void misuse_pipelines(lw_lane *lane)
{
    const lw_stage stages[] = {{.fn = NULL}, {.fn = probe_map}};
    const struct {
        lw_lane *lane;
        lw_task_fn next;
        const lw_stage *stages;
        size_t count, window;
    } cases[] = {{NULL, probe_task, NULL, 0, 1},
                 {lane, NULL, NULL, 0, 1},
                 {lane, probe_task, NULL, 1, 1},
                 {lane, probe_task, stages, 1, 1},
                 {lane, probe_task, &stages[1], SIZE_MAX, 1},
                 {lane, probe_task, NULL, 0, 0},
                 {lane, probe_task, NULL, 0, (1 << 20) + 1},
                 {lane, probe_task, NULL, 0, SIZE_MAX}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_invalid(lw_pipeline(cases[i].lane, cases[i].next, cases[i].stages, cases[i].count,
                                   cases[i].window, next_probe(), probe_free));
}

static void misuse_chains(lw_lane *lane)
{
    assert_invalid(lw_at(NULL, LW_NORMAL, 0, probe_task, next_probe(), probe_free));
    assert_invalid(lw_at(lane, BAD_PRIORITY, 0, probe_task, next_probe(), probe_free));
    assert_invalid(lw_every_after(lane, LW_NORMAL, 1, 0, probe_run, next_probe(), probe_free));
    assert_invalid(lw_every_after(lane, LW_NORMAL, 1, 1, NULL, next_probe(), probe_free));
    assert_invalid(lw_timeout_at(NULL, 0));
    assert_invalid(lw_with_priority(NULL, LW_HIGH));
    assert_invalid(lw_with_priority(owner_of_probe(), BAD_PRIORITY));
    assert_invalid(lw_flat_map(owner_of_probe(), lane, NULL, next_probe(), probe_free));
    assert_invalid(lw_all((lw_later *[]){owner_of_probe(), NULL, owner_of_probe()}, 3));
    lw_finally(NULL, lane, probe_done, next_probe(), probe_free);
    lw_finally(owner_of_probe(), lane, NULL, next_probe(), probe_free);
    assert_invalid(lw_group_close(NULL));
    assert_false(lw_reschedule(NULL, 0));
    assert_false(lw_cancel_unstarted(NULL));
    assert_status(lw_await_until(NULL, 0, NULL), LW_INVALID);
}

static void misuse_with_and_without_memory(void)
{
    struct rig rig = open_rig(1, 2, LW_BLOCK);
    begin_faults();
    misuse_pipelines(rig.lane);
    misuse_chains(rig.lane);
    end_faults();
    assert_int_equal(metrics_of(rig.lane).offered, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_bad_argument_gives_a_failed_later_and_is_freed_once_even_without_memory)
{
    sweep(misuse_with_and_without_memory);
}

TEST(groups_strands_and_fork_join_refuse_bad_arguments_and_take_nothing)
{
    struct rig rig = open_rig(1, 2, LW_BLOCK);
    struct probe probe = {0};
    lw_later *later = lw_settled(probe_as_value(&probe));
    assert_null(lw_group_new(NULL, LW_NORMAL));
    assert_null(lw_group_new(rig.lane, BAD_PRIORITY));
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    assert_status(lw_group_post(NULL, probe_task, &probe, probe_free), LW_INVALID);
    assert_status(lw_group_post(group, NULL, &probe, probe_free), LW_INVALID);
    assert_status(lw_group_add(NULL, later), LW_INVALID);
    assert_status(lw_group_add(group, NULL), LW_INVALID);
    lw_group_cancel(NULL);
    assert_ok(finish(lw_group_close(group)));

    assert_null(lw_strand_new(NULL, 1));
    assert_null(lw_strand_new(rig.lane, 0));
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    assert_status(lw_strand_set_capacity(rig.lane, 1), LW_INVALID);
    assert_status(lw_strand_set_capacity(strand, SIZE_MAX), LW_INVALID);
    assert_status(post_probe(strand, BAD_PRIORITY, &probe), LW_INVALID);
    lw_strand_close(strand);
    lw_strand_close(NULL);

    lw_scatter *pool = lw_scatter_open(&(lw_scatter_options){.threads = 1}, NULL);
    assert_status(lw_scatter_join(pool, probe_run, &probe, NULL, NULL), LW_INVALID);
    assert_status(lw_scatter_join(pool, NULL, NULL, probe_run, &probe), LW_INVALID);
    assert_status(lw_scatter_reduce(pool, 0, 1, &probe, sizeof probe, NULL, NULL, NULL, NULL),
                  LW_INVALID);
    lw_scatter_close(pool);

    assert_true(untouched(&probe));
    lw_unref(later);
    assert_spent(&probe, 0);
    close_runtime(rig.runtime, LW_OK);
}
