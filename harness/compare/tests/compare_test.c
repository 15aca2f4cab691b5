/* harness compare, as a user runs it. format-1/ holds files that every release must still read. */
#include "tests/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Repetitions of one case. Each figure is spread over the 10% above its given value. */
struct rows {
    const char *queue, *pool, *policy;
    int reps, capacity, rate;
    double tasks_per_s, wait_ns, loss, core_to_core_ns;
    const char *status, *machine;
};

#define OR(value, fallback) ((value) ? (value) : (fallback))

static double spread(double value)
{
    static unsigned short random[3] = {3, 1, 4};
    return value * (1 + erand48(random) / 10);
}

static void write_rows(const char *path, const struct rows *cases, size_t count)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fputs("format,kind,queue,pool,policy,capacity,rate,status,tasks_per_s,wait_p50_ns,loss,"
                "core_to_core_ns,machine\n",
                file);
    for (const struct rows *next = cases; next < cases + count; next++)
        for (int rep = 0; rep < OR(next->reps, 10); rep++)
            (void)fprintf(file, "1,lane,%s,%s,%s,%.0d,%d,%s,%.0f,%.0f,%g,%.2f,%s\n",
                          OR(next->queue, "ring"), OR(next->pool, "adaptive"),
                          OR(next->policy, "BLOCK"), next->capacity, next->rate,
                          OR(next->status, "ok"), spread(OR(next->tasks_per_s, 1e6)),
                          spread(OR(next->wait_ns, 1e4)), next->loss,
                          OR(next->core_to_core_ns, 100.25), OR(next->machine, "one"));
    assert_int_equal(fclose(file), 0);
}

#define WRITE(path, ...)                                                                           \
    write_rows(path, (struct rows[]){__VA_ARGS__},                                                 \
               sizeof((struct rows[]){__VA_ARGS__}) / sizeof(struct rows))
#define USUAL                                                                                      \
    {                                                                                              \
        .queue = "ring"                                                                            \
    }

/* Runs compare, and keeps its output with single spaces. */
static void compare(int status, const char *arguments)
{
    shell(status, "$H compare %s >said 2>&1; status=$?; tr -s ' ' <said; exit $status", arguments);
}

static void assert_not_said(const char *text)
{
    if (strstr(output(), text))
        fail_msg("\"%s\" is in:\n%s", text, output());
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(files_of_format_1_give_the_figures_that_they_always_did)
{
    compare(0, "$F/lane.csv");
    assert_said("mutex 6 15.1M 3.27M to 18.5M 0% 275 us 0.80 0.063 to 1.13 0.002 worse\n");
    assert_said("mutex 6 170 us 71.1 us to 1.14 ms 0% 1.58 0.57 to 10.1 0.002 worse\n");
    assert_not_said("no column");
    compare(0, "$F/queue.csv --baseline mutex");
    assert_said("ring 4 47.2M 310 ns 100% 2.91 ");
    compare(0, "$F/scatter.csv");
    assert_said("plain 5 36.9 us 1.91 1.81 to 2.09 0.016 worse\n");
}

TEST(a_file_of_format_1_is_paired_with_one_from_today)
{
    shell(0,
          "$H queue --queue ring,mutex --duration 10ms --cores 1 --reps 1 --retries 0 --warmup 0 "
          "--overwrite --csv a.csv && sed 's/,stream,2,/,stream,1,/' $F/queue.csv >b.csv");
    compare(0, "b.csv a.csv");
    assert_not_said("no match");
    assert_not_said("no column");
}

/* So short a trial may fail on a busy machine, but its row must still be read. */
TEST(each_kind_of_result_that_the_harness_writes_can_be_compared)
{
    const char *commands[] = {"lane --duration 1ms", "queue --duration 1ms",
                              "scatter --duration 1ms --items 64",
                              "wide --operation evict --scale 1"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        shell(0, "$H %s --reps 1 --retries 0 --warmup 0 --overwrite --csv a.csv || true",
              commands[i]);
        compare(0, "a.csv a.csv");
        assert_said(" verdict\n");
        assert_not_said("warning");
    }
}

TEST(hundreds_of_backends_that_are_alike_show_no_difference)
{
    struct rows cases[400];
    for (int i = 0; i < 400; i++)
        cases[i] = (struct rows){.queue = i % 2 ? "twin" : "ring", .capacity = 1 + i / 2};
    write_rows("a.csv", cases, 400);
    shell(0, "$H compare a.csv --noise 0 >said 2>&1; grep -c 'no clear' said; grep -c ' "
             "0\\.0[0-4]' said");
    assert_int_equal(strtol(output(), NULL, 10), 400);
    assert_true(strtol(strchr(output(), '\n'), NULL, 10) > 5); /* yet these had p below 0.05 */
}

TEST(a_difference_within_the_noise_is_not_clear)
{
    WRITE("a.csv", {.reps = 2000}, {.queue = "ck", .reps = 2000, .tasks_per_s = 1.01e6});
    compare(0, "a.csv --figure tasks_per_s");
    assert_said("<0.001 no clear difference");
    compare(0, "a.csv --figure tasks_per_s --noise 0.5");
    assert_said("<0.001 better");
}

TEST(a_short_wait_bought_with_lost_tasks_is_marked)
{
    WRITE("a.csv", USUAL, {.policy = "REJECT", .wait_ns = 100, .loss = 0.9});
    compare(0, "a.csv --by policy --figure wait_p50_ns");
    assert_said(" 90% 0.01");
    assert_said("better; loses more tasks");
}

TEST(a_peer_without_a_policy_is_set_against_each_policy)
{
    WRITE("a.csv", {.capacity = 8}, {.policy = "REJECT", .capacity = 8, .tasks_per_s = 4e6},
          {.queue = "", .pool = "glib", .policy = "", .tasks_per_s = 2e6});
    shell(0, "$H compare a.csv --figure tasks_per_s | grep glib | grep -o '[a-z]*$'");
    assert_said("better\nworse\n");
}

TEST(two_files_with_a_backend_each_are_compared)
{
    WRITE("a.csv", USUAL);
    WRITE("b.csv", {.queue = "ck", .tasks_per_s = 2e6, .machine = "two"});
    compare(0, "a.csv b.csv");
    assert_said("ring -> ck");
    assert_said("better");
    assert_said("machine is \"one\" in a.csv, \"two\" in b.csv");
}

TEST(files_with_no_case_in_common_name_the_setting_that_differs)
{
    WRITE("a.csv", {.capacity = 8});
    WRITE("b.csv", {.capacity = 16});
    compare(2, "a.csv b.csv");
    assert_said("a.csv has \"capacity 8\" where b.csv has \"capacity 16\"");
    compare(0, "a.csv b.csv --by capacity");
    assert_said("8 -> 16");
}

TEST(the_gate_fails_only_past_its_percentage)
{
    WRITE("a.csv", USUAL, {.queue = "ck"});
    WRITE("b.csv", {.tasks_per_s = 0.7e6});
    compare(1, "a.csv b.csv --fail-if-slower 15");
    assert_said("tasks_per_s is worse by");
    assert_said("1 of the 2 cases in a.csv have no match");
    compare(0, "a.csv b.csv --fail-if-slower 45%");
    compare(0, "b.csv a.csv --fail-if-slower 0");
    compare(2, "b.csv --fail-if-slower 15");
}

TEST(the_gate_heeds_waits_only_in_an_open_loop)
{
    WRITE("a.csv", USUAL, {.queue = "ck", .wait_ns = 1e5});
    compare(0, "a.csv --fail-if-slower 15");
    compare(1, "a.csv --fail-if-slower 15 --figure wait_p50_ns");
    WRITE("a.csv", {.rate = 1000}, {.queue = "ck", .rate = 1000, .wait_ns = 1e5});
    compare(1, "a.csv --fail-if-slower 15");
}

TEST(the_gate_does_not_pass_what_it_cannot_judge)
{
    WRITE("a.csv", {.reps = 3});
    WRITE("b.csv", {.reps = 3, .tasks_per_s = 0.5e6});
    compare(2, "a.csv b.csv --fail-if-slower 15");
    assert_said("measure with --reps 5 or more");
    WRITE("b.csv", {.reps = 1, .status = "hung"});
    compare(1, "a.csv b.csv --fail-if-slower 15");
    assert_said("not measured; 1 hung");
}

TEST(trials_at_different_distances_are_never_paired)
{
    WRITE("a.csv", USUAL);
    WRITE("b.csv", {.tasks_per_s = 0.1e6, .core_to_core_ns = 400});
    compare(2, "a.csv b.csv --fail-if-slower 15");
    assert_said("not compared (the cores moved)");

    /* Pooled, ck would seem twice as fast: most of its trials are near, and most of ring's far. */
    WRITE("a.csv", {.reps = 6, .tasks_per_s = 4e6}, {.core_to_core_ns = 400},
          {.queue = "ck", .tasks_per_s = 2e6},
          {.queue = "ck", .reps = 6, .tasks_per_s = 0.5e6, .core_to_core_ns = 400});
    compare(1, "a.csv --figure tasks_per_s --fail-if-slower 15");
    assert_said("ck 100 ns 10 2.");
    assert_said("ck 400 ns 6 5");
    assert_not_said("better");
}

TEST(disturbed_trials_count_only_where_there_are_no_others)
{
    WRITE("a.csv", {.reps = 6}, {.tasks_per_s = 1e3, .status = "disturbed"},
          {.queue = "ck", .status = "disturbed"});
    compare(0, "a.csv --figure tasks_per_s");
    assert_said("ring 6 1.0");
    assert_said("ck 10 1.0");
    assert_said("; disturbed\n");
}

TEST(runs_with_different_settings_are_different_cases)
{
    shell(0, "cp $F/lane.csv a.csv; sed 's/spin-micros=30/spin-micros=0/' a.csv >b.csv; "
             "cat a.csv b.csv >both.csv");
    compare(0, "both.csv --figure tasks_per_s");
    assert_said("\n0 ring 6 18.8M");
    assert_said("\n30 ring 6 18.8M");
    compare(0, "both.csv --by spin-micros --baseline 30");
    assert_said("\nring 0 6 18.8M");
    compare(0, "a.csv b.csv");
    assert_said("30 -> 0");
}

#define QUEUES                                                                                     \
    "printf '%%s\\n' format,kind,queue,param_block,status,ops_per_s,op_p999_ns,slowest_share,"     \
    "pointer_adapter,handle_shortages,order,plugin_hash "                                          \
    "1,queue,ring,,ok,2000000,4000,0.5,0,0,fifo, 1,queue,ck,,hung,,,,,,, "                         \
    "'1,queue,a_b|$&,8,ok,1000000,200,1,1,3,relaxed,sha256:1' "                                    \
    "'1,queue,a_b|$&,64,ok,3000000,300,1,1,0,relaxed,sha256:1' >a.csv"

TEST(throughput_comes_with_its_tail_its_fairness_and_its_caveats)
{
    shell(0, QUEUES);
    compare(0, "a.csv");
    assert_said("ring - 1 2.00M 4.00 us 50% baseline\n");
    assert_said("a_b|$& 8 1 1.00M 200 ns 100% 0.50 ");
    assert_said("through the adapter; short of handles; not FIFO\n");
    assert_said("a_b|$& 64 1 3.00M 300 ns 100% 1.50 ");
}

TEST(each_format_keeps_names_as_text_and_marks_the_users_backend)
{
    shell(0, QUEUES);
    compare(0, "a.csv --format markdown");
    assert_said("| **a_b\\|\\$\\&** | 8 | 1 | 1.00M |");
    compare(0, "a.csv --format latex");
    assert_said("\\textbf{a\\_b\\textbar{}\\$\\&} & 64 & 1 & 3.00M\\textsuperscript{a}");
    assert_said("\nring & & 1 & 2.00M & 1.00 & & 4.00\\,$\\mu$s & 50\\% \\\\\n");
    assert_said("\nck & & 0 & hung & ");
    compare(0, "a.csv --format latex --bold ring");
    assert_said("\\textbf{ring}");
    shell(0, "$H compare a.csv --format csv >out.csv");
    assert_int_equal(read_rows(), 4);
    assert_string_equal(cell(row_with("param_block", "64"), "ratio"), "1.5000");
    assert_string_equal(cell(row_with("param_block", "64"), "baseline"), "queue ring");
}

TEST(names_that_look_like_numbers_or_gaps_stay_names)
{
    shell(0, "$H --set lanes.NA.threads=1 --lane NA --tasks 1 --reps 1 --retries 0 --csv - | "
             "$H compare -");
    assert_said("lane NA,");
    shell(0,
          "printf 'format,kind,lane,pool,tasks_per_s\\n1,lane,1.1,null,5\\n1,lane,1.10,null,7' | "
          "$H cases -");
    assert_said("\"lane\": \"1.1\", ");
    assert_said("\"lane\": \"1.10\", ");
    assert_said("\"pool\": \"null\"");
}

TEST(a_file_saved_by_a_spreadsheet_reads_the_same)
{
    const char *const filters[] = {
        "sed '1s/^/\\xEF\\xBB\\xBF/; s/$/\\r/'",
        "tr '\\n' '\\r'",
        "tr , '\\t'",
        "sed 's/,/;/g; s/\\([0-9]\\)\\.\\([0-9]*\\);/\\1,\\2;/g; 1s/^/sep=;\\n/'",
        "sed '1s/^/My results, run 2\\n,,\\n/; s/$/,,\\n,,,\\n/'",
        "sed 's/[^,]*/\"&\"/g'",
        "sed '1y/abcdefghijklmnopqrstuvwxyz_/ABCDEFGHIJKLMNOPQRSTUVWXYZ /'",
        "sed '2,7s/,2048,/,\"2,048\",/; 8,$s/,20000000,/,2.00E+07,/; 2,$s/^1,/1.0,/'",
        "awk -F, '{ for (i = NF; i > 1; i--) printf \"%s,\", $i; print $1 }'",
        "awk 'NR == 1 { header = $0 } NR == 5 { print header } 1'",
        "sed 's/,*$//'",
        "sed '1s/^/\"\",/; 2,$s/^/\"7\",/; s/,,/,NA,/g; s/,,/,NA,/g; s/,$/,NA/'",
        "sed '2,$s/^/7,/'",
        "sed 's/250 spin/250\\xC2\\xA0spin/; s/,lane,io,/,LANE,io,/'",
        "sed 's/,2,Linux/,2.0,Linux/; s/,2048,/,2048.0,/'",
        "sed '1s/^/The \"ring\" queue, and \"more\\n/'",
        "awk 'NR == 1 { header = $0 } NR == 5 { print header } 1' | sed '5,$s/,/;/g'",
    };
    shell(0, "$H compare $F/lane.csv >expected 2>&1");
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        shell(0, "<$F/lane.csv %s | $H compare - 2>&1 | diff expected -", filters[i]);
}

TEST(regional_numbers_are_read_unless_they_are_ambiguous)
{
    const char *const cases[][2] = {
        {"1.234.567;0", "1.23M"},
        {"1 234,5;0", "1.23k"},
        {"1,5E+03;0", "1.50k"},
        {"1,234;0,5", " 1.23 "},
        {"1.234;0,5", " 1.23k"},
        {"1,234;0\\n1;lane;1,234;0,5\\n\\n", " 1.23 "},
        {"1,234;0", "may or may not have decimals"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell(0, "printf 'format;kind;tasks_per_s;loss\\n1;lane;%s' | $H compare - || true",
              cases[i][0]);
        assert_said(cases[i][1]);
    }
}

TEST(names_read_back_as_text)
{
    WRITE("a.csv", USUAL, {.queue = "\"'=a,\"\"b\"\"\033[0m\""});
    compare(0, "a.csv");
    assert_said("\n=a,\"b\"?[0m 10 ");
}

TEST(a_bad_file_is_refused_with_its_line_and_cause)
{
    const char *const cases[][2] = {
        {"true", "the file is empty"},
        {"printf '\\357\\273\\277'", "no header with the columns"},
        {"head -1", "has a header but no rows"},
        {"tail -n +2", "no header with the columns"},
        {"iconv -t UTF-16", "not UTF-8 text"},
        {"head -c -200", "input:13: this row has"},
        {"sed '3s/^1/2/'", "input:3: format is \"2\""},
        {"sed '4s/,ok,/,ok,,/'", "input:4: this row has"},
        {"sed '5s/,ok,/,o\"k,/'", "input:5: a stray quote"},
        {"sed '6s/,ok,/,\"ok,/'", "ends inside a quoted cell"},
        {"sed '7s/,lane,/,queue,/'", "input:7: results of kind \"queue\" cannot"},
        {"sed '2,$s/,lane,/,lead,/'", "kind \"lead\" are not repetitions"},
        {"sed '1s/,seed,/,queue,/'", "two columns called \"queue\""},
        {"sed '1s/,tasks_per_s,/,x,/; 1s/,status,/,tasks_per_s,/'",
         "input:2: tasks_per_s is \"ok\""},
        {"head -1; yes | tr -d '\\n'", "a row is longer than"},
        {"head -1; yes x, | head -2000 | tr -d '\\n'", "more than 1024 columns"},
        {"yes", "no header with the columns"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell(2, "(%s) <$F/lane.csv | $H compare -", cases[i][0]);
        assert_said(cases[i][1]);
    }
}

TEST(a_name_that_the_file_lacks_is_refused)
{
    compare(2, "$F/lane.csv --by colour");
    assert_said("\"colour\" is not a setting");
    compare(2, "$F/lane.csv --baseline ck");
    assert_said("has \"ck\"");
    compare(2, "$F/lane.csv --figure speed");
    assert_said("no column \"speed\"");
    compare(2, "absent.csv");
    assert_said("cannot open absent.csv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_of_format_1_give_the_figures_that_they_always_did),
        cmocka_unit_test(each_kind_of_result_that_the_harness_writes_can_be_compared),
        cmocka_unit_test(hundreds_of_backends_that_are_alike_show_no_difference),
        cmocka_unit_test(a_difference_within_the_noise_is_not_clear),
        cmocka_unit_test(a_short_wait_bought_with_lost_tasks_is_marked),
        cmocka_unit_test(a_peer_without_a_policy_is_set_against_each_policy),
        cmocka_unit_test(two_files_with_a_backend_each_are_compared),
        cmocka_unit_test(files_with_no_case_in_common_name_the_setting_that_differs),
        cmocka_unit_test(the_gate_fails_only_past_its_percentage),
        cmocka_unit_test(the_gate_heeds_waits_only_in_an_open_loop),
        cmocka_unit_test(the_gate_does_not_pass_what_it_cannot_judge),
        cmocka_unit_test(a_file_of_format_1_is_paired_with_one_from_today),
        cmocka_unit_test(trials_at_different_distances_are_never_paired),
        cmocka_unit_test(disturbed_trials_count_only_where_there_are_no_others),
        cmocka_unit_test(runs_with_different_settings_are_different_cases),
        cmocka_unit_test(throughput_comes_with_its_tail_its_fairness_and_its_caveats),
        cmocka_unit_test(each_format_keeps_names_as_text_and_marks_the_users_backend),
        cmocka_unit_test(names_that_look_like_numbers_or_gaps_stay_names),
        cmocka_unit_test(a_file_saved_by_a_spreadsheet_reads_the_same),
        cmocka_unit_test(regional_numbers_are_read_unless_they_are_ambiguous),
        cmocka_unit_test(names_read_back_as_text),
        cmocka_unit_test(a_bad_file_is_refused_with_its_line_and_cause),
        cmocka_unit_test(a_name_that_the_file_lacks_is_refused),
    };
    return setenv("F", FORMAT_1, 1) || cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
