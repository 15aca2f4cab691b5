/* The subject's plain memory and its heap. Relacy decides whether two accesses race; this file
 * keeps its records by address, made on first use. */
#include "memory.h"

#include <malloc.h>

namespace model
{

struct Readers {
    const void *callers[MODEL_THREADS];
};

struct Block {
    uintptr_t start, end;
    bool freed;
    unsigned freer;
    Word *words; /* those that have been touched */
    Cell first_state;
};

namespace
{

constexpr size_t most_words = size_t{1} << 19;
constexpr size_t slot_count = size_t{1} << 16;

Pool<Word, most_words> words;
Pool<Cell, 2 * most_words> cells;
Pool<Readers, 2 * most_words> readers;
Pool<Block, size_t{1} << 18> blocks;
Word *slots[slot_count];

alignas(4096) char heap[size_t{256} << 20];
size_t heap_used;

/* What the subject's constructors allocated. */
std::vector<char> &saved_heap()
{
    static std::vector<char> bytes;
    return bytes;
}

std::vector<Block> &saved_blocks()
{
    static std::vector<Block> saved;
    return saved;
}

bool in_heap(uintptr_t address)
{
    return address - reinterpret_cast<uintptr_t>(heap) < sizeof heap;
}

Block *block_at(uintptr_t address)
{
    Block *block = std::partition_point(blocks.begin(), blocks.end(),
                                        [=](const Block &other) { return other.end <= address; });
    return block != blocks.end() && block->start <= address ? block : nullptr;
}

Word *&slot_of(uintptr_t address)
{
    return slots[(address / 8 + (address >> 19) * 40503) % slot_count];
}

[[noreturn]] void fail_at(const char *what, Access access, const void *caller)
{
    static const char *const deeds[] = {"reads it", "writes it", "uses it atomically", "frees it"};
    blame(model_self(), deeds[static_cast<int>(access)], caller);
    fail(End::fault, "%s", what);
}

void blame_free(const Block *block)
{
    if (block && block->freed)
        blame(block->freer, "freed it", block->first_state.writer);
}

void expect_live(const Block *block, Access access, const void *caller)
{
    if (!block)
        fail_at("access outside any block", access, caller);
    if (block->freed) {
        blame_free(block);
        fail_at("use after free", access, caller);
    }
}

Word *add_word(uintptr_t address, Access access, const void *caller)
{
    static Block *last; /* the next word is mostly in the same one */
    Block *block = nullptr;
    if (in_heap(address)) {
        bool same = last && last < blocks.end() && address - last->start < last->end - last->start;
        block = last = same ? last : block_at(address);
        expect_live(block, access, caller);
    }
    Word *&slot = slot_of(address);
    slot = words.add(address, 8U, block ? cells.add(block->first_state) : cells.add(), block,
                     block ? block->words : nullptr, slot);
    if (block)
        block->words = slot;
    return slot;
}

inline Word &word_at(uintptr_t address, Access access, const void *caller)
{
    Word *word = slot_of(address);
    while (word && word->address != address)
        word = word->next_in_slot;
    if (word && word->block)
        expect_live(word->block, access, caller);
    return word ? *word : *add_word(address, access, caller);
}

void split(Word &word, unsigned cell_size)
{
    Cell *narrow = cells.end();
    for (unsigned offset = 0; offset < 8; offset += cell_size) {
        Cell *cell = cells.add(word.cell_at(offset));
        if (offset % word.cell_size)
            cell->atomic = nullptr;
        if (cell->readers)
            cell->readers = readers.add(*cell->readers);
    }
    word.cells = narrow;
    word.cell_size = cell_size;
}

/* A thread whose access, of those stamped, does not happen before now; MODEL_THREADS if none. */
unsigned unordered_among(const rl::timestamp_t *stamps)
{
    unsigned thread = 0;
    while (thread < MODEL_THREADS && self().acq_rel_order_[thread] >= stamps[thread])
        thread++;
    return thread;
}

[[noreturn]] void fail_race(Access access, const void *caller)
{
    fail_at("data race: nothing orders these two accesses to the same memory", access, caller);
}

void expect_ordered(Cell &cell, bool write, Access access, const void *caller)
{
    if (write ? cell.clocks.Clocks::store(self()) : cell.clocks.Clocks::load(self()))
        return;
    unsigned writer = unordered_among(cell.clocks.store_acq_rel_timestamp_);
    unsigned reader = unordered_among(cell.clocks.load_acq_rel_timestamp_);
    if (writer < MODEL_THREADS)
        blame(writer, "wrote it", cell.writer);
    else if (cell.readers)
        blame(reader, "used it", cell.readers->callers[reader]);
    fail_race(access, caller);
}

inline void touch(Cell &cell, Access access, const void *caller)
{
    bool write = access == Access::write || access == Access::free;
    Self &thread = self();
    bool owned = cell.owner == thread.index_;
    /* Most accesses follow one of the same thread's, which has made the same comparisons. */
    if (owned && (cell.owner_wrote || !write))
        (write ? cell.clocks.store_acq_rel_timestamp_
               : cell.clocks.load_acq_rel_timestamp_)[thread.index_] = ++thread.own_acq_rel_order_;
    else
        expect_ordered(cell, write, access, caller);
    cell.owner_wrote = write || (owned && cell.owner_wrote);
    cell.owner = thread.index_;
    if (access == Access::read && cell.atomic) {
        const auto &store = cell.atomic->history.history_[cell.atomic->back(0)];
        if (self().acq_rel_order_[store.thread_id_] < store.acq_rel_timestamp_) {
            blame(store.thread_id_, "wrote it atomically", cell.atomic->writer);
            fail_race(access, caller);
        }
    }
    if (write) {
        cell.writer = caller;
        cell.atomic = nullptr;
    } else if (run->tracing) {
        if (!cell.readers)
            cell.readers = readers.add();
        cell.readers->callers[model_self()] = caller;
    }
}

} // namespace

void expect_live(uintptr_t address, Access access, const void *caller)
{
    if (in_heap(address))
        expect_live(block_at(address), access, caller);
}

Word &touch_bytes(uintptr_t address, unsigned size, Access access, const void *caller)
{
    unsigned offset = address % 8;
    Word &word = word_at(address - offset, access, caller);
    if (word.block && address + size > word.block->end && access != Access::free)
        fail_at("access outside any block", access, caller);
    unsigned widest = 1U << __builtin_ctz(offset | size);
    if (widest < word.cell_size)
        split(word, widest);
    for (unsigned at = offset; at < offset + size; at += word.cell_size)
        touch(word.cell_at(at), access, caller);
    return word;
}

void save_heap()
{
    saved_heap().assign(heap, heap + heap_used);
    saved_blocks().assign(blocks.begin(), blocks.end());
}

void forget_memory()
{
    for (const Word &word : words)
        slot_of(word.address) = nullptr;
    words.keep(0);
    cells.keep(0);
    readers.keep(0);
    blocks.keep(0);
    for (const Block &block : saved_blocks())
        blocks.add(block);
    std::fill(std::copy(saved_heap().begin(), saved_heap().end(), heap), heap + heap_used, 0);
    heap_used = saved_heap().size();
}

size_t block_number(uintptr_t address, size_t *offset)
{
    const Block *block = block_at(address);
    *offset = block ? address - block->start : 0;
    return block ? block - blocks.begin() + 1 : 0;
}

} // namespace model

using namespace model;

void model_access(const void *start, size_t size, bool write, const void *caller)
{
    if (!concurrent)
        return;
    count_plain_access();
    auto address = reinterpret_cast<uintptr_t>(start);
    for (uintptr_t end = address + size, next = 0; address < end; address = next) {
        next = std::min(end, (address | 7) + 1);
        touch_bytes(address, next - address, write ? Access::write : Access::read, caller);
    }
}

bool model_is_published(const uint64_t *word)
{
    const Cell &cell = word_at(reinterpret_cast<uintptr_t>(word), Access::read, nullptr).cell_at(0);
    return unordered_among(cell.clocks.store_acq_rel_timestamp_) == MODEL_THREADS;
}

void *model_alloc(size_t size, size_t alignment, const void *caller)
{
    auto first = reinterpret_cast<uintptr_t>(heap);
    alignment = std::max<size_t>(alignment, 8);
    size_t offset = (first + heap_used + 8 + alignment - 1) / alignment * alignment - first;
    if (offset >= sizeof heap || size > sizeof heap - offset)
        fail(End::too_large, "an execution allocates more than %zu MiB", sizeof heap >> 20);
    heap_used = offset + std::max<size_t>(size, 1);
    Block *block = blocks.add(first + offset, first + heap_used, false, 0U, nullptr, Cell{});
    if (executing)
        touch(block->first_state, Access::write, caller);
    if (caller)
        model_event("allocates", heap + offset, caller);
    return heap + offset;
}

void model_free(void *pointer, const void *caller)
{
    auto address = reinterpret_cast<uintptr_t>(pointer);
    if (!in_heap(address)) {
        free(pointer);
        return;
    }
    model_event("frees", pointer, caller);
    Block *block = block_at(address);
    if (!block || block->start != address || block->freed) {
        blame_free(block);
        fail_at("bad or double free", Access::free, caller);
    }
    for (Word *word = block->words; word; word = word->next_in_block)
        touch_bytes(word->address, 8, Access::free, caller);
    if (executing)
        touch(block->first_state, Access::free, caller);
    block->freed = true;
    block->freer = model_self();
}

size_t model_block_size(void *pointer)
{
    const Block *block = block_at(reinterpret_cast<uintptr_t>(pointer));
    return block ? block->end - block->start : malloc_usable_size(pointer);
}
