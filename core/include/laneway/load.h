/* The load driver behind the harness and the `bench` command: it offers tasks to a lane, or to
 * anything else that can run them, and reports what the tasks themselves recorded. Its memory does
 * not grow with the number of tasks, though a script takes 64 bytes for each that is outstanding.
 */
#ifndef LANEWAY_LOAD_H
#define LANEWAY_LOAD_H

#include <laneway/histogram.h>
#include <laneway/lane.h>

LW_BEGIN_DECLS

#define LW_LOAD_MOST_PRODUCERS 1024
#define LW_LOAD_LARGEST_BATCH 4096

/* What each task does, and what lw_load_plan.work_size means for it. */
typedef enum lw_work {
    LW_WORK_EMPTY,
    LW_WORK_SPIN,   /* keeps a CPU busy for that many nanoseconds */
    LW_WORK_SLEEP,  /* sleeps for that many */
    LW_WORK_MEMORY, /* makes 16 dependent random reads among that many bytes */
    LW_WORK_TAIL    /* spins for a Pareto time (shape 1.5) with that mean, cut at 1000 means */
} lw_work;

/* How an open loop spaces each producer's posts. */
typedef enum lw_arrivals {
    LW_ARRIVE_FIXED,
    LW_ARRIVE_POISSON,
    LW_ARRIVE_BURSTS /* lw_load_plan.burst posts fall due together */
} lw_arrivals;

/* One task of a script: a load that was recorded, or made up, task by task. Times are below 2^60.
 */
typedef struct lw_load_step {
    uint64_t due_ns; /* from the start of the load; never before the step ahead of it */
    uint64_t cpu_ns; /* it first uses this much CPU time */
    uint64_t run_ns; /* and then sleeps, if less than this has passed since it started */
    lw_priority priority;
    uint64_t tag; /* whatever else the target is to know of it */
} lw_load_step;

/* Copies up to room steps, from number first on, and returns how many; 0 ends the script. Each
 * producer calls it between its posts, so it should be quick. */
typedef size_t (*lw_load_script)(void *arg, uint64_t first, lw_load_step *steps, size_t room);

/* Zero is the default of every field, but set tasks, duration_ns or script. */
typedef struct lw_load_plan {
    uint64_t tasks;       /* to offer, among all producers */
    uint64_t duration_ns; /* stop offering after this long */
    unsigned producers;   /* threads that post; 1 by default */
    unsigned batch;       /* tasks in each post; 1 by default */

    /* Tasks a second among all producers: an open loop, in which waits count from when a task was
     * due, however late it was posted. 0 is a closed loop: each post follows the last at once. */
    double rate;
    lw_arrivals arrivals;
    unsigned burst;

    lw_work work;
    uint64_t work_size;

    /* Each level's share of the posts, at [priority - LW_IDLE]; all LW_NORMAL by default. */
    unsigned mix[LW_PRIORITY_COUNT];
    uint64_t seed;

    /* Producers that will be busy first spin for this long. A new thread looks idle to the kernel,
     * which may keep it on one CPU with the workers for some tens of milliseconds. */
    uint64_t run_up_ns;

    /* Give up if accepted tasks remain and none ends for this long; by default, never. */
    uint64_t patience_ns;

    /* A task is a success if it ends within this long of its post, or due time; by default, always.
     */
    uint64_t deadline_ns;

    /* An open loop, in place of rate, arrivals, work and mix. Producers take its steps in turn, and
     * a batch holds those of one priority and tag that are already due. They sleep between posts,
     * so as to leave the CPUs to the tasks; one that wakes late counts that as lag, and not as
     * waiting. */
    lw_load_script script;
    void *script_arg;

    uint64_t reserved[8];
} lw_load_plan;

/* Where tasks go. A ticket is an opaque word, never NULL, that needs no freeing. */
typedef struct lw_load_target {
    void *self;
    /* Has lw_load_task(ticket) called once and returns LW_OK, or returns LW_REJECTED. Any other
     * status ends the load. Called on the producers' threads. */
    lw_status (*post)(void *self, lw_priority priority, void *ticket);
    /* Optional: the same for several, stopping at the first refusal; *taken were accepted. */
    lw_status (*post_batch)(void *self, lw_priority priority, void *const *tickets, size_t count,
                            size_t *taken);
    /* An accepted task may never run. The target then calls lw_load_release for every one. */
    bool may_discard;
} lw_load_target;

/* For a target to call, on any thread: a task's body, and the end of its life. */
LW_API void lw_load_task(void *ticket);
LW_API void lw_load_release(void *ticket);

/* For a target to call as it posts: the tag of a script's step, or 0 in any other load. */
LW_API uint64_t lw_load_tag(void *ticket);
/* Likewise: leaves out of a script's task's wait the time that the target took to get ready. */
LW_API void lw_load_excuse(void *ticket, uint64_t ns);

/* For a script's task that sets others off. Its target must be one that may discard.
 *
 * lw_load_follower makes a ticket that counts as offered and accepted, and waits from now; the
 * step's due_ns is not read. Any thread, before source is released. NULL once the plan's duration
 * is over, for a bad step, or in any other load; and without memory, which fails the load.
 *
 * lw_load_advance does the task's work up to ns from its start, on the thread that is to call
 * lw_load_task for the rest. The first call is that start, and what the thread does between calls
 * counts as part of the work. */
LW_API void *lw_load_follower(void *source, const lw_load_step *step);
LW_API void lw_load_advance(void *ticket, uint64_t ns);

/* A lane as a target. Pass false only if neither a policy nor a shutdown can discard the tasks: it
 * saves a call for each. Any thread; does not block. */
LW_API lw_load_target lw_load_lane(lw_lane *lane, bool may_discard);

typedef struct lw_load_level {
    uint64_t offered, completed;
    lw_percentiles wait;
} lw_load_level;

/* offered = completed + rejected + dropped. */
typedef struct lw_load_result {
    uint64_t offered, completed, rejected, dropped;
    uint64_t caller_ran; /* the part of completed that ran on a producer's thread */
    uint64_t reordered;  /* ran on a thread after a later task of the same producer and level */

    uint64_t elapsed_ns; /* from the first post until the last post or task ended */
    double tasks_per_s;  /* completed ones */

    /* Of completed tasks: from post, or due time, to start; and from start to end. Above about
     * 250,000 posts a second from one producer, a weighted sample. */
    lw_percentiles wait, run;
    lw_load_level levels[LW_PRIORITY_COUNT]; /* at [priority - LW_IDLE] */

    /* The slowest producer's accepted tasks over the mean, when the first had finished: 1 is fair.
     */
    double slowest_share;
    uint64_t producer_cpu_ns; /* the producers' CPU time after the start */
    uint64_t run_up_cpu_ns;   /* and before it */

    /* The part of completed that met the plan's deadline; an estimate, if the times are a sample.
     */
    uint64_t successes;

    /* Of a script's tasks: how long after one was due its producer was still asleep. */
    lw_percentiles lag;
    uint64_t followers; /* the part of offered that lw_load_follower made */

    uint64_t reserved[7];
} lw_load_result;

/* Offers the plan's tasks from threads of its own, and blocks until each has ended, so do not call
 * it on a thread that the target needs. Any thread; up to 16 loads can run at once.
 *   LW_OK          *result is filled
 *   LW_INVALID     a bad plan, or a task ran twice or in another's place
 *   LW_TIMED_OUT   patience ran out
 *   other          what ended the load early, such as LW_CLOSED from the target
 * After a repeated task or LW_TIMED_OUT the load's memory is never freed, as tasks may yet run. */
LW_API lw_status lw_load_run(const lw_load_plan *plan, const lw_load_target *target,
                             lw_load_result *result, lw_error *error);

LW_END_DECLS
#endif
