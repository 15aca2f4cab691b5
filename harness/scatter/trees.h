/* Work that makes work: recursions and nested loops, written once for every driver. */
#ifndef HARNESS_SCATTER_TREES_H
#define HARNESS_SCATTER_TREES_H

#include "scatter/driver.h"
#include "scatter/kernels.h"

struct tree {
    const struct loop_driver *driver; /* with no join, the recursion is plain calls */
    void *self;
    size_t batch;
    struct items
        *items;        /* a leaf or an inner item runs one of these; quicksort sorts the tallies */
    uint64_t checksum; /* of what there is to sort */
    bool is_wrong;
};

struct tree_kind {
    const char *name;
    lw_run_fn run; /* takes the tree */
    /* If set, these come before and after each call, untimed. */
    void (*set_up)(struct tree *tree), (*check)(struct tree *tree);
    bool tallies; /* whether items_check applies */
};

/* NULL past the last, or for any other name. */
const struct tree_kind *tree_kind_at(size_t index);
const struct tree_kind *tree_kind_named(const char *name);

/* The joins of the largest fib(n) that has no more than that many; at least 1. */
size_t fib_joins_within(size_t joins);

#endif
