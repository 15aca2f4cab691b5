/* A runtime as one thread would write it: two lanes with a worker each, and the main lane. A worker
 * starts a task as soon as it can, and ends it only when the test says so. */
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

enum kind { POST, TASK, TIMER, STAGE, CALLBACK };

enum place {
    NOWHERE_YET, /* its source has not settled, or its time has not come */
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
    bool fails;
    struct job *source, *follower;

    enum place place;
    unsigned arrival;
    bool ran, settled;
    int error;
};

struct model_lane {
    size_t capacity;
    lw_policy policy;
    struct job *running;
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

/* New work, under the lane's policy. Returns what lw_post would. */
lw_status model_offer(struct model *model, struct job *job);
/* Accepted work that has become ready. */
void model_enter(struct model *model, struct job *job);
void model_attach(struct model *model, struct job *source, struct job *follower);
bool model_cancel(struct model *model, struct job *job);
/* Ends the task that a worker is running, or runs one of the main lane's. */
void model_step(struct model *model, int lane);
/* Lets waiting work in and idle workers start. Call it after any of the above. */
void model_come_to_rest(struct model *model);
/* Goes a little further if need be, so that real time never decides a tie. */
void model_pass_time(struct model *model, uint64_t units);
/* For a shutdown that finds nobody to serve the main lane. True if there was any work. */
bool model_discard_main(struct model *model);

size_t model_depth(const struct model *model, int lane);
size_t model_count(const struct model *model, int lane, enum place place);

#endif
