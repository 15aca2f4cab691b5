/* One task of a trace, as a replay needs it. */
#ifndef HARNESS_REPLAY_TASK_H
#define HARNESS_REPLAY_TASK_H

#include <laneway/load.h>

/* How a task entered its lane. Only the first meets the policy, and the last takes no room. */
enum entrance { AS_NEW_JOB, AS_ACCEPTED_WORK, AS_MEMBER };

/* A wait and a deadline are measured by different clocks. */
#define CLOCK_SLACK_NS 1000000

enum { DEEPEST_STRAND = 4 };

/* The strand that a task named, and those above it, up to one whose number is 0. */
struct recorded_strands {
    struct recorded_strand {
        uint32_t number, width, capacity;
    } at[DEEPEST_STRAND];
};

/* It has no padding, so two can be compared as bytes. */
struct recorded_task {
    uint64_t arrival_ns, start_ns, end_ns; /* in the trace; the last two are equal unless it ran */
    uint64_t cpu_ns, run_ns;
    uint64_t deadline_ns; /* from its arrival; 0 if it has none */

    /* Other tasks, by their place in the order of arrival, from 1; 0 for none. See links.h. */
    uint64_t source, first_follower, next_follower;
    uint64_t lag_ns; /* from its source's start or end to its arrival */

    struct recorded_strands strands;
    uint32_t jobs_strand;    /* the number of that of its first source, or else of its own */
    uint32_t name, function; /* hashes */
    uint16_t family;         /* it and all that it leads to; 0 unless that may be lent */
    int8_t priority;
    uint8_t entrance;

    bool ran;         /* if not, it has no times of its own */
    bool was_refused; /* before it could be given a deadline */
    bool was_preempted;
    bool follows_end;    /* its source had ended when it arrived */
    bool keeps_deadline; /* its source had the same one */
    bool leads_members;
    bool unused[2];
};

static inline bool ended_in_time(const struct recorded_task *task)
{
    return task->ran && (!task->deadline_ns || task->end_ns - task->arrival_ns < task->deadline_ns);
}

static inline lw_load_step step_of(const struct recorded_task *task)
{
    return (lw_load_step){
        .cpu_ns = task->cpu_ns, .run_ns = task->run_ns, .priority = (lw_priority)task->priority};
}

#endif
