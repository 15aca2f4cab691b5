/* walk [--check] DIRECTORY: hashes the name and contents of every regular file under it, with a
 * group on the default configuration. --check compares the result with that of a serial walk. */
#include <laneway/laneway.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BATCH = 256 }; /* entries that one member reads from a directory */

struct entry {
    DIR *rest; /* of a directory that has been read in part */
    unsigned char type;
    char path[];
};

static lw_group *group;
static size_t root_length;
static _Atomic uint64_t files, sum; /* a sum does not depend on the order */

static lw_result failure_at(const char *path)
{
    return lw_fail(errno, "%s: %s", strerror(errno), path);
}

/* FNV-1a: short, but no defence against forgery. */
static uint64_t mix(uint64_t hash, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return hash;
}

static lw_result hash_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return failure_at(path);
    uint64_t hash = mix(0xcbf29ce484222325, path + root_length, strlen(path + root_length) + 1);
    char buffer[1 << 16];
    ssize_t got = 0;
    while (!lw_cancelled() && (got = read(file, buffer, sizeof buffer)) > 0)
        hash = mix(hash, buffer, (size_t)got);
    lw_result result = got < 0 ? failure_at(path) : lw_ok(NULL, NULL);
    close(file);
    files++;
    sum += hash;
    return result;
}

static struct entry *new_entry(const char *parent, const char *name, unsigned char type)
{
    size_t size = strlen(parent) + strlen(name) + 2;
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (entry) {
        entry->type = type;
        snprintf(entry->path, size, "%s%s%s", parent, *name ? "/" : "", name);
    }
    return entry;
}

static void free_entry(void *arg)
{
    struct entry *entry = arg;
    if (entry && entry->rest)
        closedir(entry->rest);
    free(entry);
}

static lw_result visit(void *arg);

static bool post(struct entry *entry)
{
    if (entry && lw_group_post(group, visit, entry, free_entry) == LW_OK)
        return true;
    free_entry(entry);
    return false;
}

/* The newest member runs first, so the rest of the directory is posted ahead of the batch, and is
 * read once that is done. Only a directory wider than a batch stays open meanwhile. */
static lw_result list_directory(struct entry *directory)
{
    if (!directory->rest && !(directory->rest = opendir(directory->path)))
        return failure_at(directory->path);
    struct entry *batch[BATCH];
    size_t count = 0;
    for (struct dirent *next; count < BATCH && (errno = 0, next = readdir(directory->rest));)
        if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0)
            batch[count++] = new_entry(directory->path, next->d_name, next->d_type);
    lw_result result = count < BATCH && errno ? failure_at(directory->path) : lw_ok(NULL, NULL);

    bool posted = true;
    if (count == BATCH) {
        struct entry *again = new_entry(directory->path, "", DT_DIR);
        if (again) {
            again->rest = directory->rest;
            directory->rest = NULL;
        }
        posted = post(again);
    }
    for (size_t i = 0; i < count; i++)
        posted &= post(batch[i]);
    return posted || result.error ? result : lw_fail(LW_NO_MEMORY, NULL);
}

static lw_result visit(void *arg)
{
    struct entry *entry = arg;
    if (entry->type == DT_UNKNOWN) { /* some file systems do not say */
        struct stat status;
        if (lstat(entry->path, &status) != 0)
            return failure_at(entry->path);
        entry->type = IFTODT(status.st_mode);
    }
    return entry->type == DT_DIR   ? list_directory(entry)
           : entry->type == DT_REG ? hash_file(entry->path)
                                   : lw_ok(NULL, NULL);
}

static bool walk(lw_lane *lane, const char *root)
{
    group = lw_group_new(lane, LW_NORMAL);
    if (!post(new_entry(root, "", DT_DIR)))
        lw_group_cancel(group);
    lw_later *done = lw_group_close(group);
    lw_result result = {0};
    bool succeeded = lw_await(done, LW_FOREVER, &result) == LW_OK && !result.error;
    if (!succeeded)
        fprintf(stderr, "walk: %s\n", lw_result_message(result));
    lw_unref(done);
    return succeeded;
}

static int visit_serially(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)place;
    return type == FTW_F && S_ISREG(status->st_mode) ? hash_file(path).error : 0;
}

static bool serial_walk_agrees(const char *root)
{
    uint64_t parallel_files = atomic_exchange(&files, 0), parallel_sum = atomic_exchange(&sum, 0);
    if (nftw(root, visit_serially, 16, FTW_PHYS) == 0 && files == parallel_files &&
        sum == parallel_sum)
        return true;
    fputs("walk: a serial walk disagrees\n", stderr);
    return false;
}

int main(int argc, char **argv)
{
    bool checks = argc == 3 && strcmp(argv[1], "--check") == 0;
    if (argc != 2 && !checks) {
        fputs("usage: walk [--check] DIRECTORY\n", stderr);
        return EXIT_FAILURE;
    }
    char *root = realpath(argv[argc - 1], NULL);
    if (!root) {
        perror(argv[argc - 1]);
        return EXIT_FAILURE;
    }
    root_length = strlen(root);

    lw_error error;
    lw_runtime *runtime = lw_open(NULL, &error);
    if (!runtime)
        fprintf(stderr, "walk: %s\n", error.message);
    bool right =
        runtime && walk(lw_lane_get(runtime, "io"), root) && (!checks || serial_walk_agrees(root));
    if (right)
        printf("%016" PRIx64 " %" PRIu64 " files\n", (uint64_t)sum, (uint64_t)files);
    free(root);
    return lw_close(runtime) == LW_OK && right ? EXIT_SUCCESS : EXIT_FAILURE;
}
