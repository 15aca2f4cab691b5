/* What else happened on a trial's cores while it ran. */
#ifndef HARNESS_DISTURBANCE_H
#define HARNESS_DISTURBANCE_H

#include "frame/report.h"

/* Running totals, in nanoseconds. */
struct core_clocks {
    unsigned cores;
    double now;
    double busy, idle; /* of the cores together, by the kernel's account */
    double own;        /* the CPU time of this process, and of its children that have ended */
};

/* Of the first count cores. */
struct core_clocks core_clocks_read(unsigned count);

struct interference {
    double share; /* of the cores' time, that went to other processes or to the hypervisor */
    bool disturbs;
};

struct interference interference_between(struct core_clocks before, struct core_clocks after);

#endif
