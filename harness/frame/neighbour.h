/* Another program that never rests, free to use any of the trial's cores. */
#ifndef HARNESS_NEIGHBOUR_H
#define HARNESS_NEIGHBOUR_H

#include "frame/report.h"

/* For option_spec.choice: "none" and "busy". */
const char *neighbour_choice(size_t index);

/* Call it in a trial's process, before any thread starts. The neighbour ends with that process. */
bool neighbour_start(lw_error *error);

/* Ends it sooner, and waits, so that its CPU time counts as the trial's own. Accepts there being
 * none. */
void neighbour_stop(void);

#endif
