// Boost.Lockfree's Michael-Scott queue, with its nodes allocated in advance.
#include "peer.hpp"

#include <boost/lockfree/queue.hpp>

namespace
{

template <class Item>
class Queue
{
public:
    explicit Queue(size_t most_entries) : queue(most_entries)
    {
    }
    bool push(const Item &item)
    {
        return queue.bounded_push(item);
    }
    bool pop(Item &item)
    {
        return queue.pop(item);
    }

private:
    boost::lockfree::queue<Item> queue;
};

constexpr lw_queue_backend backend = carrying_both<Queue>(
    describe<Queue>("boost_lockfree", "boost::lockfree::queue: a linked list with a free list",
                    LW_PROGRESS_LOCK_FREE));

} // namespace

LW_EXPORT_QUEUE(backend);
