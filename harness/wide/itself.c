/* The harness itself, run as a user runs it. */
#include "wide.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_harness(const char *const *words, int input)
{
    pid_t child;
    posix_spawn_file_actions_t actions;
    EXPECT(posix_spawn_file_actions_init(&actions) == 0 &&
           posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
           posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) ==
               0);
    EXPECT(posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char *const *)words, environ) ==
           0);
    return child;
}

static void await_success(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void run_tasks(size_t n)
{
    char tasks[32];
    (void)snprintf(tasks, sizeof tasks, "--tasks=%zu", n);
    wide_start();
    await_success(start_harness(
        (const char *[]){"harness", "--lane=io", "--reps=1", "--retries=0", tasks, NULL},
        STDIN_FILENO));
    wide_stop();
}

/* Ten repetitions of each case, and four queues for each capacity. */
static void compare_rows(size_t n)
{
    int ends[2];
    EXPECT(pipe2(ends, O_CLOEXEC) == 0);
    wide_start();
    pid_t child = start_harness((const char *[]){"harness", "compare", "-", NULL}, ends[0]);
    FILE *csv = fdopen(ends[1], "w");
    EXPECT(csv && close(ends[0]) == 0);
    (void)fputs("format,kind,lane,queue,pool,policy,cores,threads,producers,capacity,work,rate,"
                "rep,status,loss,tasks_per_s,wait_p50_ns,wait_p99_ns,core_to_core_ns,job,"
                "arrivals,mix,batch,tasks,duration_ns,tick_ns,machine\n",
                csv);
    for (size_t i = 0, cases = n / 10; i < n; i++) {
        size_t which = i % cases * 7919 % cases, noise = i * 2654435761U >> 7;
        (void)fprintf(csv,
                      "1,lane,io,queue%zu,adaptive,BLOCK,2,4,1,%zu,empty,0,%zu,ok,0,%zu,%zu,%zu,"
                      "120.25,post,fixed,normal,1,100000,,,x86_64\n",
                      which % 4, which / 4 + 1, i / cases + 1, 9000000 + noise % 1000003,
                      400 + noise % 97, 9000 + noise % 997);
    }
    EXPECT(fclose(csv) == 0);
    await_success(child);
    wide_stop();
}

const struct wide_case wide_harness_cases[] = {
    {"harness-lane", "task", 1000000, run_tasks, 0, 0},
    {"harness-compare", "row", 10000, compare_rows, 0, 0},
    {0},
};
