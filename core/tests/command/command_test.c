#include "answer.h"

#include "command/reply.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define USE LW_PERMISSION_USE
#define ADMIN LW_PERMISSION_ADMIN

static struct answer answer;

static void assert_refused(lw_runtime *runtime, const char *line, const char *reason)
{
    assert_status(ask(runtime, line, ADMIN, &answer), LW_INVALID);
    assert_says(answer.text, reason);
}

TEST(each_command_needs_its_permission)
{
    static const struct {
        const char *line;
        lw_permission needs;
    } commands[] = {{"help", USE},    {"status", USE},  {"lanes", USE},     {"lane work", USE},
                    {"metrics", USE}, {"reset", ADMIN}, {"reload", ADMIN},  {"tasks", USE},
                    {"top", USE},     {"trace", ADMIN}, {"bench 10", ADMIN}};
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_int_equal(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)), 0);
    wait_until_idle(rig.lane);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_status(ask(rig.runtime, commands[i].line, LW_PERMISSION_NONE, &answer), LW_DENIED);
        assert_status(ask(rig.runtime, commands[i].line, (lw_permission)3, &answer), LW_DENIED);
        assert_status(ask(rig.runtime, commands[i].line, USE, &answer),
                      commands[i].needs == USE ? LW_OK : LW_DENIED);
        assert_int_equal(count_of(&answer.ends), commands[i].needs == USE);
    }
    assert_says(answer.text, "bench needs the \"admin\" permission");
    assert_int_equal(metrics_of(rig.lane).offered, 1);
    close_runtime(rig.runtime, LW_OK);
}

TEST(help_lists_what_the_caller_may_run)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_ok(ask(rig.runtime, "help", USE, &answer));
    assert_says(answer.text, "lane <name>");
    assert_null(strstr(answer.text, "reload"));
    assert_ok(ask(rig.runtime, "help", ADMIN, &answer));
    assert_says(answer.text, "bench [lane] [tasks]");
    close_runtime(rig.runtime, LW_OK);
}

static void overrun(void *unused)
{
    (void)unused;
    sleep_for(LW_MS(3));
}

TEST(status_shows_the_main_lane_and_the_runtime)
{
    lw_runtime *runtime = open_runtime(make_config("main: {queue-capacity: 8}"));
    for (int i = 0; i < 3; i++)
        assert_ok(lw_post(lw_lane_get(runtime, "main"), LW_NORMAL, overrun, NULL, NULL));
    assert_ok(lw_tick(runtime));
    assert_ok(ask(runtime, "status", USE, &answer));
    assert_says(answer.text, "lanes: 2, and main\nmain: depth 2/8, waiting 0\n");
    assert_says(answer.text, " of 2.0 ms spent in the last tick\nticks 1, overruns 1,");
    assert_says(answer.text, "alarms 0, reloads 0\n");
    close_runtime(runtime, LW_OK);
}

TEST(lanes_and_lane_show_the_counters)
{
    struct rig rig = open_rig(1, 2, LW_REJECT);
    assert_int_equal(finish(lw_submit(rig.lane, LW_NORMAL, fail_with, as_pointer(5), NULL)), 5);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    for (int i = 0; i < 5; i++)
        (void)!lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL);

    assert_ok(ask(rig.runtime, "lanes", USE, &answer));
    assert_int_equal(answer.lines, 3);
    assert_says(answer.text, "\nwork: busy 1/1, depth 2/2, completed 0, failed 1, cancelled 0, "
                             "rejected 3, dropped 0\n");
    assert_ok(ask(rig.runtime, "lane work", USE, &answer));
    assert_says(answer.text, "work: threads 1, capacity 2, backpressure REJECT, queue ");
    assert_says(answer.text,
                "offered 7: completed 0, failed 1, cancelled 0, rejected 3, dropped 0, "
                "pending 3; caller ran 0, shed 0\nwait: p50 ");
    assert_ok(ask(rig.runtime, "lane main", USE, &answer));
    assert_says(answer.text, "run: no tasks timed");
    gate_open(&gate);
    close_runtime(rig.runtime, LW_OK);
}

TEST(reset_zeroes_the_counters)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    wait_until_idle(rig.lane);
    assert_ok(ask(rig.runtime, "reset", ADMIN, &answer));
    assert_int_equal(metrics_of(rig.lane).offered, 0);
    close_runtime(rig.runtime, LW_OK);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

TEST(reload_reads_the_file_again_and_keeps_the_old_lanes_on_an_error)
{
    char path[] = "/tmp/laneway-command-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    write_file(path, "lanes: {io: {threads: 1}}\n");
    lw_runtime *runtime = open_runtime(lw_config_load(path, NULL));
    write_file(path, "lanes: {io: {threads: 3}}\n");
    assert_ok(ask(runtime, "reload", ADMIN, &answer));
    write_file(path, "lanes: {io: {thread: 2}}\n");
    assert_refused(runtime, "reload", "did you mean \"threads\"");
    assert_int_equal(metrics_of(lw_lane_get(runtime, "io")).threads, 3);
    assert_int_equal(unlink(path), 0);
    close_runtime(runtime, LW_OK);
}

TEST(a_line_works_as_people_type_it)
{
    lw_runtime *runtime = open_runtime(make_config("lanes: {\"chunk io\": {}, net-in: {}}"));
    assert_ok(ask(runtime, " \tLANE \t Chunk IO \r\n", USE, &answer));
    assert_says(answer.text, "chunk io: threads");
    assert_ok(ask(runtime, "lane net_in", USE, &answer));
    assert_says(answer.text, "net-in: threads");
    assert_ok(ask(runtime, " \r\n", USE, &answer));
    assert_int_equal(answer.lines, 0);
    assert_int_equal(count_of(&answer.ends), 1);
    close_runtime(runtime, LW_OK);
}

TEST(a_bad_line_is_refused_with_the_reason)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_refused(rig.runtime, "staus", "unknown command \"staus\"; did you mean \"status\"?");
    assert_refused(rig.runtime, "%n%s", "unknown command \"%n%s\"; the choices are help, status");
    assert_refused(rig.runtime, "lane wrok", "unknown lane \"wrok\"; did you mean \"work\"?");
    assert_refused(rig.runtime, "lane", "which lane? the choices are main, work, other");
    assert_refused(rig.runtime, "reset work", "reset takes no arguments");
    assert_refused(rig.runtime, "status\nreset", "one line");
    assert_refused(rig.runtime, "lane \033[2J", "control characters");
    assert_refused(rig.runtime, "bench nope 10", "unknown lane \"nope\"");
    assert_refused(rig.runtime, NULL, "needs a runtime and a line");
    assert_refused(NULL, "status", "needs a runtime and a line");
    static const char *const counts[] = {"0",   "-5",         "1.5",
                                         "1,5", "1000000001", "18446744073709551617"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        char line[64];
        (void)snprintf(line, sizeof line, "bench work %s", counts[i]);
        assert_refused(rig.runtime, line, "is not a number of tasks from 1 to 1000000000");
    }
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_limit_on_a_line_is_exact)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    char line[LW_COMMAND_MOST_BYTES + 2];
    (void)snprintf(line, sizeof line, "%*s", LW_COMMAND_MOST_BYTES, "status");
    assert_ok(lw_command(rig.runtime, line, USE, NULL, NULL, NULL));
    (void)snprintf(line, sizeof line, "%*s", LW_COMMAND_MOST_BYTES + 1, "status");
    assert_refused(rig.runtime, line, "longer than the limit of 1024 bytes");
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_figures_can_be_read_after_shutdown)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    assert_ok(lw_shutdown(rig.runtime));
    assert_ok(ask(rig.runtime, "lane work", USE, &answer));
    assert_says(answer.text, "completed 1,");
    assert_status(ask(rig.runtime, "bench", ADMIN, &answer), LW_CLOSED);
    close_runtime(rig.runtime, LW_OK);
}

TEST(the_child_of_a_fork_is_told_that_the_runtime_is_closed)
{
    struct rig rig = open_rig(1, 4, LW_REJECT);
    pid_t child = fork();
    if (child == 0)
        _exit(lw_command(rig.runtime, "lanes", USE, NULL, NULL, NULL) != LW_CLOSED);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    close_runtime(rig.runtime, LW_OK);
}

TEST(durations_are_rounded_to_a_tenth_of_their_unit)
{
    assert_string_equal(lw_duration_text(999).text, "999 ns");
    assert_string_equal(lw_duration_text(1049).text, "1.0 us");
    assert_string_equal(lw_duration_text(1050).text, "1.1 us");
    assert_string_equal(lw_duration_text(LW_US(12345)).text, "12.3 ms");
    assert_string_equal(lw_duration_text(UINT64_MAX).text, "18446744073.7 s");
}
