/* A trace's two ends, and what may happen between them. */
#include "../command/answer.h"
#include "reading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_tasks(lw_lane *lane, size_t count)
{
    while (count--)
        assert_ok(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL));
    wait_until_idle(lane);
}

static off_t size_of(FILE *file)
{
    struct stat about;
    assert_int_equal(fstat(fileno(file), &about), 0);
    return about.st_size;
}

TEST(one_trace_runs_at_a_time_and_has_only_its_own_tasks)
{
    struct rig rig = open_rig(2, 16, LW_BLOCK);
    assert_status(lw_trace_start(NULL, stdout), LW_INVALID);
    assert_status(lw_trace_start(rig.runtime, NULL), LW_INVALID);
    assert_status(lw_trace_stop(NULL), LW_INVALID);
    struct gate gates[3] = {0};
    for (size_t round = 0; round < COUNT_OF(gates); round++) {
        assert_status(lw_trace_stop(rig.runtime), LW_INVALID);
        FILE *file = start_trace(rig.runtime);
        assert_status(lw_trace_start(rig.runtime, stdout), LW_REJECTED);
        if (round)
            gate_open(&gates[round - 1]);
        run_tasks(rig.lane, 10);
        hold_workers(rig.lane, &gates[round], 1);
        yajl_val trace = stop_trace(rig.runtime, file);
        assert_int_equal(count_events(trace, "task", NULL), 10);
        assert_true(count_events(trace, "M", "thread_name") > 0);
        yajl_tree_free(trace);
    }
    gate_open(&gates[2]);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_reload_writes_the_settings_again_and_its_new_lanes_are_traced)
{
    lw_runtime *runtime = open_runtime(make_config("lanes: {a: {threads: 1, block-ms: forever}}"));
    FILE *file = start_trace(runtime);
    EVENTUALLY(size_of(file) > 0);
    reload_runtime(runtime, make_config("lanes: {'b \"': {threads: 3, max-wait-ms: 50}}"));
    run_tasks(lw_lane_get(runtime, "b \""), 5);
    yajl_val trace = stop_trace(runtime, file);
    assert_int_equal(count_events(trace, "settings", NULL), 4);
    assert_string_equal(text_of(nth_event(trace, "settings", NULL, 1), "block-ms"), "forever");
    yajl_val after = nth_event(trace, "settings", NULL, 3);
    assert_string_equal(text_of(after, "lane"), "b \"");
    assert_true(number_of(after, "threads") == 3 && number_of(after, "max-wait-ms") == 50);
    assert_int_equal(count_events(trace, "task", NULL), 5);
    yajl_tree_free(trace);
    close_runtime(runtime, LW_OK);
}

TEST(shutdown_ends_a_trace_after_the_drain)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    struct gate gate = {0};
    lw_unref(
        lw_map(lw_submit(rig.lane, LW_NORMAL, gate_task, &gate, NULL), rig.other, add, NULL, NULL));
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    gate_open(&gate);
    assert_ok(finish_shutdown(&shutdown));
    yajl_val trace = read_trace(file);
    assert_int_equal(count_events(trace, "task", "add"), 1);
    yajl_tree_free(trace);
    assert_ok(lw_trace_stop(rig.runtime));
    assert_status(lw_trace_stop(rig.runtime), LW_INVALID);
    assert_status(lw_trace_start(rig.runtime, stdout), LW_CLOSED);
    close_runtime(rig.runtime, LW_OK);
}

static lw_result stop_from_a_task(void *runtime)
{
    return (lw_result){.error = lw_trace_stop(runtime)};
}

TEST(a_task_may_stop_the_trace_that_it_is_in)
{
    struct rig rig = open_rig(1, 16, LW_REJECT);
    FILE *file = start_trace(rig.runtime);
    assert_ok(finish(lw_submit(rig.lane, LW_NORMAL, stop_from_a_task, rig.runtime, NULL)));
    yajl_tree_free(read_trace(file));
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_forked_child_leaves_its_parents_trace_alone)
{
    struct rig rig = open_rig(1, 16, LW_BLOCK);
    FILE *file = start_trace(rig.runtime);
    run_tasks(rig.lane, 100);
    pid_t child = fork();
    if (child == 0) {
        bool is_closed = lw_trace_stop(rig.runtime) == LW_CLOSED &&
                         lw_trace_start(rig.runtime, file) == LW_CLOSED &&
                         lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_CLOSED;
        _exit(fflush(file) != 0 || !is_closed);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    run_tasks(rig.lane, 100);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", NULL), 200);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

static void *be_refused(void *lane)
{
    assert_status(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL), LW_REJECTED);
    return NULL;
}

static size_t mapped_pages(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(line, sizeof line, file));
    assert_int_equal(fclose(file), 0);
    return strtoul(line, NULL, 10);
}

TEST(short_lived_threads_pass_one_buffer_on)
{
    enum { THREADS = 1000 };
    struct rig rig = open_rig(1, 1, LW_REJECT);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    FILE *file = start_trace(rig.runtime);
    size_t before = mapped_pages();
    for (int i = 0; i < THREADS; i++)
        join_thread(start_thread(be_refused, rig.lane));
    /* A buffer for each would be a GiB. A sanitizer keeps something of every thread itself. */
    if (!INSTRUMENTED)
        assert_in_range((mapped_pages() - before) * (size_t)getpagesize(), 0, (size_t)512 << 20);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "refused", NULL), THREADS);
    assert_int_equal(count_events(trace, "M", "thread_name"), THREADS);
    assert_true(number_of(nth_event(trace, "refused", NULL, 0), "tid") !=
                number_of(nth_event(trace, "refused", NULL, 1), "tid"));
    yajl_tree_free(trace);
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

/* Files */

struct slow_file {
    struct gate gate;
    FILE *behind;
};

static ssize_t write_past_gate(void *cookie, const char *text, size_t size)
{
    struct slow_file *slow = cookie;
    gate_pass(&slow->gate);
    return (ssize_t)fwrite(text, 1, size, slow->behind);
}

TEST(a_slow_file_holds_up_no_task_and_what_it_costs_is_counted)
{
    enum { TASKS = 20000 };
    struct rig rig = open_rig(1, 1024, LW_BLOCK);
    struct slow_file slow = {.behind = tmpfile()};
    FILE *file = fopencookie(&slow, "w", (cookie_io_functions_t){.write = write_past_gate});
    assert_ok(lw_trace_start(rig.runtime, file));
    EVENTUALLY(count_of(&slow.gate.arrived));
    run_tasks(rig.lane, TASKS);
    gate_open(&slow.gate);
    assert_ok(lw_trace_stop(rig.runtime));
    assert_int_equal(fclose(file), 0);

    yajl_val trace = read_trace(slow.behind);
    double lost = number_of(the_event(trace, "end", NULL), "lost");
    assert_true(lost > 0 && lost == number_of(the_event(trace, "lost", NULL), "events"));
    assert_int_equal((size_t)lost + count_events(trace, "task", NULL), TASKS);
    assert_int_equal(logged("of 20000 events"), 1);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_full_disk_or_a_closed_pipe_fails_the_trace_and_nothing_else)
{
    struct rig rig = open_rig(1, 1024, LW_BLOCK);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(close(ends[0]), 0);
    FILE *files[] = {fopen("/dev/full", "w"), fdopen(ends[1], "w"), fopen("/dev/null", "r")};
    const int errors[] = {ENOSPC, EPIPE, EBADF};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_ok(lw_trace_start(rig.runtime, files[i]));
        run_tasks(rig.lane, 2000);
        assert_status(lw_trace_stop(rig.runtime), LW_CANCELLED);
        assert_int_equal(logged(strerror(errors[i])), 1);
        assert_int_equal(fclose(files[i]), 0);
    }
    FILE *file = start_trace(rig.runtime);
    run_tasks(rig.lane, 3);
    yajl_val trace = stop_trace(rig.runtime, file);
    assert_int_equal(count_events(trace, "task", NULL), 3);
    assert_true(number_of(the_event(trace, "end", NULL), "lost") == 0);
    yajl_tree_free(trace);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_pipe_that_nobody_reads_does_not_hang_a_shutdown)
{
    struct rig rig = open_rig(1, 1024, LW_BLOCK);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_true(fcntl(ends[1], F_SETPIPE_SZ, 4096) > 0);
    FILE *file = fdopen(ends[1], "w");
    assert_ok(lw_trace_start(rig.runtime, file));
    run_tasks(rig.lane, 2000);
    struct shutdown shutdown;
    start_shutdown(&shutdown, rig.runtime);
    EVENTUALLY((advance_clock(LW_SECONDS(1)), logged("took nothing for two seconds")));
    assert_ok(finish_shutdown(&shutdown));
    assert_status(lw_trace_stop(rig.runtime), LW_CANCELLED);
    assert_int_equal(fclose(file) | close(ends[0]), 0);
    close_runtime(rig.runtime, LW_OK);
}

/* The command */

static struct answer answer;

static lw_status tell(struct rig rig, const char *line)
{
    return ask(rig.runtime, line, LW_PERMISSION_ADMIN, &answer);
}

static yajl_val read_and_remove(const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END) | unlink(path), 0);
    return read_trace(file);
}

TEST(the_command_writes_a_new_private_file_until_it_is_stopped_or_the_runtime_closes)
{
    char folder[] = "/tmp/laneway-XXXXXX";
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    struct rig rig = open_rig(1, 16, LW_BLOCK);
    assert_status(tell(rig, "trace stop"), LW_INVALID);
    assert_status(tell(rig, "trace start"), LW_INVALID);
    assert_status(tell(rig, "trace start no/such/folder"), LW_INVALID);
    assert_says(answer.text, strerror(ENOENT));

    assert_ok(tell(rig, "trace START  a b.json "));
    assert_status(tell(rig, "trace start second.json"), LW_REJECTED);
    run_tasks(rig.lane, 4);
    assert_ok(tell(rig, "trace"));
    assert_says(answer.text, "trace on");
    assert_ok(tell(rig, "trace stop"));
    assert_says(answer.text, "trace off: 4 events, 0 lost");
    assert_status(tell(rig, "trace start a b.json"), LW_INVALID);
    assert_says(answer.text, strerror(EEXIST));
    struct stat about;
    assert_true(stat("a b.json", &about) == 0 && (about.st_mode & 077) == 0);
    yajl_tree_free(read_and_remove("a b.json"));

    assert_ok(tell(rig, "trace start second.json"));
    close_runtime(rig.runtime, LW_OK);
    yajl_tree_free(read_and_remove("second.json"));
    assert_int_equal(rmdir(folder), 0);
}
