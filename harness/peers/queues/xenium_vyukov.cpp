// xenium's bounded queue after Vyukov, through its strong operations, which do not fail falsely.
#include "peer.hpp"

#include <xenium/vyukov_bounded_queue.hpp>

namespace
{

template <class Item>
class Queue
{
public:
    explicit Queue(size_t most_entries)
        : queue(xenium::utils::next_power_of_two(most_entries < 2 ? 2 : most_entries))
    {
    }
    bool push(const Item &item)
    {
        return queue.try_push_strong(item);
    }
    bool pop(Item &item)
    {
        return queue.try_pop_strong(item);
    }

private:
    xenium::vyukov_bounded_queue<Item> queue;
};

constexpr lw_queue_backend backend = carrying_both<Queue>(
    describe<Queue>("xenium_vyukov", "xenium::vyukov_bounded_queue", LW_PROGRESS_BLOCKING));

} // namespace

LW_EXPORT_QUEUE(backend);
