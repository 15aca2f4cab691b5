/* Running short with a context, in a trace, and in the views of tasks. */
#include "faults.h"

#include <stdlib.h>
#include <string.h>

static lw_result post_member_in_own_context(void *group)
{
    static struct probe member;
    lw_context *outer = lw_context_swap(lw_context_new("member", 2, NULL, NULL));
    bool is_taken = survived(lw_group_post(group, probe_task, &member, probe_free));
    lw_context_unref(lw_context_swap(outer));
    assert_true(is_taken || untouched(&member));
    return lw_ok(NULL, NULL);
}

static void work_in_a_context(void)
{
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct probe owned = {0};
    struct probe post = {0};
    begin_faults();
    lw_context *context = lw_context_new("request", 1, &owned, probe_free);
    survived(context ? LW_OK : LW_NO_MEMORY);
    lw_context_swap(context);
    bool is_posted = survived(post_probe(rig.lane, LW_NORMAL, &post));
    lw_later *chain = lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL);
    survived(finish(lw_timeout(lw_map(chain, rig.other, add, NULL, NULL), HOURS(1))));
    lw_group *group = lw_group_new(rig.lane, LW_NORMAL);
    if (survived(group ? LW_OK : LW_NO_MEMORY)) {
        survived(lw_group_post(group, post_member_in_own_context, group, NULL));
        survived(finish(lw_group_close(group)));
    }
    lw_context_unref(lw_context_swap(NULL));
    assert_ok(lw_close(rig.runtime));
    assert_int_equal(count_of(&post.runs), is_posted);
    assert_int_equal(count_of(&owned.frees), 1);
}

TEST(work_in_a_context_fails_cleanly_or_runs_and_frees_it)
{
    sweep(work_in_a_context);
}

static unsigned long number_after(const char *text, const char *key)
{
    const char *place = strstr(text, key);
    assert_non_null(place);
    return strtoul(place + strlen(key), NULL, 10);
}

static void trace_some_tasks(void)
{
    static char text[1 << 16];
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    FILE *file = fmemopen(text, sizeof text, "w");
    begin_faults();
    bool is_on = survived(lw_trace_start(rig.runtime, file));
    unsigned ran = 0;
    for (int i = 0; i < 4; i++)
        ran += survived(finish(lw_submit(rig.lane, LW_NORMAL, give, NULL, NULL)));
    assert_status(lw_trace_stop(rig.runtime), is_on ? LW_OK : LW_INVALID);
    assert_int_equal(fclose(file), 0);
    const char *end = strstr(text, "trace_end");
    assert_int_equal(end != NULL, is_on);
    if (end)
        assert_int_equal(number_after(end, "\"events\":") + number_after(end, "\"lost\":"), ran);
    assert_ok(lw_close(rig.runtime));
}

TEST(a_trace_fails_to_start_or_accounts_for_every_task)
{
    sweep(trace_some_tasks);
}

static void count_line(const char *line, void *lines)
{
    assert_true(*line);
    count_up(lines);
}

static void look_at_tasks(void)
{
    static const char *const commands[] = {"tasks", "top"};
    struct rig rig = open_rig(1, 64, LW_BLOCK);
    struct gate gate = {0};
    hold_workers(rig.lane, &gate, 1);
    begin_faults();
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        counter lines = 0;
        survived(lw_command(rig.runtime, commands[i], LW_PERMISSION_USE, count_line, (void *)&lines,
                            NULL));
        assert_true(count_of(&lines) > 0);
    }
    gate_open(&gate);
    assert_ok(lw_close(rig.runtime));
}

TEST(tasks_and_top_answer_or_say_that_they_ran_short)
{
    sweep(look_at_tasks);
}
