#include "lane/stand_ins.h"
#include "frame/report.h"

#include <laneway/strand.h>

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* covers the tree, and counts of users */
static void *in_use;

static int by_number(const void *left, const void *right)
{
    uint32_t a = ((const struct stand_in *)left)->number;
    uint32_t b = ((const struct stand_in *)right)->number;
    return (a > b) - (a < b);
}

static struct stand_in *find_or_make(lw_lane *lane, struct stand_in *parent,
                                     const struct recorded_strand *recorded)
{
    struct stand_in **found =
        tfind(&(struct stand_in){.number = recorded->number}, &in_use, by_number);
    if (found)
        return *found;
    struct stand_in *made = must(malloc(sizeof *made));
    *made = (struct stand_in){recorded->number,
                              must(lw_strand_new(parent ? parent->strand : lane, recorded->width)),
                              parent, 0};
    (void)lw_strand_set_capacity(made->strand, recorded->capacity);
    if (parent)
        parent->users++;
    (void)must(tsearch(made, &in_use, by_number));
    return made;
}

struct stand_in *stand_in_take(lw_lane *lane, const struct recorded_strands *strands)
{
    size_t depth = 0;
    while (depth < DEEPEST_STRAND && strands->at[depth].number)
        depth++;
    if (!depth)
        return NULL;
    struct stand_in *inner = NULL;
    (void)pthread_mutex_lock(&lock);
    while (depth-- > 0)
        inner = find_or_make(lane, inner, &strands->at[depth]);
    inner->users++;
    (void)pthread_mutex_unlock(&lock);
    return inner;
}

struct stand_in *stand_in_share(struct stand_in *stand_in)
{
    if (!stand_in)
        return NULL;
    (void)pthread_mutex_lock(&lock);
    stand_in->users++;
    (void)pthread_mutex_unlock(&lock);
    return stand_in;
}

void stand_in_give_back(struct stand_in *stand_in)
{
    if (!stand_in)
        return;
    (void)pthread_mutex_lock(&lock);
    for (struct stand_in *parent; stand_in && !--stand_in->users; stand_in = parent) {
        parent = stand_in->parent;
        (void)tdelete(stand_in, &in_use, by_number);
        lw_strand_close(stand_in->strand);
        free(stand_in);
    }
    (void)pthread_mutex_unlock(&lock);
}
