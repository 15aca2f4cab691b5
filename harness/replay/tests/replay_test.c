/* Reading traces, and harness --replay as a user runs it. */
#include "replay/recording.h"
#include "tests/shell.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define SMALL "'" TRACES "/small.json'"
#define ONCE " --reps 1 --retries 0 --cores 1 --csv out.csv"
#define TASK                                                                                       \
    "{\"ph\":\"X\",\"cat\":\"task\",\"ts\":%u,\"dur\":%u,"                                         \
    "\"args\":{\"lane\":\"db\",\"priority\":\"NORMAL\",\"wait_us\":%u}}"

#ifndef SANITIZED
#define SANITIZED 0
#endif

static lw_error error;

static bool read_file(struct recording *recording, const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    bool read = recording_read(recording, file, path, "db", &error);
    (void)fclose(file);
    return read;
}

static struct recording summary_of(const char *path)
{
    struct recording recording;
    if (!read_file(&recording, path))
        fail_msg("%s", error.message);
    recording_close(&recording);
    return recording;
}

static void tasks_come_in_order_of_arrival_and_the_unrun_borrow_from_their_kind(void **state)
{
    (void)state;
    static const lw_load_step expected[] = {{0, 41000, 2050000, LW_LOW, 0},
                                            {5000, 41000, 2050000, LW_NORMAL, 0},
                                            {105000, 20125, 20125, LW_HIGH, 0},
                                            {195000, 20125, 20125, LW_IDLE, 0},
                                            {245000, 300000, 300000, LW_CRITICAL, 0}};
    struct recording recording;
    assert_true(read_file(&recording, TRACES "/small.json"));
    lw_load_step steps[8];
    assert_int_equal(playback_steps(&(struct playback){&recording, 2, false}, 0, steps, 8), 5);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(steps[i].due_ns, expected[i].due_ns);
        assert_int_equal(steps[i].cpu_ns, expected[i].cpu_ns);
        assert_int_equal(steps[i].run_ns, expected[i].run_ns);
        assert_int_equal(steps[i].priority, expected[i].priority);
    }
    assert_int_equal(recording.unrun, 2);
    assert_int_equal(recording.wait.count, 3);
    assert_in_range(recording.wait.p50_ns, 3200, 3300);
    assert_false(recording.is_cut);
    recording_close(&recording);
}

static void time_lost_to_preemption_is_kept_if_every_thread_had_a_cpu(void **state)
{
    (void)state;
    assert_int_equal(summary_of(TRACES "/small.json").total_run_ns, 4440250);
    shell(0, "sed 's/\"cpus\":2/\"cpus\":3/' " SMALL " >saved.json");
    assert_int_equal(summary_of("saved.json").total_run_ns, 4440250 + 600000);
}

static void a_spool_that_needs_several_merges_comes_out_sorted_and_whole(void **state)
{
    (void)state;
    enum { PRIME = 300007 };
    struct spool spool;
    assert_true(spool_open(&spool, &error));
    for (uint64_t i = 0; i < PRIME; i++)
        assert_true(
            spool_add(&spool, &(struct recorded_task){.arrival_ns = i * 7919 % PRIME}, &error));
    assert_true(spool_sort(&spool, &error));
    struct recorded_task tasks[1000];
    uint64_t next = 0;
    for (size_t count; (count = spool_read(&spool, next, tasks, COUNT_OF(tasks)));)
        for (size_t i = 0; i < count; i++)
            assert_int_equal(tasks[i].arrival_ns, next++);
    assert_int_equal(next, PRIME);
    spool_close(&spool);
}

static void a_trace_as_people_save_it_is_the_same_load(void **state)
{
    (void)state;
    static const char *const edits[] = {
        "printf '\\357\\273\\277'; cat",
        "sed 's/$/\\r/'",
        "tr -d '\\n'",
        "sed 's/,\"/,\\n\\t\"/g; s/\":/\": /g'",
        "echo '{\"otherData\":{\"a\":[{}]},\"traceEvents\":'; cat; echo ',\"samples\":[1,{}]}'",
        "sed '1d; $d; s/,$//'",
        "sed '1d; $d; s/,$//' | tac",
        "sed -E 's/^\\{(.*),(\"args\":.*\\})\\}/{\\2,\\1}/'",
        "sed 's/2050.000/2.05e3/; s/\\.000//g'",
        "sed '$d'"};
    struct recording clean = summary_of(TRACES "/small.json");
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        shell(0, "{ %s; } <" SMALL " >saved.json && ! cmp -s saved.json " SMALL, edits[i]);
        struct recording saved = summary_of("saved.json");
        assert_int_equal(saved.hash, clean.hash);
        assert_false(saved.is_cut);
    }
    shell(0, "sed s/2050.000/2050.001/ " SMALL " >saved.json");
    assert_int_not_equal(summary_of("saved.json").hash, clean.hash);
}

static void a_trace_cut_at_any_byte_keeps_the_tasks_before_the_cut(void **state)
{
    (void)state;
    static char text[4096], cut[4096];
    FILE *file = fopen(TRACES "/small.json", "r");
    assert_non_null(file);
    assert_true(fread(text, 1, sizeof text - 1, file) > 0);
    (void)fclose(file);
    const char *first = strstr(text, "\"ping\"}}") + 8, *last = strstr(text, "\"lost\"");
    for (const char *end = first; end < last; end++) {
        size_t size = (size_t)(end - text), whole = 0;
        for (const char *at = first - 2; (at = strstr(at, "}}")) && at + 2 <= end; at += 2)
            whole += whole < 5;
        memcpy(cut, text, size);
        memcpy(cut + size, "\n\0", 3);
        struct recording recording;
        file = fmemopen(cut, size + size % 4, "r");
        assert_true(recording_read(&recording, file, "cut", "db", &error));
        assert_true(recording.is_cut);
        assert_int_equal(recording.tasks.count, whole);
        recording_close(&recording);
        (void)fclose(file);
    }
}

static void whatever_else_is_wrong_with_a_file_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"sed '6s/\"dur\":2050.000,//'", "bad.json:6: event 5: a task has no \"dur\""},
        {"sed 's/2050.000/-1/'", "\"dur\" must be a number of microseconds"},
        {"sed 's/2050.000/1e999/'", "not 1e999"},
        {"sed 's/2050.000/\"2050\"/'", "not \"2050\""},
        {"sed 's/41.000/4100/'", "more than the \"dur\""},
        {"sed 's/HIGH/URGENT/'", "not \"URGENT\""},
        {"sed '5s/\"lane\"/\"line\"/'", "has no \"lane\""},
        {"sed '5s/,$//'", "bad.json:6: event 5: not JSON"},
        {"sed 's/\"format\":1/\"format\":2/'", "of format \"2\""},
        {"sed 's/\"db\"/\"io\"/'", "no tasks on lane \"db\"; choose --lane from \"io\", \"main\""},
        {"cat - " SMALL, "a second trace starts here"},
        {"head -n 3", "cut off before its first task"},
        {"true", "is not a trace"},
        {"echo '{\"a\": 1}'", "is not a trace"},
        {"echo '[1, 2]'", "expected an event"},
        {"echo 'format,kind'", "not JSON"},
        {"printf '\\037\\213'", "is compressed"},
        {"iconv -f UTF-8 -t UTF-16", "UTF-16"},
        {"yes '{\"a\":' | head -n 100", "nest more than 64"},
        {"printf '[{\"name\":\"'; head -c 2000000 /dev/zero | tr '\\0' a", "longer than 1 MiB"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(2, "{ %s; } <" SMALL " >bad.json; $H --lane db --replay bad.json", cases[i][0]);
        assert_said(cases[i][1]);
    }
}

static void options_that_make_no_sense_with_a_replay_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"$H --speed 2", "add --replay"},
        {"$H --replay ''", "--replay"},
        {"$H --replay absent.json", "cannot open absent.json"},
        {"$H --replay .", "cannot read ."},
        {"$H --lane db --replay " SMALL " --speed 0", "--speed takes a factor"},
        {"$H --lane db --replay " SMALL " --speed 50%", "--speed takes a factor"},
        {"$H --lane db --replay " SMALL " --rate 5", "use --speed"},
        {"$H --lane db --replay " SMALL " --work empty", "leave out --work"},
        {"TMPDIR=absent $H --lane db --replay " SMALL, "TMPDIR"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(2, "%s", cases[i][0]);
        assert_said(cases[i][1]);
    }
}

static void a_replay_starts_from_the_recorded_settings(void **state)
{
    (void)state;
    shell(0, "$H --lane db --replay - <" SMALL ONCE);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "threads"), 3);
    assert_int_equal(number(0, "capacity"), 77);
    assert_string_equal(cell(0, "policy"), "DROP_LOWEST");
    assert_non_null(strstr(cell(0, "settings"), "block-ms=40"));
    assert_int_equal(number(0, "completed"), 5);
    assert_int_equal(number(0, "idle_completed"), 1);
    assert_string_equal(cell(0, "recorded_loss"), "0.40000");

    shell(0, "$H --lane db --replay " SMALL " --set lanes.db.queue-capacity=9 --threads 1" ONCE);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "threads"), 1);
    assert_int_equal(number(0, "capacity"), 9);
    assert_string_equal(cell(0, "policy"), "DROP_LOWEST");

    shell(0, "echo 'lanes: {db: {threads: 1}}' >c.yml;"
             "$H --lane db --replay " SMALL " --config c.yml" ONCE);
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "policy"), "REJECT");

    shell(0, "sed 's/:77,/:7.7e1,/' " SMALL " | $H --lane db --replay -" ONCE);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "capacity"), 77);

    shell(0, "grep -v settings " SMALL " | $H --lane db --replay -" ONCE);
    assert_said("has no settings for lane db");
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "completed"), 5);
}

static void every_axis_offers_every_task(void **state)
{
    (void)state;
    static const char *const axes[] = {"--queue ring,mutex --pool adaptive,condvar,null,peers",
                                       "--policy all --capacity 1 --threads 1 --batch 1,4",
                                       "--producers 2,8 --speed 0.5,100x",
                                       ("--job submit,chain,request --policy BLOCK --deadline 60s "
                                        "--set lanes.db.block-ms=forever")};
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        shell(0, "$H --lane db --replay " SMALL " %s" ONCE, axes[i]);
        size_t rows = read_rows();
        assert_true(rows >= 3);
        for (size_t row = 0; row < rows; row++)
            assert_int_equal(number(row, "offered"), 5);
    }
    shell(0, "$H --lane main --replay " SMALL ONCE);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "completed"), 1);
    shell(0, "$H --lane db --replay " SMALL " --duration 200us --tasks 3,9 --speed 1,2" ONCE);
    assert_int_equal(read_rows(), 4);
    for (size_t row = 0; row < 4; row++)
        assert_int_equal(number(row, "offered"), number(row, "speed") == 1   ? 2
                                                 : number(row, "tasks") == 3 ? 3
                                                                             : 4);
}

static void a_cut_lost_events_and_cancelled_tasks_get_warnings(void **state)
{
    (void)state;
    shell(0, "{ head -n 6 " SMALL "; echo '{\"cat\":\"lost\",\"args\":{\"events\":12}},{\"ph'; }"
             ">cut.json; $H --lane db --replay cut.json" ONCE);
    assert_said("warning: cut.json is cut off; replaying the 2 tasks");
    assert_said("lost 12 events");
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "completed"), 2);

    shell(0, "sed s/dropped/cancelled/ " SMALL " | $H --lane db --replay -" ONCE);
    assert_said("1 tasks in standard input were cancelled");
}

static void a_refused_task_borrows_the_deadline_that_it_was_never_given(void **state)
{
    (void)state;
    shell(0, "sed 's/\"cpu_us\":41.000/&,\"deadline_us\":7/' " SMALL " >saved.json");
    struct recording recording;
    assert_true(read_file(&recording, "saved.json"));
    struct recorded_task tasks[3];
    assert_int_equal(spool_read(&recording.tasks, 0, tasks, 3), 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(tasks[i].deadline_ns, i < 2 ? 7000 : 0);
    recording_close(&recording);
}

static void compare_tells_replays_apart_and_a_name_stays_text(void **state)
{
    (void)state;
    shell(0, "cp " SMALL " =1+1; $H --lane db --replay =1+1 --speed 1,2" ONCE " && cp out.csv a.csv"
             "&& $H compare a.csv --by speed --format csv");
    assert_int_equal(read_rows(), 2);
    assert_string_equal(cell(0, "replay"), "'=1+1");
    shell(0, "$H cases a.csv | grep -o '\"=1+1\"' | wc -l | grep -qx 2");
    shell(2, "sed s/2050.000/60/ " SMALL " >=1+1; $H --lane db --replay =1+1" ONCE
             "&& $H compare a.csv out.csv");
    assert_said("replay_hash");
}

static uint64_t peak_kib_for(unsigned tasks)
{
    FILE *file = fopen("long.json", "w");
    assert_non_null(file);
    for (unsigned i = 0; i < tasks; i++)
        (void)fprintf(file, TASK "\n", 1000 + i, 0, i % 1000);
    assert_int_equal(fclose(file), 0);
    shell(0, "$H --lane db --set lanes.db.threads=1 --replay long.json --pool null" ONCE);
    assert_int_equal(read_rows(), 1);
    assert_int_equal(number(0, "completed"), tasks);
    struct rusage used;
    assert_int_equal(getrusage(RUSAGE_CHILDREN, &used), 0);
    return (uint64_t)used.ru_maxrss;
}

/* First, since the peak is that of every child so far. The sanitizers keep freed memory. */
static void memory_does_not_grow_with_the_file(void **state)
{
    (void)state;
    uint64_t few = peak_kib_for(40000), many = peak_kib_for(200000);
    if (!SANITIZED)
        assert_true(many < few + 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_file),
        cmocka_unit_test(tasks_come_in_order_of_arrival_and_the_unrun_borrow_from_their_kind),
        cmocka_unit_test(time_lost_to_preemption_is_kept_if_every_thread_had_a_cpu),
        cmocka_unit_test(a_spool_that_needs_several_merges_comes_out_sorted_and_whole),
        cmocka_unit_test(a_trace_as_people_save_it_is_the_same_load),
        cmocka_unit_test(a_trace_cut_at_any_byte_keeps_the_tasks_before_the_cut),
        cmocka_unit_test(whatever_else_is_wrong_with_a_file_is_named),
        cmocka_unit_test(options_that_make_no_sense_with_a_replay_are_refused),
        cmocka_unit_test(a_replay_starts_from_the_recorded_settings),
        cmocka_unit_test(every_axis_offers_every_task),
        cmocka_unit_test(a_cut_lost_events_and_cancelled_tasks_get_warnings),
        cmocka_unit_test(a_refused_task_borrows_the_deadline_that_it_was_never_given),
        cmocka_unit_test(compare_tells_replays_apart_and_a_name_stays_text),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
