/* A pipeline of numbered items on the heap, with stages that check what they are promised. The
 * plain fields let a race detector check the hand-over from one call to the next. */
#ifndef LW_TESTS_PIPELINE_LINE_H
#define LW_TESTS_PIPELINE_LINE_H

#include "scenes.h"

struct line {
    size_t length, window;
    size_t pulled, sunk;
    counter made, freed, ended;

    /* For the stage hold_or_fail. */
    struct gate gate;
    size_t held_below;
    bool fails;
};

struct item {
    struct line *line;
    size_t number;
};

static inline void free_item(void *arg)
{
    struct item *item = arg;
    assert_int_equal(count_of(&item->line->ended), 0);
    count_up(&item->line->freed);
    free(item);
}

static inline lw_result new_item(struct line *line, size_t number)
{
    struct item *item = malloc(sizeof *item);
    assert_non_null(item);
    *item = (struct item){line, number};
    count_up(&line->made);
    return lw_ok(item, free_item);
}

static inline lw_result pull(void *arg)
{
    struct line *line = arg;
    assert_in_range(line->pulled, 0, line->length);
    assert_in_range(line->pulled, 0, count_of(&line->freed) + line->window - 1);
    return line->pulled++ < line->length ? new_item(line, line->pulled - 1) : lw_ok(NULL, NULL);
}

static inline lw_result pass(void *item, void *line)
{
    (void)line;
    return lw_ok(item, NULL);
}

static inline lw_result sink(void *item, void *arg)
{
    struct line *line = arg;
    assert_int_equal(((struct item *)item)->number, line->sunk++);
    return lw_ok(item, NULL);
}

static inline lw_result hold_or_fail(void *item, void *arg)
{
    struct line *line = arg;
    if (((struct item *)item)->number >= line->held_below)
        return lw_ok(item, NULL);
    gate_pass(&line->gate);
    return line->fails ? lw_fail(7, "a bad item") : lw_ok(item, NULL);
}

static inline void end_line(void *arg)
{
    struct line *line = arg;
    assert_int_equal(count_of(&line->made), count_of(&line->freed));
    assert_int_equal(count_up(&line->ended), 0);
}

static inline lw_later *start_line(struct line *line, lw_lane *lane, const lw_stage *stages,
                                   size_t count)
{
    return lw_pipeline(lane, pull, stages, count, line->window, line, end_line);
}

/* Item 0 is held on held_on, and the rest of the window is parked before the sink. */
static inline lw_later *start_held_line(struct line *line, lw_lane *lane, lw_lane *held_on)
{
    *line = (struct line){.length = 100, .window = 4, .held_below = 1};
    lw_later *later =
        start_line(line, lane, (lw_stage[]){{held_on, hold_or_fail, false}, {lane, sink, true}}, 2);
    EVENTUALLY(count_of(&line->made) == 4 && count_of(&line->gate.arrived));
    return later;
}

static inline void finish_line(struct line *line, lw_later *later, int error)
{
    assert_status(finish(later), error);
    assert_int_equal(count_of(&line->ended), 1);
    assert_true(error || line->sunk == line->length);
}

#endif
