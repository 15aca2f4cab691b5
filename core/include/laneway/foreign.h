/* For bindings to other languages. Any thread; nothing here blocks.
 *
 * Many foreign-function interfaces cannot make a callback that takes or returns a struct. Wherever
 * Laneway wants such a function, give it the adapter of that type below, with an lw_foreign as its
 * argument. The lw_foreign is the caller's memory, which the call's free_arg may release. */
#ifndef LANEWAY_FOREIGN_H
#define LANEWAY_FOREIGN_H

#include <laneway/later.h>

LW_BEGIN_DECLS

/* input is lent, and is a success with a NULL value for a task. *out starts as one too. */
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

/* To start a coroutine on its caller. As lw_flat_map on a NULL value and with no lane, but fn does
 * not wait for earlier submits of its job to get room. */
LW_API LW_MUST_USE lw_later *lw_flat_map_now(lw_flat_map_fn fn, void *arg, lw_free_fn free_arg);

#define LW_CELL_SIZE 64

/* LW_CELL_SIZE bytes for a closure or a value, uninitialised and aligned as by malloc, or NULL.
 * Cells are kept for reuse, so a steady load does not call malloc, whichever threads free them. */
LW_API LW_MUST_USE void *lw_cell_alloc(void);
/* An lw_free_fn. Accepts NULL. */
LW_API void lw_cell_free(void *cell);

LW_END_DECLS
#endif
