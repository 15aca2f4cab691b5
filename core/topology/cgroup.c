/* Finds the CPU quota: /proc/self/cgroup names our group, /proc/self/mountinfo says where its
 * hierarchy is mounted, and any folder from ours up to that mount may set a limit. Whatever cannot
 * be read counts as no limit. */
#include "base/thread.h"
#include "topology/cpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct group {
    bool v1;
    char path[PATH_MAX];   /* inside the hierarchy */
    char folder[PATH_MAX]; /* in the file system */
    size_t mount_length;   /* how much of folder is the mount point */
};

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Gives each line, without its newline, to visit until that returns true. */
static bool find_line(const char *root, const char *name,
                      bool (*visit)(char *line, const char *root, struct group *group),
                      struct group *group)
{
    FILE *file = open_in(root, name);
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        found = visit(line, root, group);
    }
    free(line);
    (void)fclose(file);
    return found;
}

static bool lists_cpu(char *names)
{
    while (names)
        if (strcmp(strsep(&names, ","), "cpu") == 0)
            return true;
    return false;
}

/* "id:controllers:path". A controller on a v1 hierarchy is absent from v2, so v1 ends the search.
 */
static bool visit_membership(char *line, const char *root, struct group *group)
{
    (void)root;
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return false;
    bool v2 = *controllers == '\0';
    group->v1 = lists_cpu(controllers);
    if (v2 || group->v1)
        (void)snprintf(group->path, sizeof group->path, "%s", line);
    return group->v1;
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

/* What is left of path below top, or NULL if it lies elsewhere. */
static const char *below(const char *path, const char *top)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}

/* "id parent device top mount-point options... - type source controllers". In a container, top is
 * often our own group rather than "/". */
static bool visit_mount(char *line, const char *root, struct group *group)
{
    char *type = strstr(line, group->v1 ? " - cgroup " : " - cgroup2 ");
    if (!type || (group->v1 && !lists_cpu(strrchr(type, ' ') + 1)))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        (void)strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    const char *rest = mount ? below(group->path, unescape(top)) : NULL;
    if (!rest)
        return false;
    int length = snprintf(group->folder, PATH_MAX, "%s%s%s", root, unescape(mount), rest);
    group->mount_length = strlen(root) + strlen(mount);
    return length > 0 && length < PATH_MAX;
}

/* Up to two numbers from a file; 0 for each that is missing or is a word, such as "max". */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char text[64] = "";
    FILE *file = open_in(folder, name);
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        (void)fclose(file);
    }
    char *rest = NULL;
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static unsigned folder_quota(const struct group *group)
{
    long long numbers[3];
    read_numbers(group->folder, group->v1 ? "cpu.cfs_quota_us" : "cpu.max", numbers);
    if (group->v1 && numbers[0] > 0)
        read_numbers(group->folder, "cpu.cfs_period_us", numbers + 1);
    if (numbers[0] <= 0 || numbers[1] <= 0)
        return LW_NO_QUOTA;
    long long cpus = (numbers[0] - 1) / numbers[1] + 1;
    return cpus < LW_NO_QUOTA ? (unsigned)cpus : LW_NO_QUOTA;
}

unsigned lw_cgroup_quota(const char *root)
{
    LW_NO_CANCEL_IN_SCOPE;
    struct group group = {0};
    (void)find_line(root, "proc/self/cgroup", visit_membership, &group);
    if (!group.path[0] || !find_line(root, "proc/self/mountinfo", visit_mount, &group))
        return LW_NO_QUOTA;

    unsigned tightest = LW_NO_QUOTA;
    for (;;) {
        unsigned quota = folder_quota(&group);
        tightest = quota < tightest ? quota : tightest;
        char *last = strrchr(group.folder + group.mount_length, '/');
        if (!last)
            return tightest;
        *last = '\0';
    }
}
