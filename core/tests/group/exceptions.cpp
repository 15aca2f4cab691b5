// C++ exceptions that leave a member, a strand's task or a pipeline's function on the main lane.
// Plain checks, since the tests' support is C.
#include <laneway/laneway.h>

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0                                                                         \
                 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort()))

namespace
{

struct Thrown {
};

lw_runtime *runtime;
lw_lane *main_lane;
lw_group *group;
int made, freed, ran;

void *make()
{
    made++;
    return &made;
}

void release(void * /*unused*/)
{
    freed++;
}

lw_result run(void * /*unused*/)
{
    ran++;
    return lw_ok(nullptr, nullptr);
}

lw_result raise(void * /*unused*/)
{
    throw Thrown{};
}

void expect_one_exception(lw_later *later, int error)
{
    int caught = 0;
    lw_result result;
    for (int drains = 0; !lw_poll(later, &result); drains++) {
        EXPECT(drains < 1000);
        try {
            EXPECT(lw_main_drain(runtime) == LW_OK);
        } catch (const Thrown &) {
            caught++;
        }
    }
    EXPECT(caught == 1 && result.error == error && made == freed);
    lw_unref(later);
}

lw_result post_two(void * /*unused*/)
{
    EXPECT(lw_group_post(group, raise, make(), release) == LW_OK);
    EXPECT(lw_group_post(group, run, make(), release) == LW_OK);
    return lw_ok(nullptr, nullptr);
}

void an_exception_cancels_a_group(lw_task_fn first)
{
    group = lw_group_new(main_lane, LW_NORMAL);
    EXPECT(lw_group_post(group, first, make(), release) == LW_OK);
    expect_one_exception(lw_group_close(group), LW_CANCELLED);
    EXPECT(ran == 0);
}

void a_strand_goes_on_after_an_exception()
{
    lw_lane *strand = lw_strand_new(main_lane, 1);
    lw_unref(lw_submit(strand, LW_NORMAL, raise, make(), release));
    expect_one_exception(lw_submit(strand, LW_NORMAL, run, make(), release), LW_OK);
    lw_strand_close(strand);
}

lw_result next_item(void * /*unused*/)
{
    return lw_ok(make(), release);
}

lw_result raise_in_stage(void *item, void * /*unused*/)
{
    return raise(item);
}

void an_exception_cancels_a_pipeline(lw_task_fn next, lw_lane *stage_lane)
{
    const lw_stage stages[] = {{stage_lane, raise_in_stage, true},
                               {main_lane, raise_in_stage, true}};
    expect_one_exception(lw_pipeline(main_lane, next, stages, 2, 4, make(), release), LW_CANCELLED);
}

} // namespace

int main()
{
    runtime = lw_open(nullptr, nullptr);
    main_lane = lw_lane_get(runtime, "main");
    an_exception_cancels_a_group(raise);
    an_exception_cancels_a_group(post_two);
    a_strand_goes_on_after_an_exception();
    an_exception_cancels_a_pipeline(raise, main_lane);
    an_exception_cancels_a_pipeline(next_item, main_lane);
    an_exception_cancels_a_pipeline(next_item, nullptr);

    lw_lane_metrics metrics;
    EXPECT(lw_lane_read_metrics(main_lane, &metrics) == LW_OK);
    EXPECT(lw_main_drain(runtime) == LW_OK && metrics.pending == 0);
    EXPECT(lw_close(runtime) == LW_OK);
}
