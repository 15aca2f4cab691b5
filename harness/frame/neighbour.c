#include "frame/neighbour.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t neighbour;

const char *neighbour_choice(size_t index)
{
    static const char *const names[] = {"none", "busy"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

bool neighbour_start(lw_error *error)
{
    pid_t parent = getpid();
    neighbour = fork();
    if (neighbour != 0)
        return neighbour > 0 ||
               failure(error, "cannot start the busy neighbour: %s", strerror(errno));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        for (volatile unsigned turns = 0;;)
            turns++;
    _exit(1);
}

void neighbour_stop(void)
{
    if (neighbour <= 0)
        return;
    (void)kill(neighbour, SIGKILL);
    (void)waitpid(neighbour, NULL, 0);
    neighbour = 0;
}
