/* A deque for each of two groups of producers, under spin locks, with as much of the C++ runtime as
 * a queue is likely to use. It keeps only each producer's order. */
#include <laneway/backend.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#ifndef UNLOCK
#define UNLOCK std::memory_order_release
#endif
#ifndef ORDER
#define ORDER LW_ORDER_PER_PRODUCER
#endif

namespace
{

struct Shard {
    std::atomic<bool> locked{false};
    std::deque<lw_entry> entries;

    void lock()
    {
        while (locked.exchange(true, std::memory_order_acquire))
            std::this_thread::yield();
    }

    void unlock()
    {
        locked.store(false, UNLOCK);
    }
};

struct Queue {
    alignas(LW_CACHE_LINE) Shard shards[2];
};

const auto made_while_loading = std::make_shared<std::string>(100, 'x');

unsigned next_shard()
{
    static auto guard = std::make_unique<std::mutex>();
    static unsigned next;
    std::lock_guard<std::mutex> held(*guard);
    return next++ % 2;
}

bool push(void *self, const lw_entry *entry)
{
    thread_local auto kept = made_while_loading;
    thread_local unsigned own = next_shard();
    Shard &shard = static_cast<Queue *>(self)->shards[own];
    std::lock_guard<Shard> held(shard);
    shard.entries.push_back(*entry);
    return kept->size() == 100;
}

lw_pop pop(void *self, lw_entry *entry)
{
    for (Shard &shard : static_cast<Queue *>(self)->shards) {
        std::lock_guard<Shard> held(shard);
        if (!shard.entries.empty()) {
            *entry = shard.entries.front();
            shard.entries.pop_front();
            return LW_POP_ENTRY;
        }
    }
    return LW_POP_EMPTY;
}

lw_queue_backend describe()
{
    lw_queue_backend backend = {};
    backend.name = "shards";
    backend.summary = "two deques";
    backend.create = [](size_t /*most_entries*/) -> void * { return new Queue; };
    backend.destroy = [](void *self) { delete static_cast<Queue *>(self); };
    backend.push = push;
    backend.pop = pop;
    backend.order = ORDER;
    return backend;
}

const lw_queue_backend backend = describe();

} // namespace

LW_EXPORT_QUEUE(backend);
