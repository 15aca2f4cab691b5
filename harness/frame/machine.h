/* The columns that say where a row was measured, and with what build. */
#ifndef HARNESS_MACHINE_H
#define HARNESS_MACHINE_H

#include "frame/row.h"

#define MACHINE_COLUMNS " machine machine_cpus kernel compiler flags version commit "

void machine_describe(struct row *row);

/* What the whole process has used so far. */
struct usage {
    uint64_t cpu_ns, context_switches, at_ns;
};

#define USAGE_COLUMNS " cpu_ns cpus_busy context_switches "

struct usage usage_now(void);

/* Sets USAGE_COLUMNS to what was used between the two readings. */
void usage_describe(struct row *row, struct usage before, struct usage after);

#endif
