/* A reference count that threads can change without sharing a cache line, in the manner of Linux's
 * percpu-refcount. Each thread counts in its own stripe, which may go negative. Only when the owner
 * lets go does the total matter: it then retires the stripes one by one into a central count.
 *
 * A thread that the owner joins before it lets go needs no atomic operation at all. It keeps a
 * count of its own, and adds that to its stripe as it ends. */
#ifndef LW_BASE_REFS_H
#define LW_BASE_REFS_H

#include "base/annotated_atomics.h"
#include "base/thread_state.h"

enum { LW_REF_STRIPES = 32, LW_STRIPE_RETIRED = 1, LW_STRIPE_ONE = 2 };

struct lw_refs {
    struct {
        alignas(LW_CACHE_LINE) LW_ATOMIC(int64_t) count;
    } stripes[LW_REF_STRIPES];
    LW_ATOMIC(int64_t) central;
};

unsigned lw_thread_choose_stripe(void);

/* A small number that differs between threads as far as it can. */
static inline unsigned lw_thread_stripe(void)
{
    return lw_likely(lw_this_thread.stripe) ? lw_this_thread.stripe : lw_thread_choose_stripe();
}

static inline LW_ATOMIC(int64_t) *lw_refs_stripe(struct lw_refs *refs)
{
    return &refs->stripes[lw_thread_stripe() % LW_REF_STRIPES].count;
}

void lw_refs_init(struct lw_refs *refs);

/* The caller already has a reference, or the owner has not let go. */
static inline void lw_refs_add(struct lw_refs *refs)
{
    if (lw_this_thread.owns_count_of == refs)
        lw_this_thread.own_count++;
    else if (lw_fetch_add(lw_refs_stripe(refs), LW_STRIPE_ONE, LW_RELAXED) & LW_STRIPE_RETIRED)
        lw_fetch_add(&refs->central, 1, LW_RELAXED);
}

/* This and lw_refs_disown return true for the last reference. */
static inline bool lw_refs_drop(struct lw_refs *refs)
{
    if (lw_this_thread.owns_count_of == refs) {
        lw_this_thread.own_count--;
        return false;
    }
    /* Release, then acq_rel: pair with lw_refs_disown() and with the last drop, which frees. */
    return lw_fetch_sub(lw_refs_stripe(refs), LW_STRIPE_ONE, LW_RELEASE) & LW_STRIPE_RETIRED &&
           lw_fetch_sub(&refs->central, 1, LW_ACQ_REL) == 1;
}

bool lw_refs_disown(struct lw_refs *refs);

/* The two ends of a thread that the owner will join. */
void lw_refs_count_privately(struct lw_refs *refs);
void lw_refs_hand_in_count(void);

#endif
