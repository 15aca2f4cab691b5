/* Clients that always offer more than the lanes can take, all at one priority. Each must keep
 * succeeding, and what has been accepted must not pile up. Both are counted, never timed. */
#include "torture.h"

enum {
    BACKLOG = 1024,  /* of requests, most of them refused, whose answers are still due */
    MOST_BEGUN = 192 /* several times what the lanes can hold */
};

static struct {
    counter unanswered, begun, handlers;
} alive;

static void count_down(void *count)
{
    lw_fetch_sub((counter *)count, 1, LW_RELAXED);
}

static bool is_ending(void)
{
    return count_of(&this_round.ending);
}

lw_config *overload_config(uint64_t *random)
{
    lw_config *config = random_config(random, true);
    set_config(config, "main.queue-capacity", "8");
    set_config(config, "main.budget-micros", "2000"); /* for a tenth of the backlog */
    set_config(config, "lanes.first.queue-capacity", "24");
    set_config(config, "lanes.first.max-wait-ms", "0");
    set_config(config, "lanes.first.block-ms", "forever");
    set_config(config, "lanes.second.queue-capacity", "4");
    set_config(config, "lanes.plain.queue-capacity", random_below(random, 2) ? "1" : "16");
    set_config(config, "lanes.plain.backpressure", "BLOCK");
    set_config(config, "lanes.plain.block-ms", "forever");
    return config;
}

/* Requests: a task, a flat_map that submits to the same lane, and an answer on the main lane, which
 * is the slowest. */

static lw_result begin_request(void *arg)
{
    (void)arg;
    assert_in_range(count_up(&alive.begun), 0, MOST_BEGUN);
    return lw_ok(&alive.begun, count_down);
}

/* Passes the value on, so that it lives until the answer. */
static lw_later *read_more(void *value, void *arg)
{
    (void)arg;
    return lw_submit(this_round.chained[0], LW_NORMAL, give, value, NULL);
}

static void answer(lw_result result, void *arg)
{
    (void)arg;
    lw_spin(LW_US(20));
    if (!result.error)
        count_up(&this_round.successes[REQUESTS]);
}

void top_up_requests(void)
{
    for (int left = BACKLOG; left > 0 && count_of(&alive.unanswered) < BACKLOG; left--) {
        count_up(&alive.unanswered);
        lw_later *chain = lw_submit(this_round.chained[0], LW_NORMAL, begin_request, NULL, NULL);
        chain = lw_flat_map(chain, this_round.chained[0], read_more, NULL, NULL);
        lw_finally(chain, this_round.main, answer, &alive.unanswered, count_down);
    }
}

void *flood_with_requests(void *arg)
{
    (void)arg;
    become_freezable();
    for (; !is_ending(); sleep_for(LW_US(100)))
        top_up_requests();
    return NULL;
}

/* Jobs that never end by themselves */

static lw_result handle_slowly(void *arg)
{
    (void)arg;
    lw_spin(LW_US(50));
    count_up(&this_round.successes[HANDLERS]);
    return give(NULL);
}

static lw_later *accept_next(void *value, void *arg)
{
    (void)value, (void)arg;
    if (is_ending())
        return lw_settled(give(NULL));
    assert_in_range(count_up(&alive.handlers), 0, MOST_BEGUN);
    lw_unref(
        lw_submit(this_round.chained[1], LW_NORMAL, handle_slowly, &alive.handlers, count_down));
    return lw_flat_map(lw_submit(this_round.aside, LW_NORMAL, give, NULL, NULL), NULL, accept_next,
                       NULL, NULL);
}

static void post_again(void *arg)
{
    (void)arg;
    lw_spin(LW_US(5));
    count_up(&this_round.successes[REPOSTS]);
    if (!is_ending() && lw_post(this_round.chained[0], LW_NORMAL, post_again, NULL, NULL) != LW_OK)
        assert_true(is_ending());
}

static lw_result post_successor(void *group)
{
    lw_spin(LW_US(5));
    count_up(&this_round.successes[MEMBERS]);
    if (!is_ending())
        assert_ok(lw_group_post(group, post_successor, group, NULL));
    return give(NULL);
}

static lw_result count_item(void *value, void *arg)
{
    (void)arg;
    count_up(&this_round.successes[ITEMS]);
    return give(value);
}

void start_endless_jobs(void)
{
    lw_lane *first = this_round.chained[0];
    lw_unref(lw_flat_map(lw_submit(this_round.aside, LW_NORMAL, give, NULL, NULL), NULL,
                         accept_next, NULL, NULL));
    lw_group *group = lw_group_new(first, LW_NORMAL);
    assert_ok(lw_post(first, LW_NORMAL, post_again, NULL, NULL));
    assert_ok(lw_group_post(group, post_successor, group, NULL));
    lw_unref(lw_group_close(group));
    const lw_stage stages[] = {{this_round.chained[1], count_item, true}};
    lw_unref(lw_pipeline(first, give, stages, COUNT_OF(stages), 3, &alive, NULL));
}

/* The line for lane "plain" */

static void work_briefly(void *arg)
{
    (void)arg;
    lw_spin(LW_US(10));
}

static void post_until_the_end(lw_lane *lane, enum success kind)
{
    become_freezable();
    while (lw_post(lane, LW_NORMAL, work_briefly, NULL, NULL) == LW_OK && !is_ending())
        count_up(&this_round.successes[kind]);
    assert_true(is_ending());
}

void *stand_in_line(void *arg)
{
    (void)arg;
    post_until_the_end(this_round.plain, BLOCKED_POSTS);
    return NULL;
}

void *stand_in_line_for_a_strand(void *arg)
{
    (void)arg;
    lw_lane *strand = lw_strand_new(this_round.plain, 1);
    post_until_the_end(strand, STRAND_POSTS);
    lw_strand_close(strand);
    return NULL;
}

void *watch_for_room(void *arg)
{
    (void)arg;
    become_freezable();
    while (!is_ending()) {
        lw_later *room = lw_lane_has_room(this_round.plain);
        lw_later *later = NULL;
        assert_ok(lw_await(room, LW_FOREVER, NULL));
        if (error_now(room) == LW_OK &&
            lw_try_submit(this_round.plain, LW_NORMAL, give, NULL, NULL, &later) == LW_OK)
            count_up(&this_round.successes[WATCHED_POSTS]);
        lw_unref(later);
    }
    return NULL;
}

void audit_overload(void)
{
    assert_int_equal(count_of(&alive.unanswered), 0);
    assert_int_equal(count_of(&alive.begun), 0);
    assert_int_equal(count_of(&alive.handlers), 0);
}
