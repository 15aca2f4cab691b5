/* When a strand's tasks start. */
#include "scenes.h"

#include <malloc.h>

/* Plain fields, so that a race detector checks the hand-over from each task to the next. */
struct key {
    lw_lane *strand;
    uintptr_t next;
};

struct message {
    struct key *key;
    uintptr_t number;
};

static void receive(void *arg)
{
    struct message *message = arg;
    assert_int_equal(message->key->next++, message->number);
}

static lw_result receive_task(void *message)
{
    receive(message);
    return lw_ok(NULL, NULL);
}

static void send_message(struct key *key, uintptr_t number, uint64_t *seed)
{
    struct message *message = malloc(sizeof *message);
    assert_non_null(message);
    *message = (struct message){key, number};
    lw_priority priority = (lw_priority)((int)random_below(seed, LW_PRIORITY_COUNT) + LW_IDLE);
    if (random_below(seed, 2))
        assert_ok(lw_post(key->strand, priority, receive, message, free));
    else
        lw_unref(lw_submit(key->strand, priority, receive_task, message, free));
}

enum { KEYS = 5 };

static void send_to_own_keys(unsigned index, void *parent)
{
    struct key keys[KEYS];
    uint64_t seed = index + 1;
    size_t count = scaled(60, 20000);
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = (struct key){lw_strand_new(parent, 1), 0};
    for (size_t i = 0; i < count * KEYS; i++)
        send_message(&keys[i % KEYS], i / KEYS, &seed);
    for (size_t i = 0; i < KEYS; i++) {
        wait_until_idle(keys[i].strand);
        assert_int_equal(keys[i].next, count);
        lw_strand_close(keys[i].strand);
    }
}

PAIR_TEST(tasks_run_one_at_a_time_in_arrival_order_whatever_their_priorities)
{
    struct rig rig = open_rig(3, 32, LW_BLOCK);
    race(2, send_to_own_keys, rig.lane);
    close_runtime(rig.runtime, LW_OK);
}

TEST(nested_strands_keep_their_order_on_a_small_lane)
{
    struct rig rig = open_rig(3, 3, LW_BLOCK);
    lw_lane *outer = lw_strand_new(rig.lane, 2);
    lw_lane *inner = lw_strand_new(outer, 3);
    lw_strand_close(outer);
    race(3, send_to_own_keys, inner);
    lw_strand_close(inner);
    close_runtime(rig.runtime, LW_OK);
}

static void expect_width(struct rig rig, lw_lane *const strands[2], unsigned width)
{
    struct gate gate = {0};
    for (int i = 0; i < 6; i++)
        assert_ok(lw_post(strands[i % 2], LW_NORMAL, gate_pass, &gate, NULL));
    EVENTUALLY(count_of(&gate.arrived) == width && metrics_of(rig.lane).waiting == 6 - width);
    assert_ok(finish(lw_submit(rig.lane, LW_IDLE, give, NULL, NULL)));
    assert_int_equal(count_of(&gate.arrived), width);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    assert_int_equal(count_of(&gate.arrived), 6);
}

PAIR_TEST(at_most_width_tasks_run_at_once)
{
    struct rig rig = open_rig(4, 32, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 3);
    expect_width(rig, (lw_lane *[]){strand, strand}, 3);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(strands_share_the_width_of_their_parent)
{
    struct rig rig = open_rig(4, 32, LW_REJECT);
    lw_lane *parent = lw_strand_new(rig.lane, 2);
    lw_lane *strands[] = {lw_strand_new(parent, 2), lw_strand_new(parent, 2)};
    lw_strand_close(parent);
    expect_width(rig, strands, 2);
    lw_strand_close(strands[0]);
    lw_strand_close(strands[1]);
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_next_starts_only_when_a_task_that_timed_out_has_really_stopped)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    struct gate gate = {0};
    struct probe next = {0};
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    lw_later *slow = lw_timeout(lw_submit(strand, LW_NORMAL, gate_task, &gate, NULL), HOURS(1));
    EVENTUALLY(count_of(&gate.arrived));
    assert_ok(post_probe(strand, LW_CRITICAL, &next));
    advance_clock(HOURS(1));
    assert_status(finish(slow), LW_TIMED_OUT);
    assert_ok(finish(lw_submit(rig.lane, LW_IDLE, give, NULL, NULL)));
    assert_true(untouched(&next));
    gate_open(&gate);
    assert_spent(&next, 1);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(cancelled_tasks_are_skipped_wherever_they_wait)
{
    struct rig rig = open_rig(1, 32, LW_REJECT);
    struct gate gate = {0};
    struct probe probes[6] = {0};
    lw_later *laters[6];
    lw_lane *outer = lw_strand_new(rig.lane, 1);
    lw_lane *inner = lw_strand_new(outer, 1);
    hold_workers(rig.lane, &gate, 1);
    /* In the lane's queue, on the outer strand's list, and on the inner one's. */
    for (size_t i = 0; i < 6; i++)
        laters[i] = submit_probe(i ? inner : outer, LW_NORMAL, &probes[i]);
    lw_strand_close(inner);
    lw_strand_close(outer);
    for (size_t i = 0; i < 6; i++)
        assert_true(i == 2 || i == 5 || lw_cancel(laters[i]));
    gate_open(&gate);
    for (size_t i = 0; i < 6; i++) {
        assert_status(finish(laters[i]), i == 2 || i == 5 ? LW_OK : LW_CANCELLED);
        assert_spent(&probes[i], i == 2 || i == 5);
    }
    assert_true(probes[2].order < probes[5].order);
    assert_int_equal(metrics_of(rig.lane).cancelled, 4);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result count_alone(void *count)
{
    ++*(size_t *)count;
    return lw_ok(NULL, NULL);
}

struct shared {
    lw_lane *strands[2];
    size_t count;
};

static void submit_and_cancel(unsigned index, void *arg)
{
    struct shared *shared = arg;
    uint64_t seed = index + 1;
    for (size_t i = scaled(5000, 500000); i > 0; i--) {
        lw_later *later =
            lw_submit(shared->strands[random_below(&seed, 2)], (lw_priority)random_below(&seed, 3),
                      count_alone, &shared->count, NULL);
        if (random_below(&seed, 2))
            lw_cancel(later);
        lw_unref(later);
    }
}

TEST(cancels_and_policies_never_let_two_tasks_overlap_or_lose_the_strand)
{
    for (int policy = 0; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(3, 6, (lw_policy)policy);
        lw_lane *outer = lw_strand_new(rig.lane, 1);
        struct shared shared = {{outer, lw_strand_new(outer, 2)}, 0};
        race(2, submit_and_cancel, &shared);
        wait_until_idle(shared.strands[1]);
        wait_until_idle(outer);
        assert_int_equal(metrics_of(rig.lane).completed, shared.count);
        lw_strand_close(outer);
        lw_strand_close(shared.strands[1]);
        close_runtime(rig.runtime, LW_OK);
    }
}

TEST(a_strand_of_the_main_lane_runs_in_order_on_the_main_thread)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    struct probe probes[3] = {0};
    lw_lane *strand = lw_strand_new(rig.main, 2);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_ok(post_probe(strand, (lw_priority)i, &probes[i]));
    assert_ok(tick_until_settled(rig.runtime, lw_lane_idle(strand)));
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        assert_spent(&probes[i], 1);
        assert_true(pthread_equal(probes[i].thread, pthread_self()));
        assert_true(i == 0 || probes[i].order > probes[i - 1].order);
    }
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(stages_and_timers_keep_a_closed_strand_alive)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    struct open_later source = open_later(rig.runtime);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    lw_later *stage = lw_map(source.later, strand, add, as_pointer(1), NULL);
    lw_later *timer = lw_after(strand, LW_NORMAL, HOURS(1), give, as_pointer(3), NULL);
    lw_strand_close(strand);
    lw_promise_settle(source.promise, give(as_pointer(1)));
    assert_int_equal(finish_number(stage), 2);
    advance_clock(HOURS(1));
    assert_int_equal(finish_number(timer), 3);
    close_runtime(rig.runtime, LW_OK);
}

static void post_again(void *arg)
{
    struct key *key = arg;
    if (++key->next < 100)
        assert_ok(lw_post(key->strand, LW_NORMAL, post_again, key, NULL));
    else
        lw_strand_close(key->strand);
}

TEST(a_task_may_post_itself_again_and_close_its_strand)
{
    struct rig rig = open_rig(2, 1, LW_REJECT);
    struct key key = {lw_strand_new(rig.lane, 1), 0};
    assert_ok(lw_post(key.strand, LW_NORMAL, post_again, &key, NULL));
    wait_until_idle(rig.lane);
    assert_int_equal(key.next, 100);
    close_runtime(rig.runtime, LW_OK);
}

TEST(an_idle_strand_takes_at_most_128_bytes)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    lw_lane *strand = lw_strand_new(rig.lane, 1);
    assert_in_range(malloc_usable_size(strand) + sizeof(size_t), 1, 128);
    lw_strand_close(strand);
    close_runtime(rig.runtime, LW_OK);
}

TEST(strands_nest_64_deep_and_bad_arguments_are_refused)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    assert_null(lw_strand_new(NULL, 1));
    assert_null(lw_strand_new(rig.lane, 0));
    assert_status(lw_strand_set_capacity(NULL, 1), LW_INVALID);
    assert_status(lw_strand_set_capacity(rig.lane, 1), LW_INVALID);
    lw_strand_close(NULL);
    lw_lane *deepest = rig.lane;
    for (int depth = 0; depth < 64; depth++) {
        lw_lane *strand = lw_strand_new(deepest, 1);
        assert_non_null(strand);
        lw_strand_close(deepest); /* does nothing to a lane */
        deepest = strand;
    }
    assert_null(lw_strand_new(deepest, 1));
    assert_status(lw_strand_set_capacity(deepest, SIZE_MAX), LW_INVALID);
    assert_string_equal(lw_lane_name(deepest), "work");
    for (int i = 0; i < 2; i++)
        assert_ok(finish(lw_submit(deepest, LW_NORMAL, give, NULL, NULL)));
    assert_int_equal(metrics_of(deepest).completed, 2);
    lw_strand_close(deepest);
    close_runtime(rig.runtime, LW_OK);
}
