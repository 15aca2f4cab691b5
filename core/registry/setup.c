/* What a queue is made for, held against what its backend declares. */
#include <laneway/registry.h>

#include "base/report.h"
#include "registry/validate.h"

#include <inttypes.h>

const char *lw_order_name(lw_order order)
{
    static const char *const names[] = {"fifo", "per-producer", "relaxed"};
    return (unsigned)order <= LW_ORDER_RELAXED ? names[order] : "unknown";
}

const char *lw_roles_name(lw_roles roles)
{
    static const char *const names[] = {"mpmc", "spmc", "mpsc", "spsc"};
    return (unsigned)roles <= LW_ROLES_SPSC ? names[roles] : "unknown";
}

static size_t largest_size_of(const lw_queue_backend *backend)
{
    return backend->largest_size && backend->largest_size < LW_FIFO_MOST_ENTRIES
               ? backend->largest_size
               : LW_FIFO_MOST_ENTRIES;
}

/* A lane rounds its capacity up to a power of two, and asks for as much again for dead entries. */
static size_t largest_capacity_of(const lw_queue_backend *backend)
{
    size_t capacity = LW_FIFO_MOST_ENTRIES / 2;
    while (2 * capacity > largest_size_of(backend))
        capacity /= 2;
    return capacity;
}

lw_status lw_queue_suits_lane(const lw_queue_backend *backend, size_t capacity, bool relaxed_order,
                              lw_error *error)
{
    if (!backend)
        return lw_error_set(error, LW_INVALID, "the backend is NULL");
    if (backend->roles & LW_ROLES_SPMC)
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" allows a single producer, but any thread may post to a "
                            "lane; choose another queue",
                            backend->name);
    if (backend->roles & LW_ROLES_MPSC)
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" allows a single consumer, but eviction, reload and "
                            "shutdown take from a lane as its workers do; choose another queue",
                            backend->name);
    if (capacity > largest_capacity_of(backend))
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" holds at most %zu entries, enough for a queue-capacity "
                            "of %zu but not of %zu; lower it, or choose another queue",
                            backend->name, largest_size_of(backend), largest_capacity_of(backend),
                            capacity);
    if (backend->order != LW_ORDER_FIFO && !relaxed_order)
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" %s, but a lane starts tasks of one priority in the order "
                            "posted; choose another queue, or set queue-order: relaxed",
                            backend->name,
                            backend->order == LW_ORDER_PER_PRODUCER
                                ? "keeps order only for each producer"
                                : "does not keep order");
    return LW_OK;
}

static void fill_threads(const lw_queue_backend *backend, lw_queue_setup *setup)
{
    if (!setup->threads)
        setup->threads = LW_DEFAULT_THREADS;
    if (!setup->producers)
        setup->producers = backend->roles & LW_ROLES_SPMC ? 1 : setup->threads;
    if (!setup->consumers)
        setup->consumers = backend->roles & LW_ROLES_MPSC ? 1 : setup->threads;
}

static lw_status accept_parameters(const lw_queue_backend *backend, const uint64_t *values,
                                   lw_error *error)
{
    for (size_t i = 0; values && backend->parameters && backend->parameters[i].name; i++) {
        const lw_queue_parameter *parameter = &backend->parameters[i];
        if (values[i] < parameter->least || values[i] > parameter->most)
            return lw_error_set(error, LW_INVALID,
                                "queue \"%s\" takes a %s from %" PRIu64 " to %" PRIu64
                                "%s, not %" PRIu64,
                                backend->name, parameter->name, parameter->least, parameter->most,
                                parameter->is_duration ? " ns" : "", values[i]);
    }
    return LW_OK;
}

lw_status lw_queue_accepts(const lw_queue_backend *backend, const lw_queue_setup *setup,
                           lw_error *error)
{
    if (!backend || !setup)
        return lw_error_set(error, LW_INVALID, "the backend or the setup is NULL");
    if (lw_validate_queue(backend, error) != LW_OK)
        return LW_INVALID;
    if (setup->most_entries == 0 || setup->most_entries > largest_size_of(backend))
        return lw_error_set(error, LW_INVALID, "queue \"%s\" holds from 1 to %zu entries, not %zu",
                            backend->name, largest_size_of(backend), setup->most_entries);
    if (backend->roles & LW_ROLES_SPMC && setup->producers > 1)
        return lw_error_set(error, LW_INVALID, "queue \"%s\" allows a single producer, not %u",
                            backend->name, setup->producers);
    if (backend->roles & LW_ROLES_MPSC && setup->consumers > 1)
        return lw_error_set(error, LW_INVALID, "queue \"%s\" allows a single consumer, not %u",
                            backend->name, setup->consumers);
    if (setup->pointers && !backend->push_pointer)
        return lw_error_set(error, LW_INVALID, "queue \"%s\" has no functions for pointers",
                            backend->name);
    return accept_parameters(backend, setup->parameters, error);
}

lw_status lw_queue_create(const lw_queue_backend *backend, const lw_queue_setup *setup,
                          void **queue, lw_error *error)
{
    if (!queue)
        return lw_error_set(error, LW_INVALID, "there is nowhere to put the queue");
    if (lw_queue_accepts(backend, setup, error) != LW_OK)
        return LW_INVALID;
    uint64_t fallbacks[LW_MOST_PARAMETERS] = {0};
    for (size_t i = 0; backend->parameters && backend->parameters[i].name; i++)
        fallbacks[i] = backend->parameters[i].fallback;
    lw_queue_setup whole = *setup;
    fill_threads(backend, &whole);
    whole.pointers |= !backend->push;
    if (!whole.parameters)
        whole.parameters = fallbacks;
    bool only_size = !setup->threads && !setup->producers && !setup->consumers &&
                     !setup->pointers && !setup->parameters;
    if (backend->create && (only_size || !backend->create_with))
        *queue = backend->create(whole.most_entries);
    else
        *queue = backend->create_with(&whole);
    if (!*queue)
        return lw_error_set(error, LW_NO_MEMORY, "queue \"%s\" could not be created",
                            backend->name);
    return LW_OK;
}
