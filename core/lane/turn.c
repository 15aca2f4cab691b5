/* A strand's turn of several posts. Sending each through the lane's queue costs more than a brief
 * task does, so a worker that has run one goes straight on to the next, for a few microseconds.
 *
 * Nor does it lift each one's burden at once, which would pass the lane's counts from core to core.
 * It notes what it owes the lane, and pays in batches. Whoever would otherwise find the lane full
 * collects these debts first, so capacity stays exact. */
#include "lane/internal.h"

/* Paying for each at once makes messages to ten busy strands take 1.7 times as long. */
enum { MOST_OWED = 32 };

static void collect_from(lw_worker *worker, struct lw_worklist *list)
{
    uint32_t owed = lw_exchange(&worker->owed, 0, LW_RELAXED);
    if (owed)
        lw_lane_lift_own(worker->lane, owed, list);
}

bool lw_lane_collect_debts(lw_lane *lane, struct lw_worklist *list)
{
    bool found = false;
    /* Seq_cst, here and below: pair with owe_one(); we see the debt, or it sees the lane's flag.
     * Unmodelled: in the model a seq_cst load sees every seq_cst write that has run. */
    if (!lw_load(&lane->has_had_turns, LW_SEQ_CST))
        return false;
    LW_EACH_WORKER (worker, lane)
        /* Seq_cst: as above. Unmodelled: as there. */
        if (lw_load(&worker->owed, LW_SEQ_CST)) {
            collect_from(worker, list);
            found = true;
        }
    return found;
}

uint64_t lw_lane_less_debts(lw_lane *lane, uint64_t listed)
{
    LW_EACH_WORKER (worker, lane)
        listed -= lw_load(&worker->owed, LW_RELAXED);
    return (int64_t)listed > 0 ? listed : 0;
}

static void owe_one(lw_worker *worker)
{
    lw_lane *lane = worker->lane;
    /* Seq_cst, all four: pair with lw_lane_collect_debts(). Unmodelled: as there. */
    if (lw_unlikely(!lw_load(&lane->has_had_turns, LW_SEQ_CST)))
        lw_store(&lane->has_had_turns, true, LW_SEQ_CST);
    if (lw_fetch_add(&worker->owed, 1, LW_SEQ_CST) + 1 >= MOST_OWED ||
        lw_load(&lane->wants_debts_paid, LW_SEQ_CST))
        collect_from(worker, &worker->left);
}

/* With no rival, a trip through the queue would only wake another worker to take the strand. */
static bool may_go_on(lw_worker *worker, struct lw_turn *turn)
{
    lw_lane *lane = worker->lane;
    /* Most lanes have had no more urgent work, and then the producers' cache line is left alone. */
    uint32_t heeded = lw_load(&lane->take_flags, LW_RELAXED) & ~((UINT32_C(2) << turn->level) - 1);
    if (heeded & (LW_TAKE_LOCKED | LW_TAKE_ASIDE) || lw_domain_is_forked(lane->head.domain) ||
        ((heeded & ~(uint32_t)LW_TAKE_IDLE_WANTED) != worker->epoch &&
         lw_worker_rivals(worker, turn->level, 0) == LW_URGENT_RIVALS))
        return false;
    double ns_per_cycle = lw_worker_ns_per_cycle(worker);
    uint64_t now = lw_ticks();
    if ((double)(now - turn->began) * ns_per_cycle < (double)LW_QUANTUM_NS)
        return true;
    turn->began = now;
    return lw_worker_rivals(worker, turn->level, 0) == LW_NO_RIVALS;
}

struct lw_task *lw_turn_next(lw_worker *worker, struct lw_turn *turn)
{
    lw_lane *strand = turn->strand;
    struct lw_task *task = may_go_on(worker, turn)
                               ? lw_lane_strand(strand)->go_on(strand, turn->level, &worker->left)
                               : NULL;
    if (!task)
        return NULL;
    owe_one(worker);
    worker->entry = lw_entry_of_listed(task);
    lw_worklist_run(&worker->left);
    return task;
}

void lw_turn_end(lw_worker *worker)
{
    if (lw_load(&worker->owed, LW_RELAXED))
        collect_from(worker, &worker->left);
}
