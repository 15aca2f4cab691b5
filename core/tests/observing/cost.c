/* Prints what a context, hooks and a trace add to an empty task. It is no test. Tasks come in
 * bursts that fit a trace's buffer, since an event that is lost would cost less. */
#include <laneway/laneway.h>
#include <laneway/park.h>

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BURST = 4000, WARM_UP_BURSTS = 5, BURSTS = 41, PAUSES = 100, FLOOD = 4000000 };

enum way { MAIN_POST, WORKER_POST, WORKER_SUBMIT, STRAND_POST, AFTER_A_PAUSE, WAYS };
enum extra { NOTHING, CONTEXT, HOOKS, TRACE, CONTEXT_AND_TRACE, EXTRAS };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void do_nothing(void *arg)
{
    (void)arg;
}

static lw_result succeed(void *arg)
{
    return lw_ok(arg, NULL);
}

static void *before_task(const lw_task_info *task, void *arg)
{
    (void)task;
    return arg;
}

static void after_task(const lw_task_info *task, void *token, void *arg)
{
    (void)task, (void)token, (void)arg;
}

static uint64_t time_burst(lw_runtime *runtime, lw_lane *lane, enum way way)
{
    uint64_t began = lw_now();
    for (int i = 0; i < BURST; i++) {
        if (way == WORKER_SUBMIT)
            lw_unref(lw_submit(lane, LW_NORMAL, succeed, NULL, NULL));
        else
            require(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_OK);
    }
    lw_later *last = lw_submit(lane, LW_NORMAL, succeed, NULL, NULL);
    require((way == MAIN_POST ? lw_main_drain(runtime) : lw_await(last, LW_FOREVER, NULL)) ==
            LW_OK);
    lw_unref(last);
    return (lw_now() - began) / BURST;
}

static uint64_t time_one_after_a_pause(lw_runtime *runtime, lw_lane *lane)
{
    uint64_t spent = 0;
    for (int i = 0; i < PAUSES; i++) {
        lw_spin(LW_US(50));
        uint64_t began = lw_now();
        require(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_OK &&
                lw_main_drain(runtime) == LW_OK);
        spent += lw_now() - began;
    }
    return spent / PAUSES;
}

static void let_the_writer_catch_up(void)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = 8000000}, NULL);
}

static int compare_times(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static uint64_t median_ns(enum way way, enum extra extra, FILE *sink)
{
    lw_config *config = lw_config_parse("main: {queue-capacity: 16384, budget-micros: 1000000}\n"
                                        "lanes: {work: {threads: 1, queue-capacity: 16384}}",
                                        NULL);
    if (extra == HOOKS)
        lw_config_set_task_hooks(config, before_task, after_task, NULL);
    lw_runtime *runtime = lw_open(config, NULL);
    lw_config_free(config);
    lw_lane *lane =
        lw_lane_get(runtime, way == MAIN_POST || way == AFTER_A_PAUSE ? "main" : "work");
    lane = way == STRAND_POST ? lw_strand_new(lane, 1) : lane;
    require(extra < TRACE || lw_trace_start(runtime, sink) == LW_OK);
    if (extra == CONTEXT || extra == CONTEXT_AND_TRACE)
        lw_context_swap(lw_context_new("GET /cart", 1, NULL, NULL));
    /* Until a thread has gone once round its buffer, it also pays for the pages. */
    for (int i = 0; i < WARM_UP_BURSTS; i++) {
        (void)time_burst(runtime, lane, way == AFTER_A_PAUSE ? MAIN_POST : way);
        let_the_writer_catch_up();
    }
    uint64_t times[BURSTS];
    for (int i = 0; i < BURSTS; i++) {
        times[i] = way == AFTER_A_PAUSE ? time_one_after_a_pause(runtime, lane)
                                        : time_burst(runtime, lane, way);
        let_the_writer_catch_up();
    }
    lw_context_unref(lw_context_swap(NULL));
    lw_strand_close(lane);
    require(lw_close(runtime) == LW_OK);
    qsort(times, BURSTS, sizeof *times, compare_times);
    return times[BURSTS / 2];
}

static void read_events(const char *line, void *events)
{
    *(double *)events = strtod(line + strcspn(line, "0123456789"), NULL);
}

static void print_writing_rate(void)
{
    lw_runtime *runtime = lw_open(NULL, NULL);
    lw_lane *lane = lw_lane_get(runtime, "main");
    FILE *file = tmpfile();
    uint64_t began = lw_now();
    require(lw_trace_start(runtime, file) == LW_OK);
    for (int i = 1; i <= FLOOD; i++)
        require(lw_post(lane, LW_NORMAL, do_nothing, NULL, NULL) == LW_OK &&
                (i % 100 || lw_main_drain(runtime) == LW_OK));
    double events = 0;
    require(lw_command(runtime, "trace stop", LW_PERMISSION_ADMIN, read_events, &events, NULL) ==
            LW_OK);
    (void)printf("a flood is written at %.1f million events a second, of %.0f bytes\n",
                 events * 1e3 / (double)(lw_now() - began), (double)ftell(file) / events);
    require(fclose(file) == 0 && lw_main_drain(runtime) == LW_OK && lw_close(runtime) == LW_OK);
}

int main(void)
{
    static const char *const names[WAYS] = {"post to the main lane", "post to a worker",
                                            "submit to a worker", "post to a strand",
                                            "after a 50 us pause"};
    FILE *sink = fopen("/dev/null", "w");
    require(sink != NULL);
    (void)printf("%-22s %8s %8s %8s %8s %8s\n", "ns a task", "plain", "context", "hooks", "trace",
                 "both");
    for (enum way way = 0; way < WAYS; way++) {
        (void)printf("%-22s", names[way]);
        for (enum extra extra = 0; extra < EXTRAS; extra++)
            (void)printf(" %8u", (unsigned)median_ns(way, extra, sink));
        (void)putchar('\n');
    }
    print_writing_rate();
    return fclose(sink) != 0;
}
