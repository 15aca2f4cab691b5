#include "registry/validate.h"

#include "base/report.h"

#include <string.h>

enum { LONGEST_NAME = 31 }; /* of a parameter or a counter */

static bool carries_entries(const lw_queue_backend *queue)
{
    return queue->push || queue->pop || queue->push_many || queue->pop_many;
}

/* The name of a field that must be set and is not, or NULL. */
static const char *missing_from_queue(const lw_queue_backend *queue)
{
    if (!queue->create && !queue->create_with)
        return "create";
    if (queue->parameters && !queue->create_with)
        return "create_with";
    if (!queue->counters != !queue->read_counters)
        return queue->counters ? "read_counters" : "counters";
    if (!queue->destroy)
        return "destroy";
    if (queue->attach && !queue->detach)
        return "detach";
    if (queue->detach && !queue->attach)
        return "attach";
    bool pointers =
        queue->push_pointer || queue->pop_pointer || queue->push_pointers || queue->pop_pointers;
    if (pointers && !(queue->push_pointer && queue->pop_pointer))
        return queue->push_pointer ? "pop_pointer" : "push_pointer";
    if (pointers && !(queue->create_with && carries_entries(queue)))
        return NULL;
    if (!queue->push)
        return "push";
    return queue->pop ? NULL : "pop";
}

static const char *missing_from_pool(const lw_pool_backend *pool)
{
    if (!pool->create)
        return "create";
    if (!pool->destroy)
        return "destroy";
    if (!pool->work)
        return "work";
    if (!pool->notify)
        return "notify";
    return pool->interrupt ? NULL : "interrupt";
}

static lw_status require(const char *kind, const char *name, const char *summary,
                         const char *missing, lw_error *error)
{
    if (!name || !*name)
        return lw_error_set(error, LW_INVALID, "the %s has no name", kind);
    if (missing || !summary)
        return lw_error_set(error, LW_INVALID, "%s \"%s\" has no %s", kind, name,
                            missing ? missing : "summary");
    return LW_OK;
}

/* These names become options and columns. */
static lw_status check_name(const lw_queue_backend *queue, const char *kind,
                            const char *const *names, size_t index, lw_error *error)
{
    const char *name = names[index];
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length == 0 || length > LONGEST_NAME || name[length])
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" has a %s named \"%.64s\"; use up to %d lower-case "
                            "letters, digits and underscores",
                            queue->name, kind, name, LONGEST_NAME);
    for (size_t i = 0; i < index; i++)
        if (strcmp(names[i], name) == 0)
            return lw_error_set(error, LW_INVALID, "queue \"%s\" has two %ss named \"%s\"",
                                queue->name, kind, name);
    return LW_OK;
}

static lw_status check_parameters(const lw_queue_backend *queue, lw_error *error)
{
    const char *names[LW_MOST_PARAMETERS];
    for (size_t i = 0; queue->parameters && queue->parameters[i].name; i++) {
        const lw_queue_parameter *parameter = &queue->parameters[i];
        if (i == LW_MOST_PARAMETERS)
            return lw_error_set(error, LW_INVALID, "queue \"%s\" has more than %d parameters",
                                queue->name, LW_MOST_PARAMETERS);
        names[i] = parameter->name;
        if (check_name(queue, "parameter", names, i, error) != LW_OK)
            return LW_INVALID;
        if (parameter->fallback < parameter->least || parameter->fallback > parameter->most)
            return lw_error_set(error, LW_INVALID,
                                "queue \"%s\": the fallback of \"%s\" is not from its least to its "
                                "most",
                                queue->name, parameter->name);
    }
    return LW_OK;
}

static lw_status check_counters(const lw_queue_backend *queue, lw_error *error)
{
    for (size_t i = 0; queue->counters && queue->counters[i]; i++) {
        if (i == LW_MOST_COUNTERS)
            return lw_error_set(error, LW_INVALID, "queue \"%s\" has more than %d counters",
                                queue->name, LW_MOST_COUNTERS);
        if (check_name(queue, "counter", queue->counters, i, error) != LW_OK)
            return LW_INVALID;
    }
    return LW_OK;
}

lw_status lw_validate_queue(const lw_queue_backend *queue, lw_error *error)
{
    lw_status status =
        require("queue", queue->name, queue->summary, missing_from_queue(queue), error);
    if (status != LW_OK)
        return status;
    if (queue->push_pointer && carries_entries(queue) && !queue->create_with)
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" has functions for both entries and pointers; keep one "
                            "set, or add create_with",
                            queue->name);
    if (queue->progress != LW_PROGRESS_BLOCKING && queue->progress != LW_PROGRESS_LOCK_FREE)
        return lw_error_set(error, LW_INVALID,
                            "queue \"%s\" declares an unknown progress guarantee", queue->name);
    if ((unsigned)queue->order > LW_ORDER_RELAXED || (unsigned)queue->roles > LW_ROLES_SPSC)
        return lw_error_set(error, LW_INVALID, "queue \"%s\" declares an unknown order or roles",
                            queue->name);
    status = check_parameters(queue, error);
    return status == LW_OK ? check_counters(queue, error) : status;
}

lw_status lw_validate_module(const lw_module *module, lw_error *error)
{
    if (!module)
        return lw_error_set(error, LW_INVALID, "the module is NULL");
    if (module->abi != LW_BACKEND_ABI)
        return lw_error_set(error, LW_INVALID,
                            "built for backend ABI version %u, but this Laneway has version %d; "
                            "rebuild it against these headers",
                            module->abi, LW_BACKEND_ABI);
    if (!module->queue && !module->pool)
        return lw_error_set(error, LW_INVALID, "the module has neither a queue nor a pool");

    lw_status status = module->queue ? lw_validate_queue(module->queue, error) : LW_OK;
    const lw_pool_backend *pool = module->pool;
    if (status == LW_OK && pool)
        status = require("pool", pool->name, pool->summary, missing_from_pool(pool), error);
    return status;
}
