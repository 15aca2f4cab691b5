/* An arena of that many threads, of which the caller is one. */
#ifndef HARNESS_PEERS_TBB_TEAM_HPP
#define HARNESS_PEERS_TBB_TEAM_HPP

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

struct team {
    explicit team(unsigned threads)
        : limit(tbb::global_control::max_allowed_parallelism, threads),
          arena(static_cast<int>(threads))
    {
    }

    tbb::global_control limit;
    tbb::task_arena arena;
};

template <typename Job>
void in_team(void *self, const Job &job)
{
    static_cast<team *>(self)->arena.execute(job);
}

#endif
