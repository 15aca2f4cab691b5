/* What a trace (laneway/trace.h) recorded of one lane. It is read once, before any trial, and a
 * trial then only copies fixed records from a file. */
#ifndef HARNESS_REPLAY_RECORDING_H
#define HARNESS_REPLAY_RECORDING_H

#include "replay/events.h"
#include "replay/spool.h"

#include <laneway/load.h>

struct recording {
    struct spool tasks; /* at least one; the first arrives at 0 */
    uint64_t hash;      /* of those, however the file was laid out */
    uint64_t last_arrival_ns, longest_run_ns;
    double total_run_ns;

    uint64_t unrun;    /* refused, dropped, shed or cancelled */
    bool is_all_posts; /* each began a job, and had no deadline */
    lw_percentiles wait;
    unsigned cpus;         /* 0 if unknown */
    struct event settings; /* the lane's first, as its args; perhaps none */

    /* Reasons why a replay may differ from what happened. */
    bool is_cut, settings_changed;
    uint64_t lost_events;
    uint64_t cancelled; /* unrun, and not for a deadline */
};

/* Call recording_close afterwards, whatever this returns. */
bool recording_read(struct recording *recording, FILE *file, const char *name, const char *lane,
                    lw_error *error);
void recording_close(struct recording *recording);

/* How many of the first so many tasks begin a job. */
uint64_t recording_count_jobs(const struct recording *recording, uint64_t tasks);

/* What a step's tag holds. That of a plain post is 0. */
static inline enum entrance tag_entrance(uint64_t tag)
{
    return (enum entrance)(tag % ENTRANCES);
}

static inline uint64_t tag_deadline_ns(uint64_t tag)
{
    return tag / ENTRANCES;
}

/* A lw_load_script, whose argument is a playback. */
struct playback {
    const struct recording *recording;
    double speed;
};
size_t playback_steps(void *playback, uint64_t first, lw_load_step *steps, size_t room);

#endif
