/* Commands for a host's own console, and the metrics as Prometheus text. */
#ifndef LANEWAY_COMMAND_H
#define LANEWAY_COMMAND_H

#include <laneway/status.h>

LW_BEGIN_DECLS

typedef enum lw_permission {
    LW_PERMISSION_NONE,
    LW_PERMISSION_USE,  /* help, status, lanes, lane <name>, metrics, tasks, top */
    LW_PERMISSION_ADMIN /* also trace, bench [lane] [tasks], reset, reload */
} lw_permission;

#define LW_COMMAND_MOST_BYTES 1024

/* Gets one line of output, without its newline, lent for the call. */
typedef void (*lw_output_fn)(const char *line, void *arg);

/* Runs one line, and gives output (may be NULL) the answer or the reason for failing. Any thread.
 * It never waits for a task; reload reads a file and starts threads, and trace waits for its file.
 *
 * On LW_OK it takes arg, and calls free_arg once after the last line: before returning, except for
 * bench, whose results come later from a thread of its own, and before lw_shutdown has finished.
 * On any other status all output has been given, and the caller keeps arg.
 *   LW_DENIED    the command needs a higher permission
 *   LW_INVALID   an unknown command or lane, a bad argument, or a reload of a bad file
 *   LW_REJECTED  a bench or a trace is already running
 *   LW_CANCELLED the file of a trace has failed
 *   LW_CLOSED    bench, trace or reload after shutdown */
LW_API LW_MUST_USE lw_status lw_command(lw_runtime *runtime, const char *line,
                                        lw_permission permission, lw_output_fn output, void *arg,
                                        lw_free_fn free_arg);

/* The metrics of the runtime and its lanes, in Prometheus's text format 0.0.4. The caller frees it
 * with free(). NULL without memory, for a NULL runtime, or in the child of a fork. Any thread; it
 * never holds up a post or a task. */
LW_API LW_MUST_USE char *lw_prometheus_text(lw_runtime *runtime);

LW_END_DECLS
#endif
