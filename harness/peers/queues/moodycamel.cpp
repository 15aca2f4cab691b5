// moodycamel::ConcurrentQueue in its fastest documented form: preallocated, with a token for each
// producer and consumer, and bulk calls for batches.
#include "peer.hpp"

#include <concurrentqueue.h>

#include <new>
#include <optional>

namespace
{

template <class Item>
class Handle
{
public:
    explicit Handle(moodycamel::ConcurrentQueue<Item> &shared) : queue(shared), consumer(shared)
    {
    }
    bool push(const Item &item)
    {
        const auto &token = producer_token();
        return token.valid() && queue.enqueue(token, item);
    }
    size_t push_many(const Item *items, size_t count)
    {
        const auto &token = producer_token();
        return token.valid() && queue.enqueue_bulk(token, items, count) ? count : 0;
    }
    bool pop(Item &item)
    {
        return queue.try_dequeue(consumer, item);
    }
    size_t pop_many(Item *items, size_t count)
    {
        return queue.try_dequeue_bulk(consumer, items, count);
    }

private:
    // Made on first use, since each adds a sub-queue that consumers must visit.
    const moodycamel::ProducerToken &producer_token()
    {
        if (lw_unlikely(!producer))
            producer.emplace(queue);
        return *producer;
    }

    alignas(LW_CACHE_LINE) moodycamel::ConcurrentQueue<Item> &queue;
    moodycamel::ConsumerToken consumer;
    std::optional<moodycamel::ProducerToken> producer;
};

template <class Item>
using Queue = moodycamel::ConcurrentQueue<Item>;

constexpr lw_queue_backend backend = [] {
    auto made = describe<Queue>(
        "moodycamel", "moodycamel::ConcurrentQueue: a sub-queue for each producer, unbounded",
        LW_PROGRESS_LOCK_FREE);
    made.order = LW_ORDER_PER_PRODUCER;
    made = carrying_both<Handle>(made);
    made.push_many = [](void *self, const lw_entry *entries, size_t count) {
        return static_cast<Handle<lw_entry> *>(self)->push_many(entries, count);
    };
    made.pop_many = [](void *self, lw_entry *entries, size_t count) {
        return static_cast<Handle<lw_entry> *>(self)->pop_many(entries, count);
    };
    made.push_pointers = [](void *self, void *const *pointers, size_t count) {
        return static_cast<Handle<void *> *>(self)->push_many(pointers, count);
    };
    made.pop_pointers = [](void *self, void **pointers, size_t count) {
        return static_cast<Handle<void *> *>(self)->pop_many(pointers, count);
    };
    made.attach = [](void *queue) -> void * {
        if (holds_pointers(queue))
            return new (std::nothrow) Handle<void *>(*static_cast<Queue<void *> *>(queue));
        return new (std::nothrow) Handle<lw_entry>(*static_cast<Queue<lw_entry> *>(queue));
    };
    made.detach = [](void *queue, void *handle) {
        if (holds_pointers(queue))
            delete static_cast<Handle<void *> *>(handle);
        else
            delete static_cast<Handle<lw_entry> *>(handle);
    };
    return made;
}();

} // namespace

LW_EXPORT_QUEUE(backend);
