/* For bindings to other languages. Any thread; nothing here blocks.
 *
 * Many foreign-function interfaces cannot make a callback that takes or returns a struct. Wherever
 * Laneway wants such a function, give it the adapter of that type below, with an lw_foreign as its
 * argument. The lw_foreign is the caller's memory, which the call's free_arg may release. */
#ifndef LANEWAY_FOREIGN_H
#define LANEWAY_FOREIGN_H

#include <laneway/later.h>

LW_BEGIN_DECLS

/* input is lent, and is a success with a NULL value for a task. Write the whole of *out: it starts
 * as a failure that says the function set no result, except that for lw_foreign_done it starts as a
 * success. */
typedef void (*lw_foreign_fn)(const lw_result *input, void *arg, lw_result *out);

typedef struct lw_foreign {
    lw_foreign_fn fn;
    void *arg;
} lw_foreign;

/* An lw_task_fn, an lw_map_fn, an lw_recover_fn and an lw_done_fn. The last frees *out. Each fails
 * with LW_INVALID if foreign or its fn is NULL. */
LW_API lw_result lw_foreign_task(void *foreign);
LW_API lw_result lw_foreign_map(void *value, void *foreign);
LW_API lw_result lw_foreign_recover(lw_result failure, void *foreign);
LW_API void lw_foreign_done(lw_result result, void *foreign);

/* An lw_map_fn for the stages of a pipeline, whose argument is an array of lw_foreign: first the
 * source's, for lw_foreign_task, and then one for each stage. */
LW_API lw_result lw_foreign_stage(void *item, void *foreigns);

/* The error of a failure that stands for another language's exception. */
#define LW_EXCEPTION 0x7fffffff

/* Where a coroutine has stopped. If awaited is not NULL, that reference is consumed, and the
 * coroutine is resumed on lane (may be NULL) at priority once it has settled, unless as cancelled.
 * Otherwise the coroutine has ended with result, which is taken. */
typedef struct lw_suspension {
    lw_later *awaited;
    lw_lane *lane;
    lw_priority priority;
    lw_result result;
} lw_suspension;

typedef void (*lw_resume_fn)(void *frame, lw_suspension *out);

/* Resumes a coroutine on the caller, and gives the Later of its result. It is one job, as a loop of
 * lw_flat_map rounds is. destroy is called once, after all that it awaited has stopped. shown (may
 * be NULL) is never called: traces and commands give its name. */
LW_API LW_MUST_USE lw_later *lw_coroutine_start(lw_resume_fn resume, void *frame,
                                                lw_free_fn destroy, lw_run_fn shown);

/* What a coroutine awaits to move to a lane: an empty task that meets the lane's policy. On a
 * strand or a lane of one thread, the coroutine or callback that follows it there runs straight
 * after it. Its value is NULL unless it ran on the calling thread. */
LW_API LW_MUST_USE lw_later *lw_coroutine_move(lw_lane *lane, lw_priority priority);

/* A running coroutine's note of a Later that its body has made, whose work may borrow the frame. If
 * the coroutine fails or is cancelled, that Later is cancelled unless a stage or thread waits for
 * it, and the frame is kept until its work has stopped. */
typedef struct lw_held lw_held;

typedef enum lw_held_ending {
    LW_HELD_CONSUMED, /* the coroutine forgets the Later */
    LW_HELD_DROPPED,  /* nothing changes for the coroutine */
    LW_HELD_SHARED    /* the frame is still kept for it, but it is not cancelled */
} lw_held_ending;

/* NULL outside a coroutine, and wherever no note is needed. The caller keeps its reference. */
LW_API LW_MUST_USE lw_held *lw_coroutine_hold(lw_later *later);
/* Call it once, with the same Later, before that reference goes. Accepts a NULL held. */
LW_API void lw_held_end(lw_held *held, lw_later *later, lw_held_ending how);

#define LW_CELL_SIZE 64

/* LW_CELL_SIZE bytes for a closure or a value, uninitialised and aligned as by malloc, or NULL.
 * Cells are kept for reuse, so a steady load does not call malloc, whichever threads free them. */
LW_API LW_MUST_USE void *lw_cell_alloc(void);
/* An lw_free_fn. Accepts NULL. */
LW_API void lw_cell_free(void *cell);

LW_END_DECLS
#endif
