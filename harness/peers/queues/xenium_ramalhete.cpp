// xenium's version of Ramalhete and Correia's FAAArrayQueue. It holds nothing wider than a pointer,
// so entries reach it through the adapter. Its algorithm is lock-free, but it allocates, and a
// thread frozen in malloc stops the others.
#include "peer.hpp"

#include <array> // xenium uses it without including it

#include <xenium/ramalhete_queue.hpp>
#include <xenium/reclamation/generic_epoch_based.hpp>

namespace
{

template <class>
class Queue
{
public:
    explicit Queue(size_t /* most_entries */)
    {
    }
    bool push(void *pointer)
    {
        pointers.push(static_cast<uint64_t *>(pointer));
        return true;
    }
    bool pop(void *&pointer)
    {
        uint64_t *popped = nullptr;
        bool found = pointers.try_pop(popped);
        pointer = popped;
        return found;
    }

private:
    xenium::ramalhete_queue<uint64_t *,
                            xenium::policy::reclaimer<xenium::reclamation::new_epoch_based<>>>
        pointers;
};

constexpr lw_queue_backend backend = carrying_pointers<Queue>(describe<Queue>(
    "xenium_ramalhete", "xenium::ramalhete_queue: a list of arrays of pointers, unbounded",
    LW_PROGRESS_BLOCKING));

} // namespace

LW_EXPORT_QUEUE(backend);
