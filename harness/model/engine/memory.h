/* The records that Relacy keeps of the subject's memory, as memory.cpp and atomics.cpp share them.
 */
#ifndef HARNESS_MODEL_MEMORY_H
#define HARNESS_MODEL_MEMORY_H

#include "engine.h"
#include "relacy.h"

namespace model
{

using Clocks = rl::var_data_impl<MODEL_THREADS>;
using History = rl::atomic_data_impl<MODEL_THREADS>;
using Self = rl::thread_info<MODEL_THREADS>;

inline Self &self()
{
    return *static_cast<Self *>(rl::ctx().threadx_);
}

/* The last few stores to an atomic object, or to the part of one that is also accessed alone. */
struct Atomic {
    unsigned size;
    struct Store {
        uint64_t value;
        uint64_t number;     /* the same for the parts of one store */
        bool in_total_order; /* it was seq_cst */
    } stores[rl::atomic_history_size];
    const void *writer = nullptr;
    History history;

    /* The first value is visible to all; whether it was published is a question of races. */
    Atomic(uint64_t value, unsigned bytes) : size(bytes), stores{{value, 0, false}}, history(self())
    {
        history.history_[0].acq_rel_timestamp_ = 0;
    }

    /* The index of the store that many before the latest. */
    unsigned back(unsigned count) const
    {
        return (history.current_index_ - count) % rl::atomic_history_size;
    }

    unsigned depth() const
    {
        return std::min<unsigned>(history.current_index_, rl::atomic_history_size - 1);
    }
};

struct Block;
struct Readers;

/* Bytes that have only ever been accessed together. */
struct Cell {
    /* The thread of the last access, and whether it has written since any other thread came. */
    unsigned char owner = MODEL_THREADS;
    bool owner_wrote = false;
    const void *writer = nullptr;
    Readers *readers = nullptr; /* kept only for a trace */
    Atomic *atomic = nullptr;   /* that starts here */
    Clocks clocks;
};

/* Eight aligned bytes, split into cells as narrow as the narrowest access. */
struct Word {
    uintptr_t address;
    unsigned cell_size;
    Cell *cells;
    Block *block; /* NULL outside the heap */
    Word *next_in_block, *next_in_slot;

    Cell &cell_at(unsigned offset) const
    {
        return cells[offset >> __builtin_ctz(cell_size)];
    }
};

/* For races, an atomic operation counts as a read, so that it conflicts with the plain writes that
 * make and free its object. A plain read is also checked against the latest atomic store. */
enum class Access { read, write, atomic, free };

/* For bytes inside one word. */
Word &touch_bytes(uintptr_t address, unsigned size, Access access, const void *caller);

/* Fails if address is in the heap, but in no block that is live. */
void expect_live(uintptr_t address, Access access, const void *caller);

template <typename Item, size_t most>
class Pool
{
public:
    Item *begin()
    {
        return reinterpret_cast<Item *>(bytes);
    }

    Item *end()
    {
        return begin() + used;
    }

    template <typename... Arguments>
    Item *add(const Arguments &...arguments)
    {
        if (used == most)
            fail(End::too_large, "an execution touches too much memory");
        return new (begin() + used++) Item{arguments...};
    }

    void keep(size_t count)
    {
        used = count;
    }

private:
    alignas(Item) char bytes[most * sizeof(Item)];
    size_t used;
};

} // namespace model

#endif
