/* A member on a deque is four words, and runs in its group's context. One that has another context,
 * or that is observed, is wrapped in a member that knows more, so the rest pay nothing for that. */
#include "group/state.h"
#include "lane/observe.h"
#include "lane/worker.h"

struct attended {
    struct lw_member member;
    lw_group *group;
    lw_context *context;
    uint64_t stamp;    /* 0 unless it is observed */
    lw_worker *worker; /* NULL until it runs */
};

_Static_assert(sizeof(struct attended) <= LW_SMALL_BLOCK_SIZE, "a member fits its block");

static lw_result call_observed_member(const struct attended *attended)
{
    struct lw_task *own = lw_group_task(attended->group);
    __attribute__((cleanup(lw_observe_end))) struct lw_run run;
    lw_observe_start(&run, own->lane, (union lw_function){.task = attended->member.run}, own->level,
                     LW_EVENT_IS_MEMBER, attended->stamp);
    lw_result result = attended->member.run(attended->member.arg);
    lw_observe_return(&run, own, result.error);
    return result;
}

static lw_result call_attended(void *arg)
{
    struct attended *attended = arg;
    struct lw_member member = attended->member;
    attended->worker = LW_CONTAINER(lw_this_thread.role.task, struct lw_runner, task)->worker;
    lw_worker_show_function(attended->worker, (union lw_function){.task = member.run});
    lw_worker_show_context(attended->worker, attended->context);
    lw_this_thread.role.context = attended->context;
    lw_result result = attended->stamp ? call_observed_member(attended) : member.run(member.arg);
    lw_this_thread.role.context = attended->context;
    if (result.error)
        return result;
    /* Only here can its value be compared with its own argument. */
    attended->member.free_arg = NULL;
    lw_member_end(attended->group, member, result);
    return lw_ok(NULL, NULL);
}

static void note_skipped(const struct attended *attended)
{
    lw_observe_skipped(lw_group_task(attended->group),
                       (union lw_function){.task = attended->member.run}, attended->stamp,
                       attended->context);
}

static void free_attended(void *arg)
{
    struct attended attended = *(struct attended *)arg;
    lw_block_free(arg, LW_SMALL_BLOCK);
    if (attended.worker)
        lw_worker_show_context(attended.worker, lw_task_context(lw_group_task(attended.group)));
    else if (attended.stamp)
        note_skipped(&attended);
    lw_this_thread.role.context = attended.context;
    if (attended.member.free_arg)
        attended.member.free_arg(attended.member.arg);
    lw_this_thread.role.context = lw_task_context(lw_group_task(attended.group));
    lw_context_unref(attended.context);
}

lw_status lw_group_spawn_attended(lw_group *group, struct lw_member member)
{
    struct attended *attended = lw_block_alloc(LW_SMALL_BLOCK);
    if (!attended)
        return LW_NO_MEMORY;
    struct lw_task *own = lw_group_task(group);
    struct lw_domain *domain = lw_task_domain(own);
    lw_context *context = lw_context_ref(lw_context_or_that_of(own));
    *attended = (struct attended){
        member, group, context,
        lw_domain_is_observed(domain) ? lw_observe_arrival(domain, own->level, true) : 0, NULL};
    lw_status status = lw_group_spawn(
        group, (struct lw_member){call_attended, attended, free_attended, member.tag});
    if (status != LW_OK) {
        lw_context_unref(context);
        lw_block_free(attended, LW_SMALL_BLOCK);
    }
    return status;
}
