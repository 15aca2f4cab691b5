/* Which task led to which. A task's source is the nearest task of its own lane that led to it,
 * through accepted work alone: a new job arrives when it did, whoever posted it. The tasks that
 * have one source are its followers, listed in order of arrival. A source comes before its
 * followers, so the links have no cycle. */
#ifndef HARNESS_REPLAY_LINKS_H
#define HARNESS_REPLAY_LINKS_H

#include "replay/spool.h"

struct links {
    /* Each has its task's arrival_ns, and its source's arrival and start as start_ns and end_ns. */
    struct spool arrows;
    struct spool bridges; /* the accepted work that ran on other lanes */
};

/* Call links_close afterwards, whatever this returns. */
bool links_open(struct links *links, lw_error *error);
void links_close(struct links *links);

/* tasks is sorted. Sets their links, and what goes with those. */
bool links_join(struct links *links, struct spool *tasks, lw_error *error);

#endif
