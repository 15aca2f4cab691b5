/* A task's way through the strands between the lane that it names and the root. It has a place in
 * the share of each until it starts. It takes a slot in each, innermost first, and keeps them all
 * until it has stopped. */
#include "lane/internal.h"

struct lw_roster *lw_lane_roster(lw_lane *lane)
{
    return &lane->roster;
}

bool lw_lane_evicts(lw_lane *lane)
{
    return lw_lane_policy(lane) == LW_DROP_LOWEST;
}

lw_lane *lw_strands_reserve(lw_lane *strand, enum lw_claim claim)
{
    while (lw_lane_strand(strand) && lw_lane_strand(strand)->reserve(strand, claim))
        strand = lw_lane_parent(strand);
    return strand;
}

/* Once a strand has been let go of, here and below, another thread may free it. */
void lw_strands_unreserve(lw_lane *strand, const lw_lane *end, struct lw_worklist *list)
{
    for (lw_lane *parent; strand != end; strand = parent) {
        parent = lw_lane_parent(strand);
        lw_lane_strand(strand)->unreserve(strand, list);
    }
}

enum lw_passage lw_strands_pass(struct lw_task *task, unsigned nesting, struct lw_worklist *list)
{
    lw_lane *strand = task->lane;
    /* New work has reserved its places. */
    bool takes_places =
        nesting == 0 && !(task->flags & LW_TASK_BEGINS_JOB) && !lw_task_is_weightless(task);
    if (nesting == 0)
        lw_task_stamp_arrival(task);
    if (takes_places)
        (void)lw_strands_reserve(lw_lane_parent(strand), LW_CLAIM_ANYWAY);
    for (unsigned passed = 0; lw_lane_strand(strand); passed++, strand = lw_lane_parent(strand)) {
        if (passed < nesting)
            continue;
        enum lw_passage passage =
            lw_lane_strand(strand)->pass(strand, task, passed, takes_places && passed == 0);
        if (passage == LW_TOO_LATE)
            lw_strands_leave(task, passed, list);
        if (passage != LW_PASSED)
            return passage;
    }
    return LW_PASSED;
}

void lw_strands_start(lw_lane *named, bool took_share, struct lw_worklist *list)
{
    for (; lw_lane_strand(named); named = lw_lane_parent(named))
        lw_lane_strand(named)->start(named, took_share, list);
}

static void end_in_strands(lw_lane *strand, unsigned count, struct lw_worklist *list)
{
    for (lw_lane *parent; count > 0 && lw_lane_strand(strand); count--, strand = parent) {
        parent = lw_lane_parent(strand);
        lw_lane_strand(strand)->end(strand, list);
    }
}

void lw_strands_end(lw_lane *named, struct lw_worklist *list)
{
    end_in_strands(named, LW_DEEPEST_STRAND, list);
}

void lw_strands_leave(struct lw_task *task, unsigned passed, struct lw_worklist *list)
{
    lw_lane *named = task->lane, *strand = named;
    bool took_share = !lw_task_is_weightless(task);
    /* A post has no reference to its strand, which may be freed before the post is dropped. */
    if (task->kind->is_post)
        task->lane = lw_lane_root(named);
    for (unsigned i = 0; i < passed && lw_lane_strand(strand); i++, strand = lw_lane_parent(strand))
        lw_lane_strand(strand)->start(strand, took_share, list);
    if (took_share)
        lw_strands_unreserve(strand, lw_lane_root(strand), list);
    end_in_strands(named, passed, list);
}

/* Carried posts. Most messages find their strand idle, and those need no task: the strand holds the
 * function and its argument, and the lane queues a plain post whose argument is the strand. That
 * post's free function gives the slot back, so it may be run, evicted or cut off like any other. */

static lw_run_fn numbered_function(unsigned number)
{
    return lw_load(&lw_free_fns[number], LW_RELAXED);
}

static struct lw_carried start_carried(lw_lane *strand)
{
    struct lw_worklist list = {0};
    struct lw_carried post = lw_lane_strand(strand)->start_carried(strand, &list);
    lw_worklist_run(&list);
    return post;
}

static void run_carried(void *strand)
{
    struct lw_carried post = start_carried(strand);
    lw_run_fn function = numbered_function(post.run_number);
    lw_lane *lane = lw_lane_root(strand);
    lw_worker *worker = lane->is_main ? lw_worker_after(lane, NULL) : lw_this_thread.role.worker;
    __attribute__((cleanup(lw_visit_end))) struct lw_visit_to_strand visit;
    lw_visit_begin(&visit, worker, strand);
    lw_store(&worker->meter.function, (uintptr_t)function, LW_RELAXED);
    lw_this_thread.own_function = (uintptr_t)function;
    function(post.arg);
}

static inline void end_in_strand(lw_lane *const *strand)
{
    if (lw_domain_is_forked(lw_lane_domain(*strand)))
        return;
    struct lw_worklist list = {0};
    lw_lane_strand(*strand)->end(*strand, &list);
    lw_worklist_run(&list);
}

static void end_carried(void *arg)
{
    __attribute__((cleanup(end_in_strand))) lw_lane *const strand = arg;
    struct lw_carried post = start_carried(strand);
    if (post.free_number)
        numbered_function(post.free_number)(post.arg);
}

bool lw_strands_carry(lw_lane *strand, lw_entry *post)
{
    int run_number = lw_free_fn_number(lw_entry_function(post));
    int end_number = lw_free_fn_number(end_carried);
    if (run_number < 0 || end_number < 0 ||
        !lw_lane_strand(strand)->carry(
            strand,
            (struct lw_carried){lw_entry_arg(post), (uint16_t)run_number, (uint16_t)post->word[2]}))
        return false;
    *post = lw_entry_of_post(run_carried, strand, end_number);
    return true;
}

void lw_strands_put_down(lw_lane *strand)
{
    (void)start_carried(strand);
    end_in_strand(&strand);
}

/* Posts to a busy strand. Each is a box on its list, and while there is room none needs an offer.
 */

bool lw_lane_admit_to_strand(struct lw_task *box)
{
    lw_lane *lane = lw_lane_root(box->lane);
    uint64_t ticket;
    if (!lw_admit(&lane->admission, 1, LW_NEW_WORK, LW_COUNT_FLAGS, &ticket))
        return false;
    lw_entry entry = lw_entry_of_task(box);
    lw_lane_sample(lane, box->level, ticket, &entry, 1, false);
    box->time = entry.word[2];
    box->flags |= LW_TASK_BEGINS_JOB | LW_TASK_COUNTED;
    lw_job_begin(box);
    return true;
}
