/* Draining the main lane within its budget, and the descriptor that tells an event loop when to. */
#include "base/descriptor.h"
#include "lane/worker.h"
#include "runtime/state.h"

#include <laneway/main_lane.h>
#include <laneway/park.h>

#include <sys/eventfd.h>

/* Changes under bell_lock, together with the descriptor's readiness. */
enum bell { NO_BELL, SILENT, RINGING };

/* The tasks run since a moment, in cycles. */
struct stream {
    uint64_t since, tasks;
};

/* Makes the descriptor ready exactly if work is queued. Hold bell_lock. */
static void set_bell(lw_runtime *runtime)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_main *main = &runtime->main;
    /* Seq_cst: pairs with lw_main_notify(); it sees the bell silent, or we see its post. */
    bool was_ringing = lw_exchange(&main->bell, SILENT, LW_SEQ_CST) == RINGING;
    bool rings = lw_lane_has_work(lw_main_lane_of(runtime));
    if (rings)
        lw_store(&main->bell, RINGING, LW_RELAXED);
    eventfd_t count;
    /* Ringing again gives an edge-triggered loop a new edge for the work that a drain left. */
    if ((rings || was_ringing) &&
        (rings ? eventfd_write(main->fd, 1) : eventfd_read(main->fd, &count)) != 0)
        lw_store(&main->bell, SILENT, LW_RELAXED); /* the next post tries again */
}

static void update_bell(lw_runtime *runtime)
{
    lw_lock(&runtime->main.bell_lock, LW_RANK_LEAF);
    set_bell(runtime);
    lw_unlock(&runtime->main.bell_lock, LW_RANK_LEAF);
}

void lw_main_notify(void *domain, size_t count)
{
    (void)count;
    lw_runtime *runtime = lw_runtime_of(domain);
    /* Seq_cst: pairs with set_bell(). */
    if (lw_load_unannotated(&runtime->main.bell, LW_SEQ_CST) == SILENT)
        update_bell(runtime);
}

void lw_main_hush(lw_runtime *runtime)
{
    if (lw_load(&runtime->main.bell, LW_RELAXED) != NO_BELL &&
        !lw_domain_is_forked(&runtime->domain))
        update_bell(runtime);
}

void lw_main_close_fd(lw_runtime *runtime)
{
    LW_NO_CANCEL_IN_SCOPE;
    lw_lock(&runtime->main.bell_lock, LW_RANK_LEAF);
    if (runtime->main.fd >= 0)
        (void)close(runtime->main.fd);
    runtime->main.fd = -1;
    lw_unlock(&runtime->main.bell_lock, LW_RANK_LEAF);
}

int lw_main_fd(lw_runtime *runtime)
{
    if (!runtime)
        return LW_INVALID;
    if (lw_domain_is_forked(&runtime->domain))
        return LW_CLOSED;
    LW_NO_CANCEL_IN_SCOPE;
    struct lw_main *main = &runtime->main;
    lw_lock(&main->bell_lock, LW_RANK_LEAF);
    if (main->fd < 0)
        main->fd = lw_descriptor_move_up(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    int fd = main->fd;
    if (fd >= 0)
        set_bell(runtime);
    lw_unlock(&main->bell_lock, LW_RANK_LEAF);
    return fd < 0 ? LW_NO_MEMORY : fd;
}

static uint64_t to_ns(const struct lw_main *main, int64_t cycles)
{
    return cycles > 0 ? (uint64_t)((double)cycles * main->ns_per_cycle) : 0;
}

/* Here running dry also costs both threads a system call. */
static bool let_stream_build(lw_runtime *runtime, struct stream *stream, uint64_t now)
{
    const struct lw_main *main = &runtime->main;
    bool waits = lw_domain_may_spin(&runtime->domain) &&
                 stream->tasks * LW_BRIEF_TASK_NS >= LW_LULL_NS &&
                 lw_tasks_are_brief(stream->tasks, to_ns(main, (int64_t)(now - stream->since))) &&
                 to_ns(main, (int64_t)(main->budget_ends - now)) > 2 * LW_LULL_NS &&
                 lw_is_on_producers_heels((uint64_t)lw_lane_depth(lw_main_lane_of(runtime)));
    if (waits)
        lw_spin(LW_LULL_NS);
    *stream = (struct stream){now, 0};
    return waits;
}

/* Users' code on the main thread, however it is left. */
struct main_turn {
    lw_runtime *runtime;
    lw_worker *worker; /* NULL for tickables */
    struct lw_role outer;
    uintptr_t outer_function;
};

static struct main_turn begin_main_turn(lw_runtime *runtime, lw_worker *worker)
{
    struct lw_thread *thread = &lw_this_thread;
    struct main_turn turn = {runtime, worker, thread->role, thread->own_function};
    thread->role.task = NULL;
    thread->role.context = NULL;
    thread->role.generation = 0;
    thread->own_function = 0;
    lw_work_for(runtime);
    runtime->main.is_draining = true;
    return turn;
}

static void end_main_turn(struct main_turn *turn)
{
    if (turn->worker) {
        lw_worker_rest(turn->worker);
        lw_main_hush(turn->runtime);
    }
    turn->runtime->main.is_draining = false;
    lw_this_thread.role = turn->outer;
    lw_this_thread.own_function = turn->outer_function;
}

bool lw_main_run_tasks(lw_runtime *runtime)
{
    struct lw_main *main = &runtime->main;
    main->ns_per_cycle = main->ns_per_cycle == 0 ? lw_ns_per_tick() : main->ns_per_cycle;
    uint64_t began = lw_ticks();
    uint64_t now = began;
    main->budget_ends =
        began + (uint64_t)((double)lw_load(&main->budget_ns, LW_RELAXED) / main->ns_per_cycle);
    lw_worker *worker = lw_worker_begin_drain(lw_main_lane_of(runtime), main->budget_ends);
    __attribute__((cleanup(end_main_turn), unused)) struct main_turn turn =
        begin_main_turn(runtime, worker);

    bool ran = false;
    for (struct stream stream = {began, 0}; !ran || now <= main->budget_ends;) {
        if (lw_worker_take(worker) == LW_POP_ENTRY) {
            ran |= lw_worker_run(worker);
            now = lw_ticks();
            if (++stream.tasks == LW_PACE_TASKS)
                (void)let_stream_build(runtime, &stream, now);
        } else if (!let_stream_build(runtime, &stream, now)) {
            break;
        }
    }
    lw_store(&main->spent_ns, to_ns(main, (int64_t)(now - began)), LW_RELAXED);
    if (ran && now > main->budget_ends)
        lw_fetch_add(&main->overruns, 1, LW_RELAXED);
    return ran;
}

lw_status lw_main_bind(lw_runtime *runtime)
{
    if (!runtime || lw_this_thread.role.worker)
        return LW_INVALID;
    if (lw_domain_is_on_main_thread(&runtime->domain))
        return LW_OK;
    return lw_domain_is_forked(&runtime->domain) ? LW_CLOSED
                                                 : lw_domain_bind_main(&runtime->domain);
}

lw_status lw_main_unbind(lw_runtime *runtime)
{
    if (!runtime)
        return LW_INVALID;
    if (lw_domain_is_forked(&runtime->domain))
        return LW_CLOSED;
    if (lw_domain_is_on_main_thread(&runtime->domain) && !runtime->main.is_draining)
        lw_domain_unbind_main(&runtime->domain);
    return lw_domain_has_main_thread(&runtime->domain) ? LW_INVALID : LW_OK;
}

lw_status lw_main_drain(lw_runtime *runtime)
{
    lw_status status = lw_main_bind(runtime);
    if (status != LW_OK)
        return status;
    if (runtime->main.is_draining)
        return LW_INVALID;
    if (lw_domain_phase(&runtime->domain) == LW_PHASE_STOPPED)
        return LW_CLOSED;
    lw_fetch_add(&runtime->main.ticks, 1, LW_RELAXED);
    lw_main_run_tasks(runtime);
    return lw_domain_is_forked(&runtime->domain) ? LW_CLOSED : LW_OK;
}

lw_status lw_tick(lw_runtime *runtime)
{
    lw_status status = lw_main_drain(runtime);
    if (status != LW_OK)
        return status;
    __attribute__((cleanup(end_main_turn), unused)) struct main_turn turn =
        begin_main_turn(runtime, NULL);
    LW_EACH_SERVICE (service, &runtime->domain)
        if (service->kind->tick)
            service->kind->tick(service);
    return LW_OK;
}

uint64_t lw_main_budget_left(lw_runtime *runtime)
{
    if (!runtime || !lw_domain_is_on_main_thread(&runtime->domain) || !runtime->main.is_draining)
        return 0;
    return to_ns(&runtime->main, (int64_t)(runtime->main.budget_ends - lw_ticks()));
}
