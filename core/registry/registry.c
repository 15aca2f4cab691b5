/* The list of backends: the built-in ones, then those registered. It only grows, so it needs
 * no lock. */
#include <laneway/registry.h>

#include "base/report.h"
#include "base/sanitizer.h"
#include "registry/built_in.h"
#include "registry/validate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { QUEUE, POOL };

static const char *const kind_names[] = {"queue", "pool"};

struct registration {
    lw_module module;
    LW_ATOMIC(struct registration *) next;
};

static LW_ATOMIC(struct registration *) registrations;

/* NULL if the module has no backend of this kind. */
static const char *name_in(const lw_module *module, enum kind kind)
{
    if (kind == QUEUE)
        return module->queue ? module->queue->name : NULL;
    return module->pool ? module->pool->name : NULL;
}

static const lw_module *module_at(enum kind kind, size_t index)
{
    for (const lw_module *const *module = lw_built_in_modules; *module; module++)
        if (name_in(*module, kind) && index-- == 0)
            return *module;
    /* Acquire: pairs with the compare-and-set in lw_register(). */
    for (struct registration *each = lw_load(&registrations, LW_ACQUIRE); each;
         each = lw_load(&each->next, LW_ACQUIRE)) {
        lw_sanitizer_acquire(each);
        if (name_in(&each->module, kind) && index-- == 0)
            return &each->module;
    }
    return NULL;
}

static const lw_module *module_named(enum kind kind, const char *name)
{
    const lw_module *module;
    for (size_t i = 0; (module = module_at(kind, i)); i++)
        if (strcmp(name_in(module, kind), name) == 0)
            break;
    return module;
}

static const lw_module *find(enum kind kind, const char *name, lw_error *error)
{
    const lw_module *module = module_named(kind, name);
    if (module)
        return module;

    char known[sizeof error->message] = "";
    size_t used = 0;
    for (size_t i = 0; used < sizeof known && (module = module_at(kind, i)); i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                                 name_in(module, kind));
    lw_error_set(error, LW_INVALID, "unknown %s \"%.64s\"; the %ss are %s", kind_names[kind], name,
                 kind_names[kind], known);
    return NULL;
}

const lw_queue_backend *lw_queue_at(size_t index)
{
    const lw_module *module = module_at(QUEUE, index);
    return module ? module->queue : NULL;
}

const lw_pool_backend *lw_pool_at(size_t index)
{
    const lw_module *module = module_at(POOL, index);
    return module ? module->pool : NULL;
}

const lw_queue_backend *lw_queue_find(const char *name, lw_error *error)
{
    const lw_module *module = find(QUEUE, name ? name : lw_default_queue, error);
    return module ? module->queue : NULL;
}

const lw_pool_backend *lw_pool_find(const char *name, lw_error *error)
{
    const lw_module *module = find(POOL, name ? name : lw_default_pool, error);
    return module ? module->pool : NULL;
}

static lw_status refuse_taken_names(const lw_module *module, lw_error *error)
{
    for (enum kind kind = QUEUE; kind <= POOL; kind++) {
        const char *name = name_in(module, kind);
        if (name && module_named(kind, name))
            return lw_error_set(error, LW_INVALID,
                                "there is already a %s named \"%s\"; give this one another name",
                                kind_names[kind], name);
    }
    return LW_OK;
}

lw_status lw_register(const lw_module *module, lw_error *error)
{
    lw_status status = lw_validate_module(module, error);
    if (status != LW_OK)
        return status;
    struct registration *added = calloc(1, sizeof *added);
    if (!added)
        return lw_error_set(error, LW_NO_MEMORY, "out of memory while registering a backend");
    added->module = *module;
    lw_sanitizer_release(added);

    /* The names are checked after each link is reached, so a link still empty means no clash. */
    LW_ATOMIC(struct registration *) *link = &registrations;
    while ((status = refuse_taken_names(module, error)) == LW_OK) {
        struct registration *next = NULL;
        /* Release: pairs with the acquires in module_at(), and with a failure here. */
        if (lw_cas(link, &next, added, LW_ACQ_REL, LW_ACQUIRE))
            return LW_OK;
        link = &next->next;
    }
    free(added);
    return status;
}
