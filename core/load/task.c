/* The tasks of a load: from a ticket to its load, and to this thread's tally there. */
#include "base/thread.h"
#include "load/state.h"

#include <laneway/clock.h>
#include <laneway/memory.h>

static alignas(LW_CACHE_LINE) LW_ATOMIC(struct lw_load_state *) slots[LW_TICKET_SLOTS];
static LW_ATOMIC(uint64_t) last_id; /* of loads and threads alike */

static LW_THREAD_LOCAL struct {
    uint64_t load_id;
    struct lw_tally *tally;
    uint64_t id;
} this_thread;

static size_t tally_size(const struct lw_load_state *load)
{
    return sizeof(struct lw_tally) +
           load->plan.producers * sizeof((struct lw_tally *)NULL)->last_seen[0];
}

bool lw_load_publish(struct lw_load_state *load)
{
    load->id = lw_fetch_add(&last_id, 1, LW_RELAXED) + 1;
    for (load->slot = 0; load->slot < LW_TICKET_SLOTS; load->slot++) {
        struct lw_load_state *none = NULL;
        /* Relaxed: a task learns of the load through its producer's post. */
        if (lw_cas(&slots[load->slot], &none, load, LW_RELAXED, LW_RELAXED))
            return true;
    }
    return false;
}

void lw_load_withdraw(struct lw_load_state *load)
{
    lw_store(&slots[load->slot], NULL, LW_RELAXED);
    for (struct lw_tally *next, *tally = lw_load(&load->tallies, LW_RELAXED); tally; tally = next) {
        next = tally->next;
        lw_pages_free(tally, tally_size(load));
    }
}

struct lw_tally *lw_load_tally(struct lw_load_state *load)
{
    if (!this_thread.id)
        this_thread.id = lw_fetch_add(&last_id, 1, LW_RELAXED) + 1;
    /* Acquire: pairs with the release below, for next and thread. */
    struct lw_tally *tally = lw_load(&load->tallies, LW_ACQUIRE);
    while (tally && tally->thread != this_thread.id)
        tally = tally->next;
    if (!tally) {
        tally = lw_pages_alloc(tally_size(load));
        if (!tally)
            return NULL;
        tally->thread = this_thread.id;
        tally->random = load->plan.seed ^ (this_thread.id << 32);
        while (!lw_cas(&load->tallies, &tally->next, tally, LW_RELEASE, LW_RELAXED))
            continue;
    }
    this_thread.load_id = load->id;
    this_thread.tally = tally;
    return tally;
}

/* NULL only for a task that a broken target repeats after its load is over. */
static struct lw_load_state *load_of(uint64_t ticket)
{
    return lw_load(&slots[ticket >> LW_TICKET_SLOT_SHIFT], LW_RELAXED);
}

static struct lw_tally *tally_in(struct lw_load_state *load, bool ends_the_task)
{
    struct lw_tally *tally =
        lw_likely(this_thread.load_id == load->id) ? this_thread.tally : lw_load_tally(load);
    if (lw_unlikely(!tally))
        /* Release: as in count_one(). */
        lw_fetch_add(&load->untallied, ends_the_task, LW_RELEASE);
    return tally;
}

/* Release: pairs with the acquire in count_ended(), after which the load may be freed. */
static void count_one(LW_ATOMIC(uint64_t) *count)
{
    lw_store(count, lw_load(count, LW_RELAXED) + 1, LW_RELEASE);
}

static void record_times(const struct lw_load_state *load, struct lw_tally *tally, uint64_t ticket,
                         uint64_t weight, uint64_t start)
{
    uint64_t end = lw_ticks();
    int64_t wait = lw_ticket_distance(start, ticket);
    lw_histogram_record(&tally->wait[lw_ticket_level(ticket)], wait > 0 ? (uint64_t)wait : 0,
                        weight);
    lw_histogram_record(&tally->run, end > start ? end - start : 0, weight);
    int64_t taken = lw_ticket_distance(end, ticket);
    tally->late += taken > 0 && (uint64_t)taken > load->deadline_ticks ? weight : 0;
    tally->last_end = end;
}

static struct lw_cues *cues_of(struct lw_load_state *load, uint64_t ticket)
{
    return &load->producers[lw_ticket_producer(ticket)].cues;
}

/* NULL unless it is a script's. */
static struct lw_cue *cue_of(uint64_t ticket)
{
    if (lw_ticket_exponent(ticket) != LW_TICKET_SCRIPTED)
        return NULL;
    return lw_cue_at(cues_of(load_of(ticket), ticket), ticket & LW_TICKET_SERIAL_MASK);
}

uint64_t lw_load_tag(void *ticket)
{
    const struct lw_cue *cue = cue_of((uintptr_t)ticket);
    return cue ? cue->tag : 0;
}

void lw_load_excuse(void *ticket, uint64_t ns)
{
    struct lw_cue *cue = cue_of((uintptr_t)ticket);
    if (cue)
        cue->stamp += (uint64_t)((double)ns * load_of((uintptr_t)ticket)->ticks_per_ns);
}

void *lw_load_follower(void *source, const lw_load_step *step)
{
    uint64_t leader = (uintptr_t)source;
    struct lw_load_state *load = load_of(leader);
    uint64_t now = lw_ticks();
    if (!cue_of(leader) || !load->target.may_discard || !lw_load_step_is_valid(step) ||
        now >= load->last_post_at || lw_load_must_stop(load))
        return NULL;
    struct lw_tally *tally = tally_in(load, false);
    uint64_t ticket =
        tally ? lw_load_cue_up(&load->producers[lw_ticket_producer(leader)], step, now) : 0;
    if (!ticket) {
        lw_store(&load->lost_a_follower, true, LW_RELAXED);
        return NULL;
    }
    tally->followers_sum += ticket;
    tally->followers_at[lw_ticket_level(ticket)]++;
    count_one(&tally->followers);
    return (void *)(uintptr_t)ticket;
}

void lw_load_advance(void *argument, uint64_t ns)
{
    uint64_t ticket = (uintptr_t)argument;
    struct lw_cue *cue = cue_of(ticket);
    struct lw_tally *tally = cue ? tally_in(load_of(ticket), false) : NULL;
    if (tally)
        lw_work_on_cue(cue, ns, load_of(ticket)->ticks_per_ns, &tally->sleeper);
}

static uint64_t run_scripted(struct lw_load_state *load, struct lw_tally *tally, uint64_t ticket)
{
    struct lw_cue *cue = cue_of(ticket);
    lw_work_on_cue(cue, LW_FOREVER, load->ticks_per_ns, &tally->sleeper);
    uint64_t stamped = (ticket & ~LW_TICKET_SERIAL_MASK) | (cue->stamp & LW_TICKET_SERIAL_MASK);
    record_times(load, tally, stamped, 1, cue->started);
    if (!load->target.may_discard)
        lw_cue_return(cues_of(load, ticket), cue);
    return stamped;
}

/* Returns the ticket with the task's stamp as its serial. */
static __attribute__((noinline)) uint64_t run_timed(struct lw_load_state *load,
                                                    struct lw_tally *tally, uint64_t ticket)
{
    if (lw_ticket_exponent(ticket) == LW_TICKET_SCRIPTED)
        return run_scripted(load, tally, ticket);
    uint64_t start = lw_ticks();
    lw_workload_do(&load->work, &tally->random);
    record_times(load, tally, ticket, lw_ticket_weight(lw_ticket_exponent(ticket)), start);
    return ticket;
}

void lw_load_task(void *argument)
{
    uint64_t ticket = (uintptr_t)argument;
    struct lw_load_state *load = load_of(ticket);
    struct lw_tally *tally = load ? tally_in(load, !load->target.may_discard) : NULL;
    if (lw_unlikely(!tally))
        return;
    bool timed = lw_ticket_exponent(ticket) != 0;
    tally->ran_sum += ticket;
    if (lw_unlikely(timed))
        ticket = run_timed(load, tally, ticket);
    else if (lw_unlikely(load->work.kind != LW_WORK_EMPTY))
        lw_workload_do(&load->work, &tally->random);

    uint64_t *last = &tally->last_seen[lw_ticket_producer(ticket)][lw_ticket_level(ticket)][timed];
    if (lw_unlikely(lw_ticket_distance(ticket, *last) < 0 && *last))
        tally->reordered++;
    *last = ticket;
    tally->ran_at[lw_ticket_level(ticket)]++;
    count_one(&tally->ran);
}

void lw_load_release(void *argument)
{
    uint64_t ticket = (uintptr_t)argument;
    struct lw_load_state *load = load_of(ticket);
    struct lw_tally *tally = load ? tally_in(load, true) : NULL;
    if (lw_unlikely(!tally))
        return;
    if (lw_unlikely(lw_ticket_exponent(ticket) == LW_TICKET_SCRIPTED) && load->target.may_discard)
        lw_cue_return(cues_of(load, ticket), cue_of(ticket));
    tally->released_sum += ticket;
    count_one(&tally->released);
}
