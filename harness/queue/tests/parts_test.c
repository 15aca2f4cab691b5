/* Rank error against its definition, and placements on machines that we do not have. */
#include "tests/shell.h"

#include "queue/placement.h"
#include "queue/rank.h"

#include <stdlib.h>

enum { PRODUCERS = 3, EACH = 40, ITEMS = PRODUCERS * EACH };

static struct interval interval_after(uint64_t time, unsigned short random[3])
{
    uint64_t begin = time + (uint64_t)nrand48(random) % 200;
    return (struct interval){begin, begin + (uint64_t)nrand48(random) % 20};
}

static void check_random_history(unsigned short random[3])
{
    struct history histories[PRODUCERS];
    struct interval pushes[ITEMS];
    struct interval pops[ITEMS];
    for (size_t i = 0; i < PRODUCERS; i++)
        history_open(&histories[i], NULL, ITEMS);
    for (size_t i = 0; i < ITEMS; i++) {
        struct history *producer = &histories[i / EACH];
        pushes[i] = producer->pushes[producer->push_count++] = interval_after(0, random);
        pops[i] = (struct interval){UINT64_MAX, UINT64_MAX};
        if (nrand48(random) % 8) {
            struct history *consumer = &histories[nrand48(random) % PRODUCERS];
            pops[i] = interval_after(pushes[i].begin, random);
            consumer->pops[consumer->pop_count++] =
                (struct pop_event){i / EACH, i % EACH + 1, pops[i]};
        }
    }

    uint64_t sum = 0;
    uint64_t most = 0;
    uint64_t popped = 0;
    for (size_t i = 0; i < ITEMS; i++) {
        uint64_t left_behind = 0;
        for (size_t other = 0; other < ITEMS; other++)
            left_behind += pushes[other].end < pushes[i].begin && pops[other].begin > pops[i].end;
        sum += left_behind;
        most = left_behind > most ? left_behind : most;
        popped += pops[i].end != UINT64_MAX;
    }
    struct rank_error found = rank_error_of(histories, PRODUCERS);
    assert_true(most > 0);
    assert_int_equal(found.most, most);
    assert_int_equal((uint64_t)(found.mean * (double)popped + 0.25), sum);
    for (size_t i = 0; i < PRODUCERS; i++)
        history_close(&histories[i]);
}

static void rank_error_counts_the_entries_that_were_certainly_left_behind(void **state)
{
    (void)state;
    unsigned short random[3] = {1, 2, 3};
    for (int round = 0; round < 50; round++)
        check_random_history(random);
}

static void placements_fill_two_packages_in_their_own_orders(void **state)
{
    (void)state;
    static const struct {
        const char *placement;
        int cpus[8];
    } orders[] = {{"cores", {0, 2, 4, 6, 1, 3, 5, 7}},
                  {"compact", {0, 1, 2, 3, 4, 5, 6, 7}},
                  {"spread", {0, 4, 2, 6, 1, 5, 3, 7}}};
    hwloc_topology_t machine;
    assert_int_equal(hwloc_topology_init(&machine), 0);
    assert_int_equal(hwloc_topology_set_synthetic(machine, "pack:2 l3:1 core:2 pu:2"), 0);
    assert_int_equal(hwloc_topology_load(machine), 0);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        int cpus[8];
        placement_choose(machine, orders[i].placement, COUNT_OF(cpus), cpus);
        assert_memory_equal(cpus, orders[i].cpus, sizeof cpus);
    }
    hwloc_topology_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rank_error_counts_the_entries_that_were_certainly_left_behind),
        cmocka_unit_test(placements_fill_two_packages_in_their_own_orders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
