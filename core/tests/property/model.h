/* A runtime as one thread would write it: two lanes with a worker each, and the main lane, each
 * with a strand of width 1. A worker starts a task as soon as it can, and ends it only when the
 * test says so. */
#ifndef LW_TESTS_MODEL_H
#define LW_TESTS_MODEL_H

#include <laneway/laneway.h>

enum {
    WORKER_LANES = 2,
    MAIN = WORKER_LANES,
    LANES,
    MOST_JOBS = 512,
    USER_ERROR = 7,
    REFUSED = -1
};

/* The last three gather two sources, and have no function. */
enum kind { POST, TASK, INNER_TASK, TIMER, STAGE, FLAT_MAP, CALLBACK, ALL, ALL_SETTLED, ANY };

enum place {
    NOWHERE_YET, /* its source has not settled, or its time has not come */
    BLOCKED,     /* its producer stands in line */
    IN_STRAND,
    WAITING,
    DISPLACED,
    ASIDE, /* it follows a job that was refused */
    QUEUED,
    DEAD_WITH_ROOM, /* cancelled and still queued */
    DEAD_WITHOUT_ROOM,
    RUNNING,
    GONE
};

struct job {
    enum kind kind;
    int lane, origin;
    lw_priority priority;
    bool fails, names_strand, has_own_thread;
    struct job *sources[2], *follower;
    struct job *inner; /* what a flat_map is to submit */

    enum place place;
    unsigned arrival;
    uint64_t arrived_at;
    bool ran, settled;
    int error;
};

struct model_lane {
    size_t capacity;
    lw_policy policy;
    uint64_t max_wait; /* 0 for none; the real limit is half a unit less */
    struct job *running, *strands_turn;
    uint64_t began, refusals_resume;
    lw_lane_metrics counts;
};

struct model {
    struct model_lane lanes[LANES];
    struct job jobs[MOST_JOBS];
    size_t job_count;
    unsigned arrivals;
    uint64_t now; /* in units so long that real time does not count */
    bool on_main_thread;
};

#define EACH_JOB(job, model)                                                                       \
    for (struct job * (job) = (model)->jobs; (job) < (model)->jobs + (model)->job_count; (job)++)

/* model_lanes.c */

/* New work, under the lane's policy. Returns what lw_post would, once it is no longer BLOCKED. */
lw_status model_offer(struct model *model, struct job *job);
/* Accepted work that has become ready. */
void model_enter(struct model *model, struct job *job);
void model_withdraw(struct model *model, struct job *job);
/* Ends the task that a worker is running, or runs one of the main lane's. */
void model_step(struct model *model, int lane);
/* Lets waiting work in and idle workers start. Call it after any change. */
void model_come_to_rest(struct model *model);
/* Goes a little further if need be, so that real time never decides a tie. */
void model_pass_time(struct model *model, uint64_t units);
void model_turn_producers_away(struct model *model);
/* For a shutdown that finds nobody to serve the main lane. True if there was any work. */
bool model_discard_main(struct model *model);

size_t model_depth(const struct model *model, int lane);
size_t model_waiting(const struct model *model, int lane);
size_t model_count(const struct model *model, int lane, enum place place);

/* model_chains.c */

/* second is NULL except for a gather. */
void model_attach(struct model *model, struct job *follower, struct job *first, struct job *second);
void model_settle(struct model *model, struct job *job, int error);
/* Its function has returned. */
void model_finish(struct model *model, struct job *job);
bool model_cancel(struct model *model, struct job *job);

#endif
