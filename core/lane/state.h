/* A lane's state, and the small steps that read or change it. No other folder includes this.
 *
 * A post that finds room, and the take that follows, use no lock. Everything rarer (waiting,
 * eviction, reload, shutdown) holds the lane's lock. A lane lives as long as its domain's memory.
 *
 * Where work can be:
 *
 *     the FIFOs        with room of its own
 *     the waiting list accepted, and next to get room
 *     set aside        without room, and taken from there: see aside.c
 *     the line         not accepted yet: blocked producers, and watchers for room
 */
#ifndef LW_LANE_STATE_H
#define LW_LANE_STATE_H

#include "base/lock.h"
#include "lane/admission.h"
#include "lane/entry.h"
#include "lane/lane.h"
#include "lane/observe.h"
#include "lane/roster.h"
#include "lane/sampler.h"
#include "lane/worker.h"
#include "lane/worker_state.h"

#include <laneway/registry.h>

/* The word that a worker reads before each take. */
enum {
    LW_TAKE_LEVELS = (1 << LW_PRIORITY_COUNT) - 1, /* a bit for each level that may be in use */
    LW_TAKE_LOCKED = 1 << 5,      /* nobody is in a FIFO's pop without the lane's lock */
    LW_TAKE_ASIDE = 1 << 6,       /* something is set aside, so take under the lock */
    LW_TAKE_IDLE_WANTED = 1 << 7, /* on finding nothing, see if the lane is idle */
    LW_TAKE_EPOCH_ONE = 1 << 8    /* the rest count changes of settings */
};

/* Neither of these is freed before the lane is, because a producer may still be inside one after
 * its task has run. A reload reuses them, so there are at most a few for each backend. */
struct lw_fifo_set {
    struct lw_fifo_set *next;
    const lw_queue_backend *backend;
    size_t capacity;
    lw_fifo fifos[LW_PRIORITY_COUNT];
};

struct lw_pool {
    struct lw_pool *next;
    const lw_pool_backend *backend;
    void (*notify)(void *self, size_t count);
    void *self;
};

/* Under the lane's lock. */
struct lw_staffing {
    unsigned threads; /* how many may be inside the pool; workers from this index up leave... */
    unsigned keep;    /* ...unless below this, which a reload raises while it may yet fail */
    unsigned inside;  /* the pool, under these settings or earlier ones */
    unsigned stopped; /* what threads was before the workers were stopped, for the metrics */
    uint64_t spin_ns;
    bool spin_is_auto;
    unsigned edition;      /* of the lane's thread_settings */
    unsigned last_edition; /* counts those that a reload has proposed */
    unsigned standing_by;  /* parked on changes */
    LW_ATOMIC(uint32_t) changes;
};

struct lw_tally {
    LW_ATOMIC(uint64_t) offered, completed, failed, cancelled, evicted;
};

/* What no worker counts. A task is offered once: by the admitted count or, if it is late or was
 * listed first, by a tally; any other admission of it is also counted as readmitted. */
struct lw_lane_counts {
    struct lw_tally first, late;
    LW_ATOMIC(uint64_t) readmitted;
    LW_ATOMIC(uint64_t) rejected, dropped_newest; /* both offered and ended */
    LW_ATOMIC(uint64_t) other_items; /* parked, or offered outside items_offered; less dropped */
    LW_ATOMIC(uint64_t) caller_ran, shed; /* parts of the endings */

    /* How many there are now. */
    LW_ATOMIC(uint64_t) listed;   /* on any list of the lane, its strands or a job */
    LW_ATOMIC(uint64_t) refusals; /* of those, for refused jobs */
    LW_ATOMIC(uint64_t) blocked, on_callers;
};

/* Under the lane's lock, but for reading the atomics. */
struct lw_aside {
    struct lw_dlist displaced[LW_PRIORITY_COUNT];
    struct lw_dlist guests[LW_PRIORITY_COUNT];
    struct lw_dlist refusals[LW_PRIORITY_COUNT];
    unsigned guests_turn; /* a bit for each level */
    uint64_t arrivals;
    LW_ATOMIC(uint32_t) levels; /* a bit for each that has something */
    LW_ATOMIC(uint64_t) count, latecomers;
    LW_ATOMIC(uint64_t) refusals_resume; /* lw_now; written by whoever ran one */
    uint64_t paused_at;                  /* when the main lane's latest drain ended */
};

/* Under the lane's lock, but for reading the atomics. See line.c. */
struct lw_line {
    struct lw_dlist levels[LW_PRIORITY_COUNT];
    unsigned producers;
    unsigned passers; /* producers that pressure does not hold back */
    unsigned timed;   /* producers that will wake if the pace drops */

    LW_ATOMIC(uint32_t) turn; /* posts that a producer may make when it is served */
    uint32_t next_turn, round_left;
    int64_t promised; /* room for producers that have been served, and are not yet awake */
    uint64_t pace_since, pace_released;
    double pace; /* releases a nanosecond */

    LW_ATOMIC(uint32_t) held; /* places, for watchers that have been answered */
    uint32_t held_longest;    /* the part of those that ends at held_until */
    uint64_t held_until;
    struct lw_producer *minder; /* the one that will wake then */
};

enum { LW_AGE_MARKS = 32 };

/* Under the lane's lock. See age.c. */
struct lw_age {
    uint64_t limit_ns; /* 0 for none */
    /* Since it was last found too old. */
    uint64_t too_old_since, released_then; /* the first is 0 if it no longer is */
    int64_t most_queued; /* what it then served within the limit; 0 if that is not known */
    uint64_t last_full, last_look;
    uint64_t first_look, released_at_first; /* the former is 0 before it */
    bool has_been_empty;
    struct lw_age_marks {
        uint64_t covered; /* pushes */
        unsigned oldest, count;
        struct {
            uint64_t push, time;
        } ring[LW_AGE_MARKS];
    } levels[LW_PRIORITY_COUNT];
};

enum { LW_ESTIMATE_BITS = 6 };

/* Written by workers, only for tasks that have deadlines. See shed.c. */
struct lw_shedder {
    LW_ATOMIC(uint32_t) haste, doubtful;
    LW_ATOMIC(uint64_t) backlog_began, last_look;
    LW_ATOMIC(uint64_t) last_hurried; /* when a task was last shed for having waited too long */
    /* The least time that a job was given, of those that may still be under way; and when. */
    LW_ATOMIC(uint64_t) shortest_ns, shortest_began;
    LW_ATOMIC(uint64_t) wasted_ns;   /* the time that the jobs which caused the haste were given */
    LW_ATOMIC(lw_lane *) bottleneck; /* where this lane's jobs last met an overload, if elsewhere */
    struct {
        LW_ATOMIC(uintptr_t) function;
        LW_ATOMIC(uint64_t) least_ns;
    } estimates[1 << LW_ESTIMATE_BITS];
};

struct lw_lane {
    /* Read with each task, and seldom written. */
    struct lw_lane_head head;
    LW_ATOMIC(uint32_t) take_flags;
    LW_ATOMIC(int) policy;
    LW_ATOMIC(struct lw_pool *) pool;
    LW_ATOMIC(bool) has_had_accepted_work;
    LW_ATOMIC(bool) has_had_turns, wants_debts_paid; /* see turn.c */
    LW_ATOMIC(bool) counts_levels;                   /* see age.c */
    bool is_main;
    struct lw_origin origin;
    lw_fifo fifos[LW_PRIORITY_COUNT]; /* replaced only while nobody can be about to use them */

    struct lw_admission admission;
    alignas(LW_CACHE_LINE) struct lw_sampler sampler;
    LW_ATOMIC(bool) drains_fast; /* when a producer last waited for it */
    alignas(LW_CACHE_LINE) struct lw_lane_counts counts;
    alignas(LW_CACHE_LINE) struct lw_shedder shedder;

    alignas(LW_CACHE_LINE) pthread_mutex_t lock;
    enum lw_lane_phase phase;
    struct lw_dlist waiting[LW_PRIORITY_COUNT];
    size_t waiting_count;
    struct lw_aside aside;
    struct lw_line line;
    struct lw_age age;
    LW_ATOMIC(uint64_t) pushes[LW_PRIORITY_COUNT], pops[LW_PRIORITY_COUNT];
    struct lw_roster roster;
    struct lw_dlist idle_watchers;
    unsigned announcing_idle; /* workers that are setting off what idle watchers led to */
    bool lists_hold_only_callbacks;
    uint64_t first_ended_seen, stalled_ns; /* shutdown's */
    struct lw_staffing staffing;
    struct lw_fifo_set *fifo_set;
    struct lw_pool *pools;
    struct lw_step relief; /* belongs to whoever sets relief_is_due */
    LW_ATOMIC(bool) relief_is_due;
    struct lw_log_limit lost_refusals, own_posts, main_threads_posts;

    /* Written by reload. */
    LW_ATOMIC(lw_lane *) next;
    LW_ATOMIC(lw_worker *) workers;
    LW_ATOMIC(bool) configured;
    LW_ATOMIC(uint64_t) block_ns;
    struct lw_fifo_set *fifo_sets;
    char name[LW_LANE_NAME_SIZE];

    struct lw_thread_settings thread_settings; /* written by a reload, under the lock */
};

static inline void lw_lane_lock(lw_lane *lane)
{
    lw_lock(&lane->lock, LW_RANK_LANE);
}

static inline void lw_lane_unlock(lw_lane *lane)
{
    lw_unlock(&lane->lock, LW_RANK_LANE);
}

static inline lw_policy lw_lane_policy(lw_lane *lane)
{
    return (lw_policy)lw_load(&lane->policy, LW_RELAXED);
}

static inline int64_t lw_lane_capacity(lw_lane *lane)
{
    return lw_load(&lane->admission.capacity, LW_RELAXED);
}

static inline void lw_count(LW_ATOMIC(uint64_t) *counter)
{
    /* Release: pairs with read_count() in inspect.c, which sees a task offered before ended. */
    lw_fetch_add(counter, 1, LW_RELEASE);
}

static inline struct lw_tally *lw_tally_of(lw_lane *lane, bool late)
{
    return late ? &lane->counts.late : &lane->counts.first;
}

/* For work that shutdown cuts off; task is NULL for a plain post. */
static inline void lw_count_cut_off(struct lw_domain *domain, const struct lw_task *task)
{
    if (!task || !task->kind->is_repeat)
        lw_domain_count_discard(domain);
}

/* For a task that has no admission to count it. */
static inline void lw_count_offered(lw_lane *lane, struct lw_task *task)
{
    if (task->flags & LW_TASK_COUNTED)
        return;
    task->flags |= LW_TASK_COUNTED;
    lw_count(&lw_tally_of(lane, lw_task_is_late(task))->offered);
}

/* For work that has just been admitted; task is NULL for a plain post. A closed lane does this
 * under its lock, so that lw_lane_progress never takes late work for first work. */
static inline void lw_count_admitted(lw_lane *lane, struct lw_task *task)
{
    if (task && lw_unlikely(task->flags & (LW_TASK_COUNTED | LW_LATE))) {
        lw_count_offered(lane, task);
        lw_count(&lane->counts.readmitted);
    } else if (task) {
        task->flags |= LW_TASK_COUNTED;
    }
}

static inline lw_worker *lw_worker_after(lw_lane *lane, lw_worker *previous)
{
    /* Acquire: pairs with the store in add_worker(). */
    return lw_load(previous ? &previous->next : &lane->workers, LW_ACQUIRE);
}

#define LW_EACH_WORKER(worker, lane)                                                               \
    for (lw_worker * (worker) = lw_worker_after(lane, NULL); (worker);                             \
         (worker) = lw_worker_after(lane, worker))

void lw_fifo_push_patiently(const lw_fifo *fifo, const lw_entry *entry);

static inline const lw_fifo *lw_lane_use_level(lw_lane *lane, int level)
{
    uint32_t bit = UINT32_C(1) << level;
    /* Relaxed: a take that begins after this post, or a pop of its entry, is ordered after it. */
    if (lw_unlikely(!(lw_load(&lane->take_flags, LW_RELAXED) & bit)))
        lw_fetch_or(&lane->take_flags, bit, LW_RELAXED);
    return &lane->fifos[level];
}

/* The entry must have room. */
static inline void lw_lane_push(lw_lane *lane, int level, const lw_entry *entry)
{
    const lw_fifo *fifo = lw_lane_use_level(lane, level);
    if (lw_unlikely(!fifo->push(fifo->self, entry)))
        lw_fifo_push_patiently(fifo, entry);
}

/* Before any push that can happen under max-wait-ms. */
static inline void lw_lane_count_push(lw_lane *lane, int level)
{
    if (lw_unlikely(lw_load(&lane->counts_levels, LW_RELAXED)))
        lw_fetch_add(&lane->pushes[level], 1, LW_RELAXED);
}

static inline lw_pop lw_lane_pop(lw_lane *lane, int level, lw_entry *entry)
{
    lw_pop answer = lane->fifos[level].pop(lane->fifos[level].self, entry);
    if (lw_unlikely(lw_load(&lane->counts_levels, LW_RELAXED)) && answer == LW_POP_ENTRY)
        lw_fetch_add(&lane->pops[level], 1, LW_RELAXED);
    return answer;
}

static inline void lw_lane_notify(lw_lane *lane, size_t count)
{
    /* Acquire: pairs with the store in configure.c. If this is the old pool, we were admitted
     * before the thaw, and workers enter the new one only after it. */
    struct lw_pool *pool = lw_load(&lane->pool, LW_ACQUIRE);
    pool->notify(pool->self, count);
}

/* Stamps the chosen ones among count entries that were admitted from ticket on. */
static inline void lw_lane_sample(lw_lane *lane, int level, uint64_t ticket, lw_entry *entries,
                                  size_t count, bool is_alone)
{
    uint32_t number = (uint32_t)(ticket / LW_COUNT_ONE);
    if (lw_unlikely(number % LW_SAMPLER_WINDOW + count >= LW_SAMPLER_WINDOW))
        lw_sampler_end_window(lane);

    unsigned doublings = lw_load(&lane->sampler.doublings, LW_RELAXED);
    uint64_t stamp = 0;
    for (size_t i = 0; i < count; i++, number++) {
        if (!lw_is_sampled(number, doublings))
            continue;
        if (!stamp)
            stamp = lw_sampler_stamp(lane, doublings, level, is_alone);
        entries[i].word[2] |= stamp;
    }
}

/* For an entry that was admitted with this ticket. */
static inline void lw_lane_enqueue(lw_lane *lane, int level, lw_entry *entry, uint64_t ticket)
{
    lw_lane_sample(lane, level, ticket, entry, 1, true);
    lw_lane_push(lane, level, entry);
    lw_lane_notify(lane, 1);
}

/* For the entry of a task, or of a plain post, before the move that lets a canceller have it. The
 * task keeps the stamp for that canceller. A strand's task has waited since it reached the strand.
 */
static inline void lw_lane_stamp_entry(lw_lane *lane, int level, lw_entry *entry, uint64_t ticket)
{
    struct lw_task *task = lw_entry_task(entry);
    bool is_strands = task && task->lane != lane;
    lw_lane_sample(lane, level, ticket, entry, 1, !is_strands);
    if (task && lw_likely(!is_strands))
        task->time = entry->word[2];
    else if (task && lw_entry_is_timed(entry))
        entry->word[2] = task->time >> LW_STAMP_SHIFT << LW_STAMP_SHIFT | (uint16_t)entry->word[2];
}

/* For an entry that has room, and whatever stamp it is to have. */
static inline void lw_lane_enqueue_stamped(lw_lane *lane, int level, const lw_entry *entry)
{
    lw_lane_count_push(lane, level);
    lw_lane_push(lane, level, entry);
    lw_lane_notify(lane, 1);
}

static inline void lw_task_stamp_arrival(struct lw_task *task)
{
    struct lw_domain *domain = lw_lane_domain(task->lane);
    task->time = lw_domain_is_observed(domain)
                     ? lw_observe_arrival(domain, task->level, !task->kind->is_guest)
                     : lw_stamp(lw_ticks(), 0);
}

/* A listed task's entry, with the time stamp that it kept. */
static inline lw_entry lw_entry_of_listed(struct lw_task *task)
{
    lw_entry entry = lw_entry_of_task(task);
    entry.word[2] = task->time;
    return entry;
}

/* The admission flags that stop this thread's new work. */
static inline uint64_t lw_lane_barred(lw_lane *lane)
{
    bool has_turn = lw_this_thread.turn_left && lw_this_thread.turn_lane == lane &&
                    lw_load(&lane->line.turn, LW_RELAXED) > 1;
    return has_turn ? LW_COUNT_FLAGS & ~(uint64_t)LW_ADMIT_LINE : LW_COUNT_FLAGS;
}

/* After so many were admitted with this ticket, as lw_lane_barred allowed. */
static inline void lw_spend_turn(uint64_t ticket, size_t count)
{
    uint32_t *left = &lw_this_thread.turn_left;
    if (ticket & LW_ADMIT_LINE)
        *left -= count < *left ? (uint32_t)count : *left;
}

#endif
