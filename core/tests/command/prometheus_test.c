#include "answer.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABEL "[a-z]+=\"([^\"\\]|\\\\[\"\\n])*\""
#define SAMPLE "^laneway_[a-z_]+(\\{" LABEL "(," LABEL ")*\\})? ([0-9]+(\\.[0-9]+|e-09)?|NaN)$"

/* Each family is declared once, and followed by its own well-formed samples. */
static void assert_well_formed(const char *text)
{
    regex_t sample;
    assert_int_equal(regcomp(&sample, SAMPLE, REG_EXTENDED | REG_NOSUB), 0);
    assert_int_equal(text[strlen(text) - 1], '\n');
    char *copy = strdup(text);
    char family[128] = "none";
    for (char *rest = NULL, *line = strtok_r(copy, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (sscanf(line, "# TYPE %127s", family) == 1) {
            assert_null(strstr(strstr(text, line) + 1, line));
        } else if (strncmp(line, "# HELP ", 7) != 0) {
            assert_int_equal(strncmp(line, family, strlen(family)), 0);
            if (regexec(&sample, line, 0, NULL, 0) != 0)
                fail_msg("malformed: %s", line);
        }
    }
    free(copy);
    regfree(&sample);
}

TEST(the_text_holds_the_figures_in_base_units)
{
    struct rig rig = open_rig(2, 8, LW_REJECT);
    for (int i = 0; i < 3; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, do_nothing, NULL, NULL));
    assert_int_equal(finish(lw_submit(rig.lane, LW_NORMAL, fail_with, as_pointer(5), NULL)), 5);
    wait_until_idle(rig.lane);
    assert_ok(lw_tick(rig.runtime));

    char *text = lw_prometheus_text(rig.runtime);
    assert_well_formed(text);
    assert_says(text, "\nlaneway_lane_offered_total{lane=\"work\"} 4\n");
    assert_says(text, "\nlaneway_lane_tasks_total{lane=\"work\",outcome=\"completed\"} 3\n");
    assert_says(text, "\nlaneway_lane_tasks_total{lane=\"work\",outcome=\"failed\"} 1\n");
    assert_says(text, "\nlaneway_lane_threads{lane=\"work\"} 2\n");
    assert_says(text, "\nlaneway_lane_capacity{lane=\"work\"} 8\n");
    assert_says(text, "\nlaneway_lane_run_seconds{lane=\"work\",quantile=\"0.5\"} 0.");
    assert_says(text, "\nlaneway_lane_run_seconds{lane=\"other\",quantile=\"0.5\"} NaN\n");
    assert_says(text, "\nlaneway_ticks_total 1\n");
    assert_says(text, "\nlaneway_budget_seconds 0.002000000\n");
    free(text);
    close_runtime(rig.runtime, LW_OK);
}

static double sample_in(const char *text, const char *series)
{
    const char *found = strstr(text, series);
    assert_non_null(found);
    return strtod(strchr(found, '}') + 1, NULL);
}

#define RUNS(suffix) "\nlaneway_lane_run_duration_seconds_" suffix "{lane=\"work\""
#define WAITS(suffix) "\nlaneway_lane_wait_duration_seconds_" suffix "{lane=\"work\""

static void last_3_ms(void *unused)
{
    (void)unused;
    for (uint64_t end = lw_deadline(LW_MS(3)); lw_now() < end;)
        continue;
}

/* Returns the text afterwards. */
static char *run_tasks_of_3_ms(struct rig rig, int count)
{
    for (int i = 0; i < count; i++)
        assert_ok(lw_post(rig.lane, LW_NORMAL, last_3_ms, NULL, NULL));
    wait_until_idle(rig.lane);
    return lw_prometheus_text(rig.runtime);
}

TEST(a_histogram_counts_up_to_each_bound_and_sums_the_times)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    uint64_t began = lw_now();
    char *text = run_tasks_of_3_ms(rig, 4);
    double seconds = (double)(lw_now() - began) / 1e9;
    assert_well_formed(text);
    assert_says(text, RUNS("bucket") ",le=\"0.0025\"} 0\n");
    assert_says(text, RUNS("bucket") ",le=\"100\"} 4\n");
    assert_says(text, RUNS("bucket") ",le=\"+Inf\"} 4\n");
    assert_says(text, RUNS("count") "} 4\n");
    assert_says(text, WAITS("count") "} 4\n");
    assert_true(sample_in(text, RUNS("sum")) > 0.98 * 4 * 0.003);
    assert_true(sample_in(text, RUNS("sum")) < 1.02 * seconds);

    lw_lane_metrics metrics;
    assert_ok(lw_lane_read_metrics(rig.lane, &metrics));
    assert_in_range((uint64_t)(sample_in(text, WAITS("sum")) * 1e9 / 4),
                    metrics.wait.mean_ns / 100 * 98, metrics.wait.mean_ns / 100 * 102 + 100);
    free(text);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_histogram_holds_still_until_a_task_ends_or_the_metrics_are_reset)
{
    struct rig rig = open_rig(1, 8, LW_REJECT);
    char *first = run_tasks_of_3_ms(rig, 4);
    for (int i = 0; i < 20; i++) {
        last_3_ms(NULL);
        char *again = lw_prometheus_text(rig.runtime);
        assert_true(sample_in(again, RUNS("sum")) == sample_in(first, RUNS("sum")));
        free(again);
    }
    assert_ok(lw_reset_metrics(rig.runtime));
    char *afresh = run_tasks_of_3_ms(rig, 1);
    assert_says(afresh, RUNS("bucket") ",le=\"+Inf\"} 1\n");
    free(first);
    free(afresh);
    close_runtime(rig.runtime, LW_OK);
}

TEST(a_lane_name_stays_text_inside_its_label)
{
    lw_runtime *runtime = open_runtime(make_config("lanes: {'a\"} 1 \\n, %%s \xc3\xa9': {}}"));
    char *text = lw_prometheus_text(runtime);
    assert_well_formed(text);
    assert_says(text, "\nlaneway_lane_depth{lane=\"a\\\"} 1 \\\\n, %s \xc3\xa9\"} 0\n");
    free(text);
    close_runtime(runtime, LW_OK);
}

TEST(the_metrics_command_gives_the_same_text)
{
    static struct answer answer;
    struct rig rig = open_rig(1, 8, LW_REJECT);
    char *text = lw_prometheus_text(rig.runtime);
    assert_ok(ask(rig.runtime, "metrics", LW_PERMISSION_USE, &answer));
    assert_string_equal(answer.text, text);
    free(text);
    assert_null(lw_prometheus_text(NULL));
    close_runtime(rig.runtime, LW_OK);
}
