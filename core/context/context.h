/* A context as the lanes read it. Only its count of references changes. */
#ifndef LW_CONTEXT_CONTEXT_H
#define LW_CONTEXT_CONTEXT_H

#include "base/annotated_atomics.h"

#include <laneway/context.h>

enum { LW_LABEL_WORDS = (LW_LABEL_SHOWN_BYTES + 1) / sizeof(uint64_t) };

/* The part of a label that is shown, padded with zeros. It is copied, so that nothing that looks at
 * a task need keep its context alive. */
union lw_label {
    char text[LW_LABEL_SHOWN_BYTES + 1];
    uint64_t words[LW_LABEL_WORDS];
};

struct lw_context {
    LW_ATOMIC(size_t) refs;
    char apart[64 - sizeof(size_t)]; /* from what workers read while others count */
    uint64_t id;
    void *pointer;
    lw_free_fn free_pointer;
    union lw_label shown;
    char long_label[]; /* "" if shown has all of it */
};

#endif
