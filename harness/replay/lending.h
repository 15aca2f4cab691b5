/* A task that was refused or dropped has no run time and led to nothing, yet under other settings
 * it may run. */
#ifndef HARNESS_REPLAY_LENDING_H
#define HARNESS_REPLAY_LENDING_H

#include "replay/spool.h"

/* Gives each such task of a sorted spool the times and followers of a recent one that ran: with the
 * same name, or else the same function, or else the times of any. One that ran past its deadline
 * borrows followers alone. */
bool lend_run_times(struct spool *spool, lw_error *error);

#endif
