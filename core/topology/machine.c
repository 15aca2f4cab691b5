#include "topology/machine.h"
#include "base/report.h"
#include "base/thread.h"

#include <errno.h>
#include <string.h>

hwloc_topology_t lw_machine_load(const char *synthetic)
{
    LW_NO_CANCEL_IN_SCOPE;
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine) != 0)
        return NULL;
    /* That component moves the caller from CPU to CPU as it looks. Only x86 has it. */
    (void)hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    int failed = synthetic ? hwloc_topology_set_synthetic(machine, synthetic)
                           : hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
    if (!failed && hwloc_topology_load(machine) == 0)
        return machine;
    int cause = errno;
    hwloc_topology_destroy(machine);
    errno = cause;
    return NULL;
}

lw_status lw_machine_failure(lw_error *error)
{
    return lw_error_set(error, errno == ENOMEM ? LW_NO_MEMORY : LW_INVALID,
                        "cannot load the CPU topology: %s", strerror(errno));
}
