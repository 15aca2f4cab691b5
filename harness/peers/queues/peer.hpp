// Makes a backend of a C++ class template. Queue<lw_entry> or Queue<void *> is constructed from the
// most entries that it must hold, so that a peer carries one-word payloads as its users would.
#ifndef HARNESS_PEERS_QUEUES_PEER_HPP
#define HARNESS_PEERS_QUEUES_PEER_HPP

#include <laneway/backend.h>

#include <cstdlib>
#include <exception>
#include <new>

// A queue follows a line that says which of the two it is, so push and pop need no indirection.
inline bool &holds_pointers(void *queue)
{
    return *(static_cast<bool *>(queue) - LW_CACHE_LINE);
}

template <class Queue>
void *make_queue(const lw_queue_setup &setup)
{
    static_assert(alignof(Queue) <= LW_CACHE_LINE);
    auto *lines = static_cast<char *>(lw_lines_alloc(LW_CACHE_LINE + sizeof(Queue)));
    if (!lines)
        return nullptr;
    try {
        void *queue = new (lines + LW_CACHE_LINE) Queue(setup.most_entries);
        holds_pointers(queue) = setup.pointers;
        return queue;
    } catch (const std::exception &) {
        std::free(lines);
        return nullptr;
    }
}

template <class Queue>
void destroy_queue(void *queue)
{
    static_cast<Queue *>(queue)->~Queue();
    std::free(&holds_pointers(queue));
}

// progress is what the peer claims, unless the freeze test shows less. The caller adds push and
// pop.
template <template <class> class Queue>
constexpr lw_queue_backend describe(const char *name, const char *summary,
                                    lw_progress progress) noexcept
{
    lw_queue_backend backend{};
    backend.name = name;
    backend.summary = summary;
    backend.progress = progress;
    backend.create_with = [](const lw_queue_setup *setup) {
        return setup->pointers ? make_queue<Queue<void *>>(*setup)
                               : make_queue<Queue<lw_entry>>(*setup);
    };
    backend.destroy = [](void *queue) {
        if (holds_pointers(queue))
            destroy_queue<Queue<void *>>(queue);
        else
            destroy_queue<Queue<lw_entry>>(queue);
    };
    return backend;
}

// Adds push and pop, for a Self (the queue, or a handle) that has both and returns bool from each.
template <template <class> class Self>
constexpr lw_queue_backend carrying_pointers(lw_queue_backend backend) noexcept
{
    backend.push_pointer = [](void *self, void *pointer) {
        return static_cast<Self<void *> *>(self)->push(pointer);
    };
    backend.pop_pointer = [](void *self, void **pointer) {
        return static_cast<Self<void *> *>(self)->pop(*pointer) ? LW_POP_ENTRY : LW_POP_EMPTY;
    };
    return backend;
}

template <template <class> class Self>
constexpr lw_queue_backend carrying_both(lw_queue_backend backend) noexcept
{
    backend.push = [](void *self, const lw_entry *entry) {
        return static_cast<Self<lw_entry> *>(self)->push(*entry);
    };
    backend.pop = [](void *self, lw_entry *entry) {
        return static_cast<Self<lw_entry> *>(self)->pop(*entry) ? LW_POP_ENTRY : LW_POP_EMPTY;
    };
    return carrying_pointers<Self>(backend);
}

#endif
