#include "scatter/activation.h"

LW_THREAD_LOCAL struct lw_nesting lw_nesting;
LW_ATOMIC(unsigned) lw_scatter_generation;

/* In the child, on the thread that forked. Every call that it is inside is the parent's. */
static void disown_calls(void)
{
    lw_fetch_add(&lw_scatter_generation, 1, LW_RELAXED);
    for (struct lw_activation *activation = lw_nesting.activation; activation;
         activation = activation->outer) {
        activation->pool = NULL;
        if (activation->stop)
            lw_store(activation->stop, LW_CLOSED, LW_RELAXED);
    }
}

__attribute__((constructor)) static void disown_calls_at_fork(void)
{
    (void)pthread_atfork(NULL, NULL, disown_calls);
}

void lw_stop_with(LW_ATOMIC(int) *stop, lw_status reason)
{
    int seen = lw_stop_reason(stop);
    while (seen != reason && (seen == LW_OK || seen == LW_CANCELLED) &&
           !lw_cas(stop, &seen, reason, LW_RELAXED, LW_RELAXED))
        continue;
}

unsigned lw_scatter_thread_index(void)
{
    return lw_nesting.index;
}

void lw_scatter_stop(void)
{
    const struct lw_activation *activation = lw_nesting.activation;
    if (activation && activation->stop)
        lw_stop_with(activation->stop, LW_CANCELLED);
}

bool lw_scatter_stopped(void)
{
    const struct lw_activation *activation = lw_nesting.activation;
    return activation && activation->stop && lw_stop_reason(activation->stop) != LW_OK;
}
