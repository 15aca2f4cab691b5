/* A context says which request a task belongs to. Work takes the context that is current where it
 * is posted, submitted, armed or attached, and has it as the current one while it runs. So whatever
 * that work leads to has it too. A stage or callback that is attached where none is current takes
 * its source's, and a member of a group the group's. Any thread; nothing here blocks. */
#ifndef LANEWAY_CONTEXT_H
#define LANEWAY_CONTEXT_H

#include <laneway/config.h>
#include <laneway/lane.h>

LW_BEGIN_DECLS

typedef struct lw_context lw_context;

/* Traces and commands show a label up to this many bytes. */
#define LW_LABEL_SHOWN_BYTES 63

/* Copies label, which may be NULL. The caller owns one reference, and each task or Later that has
 * the context keeps another until it is freed. The last calls free_pointer once, on any thread.
 * So what pointer owns must not keep such a Later until then. NULL without memory, and pointer has
 * then been freed. */
LW_API LW_MUST_USE lw_context *lw_context_new(const char *label, uint64_t id, void *pointer,
                                              lw_free_fn free_pointer);

/* Both accept NULL. lw_context_ref returns its argument. */
LW_API lw_context *lw_context_ref(lw_context *context);
LW_API void lw_context_unref(lw_context *context);

/* Makes context, which may be NULL, current on this thread, and returns the one that was. It takes
 * no reference: keep the context alive until you have swapped the other back in. The end of a task
 * undoes any swap that it made. */
LW_API lw_context *lw_context_swap(lw_context *context);

/* Lent, or NULL. */
LW_API lw_context *lw_context_current(void);

/* For NULL these give "", 0 and NULL. */
LW_API const char *lw_context_label(const lw_context *context);
LW_API uint64_t lw_context_id(const lw_context *context);
LW_API void *lw_context_pointer(const lw_context *context);

/* One run of a task. Lent to a hook; later versions may add fields. */
typedef struct lw_task_info {
    const char *lane; /* "" for a stage or callback that has none */
    void (*function)(void);
    lw_context *context; /* NULL if it has none */
    lw_priority priority;
    bool begins_job; /* it met the lane's policy, and does not follow from other work */
    uint64_t wait_ns;
    /* These two are 0 before the task. */
    uint64_t run_ns;
    int error;
} lw_task_info;

/* What the first returns for a run, such as a span, is given to the second as token. */
typedef void *(*lw_before_task_hook)(const lw_task_info *task, void *arg);
typedef void (*lw_after_task_hook)(const lw_task_info *task, void *token, void *arg);

/* The hooks are called around every task that runs, on its thread, and must not throw. Either may
 * be NULL. A runtime keeps the hooks that it was opened with across reloads; arg stays the caller's
 * and must outlive the runtime's Laters. */
LW_API void lw_config_set_task_hooks(lw_config *config, lw_before_task_hook before,
                                     lw_after_task_hook after, void *arg);

LW_END_DECLS
#endif
