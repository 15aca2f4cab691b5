/* Following every task, for the hooks and for a trace.
 *
 * While a domain is observed its lanes time every entry, and stamp it as observed. A worker looks
 * no further at a plain post unless it finds that stamp, so observing costs posts nothing while it
 * is off. The lowest bits of such a stamp's time hold what an entry does not otherwise say. */
#ifndef LW_LANE_OBSERVE_H
#define LW_LANE_OBSERVE_H

#include "context/context.h"
#include "lane/task.h"

enum lw_event_type {
    LW_EVENT_RAN,
    LW_EVENT_REFUSED,
    LW_EVENT_DROPPED,
    LW_EVENT_SHED,
    LW_EVENT_CANCELLED,
    LW_EVENT_TYPES /* the recorder's own follow */
};

enum {
    LW_EVENT_BEGINS_JOB = 1 << 0,
    LW_EVENT_IS_MEMBER = 1 << 1, /* of a group, and never queued */
    LW_EVENT_ON_CALLER = 1 << 2,
    LW_EVENT_WAS_HANDED_ON = 1 << 3, /* by a task, under the time of its arrival */
    LW_EVENT_RECORDERS_FLAG = 1 << 4 /* this bit and those above are the recorder's */
};

struct lw_event {
    uint64_t arrived, started, ended; /* lw_ticks */
    uintptr_t function;
    const lw_lane *lane; /* a lane proper, or NULL */
    int32_t error;
    uint8_t type, level, flags;
    /* Two floats, so that an event still fits a cache line. */
    float deadline_ns; /* from its arrival; 0 if it has none */
    /* The recorder's. */
    float cpu_ns;
    uint64_t id;
};

/* What a thread had used at some moment. */
struct lw_usage {
    uint64_t ticks, cpu_ns, sleeps;
    bool is_loose; /* it may have slept since then, between tasks */
};

/* A task from its start to its end. */
struct lw_run {
    struct lw_event event;
    struct lw_domain *domain;
    const lw_lane *named; /* the event's lane, or a strand of it */
    lw_context *context;
    void *token;                  /* the hooks' */
    struct lw_recorder *recorder; /* NULL unless it saw the start */
    /* The recorder's. */
    void *buffer;
    const struct lw_run *outer;
    struct lw_usage usage;
};

/* Where events go. It lives as long as its domain. None of these blocks, or runs users' code. Hold
 * no lock, but for the last. */
struct lw_recorder {
    /* May move the start, if it takes long itself. */
    void (*begin)(struct lw_recorder *, struct lw_run *);
    void (*end)(struct lw_recorder *, struct lw_run *);
    /* For a task that will not run. */
    void (*note)(struct lw_recorder *, struct lw_event *, const lw_lane *named, const lw_context *);
    /* False unless a task that this thread has run is what leads to the arrival. */
    bool (*hand_on)(struct lw_recorder *, uint64_t arrived);
};

/* NULL for none. One caller at a time. */
void lw_domain_set_recorder(struct lw_domain *domain, struct lw_recorder *recorder);

/* The stamp of work that arrives now in an observed domain. One that has it alone may have an arrow
 * from the running task. */
uint64_t lw_observe_arrival(struct lw_domain *domain, int level, bool is_alone);

/* The task's context is the current one. stamp is 0 for a task that has not waited. The end
 * is to be a cleanup. Until run->event.error is set, it is LW_CANCELLED. */
void lw_observe_start(struct lw_run *run, lw_lane *lane, union lw_function fn, int level,
                      unsigned flags, uint64_t stamp);
void lw_observe_end(struct lw_run *run);
/* Before the end, for a function that has returned. It goes by the deadline of that task, which is
 * set after the submit, and so perhaps after the start. */
void lw_observe_return(struct lw_run *run, struct lw_task *task, int error);

/* These do nothing without a trace. Hold no lock. */

/* For a task that was queued or listed, and that the caller has taken over. */
void lw_observe_cancel(struct lw_task *task);
/* For functions that have no task: a stage that is refused, and a member that its group skips. */
void lw_observe_unmade(lw_lane *lane, union lw_function fn, int level, const lw_context *context,
                       lw_status status);
void lw_observe_skipped(struct lw_task *group, union lw_function fn, uint64_t stamp,
                        const lw_context *context);

#endif
