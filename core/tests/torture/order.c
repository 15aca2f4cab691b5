/* Strands and pipelines: what they promise about order, overlap and how much is alive. */
#include "torture.h"

#include <stdlib.h>

enum { MOST_TURNS = 64, MOST_STAGES = 4 };

/* Strands */

struct connection {
    unsigned width;
    counter running, freed;
    uint32_t latest; /* plain, for ThreadSanitizer to check the hand-over at width 1 */
    struct turn {
        struct connection *connection;
        uint32_t number;
    } turns[MOST_TURNS];
};

static void take_turn(void *arg)
{
    struct turn *turn = arg;
    struct connection *connection = turn->connection;
    assert_in_range(lw_fetch_add(&connection->running, 1, LW_RELAXED), 0, connection->width - 1);
    if (connection->width == 1) {
        assert_true(turn->number > connection->latest);
        connection->latest = turn->number;
    }
    lw_spin(turn->number % 8 ? 100 : LW_US(50));
    lw_fetch_sub(&connection->running, 1, LW_RELAXED);
    count_up(&this_round.successes[STRANDS]);
}

static lw_result take_turn_as_task(void *turn)
{
    take_turn(turn);
    return give(NULL);
}

static lw_result take_turn_as_stage(void *value, void *turn)
{
    (void)value;
    return take_turn_as_task(turn);
}

static void free_turn(void *turn)
{
    count_up(&((struct turn *)turn)->connection->freed);
}

static void send_turn(struct actor *actor, lw_lane *strand, struct turn *turn)
{
    uint32_t kind = roll(actor, 6);
    if (kind <= 1) {
        if (lw_post(strand, any_priority(actor), take_turn, turn, free_turn) != LW_OK)
            free_turn(turn);
        return;
    }
    lw_later *later =
        kind == 2 ? lw_map(lw_settled(give(NULL)), strand, take_turn_as_stage, turn, free_turn)
                  : lw_submit(strand, any_priority(actor), take_turn_as_task, turn, free_turn);
    if (kind == 3)
        later = lw_timeout(later, roll(actor, 200000));
    if (roll(actor, 6) == 0)
        lw_cancel(later);
    lw_unref(later);
}

static void serve_connection(struct actor *actor)
{
    struct connection connection = {.width = roll(actor, 3) ? 1 : 2 + roll(actor, 2)};
    lw_lane *outer = roll(actor, 4) ? NULL : any_strand(actor);
    lw_lane *strand = lw_strand_new(outer ? outer : any_lane(actor), connection.width);
    assert_non_null(strand);
    lw_strand_close(outer);
    if (roll(actor, 4) == 0)
        assert_ok(lw_strand_set_capacity(strand, 1 + roll(actor, 8)));
    uint32_t count = 1 + roll(actor, MOST_TURNS);
    for (uint32_t i = 0; i < count; i++) {
        connection.turns[i] = (struct turn){&connection, i + 1};
        send_turn(actor, strand, &connection.turns[i]);
    }
    lw_later *watcher = roll(actor, 2) ? lw_lane_idle(strand) : lw_lane_has_room(strand);
    lw_strand_close(strand);
    (void)disturb_sometimes(actor, watcher);
    assert_ok(lw_await(watcher, LW_FOREVER, NULL));
    lw_unref(watcher);
    EVENTUALLY(count_of(&connection.freed) == count);
    sleep_for(roll(actor, 200000));
}

void *serve_connections(void *actor)
{
    become_freezable();
    while (!count_of(&this_round.ended))
        serve_connection(actor);
    return NULL;
}

/* Pipelines */

struct stream {
    struct probe probe; /* first, so that probe_free frees this */
    lw_stage stages[MOST_STAGES];
    size_t stage_count, window;
    uint32_t length, failing_item;
    uint32_t pulled, next_in_order[MOST_STAGES]; /* plain, as above */
    counter alive, calls;
};

struct item {
    struct stream *stream;
    uint32_t number;
    size_t stage;
};

static void free_item(void *item)
{
    struct stream *stream = ((struct item *)item)->stream;
    assert_int_equal(count_of(&stream->probe.frees), 0);
    lw_fetch_sub(&stream->alive, 1, LW_RELAXED);
    free(item);
}

static lw_result pull_item(void *arg)
{
    struct stream *stream = arg;
    probe_run(stream);
    if (stream->pulled == stream->length)
        return give(NULL);
    assert_in_range(lw_fetch_add(&stream->alive, 1, LW_RELAXED), 0, stream->window - 1);
    struct item *item = malloc(sizeof *item);
    if (!item)
        abort();
    *item = (struct item){stream, stream->pulled++, 0};
    return lw_ok(item, free_item);
}

static lw_result carry_item(void *value, void *arg)
{
    struct item *item = value;
    struct stream *stream = arg;
    size_t stage = item->stage++;
    assert_in_range(stage, 0, stream->stage_count - 1);
    if (stream->stages[stage].in_order)
        assert_int_equal(stream->next_in_order[stage]++, item->number);
    lw_spin((item->number + stage) % 5 ? 100 : LW_US(20));
    if (item->number == stream->failing_item)
        return lw_fail(USER_ERROR, "as planned");
    lw_fetch_add(&stream->calls, 1, LW_RELAXED);
    return give(item);
}

static void run_stream(struct actor *actor)
{
    struct stream stream = {.stage_count = roll(actor, MOST_STAGES + 1),
                            .window = 1 + roll(actor, 12),
                            .length = roll(actor, 100),
                            .failing_item = roll(actor, 6) ? UINT32_MAX : roll(actor, 50)};
    lw_lane *strand = any_strand(actor);
    for (size_t i = 0; i < stream.stage_count; i++) {
        lw_lane *lanes[] = {NULL, strand, any_lane(actor), any_lane(actor), any_lane(actor)};
        stream.stages[i] =
            (lw_stage){lanes[roll(actor, COUNT_OF(lanes))], carry_item, roll(actor, 2)};
    }
    lw_later *later =
        lw_pipeline(roll(actor, 6) ? any_lane(actor) : strand, pull_item, stream.stages,
                    stream.stage_count, stream.window, &stream, probe_free);
    lw_strand_close(strand);
    bool is_disturbed = disturb_sometimes(actor, later);
    lw_result result;
    assert_ok(lw_await(later, LW_FOREVER, &result));
    assert_int_equal(count_of(&stream.probe.frees), 1);
    assert_int_equal(count_of(&stream.alive), 0);

    bool has_begun = count_of(&stream.probe.runs);
    bool is_whole = !is_disturbed && stream.failing_item == UINT32_MAX;
    if (has_begun && is_whole && !count_of(&this_round.ending))
        assert_ok(result.error);
    if (!result.error) {
        assert_int_equal(stream.pulled, stream.length);
        count_up(&this_round.successes[PIPELINES]);
    }
    /* A drain finishes the items that are alive. */
    if (!result.error || (is_whole && this_round.drain <= AUTO_DRAIN))
        assert_int_equal(count_of(&stream.calls), stream.pulled * stream.stage_count);
    lw_unref(later);
    if (!has_begun)
        sleep_for(LW_US(200));
}

void *run_streams(void *actor)
{
    become_freezable();
    while (!count_of(&this_round.ended))
        run_stream(actor);
    return NULL;
}
