// oneTBB's unbounded queue, which is faster than its bounded one.
#include "peer.hpp"

#include <oneapi/tbb/concurrent_queue.h>

namespace
{

template <class Item>
class Queue
{
public:
    explicit Queue(size_t /* most_entries */)
    {
    }
    bool push(const Item &item)
    {
        queue.push(item);
        return true;
    }
    bool pop(Item &item)
    {
        return queue.try_pop(item);
    }

private:
    tbb::concurrent_queue<Item> queue;
};

constexpr lw_queue_backend backend = carrying_both<Queue>(
    describe<Queue>("tbb_queue", "tbb::concurrent_queue: ticketed sub-queues of pages, unbounded",
                    LW_PROGRESS_BLOCKING));

} // namespace

LW_EXPORT_QUEUE(backend);
