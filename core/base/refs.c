#include "base/refs.h"

/* Keeps the central count from zero until every stripe is in. */
#define OWNERS_SHARE (INT64_MAX / 2)

unsigned lw_thread_choose_stripe(void)
{
    static LW_ATOMIC(unsigned) threads_seen;
    lw_this_thread.stripe = lw_fetch_add(&threads_seen, 1, LW_RELAXED) % LW_REF_STRIPES + 1;
    return lw_this_thread.stripe;
}

void lw_refs_init(struct lw_refs *refs)
{
    lw_store(&refs->central, OWNERS_SHARE, LW_RELAXED);
}

bool lw_refs_disown(struct lw_refs *refs)
{
    int64_t change = -OWNERS_SHARE;
    for (int stripe = 0; stripe < LW_REF_STRIPES; stripe++)
        /* Acquire: pairs with the stripe's release in lw_refs_drop(). */
        change += lw_fetch_or(&refs->stripes[stripe].count, LW_STRIPE_RETIRED, LW_ACQUIRE) /
                  LW_STRIPE_ONE;
    /* Acq_rel: pairs with the central count's change in lw_refs_drop(). */
    return lw_fetch_add(&refs->central, change, LW_ACQ_REL) == -change;
}

void lw_refs_count_privately(struct lw_refs *refs)
{
    lw_this_thread.owns_count_of = refs;
}

void lw_refs_hand_in_count(void)
{
    struct lw_thread *thread = &lw_this_thread;
    lw_fetch_add(lw_refs_stripe(thread->owns_count_of), thread->own_count * LW_STRIPE_ONE,
                 LW_RELAXED);
    thread->owns_count_of = NULL;
    thread->own_count = 0;
}
