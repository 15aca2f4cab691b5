/* Orders the allowed processing units, and binds threads to them, through hwloc. */
#include "topology/places.h"
#include "base/report.h"
#include "base/thread.h"
#include "topology/machine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct lw_topology {
    hwloc_topology_t machine;
    hwloc_bitmap_t allowed;
    hwloc_obj_t *units; /* by place */
    unsigned places;
};

static hwloc_obj_t next_unit(const lw_topology *topology, hwloc_obj_t previous)
{
    return hwloc_get_next_obj_inside_cpuset_by_type(topology->machine, topology->allowed,
                                                    HWLOC_OBJ_PU, previous);
}

static bool keep_allowed(lw_topology *topology, const struct lw_cpu_mask *mask)
{
    topology->allowed = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology->machine));
    if (!topology->allowed)
        return false;
    for (int cpu = hwloc_bitmap_first(topology->allowed); cpu >= 0;
         cpu = hwloc_bitmap_next(topology->allowed, cpu))
        if (!CPU_ISSET_S((size_t)cpu, sizeof *mask, mask->sets) &&
            hwloc_bitmap_clr(topology->allowed, (unsigned)cpu) != 0)
            return false;
    return true;
}

/* Each pass takes one more allowed unit from every core. A unit with no core is its own. */
static bool order_places(lw_topology *topology)
{
    unsigned count = (unsigned)hwloc_bitmap_weight(topology->allowed);
    topology->units = calloc(count, sizeof(hwloc_obj_t));
    if (!topology->units)
        return false;
    for (unsigned pass = 0; topology->places < count; pass++) {
        hwloc_obj_t last_core = NULL;
        unsigned sibling = 0;
        for (hwloc_obj_t unit = next_unit(topology, NULL); unit; unit = next_unit(topology, unit)) {
            hwloc_obj_t core =
                hwloc_get_ancestor_obj_by_type(topology->machine, HWLOC_OBJ_CORE, unit);
            sibling = core && core == last_core ? sibling + 1 : 0;
            last_core = core;
            if (sibling == pass)
                topology->units[topology->places++] = unit;
        }
    }
    return true;
}

lw_topology *lw_topology_build(const struct lw_cpu_mask *allowed, const char *synthetic,
                               lw_error *error)
{
    lw_topology *topology = calloc(1, sizeof *topology);
    if (topology)
        topology->machine = lw_machine_load(synthetic);
    bool found = topology && topology->machine && keep_allowed(topology, allowed);
    if (found && hwloc_bitmap_iszero(topology->allowed))
        lw_error_set(error, LW_INVALID, "hwloc knows none of the CPUs that this process may use");
    else if (found && order_places(topology))
        return topology;
    else
        lw_machine_failure(error);
    lw_topology_free(topology);
    return NULL;
}

lw_topology *lw_topology_load(lw_error *error)
{
    struct lw_cpus cpus;
    lw_cpus_read(&cpus);
    return lw_topology_build(&cpus.allowed, NULL, error);
}

void lw_topology_free(lw_topology *topology)
{
    if (!topology)
        return;
    if (topology->machine)
        hwloc_topology_destroy(topology->machine);
    hwloc_bitmap_free(topology->allowed);
    free(topology->units);
    free(topology);
}

static hwloc_obj_t unit_at(const lw_topology *topology, unsigned place)
{
    return topology->units[place % topology->places];
}

unsigned lw_topology_places(const lw_topology *topology)
{
    return topology->places;
}

unsigned lw_topology_cpu(const lw_topology *topology, unsigned place)
{
    return unit_at(topology, place)->os_index;
}

/* Climbs from the unit through its caches to the machine, taking the places that each step adds.
 * Equals are taken starting after place, so that they do not all pick the same one first. */
void lw_topology_neighbours(const lw_topology *topology, unsigned place, unsigned count,
                            unsigned *nearest)
{
    hwloc_obj_t inner = NULL;
    for (hwloc_obj_t outer = unit_at(topology, place); outer; outer = outer->parent) {
        if (inner && outer->arity == 1)
            continue;
        for (unsigned step = 1; step < count; step++) {
            unsigned other = (place + step) % count;
            unsigned cpu = lw_topology_cpu(topology, other);
            if (hwloc_bitmap_isset(outer->cpuset, cpu) &&
                !(inner && hwloc_bitmap_isset(inner->cpuset, cpu)))
                *nearest++ = other;
        }
        inner = outer;
    }
}

static lw_status bind_thread(const lw_topology *topology, pthread_t thread,
                             hwloc_const_cpuset_t cpus)
{
    LW_NO_CANCEL_IN_SCOPE;
    return hwloc_set_thread_cpubind(topology->machine, thread, cpus, 0) == 0 ? LW_OK : LW_INVALID;
}

lw_status lw_topology_pin_thread(const lw_topology *topology, pthread_t thread, unsigned place)
{
    return topology ? bind_thread(topology, thread, unit_at(topology, place)->cpuset) : LW_INVALID;
}

lw_status lw_topology_pin(const lw_topology *topology, unsigned place)
{
    return lw_topology_pin_thread(topology, pthread_self(), place);
}

lw_status lw_topology_unpin(const lw_topology *topology)
{
    return topology ? bind_thread(topology, pthread_self(), topology->allowed) : LW_INVALID;
}

lw_status lw_topology_confine(const lw_topology *topology, unsigned count, lw_error *error)
{
    LW_NO_CANCEL_IN_SCOPE;
    unsigned places = topology ? topology->places : 0;
    if (count < 1 || count > places)
        return lw_error_set(error, LW_INVALID, "cannot run on %u CPUs: this process may use %u",
                            count, places);

    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    bool done = cpus != NULL;
    for (unsigned place = 0; done && place < count; place++)
        done = hwloc_bitmap_set(cpus, lw_topology_cpu(topology, place)) == 0;
    done = done && hwloc_set_cpubind(topology->machine, cpus, HWLOC_CPUBIND_PROCESS) == 0;
    int cause = errno;
    hwloc_bitmap_free(cpus);
    if (done)
        return LW_OK;
    return lw_error_set(error, cause == ENOMEM ? LW_NO_MEMORY : LW_INVALID,
                        "cannot confine the process to %u CPUs: %s", count, strerror(cause));
}
