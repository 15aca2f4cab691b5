#include "queue/subject.h"

#include <string.h>

const lw_queue_backend *backend_named(const char *name)
{
    const lw_queue_backend *backend = lw_queue_find(name, NULL);
    return backend || strcmp(name, faa_bound.name) != 0 ? backend : &faa_bound;
}

bool needs_adapter(const lw_queue_backend *backend, const lw_queue_setup *setup)
{
    return !setup->pointers && !backend->push;
}

/* The adapter shows its queue only to destroy, when every handle has been detached. */
static void *bare_queue;

static void keep_bare_queue(void *queue)
{
    bare_queue = queue;
}

bool subject_open(struct subject *subject, const lw_queue_backend *backend,
                  const lw_queue_setup *setup, lw_error *error)
{
    *subject = (struct subject){.backend = *backend};
    struct port *port = &subject->shared;
    if (needs_adapter(backend, setup)) {
        subject->backend.destroy = keep_bare_queue;
        lw_fifo *fifo = &subject->adapter;
        if (lw_fifo_open_with(&subject->backend, setup, fifo, error) != LW_OK)
            return false;
        *port = (struct port){.self = fifo->self,
                              .push = fifo->push,
                              .pop = fifo->pop,
                              .push_many = fifo->push_many,
                              .pop_many = fifo->pop_many};
        return true;
    }
    if (setup->pointers)
        *port = (struct port){.push_pointer = backend->push_pointer,
                              .pop_pointer = backend->pop_pointer,
                              .push_pointers = backend->push_pointers,
                              .pop_pointers = backend->pop_pointers};
    else
        *port = (struct port){.push = backend->push,
                              .pop = backend->pop,
                              .push_many = backend->push_many,
                              .pop_many = backend->pop_many};
    return lw_queue_create(backend, setup, &port->self, error) == LW_OK;
}

static bool gives_handles(const struct subject *subject)
{
    return subject->backend.attach && !subject->adapter.self;
}

bool subject_join(const struct subject *subject, struct port *port)
{
    *port = subject->shared;
    if (gives_handles(subject))
        port->self = subject->backend.attach(port->self);
    return port->self != NULL;
}

void subject_leave(const struct subject *subject, const struct port *port)
{
    if (gives_handles(subject))
        subject->backend.detach(subject->shared.self, port->self);
}

void subject_finish(struct subject *subject, uint64_t totals[LW_MOST_COUNTERS])
{
    if (!subject->backend.read_counters)
        return;
    bare_queue = subject->shared.self;
    if (subject->adapter.self)
        subject->adapter.destroy(subject->adapter.self);
    uint64_t counts[LW_MOST_COUNTERS] = {0};
    subject->backend.read_counters(bare_queue, counts);
    for (size_t i = 0; i < LW_MOST_COUNTERS; i++)
        totals[i] += counts[i];
}
