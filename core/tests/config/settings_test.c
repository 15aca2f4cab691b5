/* Defaults, values, and lw_config_set. */
#include "expect.h"

#include "config/config.h"

#include <laneway/registry.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void set(lw_config *config, const char *key, const char *value)
{
    lw_error error;
    if (lw_config_set(config, key, value, &error) != LW_OK)
        fail_msg("%s", error.message);
}

static void expect_set_refused(const char *key, const char *value, const char *part_of_message)
{
    lw_config *config = lw_config_new();
    lw_config *untouched = lw_config_new();
    lw_error error;
    assert_int_equal(lw_config_set(config, key, value, NULL), LW_INVALID);
    assert_int_equal(lw_config_set(config, key, value, &error), LW_INVALID);
    expect_text(error.message, part_of_message);
    expect_same(config, untouched);
    lw_config_free(config);
    lw_config_free(untouched);
}

static void expect_lane(const struct lw_lane_settings *lane, const char *name, unsigned threads,
                        size_t capacity, lw_policy policy, uint64_t block_ns)
{
    assert_string_equal(lane->name, name);
    assert_int_equal(lane->threads, threads);
    assert_int_equal(lane->capacity, capacity);
    assert_int_equal(lane->policy, policy);
    assert_int_equal(lane->block_ns, block_ns);
    assert_ptr_equal(lane->queue, lw_queue_find(NULL, NULL));
    assert_ptr_equal(lane->pool, threads ? lw_pool_find(NULL, NULL) : NULL);
    assert_int_equal(lane->spin_ns, threads ? LW_AUTO_SPIN_NS : 0);
    assert_int_equal(lane->spin_is_auto, threads != 0);
    assert_int_equal(lane->pin, LW_PIN_AUTO);
}

static void the_defaults_are_built_in(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    expect_lane(&config->main, "main", 0, 512, LW_DROP_LOWEST, LW_MS(250));
    assert_int_equal(config->lane_count, 2);
    expect_lane(&config->lanes[0], "io", 4, 2048, LW_BLOCK, LW_MS(250));
    expect_lane(&config->lanes[1], "compute", 2, 1024, LW_REJECT, 0);
    assert_int_equal(config->budget_ns, LW_US(2000));
    assert_true(config->watchdog.enabled && config->watchdog.dump_threads);
    assert_int_equal(config->watchdog.stall_ns, LW_SECONDS(10));
    assert_int_equal(config->drain_ns, LW_MS(2000));
    assert_true(config->drain_is_auto);
    assert_null(config->path);
    assert_string_equal(warnings, "");
    lw_config_free(config);
}

static void expect_clamped(lw_config *config, const char *key, const char *written, uint64_t used,
                           bool warns)
{
    char expected[24];
    (void)snprintf(expected, sizeof expected, "%" PRIu64, used);
    warnings[0] = '\0';
    set(config, key, written ? written : expected);
    expect_setting(config, key, expected);
    assert_int_equal(strstr(warnings, "in place of") != NULL, warns);
}

static void every_number_is_clamped_with_a_warning_only_outside_its_range(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    const lw_setting *setting;
    for (size_t i = 0; (setting = lw_setting_at(i)); i++) {
        if (setting->most == 0)
            continue;
        char key[64];
        char below[24];
        char above[24];
        (void)snprintf(key, sizeof key, "%s.%s%s", setting->section,
                       strcmp(setting->section, "lanes") == 0 ? "io." : "", setting->name);
        (void)snprintf(below, sizeof below, "%" PRId64, (int64_t)setting->least - 1);
        (void)snprintf(above, sizeof above, "%" PRIu64, setting->most + 1);
        expect_clamped(config, key, NULL, setting->least, false);
        expect_clamped(config, key, NULL, setting->most, false);
        expect_clamped(config, key, below, setting->least, true);
        expect_clamped(config, key, above, setting->most, true);
        expect_clamped(config, key, "-99999999999999999999999", setting->least, true);
        expect_clamped(config, key, "18446744073709551617", setting->most, true);
    }
    lw_config_free(config);
}

static void a_number_is_whole_and_decimal(void **state)
{
    (void)state;
    const char *wrong[] = {"", "-", "four", "4.5", "1e3", "0x10", "1,024", "250ms", "_1", "1_"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        expect_set_refused("lanes.io.threads", wrong[i], "must be a whole number from 1 to 1024");
    expect_parsed("main: {queue-capacity: +10_000}", "main.queue-capacity", "10000");
    expect_parsed("main: {queue-capacity: '010'}", "main.queue-capacity", "10");
}

static void only_waits_can_be_forever(void **state)
{
    (void)state;
    lw_config *config = parse("{shutdown: {drain-ms: Forever}, lanes: {a: {block-ms: forever}}}");
    assert_true(config->drain_ns == LW_FOREVER && config->lanes[0].block_ns == LW_FOREVER);
    assert_false(config->drain_is_auto);
    expect_setting(config, "shutdown.drain-ms", "forever");
    lw_config_free(config);
    expect_set_refused("main.budget-micros", "forever", "whole number");
}

static void threads_nice_and_the_drain_can_be_auto(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    const char *keys[] = {"lanes.io.threads", "lanes.io.nice", "shutdown.drain-ms"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        set(config, keys[i], "7");
        expect_setting(config, keys[i], "7");
        set(config, keys[i], "Auto");
        assert_int_equal(lw_config_set(config, keys[i], "some", NULL), LW_INVALID);
        expect_setting(config, keys[i], "auto");
    }
    assert_int_equal(config->drain_ns, LW_SECONDS(2));
    lw_config_free(config);
    expect_set_refused("lanes.io.queue-capacity", "auto", "whole number");
}

static void nice_has_a_sign(void **state)
{
    (void)state;
    expect_parsed("lanes: {a: {nice: -20}}", "lanes.a.nice", "-20");
    expect_parsed("lanes: {a: {nice: 0}}", "lanes.a.nice", "0");
    assert_string_equal(warnings, "");
    expect_parsed("lanes: {a: {nice: -21}}", "lanes.a.nice", "-20");
    expect_parsed("lanes: {a: {nice: +20}}", "lanes.a.nice", "19");
    expect_text(warnings, "using -20 in place of -21");
}

static void a_stack_size_takes_a_unit(void **state)
{
    (void)state;
    expect_parsed("lanes: {a: {stack-size: 256k}}", "lanes.a.stack-size", "262144");
    expect_parsed("lanes: {a: {stack-size: 2 MB}}", "lanes.a.stack-size", "2097152");
    expect_parsed("lanes: {a: {stack-size: 1GiB}}", "lanes.a.stack-size", "1073741824");
    assert_string_equal(warnings, "");
    expect_parsed("lanes: {a: {stack-size: 17179869184G}}", "lanes.a.stack-size", "1073741824");
    expect_set_refused("lanes.io.stack-size", "1.5M", "KiB, MiB or GiB");
    expect_set_refused("lanes.io.stack-size", "MiB", "KiB, MiB or GiB");
}

static void cpus_are_text_or_a_sequence_whatever_this_machine_has(void **state)
{
    (void)state;
    expect_parsed("lanes:\n  a:\n    cpus: 0-3,800\n", "lanes.a.cpus", "0-3,800");
    expect_parsed("lanes: {a: {cpus: [0, 2, 4-7]}}", "lanes.a.cpus", "0,2,4-7");
    expect_parsed("lanes: {a: {cpus: 'node:9'}}", "lanes.a.cpus", "node:9");
    expect_refusal("lanes: {a: {cpus: []}}", "a list such as 0-3,8");
    expect_refusal("lanes: {a: {cpus: [0, [1]]}}", "a list such as 0-3,8");
    expect_set_refused("lanes.io.cpus", "3-1", "a list such as 0-3,8");

    char yaml[512] = "lanes: {a: {cpus: [1";
    for (size_t used = strlen(yaml); used < 400; used += 2)
        memcpy(yaml + used, ",1]}}", sizeof ",1]}}");
    expect_refusal(yaml, "longer than the limit of 255 bytes");
}

static void flags_take_the_words_of_yaml(void **state)
{
    (void)state;
    expect_parsed("watchdog: {enabled: No}", "watchdog.enabled", "false");
    expect_parsed("watchdog: {dump-threads: off}", "watchdog.dump-threads", "false");
    expect_parsed("lanes: {a: {pin: yes}}", "lanes.a.pin", "true");
    expect_parsed("lanes: {a: {pin: FALSE}}", "lanes.a.pin", "false");
    expect_set_refused("watchdog.enabled", "auto", "must be true or false");
    expect_set_refused("lanes.io.pin", "3", "must be auto, true or false");
}

static void case_and_separators_do_not_matter(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    set(config, "LANES.IO.Queue_Capacity", "7");
    set(config, "lanes.io.backpressure", "drop-newest");
    assert_int_equal(config->lane_count, 2);
    expect_lane(&config->lanes[0], "io", 4, 7, LW_DROP_NEWEST, LW_MS(250));
    lw_config_free(config);
}

static void every_policy_and_backend_can_be_named(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    for (lw_policy policy = LW_REJECT; policy <= LW_BLOCK; policy++) {
        set(config, "lanes.io.backpressure", lw_policy_name(policy));
        assert_int_equal(config->lanes[0].policy, policy);
    }
    assert_null(lw_policy_name(LW_BLOCK + 1));
    for (size_t i = 0; lw_queue_at(i); i++) {
        set(config, "main.queue", lw_queue_at(i)->name);
        assert_ptr_equal(config->main.queue, lw_queue_at(i));
    }
    for (size_t i = 0; lw_pool_at(i); i++) {
        set(config, "lanes.io.pool", lw_pool_at(i)->name);
        assert_ptr_equal(config->lanes[0].pool, lw_pool_at(i));
    }
    lw_config_free(config);
}

static void a_wrong_word_gets_the_choices(void **state)
{
    (void)state;
    expect_set_refused("lanes.io.queue", "nothing", lw_queue_at(0)->name);
    expect_set_refused("lanes.io.pool", "nothing", lw_pool_at(0)->name);
    expect_set_refused("lanes.io.backpressure", "rejcet", "did you mean \"REJECT\"?");
    expect_set_refused("lanes.io.backpressure", "panic", "CALLER_RUNS or BLOCK, not \"panic\"");
    expect_set_refused("main.backpressure", "caller_runs", "never runs on another thread");
}

static void a_wrong_key_gets_the_likely_one(void **state)
{
    (void)state;
    expect_set_refused("lanes.io.thraeds", "1", "did you mean \"threads\"?");
    expect_set_refused("lanes.io.capacity", "1", "did you mean \"queue-capacity\"?");
    expect_set_refused("lanes.io.block-millis", "1", "did you mean \"block-ms\"?");
    expect_set_refused("lane.io.threads", "1", "did you mean \"lanes\"?");
    expect_set_refused("io.threads", "1", "the choices are main, lanes, watchdog, shutdown");
    expect_set_refused("main.threads", "1", "in section \"main\"; the choices are queue-capacity");
    expect_set_refused("lanes.io", "1", "write lanes.<lane>.<setting>");
    expect_set_refused("main", "1", "write main.<setting>");
}

static void a_new_name_adds_a_lane_unless_the_call_fails(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    set(config, "lanes.=db.v2, \"hot\".threads", "3");
    expect_lane(&config->lanes[2], "=db.v2, \"hot\"", 3, 1024, LW_REJECT, LW_MS(250));
    lw_config_free(config);
    expect_set_refused("lanes.db.threads", "many", "lane \"db\"");
    expect_set_refused("lanes..threads", "1", "cannot be empty");
    expect_set_refused("lanes.a\nb.threads", "1", "\"a?b\" holds a control character");
    expect_set_refused("lanes.main.threads", "1", "set in the \"main\" section");
}

static void a_lane_name_is_utf8(void **state)
{
    (void)state;
    const char *wrong[] = {"lanes.\xff.pin",         "lanes.\x80.pin",
                           "lanes.\xc3.pin",         "lanes.\xc0\xaf.pin",
                           "lanes.\xed\xa0\x80.pin", "lanes.\xf4\x90\x80\x80.pin"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        expect_set_refused(wrong[i], "auto", "must be UTF-8");
    lw_config *config = lw_config_new();
    set(config, "lanes.\u00e9\u8eca\U0010ffff.pin", "auto");
    lw_config_free(config);
}

static void get_refuses_what_it_cannot_answer(void **state)
{
    (void)state;
    lw_config *config = lw_config_new();
    char value[5];
    assert_int_equal(lw_config_get(config, "lanes.io.queue-capacity", value, 5, NULL), LW_OK);
    assert_int_equal(lw_config_get(config, "lanes.io.queue-capacity", value, 4, NULL), LW_INVALID);
    assert_int_equal(lw_config_get(config, "lanes.db.threads", value, 5, NULL), LW_INVALID);
    lw_config_free(config);
}

static void null_arguments_are_errors(void **state)
{
    (void)state;
    char value[LW_CONFIG_VALUE_SIZE];
    expect_set_refused(NULL, "1", "needs");
    expect_set_refused("main.queue", NULL, "needs");
    assert_int_equal(lw_config_set(NULL, "main.block-ms", "1", NULL), LW_INVALID);
    assert_int_equal(lw_config_get(NULL, "main.block-ms", value, sizeof value, NULL), LW_INVALID);
    assert_null(lw_config_parse(NULL, NULL));
    assert_null(lw_config_load(NULL, NULL));
    lw_config_free(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIG_TEST(the_defaults_are_built_in),
        CONFIG_TEST(every_number_is_clamped_with_a_warning_only_outside_its_range),
        CONFIG_TEST(a_number_is_whole_and_decimal),
        CONFIG_TEST(only_waits_can_be_forever),
        CONFIG_TEST(threads_nice_and_the_drain_can_be_auto),
        CONFIG_TEST(nice_has_a_sign),
        CONFIG_TEST(a_stack_size_takes_a_unit),
        CONFIG_TEST(cpus_are_text_or_a_sequence_whatever_this_machine_has),
        CONFIG_TEST(flags_take_the_words_of_yaml),
        CONFIG_TEST(case_and_separators_do_not_matter),
        CONFIG_TEST(every_policy_and_backend_can_be_named),
        CONFIG_TEST(a_wrong_word_gets_the_choices),
        CONFIG_TEST(a_wrong_key_gets_the_likely_one),
        CONFIG_TEST(a_new_name_adds_a_lane_unless_the_call_fails),
        CONFIG_TEST(a_lane_name_is_utf8),
        CONFIG_TEST(get_refuses_what_it_cannot_answer),
        CONFIG_TEST(null_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
