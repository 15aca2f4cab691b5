#include "queue/rank.h"
#include "frame/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Recording. The clock is lw_now, whose readings on different cores are in order. */

void history_open(struct history *history, struct run *run, size_t most)
{
    *history = (struct history){.run = run,
                                .most = most,
                                .pushes = must(lw_lines_alloc(most * sizeof *history->pushes)),
                                .pops = must(lw_lines_alloc(most * sizeof *history->pops))};
}

void history_close(struct history *history)
{
    free(history->pushes);
    free(history->pops);
}

static bool has_room(struct history *history, size_t wanted)
{
    if (wanted > history->most)
        lw_store(&history->run->phase, PHASE_OVER, LW_RELAXED);
    return wanted <= history->most;
}

static size_t note_pushes(struct history *history, uint64_t begin, size_t count)
{
    struct interval time = {begin, lw_now()};
    for (size_t i = 0; i < count; i++)
        history->pushes[history->push_count++] = time;
    return count;
}

static size_t note_pops(struct history *history, uint64_t begin, const lw_entry *entries,
                        size_t count)
{
    struct interval time = {begin, lw_now()};
    for (size_t i = 0; i < count; i++) {
        struct item item = item_in_entry(&entries[i]);
        history->pops[history->pop_count++] = (struct pop_event){item.producer, item.number, time};
    }
    return count;
}

static bool recorded_push(void *self, const lw_entry *entry)
{
    struct history *history = self;
    uint64_t begin = lw_now();
    return has_room(history, history->push_count + 1) &&
           note_pushes(history, begin, history->inner.push(history->inner.self, entry));
}

static size_t recorded_push_many(void *self, const lw_entry *entries, size_t count)
{
    struct history *history = self;
    if (!has_room(history, history->push_count + count))
        return 0;
    uint64_t begin = lw_now();
    return note_pushes(history, begin,
                       history->inner.push_many(history->inner.self, entries, count));
}

static lw_pop recorded_pop(void *self, lw_entry *entry)
{
    struct history *history = self;
    if (!has_room(history, history->pop_count + 1))
        return LW_POP_BUSY;
    uint64_t begin = lw_now();
    lw_pop result = history->inner.pop(history->inner.self, entry);
    note_pops(history, begin, entry, result == LW_POP_ENTRY);
    return result;
}

static size_t recorded_pop_many(void *self, lw_entry *entries, size_t count)
{
    struct history *history = self;
    if (!has_room(history, history->pop_count + count))
        return 0;
    uint64_t begin = lw_now();
    return note_pops(history, begin, entries,
                     history->inner.pop_many(history->inner.self, entries, count));
}

struct port history_port(struct history *history, struct port inner)
{
    history->inner = inner;
    return (struct port){.self = history,
                         .push = recorded_push,
                         .pop = recorded_pop,
                         .push_many = inner.push_many ? recorded_push_many : NULL,
                         .pop_many = inner.pop_many ? recorded_pop_many : NULL};
}

/* Judging */

#define NEVER UINT64_MAX

struct life {
    struct interval push, pop;
    size_t place; /* in order of the ends of pushes, from 1 */
    size_t older; /* how many pushes ended before this one began */
};

static struct life *lives_in(const struct history *histories, size_t count, size_t *total)
{
    size_t *firsts = must(calloc(count + 1, sizeof *firsts));
    for (size_t i = 0; i < count; i++)
        firsts[i + 1] = firsts[i] + histories[i].push_count;
    *total = firsts[count];
    struct life *lives = must(calloc(*total + 1, sizeof *lives));
    for (size_t i = 0; i < count; i++)
        for (size_t each = 0; each < histories[i].push_count; each++)
            lives[firsts[i] + each] =
                (struct life){.push = histories[i].pushes[each], .pop = {NEVER, NEVER}};
    for (size_t i = 0; i < count; i++)
        for (size_t each = 0; each < histories[i].pop_count; each++) {
            const struct pop_event *pop = &histories[i].pops[each];
            if (pop->producer < count && pop->number - 1 < histories[pop->producer].push_count)
                lives[firsts[pop->producer] + pop->number - 1].pop = pop->time;
        }
    free(firsts);
    return lives;
}

static int rising(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

static int by_push_end(const void *one, const void *other)
{
    return rising(((const struct life *)one)->push.end, ((const struct life *)other)->push.end);
}

static int by_latest_pop_begin(const void *one, const void *other)
{
    return rising(((const struct life *)other)->pop.begin, ((const struct life *)one)->pop.begin);
}

static int by_latest_pop_end(const void *one, const void *other)
{
    return rising(((const struct life *)other)->pop.end, ((const struct life *)one)->pop.end);
}

static void number_by_push(struct life *lives, size_t total)
{
    qsort(lives, total, sizeof *lives, by_push_end);
    for (size_t i = 0; i < total; i++) {
        lives[i].place = i + 1;
        for (size_t above = i; lives[i].older < above;) {
            size_t middle = (lives[i].older + above) / 2;
            if (lives[middle].push.end < lives[i].push.begin)
                lives[i].older = middle + 1;
            else
                above = middle;
        }
    }
}

/* Goes back in time. A Fenwick tree holds, by place, the items whose pops have yet to begin. */
struct rank_error rank_error_of(const struct history *histories, size_t count)
{
    size_t total;
    struct life *lives = lives_in(histories, count, &total);
    number_by_push(lives, total);
    struct life *later =
        memcpy(must(calloc(total + 1, sizeof *later)), lives, total * sizeof *lives);
    qsort(later, total, sizeof *later, by_latest_pop_begin);
    qsort(lives, total, sizeof *lives, by_latest_pop_end);

    uint32_t *tree = must(calloc(total + 1, sizeof *tree));
    struct rank_error error = {0};
    uint64_t sum = 0;
    size_t pops = 0;
    for (size_t i = 0, added = 0; i < total; i++) {
        if (lives[i].pop.end == NEVER)
            continue;
        for (; added < total && later[added].pop.begin > lives[i].pop.end; added++)
            for (size_t at = later[added].place; at <= total; at += at & -at)
                tree[at]++;
        uint64_t left_behind = 0;
        for (size_t at = lives[i].older; at; at -= at & -at)
            left_behind += tree[at];
        sum += left_behind;
        pops++;
        error.most = left_behind > error.most ? left_behind : error.most;
    }
    error.mean = pops ? (double)sum / (double)pops : NAN;
    free(tree);
    free(later);
    free(lives);
    return error;
}
