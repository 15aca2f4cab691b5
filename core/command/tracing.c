#include "command/tracing.h"

#include "base/descriptor.h"
#include "base/thread.h"
#include "trace/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Only a new file, so that a console can destroy nothing; and a private one, since labels are
 * users' data. NULL, with errno, if it fails. */
static FILE *create_file(const char *path)
{
    int made = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int fd = lw_descriptor_move_up(made);
    FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
    int error = errno;
    if (!file && fd >= 0)
        (void)close(fd);
    if (!file && made >= 0)
        (void)unlink(path);
    errno = error;
    return file;
}

lw_status lw_tracing_start(lw_runtime *runtime, const char *path, const struct lw_reply *reply)
{
    LW_NO_CANCEL_IN_SCOPE;
    FILE *file = create_file(path);
    if (!file) {
        int error = errno;
        lw_reply_line(reply, "trace: cannot create \"%s\": %s", path, strerror(error));
        return error == ENOMEM || error == EMFILE || error == ENFILE ? LW_NO_MEMORY : LW_INVALID;
    }
    lw_status status = lw_trace_start_owning(runtime, file);
    if (status == LW_OK) {
        lw_reply_line(reply, "tracing to \"%s\" until \"trace stop\"", path);
        return LW_OK;
    }
    (void)fclose(file);
    (void)unlink(path);
    if (status != LW_REJECTED)
        return lw_reply_failure(reply, "trace", status);
    lw_reply_line(reply, "trace: another is being written; \"trace stop\" ends it");
    return status;
}

static void describe(struct lw_trace_state state, const struct lw_reply *reply)
{
    lw_reply_line(reply, "trace %s: %" PRIu64 " events, %" PRIu64 " lost%s%s",
                  state.is_on ? "on" : "off", state.events, state.lost,
                  state.error ? "; the file failed: " : "",
                  state.error ? strerror(state.error) : "");
}

lw_status lw_tracing_stop(lw_runtime *runtime, const struct lw_reply *reply)
{
    lw_status status = lw_trace_end(runtime);
    if (status == LW_INVALID)
        lw_reply_line(reply, "trace: none is being written");
    else
        describe(lw_trace_state(runtime), reply);
    return status;
}

lw_status lw_tracing_show(lw_runtime *runtime, const struct lw_reply *reply)
{
    describe(lw_trace_state(runtime), reply);
    return LW_OK;
}
