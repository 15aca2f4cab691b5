/* A policy applies where a job begins, and not to what the job leads to. */
#include "support.h"

struct step {
    lw_lane *lane;
    struct gate gate;
    struct probe probe;
    lw_status status;
};

static lw_later *submit_after_gate(void *value, void *arg)
{
    (void)value;
    struct step *step = arg;
    gate_pass(&step->gate);
    return submit_probe(step->lane, LW_NORMAL, &step->probe);
}

static lw_later *job_then(lw_lane *lane, lw_flat_map_fn fn, struct step *step)
{
    lw_later *job = lw_flat_map(lw_submit(lane, LW_NORMAL, give, NULL, NULL), lane, fn, step, NULL);
    EVENTUALLY(count_of(&step->gate.arrived) == 1);
    return job;
}

PAIR_TEST(a_flat_map_submits_to_its_own_full_lane_whatever_the_policy)
{
    for (lw_policy policy = LW_REJECT; policy <= LW_BLOCK; policy++) {
        struct rig rig = open_rig(1, 1, policy);
        struct step step = {.lane = rig.lane};
        struct probe filler = {0};
        lw_later *job = job_then(rig.lane, submit_after_gate, &step);
        assert_ok(post_probe(rig.lane, LW_NORMAL, &filler));
        gate_open(&step.gate);
        assert_ok(finish(job));
        close_runtime(rig.runtime, LW_OK);
        assert_spent(&step.probe, 1);
        assert_true(step.probe.order > filler.order);
    }
}

static lw_later *try_after_gate(void *value, void *arg)
{
    (void)value;
    struct step *step = arg;
    gate_pass(&step->gate);
    lw_later *later = NULL;
    step->status = lw_try_submit(step->lane, LW_NORMAL, give, NULL, NULL, &later);
    return later ? later : lw_settled(give(NULL));
}

TEST(a_flat_map_can_still_ask_for_a_refusal)
{
    struct rig rig = open_rig(1, 1, LW_BLOCK);
    struct step step = {.lane = rig.lane};
    lw_later *job = job_then(rig.lane, try_after_gate, &step);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    gate_open(&step.gate);
    assert_ok(finish(job));
    assert_status(step.status, LW_REJECTED);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_chain_on_a_promise_meets_the_policy_at_its_first_submit)
{
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    struct step step = {.lane = rig.lane, .gate.is_open = 1};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    struct open_later source = open_later(rig.runtime);
    lw_later *chain = lw_flat_map(source.later, NULL, submit_after_gate, &step, NULL);
    assert_true(lw_promise_settle(source.promise, give(NULL)));
    assert_status(finish(chain), LW_REJECTED);
    assert_spent(&step.probe, 0);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

struct server {
    struct rig rig;
    counter rounds, handled;
};

enum { ROUNDS = 200 };

static lw_result handle(void *server)
{
    count_up(&((struct server *)server)->handled);
    return give(NULL);
}

static lw_later *start_a_handler_and_go_round(void *value, void *arg)
{
    (void)value;
    struct server *server = arg;
    if (count_up(&server->rounds) == ROUNDS)
        return lw_settled(give(NULL));
    lw_unref(lw_submit(server->rig.lane, LW_NORMAL, handle, server, NULL));
    return lw_flat_map(lw_settled(give(NULL)), server->rig.other, start_a_handler_and_go_round,
                       server, NULL);
}

PAIR_TEST(a_loop_that_starts_handlers_waits_for_them_to_get_room)
{
    struct server server = {.rig = open_rig(1, 2, LW_REJECT)};
    struct gate gate = {0};
    hold_workers(server.rig.lane, &gate, 1);
    lw_later *loop = lw_flat_map(lw_submit(server.rig.other, LW_NORMAL, give, NULL, NULL),
                                 server.rig.other, start_a_handler_and_go_round, &server, NULL);
    EVENTUALLY(metrics_of(server.rig.lane).waiting == 1);
    /* The next round has had its chance once two more tasks have passed through its lane. */
    for (int i = 0; i < 2; i++)
        assert_ok(finish(lw_submit(server.rig.other, LW_IDLE, give, NULL, NULL)));
    assert_int_equal(count_of(&server.rounds), 3);
    gate_open(&gate);
    assert_ok(finish(loop));
    close_runtime(server.rig.runtime, LW_OK);
    assert_int_equal(count_of(&server.handled), ROUNDS);
}

struct held_job {
    struct rig rig;
    lw_lane *own; /* where the function runs, and submits until a submit has to wait */
    lw_status status;
};

static lw_later *settle_at_once(void *value, void *arg)
{
    (void)value, (void)arg;
    return lw_settled(give(NULL));
}

static lw_later *await_a_round_that_is_held_back(void *value, void *arg)
{
    (void)value;
    struct held_job *job = arg;
    for (int i = 0; i < 2; i++)
        lw_unref(lw_submit(job->own, LW_NORMAL, give, NULL, NULL));
    lw_later *round =
        lw_flat_map(lw_settled(give(NULL)), job->rig.other, settle_at_once, NULL, NULL);
    job->status = lw_await(round, LW_FOREVER, NULL);
    return round;
}

TEST(a_flat_map_may_not_await_a_round_that_only_its_own_return_would_let_start)
{
    for (int sort = 0; sort < 3; sort++) {
        bool is_on_strand = sort == 1, has_spare_worker = sort > 0;
        struct held_job job = {.rig = open_rig(1 + has_spare_worker, 1, LW_REJECT)};
        job.own = is_on_strand ? lw_strand_new(job.rig.lane, 1) : job.rig.lane;
        assert_ok(finish(lw_flat_map(lw_submit(job.rig.other, LW_NORMAL, give, NULL, NULL), job.own,
                                     await_a_round_that_is_held_back, &job, NULL)));
        assert_status(job.status, has_spare_worker && !is_on_strand ? LW_OK : LW_WOULD_DEADLOCK);
        lw_strand_close(job.own);
        close_runtime(job.rig.runtime, LW_OK);
    }
}

struct reposter {
    lw_lane *lane;
    struct gate gate;
    counter runs;
    lw_status first, second, stranger;
};

static void post_again(void *arg)
{
    struct reposter *self = arg;
    if (count_up(&self->runs))
        return;
    gate_pass(&self->gate);
    self->stranger = lw_post(self->lane, LW_NORMAL, do_nothing, NULL, NULL);
    self->first = lw_post(self->lane, LW_NORMAL, post_again, self, NULL);
    self->second = lw_post(self->lane, LW_NORMAL, post_again, self, NULL);
}

PAIR_TEST(a_task_may_post_its_own_function_to_a_full_lane_once_in_a_run)
{
    const lw_policy policies[] = {LW_REJECT, LW_DROP_LOWEST, LW_BLOCK};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        struct rig rig = open_rig(1, 1, policies[i]);
        struct reposter self = {.lane = rig.lane};
        assert_ok(lw_post(rig.lane, LW_NORMAL, post_again, &self, NULL));
        EVENTUALLY(count_of(&self.gate.arrived) == 1);
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
        gate_open(&self.gate);
        EVENTUALLY(count_of(&self.runs) == 2);
        close_runtime(rig.runtime, LW_OK);
        lw_status refusal = policies[i] == LW_BLOCK ? LW_WOULD_DEADLOCK : LW_REJECTED;
        assert_ok(self.first);
        assert_status(self.second, refusal);
        assert_status(self.stranger, refusal);
        assert_int_equal(count_of(&self.runs), 2);
    }
    assert_true(logged("group") > 0);
}

PAIR_TEST(urgent_posts_take_the_room_of_stages_but_not_their_turns)
{
    enum { CAPACITY = 8 };
    struct rig rig = open_rig(1, CAPACITY, LW_DROP_LOWEST);
    struct gate gate = {0};
    struct probe stages[CAPACITY] = {0};
    struct probe urgent[CAPACITY] = {0};
    hold_workers(rig.lane, &gate, 1);
    for (int i = 0; i < CAPACITY; i++)
        lw_unref(lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &stages[i], probe_free));
    for (int i = 0; i < CAPACITY; i++)
        assert_ok(post_probe(rig.lane, LW_CRITICAL, &urgent[i]));
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
    for (int i = 0; i < CAPACITY; i++) {
        assert_spent(&urgent[i], 1);
        assert_spent(&stages[i], 1);
        assert_int_equal(stages[i].order, urgent[CAPACITY - 1].order + 1 + (unsigned)i);
    }
}

TEST(a_lane_is_full_for_new_work_while_its_queue_is_too_old)
{
    lw_config *config = rig_config(1, 100, LW_REJECT);
    set_config(config, "lanes.work.max-wait-ms", "3600000");
    struct rig rig = open_rig_with(config);
    struct gate gate = {0};
    struct probe probes[5] = {0};
    hold_workers(rig.lane, &gate, 1);
    advance_clock(HOURS(2));
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[0]));
    advance_clock(HOURS(1) / 2);
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[1]));
    advance_clock(HOURS(1));
    assert_status(post_probe(rig.lane, LW_NORMAL, &probes[2]), LW_REJECTED);
    lw_later *stage = lw_map(lw_settled(give(NULL)), rig.lane, probe_map, &probes[3], probe_free);
    lw_later *room = lw_lane_has_room(rig.lane);
    assert_false(lw_poll(room, NULL));
    gate_open(&gate);
    assert_ok(finish(stage));
    assert_ok(finish(room));
    assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[4]));
    close_runtime(rig.runtime, LW_OK);
    assert_true(untouched(&probes[2]));
    assert_spent(&probes[4], 1);
}

static void take_a_minute(void *unused)
{
    (void)unused;
    advance_clock(LW_SECONDS(60));
}

TEST(max_wait_sees_an_old_task_that_urgent_ones_keep_passing)
{
    struct rig rig = open_rig_with(
        make_config("lanes: {work: {threads: 1}, other: {threads: 1}}\n"
                    "main: {queue-capacity: 1024, backpressure: REJECT, max-wait-ms: 570000}"));
    for (int round = 0; round < 2; round++) {
        struct probe low = {0};
        assert_ok(post_probe(rig.main, LW_LOW, &low));
        for (int minute = 0; minute < 10; minute++) {
            assert_ok(lw_post(rig.main, LW_HIGH, take_a_minute, NULL, NULL));
            assert_ok(lw_main_drain(rig.runtime));
        }
        assert_true(untouched(&low));
        assert_status(lw_post(rig.main, LW_HIGH, take_a_minute, NULL, NULL), LW_REJECTED);
        assert_ok(lw_main_drain(rig.runtime));
        assert_spent(&low, 1);
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(max_wait_that_a_reload_sets_counts_the_tasks_that_were_queued_before)
{
    struct rig rig = open_rig(1, 100, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(lw_post(rig.lane, LW_LOW, do_nothing, NULL, NULL));
    lw_config *config = rig_config(1, 100, LW_REJECT);
    set_config(config, "lanes.work.max-wait-ms", "3600000");
    assert_ok(lw_reload(rig.runtime, config, NULL));
    lw_config_free(config);
    lw_unref(lw_lane_has_room(rig.lane));
    advance_clock(HOURS(2));
    assert_status(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL), LW_REJECTED);
    gate_open(&gate);
    wait_until_idle(rig.lane);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    close_runtime(rig.runtime, LW_OK);
}

/* Each minute ten tasks come, and the main lane serves one. */
TEST(under_overload_max_wait_learns_how_many_the_lane_serves_in_that_time)
{
    struct rig rig = open_rig_with(
        make_config("lanes: {work: {threads: 1}, other: {threads: 1}}\n"
                    "main: {queue-capacity: 1024, backpressure: REJECT, max-wait-ms: 600000}"));
    uint64_t deepest = 0;
    for (int minute = 0; minute < 400; minute++) {
        for (int i = 0; i < 10 && lw_post(rig.main, LW_NORMAL, take_a_minute, NULL, NULL) == LW_OK;)
            i++;
        uint64_t depth = metrics_of(rig.main).depth;
        assert_true(depth > 0);
        deepest = minute > 150 && depth > deepest ? depth : deepest;
        assert_ok(lw_main_drain(rig.runtime));
    }
    assert_in_range(deepest, 5, 12);
    while (metrics_of(rig.main).depth)
        assert_ok(lw_main_drain(rig.runtime));
    advance_clock(HOURS(1));
    for (int i = 0; i < 100; i++)
        assert_ok(lw_post(rig.main, LW_NORMAL, do_nothing, NULL, NULL));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_pressed_caller_runs_lane_slows_its_producer_even_with_no_block_ms)
{
    lw_config *config = rig_config(1, 1, LW_CALLER_RUNS);
    set_config(config, "lanes.work.block-ms", "0");
    set_config(config, "main.queue-capacity", "1");
    struct rig rig = open_rig_with(config);
    for (int i = 0; i < 2; i++) {
        lw_later *first = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
        lw_unref(lw_map(first, rig.main, add, NULL, NULL));
        wait_until_idle(rig.lane);
    }
    uint64_t began = lw_now();
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    assert_true(lw_now() - began >= LW_MS(10));
    assert_int_equal(metrics_of(rig.lane).caller_ran, 1);
    while (metrics_of(rig.main).pending)
        assert_ok(lw_main_drain(rig.runtime));
    close_runtime(rig.runtime, LW_OK);
}
