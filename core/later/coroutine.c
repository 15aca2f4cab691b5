/* A coroutine is a loop of flat_map rounds. Each resumes it, and returns the next round, which
 * follows what it awaits. So cancels, deadlines, admission and the guards are those of any chain.
 *
 * The first round is the coroutine's Later, and frees the frame when it stops. Work that the body
 * started and has not handed on may be borrowing from the frame. So if the coroutine fails or is
 * cancelled, that work becomes the first round's strays. */
#include "base/lock.h"
#include "later/later.h"

#include <laneway/foreign.h>

enum { RUNNING = 1, OVER = 2 };

/* Beside the Later in a claim's word. Whichever of its two sides goes last frees the claim. */
enum { HANDLE_GONE = 1, COROUTINE_GONE = 2, SHARED = 4, CLAIM_FLAGS = 7 };

enum { CLAIMS_BETWEEN_SWEEPS = 8 };

struct lw_held {
    LW_ATOMIC(uintptr_t) word; /* a reference, unless the Later has been handed on */
    lw_held *next;
};

struct coroutine {
    struct lw_rounds rounds;
    lw_resume_fn resume;
    void *frame;
    lw_free_fn destroy;
    union lw_function shown;
    lw_later *first;
    LW_ATOMIC(unsigned) state; /* RUNNING stays set once the body has ended */

    struct lw_latch latch; /* for the items of a parallel loop, which act for one round at once */
    lw_held *claims;
    size_t until_sweep;
};

_Static_assert(sizeof(struct coroutine) <= LW_SMALL_BLOCK_SIZE, "a coroutine fits its block");

static struct coroutine *coroutine_of(struct lw_rounds *rounds)
{
    return LW_CONTAINER(rounds, struct coroutine, rounds);
}

/* Claims */

static lw_later *later_in(uintptr_t word)
{
    return (lw_later *)(word & ~(uintptr_t)CLAIM_FLAGS);
}

static bool has_stopped(lw_later *later)
{
    return !later || !(lw_later_state(later) & LW_UNSTOPPED);
}

/* The coroutine's side of a chain of claims goes. With a lender, their work becomes its strays. */
static void end_claims(lw_held *claims, lw_later *lender, struct lw_worklist *list)
{
    for (lw_held *claim = claims, *next; claim; claim = next) {
        next = claim->next;
        /* Acq_rel: pairs with lw_held_end(), so the last sees all use of the claim. Unmodelled: no
         * check has a coroutine. */
        uintptr_t word = lw_exchange(&claim->word, COROUTINE_GONE, LW_ACQ_REL);
        if (word & HANDLE_GONE)
            lw_block_free(claim, LW_SMALL_BLOCK);
        lw_later *later = later_in(word);
        if (!later)
            continue;
        /* A promise borrows nothing, and may be waiting for the frame's end to break it. */
        if (!lender || (word & SHARED && lw_later_is_promise(later))) {
            lw_later_let_go(later, LW_REF, list);
            continue;
        }
        if (!(word & SHARED))
            lw_later_cancel_if_unwanted(later, list);
        lw_flat_map_add_stray(lender, later, list);
    }
}

/* Takes out the claims that nothing needs, so that an endless coroutine does not pile them up. */
static lw_held *sweep_claims(struct coroutine *coroutine)
{
    lw_held *dead = NULL;
    coroutine->until_sweep = CLAIMS_BETWEEN_SWEEPS;
    for (lw_held **at = &coroutine->claims; *at;) {
        lw_held *claim = *at;
        /* Relaxed: once its handle has gone the word is ours, and end_claims() acquires. */
        uintptr_t word = lw_load(&claim->word, LW_RELAXED);
        if (word & HANDLE_GONE && has_stopped(later_in(word))) {
            *at = claim->next;
            claim->next = dead;
            dead = claim;
        } else {
            at = &claim->next;
            coroutine->until_sweep++;
        }
    }
    return dead;
}

__attribute__((noinline)) static lw_held *add_claim(struct lw_task *leader, lw_later *later)
{
    struct lw_rounds *rounds = lw_rounds_of(lw_later_of(leader));
    if (!rounds || has_stopped(later))
        return NULL;
    lw_held *claim = lw_block_alloc(LW_SMALL_BLOCK);
    if (!claim) {
        /* The frame then waits for this work however the coroutine ends. */
        lw_later_let_stray(lw_ref(later));
        return NULL;
    }
    lw_store(&claim->word, (uintptr_t)lw_ref(later), LW_RELAXED);
    struct coroutine *coroutine = coroutine_of(rounds);
    lw_lock_latch(&coroutine->latch, LW_RANK_LEAF);
    lw_held *dead = --coroutine->until_sweep ? NULL : sweep_claims(coroutine);
    claim->next = coroutine->claims;
    coroutine->claims = claim;
    lw_unlock_latch(&coroutine->latch, LW_RANK_LEAF);
    struct lw_worklist list = {0};
    end_claims(dead, NULL, &list);
    lw_worklist_run(&list);
    return claim;
}

lw_held *lw_coroutine_hold(lw_later *later)
{
    struct lw_task *leader = lw_job_leader();
    return lw_unlikely(leader) ? add_claim(leader, later) : NULL;
}

void lw_held_end(lw_held *held, lw_later *later, lw_held_ending how)
{
    if (!held)
        return;
    bool stays = how != LW_HELD_CONSUMED && !has_stopped(later);
    uintptr_t kept = stays ? (uintptr_t)later | (how == LW_HELD_SHARED ? SHARED : 0) : 0;
    /* Acq_rel: pairs with end_claims(). Unmodelled: as there. */
    if (lw_exchange(&held->word, kept | HANDLE_GONE, LW_ACQ_REL) & COROUTINE_GONE)
        lw_block_free(held, LW_SMALL_BLOCK);
    else if (!stays)
        lw_unref(later);
}

/* For the one thread that finds the body stopped for good, and not by a success. */
static void give_up_claims(struct coroutine *coroutine, struct lw_worklist *list)
{
    lw_held *claims = coroutine->claims;
    coroutine->claims = NULL;
    end_claims(claims, coroutine->first, list);
}

/* Rounds */

static void give_up_claims_now(struct coroutine *coroutine)
{
    struct lw_worklist list = {0};
    give_up_claims(coroutine, &list);
    lw_worklist_run(&list);
}

static lw_later *next_round(struct coroutine *coroutine, const lw_suspension *step)
{
    if (!lw_priority_is_valid(step->priority)) {
        lw_later_give_up(step->awaited);
        return lw_later_failed(LW_INVALID, LW_BAD_PRIORITY);
    }
    lw_later *failure;
    lw_later *round = lw_round_new(step->awaited, step->lane, coroutine->shown, &coroutine->rounds,
                                   NULL, &failure);
    if (!round)
        return failure;
    round->task.level = (unsigned)lw_level_of(step->priority) & 7;
    struct lw_worklist list = {0};
    lw_link_depend(&lw_follower_of(round)->input, &list);
    lw_worklist_run(&list);
    return round;
}

static lw_result run_round(struct lw_rounds *rounds)
{
    struct coroutine *coroutine = coroutine_of(rounds);
    if (lw_fetch_or(&coroutine->state, RUNNING, LW_RELAXED) & OVER)
        return (lw_result){.error = LW_CANCELLED};
    lw_suspension step = {.result = {.error = LW_INVALID}};
    coroutine->resume(coroutine->frame, &step);
    if (!step.awaited) {
        if (!step.result.error)
            return lw_ok(lw_settled(step.result), NULL);
        give_up_claims_now(coroutine);
        return step.result;
    }
    /* Release: pairs with end_rounds(), which then has the claims. Unmodelled: as end_claims(). */
    if (lw_fetch_and(&coroutine->state, ~(unsigned)RUNNING, LW_RELEASE) & OVER)
        give_up_claims_now(coroutine);
    /* A round that has been cancelled cancels what it returns. */
    return lw_ok(lw_cancelled() ? step.awaited : next_round(coroutine, &step), NULL);
}

static void end_rounds(struct lw_rounds *rounds, lw_later *round, struct lw_worklist *list)
{
    struct coroutine *coroutine = coroutine_of(rounds);
    /* Acquire: pairs with run_round(). Unmodelled: as there. */
    if (round == coroutine->first && !(lw_fetch_or(&coroutine->state, OVER, LW_ACQUIRE) & RUNNING))
        give_up_claims(coroutine, list);
}

static void free_coroutine(void *rounds)
{
    struct coroutine *coroutine = coroutine_of(rounds);
    lw_free_fn destroy = coroutine->destroy;
    void *frame = coroutine->frame;
    struct lw_worklist list = {0};
    end_claims(coroutine->claims, NULL, &list);
    lw_block_free(coroutine, LW_SMALL_BLOCK);
    lw_worklist_run(&list);
    if (destroy)
        destroy(frame);
}

lw_later *lw_coroutine_start(lw_resume_fn resume, void *frame, lw_free_fn destroy, lw_run_fn shown)
{
    if (!resume)
        return lw_later_refuse(LW_INVALID, LW_NULL_FUNCTION, frame, destroy);
    struct coroutine *coroutine = lw_block_alloc(LW_SMALL_BLOCK);
    if (!coroutine)
        return lw_later_refuse(LW_NO_MEMORY, NULL, frame, destroy);
    *coroutine = (struct coroutine){.rounds = {run_round, end_rounds},
                                    .resume = resume,
                                    .frame = frame,
                                    .destroy = destroy,
                                    .shown.run = shown ? shown : (lw_run_fn)(void (*)(void))resume,
                                    .until_sweep = CLAIMS_BETWEEN_SWEEPS};
    lw_later *failure;
    lw_later *first = lw_round_new(lw_settled(lw_ok(NULL, NULL)), NULL, coroutine->shown,
                                   &coroutine->rounds, free_coroutine, &failure);
    if (!first)
        return failure;
    coroutine->first = first;
    /* It starts on its caller, even while their job waits for room. */
    lw_store(&first->task.mark, 1, LW_RELAXED);
    return lw_stage_subscribe(first);
}
