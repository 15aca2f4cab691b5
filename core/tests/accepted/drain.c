/* Shutdown under drain-ms: auto. */
#include "scenes.h"

#include <string.h>

static struct rig open_auto_rig(void)
{
    lw_config *config = rig_config(1, 64, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "auto");
    set_config(config, "watchdog.stall-seconds", "600");
    return open_rig_with(config);
}

/* Shutdown takes a leap of more than a second for a pause of the whole process. */
static void pass_a_second(void)
{
    advance_clock(LW_SECONDS(1));
}

static lw_later *submit_next(void *value, void *arg)
{
    (void)value;
    return lw_submit(arg, LW_IDLE, give, as_pointer(7), NULL);
}

TEST(all_that_was_accepted_finishes_however_long_it_takes)
{
    struct rig rig = open_auto_rig();
    struct gate gates[8] = {0};
    struct probe probes[COUNT_OF(gates)] = {0};
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        assert_ok(lw_post(rig.lane, LW_NORMAL, gate_pass, &gates[i], NULL));
        assert_ok(post_probe(rig.lane, LW_NORMAL, &probes[i]));
    }
    lw_later *chain = lw_flat_map(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL), rig.other,
                                  submit_next, rig.lane, NULL);
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        /* Each report shows that shutdown has seen more than 5 s go by. */
        size_t reports = logged("is draining lane \"work\"");
        EVENTUALLY((pass_a_second(), logged("is draining lane \"work\"") > reports));
        gate_open(&gates[i]);
    }
    assert_ok(finish_shutdown(&shutdown));
    assert_int_equal(finish_number(chain), 7);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_spent(&probes[i], 1);
    close_runtime(rig.runtime, LW_OK);
}

struct rounds {
    lw_lane *lane;
    struct gate gates[2];
    counter begun;
};

/* The second round is late work, and the third can be posted only while the grace lasts. */
static void go_three_rounds(void *arg)
{
    struct rounds *rounds = arg;
    uint32_t round = count_up(&rounds->begun);
    if (round == COUNT_OF(rounds->gates))
        return;
    gate_pass(&rounds->gates[round]);
    assert_ok(lw_post(rounds->lane, LW_NORMAL, go_three_rounds, rounds, NULL));
}

TEST(a_pause_of_the_process_does_not_end_the_grace)
{
    struct rig rig = open_auto_rig();
    struct rounds rounds = {.lane = rig.lane};
    assert_ok(lw_post(rig.lane, LW_NORMAL, go_three_rounds, &rounds, NULL));
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    gate_open(&rounds.gates[0]);
    EVENTUALLY(count_of(&rounds.gates[1].arrived));
    advance_clock(HOURS(1));
    EVENTUALLY(logged("is draining lane \"work\""));
    sleep_for(LW_MS(5)); /* for a shutdown that has given up to close the lane */
    gate_open(&rounds.gates[1]);
    assert_ok(finish_shutdown(&shutdown));
    assert_int_equal(count_of(&rounds.begun), 3);
    close_runtime(rig.runtime, LW_OK);
}

struct pause {
    lw_lane *lane;
    struct gate first_work;
    counter late_work_runs, was_cut_short;
};

static lw_result run_until_cut_short(void *arg)
{
    struct pause *pause = arg;
    count_up(&pause->late_work_runs);
    EVENTUALLY(lw_cancelled());
    count_up(&pause->was_cut_short);
    return lw_ok(NULL, NULL);
}

static lw_result submit_late_work(void *arg)
{
    struct pause *pause = arg;
    lw_unref(lw_submit(pause->lane, LW_NORMAL, run_until_cut_short, pause, NULL));
    return lw_ok(NULL, NULL);
}

/* What this submits is still first work. */
static void leave_late_work(void *arg)
{
    struct pause *pause = arg;
    gate_pass(&pause->first_work);
    lw_unref(lw_submit(pause->lane, LW_NORMAL, submit_late_work, pause, NULL));
}

/* A report comes in the middle of a look. The last first work ends during this one. */
static void pause_in_first_report(lw_log_level level, const char *message, void *arg)
{
    (void)level, (void)message;
    struct pause *pause = arg;
    if (count_of(&pause->first_work.is_open))
        return;
    advance_clock(HOURS(24));
    gate_open(&pause->first_work);
    EVENTUALLY(count_of(&pause->late_work_runs));
}

TEST(a_pause_in_the_middle_of_a_look_does_not_lengthen_the_grace)
{
    struct rig rig = open_auto_rig();
    struct pause pause = {.lane = rig.lane};
    assert_ok(lw_post(rig.lane, LW_NORMAL, leave_late_work, &pause, NULL));
    lw_log_set(pause_in_first_report, &pause);
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    EVENTUALLY((advance_clock(LW_MS(100)), count_of(&pause.was_cut_short)));
    finish_lossy_shutdown(&shutdown);
}

static lw_later *go_round_for_ever(void *value, void *lane)
{
    (void)value;
    advance_clock(LW_MS(1));
    return lw_flat_map(lw_submit(lane, LW_HIGH, give, NULL, NULL), lane, go_round_for_ever, lane,
                       NULL);
}

TEST(an_endless_loop_is_cut_short_and_is_no_success)
{
    struct rig rig = open_auto_rig();
    lw_later *loop = go_round_for_ever(NULL, rig.lane);
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_status(error_now(loop), LW_CANCELLED);
}

static void hog(void *lane)
{
    advance_clock(LW_MS(100));
    lw_status status = lw_post(lane, LW_HIGH, hog, lane, NULL);
    assert_true(status == LW_OK || status == LW_CLOSED);
}

TEST(an_endless_job_that_starves_accepted_work_cannot_hang_it)
{
    lw_config *config = rig_config(1, 64, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "auto");
    set_config(config, "watchdog.stall-seconds", "5");
    struct rig rig = open_rig_with(config);
    struct probe starved = {0};
    assert_ok(lw_post(rig.lane, LW_HIGH, hog, rig.lane, NULL));
    assert_ok(post_probe(rig.lane, LW_LOW, &starved));
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_spent(&starved, 0);
    assert_int_equal(logged("gives up on lane \"work\""), 1);
}

TEST(a_far_timer_and_an_unserved_main_lane_are_not_waited_for)
{
    struct rig rig = open_auto_rig();
    struct probe probes[2] = {0};
    lw_later *timer = lw_after(rig.lane, LW_NORMAL, HOURS(1), probe_task, &probes[0], probe_free);
    assert_ok(post_probe(rig.main, LW_NORMAL, &probes[1]));
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_status(error_now(timer), LW_CANCELLED);
    assert_spent(&probes[0], 0);
    assert_spent(&probes[1], 0);
    assert_int_equal(logged("gives up"), 0);
}

TEST(a_tickable_is_freed_after_the_callbacks_that_use_it)
{
    struct rig rig = open_auto_rig();
    struct probe world = {0};
    struct gate gate = {0};
    lw_tickable *handle;
    assert_ok(lw_tickable_add(rig.runtime, do_nothing, NULL, &world, probe_free, &handle));
    lw_finally(lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL), rig.main, probe_done, &world,
               NULL);
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    assert_spent(&world, 1);
    close_runtime(rig.runtime, LW_OK);
}

static void *shut_down(void *runtime)
{
    return as_pointer(lw_shutdown(runtime) == LW_OK);
}

TEST(the_main_thread_serves_its_lane_while_another_thread_is_shutting_down)
{
    struct rig rig = open_auto_rig();
    struct probe on_main = {0};
    assert_ok(lw_main_bind(rig.runtime));
    assert_ok(post_probe(rig.main, LW_NORMAL, &on_main));
    pthread_t other = start_thread(shut_down, rig.runtime);
    EVENTUALLY(lw_post(rig.other, LW_NORMAL, do_nothing, NULL, NULL) == LW_CLOSED);
    assert_ok(lw_shutdown(rig.runtime));
    assert_non_null(join_thread(other));
    assert_spent(&on_main, 1);
    assert_true(pthread_equal(on_main.thread, pthread_self()));
    close_runtime(rig.runtime, LW_OK);
}

static void run_until_cancelled(void *gate)
{
    gate_pass(gate);
    EVENTUALLY(lw_cancelled());
}

TEST(a_running_repeat_is_told_to_stop_at_once)
{
    struct rig rig = open_auto_rig();
    struct gate gate = {.is_open = 1};
    lw_unref(lw_every_after(rig.lane, LW_NORMAL, 0, HOURS(1), run_until_cancelled, &gate, NULL));
    EVENTUALLY(count_of(&gate.arrived));
    close_runtime(rig.runtime, LW_OK);
    assert_int_equal(logged(""), 0);
}

struct latecomers {
    struct rig rig;
    counter sent, freed, stop;
};

/* Leaves the lane with more to do, for as long as it will take more. */
static void answer_slowly(lw_result result, void *arg)
{
    (void)result;
    struct latecomers *self = arg;
    advance_clock(LW_MS(1));
    while (lw_worker_index() >= 0 && !metrics_of(self->rig.lane).waiting &&
           !logged("takes no more"))
        sleep_for(LW_US(10));
}

static void count_freed(void *self)
{
    count_up(&((struct latecomers *)self)->freed);
}

static void *keep_asking(void *arg)
{
    struct latecomers *self = arg;
    while (!count_of(&self->stop)) {
        if (count_of(&self->sent) - count_of(&self->freed) > 100) {
            sleep_for(LW_US(10));
            continue;
        }
        count_up(&self->sent);
        lw_finally(lw_submit(self->rig.other, LW_NORMAL, give, NULL, NULL), self->rig.lane,
                   answer_slowly, self, count_freed);
    }
    return NULL;
}

TEST(a_stream_of_refused_requests_cannot_keep_it_from_finishing)
{
    struct latecomers self = {.rig = open_auto_rig()};
    struct gate gate = {0};
    struct shutdown shutdown;
    hold_workers(self.rig.lane, &gate, 1);
    start_shutdown(&shutdown, self.rig.runtime);
    pthread_t client = start_thread(keep_asking, &self);
    EVENTUALLY(count_of(&self.sent) > 2);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    count_up(&self.stop);
    join_thread(client);
    assert_int_equal(count_of(&self.freed), count_of(&self.sent));
    close_runtime(self.rig.runtime, LW_OK);
}

TEST(after_the_drain_a_lane_takes_1024_more_callbacks_of_refused_work)
{
    struct rig rig = open_rig_draining(1, "0");
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_int_equal(lw_shutdown(rig.runtime), LW_TIMED_OUT);

    struct probe taken[1024] = {0};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        lw_finally(lw_submit(rig.other, LW_NORMAL, give, NULL, NULL), rig.lane, probe_done,
                   &taken[i], probe_free);
    assert_int_equal(logged("takes no more"), 0);
    struct probe refused = {0};
    assert_int_equal(finish(lw_on_done(lw_submit(rig.other, LW_NORMAL, give, NULL, NULL), rig.lane,
                                       probe_done, &refused, probe_free)),
                     LW_CLOSED);
    assert_spent(&refused, 0);
    assert_int_equal(logged("takes no more"), 1);

    gate_open(&gate);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        assert_spent(&taken[i], 1);
    close_runtime(rig.runtime, LW_OK);
}

static void never_called(lw_result result, void *arg)
{
    (void)result;
    (void)arg;
    fail();
}

/* Workers stop after the main lane's last drain. */
static void add_main_callback(const char *lane, unsigned index, void *arg)
{
    struct rig *rig = arg;
    if (index == 0 && strcmp(lane, "work") == 0)
        lw_finally(lw_submit(rig->lane, LW_NORMAL, give, NULL, NULL), rig->main, never_called, NULL,
                   NULL);
}

TEST(each_cause_of_loss_is_logged_with_its_own_count)
{
    struct rig rig;
    lw_config *config = rig_config(1, 64, LW_REJECT);
    set_config(config, "shutdown.drain-ms", "auto");
    lw_config_set_worker_hooks(config, NULL, add_main_callback, &rig);
    rig = open_rig_with(config);
    assert_ok(lw_main_bind(rig.runtime));
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    gate_open(&gate);
    for (int i = 0; i < 2; i++)
        lw_unref(lw_after(rig.lane, LW_NORMAL, LW_SECONDS(3600), give, NULL, NULL));
    close_runtime(rig.runtime, LW_CANCELLED);
    assert_int_equal(logged("discarded 2 unfinished tasks: a far timer"), 1);
    assert_int_equal(logged("discarded 1 unfinished task: another thread added"), 1);
}
