/* What a trace (laneway/trace.h) recorded of one lane. It is read once, before any trial, and a
 * trial then only copies fixed records from a file. */
#ifndef HARNESS_REPLAY_RECORDING_H
#define HARNESS_REPLAY_RECORDING_H

#include "replay/events.h"
#include "replay/spool.h"

#include <laneway/load.h>

struct recording {
    struct spool tasks;   /* at least one */
    struct spool openers; /* copies of those that have no source, unless all are posts */
    uint64_t hash;        /* of those, however the file was laid out */
    uint64_t first_arrival_ns, last_arrival_ns, longest_run_ns, longest_lag_ns;
    double total_run_ns;

    uint64_t unrun;    /* refused, dropped, shed or cancelled */
    bool is_all_posts; /* each began a job, and had no deadline or strand */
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

/* The tasks that have no source. */
const struct spool *recording_openers(const struct recording *recording);

/* How many of the first so many openers begin a job. */
uint64_t recording_count_jobs(const struct recording *recording, uint64_t openers);

/* A lw_load_script, whose argument is a playback. */
struct playback {
    const struct recording *recording;
    double speed;
    bool is_of_openers; /* alone, and each step's tag is the opener's index */
};
const struct spool *playback_tasks(const struct playback *playback);
size_t playback_steps(void *playback, uint64_t first, lw_load_step *steps, size_t room);

#endif
