/* A trace's tasks in a temporary file, in order of arrival. A trace has them in the order in which
 * they ended, and a starved task may end any time later, so no window in memory could sort them. */
#ifndef HARNESS_REPLAY_SPOOL_H
#define HARNESS_REPLAY_SPOOL_H

#include "frame/report.h"

/* How a task entered its lane. Only the first meets the policy, and the last takes no room. */
enum entrance { AS_NEW_JOB, AS_ACCEPTED_WORK, AS_MEMBER, ENTRANCES };

struct recorded_task {
    uint64_t arrival_ns, cpu_ns, run_ns;
    uint64_t deadline_ns;    /* from its arrival; 0 if it has none */
    uint32_t name, function; /* hashes */
    int32_t priority;
    uint16_t entrance;
    bool ran;         /* if not, it has no times of its own */
    bool was_refused; /* before it could be given a deadline */
};

struct spool {
    int fd;
    uint64_t count;
    struct recorded_task *unwritten; /* until it is sorted */
};

/* The file is in TMPDIR, and has no name. Call spool_close afterwards, whatever this returns. */
bool spool_open(struct spool *spool, lw_error *error);
void spool_close(struct spool *spool);

bool spool_add(struct spool *spool, const struct recorded_task *task, lw_error *error);

/* Ends the adding. The order does not depend on that in which they were added. */
bool spool_sort(struct spool *spool, lw_error *error);

/* Of a sorted spool. Reads up to room tasks; 0 at the end, or on failure. Any thread. */
size_t spool_read(const struct spool *spool, uint64_t first, struct recorded_task *tasks,
                  size_t room);

/* Of a sorted spool. Lets edit change each task in turn. */
bool spool_edit(struct spool *spool, void (*edit)(struct recorded_task *task, void *arg), void *arg,
                lw_error *error);

#endif
