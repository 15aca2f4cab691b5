/* What the trace command needs beyond laneway/trace.h. */
#ifndef LW_TRACE_TRACE_H
#define LW_TRACE_TRACE_H

#include <laneway/trace.h>

struct lw_trace_state {
    bool is_on;
    uint64_t events, lost;
    int error; /* an errno, once the file has failed */
};

/* Of the latest trace; zeros if there has been none. It waits for a trace that is being stopped. */
struct lw_trace_state lw_trace_state(lw_runtime *runtime);

/* As lw_trace_start, but on LW_OK the trace closes out when it ends. */
lw_status lw_trace_start_owning(lw_runtime *runtime, FILE *out);

/* As lw_trace_stop, but whoever started the trace can still ask how it went. */
lw_status lw_trace_end(lw_runtime *runtime);

#endif
