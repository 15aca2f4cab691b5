/* The one place where work runs: on a worker, on a caller under CALLER_RUNS, or wherever a task
 * without a lane is set off. What follows the call is a cleanup, so it is the same when a C++
 * exception or pthread_exit leaves users' code; the task has then failed, as cancelled. */
#include "lane/internal.h"

#include <laneway/lane.h>

/* Timing */

static inline void begin_timing(lw_worker *worker, bool is_timed)
{
    if (lw_unlikely(is_timed))
        lw_store(&worker->started, lw_ticks(), LW_RELAXED);
}

/* Before the start or the context is taken down, so that nobody sees the task without them. */
static inline void show_return(lw_worker *worker)
{
    uintptr_t function = lw_load(&worker->meter.function, LW_RELAXED);
    lw_store(&worker->meter.function, function | LW_HAS_RETURNED, LW_RELAXED);
}

static inline uint64_t record_run_time(lw_worker *worker, uint64_t weight, uint64_t ended)
{
    uint64_t started = lw_load(&worker->started, LW_RELAXED);
    uint64_t ran = (int64_t)(ended - started) > 0 ? ended - started : 0;
    lw_count_alone(&worker->run_times[lw_histogram_bucket(ran)], weight);
    if (lw_unlikely((started ^ ended) >= LW_PROFILE_PERIOD))
        lw_worker_charge(worker, ran, weight);
    lw_store(&worker->started, 0, LW_RELAXED);
    return started;
}

static void record_times(lw_worker *worker, uint64_t ended)
{
    uint64_t weight = lw_entry_weight(&worker->entry);
    show_return(worker);
    uint64_t started = record_run_time(worker, weight, ended);
    worker->last_run = ended > started ? ended - started : 0;
    worker->last_wait = lw_entry_age(&worker->entry, started);
    lw_count_alone(&worker->wait_times[lw_histogram_bucket(worker->last_wait)], weight);
}

static inline void end_timing(lw_worker *worker)
{
    if (lw_unlikely(lw_entry_is_timed(&worker->entry)))
        record_times(worker, lw_ticks());
}

/* worker is NULL on a caller. */
static inline void count_ending(lw_lane *lane, lw_worker *worker, bool late, int error)
{
    if (lw_likely(worker && !late)) {
        lw_count_alone(error ? &worker->failed : &worker->meter.completed, 1);
        return;
    }
    struct lw_tally *tally = lw_tally_of(lane, late);
    lw_count(error ? &tally->failed : &tally->completed);
}

/* Calls */

/* In place of worker->task while shutdown is cancelling it. */
static struct lw_task borrowed_task;

struct call {
    struct lw_task *task;
    lw_worker *worker;   /* NULL unless it has taken the task */
    lw_lane *counted_on; /* NULL if the task has no lane, or counts its own items */
    struct lw_worklist *list;
    struct lw_role outer;
    lw_result result;
    bool has_returned; /* if not, the compiler may have left anything in result */
    bool is_shown;     /* in worker->task, unless a visit to its strand is */
};

void lw_worker_stop_showing(lw_worker *worker, struct lw_task *task)
{
    unsigned attempts = 0;
    /* Acquire: pairs with the store in lw_lane_cancel_running(). */
    for (struct lw_task *expected = task;
         !lw_cas(&worker->task, &expected, NULL, LW_ACQUIRE, LW_RELAXED) &&
         !lw_domain_is_forked(worker->lane->head.domain);
         expected = task)
        lw_back_off(&attempts);
}

static void take_down_context(lw_worker *worker)
{
    show_return(worker);
    lw_worker_show_context(worker, NULL);
}

static inline void end_call(struct call *call)
{
    struct lw_task *task = call->task;
    if (lw_unlikely(!call->has_returned))
        call->result = (lw_result){.error = LW_CANCELLED};
    if (call->worker && call->counted_on)
        end_timing(call->worker);
    if (call->worker && lw_unlikely(call->worker->meter.context))
        take_down_context(call->worker);
    if (call->worker && call->is_shown)
        lw_worker_stop_showing(call->worker, task);
    /* Counted first, so that whoever the result wakes finds it in the metrics. */
    if (call->counted_on)
        count_ending(call->counted_on, call->worker, lw_task_is_late(task), call->result.error);
    lw_this_thread.role = call->outer;
    task->kind->finish(task, call->result, call->list);
}

__attribute__((noinline)) static lw_result call_observed(struct lw_task *task, lw_worker *worker,
                                                         bool is_on_caller)
{
    uint64_t stamp = worker && lw_entry_is_timed(&worker->entry) ? worker->entry.word[2] : 0;
    if (task->kind->has_steps)
        task->time = stamp;
    /* Without a stamp it arrived before the observing began. */
    if (task->kind->has_steps || task->kind->is_guest || (worker && !stamp))
        return task->kind->call(task, worker);
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, task->lane, task->fn, task->level,
                     (task->flags & LW_TASK_BEGINS_JOB ? LW_EVENT_BEGINS_JOB : 0) |
                         (is_on_caller ? LW_EVENT_ON_CALLER : 0),
                     stamp);
    lw_result result = task->kind->call(task, worker);
    lw_observe_return(&run, lw_task_subject(task), result.error);
    return result;
}

static inline void call_task(struct lw_task *task, lw_worker *worker, lw_lane *counted_on,
                             struct lw_worklist *list)
{
    LW_CHECK(lw_holds_no_lock());
    struct lw_role *role = &lw_this_thread.role;
    __attribute__((cleanup(end_call))) struct call call = {
        .task = task,
        .worker = worker,
        .counted_on = task->kind->is_guest ? NULL : counted_on,
        .list = list,
        .outer = *role,
        .is_shown =
            worker && (task->kind->cancel || task->kind->subject ||
                       (task->lane != worker->lane && !lw_load(&worker->task, LW_RELAXED)))};
    lw_role_take_on(task);
    role->task = task;
    if (worker && role->lane)
        role->lane = task->lane;
    /* Release: pairs with the compare-and-set in lw_lane_cancel_running(). Unmodelled: in every
     * check, shutdown's look at the worker's activity has already ordered the same writes. */
    if (call.is_shown)
        lw_store(&worker->task, task, LW_RELEASE);
    if (worker && lw_unlikely(role->context))
        lw_worker_show_context(worker, role->context);
    if (worker && call.counted_on) {
        begin_timing(worker, lw_entry_is_timed(&worker->entry));
        lw_worker_show_function(worker, task->fn);
    }
    if (counted_on)
        lw_this_thread.own_function = (uintptr_t)task->fn.run;
    lw_this_thread.fresh_ref = NULL;
    call.result = task->lane && lw_domain_is_observed(lw_lane_domain(task->lane))
                      ? call_observed(task, worker, counted_on && !worker)
                      : task->kind->call(task, worker);
    call.has_returned = true;
}

void lw_task_call_free(const struct lw_task *task, lw_free_fn fn, void *pointer)
{
    LW_CHECK(lw_holds_no_lock());
    if (!fn)
        return;
    LW_RESTORE_ROLE_AFTER_SCOPE;
    lw_role_take_on(task);
    fn(pointer);
}

/* False if the task has been listed until its job's submits have room, or dropped. */
static bool passes_its_job(struct lw_task *task, struct lw_worklist *list)
{
    if (lw_likely(!task->kind->leads_job || !lw_job_is_held_back(task)) ||
        lw_load(&task->mark, LW_RELAXED))
        return true;
    enum lw_passage passage = lw_job_pass(task);
    if (passage != LW_TOO_LATE)
        return passage == LW_PASSED;
    if (lw_task_has_lane(task)) {
        lw_count(&lw_tally_of(lw_lane_root(task->lane), lw_task_is_late(task))->cancelled);
        lw_observe_cancel(task);
    }
    task->kind->drop(task, LW_CANCELLED, list);
    return false;
}

static void stop_showing_context(lw_worker *const *worker)
{
    take_down_context(*worker);
}

__attribute__((noinline)) static void call_showing_context(struct lw_task *task, lw_worker *worker)
{
    __attribute__((cleanup(stop_showing_context), unused)) lw_worker *const showing = worker;
    lw_worker_show_context(worker, lw_task_context(task));
    lw_worker_show_function(worker, task->fn);
    call_task(task, NULL, NULL, &worker->left);
}

/* If a worker's task has set it off, the worker is now running this one. */
static inline void call_without_lane(struct lw_task *task, struct lw_worklist *list)
{
    lw_worker *worker = lw_this_thread.role.worker;
    bool is_workers = worker && list == &worker->left;
    if (is_workers && lw_task_has_context(task)) {
        call_showing_context(task, worker);
        return;
    }
    if (is_workers)
        lw_worker_show_function(worker, task->fn);
    call_task(task, NULL, NULL, list);
}

static void call_here(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_task *task = lw_task_of_step(step);
    if (!lw_task_move(task, LW_RUNNING))
        task->kind->drop(task, LW_CANCELLED, list);
    else if (passes_its_job(task, list))
        call_without_lane(task, list);
}

void lw_task_run_here(struct lw_task *task, struct lw_worklist *list)
{
    lw_worklist_add_call(list, &task->step, call_here);
}

/* A plain post, in a domain that is observed. */
static void call_observed_post(struct lw_run *run, const lw_entry *entry)
{
    lw_entry_function(entry)(lw_entry_arg(entry));
    run->event.error = LW_OK;
}

/* On a caller */

struct caller_run {
    struct lw_offer *offer;
    struct lw_role outer;
    uintptr_t outer_function;
};

static void end_run_on_caller(struct caller_run *run)
{
    lw_lane *lane = run->offer->lane;
    const lw_entry *entry = &run->offer->entry;
    if (!lw_entry_task(entry)) {
        count_ending(lane, NULL, false, LW_OK);
        lw_entry_free_arg(lane, entry);
    }
    lw_count(&lane->counts.caller_ran);
    lw_this_thread.role = run->outer;
    lw_this_thread.own_function = run->outer_function;
    lw_worklist_run(run->offer->list);
    /* Seq_cst: pairs with lw_lane_is_idle(); it sees this, or we see LW_TAKE_IDLE_WANTED. */
    lw_fetch_sub(&lane->counts.on_callers, 1, LW_SEQ_CST);
    lw_lane_check_idle(lane, run->offer->list);
    lw_worklist_run(run->offer->list);
}

void lw_run_on_caller(struct lw_offer *offer)
{
    lw_lane *lane = offer->lane;
    struct lw_task *task = lw_entry_task(&offer->entry);
    lw_fetch_add(&lane->counts.on_callers, 1, LW_RELAXED);
    __attribute__((cleanup(end_run_on_caller), unused)) struct caller_run run = {
        offer, lw_this_thread.role, lw_this_thread.own_function};
    if (task) {
        lw_count_offered(lane, task);
        (void)lw_task_move(task, LW_RUNNING); /* nobody has seen it, to cancel it */
        call_task(task, NULL, lane, offer->list);
        return;
    }
    lw_count(&lane->counts.first.offered);
    lw_this_thread.role.task = NULL;
    lw_this_thread.role.works_for = lane->head.domain;
    lw_this_thread.own_function = offer->entry.word[0];
    union lw_function fn = {.run = lw_entry_function(&offer->entry)};
    if (!lw_domain_is_observed(lane->head.domain)) {
        fn.run(lw_entry_arg(&offer->entry));
        return;
    }
    __attribute__((cleanup(lw_observe_end))) struct lw_run observed;
    lw_observe_start(&observed, lane, fn, offer->level, LW_EVENT_BEGINS_JOB | LW_EVENT_ON_CALLER,
                     0);
    call_observed_post(&observed, &offer->entry);
}

/* On a worker */

static inline void end_post(lw_worker *const *running)
{
    lw_worker *worker = *running;
    lw_count_alone(&worker->meter.completed, 1);
    lw_this_thread.role.context = NULL;
    lw_free_fn free_arg = lw_entry_free_fn(&worker->entry);
    if (free_arg)
        free_arg(lw_entry_arg(&worker->entry));
}

static inline void end_timed_post(lw_worker *const *running)
{
    record_times(*running, lw_ticks());
    end_post(running);
}

struct observed_post {
    struct lw_run run;
    lw_worker *worker;
};

static inline void end_observed_post(struct observed_post *post)
{
    lw_observe_end(&post->run);
    record_times(post->worker, post->run.event.ended);
    end_post(&post->worker);
}

__attribute__((noinline)) static void run_observed_post(lw_worker *worker)
{
    const lw_entry *entry = &worker->entry;
    __attribute__((cleanup(end_observed_post))) struct observed_post post;
    post.worker = worker;
    lw_observe_start(&post.run, worker->lane, (union lw_function){.run = lw_entry_function(entry)},
                     lw_observed_level(entry), LW_EVENT_BEGINS_JOB, entry->word[2]);
    lw_store(&worker->started, post.run.event.started, LW_RELAXED);
    call_observed_post(&post.run, entry);
}

static inline void run_timed_post(lw_worker *worker)
{
    __attribute__((cleanup(end_timed_post), unused)) lw_worker *const running = worker;
    lw_entry_function (&worker->entry)(lw_entry_arg(&worker->entry));
}

static inline void run_post(lw_worker *worker)
{
    const lw_entry *entry = &worker->entry;
    lw_this_thread.own_function = entry->word[0];
    if (lw_unlikely(lw_entry_is_timed(entry))) {
        begin_timing(worker, !lw_entry_is_observed(entry));
        lw_store(&worker->meter.function, entry->word[0], LW_RELAXED);
        if (lw_entry_is_observed(entry))
            run_observed_post(worker);
        else
            run_timed_post(worker);
        return;
    }
    lw_store(&worker->meter.function, entry->word[0], LW_RELAXED);
    __attribute__((cleanup(end_post), unused)) lw_worker *const running = worker;
    lw_entry_function(entry)(lw_entry_arg(entry));
}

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
            call_task(task, worker, worker->lane, &worker->left);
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
    } else if (is_ready(lane, task, list) && passes_its_job(task, list)) {
        turn.timed_function = has_deadline ? (uintptr_t)task->fn.run : 0;
        call_task(task, worker, lane, list);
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

void lw_lane_cancel_running(lw_lane *lane, struct lw_worklist *list)
{
    LW_EACH_WORKER (worker, lane) {
        struct lw_task *task = lw_load(&worker->task, LW_RELAXED);
        /* Acquire: pairs with the store in call_task(). Unmodelled: as there. */
        if (!task || !lw_cas(&worker->task, &task, &borrowed_task, LW_ACQUIRE, LW_RELAXED))
            continue;
        struct lw_task *subject = lw_task_subject(task);
        if (subject->kind->cancel && subject->kind->cancel(subject, list))
            lw_count_cut_off(lane->head.domain, task);
        for (lw_lane *strand = task->lane; strand != lane; strand = lw_lane_parent(strand))
            lw_lane_strand(strand)->discard(strand, list);
        /* Only the running task's slots keep the strands that those steps name. */
        LW_CHECK(list->keeps_calls);
        lw_worklist_run(list);
        /* Release: pairs with lw_worker_stop_showing(), after which the task may be freed. */
        lw_store(&worker->task, task, LW_RELEASE);
    }
}

/* Items */

void lw_item_offer(lw_lane *lane, bool late)
{
    lane = lw_lane_root(lane);
    lw_count(&lw_tally_of(lane, late)->offered);
    lw_fetch_add(&lane->counts.other_items, 1, LW_RELAXED);
}

void lw_item_drop(lw_lane *lane, bool late)
{
    lw_count(&lw_tally_of(lw_lane_root(lane), late)->cancelled);
    lw_fetch_sub(&lw_lane_root(lane)->counts.other_items, 1, LW_RELAXED);
}

void lw_item_count_parked(lw_lane *root, int change)
{
    lw_fetch_add(&root->counts.other_items, (uint64_t)change, LW_RELAXED);
}

static unsigned doublings_of_item(uint64_t number)
{
    return number < LW_ITEM_SAMPLING ? 0 : LW_ITEM_DOUBLINGS;
}

uint64_t lw_item_stamp(uint64_t number)
{
    return lw_item_is_timed(number) ? lw_stamp(lw_ticks(), doublings_of_item(number)) : 0;
}

void lw_item_begin_timing(lw_worker *worker, uint64_t number)
{
    worker->meter.item_weight = UINT64_C(1) << doublings_of_item(number);
    begin_timing(worker, true);
}

void lw_item_begin_stamped(lw_worker *worker, uint64_t stamp)
{
    lw_entry stamped = {{0, 0, stamp}};
    worker->meter.item_weight = lw_entry_weight(&stamped);
    begin_timing(worker, true);
    uint64_t waited = lw_entry_age(&stamped, lw_load(&worker->started, LW_RELAXED));
    lw_count_alone(&worker->wait_times[lw_histogram_bucket(waited)], worker->meter.item_weight);
}

void lw_worker_end_timing(lw_worker *worker)
{
    end_timing(worker);
    worker->entry.word[2] &= ~(uint64_t)LW_WEIGHT_MASK;
}

void lw_item_end(lw_worker *worker, int error)
{
    if (lw_load(&worker->started, LW_RELAXED))
        (void)record_run_time(worker, worker->meter.item_weight, lw_ticks());
    count_ending(worker->lane, worker, lw_this_thread.role.generation >= LW_LATE, error);
}

int lw_worker_index(void)
{
    const lw_worker *worker = lw_this_thread.role.worker;
    return worker ? (int)worker->index : -1;
}
