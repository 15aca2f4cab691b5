/* What the library knows about the calling thread. The types that it points to belong to the layers
 * above, which alone look inside them. */
#ifndef LW_BASE_THREAD_STATE_H
#define LW_BASE_THREAD_STATE_H

#include "base/blocks.h"
#include "base/dlist.h"
#include "base/thread.h"

#include <laneway/backend.h>

/* On whose behalf a thread is acting. Plain data: a thread that helps with a parallel loop takes
 * on the caller's, and goes back to its own afterwards. */
struct lw_role {
    lw_worker *worker;           /* whose task this is, if a lane's worker's */
    lw_lane *lane;               /* that worker's lane, or the strand of its task */
    struct lw_domain *works_for; /* it may post there during the drain, and not shut that down */
    struct lw_task *task;        /* whose function is running; NULL for a plain post */
    struct lw_context *context;  /* the current one, or NULL; not a reference */
    uint32_t generation;         /* see lane/task.h */
    uint32_t is_main;            /* lent by a main thread */
};

/* A task can run, and close its runtime, before the call that posted it has returned. A listed
 * thread shows lw_close here where it is posting, which is cheaper than a reference. This is not
 * thread-local, since a thread that first posts in its last destructor is never unlisted. */
struct lw_poster {
    alignas(LW_CACHE_LINE) LW_ATOMIC(struct lw_domain *) posting_to;
    struct lw_poster *next_free;
    unsigned number; /* below LW_MOST_POSTERS; the next thread to be listed may get the same */
};

/* See timer/due.h. */
struct lw_reckoning {
    uint64_t ticks, time; /* read in that order */
    uint64_t span;        /* in ticks; 0 until the first use */
    uint64_t latest;
    double ns_per_tick;
};

enum { LW_MOST_POSTERS = 4096 };

struct lw_thread {
    struct lw_role role;

    /* Posting. */
    uintptr_t own_function;   /* of the running task, until that posts it again */
    struct lw_poster *poster; /* NULL unless it is listed */
    uint32_t turn_left;       /* posts that may pass the line of turn_lane; see lane/line.c */
    bool posts_for_another;   /* a blocked producer's post, so no arrow starts here */
    const lw_lane *turn_lane, *asked_for_room;

    struct lw_worklist *worklist; /* the innermost that it is working through */
    unsigned worklist_depth;
    unsigned ranks_held;                 /* see lock.h; kept only where invariants are checked */
    const void *polled;                  /* the Later that it last found unsettled */
    uint32_t sweep_chances;              /* see later/link.c */
    const void *fresh_ref;               /* see lw_ok_new_ref */
    uint8_t spins_to_skip, spin_penalty; /* see later/await.c */

    /* A worker counts its references to its own domain here; see refs.h. */
    struct lw_refs *owns_count_of;
    int64_t own_count;
    unsigned stripe;      /* 0 until chosen */
    unsigned timer_shard; /* how far it has moved on from the one that its stripe gives */
    struct lw_reckoning reckoning;

    LW_ATOMIC(unsigned) main_of; /* runtimes; written under the process lock */
    pid_t traced_id;             /* the kernel's number for it; 0 until a trace needs that */
    bool found_no_poster;
    void (*at_exit)(void);
    bool cleans_up_at_exit, is_exiting;
    bool lingers; /* its clean-up waits for one round of destructors, so as to follow the host's */

    struct lw_spares spares[LW_BLOCK_CLASSES];
};

extern LW_THREAD_LOCAL struct lw_thread lw_this_thread;

/* Arranges for at_exit to be called, and the spare blocks freed, when the thread ends. False
 * without memory, and once the thread is ending. */
bool lw_thread_clean_up_at_exit(void);

static inline bool lw_thread_is_main(void)
{
    return lw_load(&lw_this_thread.main_of, LW_RELAXED) != 0 || lw_this_thread.role.is_main;
}

static inline void lw_role_restore(const struct lw_role *role)
{
    lw_this_thread.role = *role;
}

/* Whatever the block does to the thread's role is undone however the block is left. */
#define LW_RESTORE_ROLE_AFTER_SCOPE                                                                \
    __attribute__((cleanup(lw_role_restore), unused)) const struct lw_role lw_outer_role =         \
        lw_this_thread.role

#endif
