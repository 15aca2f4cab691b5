/* Events in the JSON array form of Chrome's trace format, one to a line. One thread at a time. */
#ifndef LW_TRACE_JSON_H
#define LW_TRACE_JSON_H

#include "lane/inspect.h"
#include "lane/profile.h"
#include "trace/output.h"
#include "trace/recorder.h"
#include "watchdog/names.h"

struct lw_json {
    struct lw_output output;
    struct lw_names names;
    pid_t process;
    uint64_t origin; /* lw_ticks at time 0 */
    double ns_per_tick;
    LW_ATOMIC(uint64_t) events, lost; /* of tasks; anyone may read these */
};

/* Of zeroed memory. Time 0 is now. */
void lw_json_begin(struct lw_json *json, FILE *file);
void lw_json_end(struct lw_json *json);

/* An lw_event_taker, whose arg is the lw_json. It leaves out what arrived before time 0. */
void lw_json_event(const struct lw_record *record, struct lw_trace_thread *thread, void *arg);
/* A task that has begun, and will have no end in the trace. */
void lw_json_running(struct lw_json *json, const lw_lane *lane, const struct lw_running *running);
void lw_json_lost(struct lw_json *json, uint64_t events);
void lw_json_settings(struct lw_json *json, const struct lw_lane_settings *settings);
void lw_json_depth(struct lw_json *json, const lw_lane *lane, uint64_t depth);

#endif
