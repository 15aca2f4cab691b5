/* harness model, as a user runs it. */
#include "tests/shell.h"

#include "frame/report.h"

#define MODEL "\"$H\" model --executions 1000 "
#define SINGLE MODEL "\"$P/single.c\" "
#define SEEDED "\"" SOURCE_ROOT "/harness/check/tests/seeded\""

/* The output names the line of a test queue that holds text. */
static void assert_named_line(const char *file, const char *text, const char *rest)
{
    shell(0, "n=$(grep -nF '%s' \"$P/%s\" | cut -d: -f1); grep -F \"%s:$n%s\" said || ! cat said",
          text, file, file, rest);
}

static void each_spelling_passes_when_sound_and_fails_with_a_relaxed_publish(void **state)
{
    static const char *const spellings[] = {"STANDARD", "BUILTINS", "OWN_HEADER"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        shell(0, SINGLE "--define %s", spellings[i]);
        assert_said("ok: queue \"single\" (lock-free, fifo, spsc) has no fault in 1000 executions");
        shell(1, SINGLE "--define %s --define PUBLISH=RELAXED >said", spellings[i]);
        assert_named_line("single.c", "] = *entry;", ", in push");
        assert_named_line("single.c", "*entry = queue", ", in pop");
        assert_named_line("single.c", "STORE_AS(&queue->tail", "");
    }
}

static void cxx_is_traced_to_the_users_lines_and_held_to_its_declared_order(void **state)
{
    (void)state;
    shell(0, MODEL "\"$P/shards.cpp\"");
    shell(1, MODEL "\"$P/shards.cpp\" --define UNLOCK=std::memory_order_relaxed >said");
    assert_named_line("shards.cpp", "locked.store", "");
    shell(1, MODEL "\"$P/shards.cpp\" --define ORDER=LW_ORDER_FIFO");
}

static void the_printed_command_replays_the_same_execution(void **state)
{
    (void)state;
    shell(0,
          "cp \"$P/single.c\" \"it's mine.c\"; " MODEL "it*.c --define PUBLISH=RELAXED >first; "
          "harness() { \"$H\" \"$@\"; }; eval \"$(sed -n 's/^To replay it: //p' first)\" >second; "
          "[ $? = 1 ] && grep -q 'stores  *relaxed' first && diff first second");
}

static void a_queue_fails_outside_the_roles_that_it_is_made_for(void **state)
{
    (void)state;
    shell(1, SINGLE "--define ROLES=LW_ROLES_MPSC");
    shell(1, SINGLE "--define ROLES=LW_ROLES_SPMC");
}

static void double_words_mix_with_their_halves_and_a_weak_swap_can_fail(void **state)
{
    (void)state;
    shell(0, MODEL "\"$P/pairs.c\"");
    shell(1, MODEL "\"$P/pairs.c\" --define WEAK=true");
    assert_said("fails WEAKLY");
}

static void each_kind_of_fault_is_named(void **state)
{
    static const char *const faults[][2] = {{"stale_hint", "lost entry"},
                                            {"aba", "repeated entry"},
                                            {"batch_out_of_order", "reordered entry"},
                                            {"hidden_means_empty", "false empty"},
                                            {"stolen_bits", "garbled entry"},
                                            {"one_short", "lost room"},
                                            {"unfenced_hazard", "loads STALE"},
                                            {"no_helping", "not lock-free"},
                                            {"ring_called_lock_free", "is stopped at"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        shell(1, "\"$H\" model --executions 20000 " SEEDED "/faulty/%s.c", faults[i][0]);
        assert_said(faults[i][1]);
    }
    shell(1, SINGLE "--define 'IN_PUSH=if (tail == 2) free(queue)'");
    assert_said("use after free");
    shell(1, SINGLE "--define 'IN_PUSH=if (tail == 2) *(volatile int *)8 = 0' >said");
    assert_named_line("single.c", "    IN_PUSH;", ", in push");
    shell(1, SINGLE "--flag=-includeassert.h --define 'IN_PUSH=assert(tail != 2)'");
    assert_said("expected tail != 2");
}

static void sound_queues_raise_no_alarm(void **state)
{
    (void)state;
    shell(0, "for file in " SEEDED "/sound/*.c \"" SOURCE_ROOT
             "\"/docs/template/*queue.c; do " MODEL "\"$file\" || exit; done");
}

static void weakening_tells_the_needed_orderings_from_the_others(void **state)
{
    (void)state;
    shell(0, SINGLE "--weaken >said");
    assert_named_line("single.c", "tail, SEQ_CST", ": seq_cst load could be relaxed");
    assert_named_line("single.c", "head, ACQUIRE", ": acquire load is needed");
    assert_named_line("single.c", "tail, ACQUIRE", ": acquire load is needed");
    assert_named_line("single.c", "1, RELEASE", ": release store is needed");
    shell(0, "grep -q 'only the lack of one' said");
    shell(0, SINGLE "--weaken --define PUBLISH=SEQ_CST >said");
    assert_named_line("single.c", "STORE_AS(&queue->tail", ": seq_cst store could be release");
    shell(0, SINGLE "--weaken --line $(grep -n '1, RELEASE' \"$P/single.c\" | cut -d: -f1)");
    assert_said("data race: nothing orders");
    shell(1, SINGLE "--weaken --define PUBLISH=RELAXED");
}

static void what_cannot_be_modelled_is_refused_with_the_cause(void **state)
{
    static const char *const refusals[][2] = {
        {SINGLE "--define 'IN_PUSH=__asm__ volatile(\"mfence\")'", "inline assembly (mfence)"},
        {SINGLE "--define 'IN_PUSH=__asm__ volatile(\"pause; lock; incl (%rsp)\")'", "single.c:"},
        {SINGLE "--define 'IN_PUSH=__builtin_ia32_sfence()'", "this instruction (sfence)"},
        {SINGLE "--define 'IN_PUSH=}'", "single.c does not compile"},
        {SINGLE "--define 'IN_PUSH=void elsewhere(void); elsewhere()'", "uses elsewhere"},
        {SINGLE "--flag=-includesemaphore.h --define 'IN_PUSH=sem_wait(self)'", "for sem_wait"},
        {SINGLE "--define 'IN_PUSH=free(calloc(1, 1ul << 40))'", "MiB"},
        {SINGLE "--define ROLES=9", "\"single\""},
        {SINGLE "--seed 1", "leave out --executions"},
        {SINGLE "--line 1", "needs --weaken"},
        {SINGLE "--weaken --line 1", "on line 1"},
        {"CC=no-such-cc " SINGLE, "cannot run the C compiler \"no-such-cc\""},
        {"PATH=/nowhere CXX= " MODEL "\"$P/shards.cpp\"", "cannot run the C++ compiler"},
        {"TMPDIR=/nowhere " SINGLE, "set TMPDIR"},
        {MODEL "missing.c", "cannot read missing.c"},
        {"touch queue.so; " MODEL "queue.so", "not a .c or .cpp file"},
        {"touch empty.c; " MODEL "empty.c", "LW_EXPORT_QUEUE"},
        {MODEL "\"" SOURCE_ROOT "/docs/template/my_pool.c\"", "takes pools"}};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        shell(2, "%s", refusals[i][0]);
        assert_said(refusals[i][1]);
    }
}

static void hints_in_assembly_are_taken_and_no_file_is_left(void **state)
{
    (void)state;
    shell(0,
          "mkdir temporary && TMPDIR=$PWD/temporary " SINGLE
          "--define 'IN_PUSH=__asm__ volatile(\"rep; nop\"); lw_pause(); "
          "__asm__ volatile(\"\" ::: \"memory\"); lw_prefetch_to_write(self)' && rmdir temporary");
}

static void a_harness_without_the_model_says_so(void **state)
{
    (void)state;
    shell(2, "%s model \"$P/single.c\"", HAS_MODEL ? "cp \"$H\" alone && ./alone" : "\"$H\"");
    assert_said("built without the model");
}

int main(void)
{
    const struct CMUnitTest without[] = {cmocka_unit_test(a_harness_without_the_model_says_so)};
    const struct CMUnitTest with_the_model[] = {
        cmocka_unit_test(a_harness_without_the_model_says_so),
        cmocka_unit_test(each_spelling_passes_when_sound_and_fails_with_a_relaxed_publish),
        cmocka_unit_test(cxx_is_traced_to_the_users_lines_and_held_to_its_declared_order),
        cmocka_unit_test(the_printed_command_replays_the_same_execution),
        cmocka_unit_test(a_queue_fails_outside_the_roles_that_it_is_made_for),
        cmocka_unit_test(double_words_mix_with_their_halves_and_a_weak_swap_can_fail),
        cmocka_unit_test(each_kind_of_fault_is_named),
        cmocka_unit_test(sound_queues_raise_no_alarm),
        cmocka_unit_test(weakening_tells_the_needed_orderings_from_the_others),
        cmocka_unit_test(what_cannot_be_modelled_is_refused_with_the_cause),
        cmocka_unit_test(hints_in_assembly_are_taken_and_no_file_is_left)};
    return HAS_MODEL ? cmocka_run_group_tests(with_the_model, enter_scratch, leave_scratch)
                     : cmocka_run_group_tests(without, enter_scratch, leave_scratch);
}
