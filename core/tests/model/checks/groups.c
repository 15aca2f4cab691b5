/* Groups, strands and pipelines, whose tasks share plain data. */
#include "rig.h"

#include <laneway/group.h>
#include <laneway/pipeline.h>
#include <laneway/strand.h>

static lw_group *group;
static LW_ATOMIC(uint32_t) members;

static lw_result run_member(void *probe);

static void post_member(void)
{
    struct probe *probe = new_probe();
    EXPECT(lw_group_post(group, run_member, probe, probe_free) == LW_OK);
}

static lw_result run_member(void *probe)
{
    probe_run(probe);
    for (unsigned children = model_choose(4); children > 0; children--)
        if (lw_fetch_add(&members, 1, LW_RELAXED) < 5)
            post_member();
    return lw_ok(NULL, NULL);
}

CHECK(a_group_settles_after_each_task_that_its_tasks_post)
{
    open_rig((struct shape){.threads = 2 + model_choose(2), .capacity = 8});
    group = lw_group_new(rig.lane, LW_NORMAL);
    EXPECT(group);
    post_member();
    EXPECT(finish(lw_group_close(group)) == 0);
    uint32_t children = lw_load(&members, LW_RELAXED);
    EXPECT(probes_run() == 1 + (children < 5 ? children : 5));
    close_rig();
}

static lw_lane *strand;
static unsigned strand_runs;

static void run_on_strand(void *probe)
{
    probe_run(probe);
    strand_runs++;
}

static void *post_to_strand(void *unused)
{
    for (int i = 0; i < 2; i++) {
        dawdle();
        EXPECT(lw_post(strand, LW_NORMAL, run_on_strand, new_probe(), probe_free) == LW_OK);
    }
    return unused;
}

CHECK(a_strand_runs_every_task_and_one_at_a_time)
{
    open_rig((struct shape){.threads = 2, .capacity = 16});
    strand = lw_strand_new(rig.lane, 1);
    EXPECT(strand);
    race(2, post_to_strand);
    if (maybe())
        wait_for_probes();
    lw_strand_close(strand);
    close_rig();
    EXPECT(strand_runs == 4);
}

enum { ITEMS = 3 };

static struct probe *items[ITEMS];
static unsigned items_made, items_seen;

static lw_result next_item(void *unused)
{
    (void)unused;
    if (items_made == ITEMS)
        return lw_ok(NULL, NULL);
    return lw_ok(items[items_made++] = new_probe(), probe_free);
}

static lw_result work_on_item(void *item, void *unused)
{
    (void)unused;
    probe_run(item);
    return lw_ok(item, NULL);
}

static lw_result take_in_order(void *item, void *unused)
{
    (void)unused;
    EXPECT(item == items[items_seen++] && ((struct probe *)item)->runs == 1);
    return lw_ok(item, NULL);
}

CHECK(a_pipeline_hands_each_item_on_in_order)
{
    open_rig((struct shape){.threads = 2, .capacity = 8});
    const lw_stage stages[] = {{rig.lane, work_on_item, false},
                               {maybe() ? rig.lane : NULL, take_in_order, true}};
    EXPECT(finish(lw_pipeline(rig.lane, next_item, stages, 2, 1 + model_choose(3), NULL, NULL)) ==
           0);
    EXPECT(items_seen == ITEMS);
    close_rig();
}
