/* What one event has set off and has yet to be done. Steps are linked through the objects that they
 * concern, so a work list allocates nothing, a long cascade needs no stack, and code under a lock
 * can leave things for after it. Zeroed memory is an empty list.
 *
 * A step that must run users' code is a call. Other steps go first, so slow code delays no other
 * lane's work; and calls alone can be put off, or given to another thread. */
#ifndef LW_BASE_WORKLIST_H
#define LW_BASE_WORKLIST_H

#include "base/thread_state.h"

struct lw_step;
typedef void (*lw_step_taker)(struct lw_step *step, struct lw_worklist *list);

struct lw_step {
    struct lw_step *next;
    lw_step_taker take;
};

struct lw_steps {
    struct lw_step *first, *last;
};

struct lw_worklist {
    struct lw_steps steps, calls;
    struct lw_worklist *outer;
    bool keeps_calls; /* running it leaves the calls on it */
};

/* Users' code that settles a Later starts a list inside a list. This deep, calls are put off to the
 * outer one, so that users' own recursion needs no stack either. */
enum { LW_DEEPEST_WORKLIST = 16 };

static inline void lw_steps_append(struct lw_steps *steps, struct lw_step *step, lw_step_taker take)
{
    *step = (struct lw_step){NULL, take};
    *(steps->first ? &steps->last->next : &steps->first) = step;
    steps->last = step;
}

static inline void lw_steps_take_over(struct lw_steps *steps, struct lw_steps *from)
{
    if (!from->first)
        return;
    *(steps->first ? &steps->last->next : &steps->first) = from->first;
    steps->last = from->last;
    from->first = NULL;
}

static inline void lw_worklist_add(struct lw_worklist *list, struct lw_step *step,
                                   lw_step_taker take)
{
    lw_steps_append(&list->steps, step, take);
}

static inline void lw_worklist_add_first(struct lw_worklist *list, struct lw_step *step,
                                         lw_step_taker take)
{
    *step = (struct lw_step){list->steps.first, take};
    if (!list->steps.first)
        list->steps.last = step;
    list->steps.first = step;
}

static inline void lw_worklist_add_call(struct lw_worklist *list, struct lw_step *step,
                                        lw_step_taker take)
{
    lw_steps_append(&list->calls, step, take);
}

/* May whoever is filling the list run users' code there and then? */
static inline bool lw_worklist_may_call(const struct lw_worklist *list)
{
    return !list->keeps_calls && lw_this_thread.worklist_depth < LW_DEEPEST_WORKLIST;
}

void lw_worklist_work_through(struct lw_worklist *list);

/* Hold no lock. If users' code leaves by an exception, the rest is done on the way out. */
static inline void lw_worklist_run(struct lw_worklist *list)
{
    if (list->steps.first || list->calls.first)
        lw_worklist_work_through(list);
}

/* For a thread that is about to wait, perhaps for something on one of its own lists: takes one step
 * from them. False if there was none. */
bool lw_worklist_help(void);

/* In the child of a fork: the steps on this thread's lists are the parent's. */
void lw_worklist_abandon_all(void);

#endif
