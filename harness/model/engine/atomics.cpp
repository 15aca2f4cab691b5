/* The subject's atomics. Real memory always holds the latest value; Relacy decides which of the
 * last few stores a load sees, and what that orders.
 *
 * Two things are added to Relacy. An object that is also accessed in halves, or has 16 bytes, is
 * kept as parts that change together. And seq_cst fences follow the standard: Relacy's own order
 * plain accesses too, which hides races, and ignore seq_cst operations, which invents faults. */
#include "memory.h"

namespace model
{
namespace
{

constexpr rl::timestamp_t never = ~rl::timestamp_t{0};

Pool<Atomic, size_t{1} << 17> atomics;
uint64_t store_count;
/* What each thread had done that happens before some seq_cst fence. */
rl::timestamp_t fenced[MODEL_THREADS];

/* An object's parts, in order of address. It has none until there is a second thread, since all
 * that is done before then happens before all the rest. */
struct Parts {
    Atomic *items[sizeof(model_value)];
    unsigned count = 0;

    Atomic *const *begin() const
    {
        return items;
    }

    Atomic *const *end() const
    {
        return items + count;
    }
};

template <typename Number>
Number read_as(const void *object)
{
    Number number;
    memcpy(&number, object, sizeof number);
    return number;
}

model_value value_at(const void *object, size_t size)
{
    return size == 8   ? read_as<uint64_t>(object)
           : size == 4 ? read_as<uint32_t>(object)
           : size == 1 ? read_as<uint8_t>(object)
           : size == 2 ? read_as<uint16_t>(object)
                       : read_as<model_value>(object);
}

/* The usual sizes are spelt out, so that they need no call. */
void set_value(void *object, size_t size, model_value value)
{
    if (size == 8)
        memcpy(object, &value, 8);
    else if (size == 4)
        memcpy(object, &value, 4);
    else
        memcpy(object, &value, size);
}

uint64_t low_bytes(model_value value, unsigned size)
{
    return static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - 8 * size);
}

/* If a wider object covers these bytes of the word, makes it parts of their size. */
void narrow(const Word &word, unsigned offset, unsigned size)
{
    for (unsigned width = 2 * size; width <= 8; width *= 2) {
        unsigned start = offset & ~(width - 1);
        const Atomic *wide = word.cell_at(start).atomic;
        for (unsigned at = 0; wide && wide->size == width && at < width; at += size) {
            Atomic *part = atomics.add(uint64_t{0}, size);
            std::copy_n(wide->history.history_, rl::atomic_history_size, part->history.history_);
            std::copy_n(wide->stores, rl::atomic_history_size, part->stores);
            part->history.current_index_ = wide->history.current_index_;
            for (Atomic::Store &store : part->stores)
                store.value = low_bytes(store.value >> 8 * at, size);
            word.cell_at(start + at).atomic = part;
        }
    }
}

/* The widest part that can start at offset without covering another. */
unsigned room_at(const Word &word, unsigned offset, unsigned end)
{
    unsigned size = 1U << __builtin_ctz(offset | (end - offset));
    for (unsigned at = word.cell_size; at < size; at += word.cell_size)
        if (word.cell_at(offset + at).atomic)
            return word.cell_size;
    return size;
}

void add_parts(Parts &parts, uintptr_t address, unsigned size, const void *caller)
{
    const Word &word = touch_bytes(address, size, Access::atomic, caller);
    unsigned offset = address % 8;
    if (size < 8)
        narrow(word, offset, size);
    for (unsigned end = offset + size; offset < end;) {
        Atomic *&atomic = word.cell_at(offset).atomic;
        unsigned width = atomic ? atomic->size : room_at(word, offset, end);
        auto value =
            static_cast<uint64_t>(value_at(reinterpret_cast<void *>(word.address + offset), width));
        if (!atomic || atomic->stores[atomic->back(0)].value != value) {
            atomic = atomics.add(value, width);
            /* Setting up a long array is not a spin, and the pool puts an end to it. */
            if (atomics.end() - atomics.begin() > 1024)
                model_progress();
        }
        parts.items[parts.count++] = atomic;
        offset += width;
    }
}

Parts parts_of(const void *object, size_t size, const void *caller)
{
    auto address = reinterpret_cast<uintptr_t>(object);
    if (address < 4096 || address >> 47 || address & (size - 1))
        model_fault(caller, "an atomic operation on %p, which is %s", object,
                    address < 4096 || address >> 47 ? "not an object's address" : "misaligned");
    if (!concurrent)
        expect_live(address, Access::atomic, caller);
    Parts parts;
    for (size_t at = 0; concurrent && at < size; at += 8)
        add_parts(parts, address + at, std::min<size_t>(size, 8), caller);
    return parts;
}

int removed_at(const model_site *site)
{
    return run->removed[index_of(site)];
}

/* The ordering in force at site, which now counts as reached. */
int order_at(const model_site *site)
{
    size_t index = index_of(site);
    run->reached[index] = true;
    return site->order & ~run->removed[index];
}

/* Whether a seq_cst operation or fence that runs now must not miss this store. */
bool is_settled(const Atomic &atomic, unsigned index)
{
    const auto &record = atomic.history.history_[index];
    bool settled = atomic.stores[index].in_total_order;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++)
        settled |= record.first_seen_order_[thread] <= fenced[thread];
    return settled;
}

/* How far back a load may look. A load of several parts sees one moment: it looks back only over
 * stores that wrote them all. */
unsigned reach(const Parts &parts, int order)
{
    const Atomic &first = *parts.items[0];
    for (unsigned count = 0; count < first.depth(); count++)
        for (const Atomic *part : parts)
            if (part->stores[part->back(count)].number != first.stores[first.back(count)].number ||
                (order & MODEL_TOTAL && is_settled(*part, part->back(count))))
                return count;
    return first.depth();
}

/* With no parts, leaves value as it is. False if one part could not go as far back as the first
 * did. */
bool load_parts(const Parts &parts, int order, unsigned most, unsigned &age, model_value &value)
{
    unsigned shift = 0;
    for (Atomic *part : parts) {
        staleness = {shift ? age : most, shift != 0};
        rl::thread_info_base &thread = self();
        unsigned index = order & MODEL_ACQUIRE ? thread.atomic_load_acquire(&part->history)
                                               : thread.atomic_load_relaxed(&part->history);
        if (!shift)
            age = (part->back(0) + rl::atomic_history_size - index) % rl::atomic_history_size;
        else if (index != part->back(age))
            return false;
        value = (shift ? value : 0) | model_value{part->stores[index].value} << shift;
        shift += 8 * part->size;
    }
    return true;
}

unsigned store_part(Atomic &part, int order, bool is_update)
{
    rl::thread_info_base &thread = self();
    if (!is_update)
        return order & MODEL_RELEASE ? thread.atomic_store_release(&part.history)
                                     : thread.atomic_store_relaxed(&part.history);
    bool unseen = false;
    switch (order) {
    case 0:
        return thread.atomic_rmw_relaxed(&part.history, unseen);
    case MODEL_ACQUIRE:
        return thread.atomic_rmw_acquire(&part.history, unseen);
    case MODEL_RELEASE:
        return thread.atomic_rmw_release(&part.history, unseen);
    default:
        return thread.atomic_rmw_acq_rel(&part.history, unseen);
    }
}

void store_parts(const Parts &parts, void *object, size_t size, model_value value, int order,
                 bool is_update, const void *caller)
{
    set_value(object, size, value);
    store_count++;
    for (Atomic *part : parts) {
        part->stores[store_part(*part, order, is_update)] = {
            low_bytes(value, part->size), store_count, (order & MODEL_TOTAL) != 0};
        part->writer = caller;
        value >>= 8 * part->size;
    }
}

model_value apply(enum model_update update, model_value value, model_value operand)
{
    switch (update) {
    case MODEL_ADD:
        return value + operand;
    case MODEL_SUB:
        return value - operand;
    case MODEL_OR:
        return value | operand;
    case MODEL_AND:
        return value & operand;
    case MODEL_XOR:
        return value ^ operand;
    case MODEL_NAND:
        return ~(value & operand);
    default:
        return operand;
    }
}

bool compare_and_set(void *object, size_t size, void *expected, model_value desired,
                     const model_site *success, const model_site *failure, bool weak,
                     const void *caller)
{
    if (!executing) {
        bool same = value_at(object, size) == value_at(expected, size);
        memcpy(same ? object : expected, same ? &desired : object, size);
        return same;
    }
    step(success, removed_at(success) || removed_at(failure));
    caller = caller_at(success, caller);
    Parts parts = parts_of(object, size, caller);
    int order = order_at(success);
    bool same = value_at(object, size) == value_at(expected, size);
    if (same && !(weak && fails_spuriously())) {
        store_parts(parts, object, size, desired, order, true, caller);
        trace({"swaps in", success, object, size, value_at(object, size)});
        return true;
    }
    /* C11 does not let a failure be stronger than the success. */
    unsigned age = 0;
    model_value found = value_at(object, size);
    load_parts(parts, order_at(failure) & ~removed_at(success), 0, age, found);
    trace({same ? "fails WEAKLY" : "fails to swap", failure, object, size, found});
    model_access(expected, size, true, caller);
    set_value(expected, size, found);
    return false;
}

/* This thread, and those that it later orders, will miss no store that is settled. */
void join_total_order()
{
    Self &thread = self();
    rl::timestamp_t now = ++thread.own_acq_rel_order_;
    for (unsigned other = 0; other < MODEL_THREADS; other++)
        fenced[other] = std::max(fenced[other], thread.acq_rel_order_[other]);
    for (Atomic &atomic : atomics) {
        for (unsigned count = 0; count < atomic.depth(); count++) {
            rl::timestamp_t &seen =
                atomic.history.history_[atomic.back(count)].first_seen_order_[thread.index_];
            if (seen == never && is_settled(atomic, atomic.back(count)))
                seen = now;
        }
    }
}

} // namespace

void forget_atomics()
{
    atomics.keep(0);
    store_count = 0;
    std::fill_n(fenced, MODEL_THREADS, 0);
}

uint32_t read_for_futex(const uint32_t *word)
{
    unsigned age = 0;
    model_value value = *word;
    load_parts(parts_of(word, sizeof *word, nullptr), 0, 0, age, value);
    return static_cast<uint32_t>(value);
}

} // namespace model

using namespace model;

#define CALLER __builtin_return_address(0)

model_value model_load(const void *object, size_t size, const model_site *site)
{
    if (!executing)
        return value_at(object, size);
    step(site, removed_at(site));
    Parts parts = parts_of(object, size, caller_at(site, CALLER));
    int order = order_at(site);
    unsigned age = 0;
    model_value value = value_at(object, size);
    if (concurrent && !load_parts(parts, order, reach(parts, order), age, value))
        load_parts(parts, order, 0, age, value);
    trace({age ? "loads STALE" : "loads", site, object, size, value});
    return value;
}

void model_store(void *object, size_t size, model_value value, const model_site *site)
{
    if (!executing) {
        memcpy(object, &value, size);
        return;
    }
    step(site, removed_at(site));
    const void *caller = caller_at(site, CALLER);
    store_parts(parts_of(object, size, caller), object, size, value, order_at(site), false, caller);
    trace({"stores", site, object, size, value_at(object, size)});
}

model_value model_update(void *object, size_t size, enum model_update update, model_value operand,
                         const model_site *site)
{
    if (!executing) {
        model_value before = value_at(object, size);
        model_store(object, size, apply(update, before, operand), site);
        return before;
    }
    step(site, removed_at(site));
    const void *caller = caller_at(site, CALLER);
    Parts parts = parts_of(object, size, caller);
    model_value before = value_at(object, size);
    store_parts(parts, object, size, apply(update, before, operand), order_at(site), true, caller);
    trace({"updates", site, object, size, value_at(object, size)});
    return before;
}

bool model_cas(void *object, size_t size, void *expected, model_value desired,
               const model_site *success, const model_site *failure)
{
    return compare_and_set(object, size, expected, desired, success, failure, false, CALLER);
}

bool model_weak_cas(void *object, size_t size, void *expected, model_value desired,
                    const model_site *success, const model_site *failure)
{
    return compare_and_set(object, size, expected, desired, success, failure, true, CALLER);
}

void model_fence(const model_site *site)
{
    if (!executing)
        return;
    step(site, removed_at(site));
    int order = order_at(site);
    if (order & MODEL_ACQUIRE)
        self().atomic_thread_fence_acquire();
    if (order & MODEL_TOTAL)
        join_total_order();
    if (order & MODEL_RELEASE)
        self().atomic_thread_fence_release();
    trace({"fences", site});
}
