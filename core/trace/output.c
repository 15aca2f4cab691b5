/* A stream that has a descriptor is written through that. Text left in the stream's buffer would be
 * written again by a forked child that exits, and a pipe that nobody reads could not be given up.
 */
#include "trace/output.h"

#include <laneway/clock.h>

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_NS LW_SECONDS(2)
enum { POLL_MS = 20 };

static void fail(struct lw_output *output, int error)
{
    lw_store(&output->error, error ? error : EIO, LW_RELAXED);
}

static bool has_failed(struct lw_output *output)
{
    return lw_load(&output->error, LW_RELAXED) != 0;
}

void lw_output_open(struct lw_output *output, FILE *file)
{
    struct stat about;
    output->file = file;
    output->end = output->text;
    output->fd = fileno(file);
    output->is_regular =
        output->fd >= 0 && fstat(output->fd, &about) == 0 && S_ISREG(about.st_mode);
    if (fflush(file) != 0)
        fail(output, errno);
}

/* Afterwards the descriptor takes PIPE_BUF bytes at once, or says why not. */
static bool await_room(struct lw_output *output)
{
    struct pollfd wanted = {.fd = output->fd, .events = POLLOUT};
    for (uint64_t deadline = LW_FOREVER; lw_now() < deadline;) {
        if (poll(&wanted, 1, POLL_MS) > 0)
            return true;
        if (deadline == LW_FOREVER && lw_load(&output->is_ending, LW_RELAXED))
            deadline = lw_deadline(PATIENCE_NS);
    }
    fail(output, ETIMEDOUT);
    return false;
}

static void write_to_descriptor(struct lw_output *output, const char *text, size_t left)
{
    while (left && !has_failed(output) && (output->is_regular || await_room(output))) {
        ssize_t written =
            write(output->fd, text, output->is_regular || left < PIPE_BUF ? left : PIPE_BUF);
        if (written > 0) {
            text += written;
            left -= (size_t)written;
        } else if (written == 0 || (errno != EINTR && errno != EAGAIN)) {
            fail(output, written ? errno : 0);
        }
    }
}

void lw_output_flush(struct lw_output *output)
{
    size_t length = (size_t)(output->end - output->text);
    output->end = output->text;
    if (!length || has_failed(output))
        return;
    errno = 0;
    if (output->fd >= 0)
        write_to_descriptor(output, output->text, length);
    else if (fwrite(output->text, 1, length, output->file) != length || fflush(output->file) != 0)
        fail(output, errno);
}

void lw_output_close(struct lw_output *output)
{
    lw_output_flush(output);
    off_t position = output->is_regular ? lseek(output->fd, 0, SEEK_CUR) : -1;
    if (position >= 0 && fseeko(output->file, position, SEEK_SET) != 0 && !has_failed(output))
        fail(output, errno);
}
