/* Each check can fail, and names the right fault; and the built-in backends pass them all. */
#include "tests/shell.h"

#include <stdbool.h>
#include <string.h>

#define QUICK " --duration 1ms --freezes 0"
#define IMPATIENT QUICK " --time-limit 300ms"
#define BARE " --reps 1 --retries 0 --warmup 0 --duration 100ms"

static void run(const char *defect, const char *arguments, int status)
{
    /* ThreadSanitizer would wait a second at the end of each process that has threads left. */
    shell(status, "TSAN_OPTIONS=atexit_sleep_ms=0:$TSAN_OPTIONS DEFECT=%s \"$H\" %s %s", defect,
          arguments, *defect ? "--plugin \"$P/broken_backends.so\"" : "");
}

static void expect_text(const char *text, bool present)
{
    if ((strstr(output(), text) != NULL) != present)
        fail_msg("\"%s\" should %sbe in:\n%s", text, present ? "" : "not ", output());
}

static void each_defect_of_a_queue_is_named(void **state)
{
    static const char *const defects[][2] = {
        {"loses", "entries were lost"},    {"repeats", "came out again"},
        {"garbles", "nobody had pushed"},  {"reorders", "ahead of one pushed before"},
        {"hides", "answered empty while"}, {"refuses", "refused with room inside"},
        {"dithers", "answered busy"},      {"small", "made for 1000 entries, it was full with 999"},
        {"crashes", "capacity: crashed"}};
    (void)state;
    for (size_t i = 0; i < sizeof defects / sizeof *defects; i++) {
        run(defects[i][0], "check broken --threads 2" QUICK, 1);
        expect_text(defects[i][1], true);
    }
    run("none", "check broken broken-pool" QUICK, 0);
}

static void a_queue_that_hangs_or_crashes_costs_only_its_own_line(void **state)
{
    (void)state;
    run("hangs", "check broken" IMPATIENT, 1);
    expect_text("capacity: hung", true);
    expect_text(HAS_LINES ? "in push (broken_backends.c:" : "broken_backends.so+", true);
    run("crashes", "check broken ring" QUICK, 1);
    expect_text("mixed: crashed", true);
    expect_text("pass", true);
}

static void a_false_claim_to_be_lock_free_is_caught(void **state)
{
    (void)state;
    run("none", "check broken --duration 1ms --freezes 5000", 1);
    expect_text("a frozen thread stopped the others", true);
    expect_text("histories:", false);
}

static void each_defect_of_a_pool_is_named(void **state)
{
    (void)state;
    run("oversleeps", "check broken-pool --duration 1200ms --time-limit 300ms", 1);
    expect_text("wakes for a post: hung", true);
    run("shirks", "check broken-pool" IMPATIENT, 1);
    expect_text("uses every worker: hung", true);
    run("lingers", "check broken-pool" IMPATIENT, 1);
    expect_text("stops: hung", true);
}

static void the_built_in_backends_pass(void **state)
{
    (void)state;
    run("", "check --duration 10ms --freezes 10 --threads 3", 0);
    expect_text("no stall in ", true);
}

static void an_unknown_backend_is_answered_with_the_known_ones(void **state)
{
    (void)state;
    run("", "check rung", 2);
    expect_text("mutex, ring", true);
    expect_text("adaptive, condvar", true);
}

static void measuring_a_broken_queue_names_the_fault_and_keeps_the_other_rows(void **state)
{
    (void)state;
    run("loses", "queue --queue broken,ring" BARE, 1);
    expect_text("lost entries", true);
    expect_text("ops/s", true);
    run("repeats", "queue --queue broken" BARE, 1);
    expect_text("repeated entries", true);
    run("garbles", "queue --queue broken" BARE, 1);
    expect_text("garbled entries", true);
    run("reorders", "queue --queue broken --shape stream --cores 1" BARE, 0);
    expect_text("reordered entries", true);
}

static void every_shape_accounts_for_every_entry(void **state)
{
    (void)state;
    run("",
        "queue --queue ring,scq --shape all --producers 1,3 --batch 1,7 --capacity 64 "
        "--reps 1 --retries 0 --warmup 0 --duration 20ms",
        0);
    expect_text("round-trip", true);
    expect_text("reordered entries", false);
    run("", "queue --shape push-pop --producers 3 --capacity 2", 2);
    expect_text("it needs 3", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_defect_of_a_queue_is_named),
        cmocka_unit_test(a_queue_that_hangs_or_crashes_costs_only_its_own_line),
        cmocka_unit_test(a_false_claim_to_be_lock_free_is_caught),
        cmocka_unit_test(each_defect_of_a_pool_is_named),
        cmocka_unit_test(the_built_in_backends_pass),
        cmocka_unit_test(an_unknown_backend_is_answered_with_the_known_ones),
        cmocka_unit_test(measuring_a_broken_queue_names_the_fault_and_keeps_the_other_rows),
        cmocka_unit_test(every_shape_accounts_for_every_entry)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
