/* What a lane's files ask of one another. No other folder includes this. */
#ifndef LW_LANE_INTERNAL_H
#define LW_LANE_INTERNAL_H

#include "lane/state.h"

/* offer.c */

/* New work on its way in. */
struct lw_offer {
    lw_lane *lane;   /* a lane proper */
    lw_lane *strand; /* the one that it names, or NULL */
    int level;
    lw_entry entry;
    bool may_apply_policy;
    bool is_trial;  /* a refusal is not counted */
    lw_lane *lacks; /* the strand, from that one up, in whose share it has no place yet; or NULL */
    struct lw_worklist *list;
};

/* On LW_OK the lane has taken it. Keep the domain. */
lw_status lw_offer_make(struct lw_offer *offer);
/* The same, but a full lane is LW_REJECTED, and a refusal is not counted. */
lw_status lw_offer_try(struct lw_offer *offer);
/* Takes the places that it lacks, as far as they are free. True if it has them all. */
bool lw_offer_reserve(struct lw_offer *offer);
/* It has been handed the first place that it lacked. */
void lw_offer_take_place(struct lw_offer *offer);
/* Lets it in without room, to wait as accepted work does, and takes the places that it lacks. */
lw_status lw_offer_force(struct lw_offer *offer);
/* For an offer that has room. False if a strand has listed it, and the room is to be given back. */
bool lw_offer_deliver(struct lw_offer *offer, uint64_t ticket);
/* Makes a plain post a task, which lw_offer_unbox undoes if the lane does not take it after all. */
bool lw_offer_box(struct lw_offer *offer);
void lw_offer_unbox(struct lw_offer *offer, lw_entry plain);
/* Pressure does not hold back what a flat_map function posts to the lane where its job began, since
 * it may be the very worker that has to relieve that. The same goes for any stage or callback while
 * its own lane has a waiting list. */
enum lw_standing lw_lane_standing_of_caller(const lw_lane *lane);
/* May this thread bring new work? Hold the lock. */
bool lw_lane_welcomes_caller(const lw_lane *lane);
/* The same, holding no lock. */
bool lw_lane_would_welcome_caller(lw_lane *lane);
/* Takes room for one entry, past the flags. Hold the lock. */
bool lw_lane_admit(lw_lane *lane, enum lw_standing standing, struct lw_task *task,
                   uint64_t *ticket);
/* Is the running task posting its own function again? That is accepted work, once a run. */
bool lw_lane_takes_repost(lw_lane *lane, uintptr_t function);

/* accept.c */

/* As lw_task_enter, but unless it returns LW_OK the caller still holds the task, and has to count
 * it. Keep the domain. */
lw_status lw_lane_accept(struct lw_task *task, struct lw_worklist *list);
/* The same, but it counts a refusal. */
lw_status lw_lane_accept_or_count(struct lw_task *task, struct lw_worklist *list);
/* The same for a re-post, which presses on the lane where its job began. */
lw_status lw_lane_accept_repost(struct lw_task *task, struct lw_worklist *list);
bool lw_lane_is_full_of_refusals(lw_lane *lane);
/* For a task that was listed, is the caller's now, and will not run. The caller counts it. */
void lw_task_leave_lists(struct lw_task *task, struct lw_worklist *list);
/* Gives room to the waiting list. Hold the lock, for these two. */
void lw_lane_promote(lw_lane *lane, struct lw_worklist *list);
bool lw_lane_add_waiting(lw_lane *lane, struct lw_task *task);

/* pressure.c */

/* What a listed task weighs on. */
struct lw_burden {
    lw_lane *listed_on, *presses_on;
    lw_lane *strand, *strands_end; /* it also presses on the strands from the one up to the other */
};

/* Call it while the task is still ours, and lift the burden once the task shows somewhere else. */
struct lw_burden lw_task_unlist(struct lw_task *task, struct lw_worklist *list);
void lw_burden_lift(struct lw_burden burden, struct lw_worklist *list);
/* The same for so many tasks that were listed on the lane, and pressed on it alone. */
void lw_lane_lift_own(lw_lane *lane, uint32_t count, struct lw_worklist *list);

/* strands.c: a task's way through the strands between the lane that it names and the root. */

/* Takes places from this strand up. Returns the strand that had none, or else the root. */
lw_lane *lw_strands_reserve(lw_lane *strand, enum lw_claim claim);
void lw_strands_unreserve(lw_lane *strand, const lw_lane *end, struct lw_worklist *list);
/* Starts at so many parents up. After LW_TOO_LATE it has left those that it had passed. */
enum lw_passage lw_strands_pass(struct lw_task *task, unsigned nesting, struct lw_worklist *list);
void lw_strands_start(lw_lane *named, bool took_share, struct lw_worklist *list);
void lw_strands_end(lw_lane *named, struct lw_worklist *list);
/* For a task that will not start, and has passed so many. */
void lw_strands_leave(struct lw_task *task, unsigned passed, struct lw_worklist *list);

/* For a strand of a lane proper. True if it was idle and has taken the plain post, which is now the
 * entry to queue. If the lane has no room for that, put it down again. */
bool lw_strands_carry(lw_lane *strand, lw_entry *post);
void lw_strands_put_down(lw_lane *strand);

/* turn.c */

/* How long a strand, a group or a pipeline goes on before it looks again at its share of a worker.
 * With none, messages to ten busy strands take 2.8 times as long; 50 us gains nothing. */
#define LW_QUANTUM_NS LW_US(20)

struct lw_turn {
    lw_lane *strand;
    int level;
    uint64_t began; /* lw_ticks */
};

/* The next post to run in the strand's slot, as worker->entry; or NULL. */
struct lw_task *lw_turn_next(lw_worker *worker, struct lw_turn *turn);
void lw_turn_end(lw_worker *worker);
/* True if there were any. */
bool lw_lane_collect_debts(lw_lane *lane, struct lw_worklist *list);
/* A reading of counts.listed, less the tasks that have in fact started. */
uint64_t lw_lane_less_debts(lw_lane *lane, uint64_t listed);

/* line.c */

/* Gives whatever room there is to those who wait for it. Hold the lock. */
void lw_lane_serve(lw_lane *lane, struct lw_worklist *list);
/* Acts on the flags that lw_release returned. Hold no lock. */
void lw_lane_room_freed(lw_lane *lane, uint64_t released, struct lw_worklist *list);
/* The same for room that no worker has taken, which may be all that kept the lane from idleness. */
void lw_lane_room_given_back(lw_lane *lane, uint64_t released, struct lw_worklist *list);

/* Lists a producer or watcher on a strand, so many parents up from the one that it names. */
void lw_strand_watch_for_place(lw_lane *strand, struct lw_task *waiter, unsigned nesting,
                               struct lw_worklist *list);

/* On a blocked thread's stack. */
struct lw_producer {
    struct lw_task task;
    struct lw_offer *offer;
    const struct lw_thread *thread;
    enum lw_standing standing;
    bool does_accepted_work, is_timed;
    uint32_t turn; /* what is left of its last; once served, of its new one */
    int64_t promised;
    LW_ATOMIC(uint32_t) verdict;
};

extern const struct lw_task_kind lw_producer_kind;

enum lw_verdict { LW_UNDECIDED, LW_NUDGED, LW_ADMITTED, LW_TURNED_AWAY };

/* Hold the lock for the rest. These two return when the producer must look again by itself. */
uint64_t lw_line_join(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list);
uint64_t lw_line_look_again(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list);
void lw_line_leave(lw_lane *lane, struct lw_producer *producer, struct lw_worklist *list);
void lw_line_withdraw(lw_lane *lane, struct lw_task *watcher);
/* Turns away whoever the lane's phase no longer welcomes. */
void lw_line_close(lw_lane *lane, struct lw_worklist *list);
/* Uses up a place that a watcher's turn is holding, if there is one. */
bool lw_line_take_held_place(lw_lane *lane);

/* block.c */

/* Waits for up to block-ms, or least_ns if that is longer. */
lw_status lw_lane_block(struct lw_offer *offer, uint64_t least_ns);
/* May spin for a few microseconds, if the lane is nearly full and draining fast. */
void lw_lane_let_room_build(lw_lane *lane);

/* age.c: hold the lock. */

/* Before any task is given room. */
void lw_age_note_admission(lw_lane *lane);
bool lw_age_is_over_limit(lw_lane *lane);

/* aside.c: hold the lock for the first four. */

/* False if the task has been cancelled. */
bool lw_aside_add(lw_lane *lane, struct lw_task *task, enum lw_list_name name);
void lw_aside_remove(lw_lane *lane, struct lw_task *task);
struct lw_dlist *lw_aside_list(lw_lane *lane, enum lw_list_name name, int level);
/* Takes the next of all the lane's work. *from_fifo says whether it has room to give back; if not,
 * it has been started. */
lw_pop lw_aside_take(lw_worker *worker, uint32_t levels, bool *from_fifo);
void lw_aside_charge_refusal(lw_lane *lane, uint64_t began);
/* The time between two drains of the main lane is not the lane's, so refusals get no share of it.
 */
void lw_aside_pause(lw_lane *main_lane);
void lw_aside_unpause(lw_lane *main_lane);

/* evict.c */

lw_status lw_lane_evict_for(struct lw_offer *offer);
/* After this, until the lock is dropped, nobody else is in a FIFO's pop. Hold the lock. */
void lw_lane_lock_out_takers(lw_lane *lane);
/* For a cancelled task that has been popped. True if it still had its room. */
bool lw_lane_forget_cancelled(lw_lane *lane, struct lw_task *task, struct lw_worklist *list);
/* Hold no lock for the rest. The first is for a plain post. */
void lw_entry_free_arg(lw_lane *lane, const lw_entry *entry);
/* Ends a job that the policy has dropped, and that holds nothing of any strand. */
void lw_entry_refuse(lw_lane *lane, const lw_entry *entry, struct lw_worklist *list);
/* Ends and counts an entry that was taken, and that shutdown has given up on. */
void lw_entry_cut_off(lw_lane *lane, const lw_entry *entry, struct lw_worklist *list);

/* observe.c: hold no lock. */

/* status is LW_OK if the policy drops it. */
void lw_observe_refusal(const struct lw_offer *offer, lw_status status);
/* For accepted work that never got in. status is LW_OK if it had been cancelled. */
void lw_observe_turned_away(struct lw_task *task, lw_status status);
/* For an entry that was queued or listed, and will not run. */
void lw_observe_loss(lw_lane *lane, const lw_entry *entry, enum lw_event_type type);
int lw_observed_level(const lw_entry *entry);

/* profile.c */

/* For a timed run that has crossed the end of a period. */
void lw_worker_charge(lw_worker *worker, uint64_t ran, uint64_t weight);

/* call.c */

void lw_run_on_caller(struct lw_offer *offer);
/* Clears worker->task, once shutdown has done with it. */
void lw_worker_stop_showing(lw_worker *worker, struct lw_task *task);

/* While a worker runs a strand's plain posts. */
struct lw_visit_to_strand {
    struct lw_task task; /* only its kind and lane, for shutdown to find what is behind it */
    lw_worker *worker;
    lw_lane *outer;
};

static inline void lw_visit_begin(struct lw_visit_to_strand *visit, lw_worker *worker,
                                  lw_lane *strand)
{
    /* Shutdown counts no loss for a task that it cannot cancel. */
    static const struct lw_task_kind visit_kind;
    visit->task.kind = &visit_kind;
    visit->task.lane = strand;
    visit->worker = worker;
    visit->outer = lw_this_thread.role.lane;
    if (visit->outer)
        lw_this_thread.role.lane = strand;
    /* Release: pairs with lw_lane_cancel_running(). Unmodelled: as in lw_task_call(). */
    lw_store(&worker->task, &visit->task, LW_RELEASE);
}

static inline void lw_visit_end(struct lw_visit_to_strand *visit)
{
    lw_worker_stop_showing(visit->worker, &visit->task);
    if (!lw_domain_is_forked(lw_task_domain(&visit->task)))
        lw_this_thread.role.lane = visit->outer;
}

/* shed.c */

/* Is a task with a deadline not worth starting? */
bool lw_lane_sheds(lw_worker *worker, struct lw_task *task, uint64_t now);
/* Should accepted work go ahead of its equals? */
bool lw_lane_hurries(lw_lane *lane, struct lw_task *task);
void lw_lane_note_run_time(lw_lane *lane, uintptr_t function, uint64_t ns);

/* take.c */

extern const lw_pool_host lw_lane_host;
/* The worker has read the current settings. Hold the lock. */
void lw_worker_catch_up(lw_worker *worker);

/* close.c */

static inline double lw_worker_ns_per_cycle(lw_worker *worker)
{
    if (worker->ns_per_cycle == 0)
        worker->ns_per_cycle = lw_ns_per_tick();
    return worker->ns_per_cycle;
}

static inline bool lw_lane_is_idle_wanted(lw_lane *lane)
{
    /* Seq_cst: pairs with want_idle(). */
    return lw_load(&lane->take_flags, LW_SEQ_CST) & LW_TAKE_IDLE_WANTED &&
           !lw_domain_is_forked(lane->head.domain);
}

/* Call after anything that may have left the lane idle. Hold no lock. */
void lw_lane_check_idle(lw_lane *lane, struct lw_worklist *list);
/* The same for a worker between tasks, where shutdown would not see what this sets off. */
void lw_worker_check_idle(lw_worker *worker);
/* Nothing queued, listed or running. Hold the lock. */
bool lw_lane_is_idle(lw_lane *lane);

/* workers.c */

/* Starts the threads that the lane lacks; they wait for one of lw_lane_resize and
 * lw_lane_dismiss_recruits. */
struct lw_lane_plan;
lw_status lw_lane_recruit(struct lw_lane_plan *plan, lw_error *error);
void lw_lane_dismiss_recruits(lw_lane *lane);
/* Sends every worker back to read lane->staffing, and lane->pool. Hold the lock. */
void lw_lane_resize(lw_lane *lane, unsigned threads);

#endif
