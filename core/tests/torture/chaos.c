#include "torture.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FREEZE_SIGNAL = SIGUSR1 };

/* Thread ids. A signal to one that has ended goes nowhere. */
static LW_ATOMIC(pid_t) freezable[64];

static void freeze(int signal_number)
{
    (void)signal_number;
    int saved_errno = errno;
    sleep_for(lw_now() % 16 ? LW_US(20) : LW_MS(2));
    errno = saved_errno;
}

void prepare_freezing(void)
{
    struct sigaction action = {.sa_handler = freeze, .sa_flags = SA_RESTART};
    assert_int_equal(sigaction(FREEZE_SIGNAL, &action, NULL), 0);
}

static bool has_ended(pid_t thread)
{
    return thread == 0 || tgkill(getpid(), thread, 0) != 0;
}

void become_freezable(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, FREEZE_SIGNAL);
    assert_int_equal(pthread_sigmask(SIG_UNBLOCK, &signals, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(freezable); i++) {
        pid_t found = lw_load(&freezable[i], LW_RELAXED);
        if (found == gettid() ||
            (has_ended(found) && lw_cas(&freezable[i], &found, gettid(), LW_RELAXED, LW_RELAXED)))
            return;
    }
}

void become_freezable_unless_instrumented(void)
{
    if (!INSTRUMENTED)
        become_freezable();
}

void *freeze_threads(void *arg)
{
    struct actor *actor = arg;
    while (!count_of(&this_round.ended)) {
        pid_t thread =
            lw_load(&freezable[random_below(&actor->random, COUNT_OF(freezable))], LW_RELAXED);
        if (thread && tgkill(getpid(), thread, FREEZE_SIGNAL) == 0) {
            this_round.freezes++;
            sleep_for(random_below(&actor->random, 1000000));
        }
    }
    return NULL;
}

static void on_worker_start(const char *lane, unsigned index, void *arg)
{
    (void)lane;
    (void)index;
    (void)arg;
    become_freezable();
}

/* Workers that never park starve the rest of a small machine, so that pool comes up seldom. */
static const char *any_pool(uint64_t *random)
{
    for (;;) {
        const lw_pool_backend *pool = lw_pool_at(random_below(random, 16));
        if (pool && (strcmp(pool->name, "spin") != 0 || random_below(random, 16) == 0))
            return pool->name;
    }
}

static const char *any_queue(uint64_t *random)
{
    for (;;) {
        const lw_queue_backend *queue = lw_queue_at(random_below(random, 16));
        if (queue && lw_queue_suits_lane(queue, 1 << 20, false, NULL) == LW_OK)
            return queue->name;
    }
}

static void set_any(lw_config *config, const char *lane, uint64_t *random, uint32_t most_capacity)
{
    char threads[16];
    char capacity[16];
    (void)snprintf(threads, sizeof threads, "%u", 1 + random_below(random, 4));
    (void)snprintf(capacity, sizeof capacity, "%u",
                   1 + random_below(random, random_below(random, 8) ? most_capacity : 4));
    const char *policy = lw_policy_name((lw_policy)random_below(random, LW_BLOCK + 1));
    const char *patience = random_below(random, 2) ? "1" : "forever";
    const char *queue = any_queue(random);
    const char *const settings[][2] = {{"threads", threads},
                                       {"queue-capacity", capacity},
                                       {"backpressure", policy},
                                       {"block-ms", patience},
                                       {"queue", queue},
                                       {"pool", any_pool(random)},
                                       {"max-wait-ms", random_below(random, 4) ? "0" : "1"},
                                       {"pin", "false"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char key[64];
        (void)snprintf(key, sizeof key, "lanes.%s.%s", lane, settings[i][0]);
        set_config(config, key, settings[i][1]);
    }
}

lw_config *random_config(uint64_t *random, bool with_plain)
{
    static const char *const drains[DRAINS] = {"forever", "auto", "1", "0"};
    unsigned main_capacity = 1 + random_below(random, 64);
    lw_config *config = make_config("lanes: {aside: {threads: 1}}\n"
                                    "main: {queue-capacity: %u, queue: %s}\n"
                                    "shutdown: {drain-ms: %s}\n"
                                    "watchdog: {stall-seconds: 86400}",
                                    main_capacity, any_queue(random), drains[this_round.drain]);
    if (with_plain)
        set_any(config, "plain", random, 8192);
    set_any(config, "first", random, 64);
    set_any(config, "second", random, 64);
    lw_config_set_worker_hooks(config, on_worker_start, NULL, NULL);
    return config;
}

static void observe_sometimes(struct actor *actor)
{
    static FILE *sink;
    sink = sink ? sink : fopen("/dev/null", "w");
    uint32_t kind = roll(actor, 32);
    lw_status status =
        kind == 0  ? lw_command(this_round.runtime, "top", LW_PERMISSION_USE, NULL, NULL, NULL)
        : kind < 3 ? lw_trace_start(this_round.runtime, sink)
        : kind < 8 ? lw_trace_stop(this_round.runtime)
                   : LW_OK;
    assert_true(status != LW_NO_MEMORY && status != LW_CANCELLED && (kind || status == LW_OK));
}

void *reload_constantly(void *arg)
{
    struct actor *actor = arg;
    become_freezable_unless_instrumented();
    for (;;) {
        lw_config *config =
            this_round.is_overloaded
                ? overload_config(&actor->random)
                : random_config(&actor->random, random_below(&actor->random, 16) != 0);
        lw_status status = lw_reload(this_round.runtime, config, NULL);
        lw_config_free(config);
        if (status == LW_CLOSED && count_of(&this_round.ending))
            return NULL;
        assert_ok(status);
        this_round.reloads++;
        observe_sometimes(actor);
        metrics_of(this_round.plain);
        metrics_of(this_round.chained[random_below(&actor->random, 2)]);
        sleep_for(random_below(&actor->random, 10000000));
    }
}
