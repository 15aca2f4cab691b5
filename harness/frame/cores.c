#include "frame/cores.h"

#include <laneway/atomics.h>
#include <laneway/clock.h>
#include <laneway/topology.h>

#include <math.h>
#include <pthread.h>
#include <sched.h>

static lw_topology *topology;
static unsigned confined;

unsigned cores_available(lw_error *error)
{
    if (!topology) {
        topology = lw_topology_load(error);
        confined = topology ? lw_topology_places(topology) : 0;
    }
    return topology ? lw_topology_places(topology) : 0;
}

bool cores_include(unsigned count, unsigned cpu)
{
    for (unsigned place = 0; place < count; place++)
        if (lw_topology_cpu(topology, place) == cpu)
            return true;
    return false;
}

bool cores_confine(unsigned count, lw_error *error)
{
    confined = count;
    return lw_topology_confine(topology, count, error) == LW_OK;
}

bool cores_pin(unsigned place)
{
    return lw_topology_pin(topology, place % confined) == LW_OK;
}

/* The ball is odd on the way out and even on the way back. It carries no data: all is relaxed. */
#define GAME_OVER UINT64_MAX
enum { RALLIES = 8, RALLY_LENGTH = 64 };

static void *return_the_ball(void *shared)
{
    LW_ATOMIC(uint64_t) *ball = shared;
    if (!cores_pin(1))
        return NULL;
    for (uint64_t seen; (seen = lw_load(ball, LW_RELAXED)) != GAME_OVER;)
        if (seen % 2)
            lw_cas(ball, &seen, seen + 1, LW_RELAXED, LW_RELAXED);
    return NULL;
}

static double rally_ns(LW_ATOMIC(uint64_t) *ball, uint64_t deadline)
{
    uint64_t start = lw_now();
    for (int stroke = 0; stroke < RALLY_LENGTH; stroke++) {
        lw_fetch_add(ball, 1, LW_RELAXED);
        for (unsigned looks = 1; lw_load(ball, LW_RELAXED) % 2; looks++)
            if (looks % 16384 == 0 && (sched_yield() != 0 || lw_now() > deadline))
                return NAN;
    }
    return (double)(lw_now() - start) / RALLY_LENGTH;
}

/* The quickest rally is the one that nothing interrupted. */
double cores_round_trip_ns(void)
{
    static alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) ball;
    lw_store(&ball, 0, LW_RELAXED);
    pthread_t partner;
    if (confined < 2 || pthread_create(&partner, NULL, return_the_ball, &ball) != 0)
        return NAN;
    double best = NAN;
    uint64_t deadline = lw_deadline(LW_MS(20));
    bool playing = cores_pin(0);
    for (int rally = 0; playing && rally < RALLIES; rally++) {
        double ns = rally_ns(&ball, deadline);
        playing = !isnan(ns);
        best = fmin(best, ns);
    }
    lw_store(&ball, GAME_OVER, LW_RELAXED);
    (void)pthread_join(partner, NULL);
    return cores_confine(confined, NULL) ? best : NAN;
}
