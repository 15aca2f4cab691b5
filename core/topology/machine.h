/* Loading hwloc's picture of the machine. */
#ifndef LW_TOPOLOGY_MACHINE_H
#define LW_TOPOLOGY_MACHINE_H

#include <laneway/status.h>

#include <hwloc.h>

/* This machine, or the one that synthetic describes. NULL, with errno set, on failure. */
hwloc_topology_t lw_machine_load(const char *synthetic);

/* Reports errno as the reason why there is no topology. */
lw_status lw_machine_failure(lw_error *error);

#endif
