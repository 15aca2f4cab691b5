/* The shape of a document: sections, lanes, aliases and merges. */
#include "expect.h"

static void what_is_left_out_keeps_its_default(void **state)
{
    (void)state;
    lw_config *defaults = lw_config_new();
    lw_config *config = parse("{}");
    expect_same(config, defaults);
    lw_config_free(config);
    lw_config_free(defaults);
    expect_parsed("main: {budget-micros: 5}", "lanes.compute.block-ms", "0");
    expect_parsed("lanes: {io: {threads: 9}}", "lanes.io.backpressure", "BLOCK");
}

static void a_lanes_section_lists_all_the_lanes(void **state)
{
    (void)state;
    lw_config *config = parse("lanes: {Net: {}, io: {}}");
    assert_string_equal(lw_config_lane_at(config, 0), "Net");
    assert_string_equal(lw_config_lane_at(config, 1), "io");
    assert_null(lw_config_lane_at(config, 2));
    lw_config_free(config);
    config = parse("lanes: {}");
    assert_null(lw_config_lane_at(config, 0));
    lw_config_free(config);
}

static void a_lane_called_main_is_ignored_with_a_warning(void **state)
{
    (void)state;
    lw_config *config = parse("lanes:\n  Main: {queue-capacity: 3}\n");
    assert_null(lw_config_lane_at(config, 0));
    expect_setting(config, "main.queue-capacity", "512");
    expect_text(warnings, "<yaml>:2: ignoring lane \"Main\"");
    lw_config_free(config);
}

static void errors_and_warnings_name_the_line(void **state)
{
    (void)state;
    expect_refusal("# lanes\nlanes:\n  io:\n    queue-capacty: 8\n",
                   "<yaml>:4: unknown key \"queue-capacty\" in lane \"io\"; "
                   "did you mean \"queue-capacity\"?");
    expect_refusal("\nwatchdgo: {}", "<yaml>:2: unknown key \"watchdgo\"; did you mean");
    expect_refusal("main:\n  queue: nothing", "<yaml>:2: in section \"main\"");
    expect_refusal("main:\n\tblock-ms: 1", "<yaml>:2: not valid YAML");
    expect_refusal("main:\n\tblock-ms: 1", "indent with spaces");
    expect_refusal("main:\n  block-ms:\u00a01\n  queue: ring",
                   "<yaml>:2: there is a no-break space");
    expect_refusal("main: {}\n# caf\xe9 \n", "<yaml>:2: invalid trailing UTF-8");
    expect_parsed("lanes:\n  io:\n    threads: 0", "lanes.io.threads", "1");
    expect_text(warnings, "<yaml>:3: \"threads\" in lane \"io\" must be a whole number from 1 to "
                          "1024, or auto; using 1 in place of 0");
}

static void duplicates_are_refused_however_they_are_spelled(void **state)
{
    (void)state;
    expect_refusal("main: {}\nMAIN: {}", ":2: duplicate key \"MAIN\"; it is first given on line 1");
    expect_refusal("lanes: {a-b: {}, A_B: {}}", "duplicate key \"A_B\"");
    expect_refusal("main: {block-ms: 1, block_ms: 1}", "duplicate key \"block_ms\"");
    expect_refusal("main: {<<: {}, <<: {}}", "duplicate key \"<<\"");
    expect_refusal("main: {block-ms: 1, <<: {block-ms: 2, block-ms: 3}}", "duplicate key");
}

static void wrong_shapes_are_refused(void **state)
{
    (void)state;
    expect_refusal("- main", "must hold sections");
    expect_refusal("lanes: [io]", "section \"lanes\" must hold \"key: value\" pairs, not a list");
    expect_refusal("lanes: {io: 4}", "lane \"io\" must hold");
    expect_refusal("lanes: {io: {threads: [4]}}", "from 1 to 1024, or auto, not a list");
    expect_refusal("lanes: {[io]: {}}", "a key must be a name");
    expect_refusal("lanes: {\"io\\0x\": {}}", "NUL");
    expect_refusal("main: {}\n---\nlanes: {}", "<yaml>:2: a second YAML document");
}

static void an_empty_configuration_is_refused(void **state)
{
    (void)state;
    const char *empty[] = {"", " \n\n", "# to do\n", "---\n", "---\n...\n", "~", "\xef\xbb\xbf"};
    for (size_t i = 0; i < sizeof empty / sizeof *empty; i++)
        expect_refusal(empty[i], "<yaml>:1: the configuration is empty");
}

static void a_half_written_configuration_is_refused(void **state)
{
    (void)state;
    expect_refusal("lan", "must hold sections");
    expect_refusal("lanes:\n", "section \"lanes\" is empty");
    expect_refusal("lanes:\n  io:\n", "lane \"io\" is empty");
    expect_refusal("lanes:\n  io:\n    threads: ", "\"threads\" in lane \"io\" has no value");
    expect_refusal("lanes:\n  io:\n    threads: 4\n    queue-cap", "not valid YAML");
    expect_refusal("lanes:\n  io:\n    backpressure: BLO", "not \"BLO\"");
    expect_refusal("lanes:\n  io: {threads: 4", "not valid YAML");
}

static void own_keys_beat_merged_ones_and_earlier_merges_beat_later(void **state)
{
    (void)state;
    lw_config *config = parse("lanes:\n"
                              "  a: &a {threads: &n 3, block-ms: 3, spin-micros: 3}\n"
                              "  b: &b {<<: *a, threads: 5, queue-capacity: 5}\n"
                              "  c: {Block_Ms: 7, <<: [*a, *b]}\n"
                              "  d: *b\n"
                              "  e: {queue-capacity: *n}\n");
    expect_setting(config, "lanes.b.threads", "5");
    expect_setting(config, "lanes.b.block-ms", "3");
    expect_setting(config, "lanes.c.block-ms", "7");
    expect_setting(config, "lanes.c.threads", "3");
    expect_setting(config, "lanes.c.queue-capacity", "5");
    expect_setting(config, "lanes.d.spin-micros", "3");
    expect_setting(config, "lanes.e.queue-capacity", "3");
    lw_config_free(config);
}

static void bad_aliases_are_refused(void **state)
{
    (void)state;
    expect_refusal("lanes: {a: &a {<<: *a}}", "merges a mapping into itself");
    expect_refusal("lanes: {a: &a {<<: [{<<: *a}]}}", "merges a mapping into itself");
    expect_refusal("lanes: {a: {<<: &a [*a]}}", "\"<<\" takes a mapping");
    expect_refusal("lanes: &a {threads: *a}", "not a mapping");
    expect_refusal("lanes: {a: *nowhere}", "undefined alias");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIG_TEST(what_is_left_out_keeps_its_default),
        CONFIG_TEST(a_lanes_section_lists_all_the_lanes),
        CONFIG_TEST(a_lane_called_main_is_ignored_with_a_warning),
        CONFIG_TEST(errors_and_warnings_name_the_line),
        CONFIG_TEST(duplicates_are_refused_however_they_are_spelled),
        CONFIG_TEST(wrong_shapes_are_refused),
        CONFIG_TEST(an_empty_configuration_is_refused),
        CONFIG_TEST(a_half_written_configuration_is_refused),
        CONFIG_TEST(own_keys_beat_merged_ones_and_earlier_merges_beat_later),
        CONFIG_TEST(bad_aliases_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
