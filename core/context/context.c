#include "context/context.h"
#include "base/text.h"
#include "base/thread_state.h"

#include <stdlib.h>
#include <string.h>

lw_context *lw_context_new(const char *label, uint64_t id, void *pointer, lw_free_fn free_pointer)
{
    label = label ? label : "";
    size_t length = strlen(label);
    size_t long_length = length > LW_LABEL_SHOWN_BYTES ? length : 0;
    lw_context *context = malloc(sizeof *context + long_length + 1);
    if (!context) {
        if (free_pointer)
            free_pointer(pointer);
        return NULL;
    }
    *context = (lw_context){.refs = 1, .id = id, .pointer = pointer, .free_pointer = free_pointer};
    memcpy(context->shown.text, label,
           long_length ? lw_utf8_cut(label, LW_LABEL_SHOWN_BYTES) : length);
    memcpy(context->long_label, label, long_length);
    context->long_label[long_length] = '\0';
    return context;
}

lw_context *lw_context_ref(lw_context *context)
{
    if (context)
        lw_fetch_add(&context->refs, 1, LW_RELAXED);
    return context;
}

void lw_context_unref(lw_context *context)
{
    /* Acq_rel: pairs with every other unref, so the last sees all use of the pointer. Unmodelled:
     * no check has a context. */
    if (!context || lw_fetch_sub(&context->refs, 1, LW_ACQ_REL) != 1)
        return;
    void *pointer = context->pointer;
    lw_free_fn free_pointer = context->free_pointer;
    /* Whatever free_pointer posts must not take it. */
    if (lw_this_thread.role.context == context)
        lw_this_thread.role.context = NULL;
    free(context);
    if (free_pointer)
        free_pointer(pointer);
}

lw_context *lw_context_swap(lw_context *context)
{
    lw_context *previous = lw_this_thread.role.context;
    lw_this_thread.role.context = context;
    return previous;
}

lw_context *lw_context_current(void)
{
    return lw_this_thread.role.context;
}

const char *lw_context_label(const lw_context *context)
{
    return !context ? "" : *context->long_label ? context->long_label : context->shown.text;
}

uint64_t lw_context_id(const lw_context *context)
{
    return context ? context->id : 0;
}

void *lw_context_pointer(const lw_context *context)
{
    return context ? context->pointer : NULL;
}
