#include "scatter/trees.h"

#include <string.h>

enum { SORT_CUT_OFF = 2048, INSERTION_CUT_OFF = 24, NESTED_ROWS = 7 };

/* A trial measures one tree, and keeping it here keeps each node as small as a user's would be. */
static struct tree *measured_tree;

static inline void run_both(lw_run_fn run, void *first, void *second)
{
    const struct tree *tree = measured_tree;
    if (tree->driver->join) {
        tree->driver->join(tree->self, run, first, run, second);
    } else {
        run(first);
        run(second);
    }
}

static uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

/* fib */

struct fib {
    unsigned n;
    size_t value;
};

/* fib(n) makes fib(n + 1) - 1 joins. */
static struct fib largest_fib_within(size_t joins, size_t *next)
{
    struct fib fib = {2, 1};
    for (*next = 2; fib.value + *next - 1 <= joins; fib.n++) {
        *next += fib.value;
        fib.value = *next - fib.value;
    }
    return fib;
}

size_t fib_joins_within(size_t joins)
{
    size_t next = 0;
    (void)largest_fib_within(joins, &next);
    return next - 1;
}

static size_t plain_fib(unsigned n)
{
    return n < 2 ? n : plain_fib(n - 1) + plain_fib(n - 2);
}

static void forking_fib(void *arg)
{
    struct fib *fib = arg;
    if (fib->n < 2) {
        fib->value = fib->n;
        return;
    }
    struct fib first = {fib->n - 1, 0};
    struct fib second = {fib->n - 2, 0};
    measured_tree->driver->join(measured_tree->self, forking_fib, &first, forking_fib, &second);
    fib->value = first.value + second.value;
}

static void run_fib(void *arg)
{
    struct tree *tree = measured_tree = arg;
    size_t next = 0;
    struct fib expected = largest_fib_within(tree->items->count, &next);
    struct fib fib = {expected.n, 0};
    if (tree->driver->join)
        forking_fib(&fib);
    else
        fib.value = plain_fib(fib.n);
    tree->is_wrong |= fib.value != expected.value;
}

/* quicksort */

struct stretch {
    size_t from, to;
};

static void insertion_sort(uint32_t *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint32_t key = keys[i];
        size_t at = i;
        for (; at > 0 && keys[at - 1] > key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Hoare's, about the median of three. Returns how many come first. */
static size_t partition_keys(uint32_t *keys, size_t count)
{
    uint32_t three[] = {keys[0], keys[count / 2], keys[count - 1]};
    insertion_sort(three, 3);
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (keys[low] < three[1])
            low++;
        while (keys[high] > three[1])
            high--;
        if (low >= high)
            return high + 1;
        uint32_t swapped = keys[low];
        keys[low] = keys[high];
        keys[high] = swapped;
    }
}

static void sort_stretch(void *arg)
{
    const struct stretch *stretch = arg;
    uint32_t *keys = measured_tree->items->tallies + stretch->from;
    size_t count = stretch->to - stretch->from;
    if (count <= INSERTION_CUT_OFF) {
        insertion_sort(keys, count);
        return;
    }
    struct stretch low = {stretch->from, stretch->from + partition_keys(keys, count)};
    struct stretch high = {low.to, stretch->to};
    if (count > SORT_CUT_OFF) {
        run_both(sort_stretch, &low, &high);
    } else {
        sort_stretch(&low);
        sort_stretch(&high);
    }
}

static void run_quicksort(void *arg)
{
    measured_tree = arg;
    sort_stretch(&(struct stretch){0, measured_tree->items->count});
}

/* The same keys for every call and every driver. */
static void fill_keys(struct tree *tree)
{
    tree->checksum = 0;
    for (size_t i = 0; i < tree->items->count; i++) {
        tree->items->tallies[i] = (uint32_t)(mix_bits(i + 1) >> 32);
        tree->checksum += mix_bits(tree->items->tallies[i]);
    }
}

static void check_keys(struct tree *tree)
{
    const uint32_t *keys = tree->items->tallies;
    uint64_t checksum = 0;
    for (size_t i = 0; i < tree->items->count; i++) {
        tree->is_wrong |= i > 0 && keys[i] < keys[i - 1];
        checksum += mix_bits(keys[i]);
    }
    tree->is_wrong |= checksum != tree->checksum;
}

/* unbalanced: one child, on either side, gets at most an eighth of a node's leaves. */

static void grow_unbalanced(void *arg)
{
    const struct stretch *leaves = arg;
    size_t count = leaves->to - leaves->from;
    if (count == 1) {
        measured_tree->items->run(leaves->from, leaves->to, measured_tree->items);
        return;
    }
    uint64_t random = mix_bits(leaves->from * 31 + leaves->to);
    size_t few = 1 + (size_t)((random >> 32) * (count / 8) >> 32);
    struct stretch first = {leaves->from,
                            random & 1U << 20 ? leaves->from + few : leaves->to - few};
    run_both(grow_unbalanced, &first, &(struct stretch){first.to, leaves->to});
}

static void run_unbalanced(void *arg)
{
    measured_tree = arg;
    grow_unbalanced(&(struct stretch){0, measured_tree->items->count});
}

/* nested: each row has two thirds of what is left, so the outer loop alone cannot balance. */

static size_t row_start(size_t row, size_t count)
{
    size_t left = row == NESTED_ROWS ? 0 : count;
    while (row-- > 0)
        left /= 3;
    return count - left;
}

static void run_row_items(size_t from, size_t to, void *start)
{
    struct items *items = measured_tree->items;
    items->run(*(size_t *)start + from, *(size_t *)start + to, items);
}

static void run_rows(size_t from, size_t to, void *arg)
{
    const struct tree *tree = arg;
    for (size_t row = from; row < to; row++) {
        size_t start = row_start(row, tree->items->count);
        size_t count = row_start(row + 1, tree->items->count) - start;
        if (count > 0)
            tree->driver->run_nested(tree->self, count, tree->batch, run_row_items, &start);
    }
}

static void run_nested(void *arg)
{
    struct tree *tree = measured_tree = arg;
    tree->driver->run_nested(tree->self, NESTED_ROWS, 0, run_rows, tree);
}

static const struct tree_kind tree_kinds[] = {
    {"fib", run_fib, NULL, NULL, false},
    {"quicksort", run_quicksort, fill_keys, check_keys, false},
    {"unbalanced", run_unbalanced, NULL, NULL, true},
    {"nested", run_nested, NULL, NULL, true}};

const struct tree_kind *tree_kind_at(size_t index)
{
    return index < COUNT_OF(tree_kinds) ? &tree_kinds[index] : NULL;
}

const struct tree_kind *tree_kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tree_kinds); i++)
        if (strcmp(tree_kinds[i].name, name) == 0)
            return &tree_kinds[i];
    return NULL;
}
