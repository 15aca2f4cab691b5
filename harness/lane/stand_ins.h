/* The strands of a replay. A strand that is idle has no state, so each is kept only while tasks
 * use it, and a trace may name any number. Any thread. */
#ifndef HARNESS_LANE_STAND_INS_H
#define HARNESS_LANE_STAND_INS_H

#include "replay/task.h"

struct stand_in {
    uint32_t number;
    lw_lane *strand;
    struct stand_in *parent;
    uint64_t users;
};

/* The innermost of those strands, on the lane; NULL if there are none. Give it back afterwards. */
struct stand_in *stand_in_take(lw_lane *lane, const struct recorded_strands *strands);

/* Both accept NULL. */
struct stand_in *stand_in_share(struct stand_in *stand_in);
void stand_in_give_back(struct stand_in *stand_in);

#endif
