/* One parallel loop in flight: how it is offered, how members join and claim parts of it, and how
 * its caller learns that it is over. round.c says why it is right. */
#ifndef LW_SCATTER_ROUND_H
#define LW_SCATTER_ROUND_H

#include "scatter/activation.h"

/* Work is claimed in units, of which a job has at most this many. */
#define LW_MOST_UNITS ((UINT32_C(1) << 31) - 1)

struct lw_part;

/* The indices from start for count, in units of (batch ? batch : 1) << unit_bits. */
struct lw_job {
    void (*run)(size_t from, size_t to, void *arg);
    void *arg;
    /* If set, each member calls this in place of lw_part_run. */
    void (*assist)(const struct lw_part *part, void *arg);
    size_t start, count;
    size_t batch; /* the most indices for one call of run, or 0 */
    uint8_t unit_bits;
    bool one_home;        /* all starts on the caller's seat, since the others are probably busy */
    uint16_t head;        /* the first units, which the caller runs without claiming them */
    uint16_t least, most; /* units in a claim */
};

struct lw_seat {
    /* 2r - 1 while its member is inside round r, and 2r once it has left or been shut out. Written
     * by that member and the caller. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) presence;
    /* The unclaimed units here: (round & 1) << 62 | front << 31 | back. Written by its member and
     * by thieves. A word from the round before stands for the seat's whole home range. */
    LW_ATOMIC(uint64_t) range;
};

/* Zeroed, then given zeroed seats, their number and the caller's. */
struct lw_round {
    /* Written to open it. Together they fill one 64-byte line, which other threads poll. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) number;
    struct lw_job job;

    /* Written only when a loop ends early. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(int) stop;
    struct lw_seat *seats;
    unsigned members, caller;

    /* Written by thieves: the moves between seats that have ended << 32 | those under way. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) moves;
};

/* A member's part in one round. */
struct lw_part {
    struct lw_round *round;
    unsigned member;
    const unsigned *victims; /* the other members, in the order to rob them; NULL for any order */
    uint64_t number;
};

/* Offers job with a seq_cst write. The round before must have ended. */
void lw_round_open(struct lw_round *round, const struct lw_job *job);

/* Another member, having read part->number from round->number with acquire or stronger. Is its seat
 * still open? A hint. */
static inline bool lw_part_is_open(const struct lw_part *part)
{
    return lw_load(&part->round->seats[part->member].presence, LW_RELAXED) == 2 * part->number - 2;
}

/* The same member. False if it is too late. After true it may read the job, and must leave, which
 * is a seq_cst write. */
bool lw_part_join(const struct lw_part *part);
void lw_part_leave(const struct lw_part *part);

/* Claims units and calls run on them with arg, until none is left to claim or the loop is stopped.
 */
void lw_part_run(const struct lw_part *part, void *arg);

/* All that a member does in a round. */
static inline void lw_part_play(const struct lw_part *part)
{
    const struct lw_job *job = &part->round->job;
    if (job->assist)
        job->assist(part, job->arg);
    else
        lw_part_run(part, job->arg);
}

enum lw_seat_state { LW_SEAT_INSIDE, LW_SEAT_LEFT, LW_SEAT_SHUT_OUT };

/* The caller, after its own part, for each other member until it is not LW_SEAT_INSIDE. That
 * member's work is then done and visible, and it will not touch the job again. */
enum lw_seat_state lw_round_close_seat(struct lw_round *round, unsigned member);

/* The caller, once every seat is closed. */
void lw_round_end(struct lw_round *round);

static inline size_t lw_job_unit(const struct lw_job *job)
{
    return (job->batch ? job->batch : 1) << job->unit_bits;
}

static inline size_t lw_job_units(const struct lw_job *job)
{
    if (job->count == 0)
        return 0;
    return ((job->batch ? (job->count - 1) / job->batch : job->count - 1) >> job->unit_bits) + 1;
}

/* Runs the indices from up to to, which is greater, no more than batch at a time. */
static inline void lw_job_run(const struct lw_job *job, size_t from, size_t to, void *arg,
                              LW_ATOMIC(int) *stop)
{
    for (; lw_unlikely(job->batch) && to - from > job->batch; from += job->batch) {
        job->run(from, from + job->batch, arg);
        if (lw_stop_reason(stop) != LW_OK)
            return;
    }
    job->run(from, to, arg);
}

#endif
