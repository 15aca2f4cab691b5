/* A task that was refused or dropped has no run time, yet under other settings it may run. */
#ifndef HARNESS_REPLAY_LENDING_H
#define HARNESS_REPLAY_LENDING_H

#include "replay/spool.h"

/* Gives each such task of a sorted spool the times of a recent one that ran: with the same name, or
 * else the same function, or else any. */
bool lend_run_times(struct spool *spool, lw_error *error);

#endif
