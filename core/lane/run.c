/* What a worker does with the entry that it has taken. */
#include "lane/run.h"

#include <laneway/lane.h>

void lw_timing_record(lw_worker *worker, uint64_t ended)
{
    uint64_t weight = lw_entry_weight(&worker->entry);
    lw_worker_show_return(worker);
    uint64_t started = lw_timing_record_run(worker, weight, ended);
    worker->last_run = ended > started ? ended - started : 0;
    worker->last_wait = lw_entry_age(&worker->entry, started);
    lw_count_alone(&worker->wait_times[lw_histogram_bucket(worker->last_wait)], weight);
}

/* Plain posts */

struct post {
    lw_worker *worker;
    bool is_timed;
    struct lw_run *observed; /* NULL unless it is, and then it is timed too */
};

/* A cleanup, as in call.c. */
__attribute__((always_inline)) static inline void end_post(const struct post *post)
{
    lw_worker *worker = post->worker;
    if (post->observed)
        lw_observe_end(post->observed);
    if (post->is_timed)
        lw_timing_record(worker, post->observed ? post->observed->event.ended : lw_ticks());
    lw_count_alone(&worker->meter.completed, 1);
    lw_this_thread.role.context = NULL;
    lw_free_fn free_arg = lw_entry_free_fn(&worker->entry);
    if (free_arg)
        free_arg(lw_entry_arg(&worker->entry));
}

/* Each caller passes constants, and gets a copy with no test of them. */
__attribute__((always_inline)) static inline void call_post(lw_worker *worker, bool is_timed,
                                                            struct lw_run *observed)
{
    const lw_entry *entry = &worker->entry;
    lw_timing_begin(worker, is_timed && !observed);
    lw_store(&worker->meter.function, entry->word[0], LW_RELAXED);
    __attribute__((cleanup(end_post), unused))
    const struct post post = {worker, is_timed, observed};
    if (observed) {
        lw_observe_start(observed, worker->lane,
                         (union lw_function){.run = lw_entry_function(entry)},
                         lw_observed_level(entry), LW_EVENT_BEGINS_JOB, entry->word[2]);
        lw_store(&worker->started, observed->event.started, LW_RELAXED);
    }
    lw_entry_function(entry)(lw_entry_arg(entry));
    if (observed)
        observed->event.error = LW_OK;
}

__attribute__((noinline)) static void call_observed_post(lw_worker *worker)
{
    struct lw_run run;
    call_post(worker, true, &run);
}

__attribute__((always_inline)) static inline void run_post(lw_worker *worker)
{
    lw_this_thread.own_function = worker->entry.word[0];
    if (lw_likely(!lw_entry_is_timed(&worker->entry)))
        call_post(worker, false, NULL);
    else if (lw_entry_is_observed(&worker->entry))
        call_observed_post(worker);
    else
        call_post(worker, true, NULL);
}

/* Tasks */

struct turn {
    lw_worker *worker;
    lw_lane *named;
    uintptr_t timed_function; /* 0 unless the task has a deadline */
    uint64_t began;           /* lw_now, for that or for a refusal */
    bool is_refusal;
};

/* A strand's next task starts only after all that this one set off here. */
static inline void end_turn(struct turn *turn)
{
    lw_lane *lane = turn->worker->lane;
    struct lw_worklist *list = &turn->worker->left;
    if (lw_unlikely(turn->timed_function))
        lw_lane_note_run_time(lane, turn->timed_function, lw_now() - turn->began);
    lw_worklist_run(list);
    if (lw_unlikely(turn->is_refusal))
        lw_aside_charge_refusal(lane, turn->began);
    if (lw_unlikely(turn->named != lane) && !lw_domain_is_forked(lane->head.domain)) {
        lw_turn_end(turn->worker);
        lw_strands_end(turn->named, list);
        lw_worklist_run(list);
    }
}

static void shed_task(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    lw_count(&lw_tally_of(lane, lw_task_is_late(task))->cancelled);
    lw_count(&lane->counts.shed);
    task->kind->drop(task, LW_TIMED_OUT, list);
}

/* False if the task has been dropped, or sent to the back. */
static bool is_ready(lw_lane *lane, struct lw_task *task, struct lw_worklist *list)
{
    enum lw_readiness readiness = task->kind->readiness ? task->kind->readiness(task) : LW_READY;
    if (readiness == LW_UNWANTED) {
        lw_observe_cancel(task);
        lw_count(&lw_tally_of(lane, lw_task_is_late(task))->cancelled);
        task->kind->drop(task, LW_CANCELLED, list);
    } else if (readiness == LW_NOT_YET) {
        task->flags &= (uint8_t) ~(LW_TASK_BEGINS_JOB | LW_TASK_SLOWS_JOB);
        lw_task_enter(task, list);
    }
    return readiness == LW_READY;
}

static void run_strands_posts(lw_worker *worker, struct lw_task *first)
{
    struct lw_turn turn = {first->lane, first->level, lw_ticks()};
    __attribute__((cleanup(lw_visit_end))) struct lw_visit_to_strand visit;
    lw_visit_begin(&visit, worker, first->lane);
    for (struct lw_task *task = first; task; task = lw_turn_next(worker, &turn)) {
        if (lw_box_unpack(&worker->entry))
            run_post(worker);
        else
            lw_task_call(task, worker, worker->lane, &worker->left);
        lw_worklist_run(&worker->left);
    }
}

__attribute__((noinline)) static void run_task(lw_worker *worker, struct lw_task *task)
{
    lw_lane *lane = worker->lane;
    struct lw_worklist *list = &worker->left;
    __attribute__((cleanup(end_turn))) struct turn turn = {
        .worker = worker, .named = task->lane, .is_refusal = lw_task_is_refused(task)};
    if (lw_unlikely(turn.named != lane))
        lw_strands_start(turn.named, !lw_task_is_weightless(task), list);
    lw_worklist_run(list);
    if (task->kind->is_post && lw_lane_parent(turn.named) == lane && !lane->is_main) {
        run_strands_posts(worker, task);
        return;
    }

    bool has_deadline = lw_load(&task->deadline, LW_RELAXED) != LW_FOREVER;
    if (lw_unlikely(has_deadline || turn.is_refusal))
        turn.began = lw_now();
    if (lw_unlikely(has_deadline) && lw_lane_sheds(worker, task, turn.began)) {
        lw_observe_loss(lane, &worker->entry, LW_EVENT_SHED);
        shed_task(lane, task, list);
    } else if (is_ready(lane, task, list) && lw_task_passes_its_job(task, list)) {
        turn.timed_function = has_deadline ? (uintptr_t)task->fn.run : 0;
        lw_task_call(task, worker, lane, list);
    }
}

/* False if the entry is not to run. */
__attribute__((noinline)) static bool attend_to_lane(lw_worker *worker)
{
    struct lw_task *task = worker->skips ? NULL : lw_entry_task(&worker->entry);
    bool cuts_off = !worker->skips && worker->discards && !(task && task->kind->is_callback);
    bool runs = !worker->skips && !cuts_off;
    worker->skips = worker->discards = false;
    lw_lane_room_freed(worker->lane, worker->released, &worker->left);
    if (cuts_off)
        lw_entry_cut_off(worker->lane, &worker->entry, &worker->left);
    lw_worklist_run(&worker->left);
    return runs;
}

bool lw_worker_run(lw_worker *worker)
{
    if (lw_unlikely(worker->released & LW_COUNT_FLAGS || worker->skips || worker->discards) &&
        !attend_to_lane(worker))
        return false;
    if (lw_entry_task(&worker->entry))
        run_task(worker, lw_entry_task(&worker->entry));
    else
        run_post(worker);
    return true;
}

int lw_worker_index(void)
{
    const lw_worker *worker = lw_this_thread.role.worker;
    return worker ? (int)worker->index : -1;
}
