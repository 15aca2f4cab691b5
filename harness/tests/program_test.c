/* The harness from the outside. */
#include "frame/report.h"
#include "tests/shell.h"

#include <stdlib.h>
#include <string.h>

#define QUICK " --reps 1 --retries 0 --warmup 0 --csv out.csv "
#define WITH_PLUGIN " --plugin \"$P/sound.so\" "

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(every_task_is_accounted_for_under_every_policy)
{
    shell(0, "\"$H\" --lane io --tasks 5001 --policy all --producers 1,3 --capacity 16 "
             "--mix high+low:3 --set lanes.io.block-ms=forever" QUICK);
    assert_said("p99.9");
    assert_said("high p99");
    assert_int_equal(read_rows(), 10);
    for (size_t row = 0; row < 10; row++) {
        assert_int_equal(number(row, "offered"), 5001);
        assert_int_equal(
            number(row, "completed") + number(row, "rejected") + number(row, "dropped"), 5001);
        assert_int_equal(number(row, "high_completed") + number(row, "low_completed"),
                         number(row, "completed"));
        assert_int_equal(number(row, "capacity"), 16);
    }
    assert_int_equal(number(row_with("policy", "BLOCK"), "completed"), 5001);
}

TEST(settings_come_from_the_file_then_set_then_the_flags)
{
    shell(
        0,
        "echo 'lanes: {db: {threads: 3, queue-capacity: 5, backpressure: reject}}' > my.yml;"
        "\"$H\" --config my.yml --lane db --set lanes.db.threads=2 --set lanes.db.queue-capacity=7 "
        "--capacity 9 --tasks 10" QUICK);
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "policy"), "REJECT");
    assert_int_equal(number(0, "threads"), 2);
    assert_int_equal(number(0, "capacity"), 9);
}

TEST(the_configuration_and_the_results_may_be_pipes)
{
    shell(0, "echo 'lanes: {db: {spin-micros: 7}}' | \"$H\" --config /dev/stdin --lane db "
             "--threads 1,2 --tasks 10 --reps 1 --csv - | cat > out.csv");
    assert_int_equal(read_rows(), 2);
    assert_int_equal(number(1, "completed"), 10);
    assert_non_null(strstr(cell(1, "settings"), "spin-micros=7"));
}

TEST(more_threads_than_cores_is_marked)
{
    shell(0, "\"$H\" --cores 1 --threads cores --pool adaptive,null --tasks 100" QUICK);
    assert_int_equal(read_rows(), 2);
    assert_int_equal(number(row_with("pool", "adaptive"), "threads"), 1);
    assert_int_equal(number(row_with("pool", "adaptive"), "oversubscribed"), 1);
    assert_int_equal(number(row_with("pool", "null"), "oversubscribed"), 0);
}

TEST(the_main_lane_is_ticked)
{
    shell(0, "\"$H\" --lane main --policy block --set main.block-ms=forever --tick 0,1ms --tasks "
             "2000" QUICK);
    assert_int_equal(read_rows(), 2);
    for (size_t row = 0; row < 2; row++) {
        assert_int_equal(number(row, "completed"), 2000);
        assert_true(number(row, "ticks") > 0);
    }
}

TEST(each_peer_that_was_built_runs_the_jobs_that_a_lane_does)
{
    shell(0, "\"$H\" list | grep -q 'pools.*none built' || peers=,peers;"
             "\"$H\" --pool adaptive$peers --lane io,main --job post,submit,chain --policy block "
             "--batch 1,50 --tasks 120" QUICK);
    size_t rows = read_rows();
    assert_true(rows >= 8);
    for (size_t row = 0; row < rows; row++)
        assert_int_equal(number(row, "completed"), 120);
}

TEST(loss_stands_beside_the_percentiles)
{
    shell(0, "\"$H\" --policy drop_newest --threads 1 --capacity 10 --work sleep:50ms --tasks "
             "2000" QUICK);
    assert_int_equal(read_rows(), 1);
    assert_true(number(0, "dropped") > 1800);
    assert_memory_equal(cell(0, "loss"), "0.9", 3);
    assert_said("lost  wait p50");
    assert_said("%");
}

TEST(repetitions_are_interleaved_in_an_order_that_the_seed_fixes)
{
    char orders[3][32] = {""};
    for (int run = 0; run < 3; run++) {
        shell(0,
              "\"$H\" --pool null --tasks 1,2,3,4,5 --reps 3 --warmup 0 --cores 1 "
              "--csv out.csv --seed %d",
              run / 2);
        assert_int_equal(read_rows(), 15);
        for (size_t row = 0; row < 15; row++) {
            assert_int_equal(number(row, "rep"), row / 5 + 1);
            orders[run][row] = *cell(row, "tasks");
        }
    }
    assert_string_equal(orders[0], orders[1]);
    assert_string_not_equal(orders[0], orders[2]);
}

TEST(a_mistake_gets_one_line_with_the_cause_and_the_choices)
{
    static const char *const mistakes[][2] = {{"--taks 5", "--tasks"},
                                              {"--tasks", "needs a value"},
                                              {"--tasks ten", "whole number"},
                                              {"--tasks -5", "whole number"},
                                              {"--tasks 1.5", "whole number"},
                                              {"--tasks 1e30", "whole number"},
                                              {"--tasks 1,000,000", "comma"},
                                              {"--threads 0", "from 1 to 1024, or cores"},
                                              {"--cores 100000", "choose from 1 to"},
                                              {"--queue rung", "ring"},
                                              {"--queue ring,", "ring"},
                                              {"--pool lazy", "adaptive"},
                                              {"--policy shrug", "DROP_LOWEST"},
                                              {"--lane disk", "main, io, compute"},
                                              {"--work spin", "spin:5us"},
                                              {"--work spin:5", "spin:5us"},
                                              {"--warmup 5", "unit"},
                                              {"--arrivals poisson", "--rate"},
                                              {"--mix urgent:1", "critical"},
                                              {"--set threads", "KEY=VALUE"},
                                              {"--set lanes.io.thread=2", "threads"},
                                              {"--config absent.yml", "absent.yml"},
                                              {"--lane main --policy caller_runs", "CALLER_RUNS"},
                                              {"--job submit --policy reject", "BLOCK"},
                                              {"--threads 1 2", "unexpected \"2\""},
                                              {"lisst", "list"},
                                              {"leads postt", "post-1x1"},
                                              {"--plugin absent.so", "No such file"},
                                              {"--plugin \"$P/wrong_abi.so\"", "ABI"},
                                              {"--plugin \"$P/no_symbol.so\"", "lw_plugin"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        shell(EXIT_USAGE, "\"$H\" %s", mistakes[i][0]);
        assert_said(mistakes[i][1]);
        assert_string_equal(strchr(output(), '\n'), "\n");
    }
    shell(EXIT_USAGE, "QUEUE_NAME=ring \"$H\" list" WITH_PLUGIN);
    assert_said("\"ring\"");
}

TEST(help_version_and_list_answer)
{
    shell(0, "\"$H\" --help && \"$H\" --version && \"$H\" list" WITH_PLUGIN);
    assert_said("--producers");
    assert_said(lw_version());
    assert_said("mine (plugin)");
    assert_said("CALLER_RUNS");
}

TEST(a_result_file_is_replaced_only_when_asked)
{
    shell(EXIT_OUTPUT, "echo precious > kept.csv; \"$H\" --tasks 1 --csv kept.csv");
    assert_said("--overwrite");
    shell(0, "grep -x precious kept.csv && \"$H\" --tasks 1 --csv kept.csv --overwrite && "
             "! grep precious kept.csv");
}

TEST(a_plugin_is_measured_and_its_hash_recorded)
{
    shell(0, "cp \"$P/sound.so\" . && sha256sum sound.so && "
             "\"$H\" --queue mine,ring --plugin sound.so --tasks 1000" QUICK);
    assert_int_equal(read_rows(), 2);
    const char *hash = cell(row_with("queue", "mine"), "plugin_hash");
    assert_int_equal(strlen(hash), strlen("sha256:") + 64);
    assert_said(hash + strlen("sha256:"));
    assert_string_equal(cell(row_with("queue", "ring"), "plugin_hash"), "");
    assert_true(*cell(row_with("queue", "mine"), "plugin_build"));
}

TEST(a_faulty_plugin_is_named_and_the_other_rows_are_kept)
{
    static const char *const faults[][4] = {{"lose", "", "failed", "lost"},
                                            {"repeat", "", "failed", "repeated"},
                                            {"reorder", "", "failed", "reordered"},
                                            {"hang", "--time-limit 2s", "hung", "time limit"},
                                            {"crash", "", "crashed", "signal"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        shell(
            EXIT_FAILED,
            "QUEUE_FAULT=%s \"$H\" --queue mine,mutex --threads 1 --tasks 200 --work sleep:50us %s"
            " --reps 2 --warmup 0 --csv out.csv" WITH_PLUGIN,
            faults[i][0], faults[i][1]);
        assert_said("queue mine");
        assert_said(faults[i][3]);
        assert_int_equal(read_rows(), 3);
        assert_string_equal(cell(row_with("queue", "mine"), "status"), faults[i][2]);
        assert_string_equal(cell(row_with("queue", "mine"), "tasks_per_s"), "");
        assert_int_equal(number(row_with("rep", "2"), "completed"), 200);
    }
}

TEST(awkward_names_and_long_times_read_back_and_stay_text)
{
    shell(0, "\"$H\" --set 'lanes.=a,\"b\".threads=1' --lane '=a\\,\"b\"' --tasks 10 "
             "--duration 1234567890123ns" QUICK);
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "lane"), "'=a,\"b\"");
    assert_string_equal(cell(0, "duration_ns"), "1234567890123");
    shell(0, "QUEUE_NAME='=x,\"y' \"$H\" --queue '=x,\"y' --tasks 10" WITH_PLUGIN QUICK);
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "queue"), "'=x,\"y");
}

TEST(a_locale_with_decimal_commas_changes_nothing)
{
    shell(0,
          "printf 'LC_NUMERIC\\ndecimal_point \",\"\\nthousands_sep \".\"\\ngrouping 3\\n"
          "END LC_NUMERIC\\n' > numbers;"
          "printf '<code_set_name> ANSI_X3.4-1968\\n<escape_char> /\\nCHARMAP\\n"
          "<U0000>..<U007F> /x00\\nEND CHARMAP\\n' > letters;"
          "localedef --quiet -c -f ./letters -i ./numbers ./comma; export LOCPATH=. LC_ALL=comma;"
          "env printf '[%%.1f]' 1; \"$H\" --queue mine --policy reject --capacity 1 --threads 1 "
          "--work sleep:2.5ms --tasks 50" WITH_PLUGIN QUICK);
    assert_said("[1,0]");
    assert_int_equal(read_rows(), 1);
    assert_memory_equal(cell(0, "loss"), "0.", 2);
    assert_true(number(0, "run_p50_ns") > 2400000);
}

TEST(an_interrupt_leaves_whole_rows_and_says_so)
{
    shell(EXIT_INTERRUPTED,
          "(until [ -f out.csv ] && [ $(wc -l < out.csv) -ge 3 ]; do sleep 0.02; done; kill -INT "
          "$$) &"
          "exec env --default-signal=INT \"$H\" --duration 10ms --reps 10000 --csv out.csv");
    assert_said("interrupted");
    assert_in_range(read_rows(), 2, 9999);
}

TEST(a_full_disk_leaves_whole_rows_and_says_so)
{
    shell(EXIT_OUTPUT, "ulimit -f 6; \"$H\" --tasks 10 --warmup 0 --reps 50 --csv out.csv");
    assert_said("cannot write out.csv");
    assert_in_range(read_rows(), 1, 49);
    shell(EXIT_OUTPUT, "\"$H\" --tasks 10 --csv /dev/full");
    assert_said("No space left");
}

TEST(a_closed_standard_error_does_not_end_up_in_the_results)
{
    shell(EXIT_FAILED, "QUEUE_FAULT=crash \"$H\" --queue mine --tasks 200 2>&-" WITH_PLUGIN QUICK);
    assert_int_equal(read_rows(), 1);
}

/* The plugin stops its own process once, and this shell continues it. */
#define SUSPENDED                                                                                  \
    "rm -f stopped; (until [ -s stopped ] && grep -q '^State:.T' /proc/$(cat stopped)/status; "    \
    "do sleep 0.02; done; sleep 0.3; kill -CONT $(cat stopped)) & "                                \
    "QUEUE_FAULT=stop \"$H\" --queue mine --tasks 200 --reps 1 --warmup 0 --csv "                  \
    "out.csv" WITH_PLUGIN

TEST(a_suspended_trial_is_run_again_or_marked)
{
    shell(0, SUSPENDED "--retries 0");
    assert_said("stayed disturbed");
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "status"), "disturbed");
    assert_string_equal(cell(0, "problem"), "it was suspended");
    shell(0, SUSPENDED "--retries 1");
    assert_int_equal(read_rows(), 1);
    assert_true(number(0, "elapsed_ns") < 300000000 || strcmp(cell(0, "status"), "ok") != 0);
    shell(0, "test $(wc -l < trials) = 3");
}

TEST(a_trial_that_shares_its_core_with_a_busy_process_is_marked)
{
    shell(
        0,
        "cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//'); taskset -c $cpu sh -c 'while :; do :; done' & "
        "taskset -c $cpu \"$H\" --duration 300ms" QUICK "; status=$?; kill $!; exit $status");
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "status"), "disturbed");
    assert_true(strtod(cell(0, "interference"), NULL) > 0.1);
}

TEST(a_trial_inherits_nothing_of_those_before_it)
{
    shell(0, "\"$H\" --pool null --tasks 1 --cores 1 --reps 200 --retries 0 --warmup 0 "
             "--csv out.csv");
    assert_int_equal(read_rows(), 200);
    if (strstr(cell(0, "flags"), "-fsanitize")) /* a sanitizer keeps what is freed */
        return;
    uint64_t least[2] = {UINT64_MAX, UINT64_MAX};
    for (size_t row = 0; row < 40; row++) {
        uint64_t kib = number(row < 20 ? row : row + 160, "peak_resident_kib");
        least[row / 20] = kib < least[row / 20] ? kib : least[row / 20];
    }
    assert_true(least[1] < least[0] + 512); /* their rows come to 1,600 KiB */
}

TEST(only_tasks_that_meet_the_deadline_are_successes)
{
    shell(0, "\"$H\" --job post,request --deadline 1ms,100s --work sleep:2ms --tasks 8" QUICK);
    assert_said("successes/s");
    assert_int_equal(read_rows(), 4);
    for (size_t row = 0; row < 4; row++)
        assert_int_equal(number(row, "successes_per_s"),
                         number(row, "deadline_ns") == 1000000 ? 0 : number(row, "tasks_per_s"));
}

/* The 400 tasks arrive in 0.2 s and take 2 s, and all would fit in the lane. */
TEST(a_limit_on_the_wait_is_an_axis_that_overrides_the_configuration)
{
    shell(0, "\"$H\" --set lanes.io.max-wait-ms=9 --max-wait-ms 0,1 --policy reject --threads 1 "
             "--work sleep:5ms --rate 2000 --tasks 400" QUICK);
    assert_int_equal(read_rows(), 2);
    assert_int_equal(number(row_with("max_wait_ms", ""), "rejected"), 0);
    assert_true(number(row_with("max_wait_ms", "1"), "rejected") > 0);
    assert_null(strstr(cell(0, "settings"), "max-wait-ms"));
}

TEST(a_peer_that_was_not_built_is_named)
{
    shell(0, "mkdir -p alone/bin && cp \"$H\" alone/bin/harness && alone/bin/harness list && "
             "alone/bin/harness --pool null,peers --tasks 1" QUICK);
    assert_said("moodycamel is missing: it needs libconcurrentqueue-dev");
    assert_said("left out: asio (libboost-dev)");
    shell(EXIT_USAGE, "alone/bin/harness --pool glib");
    assert_said("\"glib\" was not built; it needs libglib2.0-dev");
    shell(0, "for peer in $(\"$H\" list | sed -nE 's/^  (queues|pools|loops|patterns) +//p' | "
             "grep -v 'none built'); do alone/bin/harness list | grep -q \" $peer is missing\" || "
             "{ echo $peer is not among the known peers; exit 1; }; done");
}

TEST(a_lead_is_the_ratio_of_its_two_figures)
{
    shell(0, "\"$H\" leads loop-1k-even --reps 1 --retries 0 --summary out.csv --trials . && wc "
             "loop-1k-even.csv");
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "ours"), "laneway");
    assert_true(strstr(cell(0, "rivals"), "plain") ||
                strstr(cell(0, "missing"), "plain (no trial"));
    assert_true(number(0, "ours_p999_ns") >= number(0, "ours_value"));
    if (!*cell(0, "peer")) /* the cores moved, and it had the only trial at its distance */
        return;
    double ratio = (double)number(0, "peer_value") / (double)number(0, "ours_value");
    assert_float_equal(strtod(cell(0, "lead"), NULL) / ratio, 1, 0.01);
    assert_string_equal(cell(0, "verdict"), ratio >= 0.95 ? "met?" : "missed?");
}

TEST(a_row_with_no_rival_is_set_against_its_limit)
{
    shell(0, "\"$H\" leads idle-time --cores 1 --reps 1 --retries 0 --summary out.csv");
    assert_int_equal(read_rows(), 1);
    assert_string_equal(cell(0, "peer"), "limit");
    double ratio = 1e6 / strtod(cell(0, "ours_value"), NULL);
    assert_float_equal(strtod(cell(0, "lead"), NULL) / ratio, 1, 0.01);
}

TEST(a_slow_row_gets_half_of_the_repetitions)
{
    shell(0,
          "\"$H\" leads loop-1m-skewed idle --alone --cores 1 --reps 3 --retries 0 --trials . && "
          "test $(wc -l <loop-1m-skewed.csv) = 3 && test $(wc -l <idle.csv) = 4");
}

TEST(a_plugin_takes_laneways_place_in_the_leads)
{
    shell(0, "\"$H\" leads post-1x1 queue-1+1 sharded loop --cores 1 --reps 1 --retries 0 "
             "--summary out.csv --trials ." WITH_PLUGIN "&& grep -q ,mine, post-1x1.csv");
    assert_int_equal(read_rows(), 3);
    for (size_t row = 0; row < 3; row++) {
        assert_string_equal(cell(row, "ours"), "mine");
        assert_non_null(strstr(cell(row, "rivals"), row ? "laneway" : "ring"));
        assert_non_null(strstr(cell(row, "command"), "--plugin"));
    }
    assert_string_equal(cell(1, "bound"), "plain");
    shell(EXIT_USAGE, "\"$H\" leads loop" WITH_PLUGIN);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_is_accounted_for_under_every_policy),
        cmocka_unit_test(settings_come_from_the_file_then_set_then_the_flags),
        cmocka_unit_test(the_configuration_and_the_results_may_be_pipes),
        cmocka_unit_test(more_threads_than_cores_is_marked),
        cmocka_unit_test(the_main_lane_is_ticked),
        cmocka_unit_test(each_peer_that_was_built_runs_the_jobs_that_a_lane_does),
        cmocka_unit_test(loss_stands_beside_the_percentiles),
        cmocka_unit_test(repetitions_are_interleaved_in_an_order_that_the_seed_fixes),
        cmocka_unit_test(a_mistake_gets_one_line_with_the_cause_and_the_choices),
        cmocka_unit_test(help_version_and_list_answer),
        cmocka_unit_test(a_result_file_is_replaced_only_when_asked),
        cmocka_unit_test(a_plugin_is_measured_and_its_hash_recorded),
        cmocka_unit_test(a_faulty_plugin_is_named_and_the_other_rows_are_kept),
        cmocka_unit_test(awkward_names_and_long_times_read_back_and_stay_text),
        cmocka_unit_test(a_locale_with_decimal_commas_changes_nothing),
        cmocka_unit_test(an_interrupt_leaves_whole_rows_and_says_so),
        cmocka_unit_test(a_full_disk_leaves_whole_rows_and_says_so),
        cmocka_unit_test(a_closed_standard_error_does_not_end_up_in_the_results),
        cmocka_unit_test(a_suspended_trial_is_run_again_or_marked),
        cmocka_unit_test(a_trial_that_shares_its_core_with_a_busy_process_is_marked),
        cmocka_unit_test(a_trial_inherits_nothing_of_those_before_it),
        cmocka_unit_test(only_tasks_that_meet_the_deadline_are_successes),
        cmocka_unit_test(a_limit_on_the_wait_is_an_axis_that_overrides_the_configuration),
        cmocka_unit_test(a_peer_that_was_not_built_is_named),
        cmocka_unit_test(a_lead_is_the_ratio_of_its_two_figures),
        cmocka_unit_test(a_row_with_no_rival_is_set_against_its_limit),
        cmocka_unit_test(a_slow_row_gets_half_of_the_repetitions),
        cmocka_unit_test(a_plugin_takes_laneways_place_in_the_leads),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
