/* An external merge sort: runs that are sorted in memory, and then merged a few at a time. */
#include "replay/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RUN_LENGTH ((uint64_t)8 * 1024)
enum { RUNS_AT_ONCE = 16, BLOCK_LENGTH = 128 };

static const char *folder(void)
{
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

static bool file_failure(lw_error *error)
{
    return failure(error, "cannot keep the trace's tasks in %.200s: %s; TMPDIR names the folder",
                   folder(), strerror(errno));
}

bool spool_open(struct spool *spool, lw_error *error)
{
    char *path = formatted("%s/laneway-replay-XXXXXX", folder());
    *spool = (struct spool){.fd = mkstemp(path)};
    bool opened = (spool->fd >= 0 && unlink(path) == 0) || file_failure(error);
    free(path);
    spool->unwritten = must(malloc(RUN_LENGTH * sizeof *spool->unwritten));
    return opened;
}

void spool_close(struct spool *spool)
{
    if (spool->fd >= 0)
        (void)close(spool->fd);
    free(spool->unwritten);
}

static bool write_at(const struct spool *spool, uint64_t first, const struct recorded_task *tasks,
                     size_t count, lw_error *error)
{
    for (size_t done = 0, size = count * sizeof *tasks; done < size;) {
        ssize_t written = pwrite(spool->fd, (const char *)tasks + done, size - done,
                                 (off_t)(first * sizeof *tasks + done));
        if (written < 0)
            return file_failure(error);
        done += (size_t)written;
    }
    return true;
}

size_t spool_read(const struct spool *spool, uint64_t first, struct recorded_task *tasks,
                  size_t room)
{
    ssize_t got = pread(spool->fd, tasks, room * sizeof *tasks, (off_t)(first * sizeof *tasks));
    return got > 0 ? (size_t)got / sizeof *tasks : 0;
}

static int by_arrival(const void *a, const void *b)
{
    const struct recorded_task *first = a, *second = b;
    if (first->arrival_ns != second->arrival_ns)
        return first->arrival_ns < second->arrival_ns ? -1 : 1;
    if (first->start_ns != second->start_ns)
        return first->start_ns < second->start_ns ? -1 : 1;
    return memcmp(a, b, sizeof *first);
}

static bool write_run(struct spool *spool, size_t length, lw_error *error)
{
    qsort(spool->unwritten, length, sizeof *spool->unwritten, by_arrival);
    return write_at(spool, spool->count - length, spool->unwritten, length, error);
}

bool spool_add(struct spool *spool, const struct recorded_task *task, lw_error *error)
{
    spool->unwritten[spool->count++ % RUN_LENGTH] = *task;
    return spool->count % RUN_LENGTH || write_run(spool, RUN_LENGTH, error);
}

struct cursor {
    uint64_t next, end; /* places in the file */
    size_t at, count;   /* and in the block */
    struct recorded_task block[BLOCK_LENGTH];
};

/* NULL on failure. */
static const struct recorded_task *peek(const struct spool *spool, struct cursor *cursor)
{
    if (cursor->at == cursor->count) {
        cursor->at = 0;
        cursor->count = spool_read(spool, cursor->next, cursor->block, BLOCK_LENGTH);
    }
    return cursor->count ? &cursor->block[cursor->at] : NULL;
}

/* Moves the earliest of the runs' next tasks to *task. */
static bool take_earliest(const struct spool *from, struct cursor *runs, struct recorded_task *task)
{
    struct cursor *earliest = NULL;
    for (struct cursor *run = runs; run < runs + RUNS_AT_ONCE; run++) {
        if (run->next >= run->end)
            continue;
        const struct recorded_task *next = peek(from, run);
        if (!next)
            return false;
        if (!earliest || by_arrival(next, &earliest->block[earliest->at]) < 0)
            earliest = run;
    }
    if (!earliest)
        return false;
    *task = earliest->block[earliest->at++];
    earliest->next++;
    return true;
}

static void start_runs(struct cursor *runs, uint64_t first, uint64_t length, uint64_t count)
{
    for (struct cursor *run = runs; run < runs + RUNS_AT_ONCE; run++, first += length) {
        run->next = first;
        run->end = first + length < count ? first + length : count;
        run->at = run->count = 0;
    }
}

/* Makes runs of that length RUNS_AT_ONCE times as long. */
static bool merge(const struct spool *from, struct spool *to, uint64_t length, lw_error *error)
{
    struct cursor *runs = must(calloc(RUNS_AT_ONCE, sizeof *runs));
    bool going = true;
    while (going && to->count < from->count) {
        if (to->count % (RUNS_AT_ONCE * length) == 0)
            start_runs(runs, to->count, length, from->count);
        size_t count = 0;
        for (; going && count < RUN_LENGTH && to->count + count < from->count; count++)
            going = take_earliest(from, runs, &to->unwritten[count]) || file_failure(error);
        going = going && write_at(to, to->count, to->unwritten, count, error);
        to->count += count;
    }
    free(runs);
    return going;
}

bool spool_sort(struct spool *spool, lw_error *error)
{
    bool going = write_run(spool, spool->count % RUN_LENGTH, error);
    for (uint64_t length = RUN_LENGTH; going && length < spool->count; length *= RUNS_AT_ONCE) {
        struct spool runs = *spool;
        going = spool_open(spool, error) && merge(&runs, spool, length, error);
        spool_close(&runs);
    }
    free(spool->unwritten);
    spool->unwritten = NULL;
    return going;
}

bool spool_get(struct spool *spool, uint64_t place, struct recorded_task *task)
{
    if (!place || place > spool->count || spool->fault)
        return false;
    errno = EIO; /* if the file is merely short */
    spool->fault = spool_read(spool, place - 1, task, 1) ? 0 : errno;
    return !spool->fault;
}

void spool_put(struct spool *spool, uint64_t place, const struct recorded_task *task)
{
    lw_error unused;
    if (!write_at(spool, place - 1, task, 1, &unused))
        spool->fault = errno;
}

bool spool_is_sound(const struct spool *spool, lw_error *error)
{
    errno = spool->fault;
    return !spool->fault || file_failure(error);
}

/* Place 0 is before everything, and those past the end are not. */
static bool is_before(struct spool *spool, uint64_t place, uint64_t arrival_ns, uint64_t start_ns)
{
    struct recorded_task task;
    if (!spool_get(spool, place, &task))
        return !place;
    return task.arrival_ns != arrival_ns ? task.arrival_ns < arrival_ns : task.start_ns < start_ns;
}

uint64_t spool_seek(struct spool *spool, uint64_t arrival_ns, uint64_t start_ns, uint64_t near)
{
    uint64_t low = near, high = near;
    for (uint64_t stride = 1; is_before(spool, high, arrival_ns, start_ns); stride *= 2) {
        low = high;
        high += stride;
    }
    for (uint64_t stride = 1; !is_before(spool, low, arrival_ns, start_ns); stride *= 2) {
        high = low;
        low -= stride < low ? stride : low;
    }
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(is_before(spool, middle, arrival_ns, start_ns) ? &low : &high) = middle;
    }
    return high;
}

bool spool_edit(struct spool *spool, void (*edit)(struct recorded_task *task, void *arg), void *arg,
                lw_error *error)
{
    struct recorded_task block[BLOCK_LENGTH];
    for (uint64_t first = 0; first < spool->count;) {
        size_t count = spool_read(spool, first, block, BLOCK_LENGTH);
        if (!count)
            return file_failure(error);
        for (size_t i = 0; i < count; i++)
            edit(&block[i], arg);
        if (!write_at(spool, first, block, count, error))
            return false;
        first += count;
    }
    return true;
}
