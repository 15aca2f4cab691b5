/* oneTBB's flow graph: a serial node for each key, and a pipeline behind a limiter. */
#include "pattern/workload.h"
#include "tbb_team.hpp"

#include <oneapi/tbb/flow_graph.h>

#include <deque>

namespace flow = tbb::flow;

namespace
{

struct numbered {
    size_t place, item;
};

void run_strands(const workload *work)
{
    flow::graph graph;
    std::deque<flow::function_node<size_t>> keys;
    for (size_t key = 0; key < work->keys; key++)
        keys.emplace_back(graph, flow::serial, [work](size_t unit) { work->message(unit); });
    const size_t key_count = keys.size();
    work->start();
    for (size_t unit = 1; unit <= work->count; unit++)
        keys[unit % key_count].try_put(unit);
    graph.wait_for_all();
    work->stop();
}

/* A lightweight stage runs in the task that sent it the item, if its body cannot throw. */
void run_pipeline(const workload *work)
{
    flow::graph graph;
    size_t place = 0;
    flow::input_node<numbered> source(graph, [work, &place](tbb::flow_control &control) {
        size_t item = work->source();
        if (!item)
            control.stop();
        return numbered{place++, item};
    });
    flow::limiter_node<numbered> window(graph, work->window);
    flow::make_edge(source, window);

    std::deque<flow::function_node<numbered, numbered, flow::lightweight>> stages;
    flow::sender<numbered> *last = &window;
    for (size_t stage = 0; stage < PIPELINE_STAGES; stage++) {
        stages.emplace_back(graph, flow::unlimited, [work, stage](numbered next) noexcept {
            return numbered{next.place, work->stage(stage, next.item)};
        });
        flow::make_edge(*last, stages.back());
        last = &stages.back();
    }
    flow::sequencer_node<numbered> order(graph, [](numbered next) { return next.place; });
    flow::function_node<numbered> sink(graph, flow::serial,
                                       [work](numbered next) { work->sink(next.item); });
    flow::make_edge(*last, order);
    flow::make_edge(order, sink);
    flow::make_edge(sink, window.decrementer());

    work->start();
    source.activate();
    graph.wait_for_all();
    work->stop();
}

} // namespace

void *pattern_open(unsigned threads)
{
    return new team(threads);
}

void pattern_strands(void *self, const workload *work)
{
    in_team(self, [work] { run_strands(work); });
}

void pattern_pipeline(void *self, const workload *work)
{
    in_team(self, [work] { run_pipeline(work); });
}
