/* harness lane: a lane, a peer's pool or nothing at all, under the load driver. Each function here
 * reads the case from the settings of its row. */
#ifndef HARNESS_LANE_H
#define HARNESS_LANE_H

#include "frame/sweep.h"

#include <laneway/config.h>
#include <laneway/load.h>

/* The pool that runs each task on its producer, and so shows the driver's own cost. */
#define NULL_POOL "null"

/* Where the second stage of a chain runs. */
#define MIDDLE_LANE "chain-middle"

/* False for a peer and for NULL_POOL. */
bool runs_on_a_lane(const struct row *row);

/* The configuration's name for a lane's setting. */
struct key {
    char text[600];
};
struct key lane_key(const char *lane, const char *setting);

/* Fills in the settings that the command line left to the configuration. */
bool lane_read_settings(struct row *row, const struct arguments *arguments, lw_error *error);

/* Whether a lane can run on the case's queue. One that relaxes order is allowed to. */
bool lane_queue_suits(const struct row *row, lw_error *error);

/* In the trial's process, opens a runtime with the case's settings; NULL on failure. */
lw_runtime *lane_open(const struct row *row, lw_error *error);

bool lane_plan(const struct row *row, lw_load_plan *plan, lw_error *error);

/* How many of the plan's tasks the case's workers could finish in ns, at the most; 0 for no limit.
 */
uint64_t lane_most_tasks(const struct row *row, const lw_load_plan *plan, uint64_t ns);

/* The case's job on an open runtime. It stays valid until the trial's process ends. */
lw_load_target lane_job(const struct row *row, lw_runtime *runtime);

/* The same for requests, and for a replay that needs more than posts; recording is NULL unless it
 * is a replay. timeout_ns, if not 0, is every job's. */
struct recording;
lw_load_target lane_reenact(lw_runtime *runtime, lw_lane *lane, const struct recording *recording,
                            uint64_t timeout_ns);

/* The name of the function that a peer exports if it can do the case's job. */
const char *lane_peer_job(const struct row *row);

bool lane_measure(struct row *row, const struct arguments *arguments, lw_error *error);

bool is_replay(const struct row *row);

/* Checks --replay and --speed, reads the case's trace, and completes the settings about it. */
bool replay_prepare(struct row *row, const struct arguments *arguments, lw_error *error);

/* The recorded settings, with each --set; NULL if the case does not start from those. */
lw_config *replay_config(const struct row *row);

/* The recording, if the case is a replay whose tasks enter as their originals did; otherwise NULL,
 * and they are all offered alike. */
const struct recording *replay_to_reenact(const struct row *row);

/* The rest are for a replay that has been prepared. Its script lasts until the next such call. */
void replay_plan(const struct row *row, lw_load_plan *plan);
uint64_t replay_longest_task_ns(const struct row *row);
uint64_t replay_longest_lag_ns(const struct row *row);

/* Sets job_loss, if some of the tasks that were offered begin a job and some do not. */
void replay_describe_jobs(struct row *row, const lw_load_result *result, uint64_t jobs_lost);

/* How long it could take on one thread. */
double replay_most_ns(const struct row *row);

/* Whether a trial's producers offered every task that the plan allows. */
bool replay_was_whole(const lw_load_plan *plan, uint64_t offered, lw_error *error);

#endif
