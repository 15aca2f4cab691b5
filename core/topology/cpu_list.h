/* CPUs as people name them: "0-3,8" and "0-14:2" as taskset does, "node:1" or "node:0-1" for those
 * of NUMA nodes, or "auto" for no choice. */
#ifndef LW_TOPOLOGY_CPU_LIST_H
#define LW_TOPOLOGY_CPU_LIST_H

#include "base/cpu_mask.h"

#include <laneway/status.h>

/* Judges only the spelling, so the answer is the same on any machine. */
bool lw_cpu_list_is_valid(const char *text);

/* Those of the named CPUs that are online and in this process's cpuset, whatever its affinity.
 * LW_INVALID if there are none. "auto" and NULL give an empty mask; anything else loads hwloc. */
lw_status lw_cpu_list_parse(const char *text, struct lw_cpu_mask *mask, lw_error *error);

/* The same on a synthetic machine, as for lw_topology_build. */
lw_status lw_cpu_list_parse_on(const char *synthetic, const char *text, struct lw_cpu_mask *mask,
                               lw_error *error);

#endif
