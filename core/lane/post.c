/* Plain posts: the path that takes no lock and no memory, and the way off it. */
#include "lane/internal.h"

enum { BATCH = 64 };

__attribute__((cold)) void lw_fifo_push_patiently(const lw_fifo *fifo, const lw_entry *entry)
{
    /* Admission leaves space, but a blocking queue may be waiting for a slow pop to finish. */
    unsigned attempts = 0;
    while (!fifo->push(fifo->self, entry))
        lw_back_off(&attempts);
}

/* Passing the entry in a call would stall on reloading its words as a vector. */
__attribute__((always_inline)) static inline void enqueue_post(lw_lane *lane, int level,
                                                               lw_entry entry, uint64_t ticket)
{
    /* Release, both: pair with lw_process_remove(). The first reaches it along with the entry.
     * Unmodelled: in the model a thread's relaxed store carries its earlier release on; on Arm it
     * does not. */
    struct lw_poster *poster = lw_this_thread.poster;
    lw_store_unannotated(&poster->posting_to, lane->head.domain, LW_RELEASE);
    lw_lane_enqueue(lane, level, &entry, ticket);
    lw_store(&poster->posting_to, NULL, LW_RELEASE);
}

/* Can an entry alone say all that there is to say about this post? */
static inline bool is_plain(const lw_lane *lane, lw_run_fn run, int free_fn_number)
{
    return !lw_lane_strand(lane) && free_fn_number >= 0 && !lw_this_thread.role.context &&
           (uintptr_t)run != lw_this_thread.own_function;
}

static lw_status post_boxed(lw_lane *lane, int level, lw_run_fn run, void *arg, lw_free_fn free_arg,
                            struct lw_worklist *list)
{
    struct lw_task *box = lw_box_new(lane, level, run, arg, free_arg);
    if (!box)
        return LW_NO_MEMORY;
    lw_status status = lw_lane_takes_repost(lane, (uintptr_t)run) ? lw_lane_accept_repost(box, list)
                                                                  : lw_task_offer(box, true, list);
    if (status != LW_OK)
        lw_box_free(box);
    return status == LW_CANCELLED ? LW_CLOSED : status;
}

static lw_status offer_post(lw_lane *lane, int level, lw_run_fn run, void *arg, lw_free_fn free_arg)
{
    struct lw_domain *domain = lw_lane_domain(lane);
    if (lw_domain_is_forked(domain))
        return LW_CLOSED;
    LW_KEEP_DOMAIN_IN_SCOPE(domain);
    if (!lw_this_thread.poster)
        lw_process_list_thread();
    struct lw_worklist list = {0};
    int free_fn_number = lw_free_fn_number(free_arg);
    /* During a drain, a post must carry its generation. */
    bool has_generation =
        lw_domain_phase(domain) == LW_PHASE_DRAINING && lw_thread_works_for(domain);
    lw_status status =
        is_plain(lane, run, free_fn_number) && !has_generation
            ? lw_offer_make(&(struct lw_offer){.lane = lane,
                                               .level = level,
                                               .entry = lw_entry_of_post(run, arg, free_fn_number),
                                               .may_apply_policy = true,
                                               .list = &list})
            : post_boxed(lane, level, run, arg, free_arg, &list);
    lw_worklist_run(&list);
    return status;
}

/* Looks at the workers' count too, and uses the thread's turn if producers stand in line. */
static size_t admit_exactly(lw_lane *lane, size_t wanted, uint64_t *ticket)
{
    lw_lane_let_room_build(lane);
    size_t count = lw_admit(&lane->admission, wanted, LW_NEW_WORK, lw_lane_barred(lane), ticket);
    lw_spend_turn(*ticket, count);
    return count;
}

/* False unless the strand is idle, and its lane has room. */
static bool post_to_idle_strand(lw_lane *strand, int level, lw_entry entry)
{
    if (!lw_strands_carry(strand, &entry))
        return false;
    lw_lane *lane = lw_lane_root(strand);
    uint64_t ticket;
    if (!lw_admit_at_once(&lane->admission, 1, &ticket) && !admit_exactly(lane, 1, &ticket)) {
        lw_strands_put_down(strand);
        return false;
    }
    enqueue_post(lane, level, entry, ticket);
    return true;
}

/* False unless the strand is busy, and it and its lane have room. */
static bool post_to_busy_strand(lw_lane *strand, int level, lw_run_fn run, void *arg,
                                lw_free_fn free_arg)
{
    struct lw_task *box = lw_box_new(strand, level, run, arg, free_arg);
    if (!box)
        return false;
    lw_lane *lane = lw_lane_root(strand);
    struct lw_poster *poster = lw_this_thread.poster;
    /* Release: as in enqueue_post(). Unmodelled: as there. */
    lw_store_unannotated(&poster->posting_to, lane->head.domain, LW_RELEASE);
    bool is_listed = lw_lane_strand(strand)->queue(strand, box);
    /* From here on the box presses on the lane instead. */
    uint64_t released = is_listed ? lw_release(&lane->admission) : 0;
    if (lw_unlikely(released & LW_COUNT_FLAGS || (is_listed && lw_lane_is_idle_wanted(lane)))) {
        LW_KEEP_DOMAIN_IN_SCOPE(lane->head.domain);
        /* Release: as above. Unmodelled: as there. */
        lw_store(&poster->posting_to, NULL, LW_RELEASE);
        struct lw_worklist list = {0};
        lw_lane_room_given_back(lane, released, &list);
        lw_worklist_run(&list);
        return true;
    }
    /* Release: as above. Unmodelled: as there. */
    lw_store(&poster->posting_to, NULL, LW_RELEASE);
    if (!is_listed)
        lw_box_free(box);
    return is_listed;
}

/* False if the post has to be offered. */
static bool post_to_strand(lw_lane *strand, int level, lw_run_fn run, void *arg,
                           lw_free_fn free_arg, int free_fn_number)
{
    lw_lane *lane = lw_lane_parent(strand);
    return is_plain(lane, run, free_fn_number) && lw_this_thread.poster &&
           !lw_domain_is_observed(lane->head.domain) && !lw_domain_is_forked(lane->head.domain) &&
           (post_to_idle_strand(strand, level, lw_entry_of_post(run, arg, free_fn_number)) ||
            post_to_busy_strand(strand, level, run, arg, free_arg));
}

__attribute__((noinline)) static lw_status post_slowly(lw_lane *lane, int level, lw_run_fn run,
                                                       void *arg, lw_free_fn free_arg)
{
    int free_fn_number = lw_free_fn_number(free_arg);
    if (lw_lane_strand(lane) && post_to_strand(lane, level, run, arg, free_arg, free_fn_number))
        return LW_OK;
    uint64_t ticket;
    if (!is_plain(lane, run, free_fn_number) || !lw_this_thread.poster ||
        !admit_exactly(lane, 1, &ticket))
        return offer_post(lane, level, run, arg, free_arg);
    enqueue_post(lane, level, lw_entry_of_post(run, arg, free_fn_number), ticket);
    return LW_OK;
}

lw_status lw_post(lw_lane *lane, lw_priority priority, lw_run_fn run, void *arg,
                  lw_free_fn free_arg)
{
    if (lw_unlikely(!lane || !run || !lw_priority_is_valid(priority)))
        return LW_INVALID;
    int level = lw_level_of(priority);
    int free_fn_number = lw_free_fn_number(free_arg);
    uint64_t ticket;
    if (lw_unlikely(!is_plain(lane, run, free_fn_number) || !lw_this_thread.poster ||
                    !lw_admit_at_once(&lane->admission, 1, &ticket)))
        return post_slowly(lane, level, run, arg, free_arg);
    enqueue_post(lane, level, lw_entry_of_post(run, arg, free_fn_number), ticket);
    return LW_OK;
}

/* Queues as many of up to BATCH tasks as there is room for. */
static size_t post_run(lw_lane *lane, int level, lw_run_fn run, void *const *args, size_t count,
                       int free_fn_number)
{
    uint64_t ticket;
    count = count < BATCH ? count : BATCH;
    if (!lw_admit_at_once(&lane->admission, count, &ticket))
        count = admit_exactly(lane, count, &ticket);
    if (!count)
        return 0;
    lw_entry entries[BATCH];
    for (size_t i = 0; i < count; i++)
        entries[i] = lw_entry_of_post(run, args[i], free_fn_number);
    lw_lane_sample(lane, level, ticket, entries, count, false);

    const lw_fifo *fifo = lw_lane_use_level(lane, level);
    size_t pushed = fifo->push_many ? fifo->push_many(fifo->self, entries, count) : 0;
    for (; pushed < count; pushed++)
        lw_lane_push(lane, level, &entries[pushed]);
    lw_lane_notify(lane, count);
    return count;
}

static lw_status post_runs(lw_lane *lane, int level, lw_run_fn run, void *const *args, size_t count,
                           lw_free_fn free_arg, size_t *done)
{
    LW_KEEP_DOMAIN_IN_SCOPE(lw_lane_domain(lane));
    int free_fn_number = lw_free_fn_number(free_arg);
    lw_status status = LW_OK;
    while (status == LW_OK && *done < count) {
        size_t posted =
            is_plain(lane, run, free_fn_number)
                ? post_run(lane, level, run, args + *done, count - *done, free_fn_number)
                : 0;
        if (!posted) {
            status = offer_post(lane, level, run, args[*done], free_arg);
            posted = status == LW_OK;
        }
        *done += posted;
    }
    return status;
}

lw_status lw_post_batch(lw_lane *lane, lw_priority priority, lw_run_fn run, void *const *args,
                        size_t count, lw_free_fn free_arg, size_t *taken)
{
    size_t done = 0;
    lw_status status =
        lane && run && lw_priority_is_valid(priority) && (args || !count)
            ? post_runs(lane, lw_level_of(priority), run, args, count, free_arg, &done)
            : LW_INVALID;
    if (taken)
        *taken = done;
    return status;
}
