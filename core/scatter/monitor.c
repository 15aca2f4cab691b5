#include "scatter/monitor.h"
#include "scatter/pool.h"
#include "scatter/steal.h"

/* Waking the monitor costs a caller a system call, so it stays up across the gap between frames:
 * 64 ms, or two at 30 a second. */
enum { MONITOR_IDLE_LOOKS = 32 };

static bool take_rest(const lw_scatter *pool, struct lw_level *level, uint64_t call)
{
    if (lw_load(&level->request, LW_RELAXED) != LW_REST_UNWANTED)
        return false;
    /* Seq_cst, both: pair with take_rest_back(). The load also acquires from run_front(). */
    lw_store(&level->request, LW_REST_WANTED, LW_SEQ_CST);
    if ((!pool->has_heavy_fence || lw_heavy_fence()) && lw_load(&level->kept, LW_SEQ_CST) == call)
        return true;
    lw_store(&level->request, LW_REST_UNWANTED, LW_RELAXED);
    return false;
}

static void share_rest(struct lw_slot *slot, struct lw_level *level, uint64_t call)
{
    if (!take_rest(slot->pool, level, call))
        return;
    struct lw_job job = *level->rest;
    unsigned members = slot->pool->members;
    lw_pace_divide(&job, members, members, INFINITY);
    job.head = 0; /* the caller is busy */
    lw_offer_loop(slot, level, &job);
    /* Release: pairs with await_monitor(). */
    lw_store(&level->request, LW_REST_OFFERED, LW_RELEASE);
}

static void look_at_loops(struct lw_slot *slot)
{
    /* Acquire: pairs with begin_loop(), for a level that is new. */
    struct lw_level *innermost = lw_load(&slot->level, LW_ACQUIRE);
    for (struct lw_level *level = innermost; level; level = level->outer) {
        uint64_t call = lw_load(&level->kept, LW_RELAXED);
        if (call >= LW_KEPT_FIRST_CALL && call == level->kept_before)
            share_rest(slot, level, call);
        level->kept_before = call;
    }
}

/* Every loop is inside some guest's call. A guest takes its slot and later reads the state; we set
 * the state and then read the slots. */
static void sleep_unless_called(lw_scatter *pool)
{
    uint32_t awake = LW_MONITOR_AWAKE;
    /* Pairs with lw_monitor_alert. Unmodelled: as there. */
    if (lw_cas(&pool->monitor.state, &awake, LW_MONITOR_ASLEEP, LW_SEQ_CST, LW_RELAXED) &&
        lw_pool_has_guest(pool))
        lw_monitor_wake(&pool->monitor);
}

static void *monitor_loops(void *arg)
{
    lw_scatter *pool = arg;
    struct lw_monitor *monitor = &pool->monitor;
    uint64_t calls_before = 0;
    unsigned idle_looks = 0;
    for (uint32_t state; (state = lw_load(&monitor->state, LW_RELAXED)) != LW_MONITOR_ENDING;) {
        if (state == LW_MONITOR_ASLEEP) {
            (void)lw_park(&monitor->state, state, LW_FOREVER);
            continue;
        }
        uint64_t calls = 0;
        for (unsigned i = 0, count = lw_pool_slot_count(pool); i < count; i++) {
            look_at_loops(pool->slots[i]);
            calls += lw_load(&pool->slots[i]->kept_calls, LW_RELAXED);
        }
        lw_fetch_add(&monitor->looks, 1, LW_RELAXED);

        idle_looks = calls == calls_before ? idle_looks + 1 : 0;
        calls_before = calls;
        if (idle_looks == MONITOR_IDLE_LOOKS) {
            idle_looks = 0;
            sleep_unless_called(pool);
        } else {
            (void)lw_park(&monitor->state, state, lw_deadline(LW_MONITOR_NAP_NS));
        }
    }
    return NULL;
}

void lw_monitor_wake(struct lw_monitor *monitor)
{
    uint32_t asleep = LW_MONITOR_ASLEEP;
    if (lw_cas(&monitor->state, &asleep, LW_MONITOR_AWAKE, LW_RELAXED, LW_RELAXED))
        (void)lw_unpark(&monitor->state, 1);
}

lw_status lw_monitor_start(lw_scatter *pool, const struct lw_opener *opener, lw_error *error)
{
    struct lw_thread_plan plan = {.name = "lw-loop-monitor", .opener = opener};
    lw_status status = lw_thread_spawn(&pool->monitor.thread, &plan, monitor_loops, pool, error);
    pool->monitor.has_started = status == LW_OK;
    return status;
}

void lw_monitor_end(struct lw_monitor *monitor)
{
    if (!monitor->has_started)
        return;
    (void)lw_exchange(&monitor->state, LW_MONITOR_ENDING, LW_RELAXED);
    (void)lw_unpark(&monitor->state, 1);
    (void)pthread_join(monitor->thread, NULL);
}
