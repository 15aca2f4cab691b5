/* From a contest's trials to a row of the table. */
#ifndef HARNESS_LEADS_JUDGE_H
#define HARNESS_LEADS_JUDGE_H

#include "frame/machine.h"
#include "frame/sweep.h"
#include "leads/contests.h"

#define LEAD_COLUMNS                                                                               \
    "format kind row title figure ours ours_value peer peer_value lead low high target verdict "   \
    "reps peer_reps cores core_to_core_ns ours_p999_ns peer_p999_ns ours_share peer_share "        \
    "ours_cpus peer_cpus bound bound_value rivals missing notes command" MACHINE_COLUMNS

/* The backends from --plugin that stand in for Laneway's own in a contest; NULL for neither. */
struct entrant {
    const char *queue, *pool;
};

struct race {
    const struct contest *contest;
    const struct goal *goal;
    const struct sweep *sweep;
    struct entrant entrant;
};

/* The distances between cores at which the goal can be judged: at least one. */
struct distances race_distances(const struct race *race);

/* Sets the columns from "ours" to "notes". */
void race_judge(const struct race *race, struct distance distance, struct row *row);

#endif
