// atomic_queue's ring for entries of any type, and its lighter one for pointers. Callers keep
// within its size, so it gets the "optimist" push, which takes its place without looking for room.
#include "peer.hpp"

#include <atomic_queue/atomic_queue.h>

#include <type_traits>

namespace
{

template <class Item>
class Queue
{
public:
    explicit Queue(size_t most_entries) : queue(static_cast<unsigned>(most_entries))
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
    std::conditional_t<std::is_pointer_v<Item>, atomic_queue::AtomicQueueB<void *>,
                       atomic_queue::AtomicQueueB2<lw_entry>>
        queue;
};

constexpr lw_queue_backend backend = [] {
    auto made = describe<Queue>(
        "atomic_queue", "atomic_queue::AtomicQueueB2: a ring whose threads wait at their slots",
        LW_PROGRESS_BLOCKING);
    made.order = LW_ORDER_RELAXED; // threads a lap apart may take a slot in either order
    return carrying_both<Queue>(made);
}();

} // namespace

LW_EXPORT_QUEUE(backend);
