/* How results and cancellations travel. A job has one follower at most. */
#include "model.h"

static void mark_settled(struct model *model, struct job *job, int error)
{
    job->settled = true;
    job->error = error;
    model_withdraw(model, job);
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than a sequence is long */

static void cancel_sources(struct model *model, struct job *job)
{
    for (size_t i = 0; i < 2; i++)
        if (job->sources[i] && !job->sources[i]->settled) {
            mark_settled(model, job->sources[i], LW_CANCELLED);
            cancel_sources(model, job->sources[i]);
        }
}

static void inherit_origin(struct job *job, const struct job *source, bool refusal_too)
{
    if (job->origin == REFUSED || (refusal_too && source->origin == REFUSED))
        job->origin = source->origin;
}

static void tell_gather(struct model *model, struct job *job, struct job *source, bool is_last)
{
    bool decides = job->kind == (source->error ? ALL : ANY);
    if (!decides && !is_last)
        return;
    inherit_origin(job, source, decides);
    model_settle(model, job, job->kind == ALL_SETTLED ? LW_OK : source->error);
}

static void tell_follower(struct model *model, struct job *source)
{
    struct job *job = source->follower;
    if (!job || job->settled)
        return;
    if (job->kind >= ALL) {
        tell_gather(model, job, source, job->sources[0]->settled && job->sources[1]->settled);
        return;
    }
    inherit_origin(job, source, true);
    if (job->ran || (source->error && job->kind != CALLBACK))
        model_settle(model, job, source->error);
    else
        model_enter(model, job);
}

void model_settle(struct model *model, struct job *job, int error)
{
    if (job->settled)
        return;
    mark_settled(model, job, error);
    cancel_sources(model, job);
    tell_follower(model, job);
}

/* NOLINTEND(misc-no-recursion) */

void model_attach(struct model *model, struct job *follower, struct job *first, struct job *second)
{
    follower->sources[0] = first;
    follower->sources[1] = second;
    follower->priority = first->priority;
    follower->origin = first->origin;
    first->follower = follower;
    if (second) {
        second->follower = follower;
        inherit_origin(follower, second, false);
    }
    if (second && first->settled)
        tell_gather(model, follower, first, false);
    struct job *last = second ? second : first;
    if (last->settled)
        tell_follower(model, last);
}

void model_finish(struct model *model, struct job *job)
{
    job->place = GONE;
    job->ran = true;
    if (job->settled || job->origin == REFUSED)
        job->inner = NULL;
    if (!job->inner) {
        model_settle(model, job, job->fails ? USER_ERROR : LW_OK);
        return;
    }
    job->sources[0] = job->inner;
    job->inner->follower = job;
    job->inner->origin = job->origin;
    model_enter(model, job->inner);
}

bool model_cancel(struct model *model, struct job *job)
{
    bool was_open = !job->settled;
    model_settle(model, job, LW_CANCELLED);
    return was_open;
}
