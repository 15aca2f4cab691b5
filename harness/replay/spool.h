/* A trace's tasks in a temporary file, in order of arrival. A trace has them in the order in which
 * they ended, and a starved task may end any time later, so no window in memory could sort them. */
#ifndef HARNESS_REPLAY_SPOOL_H
#define HARNESS_REPLAY_SPOOL_H

#include "frame/report.h"
#include "replay/task.h"

struct spool {
    int fd;
    uint64_t count;
    int fault;                       /* the errno of a get or put that failed, or 0 */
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

/* Of a sorted spool, whose places count from 1. spool_get is false for a place that there is not.
 * A failure shows in spool_is_sound. */
bool spool_get(struct spool *spool, uint64_t place, struct recorded_task *task);
void spool_put(struct spool *spool, uint64_t place, const struct recorded_task *task);
bool spool_is_sound(const struct spool *spool, lw_error *error);

/* The first place whose task did not arrive, or arrive and start, before then. It looks outwards
 * from near. */
uint64_t spool_seek(struct spool *spool, uint64_t arrival_ns, uint64_t start_ns, uint64_t near);

/* Of a sorted spool. Lets edit change each task in turn. */
bool spool_edit(struct spool *spool, void (*edit)(struct recorded_task *task, void *arg), void *arg,
                lw_error *error);

#endif
