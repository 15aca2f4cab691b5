/* What the kernel lets this process use, found without hwloc. */
#ifndef LW_TOPOLOGY_CPUS_H
#define LW_TOPOLOGY_CPUS_H

#include "base/cpu_mask.h"

#include <laneway/status.h>

#include <limits.h>

#define LW_NO_QUOTA UINT_MAX

struct lw_cpus {
    struct lw_cpu_mask allowed;
    unsigned allowed_count; /* 0 if the kernel would not say */
    unsigned quota;         /* in whole CPUs, or LW_NO_QUOTA */
};

void lw_cpus_read(struct lw_cpus *cpus);

/* As lw_usable_cpus. */
unsigned lw_cpus_usable(const struct lw_cpus *cpus);

/* The tightest quota on this process's cgroup (v1 or v2) and its ancestors, rounded up to whole
 * CPUs. root goes before every path that is read: "" for the real system. */
unsigned lw_cgroup_quota(const char *root);

#endif
