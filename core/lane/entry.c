#include "lane/entry.h"
#include "lane/job.h"

enum { MOST_PROBES = 16 };

/* Relaxed throughout: a number reaches a worker only through a FIFO, which orders it. */
LW_ATOMIC(lw_free_fn) lw_free_fns[LW_FREE_FN_SLOTS];

int lw_free_fn_number_slowly(lw_free_fn free_arg, unsigned slot)
{
    for (int probe = 0; probe < MOST_PROBES; probe++, slot = (slot + 1) % LW_FREE_FN_SLOTS) {
        if (slot == 0)
            continue;
        lw_free_fn found = lw_load(&lw_free_fns[slot], LW_RELAXED);
        if (!found && lw_cas(&lw_free_fns[slot], &found, free_arg, LW_RELAXED, LW_RELAXED))
            return (int)slot;
        if (found == free_arg)
            return (int)slot;
    }
    return -1;
}

struct box {
    struct lw_task task;
    void *arg;
    lw_free_fn free_arg;
};

_Static_assert(sizeof(struct box) <= LW_SMALL_BLOCK_SIZE, "a box fits its block");

static struct box *box_of(struct lw_task *task)
{
    return LW_CONTAINER(task, struct box, task);
}

void lw_box_free(struct lw_task *box)
{
    lw_job_leave(box);
    lw_task_free(box, LW_SMALL_BLOCK);
}

bool lw_box_unpack(lw_entry *entry)
{
    struct lw_task *task = lw_entry_task(entry);
    struct box *box = box_of(task);
    int free_fn_number = lw_free_fn_number(box->free_arg);
    if (free_fn_number < 0 || lw_task_has_context(task) || lw_entry_is_observed(entry) ||
        (task->flags & (LW_TASK_BEGINS_JOB | LW_TASK_GENERATION)) != LW_TASK_BEGINS_JOB)
        return false;
    entry->word[0] = (uintptr_t)task->fn.run;
    entry->word[1] = (uintptr_t)box->arg;
    entry->word[2] |= (uint64_t)free_fn_number;
    lw_box_free(task);
    return true;
}

static lw_result call_box(struct lw_task *task, lw_worker *worker)
{
    (void)worker;
    task->fn.run(box_of(task)->arg);
    return lw_ok(NULL, NULL);
}

static void finish_box(struct lw_task *task, lw_result result, struct lw_worklist *list)
{
    (void)result, (void)list;
    lw_task_call_free(task, box_of(task)->free_arg, box_of(task)->arg);
    lw_box_free(task);
}

static void finish_dropped_box(struct lw_step *step, struct lw_worklist *list)
{
    struct lw_domain *domain = lw_task_domain(lw_task_of_step(step));
    finish_box(lw_task_of_step(step), lw_ok(NULL, NULL), list);
    lw_domain_unref(domain);
}

/* A box has no reference to its lane while the lane has it. Now it needs one. */
static void drop_box(struct lw_task *task, int error, struct lw_worklist *list)
{
    (void)error;
    task->lane = lw_domain_no_lane(lw_domain_ref(lw_task_domain(task)));
    lw_worklist_add_call(list, &task->step, finish_dropped_box);
}

static const struct lw_task_kind box_kind = {
    .call = call_box, .finish = finish_box, .drop = drop_box, .is_post = true};

struct lw_task *lw_box_new(lw_lane *lane, int level, lw_run_fn run, void *arg, lw_free_fn free_arg)
{
    lw_context *context = lw_this_thread.role.context;
    struct box *box = lw_task_alloc(LW_SMALL_BLOCK, context);
    if (!box)
        return NULL;
    lw_task_init(&box->task, &box_kind, lane, level);
    lw_task_keep_context(&box->task, context);
    box->task.fn.run = run;
    box->arg = arg;
    box->free_arg = free_arg;
    return &box->task;
}
