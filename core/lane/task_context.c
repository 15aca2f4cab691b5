/* A Later has no word to spare, and most tasks have no context. So one that has is given a larger
 * block, and keeps its context in the word before itself. */
#include "lane/task.h"

#include <stdlib.h>

static lw_context **word_before(const struct lw_task *task)
{
    return (lw_context **)(uintptr_t)task - 1;
}

static enum lw_block_class class_with_context(enum lw_block_class size)
{
    return size == LW_SMALL_BLOCK ? LW_MEDIUM_BLOCK : LW_LARGE_BLOCK;
}

void *lw_task_alloc_with_context(enum lw_block_class size)
{
    lw_context **block = lw_block_alloc(class_with_context(size));
    return block ? block + 1 : NULL;
}

void *lw_task_calloc(size_t size, const lw_context *context)
{
    size_t before = context ? alignof(max_align_t) : 0;
    char *memory = calloc(1, before + size);
    return memory ? memory + before : NULL;
}

void lw_task_take_context(struct lw_task *task, lw_context *context)
{
    *word_before(task) = lw_context_ref(context);
    task->whose_context = LW_OWN_CONTEXT;
}

lw_context *lw_task_find_context(const struct lw_task *task)
{
    if (task->whose_context == LW_SUBJECTS_CONTEXT)
        task = lw_task_subject((struct lw_task *)(uintptr_t)task);
    return *word_before(task);
}

void lw_task_free_with_context(struct lw_task *task, enum lw_block_class size)
{
    lw_context *context = *word_before(task);
    lw_block_free(word_before(task), class_with_context(size));
    lw_context_unref(context);
}

void lw_task_free_large(struct lw_task *task)
{
    lw_context *context = lw_task_context(task);
    free((char *)task - (context ? alignof(max_align_t) : 0));
    lw_context_unref(context);
}
