/* Recording what a runtime's tasks do, as Chrome trace JSON, which Perfetto opens and the harness
 * replays. A thread of the trace's own does all the writing, so the file never holds up a task. */
#ifndef LANEWAY_TRACE_H
#define LANEWAY_TRACE_H

#include <laneway/status.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* Records the tasks that arrive from now on. out stays the caller's, who leaves it alone until
 * lw_trace_stop, or a lw_shutdown that does not time out, has ended the trace. Any thread.
 *   LW_REJECTED  a trace is already being written
 *   LW_CLOSED    shutdown has begun, or this is the child of a fork */
LW_API LW_MUST_USE lw_status lw_trace_start(lw_runtime *runtime, FILE *out);

/* Writes the rest, and flushes out. Any thread. It waits for the file, but for no task. After a
 * shutdown has ended the trace, it says how that went.
 *   LW_OK         the file is whole; it says how many events were lost to full buffers
 *   LW_CANCELLED  the file failed, or took nothing for two seconds; the log says why
 *   LW_INVALID    there is no trace to stop
 *   LW_CLOSED     this is the child of a fork, and the trace is the parent's */
LW_API lw_status lw_trace_stop(lw_runtime *runtime);

LW_END_DECLS
#endif
