/* Strands, and tasks that follow others: as they are read, and as they are replayed. The times that
 * a replay is held to are least ones, which no slowness can break. */
#include "lane/lane.h"
#include "replay/recording.h"
#include "tests/shell.h"

#include <laneway/laneway.h>
#include <laneway/park.h>

#include <semaphore.h>
#include <sys/resource.h>

#define REPLAY "$H --lane db --replay t.json --reps 1 --retries 0 --warmup 0 --csv out.csv "
#define JOB ""
#define STAGE ",\"begins_job\":false"
#define MEMBER STAGE ",\"member\":true"
#define ON_STRAND(number) ",\"strand\":" #number ",\"width\":1"

#ifndef SANITIZED
#define SANITIZED 0
#endif

static FILE *trace;
static struct recording recording;

static void begin_trace(void)
{
    trace = fopen("t.json", "w");
    assert_non_null(trace);
    (void)fputs("{\"cat\":\"settings\",\"args\":{\"lane\":\"db\",\"threads\":4}}\n", trace);
}

static void end_trace(void)
{
    assert_int_equal(fclose(trace), 0);
}

/* Each starts as it arrives, and sleeps. Times are in microseconds. */
static void put(const char *category, const char *lane, unsigned at, unsigned length,
                const char *args)
{
    (void)fprintf(
        trace,
        "{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%u\",\"ts\":%u,\"dur\":%u,\"args\":{\"lane\":"
        "\"%s\",\"priority\":\"NORMAL\",\"wait_us\":0,\"cpu_us\":0%s}}\n",
        category, length, at, length, lane, args);
}

static void put_task(unsigned at, unsigned length, const char *args)
{
    put("task", "db", at, length, args);
}

static void put_arrow(unsigned from, unsigned to)
{
    (void)fprintf(trace,
                  "{\"ph\":\"s\",\"cat\":\"flow\",\"args\":{\"arrival_us\":%u,"
                  "\"source_arrival_us\":%u,\"source_ts\":%u}}\n",
                  to, from, from);
}

static void read_trace(const char *path)
{
    lw_error error;
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    if (!recording_read(&recording, file, path, "db", &error))
        fail_msg("%s", error.message);
    (void)fclose(file);
}

static struct recorded_task task_at(uint64_t place)
{
    struct recorded_task task;
    assert_true(spool_get(&recording.tasks, place, &task));
    return task;
}

static void replay(const char *options, uint64_t completed)
{
    shell(0, REPLAY "%s", options);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "offered"), completed);
    assert_int_equal(number(0, "completed"), completed);
}

static void a_source_is_found_through_accepted_work_on_any_lane_but_not_through_a_job(void **state)
{
    (void)state;
    begin_trace();
    put_task(100, 50, JOB ",\"deadline_us\":90000");
    put_task(120, 1, MEMBER ",\"deadline_us\":500");
    put_arrow(100, 120);
    put_task(130, 1, JOB);
    put_arrow(100, 130);
    put("task", "far", 140, 1, JOB);
    put_arrow(100, 140);
    put_task(145, 1, STAGE);
    put_arrow(140, 145);
    put("task", "far", 151, 9, STAGE);
    put_arrow(100, 151);
    put("task", "farther", 161, 9, STAGE);
    put_arrow(151, 161);
    put_task(180, 1, STAGE ",\"deadline_us\":89920");
    put_arrow(161, 180);
    put_task(190, 1, STAGE);
    put_arrow(7, 190);
    put_arrow(190, 190);
    put_arrow(190, 145);
    end_trace();
    shell(0, "tac t.json >reversed.json; grep -v flow t.json >unlinked.json");

    read_trace("reversed.json");
    static const uint64_t sources[] = {0, 1, 0, 0, 1, 0};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_int_equal(task_at(i + 1).source, sources[i]);
    assert_int_equal(recording_openers(&recording)->count, 4);
    assert_true(task_at(1).first_follower == 2 && task_at(1).leads_members);
    struct recorded_task during = task_at(2), after = task_at(5);
    assert_true(during.next_follower == 5 && !after.next_follower);
    assert_true(!during.follows_end && during.lag_ns == 20000 && !during.keeps_deadline);
    assert_true(after.follows_end && after.lag_ns == 30000 && after.keeps_deadline);
    uint64_t hash = recording.hash;
    recording_close(&recording);
    read_trace("t.json");
    assert_int_equal(recording.hash, hash);
    recording_close(&recording);
    read_trace("unlinked.json");
    assert_int_not_equal(recording.hash, hash);
    recording_close(&recording);
}

static void a_spool_is_searched_from_any_place(void **state)
{
    (void)state;
    enum { TASKS = 40 };
    begin_trace();
    for (unsigned i = 0; i < TASKS; i++)
        put_task(2 + i / 2 * 2, 1, JOB);
    end_trace();
    read_trace("t.json");
    for (uint64_t near = 1; near <= TASKS + 1; near++)
        for (uint64_t us = 1; us <= TASKS + 2; us++)
            assert_int_equal(spool_seek(&recording.tasks, 1000 * us, 0, near),
                             (us - 1) / 2 * 2 + 1);
    recording_close(&recording);
}

static void a_bad_strand_or_arrow_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {",\"strand\":1", "has no \"width\""},
        {",\"strand\":1,\"width\":0", "\"width\" must be a whole number"},
        {",\"strand\":\"a\",\"width\":1", "\"strand\" must be a whole number"},
        {ON_STRAND(1) ",\"strand2\":2,\"width2\":1,\"capacity2\":0.5", "\"capacity2\" must be"},
        {"}}\n{\"cat\":\"flow\",\"args\":{\"source_ts\":1", "an arrow has no \"arrival_us\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_trace();
        put_task(0, 1, cases[i][0]);
        end_trace();
        shell(2, REPLAY);
        assert_said(cases[i][1]);
    }
}

static void the_tasks_of_a_strand_take_turns_whatever_the_threads(void **state)
{
    (void)state;
    static const char *const strands[][2] = {
        {ON_STRAND(7), ON_STRAND(7)},
        {ON_STRAND(1) ",\"strand2\":7,\"width2\":1", ON_STRAND(2) ",\"strand2\":7,\"width2\":1"}};
    for (size_t i = 0; i < COUNT_OF(strands); i++) {
        begin_trace();
        for (unsigned at = 0; at < 4; at++)
            put_task(at, 25000, strands[i][at % 2]);
        end_trace();
        replay("", 4);
        assert_true(number(0, "elapsed_ns") > LW_MS(95));
    }
}

static void a_stage_waits_for_its_source_and_for_other_lanes_at_any_speed(void **state)
{
    (void)state;
    begin_trace();
    put_task(0, 40000, JOB ON_STRAND(1));
    put("task", "far", 40000, 40000, STAGE);
    put_arrow(0, 40000);
    put_task(80000, 1, STAGE ON_STRAND(1));
    put_arrow(40000, 80000);
    end_trace();
    replay("--speed 1000", 2);
    assert_true(number(0, "elapsed_ns") > LW_MS(78));
    replay("--speed 1000 --tasks 1 --job request --deadline 600s", 2);
    assert_string_equal(cell(0, "job_loss"), "0");
    replay("--pool null", 2);
}

static void a_job_that_was_refused_or_cut_short_borrows_the_stages_of_a_whole_one(void **state)
{
    (void)state;
    begin_trace();
    put("refused", "db", 0, 5, JOB ON_STRAND(1));
    put_task(10, 5, JOB ON_STRAND(2));
    put_task(20, 6, STAGE ON_STRAND(2));
    put_arrow(10, 20);
    put_task(30, 7, STAGE);
    put_arrow(20, 30);
    put_task(40, 5, JOB);
    put("cancelled", "db", 50, 6, STAGE);
    put_arrow(40, 50);
    put_task(60, 5, JOB ",\"deadline_us\":2");
    end_trace();
    replay("--job request --deadline 600s", 12);
}

static void a_loop_that_was_cut_off_does_not_borrow_itself_for_ever(void **state)
{
    (void)state;
    enum { ROUNDS = 10 };
    begin_trace();
    for (unsigned i = 0; i < ROUNDS; i++) {
        put(i + 1 < ROUNDS ? "task" : "cancelled", "db", 10 * i, 1, i ? STAGE : JOB);
        put_arrow(10 * i, 10 * i + 10);
    }
    end_trace();
    replay("", ROUNDS);
}

static void a_duration_ends_a_loop(void **state)
{
    (void)state;
    begin_trace();
    for (unsigned i = 0; i < 50; i++) {
        put_task(10000 * i, 10000, i ? STAGE : JOB);
        put_arrow(10000 * i, 10000 * i + 10000);
    }
    end_trace();
    shell(0, REPLAY "--duration 25ms");
    assert_int_equal(read_rows(), 1);
    assert_in_range(number(0, "completed"), 1, 3);
}

static void a_tree_of_members_is_replayed_whole_in_a_lane_with_no_room(void **state)
{
    (void)state;
    enum { MEMBERS = 500 };
    begin_trace();
    for (unsigned i = 1; i <= MEMBERS; i++) {
        put_task(i, 100, i > 1 ? MEMBER : JOB);
        put_arrow(i / 2, i);
    }
    put_task(2 * MEMBERS, 1, STAGE);
    put_arrow(MEMBERS, 2 * MEMBERS);
    end_trace();
    replay("--capacity 1", MEMBERS + 1);
}

/* A lane of one thread and four places, whose worker is held until every opener has been offered,
 * and so many tasks have timed out. A stage may do that before it has entered the lane, so the sign
 * is how many are pending, with the one that holds the worker. */
static struct {
    lw_lane *lane;
    lw_load_target target;
    sem_t is_held, may_go;
    uint64_t openers_left, most_pending;
    lw_lane_metrics counted;
} stall;

static void hold_worker(void *unused)
{
    (void)unused;
    (void)sem_post(&stall.is_held);
    (void)sem_wait(&stall.may_go);
}

static lw_status offer_to_stalled(void *self, lw_priority priority, void *ticket)
{
    lw_status status = stall.target.post(self, priority, ticket);
    if (--stall.openers_left)
        return status;
    for (unsigned attempts = 0; lw_lane_read_metrics(stall.lane, &stall.counted) == LW_OK &&
                                stall.counted.pending > stall.most_pending;)
        lw_back_off(&attempts);
    (void)sem_post(&stall.may_go);
    return status;
}

static lw_load_result replay_behind_a_stall(uint64_t timeout_ns, uint64_t timeouts)
{
    end_trace();
    read_trace("t.json");
    lw_config *config = lw_config_parse("lanes: {db: {threads: 1, queue-capacity: 4}}", NULL);
    lw_runtime *runtime = lw_open(config, NULL);
    lw_config_free(config);
    stall.lane = lw_lane_get(runtime, "db");
    stall.target = lane_reenact(runtime, stall.lane, &recording, timeout_ns);
    stall.openers_left = recording_openers(&recording)->count;
    stall.most_pending = timeouts ? 1 + stall.openers_left - timeouts : UINT64_MAX;
    assert_int_equal(sem_init(&stall.is_held, 0, 0) | sem_init(&stall.may_go, 0, 0), 0);
    assert_int_equal(lw_post(stall.lane, LW_NORMAL, hold_worker, NULL, NULL), LW_OK);
    assert_int_equal(sem_wait(&stall.is_held), 0);

    lw_load_plan plan = {.script = playback_steps,
                         .script_arg = &(struct playback){&recording, 1, true}};
    lw_load_result result;
    assert_int_equal(lw_load_run(&plan,
                                 &(lw_load_target){.post = offer_to_stalled, .may_discard = true},
                                 &result, NULL),
                     LW_OK);
    assert_int_equal(lw_close(runtime), LW_OK);
    recording_close(&recording);
    return result;
}

/* Forty with these args, and then four plain jobs. */
static void begin_crowd(const char *args)
{
    begin_trace();
    for (unsigned i = 0; i < 44; i++)
        put_task(i, 1, i < 40 ? args : JOB);
}

static void only_tasks_that_begin_a_job_are_refused_and_members_take_no_room(void **state)
{
    (void)state;
    static const struct {
        const char *args;
        uint64_t refused;
    } cases[] = {{JOB, 40}, {STAGE, 4}, {MEMBER, 0}, {JOB ON_STRAND(1) ",\"capacity\":3", 40}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_crowd(cases[i].args);
        lw_load_result result = replay_behind_a_stall(0, 0);
        assert_int_equal(result.rejected, cases[i].refused);
        assert_int_equal(result.completed, 44 - cases[i].refused);
    }
}

static void a_strand_keeps_its_capacity(void **state)
{
    (void)state;
    begin_trace();
    for (unsigned i = 0; i < 4; i++)
        put_task(i, 1, JOB ON_STRAND(1) ",\"capacity\":1");
    assert_int_equal(replay_behind_a_stall(0, 0).rejected, 3);
}

static void a_task_keeps_its_deadline_unless_all_are_given_another(void **state)
{
    (void)state;
    for (int is_overruled = 0; is_overruled <= 1; is_overruled++) {
        begin_trace();
        put_task(0, 1, JOB ",\"deadline_us\":10");
        put_task(1, 1, STAGE ",\"deadline_us\":10");
        put_task(2, 1, JOB);
        lw_load_result result =
            is_overruled ? replay_behind_a_stall(LW_SECONDS(3600), 0) : replay_behind_a_stall(0, 2);
        assert_int_equal(result.completed, is_overruled ? 3 : 1);
    }
}

static void a_job_that_is_refused_or_times_out_in_the_replay_has_no_stages(void **state)
{
    (void)state;
    for (int times_out = 0; times_out <= 1; times_out++) {
        unsigned jobs = times_out ? 3 : 10;
        begin_trace();
        for (unsigned i = 0; i < jobs; i++) {
            put_task(10 * i, 1, JOB);
            put_task(10 * i + 2, 2, STAGE);
            put_arrow(10 * i, 10 * i + 2);
        }
        lw_load_result result =
            replay_behind_a_stall(times_out ? LW_US(10) : 0, times_out ? jobs : 0);
        assert_int_equal(result.followers, times_out ? 0 : 4);
        assert_int_equal(result.completed, times_out ? 0 : 8);
    }
}

/* One chain, so one task is outstanding at a time, each on a strand of its own. */
static long peak_kib_for(unsigned stages)
{
    begin_trace();
    for (unsigned i = 0; i < stages; i++) {
        char args[80];
        (void)snprintf(args, sizeof args, "%s,\"strand\":%u,\"width\":1", i ? STAGE : JOB, i + 1);
        put_task(i, 1, args);
        put_arrow(i, i + 1);
    }
    end_trace();
    replay("--threads 1", stages);
    struct rusage used;
    assert_int_equal(getrusage(RUSAGE_CHILDREN, &used), 0);
    return used.ru_maxrss;
}

/* First, since the peak is that of every child so far. The sanitizers keep freed memory. */
static void memory_does_not_grow_with_the_links_or_the_strands(void **state)
{
    (void)state;
    long few = peak_kib_for(SANITIZED ? 1000 : 20000);
    assert_true(SANITIZED || peak_kib_for(100000) < few + 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_links_or_the_strands),
        cmocka_unit_test(a_source_is_found_through_accepted_work_on_any_lane_but_not_through_a_job),
        cmocka_unit_test(a_spool_is_searched_from_any_place),
        cmocka_unit_test(a_bad_strand_or_arrow_is_named),
        cmocka_unit_test(the_tasks_of_a_strand_take_turns_whatever_the_threads),
        cmocka_unit_test(a_stage_waits_for_its_source_and_for_other_lanes_at_any_speed),
        cmocka_unit_test(a_job_that_was_refused_or_cut_short_borrows_the_stages_of_a_whole_one),
        cmocka_unit_test(a_loop_that_was_cut_off_does_not_borrow_itself_for_ever),
        cmocka_unit_test(a_duration_ends_a_loop),
        cmocka_unit_test(a_tree_of_members_is_replayed_whole_in_a_lane_with_no_room),
        cmocka_unit_test(only_tasks_that_begin_a_job_are_refused_and_members_take_no_room),
        cmocka_unit_test(a_strand_keeps_its_capacity),
        cmocka_unit_test(a_task_keeps_its_deadline_unless_all_are_given_another),
        cmocka_unit_test(a_job_that_is_refused_or_times_out_in_the_replay_has_no_stages),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
