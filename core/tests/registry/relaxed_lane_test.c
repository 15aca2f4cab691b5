/* A lane on a queue that keeps order only for each producer. */
#include "support.h"

#include <stdlib.h>

enum { PRODUCERS = 3 };

static lw_config *config_on(const char *queue, lw_policy policy)
{
    lw_config *config = rig_config(2, 16, policy);
    set_config(config, "lanes.work.queue-order", "relaxed");
    set_config(config, "lanes.work.queue", queue);
    return config;
}

struct traffic {
    struct rig rig;
    lw_policy policy;
    struct probe *probes;
    size_t each;
};

static void post_or_reload(unsigned index, void *arg)
{
    struct traffic *traffic = arg;
    if (index == PRODUCERS) {
        for (int i = 0; i < 10; i++)
            reload_runtime(traffic->rig.runtime,
                           config_on(i % 2 ? "sharded" : "ring", traffic->policy));
        return;
    }
    for (size_t i = 0; i < traffic->each; i++) {
        struct probe *probe = &traffic->probes[index * traffic->each + i];
        if (lw_post(traffic->rig.lane, i % 2 ? LW_LOW : LW_HIGH, probe_run, probe, probe_free) !=
            LW_OK)
            probe_free(probe);
    }
}

/* How many ran. Each argument is freed once. */
static size_t run_traffic(lw_policy policy, size_t each)
{
    struct traffic traffic = {open_rig_with(config_on("sharded", policy)), policy,
                              new_probes(PRODUCERS * each), each};
    race(PRODUCERS + 1, post_or_reload, &traffic);
    wait_until_idle(traffic.rig.lane);
    uint64_t completed = metrics_of(traffic.rig.lane).completed;
    close_runtime(traffic.rig.runtime, LW_OK);
    size_t ran = 0;
    for (size_t i = 0; i < PRODUCERS * each; i++) {
        assert_in_range(count_of(&traffic.probes[i].runs), 0, 1);
        assert_int_equal(count_of(&traffic.probes[i].frees), 1);
        ran += count_of(&traffic.probes[i].runs);
    }
    assert_int_equal(ran, completed);
    free(traffic.probes);
    return ran;
}

TEST(every_accepted_task_runs_once_across_reloads)
{
    size_t each = scaled(5000, 500000);
    assert_int_equal(run_traffic(LW_BLOCK, each), PRODUCERS * each);
}

TEST(eviction_accounts_for_every_task)
{
    assert_true(run_traffic(LW_DROP_LOWEST, scaled(5000, 500000)) > 0);
}

TEST(it_is_refused_unless_the_configuration_asks)
{
    lw_config *config = config_on("sharded", LW_BLOCK);
    set_config(config, "lanes.work.queue-order", "fifo");
    lw_error error;
    assert_null(lw_open(config, &error));
    assert_int_equal(error.status, LW_INVALID);
    lw_config_free(config);
}
