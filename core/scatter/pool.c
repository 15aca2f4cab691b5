/* Opening and closing a pool, and the life of a worker. */
#include "scatter/pool.h"
#include "base/report.h"
#include "base/sanitizer.h"
#include "scatter/steal.h"
#include "topology/cpu_list.h"

#include <laneway/clock.h>
#include <laneway/memory.h>

#include <stdio.h>
#include <stdlib.h>

/* A loop of 19 us that comes after gaps of 20 to 80 us takes 11 or 12. With 10 us, it takes 19. */
#define SCATTER_SPIN_NS LW_US(100)

/* A kept loop's probe is about this part of one thread's share. A cheap loop that turns to 1 ms
 * takes 580 us, against 720 with 2, and 560 with 32. */
enum { PROBES_IN_A_SHARE = 8 };

/* Workers */

struct member_life {
    lw_scatter *pool;
    unsigned member;
    bool is_ready;
};

static void report_ready(struct member_life *life)
{
    life->is_ready = true;
    lw_sanitizer_release(&life->pool->workers_ready);
    /* Release: pairs with await_members(). */
    lw_fetch_add(&life->pool->workers_ready, 1, LW_RELEASE);
    (void)lw_unpark(&life->pool->workers_ready, 1);
}

/* Also runs if users' code calls pthread_exit. The pool then goes on with one worker fewer. */
static void end_member(struct member_life *life)
{
    lw_scatter *pool = life->pool;
    if (lw_pool_is_inherited(pool))
        return;
    lw_placement_depart(&pool->placement, life->member);
    if (!life->is_ready)
        report_ready(life);
    if (pool->on_stop)
        pool->on_stop(life->member, pool->hook_arg);
}

static void *run_member(void *arg)
{
    const struct lw_member *self = arg;
    lw_scatter *pool = self->pool;
    __attribute__((cleanup(end_member))) struct member_life life = {
        pool, (unsigned)(self - pool->placement.members), false};
    lw_placement_arrive(&pool->placement, life.member);
    if (pool->on_start)
        pool->on_start(life.member, pool->hook_arg);
    report_ready(&life);
    if (!lw_pool_is_inherited(pool))
        lw_help_until_closed(pool->slots[life.member]);
    return NULL;
}

static void await_members(lw_scatter *pool)
{
    /* Acquire: pairs with report_ready(). */
    for (uint32_t ready;
         (ready = lw_load(&pool->workers_ready, LW_ACQUIRE)) < pool->workers_spawned;)
        (void)lw_park(&pool->workers_ready, ready, LW_FOREVER);
    lw_sanitizer_acquire(&pool->workers_ready);
}

static lw_status start_members(lw_scatter *pool, lw_pinning pin, struct lw_thread_plan plan,
                               lw_error *error)
{
    struct lw_member *members = pool->placement.members;
    char name[32];
    plan.name = name;
    for (unsigned member = 1; member < pool->members; member++) {
        (void)snprintf(name, sizeof name, "lw-scatter-%u", member);
        members[member].pool = pool;
        lw_status status =
            lw_thread_spawn(&members[member].thread, &plan, run_member, &members[member], error);
        if (status != LW_OK)
            return status;
        pool->workers_spawned++;
    }
    await_members(pool);
    for (unsigned member = 1; pin == LW_PINNING_ON && member < pool->members; member++)
        if (members[member].pin_refused)
            return lw_error_set(error, LW_INVALID,
                                "the system refused to pin lw-scatter-%u to CPU %u", member,
                                lw_topology_cpu(pool->placement.topology, member));
    return LW_OK;
}

/* Opening */

static lw_status no_memory_for_pool(lw_error *error)
{
    return lw_error_set(error, LW_NO_MEMORY, "no memory for a scatter-gather pool");
}

static lw_status check_pool_options(const lw_scatter_options *options, lw_error *error)
{
    if (options->threads > LW_SCATTER_MOST_THREADS)
        return lw_error_set(error, LW_INVALID,
                            "a scatter-gather pool has at most %d threads, not %u",
                            LW_SCATTER_MOST_THREADS, options->threads);
    if ((unsigned)options->pin > LW_PINNING_ON)
        return lw_error_set(error, LW_INVALID, "pin must be LW_PINNING_AUTO, _OFF or _ON, not %d",
                            (int)options->pin);
    if (options->stack_size &&
        (options->stack_size < LW_LEAST_STACK_SIZE || options->stack_size > LW_MOST_STACK_SIZE))
        return lw_error_set(error, LW_INVALID, "stack_size must be from %zu to %zu bytes, not %zu",
                            LW_LEAST_STACK_SIZE, LW_MOST_STACK_SIZE, options->stack_size);
    if (options->nice < -20 || options->nice > 19)
        return lw_error_set(error, LW_INVALID, "nice must be from -20 to 19, not %d",
                            options->nice);
    for (size_t i = 0; i < sizeof options->reserved / sizeof *options->reserved; i++)
        if (options->reserved[i])
            return lw_error_set(error, LW_INVALID,
                                "the reserved part of lw_scatter_options must be zero");
    return LW_OK;
}

static lw_status add_member_slots(lw_scatter *pool, lw_error *error)
{
    for (unsigned member = 0; member < pool->members; member++) {
        pool->slots[member] = lw_slot_new(pool, member, pool->placement.members[member].victims);
        if (!pool->slots[member])
            return no_memory_for_pool(error);
        lw_store(&pool->slot_count, member + 1, LW_RELAXED);
    }
    /* So that a program whose loops neither nest nor overlap allocates nothing more. */
    if (pool->members > 1 && !lw_slot_add_level(pool->slots[0], NULL))
        return no_memory_for_pool(error);
    return LW_OK;
}

static lw_scatter *new_pool(const lw_scatter_options *options, unsigned usable)
{
    unsigned members = options->threads ? options->threads : usable;
    members = members < LW_SCATTER_MOST_THREADS ? members : LW_SCATTER_MOST_THREADS;
    lw_scatter *pool =
        lw_lines_alloc(sizeof *pool + (members + LW_MORE_GUESTS) * sizeof *pool->slots);
    if (!pool)
        return NULL;
    pool->members = members;
    pool->generation = lw_load(&lw_scatter_generation, LW_RELAXED);
    pool->probe_bits = 31 - (unsigned)__builtin_clz(PROBES_IN_A_SHARE * members);
    pool->has_heavy_fence = members > 1 && lw_heavy_fence();
    pool->ns_per_cycle = (float)lw_ns_per_tick();
    /* With too few CPUs, polling takes one from a thread that has work. */
    pool->spin_ns = options->spin_ns ? options->spin_ns : members <= usable ? SCATTER_SPIN_NS : 0;
    pool->on_start = options->on_start;
    pool->on_stop = options->on_stop;
    pool->hook_arg = options->hook_arg;
    return pool;
}

static lw_scatter *open_pool_with(const lw_scatter_options *options, struct lw_machine machine,
                                  struct lw_opener opener, lw_error *error)
{
    static const lw_scatter_options defaults;
    options = options ? options : &defaults;
    struct lw_thread_settings settings = {
        .stack_size = options->stack_size, .has_nice = options->nice != 0, .nice = options->nice};
    if (check_pool_options(options, error) != LW_OK ||
        lw_cpu_list_parse_on(machine.synthetic, options->cpus, &settings.cpus, error) != LW_OK)
        return NULL;
    if (lw_cpu_mask_count(&settings.cpus) > 0) {
        machine.cpus.allowed = settings.cpus;
        machine.cpus.allowed_count = lw_cpu_mask_count(&settings.cpus);
    }
    opener.cpus = machine.cpus.allowed;

    lw_scatter *pool = new_pool(options, lw_cpus_usable(&machine.cpus));
    if (!pool) {
        no_memory_for_pool(error);
        return NULL;
    }
    struct lw_thread_plan plan = {.opener = &opener, .settings = &settings, .runs_user_code = true};
    if (lw_placement_plan(&pool->placement, pool->members, options->pin, &machine, error) ==
            LW_OK &&
        add_member_slots(pool, error) == LW_OK &&
        start_members(pool, options->pin, plan, error) == LW_OK &&
        (pool->members == 1 || lw_monitor_start(pool, &opener, error) == LW_OK))
        return pool;
    lw_scatter_close(pool);
    return NULL;
}

lw_scatter *lw_scatter_open_on(const lw_scatter_options *options, const struct lw_machine *machine,
                               lw_error *error)
{
    struct lw_opener opener;
    lw_opener_read(&opener);
    return open_pool_with(options, *machine, opener, error);
}

lw_scatter *lw_scatter_open_for(const lw_scatter_options *options, const struct lw_opener *opener,
                                lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_machine machine = {.synthetic = NULL};
    lw_cpus_read(&machine.cpus);
    struct lw_cpu_mask cpus;
    lw_opener_cpus(opener, &cpus);
    if (lw_cpu_mask_count(&cpus) > 0) {
        machine.cpus.allowed = cpus;
        machine.cpus.allowed_count = lw_cpu_mask_count(&cpus);
    }
    return open_pool_with(options, machine, *opener, error);
}

lw_scatter *lw_scatter_open(const lw_scatter_options *options, lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_machine machine = {.synthetic = NULL};
    lw_cpus_read(&machine.cpus);
    return lw_scatter_open_on(options, &machine, error);
}

/* Closing */

static bool pool_is_in_use(lw_scatter *pool)
{
    bool is_inherited = lw_pool_is_inherited(pool);
    /* A call that a fork has cut short no longer names its pool, but has yet to let go of it. */
    for (const struct lw_activation *activation = lw_nesting.activation; activation;
         activation = activation->outer)
        if (activation->pool == pool || (activation->slot && activation->slot->pool == pool))
            return true;
    return !is_inherited && lw_pool_has_guest(pool);
}

void lw_scatter_close(lw_scatter *pool)
{
    if (!pool)
        return;
    LW_NO_CANCEL_IN_SCOPE;
    if (pool_is_in_use(pool)) {
        lw_log(LW_LOG_ERROR,
               "lw_scatter_close was called during a loop or a join; the pool stays open");
        return;
    }
    if (!lw_pool_is_inherited(pool)) {
        /* Pairs with is_closed(), for lw_team_recruit. */
        lw_store(&pool->is_closing, true, LW_SEQ_CST);
        lw_team_recruit(&pool->idle);
        lw_monitor_end(&pool->monitor);
        for (unsigned member = 1; member <= pool->workers_spawned; member++)
            (void)pthread_join(pool->placement.members[member].thread, NULL);
    }
    for (unsigned i = lw_pool_slot_count(pool); i-- > 0;)
        lw_slot_free(pool->slots[i]);
    lw_placement_free(&pool->placement);
    free(pool);
}

unsigned lw_scatter_threads(const lw_scatter *pool)
{
    return pool ? pool->members : 0;
}
