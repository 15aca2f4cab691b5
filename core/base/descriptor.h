#ifndef LW_BASE_DESCRIPTOR_H
#define LW_BASE_DESCRIPTOR_H

#include <fcntl.h>
#include <unistd.h>

/* For a descriptor that stays open. A host that has closed a standard stream may still write to
 * its number, or dup2 onto it, so this takes fd and returns it above those three, close-on-exec.
 * Negative if fd was, or if there is no room. A cancellation point. */
static inline int lw_descriptor_move_up(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    (void)close(fd);
    return moved;
}

#endif
