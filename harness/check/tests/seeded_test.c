/* harness check on a part of the seeded set, and on a queue that declares less than a FIFO. */
#include "tests/shell.h"

#include <string.h>

#define CHECK "\"$H\" check --plugin \"$P/%s.so\" "
#define QUICK " --duration 1ms --freezes 0"

/* Goes deeper until the check says text, since a loaded machine does less in the same time. */
static void expect_fault(const char *settings, const char *plugin, const char *queue,
                         unsigned first_ms, const char *text)
{
    shell(0,
          "for depth in 1 3 10 30 100; do"
          "  %s " CHECK "%s --duration $((%u * depth))ms --freezes 0 >said 2>&1;"
          "  [ $? = 1 ] && grep -qF '%s' said && break;"
          "done; cat said; grep -q FAIL said",
          settings, plugin, queue, first_ms, text);
    assert_said(text);
}

static void expect_seeded(const char *plugin, unsigned first_ms, const char *text)
{
    expect_fault("", plugin, "seeded", first_ms, text);
}

static void the_sound_queues_pass(void **state)
{
    static const char *const plugins[] = {"array", "cells", "nodes", "segments", "short_segments"};
    (void)state;
    for (size_t i = 0; i < sizeof plugins / sizeof *plugins; i++)
        shell(0, CHECK "seeded --duration 20ms --freezes 5 && ! ls *.txt", plugins[i]);
}

static void faults_that_take_depth_are_reached(void **state)
{
    (void)state;
    if (*SANITIZERS)
        skip();
    expect_seeded("rare_loss", 330, "entries were lost");
    expect_seeded("counters_of_16_bits", 70, "came out twice");
}

static void faults_that_take_one_way_of_use_are_reached(void **state)
{
    (void)state;
    expect_seeded("zero_means_empty", 1, "the entry 0 0 0 did not come out");
    expect_seeded("batch_out_of_order", 10, "went in later, and came out first");
    if (strstr(SANITIZERS, "thread")) /* which delivers a signal only at certain points */
        return;
    expect_seeded("no_recheck", 200, "entries were lost");
    expect_seeded("stale_hint", 100, "an entry was inside");
}

static void a_fault_is_shown_by_a_short_history_which_is_saved(void **state)
{
    (void)state;
    expect_fault("mkdir -p kept;", "batch_out_of_order", "seeded --save kept", 10,
                 "saved as kept/seeded.history.txt");
    shell(0, "[ $(grep -c ' push #' said) = 2 ] && [ $(grep -c ' pop: #' said) = 2 ] &&"
             "[ $(grep -c '<--' kept/seeded.history.txt) = 4 ] && grep 'end  thread [0-9]' said");
    shell(2, CHECK "seeded --save nowhere", "array");
    assert_said("--save nowhere: No such file");
    shell(1, "mkdir -p full/seeded.history.txt;" CHECK "seeded --save full" QUICK, "stolen_bits");
    assert_said("cannot save full/seeded.history.txt");
    assert_said("The first garbled entry was");
}

static void a_stall_comes_with_the_frozen_threads_stack(void **state)
{
    (void)state;
    shell(1, CHECK "seeded --duration 1ms --freezes 5000", "ring_called_lock_free");
    assert_said("declared lock-free, but a frozen thread stopped the others from here");
    assert_said(HAS_LINES ? "(cells.c:" : "ring_called_lock_free.so+");
}

static void a_crash_comes_with_a_stack(void **state)
{
    (void)state;
    if (*SANITIZERS) /* which report it themselves */
        skip();
    shell(1, "ulimit -c 0; DEFECT=aborts " CHECK "declared" QUICK, "declared_queue");
    assert_said("capacity: crashed: Aborted");
    assert_said(HAS_LINES ? "in push (declared_queue.c:" : "declared_queue.so+");
}

static void a_queue_that_blocks_only_in_malloc_is_seen_to(void **state)
{
    (void)state;
    if (*SANITIZERS) /* which bring allocators of their own */
        skip();
    shell(1, CHECK "seeded --duration 1ms", "malloc_called_lock_free");
    assert_said("blocking in malloc");
    assert_said("only while it held the allocator's lock");
    assert_said(HAS_LINES ? "(segments.c:" : "malloc_called_lock_free.so+");
}

static void a_sanitizer_sees_into_a_plugin_that_was_built_with_it(void **state)
{
    (void)state;
    if (strstr(SANITIZERS, "thread"))
        expect_seeded("relaxed_publish", 10, "ThreadSanitizer: data race");
    else if (strstr(SANITIZERS, "address"))
        expect_seeded("freed_on_detach", 50, "AddressSanitizer: heap-use-after-free");
    else
        skip();
}

/* The name of a sanitizer's entry point stands in for a build with it, which needs its runtime. */
static void a_plugin_with_another_sanitizer_is_refused(void **state)
{
    (void)state;
    shell(2,
          "printf '\\0%s\\0' | cat \"$P/array.so\" - >other.so; \"$H\" check --plugin other.so "
          "seeded" QUICK,
          strstr(SANITIZERS, "thread") ? "__asan_init" : "__tsan_init");
    assert_said("and this harness was not");
}

static void a_queue_is_used_only_as_it_declares(void **state)
{
    static const char *const roles[] = {"lock-free  ", "spmc", "mpsc", "spsc"};
    (void)state;
    for (int i = 0; i < 4; i++) {
        shell(0, "ROLES=%d " CHECK "declared --duration 30ms --freezes 5", i, "declared_queue");
        assert_said(roles[i]);
        assert_said(
            "no stall in "); /* how many freezes fit in its time limit depends on the load */
    }
}

static void a_queue_is_held_only_to_the_order_that_it_declares(void **state)
{
    (void)state;
    expect_fault("DEFECT=reverses ORDER=0", "declared_queue", "declared", 10, "came out first");
    expect_fault("DEFECT=reverses ORDER=1", "declared_queue", "declared", 10, "came out first");
    shell(0, "DEFECT=reverses ORDER=2 " CHECK "declared --duration 30ms --freezes 0",
          "declared_queue");
}

static void each_form_of_a_queue_is_checked(void **state)
{
    (void)state;
    expect_fault("DEFECT=pointers", "declared_queue", "declared", 1, "its pointer functions");
    expect_fault("DEFECT=least", "declared_queue", "declared", 1, "each parameter at its least");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sound_queues_pass),
        cmocka_unit_test(faults_that_take_depth_are_reached),
        cmocka_unit_test(faults_that_take_one_way_of_use_are_reached),
        cmocka_unit_test(a_fault_is_shown_by_a_short_history_which_is_saved),
        cmocka_unit_test(a_stall_comes_with_the_frozen_threads_stack),
        cmocka_unit_test(a_crash_comes_with_a_stack),
        cmocka_unit_test(a_queue_that_blocks_only_in_malloc_is_seen_to),
        cmocka_unit_test(a_sanitizer_sees_into_a_plugin_that_was_built_with_it),
        cmocka_unit_test(a_plugin_with_another_sanitizer_is_refused),
        cmocka_unit_test(a_queue_is_used_only_as_it_declares),
        cmocka_unit_test(a_queue_is_held_only_to_the_order_that_it_declares),
        cmocka_unit_test(each_form_of_a_queue_is_checked)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
