#include "support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TESTS = 256, HANG_SECONDS = 200 };

struct test {
    const char *name;
    void (*body)(void);
    bool on_every_pair;
};

static struct test tests[MOST_TESTS];
static size_t test_count;

/* As they were before cmocka set its own, which would carry on with the next test. */
static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
static struct sigaction fault_actions[COUNT_OF(faults)];

void add_test(const char *name, void (*body)(void), bool on_every_pair)
{
    assert_true(test_count < MOST_TESTS);
    tests[test_count++] = (struct test){name, body, on_every_pair};
}

static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(EXIT_FAILURE);
}

static void explain_failure(int signal_number)
{
    say(signal_number == SIGALRM ? "\nhung on " : "\nfailed on ");
    say(pair_name());
    say("; the log said, without repeats:\n");
    print_captured_log();
    _exit(EXIT_FAILURE);
}

static void run_here(const struct test *test)
{
    for (size_t pair = 0; pair < (test->on_every_pair ? pair_count() : 1); pair++) {
        if (test->on_every_pair && INSTRUMENTED && !long_run() && !pair_is_in_sample(pair))
            continue;
        if (test->on_every_pair)
            use_pair(pair);
        capture_log();
        test->body();
    }
}

/* cmocka's longjmp would leave other threads using the test's stack, and works on only one. */
static void make_failures_fatal(void)
{
    assert_int_equal(setenv("CMOCKA_TEST_ABORT", "1", 1), 0);
    struct sigaction action = {.sa_handler = explain_failure};
    assert_int_equal(sigaction(SIGABRT, &action, NULL), 0);
    assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
}

static void run_in_child(void **state)
{
    assert_int_equal(fflush(NULL), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        make_failures_fatal();
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            assert_int_equal(sigaction(faults[i], &fault_actions[i], NULL), 0);
        alarm(long_run() ? 0 : HANG_SECONDS);
        run_here(*state);
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status))
        fail_msg("%s", strsignal(WTERMSIG(status)));
    assert_int_equal(WEXITSTATUS(status), EXIT_SUCCESS);
}

static int run_matching(const char *part)
{
    size_t matches = 0;
    make_failures_fatal();
    for (size_t i = 0; i < test_count; i++) {
        if (strstr(tests[i].name, part)) {
            print_message("%s\n", tests[i].name);
            run_here(&tests[i]);
            matches++;
        }
    }
    if (matches == 0)
        print_error("no test has \"%s\" in its name\n", part);
    return matches ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return run_matching(argv[1]);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_int_equal(sigaction(faults[i], NULL, &fault_actions[i]), 0);
    static struct CMUnitTest units[MOST_TESTS];
    for (size_t i = 0; i < test_count; i++)
        units[i] = (struct CMUnitTest){tests[i].name, run_in_child, NULL, NULL, &tests[i]};
    return _cmocka_run_group_tests(argv[0], units, test_count, NULL, NULL) != 0;
}
