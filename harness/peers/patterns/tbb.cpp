/* oneTBB: task groups and parallel_pipeline. */
#include "pattern/workload.h"
#include "tbb_team.hpp"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_group.h>

namespace
{

struct tree {
    const workload *work;
    tbb::task_group group;

    void visit(size_t unit)
    {
        for (size_t child = 2 * unit; child <= 2 * unit + 1 && child <= work->count; child++)
            group.run([this, child] { visit(child); });
        work->task(unit);
    }
};

} // namespace

void *pattern_open(unsigned threads)
{
    return new team(threads);
}

void pattern_tasks(void *self, const workload *work)
{
    in_team(self, [work] {
        tbb::task_group group;
        work->start();
        for (size_t unit = 1; unit <= work->count; unit++)
            group.run([work, unit] { work->task(unit); });
        group.wait();
        work->stop();
    });
}

void pattern_tree(void *self, const workload *work)
{
    in_team(self, [work] {
        tree whole{work, {}};
        work->start();
        whole.group.run_and_wait([&whole] { whole.visit(1); });
        work->stop();
    });
}

void pattern_pipeline(void *self, const workload *work)
{
    constexpr auto in_order = tbb::filter_mode::serial_in_order;
    auto filters = tbb::make_filter<void, size_t>(in_order, [work](tbb::flow_control &flow) {
        size_t item = work->source();
        if (!item)
            flow.stop();
        return item;
    });
    for (size_t stage = 0; stage < PIPELINE_STAGES; stage++)
        filters = filters & tbb::make_filter<size_t, size_t>(
                                tbb::filter_mode::parallel,
                                [work, stage](size_t item) { return work->stage(stage, item); });
    auto sink = tbb::make_filter<size_t, void>(in_order, [work](size_t item) { work->sink(item); });
    in_team(self, [&] {
        work->start();
        tbb::parallel_pipeline(work->window, filters & sink);
        work->stop();
    });
}
