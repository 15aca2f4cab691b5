/* One run of the load driver.
 *
 * Producers count what they offer, and each thread that runs tasks counts them in a tally of its
 * own, so nothing that is written for each task is shared. Both sides also add up their tickets: a
 * task lost and another run twice would leave the counts equal, but not the sums. */
#ifndef LW_LOAD_STATE_H
#define LW_LOAD_STATE_H

#include "base/annotated_atomics.h"
#include "load/cue.h"
#include "load/ticket.h"
#include "load/work.h"

#include <laneway/atomics.h>
#include <laneway/load.h>

#include <pthread.h>

/* Written by one thread. The plain fields may be read once every task has ended. */
struct lw_tally {
    LW_ATOMIC(uint64_t) ran, released;
    uint64_t ran_sum, released_sum;
    uint64_t ran_at[LW_PRIORITY_COUNT];
    uint64_t reordered;
    uint64_t late;     /* the weight of the timed tasks that missed the deadline */
    uint64_t last_end; /* of a timed task, in ticks */
    uint64_t random;
    struct lw_sleeper sleeper;
    LW_ATOMIC(uint64_t) followers; /* that this thread has made */
    uint64_t followers_sum, followers_at[LW_PRIORITY_COUNT];

    alignas(LW_CACHE_LINE) struct lw_tally *next;
    uint64_t thread;
    bool of_producer;

    alignas(LW_CACHE_LINE) lw_histogram wait[LW_PRIORITY_COUNT];
    lw_histogram run, lag;
    uint64_t last_seen[][LW_PRIORITY_COUNT][2]; /* ticket, by producer, level and whether timed */
};

/* Written by its own thread. The plain fields may be read once that has been joined. */
struct lw_producer {
    alignas(LW_CACHE_LINE) struct lw_load_state *load;
    pthread_t thread;
    unsigned index;
    uint64_t quota;

    LW_ATOMIC(uint64_t) accepted;
    uint64_t accepted_sum;
    uint64_t offered, offered_at[LW_PRIORITY_COUNT];
    uint64_t began, ended; /* in ticks */
    uint64_t cpu_ns, run_up_cpu_ns;
    lw_status failure;
    const char *failed_at; /* for the message */

    uint64_t signature; /* the bits that all its tickets share */
    uint64_t untimed_left, last_stamp, random;
    unsigned exponent, largest_exponent;
    double due; /* in an open loop: ticks from the origin to the next post */

    struct lw_cues cues; /* of its script's tasks; shared with those who run them */
};

enum lw_load_phase { LW_LOAD_STARTING, LW_LOAD_RUNNING, LW_LOAD_STOPPING };

struct lw_load_state {
    /* Fixed before the first post. */
    uint64_t id; /* never used again, unlike the address and the slot */
    struct lw_workload work;
    lw_load_plan plan;
    lw_load_target target;
    unsigned slot;
    uint64_t mix_total;
    double ticks_per_ns;
    uint64_t origin, last_post_at; /* in ticks */
    uint64_t deadline_ticks;
    bool crowded; /* producers alone could fill every CPU */

    /* Written a few times by each thread. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint32_t) phase;
    LW_ATOMIC(uint32_t) producers_done;
    LW_ATOMIC(bool) shares_compared;
    double slowest_share;
    LW_ATOMIC(struct lw_tally *) tallies;
    LW_ATOMIC(uint64_t) untallied;   /* tasks that ended on a thread with no memory for a tally */
    LW_ATOMIC(bool) lost_a_follower; /* for want of memory */

    struct lw_producer producers[];
};

/* Lets tickets find the load, by giving it a slot and an id. False if every slot is taken. */
bool lw_load_publish(struct lw_load_state *load);

/* Frees its slot and its tallies. No task may be left. */
void lw_load_withdraw(struct lw_load_state *load);

/* The calling thread's tally; NULL without memory. */
struct lw_tally *lw_load_tally(struct lw_load_state *load);

/* Posts tickets, whose sum is given, at one level. False when the producer should give up. */
bool lw_load_offer(struct lw_producer *self, unsigned level, void *const *tickets, size_t count,
                   uint64_t sum);

bool lw_load_step_is_valid(const lw_load_step *step);

/* Any thread. The ticket of a step's task, which has waited since that tick; 0 without memory. */
uint64_t lw_load_cue_up(struct lw_producer *producer, const lw_load_step *step, uint64_t stamp);

/* Offers the producer's share of the plan's script. */
void lw_load_follow_script(struct lw_producer *self, struct lw_tally *tally);

static inline bool lw_load_must_stop(const struct lw_load_state *load)
{
    return lw_load(&load->phase, LW_RELAXED) == LW_LOAD_STOPPING;
}

/* Ends the load early, for that reason. */
static inline void lw_load_fail(struct lw_producer *self, lw_status status, const char *at)
{
    self->failure = status;
    self->failed_at = at;
    lw_store(&self->load->phase, LW_LOAD_STOPPING, LW_RELAXED);
}

/* A producer's thread. */
void *lw_load_produce(void *producer);

/* Fills *result from a load whose tasks have all ended, or says why the books do not balance. */
lw_status lw_load_sum_up(const struct lw_load_state *load, lw_load_result *result, lw_error *error);

#endif
