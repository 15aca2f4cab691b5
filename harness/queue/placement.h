/* Which of a trial's CPUs each of its threads is pinned to. */
#ifndef HARNESS_QUEUE_PLACEMENT_H
#define HARNESS_QUEUE_PLACEMENT_H

#include "frame/report.h"

#include <hwloc.h>

/* NULL past the last. */
const char *placement_name(size_t index);

/* The kernel's numbers for count different CPUs of a machine that has at least so many, under any
 * placement but "none". */
void placement_choose(hwloc_topology_t machine, const char *placement, unsigned count, int *cpus);

/* The same, among the CPUs to which this process is confined. */
bool placement_find(const char *placement, unsigned count, int *cpus, lw_error *error);

#endif
