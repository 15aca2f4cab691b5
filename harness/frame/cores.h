/* Which CPUs a trial runs on, in hwloc's order: a core each before SMT siblings. */
#ifndef HARNESS_CORES_H
#define HARNESS_CORES_H

#include "frame/report.h"

/* How many the harness may use; 0 on failure. Call it once before any of the others. */
unsigned cores_available(lw_error *error);

/* Whether the kernel's CPU of that number is among the first count. */
bool cores_include(unsigned count, unsigned cpu);

/* Confines the whole process to the first count. */
bool cores_confine(unsigned count, lw_error *error);

/* Pins the calling thread to one of those that it is confined to, modulo their number. Open
 * runtimes and pools before pinning the first thread, whose mask they take as the allowed set. */
bool cores_pin(unsigned place);

/* How long a cache line takes to go from the first core to the second and back, now. It takes under
 * a millisecond. NAN when confined to one core, or when the other thread never got to run. */
double cores_round_trip_ns(void);

#endif
