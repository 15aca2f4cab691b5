/* usage: torture [--seconds N] [--tasks N] [--seed N] [--play 0|1|2]
 * Runs round after round until it has both run for that long and run that many tasks. */
#include "torture.h"

#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { HANG_NAPS = 1200, MOST_ROLES = 10, OVERLOAD_SPELLS = 3, SUCCESSES_IN_A_SPELL = 25 };
enum { MOST_LATECOMERS = 1024 };

struct totals {
    uint64_t rounds, ran, chained, discarded, reloads, freezes, cancels, shed;
    uint64_t successes[SUCCESSES];
};

enum play { CHAINS, WORK_THAT_MAKES_WORK, OVERLOAD, PLAYS };

static const enum play programme[] = {CHAINS, WORK_THAT_MAKES_WORK, OVERLOAD, WORK_THAT_MAKES_WORK,
                                      CHAINS, WORK_THAT_MAKES_WORK};

static void *(*const casts[PLAYS][MOST_ROLES])(void *) = {
    {freeze_threads, reload_constantly, post_plainly, post_plainly, post_plainly, build_chains,
     build_chains, cancel_chains},
    {freeze_threads, reload_constantly, crowd_the_lanes, run_jobs, run_jobs, grow_trees, grow_trees,
     serve_connections, run_streams, come_and_go_as_tickables},
    {freeze_threads, reload_constantly, flood_with_requests, flood_with_requests, stand_in_line,
     stand_in_line, stand_in_line_for_a_strand, watch_for_room}};

static const char *const success_names[SUCCESSES] = {"jobs",
                                                     "groups",
                                                     "turns on strands",
                                                     "pipelines",
                                                     "tickables",
                                                     "requests",
                                                     "handlers",
                                                     "re-posts",
                                                     "members",
                                                     "items",
                                                     "blocked posts",
                                                     "posts to a strand",
                                                     "posts after a wait for room"};

struct round this_round;
static lw_scatter *pool;
static LW_ATOMIC(const char *) awaited;
static counter naps_this_round, finished;

/* Counts naps and not time, so that the process may be stopped and continued. */
static void *watch_for_a_hang(void *arg)
{
    (void)arg;
    while (!count_of(&finished)) {
        sleep_for(LW_MS(50));
        if (count_up(&naps_this_round) > HANG_NAPS)
            fail_msg("the round has hung, waiting for %s", lw_load(&awaited, LW_RELAXED));
    }
    return NULL;
}

static void tick(void)
{
    struct pollfd ready = {.fd = lw_main_fd(this_round.runtime), .events = POLLIN};
    assert_true(ready.fd >= 0);
    assert_ok(lw_tick(this_round.runtime));
    if (this_round.is_overloaded)
        top_up_requests();
    (void)poll(&ready, 1, 10);
}

static void tick_until_all_have_got_further(void)
{
    uint32_t before[SUCCESSES];
    for (int kind = REQUESTS; kind < SUCCESSES; kind++)
        before[kind] = count_of(&this_round.successes[kind]);
    for (int kind = REQUESTS; kind < SUCCESSES; kind++) {
        lw_store(&awaited, success_names[kind], LW_RELAXED);
        while (count_of(&this_round.successes[kind]) - before[kind] < SUCCESSES_IN_A_SPELL)
            tick();
    }
}

static void be_the_main_thread(uint64_t length)
{
    for (uint64_t end = lw_deadline(length); lw_now() < end;)
        tick();
    for (int spell = 0; this_round.is_overloaded && spell < OVERLOAD_SPELLS; spell++)
        tick_until_all_have_got_further();
    lw_store(&awaited, "its end", LW_RELAXED);
    count_up(&this_round.ending);
    lw_status status;
    while ((status = lw_shutdown(this_round.runtime)) == LW_TIMED_OUT)
        assert_true(this_round.drain != ENDLESS_DRAIN);
    assert_true(status == LW_OK || status == LW_CANCELLED);
    count_up(&this_round.ended);
}

/* Returns how many tasks the lane ran. */
static uint64_t audit_lane(lw_lane *lane)
{
    lw_lane_metrics metrics = metrics_of(lane);
    assert_int_equal(metrics.pending, 0);
    assert_int_equal(metrics.depth + metrics.waiting + metrics.blocked + metrics.busy, 0);
    return metrics.completed + metrics.failed;
}

static void audit_lanes(struct totals *totals)
{
    lw_lane *lanes[] = {this_round.plain, this_round.chained[0], this_round.chained[1],
                        this_round.aside, this_round.main};
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        totals->ran += audit_lane(lanes[i]);
        totals->shed += metrics_of(lanes[i]).shed;
    }
}

/* For a play in which every task has a token. */
static void audit_tokens(const struct tally *tally)
{
    lw_lane_metrics plain = metrics_of(this_round.plain);
    assert_int_equal(audit_lane(this_round.plain), tally->ran[PLAIN_POST]);
    assert_int_equal(plain.dropped + plain.cancelled, tally->discarded[PLAIN_POST]);
    assert_int_equal(plain.rejected, tally->refused_posts);
    if (this_round.drain <= AUTO_DRAIN)
        assert_int_equal(plain.cancelled, 0);

    /* Each callback that was added has fired, and only a lane past its limit refused one. */
    assert_int_equal(tally->discarded[CALLBACK], tally->refused_callbacks);
    if (tally->refused_callbacks)
        assert_in_range(tally->late_links, MOST_LATECOMERS + tally->refused_callbacks, UINT64_MAX);

    /* A callback that comes after its lane has closed runs in place, and no lane counts it. */
    uint64_t ran = audit_lane(this_round.chained[0]) + audit_lane(this_round.chained[1]) +
                   audit_lane(this_round.main);
    assert_in_range(ran, tally->ran[LANED_WORK], tally->ran[LANED_WORK] + tally->ran[CALLBACK]);
}

static void *act(void *arg)
{
    struct actor *actor = arg;
    lw_context *context = lw_context_new("actor", actor->random, &actor->context, probe_free);
    lw_context_swap(roll(actor, 3) ? NULL : context);
    actor->role(actor);
    lw_context_swap(NULL);
    lw_context_unref(context);
    return NULL;
}

static void run_round(enum play play, uint64_t *random, uint64_t longest, struct totals *totals)
{
    this_round = (struct round){.pool = pool,
                                .drain = (enum drain)random_below(random, DRAINS),
                                .is_overloaded = play == OVERLOAD};
    this_round.runtime =
        open_runtime(play == OVERLOAD ? overload_config(random) : random_config(random, true));
    this_round.plain = lw_lane_get(this_round.runtime, "plain");
    this_round.chained[0] = lw_lane_get(this_round.runtime, "first");
    this_round.chained[1] = lw_lane_get(this_round.runtime, "second");
    this_round.aside = lw_lane_get(this_round.runtime, "aside");
    this_round.main = lw_lane_get(this_round.runtime, "main");

    if (play == OVERLOAD)
        start_endless_jobs();
    size_t roles = 0;
    while (roles < MOST_ROLES && casts[play][roles])
        roles++;
    struct actor actors[MOST_ROLES];
    for (size_t i = 0; i < roles; i++) {
        actors[i] = (struct actor){.random = random_below(random, UINT32_MAX) + UINT64_C(1),
                                   .purse = calloc(1, sizeof(struct purse))};
        assert_non_null(actors[i].purse);
        actors[i].role = casts[play][i];
        actors[i].thread = start_thread(act, &actors[i]);
    }
    be_the_main_thread(longest >> random_below(random, 9));
    for (size_t i = 0; i < roles; i++)
        join_thread(actors[i].thread);
    for (size_t i = 0; i < MAILBOXES; i++)
        lw_unref(lw_load(&this_round.to_cancel[i], LW_RELAXED));

    struct tally tally = {0};
    for (size_t i = 0; i < roles; i++) {
        purse_audit(actors[i].purse, &tally);
        free(actors[i].purse);
    }
    audit_lanes(totals);
    if (play == CHAINS)
        audit_tokens(&tally);
    audit_overload();
    assert_true(lw_close(this_round.runtime) != LW_TIMED_OUT);
    for (size_t i = 0; i < roles; i++)
        assert_int_equal(count_of(&actors[i].context.frees), 1);

    totals->rounds++;
    totals->chained += tally.ran[LANED_WORK] + tally.ran[CALLBACK];
    totals->discarded += tally.discarded[PLAIN_POST] + tally.discarded[LANED_WORK];
    totals->reloads += this_round.reloads;
    totals->freezes += this_round.freezes;
    totals->cancels += this_round.cancels;
    for (int kind = 0; kind < SUCCESSES; kind++)
        totals->successes[kind] += count_of(&this_round.successes[kind]);
}

static void print_totals(const struct totals *totals, uint64_t elapsed)
{
    printf("%" PRIu64 " s, %" PRIu64 " runtimes: %" PRIu64 " tasks ran (%" PRIu64
           " in chains), %" PRIu64 " were discarded; %" PRIu64 " reloads, %" PRIu64
           " freezes, %" PRIu64 " cancels from a third thread\n",
           elapsed / LW_SECONDS(1), totals->rounds, totals->ran, totals->chained, totals->discarded,
           totals->reloads, totals->freezes, totals->cancels);
    printf("  %" PRIu64 " tasks were shed, and these succeeded", totals->shed);
    for (int kind = 0; kind < SUCCESSES; kind++)
        printf("%s %" PRIu64 " %s", kind ? "," : ":", totals->successes[kind], success_names[kind]);
    printf("\n");
    (void)fflush(stdout);
}

enum { SECONDS, TASKS, SEED, PLAY, OPTIONS };

static bool read_options(int argc, char **argv, uint64_t *values)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, SECONDS},
                                            {"tasks", required_argument, NULL, TASKS},
                                            {"seed", required_argument, NULL, SEED},
                                            {"play", required_argument, NULL, PLAY},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (option >= OPTIONS)
            return false;
        values[option] = strtoull(optarg, &end, 10);
        if (end == optarg || *end || *optarg == '-')
            return false;
    }
    return optind == argc && values[PLAY] <= PLAYS;
}

int main(int argc, char **argv)
{
    uint64_t wanted[OPTIONS] = {[SECONDS] = 6, [PLAY] = PLAYS, [SEED] = lw_now() % 1000000};
    if (long_run()) {
        wanted[SECONDS] = INSTRUMENTED ? 120 : 1200;
        wanted[TASKS] = INSTRUMENTED ? 0 : 1000000000;
    }
    if (!read_options(argc, argv, wanted)) {
        (void)fputs("usage: torture [--seconds N] [--tasks N] [--seed N] [--play 0|1|2]\n", stderr);
        return 2;
    }
    printf("seed %" PRIu64 "\n", wanted[SEED]);
    (void)fflush(stdout);
    assert_int_equal(setenv("CMOCKA_TEST_ABORT", "1", 1), 0);
    pool = lw_scatter_open(&(lw_scatter_options){.threads = 3, .pin = LW_PINNING_OFF, .spin_ns = 1},
                           NULL);
    assert_non_null(pool);
    prepare_freezing();
    become_freezable_unless_instrumented();
    pthread_t watcher = start_thread(watch_for_a_hang, NULL);

    struct totals totals = {0};
    uint64_t random = wanted[SEED] * 2 + 1;
    uint64_t start = lw_now();
    uint64_t elapsed = 0;
    while (elapsed / LW_SECONDS(1) < wanted[SECONDS] || totals.ran < wanted[TASKS] ||
           totals.rounds < COUNT_OF(programme)) {
        capture_log();
        lw_store(&naps_this_round, 0, LW_RELAXED);
        lw_store(&awaited, "a tick", LW_RELAXED);
        enum play play = wanted[PLAY] < PLAYS ? (enum play)wanted[PLAY]
                                              : programme[totals.rounds % COUNT_OF(programme)];
        run_round(play, &random, play == OVERLOAD ? LW_MS(100) : LW_MS(400), &totals);
        uint64_t minutes = elapsed / LW_SECONDS(60);
        elapsed = lw_now() - start;
        if (elapsed / LW_SECONDS(60) > minutes)
            print_totals(&totals, elapsed);
    }
    count_up(&finished);
    join_thread(watcher);
    lw_scatter_close(pool);
    print_totals(&totals, elapsed);
    return 0;
}
