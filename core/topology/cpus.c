#include "topology/cpus.h"

#include <laneway/topology.h>

#include <unistd.h>

static void add_affinity(struct lw_cpu_mask *mask, pid_t thread)
{
    struct lw_cpu_mask own;
    if (sched_getaffinity(thread, sizeof own, own.sets) == 0)
        CPU_OR_S(sizeof own, mask->sets, mask->sets, own.sets);
}

void lw_cpus_read(struct lw_cpus *cpus)
{
    *cpus = (struct lw_cpus){.quota = lw_cgroup_quota("")};
    add_affinity(&cpus->allowed, getpid());
    add_affinity(&cpus->allowed, 0);
    cpus->allowed_count = lw_cpu_mask_count(&cpus->allowed);
}

unsigned lw_cpus_usable(const struct lw_cpus *cpus)
{
    unsigned usable = cpus->quota < cpus->allowed_count ? cpus->quota : cpus->allowed_count;
    return usable ? usable : 1;
}

unsigned lw_usable_cpus(void)
{
    struct lw_cpus cpus;
    lw_cpus_read(&cpus);
    return lw_cpus_usable(&cpus);
}
