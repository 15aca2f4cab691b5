#include "replay/lending.h"

#include <stdlib.h>

enum { KINDS = 1024, RECENT = 16 };

/* The latest tasks of one kind, which lend in turn. */
struct lenders {
    uint32_t kind;
    uint64_t seen, lent;
    uint64_t last_followers; /* of the latest whose family may be lent */
    struct {
        uint64_t cpu_ns, run_ns, deadline_ns, followers;
    } times[RECENT];
};

/* A kind takes its place from any other that hashes alike, so labels may be without number. */
struct bank {
    struct lenders by_name[KINDS], by_function[KINDS], any;
};

static void deposit(struct lenders *lenders, uint32_t kind, const struct recorded_task *task)
{
    if (lenders->kind != kind)
        lenders->seen = lenders->last_followers = 0;
    lenders->kind = kind;
    if (task->family)
        lenders->last_followers = task->first_follower;
    lenders->times[lenders->seen % RECENT].followers = lenders->last_followers;
    lenders->times[lenders->seen % RECENT].cpu_ns = task->cpu_ns;
    lenders->times[lenders->seen % RECENT].deadline_ns = task->deadline_ns;
    lenders->times[lenders->seen++ % RECENT].run_ns = task->run_ns;
}

static bool borrow(struct lenders *lenders, uint32_t kind, struct recorded_task *task)
{
    if (lenders->kind != kind || !lenders->seen)
        return false;
    size_t turn = lenders->lent++ % (lenders->seen < RECENT ? lenders->seen : RECENT);
    /* A family that may be lent has no borrower in it, so this makes no cycle. */
    task->first_follower = lenders->times[turn].followers;
    if (task->ran)
        return true;
    task->cpu_ns = lenders->times[turn].cpu_ns;
    task->run_ns = lenders->times[turn].run_ns;
    if (task->was_refused && !task->deadline_ns)
        task->deadline_ns = lenders->times[turn].deadline_ns;
    return true;
}

static void remember(struct recorded_task *task, void *arg)
{
    struct bank *bank = arg;
    if (!task->ran)
        return;
    deposit(&bank->by_name[task->name % KINDS], task->name, task);
    deposit(&bank->by_function[task->function % KINDS], task->function, task);
    deposit(&bank->any, 0, task);
}

static void remember_or_lend(struct recorded_task *task, void *arg)
{
    struct bank *bank = arg;
    remember(task, bank);
    if (ended_in_time(task) || task->first_follower ||
        borrow(&bank->by_name[task->name % KINDS], task->name, task) ||
        borrow(&bank->by_function[task->function % KINDS], task->function, task) || task->ran)
        return;
    /* Another function's times are better than none, but its followers are not. */
    (void)borrow(&bank->any, 0, task);
    task->first_follower = 0;
}

/* The first pass finds lenders for the tasks that come before any of their kind has run. */
bool lend_run_times(struct spool *spool, lw_error *error)
{
    struct bank *bank = must(calloc(1, sizeof *bank));
    bool lent = spool_edit(spool, remember, bank, error) &&
                spool_edit(spool, remember_or_lend, bank, error);
    free(bank);
    return lent;
}
