#include "queue/placement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *placement_name(size_t index)
{
    static const char *const names[] = {"cores", "compact", "spread", "none"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

/* Whether a processing unit is filled before another that hwloc numbers ahead of it. */
static bool goes_first(hwloc_obj_t unit, hwloc_obj_t other, const char *placement)
{
    if (!strcmp(placement, "compact"))
        return false;
    if (!strcmp(placement, "cores"))
        return unit->parent->type == HWLOC_OBJ_CORE && other->parent->type == HWLOC_OBJ_CORE &&
               unit->sibling_rank < other->sibling_rank;
    /* The path from the root, read backwards: the package changes fastest, and the sibling last. */
    for (; unit && other; unit = unit->parent, other = other->parent)
        if (unit->sibling_rank != other->sibling_rank)
            return unit->sibling_rank < other->sibling_rank;
    return false;
}

void placement_choose(hwloc_topology_t machine, const char *placement, unsigned count, int *cpus)
{
    hwloc_bitmap_t taken = must(hwloc_bitmap_alloc());
    for (unsigned i = 0; i < count; i++) {
        hwloc_obj_t best = NULL;
        for (hwloc_obj_t unit = NULL;
             (unit = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_PU, unit));)
            if (!hwloc_bitmap_isset(taken, unit->os_index) &&
                (!best || goes_first(unit, best, placement)))
                best = unit;
        best = must(best && hwloc_bitmap_set(taken, best->os_index) == 0 ? best : NULL);
        cpus[i] = (int)best->os_index;
    }
    hwloc_bitmap_free(taken);
}

bool placement_find(const char *placement, unsigned count, int *cpus, lw_error *error)
{
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine) != 0)
        return failure(error, "hwloc cannot start: %s", strerror(errno));
    hwloc_bitmap_t allowed = must(hwloc_bitmap_alloc());
    bool found = hwloc_topology_load(machine) == 0 &&
                 hwloc_get_cpubind(machine, allowed, HWLOC_CPUBIND_THREAD) == 0 &&
                 hwloc_topology_restrict(machine, allowed, 0) == 0;
    if (!found)
        failure(error, "hwloc cannot describe the trial's CPUs: %s", strerror(errno));
    else if (hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PU) < (int)count)
        found = failure(error, "hwloc knows fewer than %u of the trial's CPUs", count);
    else
        placement_choose(machine, placement, count, cpus);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(machine);
    return found;
}
