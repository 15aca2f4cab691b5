/* Where warnings go. There is one sink for the process, because configurations, Laters and parallel
 * loops can all warn without a runtime. */
#ifndef LANEWAY_LOG_H
#define LANEWAY_LOG_H

#include <laneway/status.h>

LW_BEGIN_DECLS

typedef enum lw_log_level { LW_LOG_WARNING, LW_LOG_ERROR } lw_log_level;

/* Gets one message, without a final newline, lent for the call. It may run on several threads at
 * once, must return, and must not call lw_log_set, lw_reload, lw_shutdown or lw_close. */
typedef void (*lw_log_fn)(lw_log_level level, const char *message, void *arg);

/* Replaces the sink; NULL restores the default, which writes to descriptor 2. Any thread. Waits for
 * calls to the old sink to return, so that its arg can be freed afterwards. */
LW_API void lw_log_set(lw_log_fn sink, void *arg);

LW_END_DECLS
#endif
