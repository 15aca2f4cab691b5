/* oneTBB: tasks enqueued in an arena of worker threads. */
#include "lane/peer_pool.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <deque>
#include <vector>

namespace
{

/* The limit counts one outside thread, for which the arena keeps no slot. */
struct pool {
    explicit pool(unsigned threads)
        : limit(tbb::global_control::max_allowed_parallelism, threads + 1),
          arena(static_cast<int>(threads), 0)
    {
        arena.initialize();
    }

    tbb::global_control limit;
    tbb::task_arena arena;
    tbb::task_group spawned;
};

lw_status post(void *self, lw_priority, void *ticket)
{
    static_cast<pool *>(self)->arena.enqueue([ticket] { lw_load_task(ticket); });
    return LW_OK;
}

/* One task spawns the rest, which go on its worker's own deque for the others to steal. */
lw_status post_batch(void *self, lw_priority, void *const *tickets, size_t count, size_t *taken)
{
    auto *on = static_cast<pool *>(self);
    on->arena.enqueue([on, batch = std::vector<void *>(tickets, tickets + count)] {
        for (void *ticket : batch)
            on->spawned.run([ticket] { lw_load_task(ticket); });
    });
    *taken = count;
    return LW_OK;
}

/* A group for each result, so that each can be awaited alone. The caller waits outside the arena,
 * and so never runs the task itself. */
struct future {
    tbb::task_group group;
    void *result = nullptr;
};

lw_status submit_batch(void *self, lw_priority, void *const *tickets, size_t count, size_t *taken)
{
    thread_local std::deque<future> futures;
    if (futures.size() < count)
        futures.resize(count);
    tbb::task_arena &arena = static_cast<pool *>(self)->arena;
    for (size_t i = 0; i < count; i++)
        arena.enqueue(futures[i].group.defer([result = &futures[i].result, ticket = tickets[i]] {
            lw_load_task(ticket);
            *result = ticket;
        }));
    bool right = true;
    for (size_t i = 0; i < count; i++) {
        futures[i].group.wait();
        right &= futures[i].result == tickets[i];
    }
    *taken = count;
    return right ? LW_OK : LW_INVALID;
}

lw_status submit(void *self, lw_priority priority, void *ticket)
{
    size_t taken;
    return submit_batch(self, priority, &ticket, 1, &taken);
}

} // namespace

lw_load_target peer_submit(unsigned threads)
{
    return {new pool(threads), submit, submit_batch, false};
}

lw_load_target peer_post(unsigned threads)
{
    return {new pool(threads), post, post_batch, false};
}
