/* A reduction is a loop over pieces, which are the leaves of a fixed binary tree: a node is a
 * power of two of pieces, starting at a multiple of that many. Only siblings are combined, until
 * the end, so the result does not depend on who ran what or when.
 *
 * Each thread keeps its nodes on a stack, and combines the top two whenever they are siblings. It
 * runs long stretches of pieces, so few are left over. The caller then puts all of those in order,
 * passes them through such a stack once more, and adds what remains to the result. */
#include "scatter/loop.h"

#include <stdlib.h>
#include <string.h>

/* Enough pieces to balance a wide machine, and more if the cost of copying and combining a partial
 * result is then still small beside that of its items. */
enum { FEWEST_PIECES = 128, MOST_PIECES = 4096, ITEMS_FOR_EACH_BYTE = 128 };

struct partial {
    struct partial *next;
    size_t first, pieces;
    /* The value follows, at the reduction's offset. */
};

struct reduction {
    size_t start, count, piece;
    void *result; /* the identity, until the end */
    size_t size, alignment, offset;
    lw_fold_fn fold;
    lw_combine_fn combine;
    void *arg;
    unsigned generation;
    LW_ATOMIC(struct partial *) left_over; /* by helpers; the end of the loop orders it */
};

/* One thread's. */
struct reducer {
    struct reduction *reduction;
    struct partial *top, *spare;
};

static void *value_of_partial(const struct reduction *reduction, struct partial *partial)
{
    return (char *)partial + reduction->offset;
}

static struct partial *pop_partial(struct partial **list)
{
    struct partial *first = *list;
    *list = first->next;
    return first;
}

static void push_partial(struct partial **list, struct partial *partial)
{
    partial->next = *list;
    *list = partial;
}

static void free_partials(struct partial *list)
{
    while (list)
        free(pop_partial(&list));
}

static void combine_siblings(struct reducer *reducer)
{
    const struct reduction *reduction = reducer->reduction;
    for (struct partial *right = reducer->top, *left; (left = right->next); right = left) {
        if (left->pieces != right->pieces || (left->first & left->pieces) ||
            left->first + left->pieces != right->first || !lw_nesting.activation->pool)
            return;
        reduction->combine(value_of_partial(reduction, left), value_of_partial(reduction, right),
                           reduction->arg);
        left->pieces *= 2;
        push_partial(&reducer->spare, pop_partial(&reducer->top));
    }
}

static void fold_pieces(size_t from, size_t to, void *arg)
{
    struct reducer *reducer = arg;
    const struct reduction *reduction = reducer->reduction;
    LW_ATOMIC(int) *stop = lw_loop_stop();
    for (size_t index = from; index < to && lw_stop_reason(stop) == LW_OK; index++) {
        struct partial *partial = reducer->spare ? pop_partial(&reducer->spare) : NULL;
        if (!partial) {
            size_t bytes = reduction->offset + reduction->size;
            partial =
                aligned_alloc(reduction->alignment, bytes + (-bytes & (reduction->alignment - 1)));
        }
        if (!partial) {
            lw_stop_with(stop, LW_NO_MEMORY);
            return;
        }
        partial->first = index;
        partial->pieces = 1;
        push_partial(&reducer->top, partial);

        void *value =
            memcpy(value_of_partial(reduction, partial), reduction->result, reduction->size);
        size_t before = index * reduction->piece;
        size_t left = reduction->count - before;
        size_t first = reduction->start + before;
        reduction->fold(first, first + (left < reduction->piece ? left : reduction->piece), value,
                        reduction->arg);
        combine_siblings(reducer);
    }
}

/* Passes the stack on to the caller, and frees the rest. */
static void retire_reducer(struct reducer *reducer)
{
    LW_ATOMIC(struct partial *) *left_over = &reducer->reduction->left_over;
    free_partials(reducer->spare);
    if (!reducer->top)
        return;
    struct partial *bottom = reducer->top;
    while (bottom->next)
        bottom = bottom->next;
    bottom->next = lw_exchange(left_over, reducer->top, LW_RELAXED);
}

/* arg is the caller's reducer, which may already hold what the caller did alone. */
static void assist_reduction(const struct lw_part *part, void *arg)
{
    struct reducer *callers = arg;
    if (part->member == part->round->caller) {
        lw_part_run(part, callers);
        return;
    }
    __attribute__((cleanup(retire_reducer))) struct reducer own = {callers->reduction, NULL, NULL};
    lw_part_run(part, &own);
}

/* A merge sort, since qsort would need memory. */
static struct partial *sort_partials(struct partial *list)
{
    if (!list || !list->next)
        return list;
    struct partial *halves[2] = {NULL, NULL};
    for (unsigned turn = 0; list; turn ^= 1)
        push_partial(&halves[turn], pop_partial(&list));
    halves[0] = sort_partials(halves[0]);
    halves[1] = sort_partials(halves[1]);
    struct partial **end = &list;
    for (; halves[0] && halves[1]; end = &(*end)->next)
        *end = pop_partial(&halves[halves[1]->first < halves[0]->first]);
    *end = halves[0] ? halves[0] : halves[1];
    return list;
}

static void conclude_reduction(void *arg)
{
    struct reducer *reducer = arg;
    struct reduction *reduction = reducer->reduction;
    retire_reducer(reducer);
    reducer->top = reducer->spare = NULL;

    /* Every node stays on one of the reducer's lists, in case combine unwinds. */
    struct partial *sorted = sort_partials(lw_exchange(&reduction->left_over, NULL, LW_RELAXED));
    while (sorted) {
        push_partial(&reducer->top, pop_partial(&sorted));
        lw_store(&reduction->left_over, sorted, LW_RELAXED);
        combine_siblings(reducer);
    }
    reducer->top = sort_partials(reducer->top);
    for (struct partial *partial = reducer->top; partial && lw_nesting.activation->pool;
         partial = partial->next)
        reduction->combine(reduction->result, value_of_partial(reduction, partial), reduction->arg);
}

static void end_reduction(struct reducer *reducer)
{
    free_partials(reducer->top);
    free_partials(reducer->spare);
    /* In the child of a fork, a helper may have been half way through retiring. */
    if (reducer->reduction->generation == lw_load(&lw_scatter_generation, LW_RELAXED))
        free_partials(lw_load(&reducer->reduction->left_over, LW_RELAXED));
}

static size_t items_in_a_piece(size_t count, size_t size)
{
    size_t pieces = count / ITEMS_FOR_EACH_BYTE / size;
    pieces = pieces < FEWEST_PIECES ? FEWEST_PIECES : pieces > MOST_PIECES ? MOST_PIECES : pieces;
    return (count - 1) / pieces + 1;
}

/* A type's alignment divides its size. */
static size_t alignment_for(size_t size)
{
    size_t alignment = size & -size;
    if (alignment < alignof(max_align_t))
        return alignof(max_align_t);
    return alignment < LW_CACHE_LINE ? alignment : LW_CACHE_LINE;
}

lw_status lw_scatter_reduce(lw_scatter *pool, size_t start, size_t count, void *result, size_t size,
                            lw_fold_fn fold, lw_combine_fn combine, void *arg,
                            const lw_split *split)
{
    if (!pool || !result || size == 0 || size > PTRDIFF_MAX / 2 || !fold || !combine ||
        count > SIZE_MAX - start)
        return LW_INVALID;
    if (count == 0)
        return LW_OK;
    lw_split asked = split ? *split : (lw_split){0};
    size_t alignment = alignment_for(size);
    struct reduction reduction = {.start = start,
                                  .count = count,
                                  .piece =
                                      asked.batch ? asked.batch : items_in_a_piece(count, size),
                                  .result = result,
                                  .size = size,
                                  .alignment = alignment,
                                  .offset = (sizeof(struct partial) + alignment - 1) & -alignment,
                                  .fold = fold,
                                  .combine = combine,
                                  .arg = arg,
                                  .generation = lw_load(&lw_scatter_generation, LW_RELAXED)};
    __attribute__((cleanup(end_reduction))) struct reducer reducer = {&reduction, NULL, NULL};

    /* Counts far apart have as many pieces, and must not share a history. */
    uintptr_t magnitude = (uintptr_t)__builtin_clzll(count) << 50;
    struct lw_loop loop = {.job = {.run = fold_pieces,
                                   .arg = &reducer,
                                   .assist = assist_reduction,
                                   .count = (count - 1) / reduction.piece + 1},
                           .function = (uintptr_t)fold ^ magnitude,
                           .conclude = conclude_reduction};
    lw_split in_pieces = {count < asked.threshold ? SIZE_MAX : asked.threshold > 0,
                          asked.batch > 0};
    return lw_loop_run(pool, &loop, &in_pieces);
}
