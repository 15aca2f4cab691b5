/* A load's producers: when each task is due, its level, and whether it is timed. */
#include "base/thread.h"
#include "load/state.h"

#include <laneway/clock.h>
#include <laneway/park.h>

#include <math.h>
#include <sched.h>

/* Timing a task costs about 40 ns, so one in this long keeps that to 1%. */
#define SAMPLE_GAP_NS 4000.0
#define LARGEST_EXPONENT 9
#define QUICKEST_MEMORY_TASK_NS 150.0

/* A sleep can overshoot by about this much, so the end of a wait is spun. */
#define SPUN_NS 150000.0
#define SHORTEST_SLEEP_NS (1.5 * SPUN_NS)

static bool is_open_loop(const struct lw_load_state *load)
{
    return load->plan.rate > 0;
}

static double mean_gap_ns(const struct lw_load_state *load)
{
    return 1e9 * load->plan.producers / load->plan.rate;
}

/* Under overload few of the posts run, so the length of a task limits the sampling too. */
static unsigned largest_exponent(const struct lw_load_state *load)
{
    double task_ns =
        load->work.kind == LW_WORK_MEMORY ? QUICKEST_MEMORY_TASK_NS : (double)load->work.size;
    double gap_ns = is_open_loop(load) ? fmax(task_ns, mean_gap_ns(load)) : task_ns;
    unsigned exponent = 1;
    while (exponent < LARGEST_EXPONENT &&
           (double)lw_ticket_weight(exponent) * gap_ns < SAMPLE_GAP_NS)
        exponent++;
    return exponent;
}

/* A closed loop's pace is found as it goes. Early on every task is timed, for short runs' sake. */
static void follow_pace(struct lw_producer *self, uint64_t now)
{
    const struct lw_load_state *load = self->load;
    double gap_ns = (double)(now - self->last_stamp) / load->ticks_per_ns;
    if (gap_ns > 4 * SAMPLE_GAP_NS && self->exponent > 1)
        self->exponent--;
    else if (gap_ns < SAMPLE_GAP_NS && self->exponent < self->largest_exponent &&
             self->offered >> (self->exponent + 8))
        self->exponent++;
    self->last_stamp = now;
}

/* Stands for itself and the untimed tasks after it. The last task is always timed, since its end
 * is the end of the load. */
static __attribute__((noinline)) uint64_t timed_bits(struct lw_producer *self)
{
    const struct lw_load_state *load = self->load;
    uint64_t stamp = is_open_loop(load) ? load->origin + (uint64_t)self->due : lw_ticks();
    if (!is_open_loop(load))
        follow_pace(self, stamp);
    if (stamp >= load->last_post_at || lw_load_must_stop(self->load))
        self->quota = self->offered + 1;
    unsigned exponent = self->exponent;
    while (exponent > 1 && lw_ticket_weight(exponent) >= self->quota - self->offered)
        exponent--;
    self->untimed_left = lw_ticket_weight(exponent) - 1;
    return exponent * (UINT64_C(1) << LW_TICKET_EXPONENT_SHIFT) | (stamp & LW_TICKET_SERIAL_MASK);
}

static inline uint64_t common_bits(const struct lw_producer *self, unsigned level)
{
    return self->signature | (uint64_t)(level + 1) << LW_TICKET_LEVEL_SHIFT;
}

static inline void *next_ticket(struct lw_producer *self, unsigned level)
{
    uint64_t ticket = common_bits(self, level);
    if (lw_likely(self->untimed_left)) {
        self->untimed_left--;
        ticket |= self->offered & LW_TICKET_SERIAL_MASK;
    } else {
        ticket |= timed_bits(self);
    }
    self->offered++;
    self->offered_at[level]++;
    return (void *)(uintptr_t)ticket;
}

static inline unsigned next_level(struct lw_producer *self)
{
    const struct lw_load_state *load = self->load;
    if (lw_likely(!load->mix_total))
        return LW_NORMAL - LW_IDLE;
    uint64_t pick = lw_load_random(&self->random) % load->mix_total;
    unsigned level = 0;
    for (; pick >= load->plan.mix[level]; level++)
        pick -= load->plan.mix[level];
    return level;
}

static inline void count_accepted(struct lw_producer *self, uint64_t count, uint64_t sum)
{
    lw_store(&self->accepted, lw_load(&self->accepted, LW_RELAXED) + count, LW_RELAXED);
    self->accepted_sum += sum;
}

/* False when the producer should give up. */
static bool bear_refusal(struct lw_producer *self, lw_status status)
{
    if (status != LW_REJECTED)
        lw_load_fail(self, status, "a post");
    return !lw_load_must_stop(self->load);
}

static inline bool offer(struct lw_producer *self, unsigned level, void *ticket)
{
    const lw_load_target *target = &self->load->target;
    lw_status status = target->post(target->self, (lw_priority)((int)level + LW_IDLE), ticket);
    if (lw_unlikely(status != LW_OK))
        return bear_refusal(self, status);
    count_accepted(self, 1, (uintptr_t)ticket);
    return true;
}

/* As next_ticket() for each untimed task that comes next, up to room, but in registers. */
static size_t next_untimed(struct lw_producer *self, unsigned level, void **tickets, size_t room,
                           uint64_t *sum)
{
    size_t count = self->untimed_left < room ? self->untimed_left : room;
    uint64_t common = common_bits(self, level);
    uint64_t first = self->offered;
    uint64_t added = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t ticket = common | ((first + i) & LW_TICKET_SERIAL_MASK);
        tickets[i] = (void *)(uintptr_t)ticket;
        added += ticket;
    }
    *sum += added;
    self->untimed_left -= count;
    self->offered += count;
    self->offered_at[level] += count;
    return count;
}

/* What follows a refused task in its batch is rejected with it. */
bool lw_load_offer(struct lw_producer *self, unsigned level, void *const *tickets, size_t count,
                   uint64_t sum)
{
    const lw_load_target *target = &self->load->target;
    if (!target->post_batch || self->load->plan.batch == 1) {
        bool going = true;
        for (size_t i = 0; going && i < count; i++)
            going = offer(self, level, tickets[i]);
        return going;
    }
    size_t taken = 0;
    lw_status status = target->post_batch(target->self, (lw_priority)((int)level + LW_IDLE),
                                          tickets, count, &taken);
    for (size_t i = taken; i < count; i++)
        sum -= (uintptr_t)tickets[i];
    count_accepted(self, taken, sum);
    return status == LW_OK || bear_refusal(self, status);
}

static bool offer_batch(struct lw_producer *self, unsigned level)
{
    void *tickets[LW_LOAD_LARGEST_BATCH];
    size_t batch = self->load->plan.batch;
    size_t count = 0;
    uint64_t sum = 0;
    do {
        tickets[count] = next_ticket(self, level);
        sum += (uintptr_t)tickets[count++];
        count += next_untimed(self, level, tickets + count, batch - count, &sum);
    } while (count < batch && self->offered < self->quota);
    return lw_load_offer(self, level, tickets, count, sum);
}

static void wait_until_due(struct lw_producer *self, bool may_sleep)
{
    struct lw_load_state *load = self->load;
    uint64_t due = load->origin + (uint64_t)self->due;
    for (uint64_t now; (now = lw_ticks()) < due && !lw_load_must_stop(self->load);) {
        double left_ns = (double)(due - now) / load->ticks_per_ns;
        if (may_sleep && left_ns > SHORTEST_SLEEP_NS)
            lw_park(&load->phase, LW_LOAD_RUNNING, lw_deadline((uint64_t)(left_ns - SPUN_NS)));
        else if (load->crowded)
            (void)sched_yield();
        else
            lw_pause();
    }
}

static void schedule_next(struct lw_producer *self, uint64_t posts_made)
{
    const lw_load_plan *plan = &self->load->plan;
    double gap = mean_gap_ns(self->load) * plan->batch * self->load->ticks_per_ns;
    if (plan->arrivals == LW_ARRIVE_POISSON)
        gap *= -log(lw_load_uniform(&self->random));
    else if (plan->arrivals == LW_ARRIVE_BURSTS)
        gap *= posts_made % plan->burst ? 0 : plan->burst;
    self->due += gap;
}

static inline bool post_next(struct lw_producer *self)
{
    unsigned level = next_level(self);
    return self->load->plan.batch > 1 ? offer_batch(self, level)
                                      : offer(self, level, next_ticket(self, level));
}

static void run_open_loop(struct lw_producer *self)
{
    const struct lw_load_state *load = self->load;
    self->exponent = self->largest_exponent;
    self->due = self->index * 1e9 / load->plan.rate * load->ticks_per_ns;
    self->began = load->origin + (uint64_t)self->due;
    for (uint64_t posts = 1; self->offered < self->quota; posts++) {
        wait_until_due(self, true);
        if (!post_next(self))
            break;
        schedule_next(self, posts);
    }
}

static void run_closed_loop(struct lw_producer *self)
{
    self->began = lw_ticks();
    while (self->offered < self->quota && post_next(self))
        continue;
}

/* Once one producer has finished, the others have less to contend with. */
static void compare_shares(struct lw_load_state *load)
{
    if (lw_exchange(&load->shares_compared, true, LW_RELAXED))
        return;
    uint64_t total = 0;
    uint64_t least = UINT64_MAX;
    for (unsigned i = 0; i < load->plan.producers; i++) {
        uint64_t accepted = lw_load(&load->producers[i].accepted, LW_RELAXED);
        total += accepted;
        least = accepted < least ? accepted : least;
    }
    load->slowest_share = total ? (double)least * load->plan.producers / (double)total : 1;
}

void *lw_load_produce(void *producer)
{
    struct lw_producer *self = producer;
    struct lw_load_state *load = self->load;
    self->signature = (uint64_t)load->slot << LW_TICKET_SLOT_SHIFT |
                      (uint64_t)self->index << LW_TICKET_PRODUCER_SHIFT;
    self->random = load->plan.seed * LW_LOAD_MOST_PRODUCERS + self->index;
    self->exponent = 1;
    self->largest_exponent = largest_exponent(load);
    struct lw_tally *tally = lw_load_tally(load);
    if (tally)
        tally->of_producer = true;

    /* Acquire: pairs with the release in start_producers(), for the origin and last_post_at. */
    while (lw_load(&load->phase, LW_ACQUIRE) == LW_LOAD_STARTING)
        lw_park(&load->phase, LW_LOAD_STARTING, LW_FOREVER);
    if (!load->plan.script)
        wait_until_due(self, is_open_loop(load) && mean_gap_ns(load) > SHORTEST_SLEEP_NS);
    self->run_up_cpu_ns = lw_thread_cpu_ns();
    if (!tally)
        lw_load_fail(self, LW_NO_MEMORY, "a producer");
    else if (load->plan.script)
        lw_load_follow_script(self, tally);
    else if (!lw_load_must_stop(load))
        (is_open_loop(load) ? run_open_loop : run_closed_loop)(self);
    self->ended = lw_ticks();
    compare_shares(load);
    self->cpu_ns = lw_thread_cpu_ns() - self->run_up_cpu_ns;
    if (lw_fetch_add(&load->producers_done, 1, LW_RELAXED) + 1 == load->plan.producers)
        lw_unpark(&load->producers_done, 1);
    return NULL;
}
