/* Runs every check on a backend, and adds its line to a table and its faults to the notes. */
#ifndef HARNESS_CHECK_VERDICT_H
#define HARNESS_CHECK_VERDICT_H

#include "frame/options.h"
#include "frame/table.h"

#include <laneway/registry.h>

struct session {
    const struct arguments *arguments;
    struct table queues, pools;
    FILE *notes;
    bool failed, interrupted;
};

void verdict_on_queue(struct session *session, const lw_queue_backend *queue);
void verdict_on_pool(struct session *session, const lw_pool_backend *pool);

#endif
