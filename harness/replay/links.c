#include "replay/links.h"

#include <math.h>

/* A larger family is a loop or a tree, which says little of what another task would have led to. */
enum { LARGEST_FAMILY_LENT = 64 };

bool links_open(struct links *links, lw_error *error)
{
    links->bridges = (struct spool){.fd = -1};
    return spool_open(&links->arrows, error) && spool_open(&links->bridges, error);
}

void links_close(struct links *links)
{
    spool_close(&links->arrows);
    spool_close(&links->bridges);
}

/* A spool, and the place in it that the arrows have reached. */
struct search {
    struct spool *spool;
    uint64_t near;
};

struct joining {
    struct search tasks, bridges;
};

/* The place of the task that arrived and started then, or 0. */
static uint64_t find(const struct search *search, uint64_t arrival_ns, uint64_t start_ns,
                     struct recorded_task *task)
{
    uint64_t place = spool_seek(search->spool, arrival_ns, start_ns, search->near);
    bool is_it = spool_get(search->spool, place, task) && task->arrival_ns == arrival_ns &&
                 task->start_ns == start_ns && task->ran;
    return is_it ? place : 0;
}

static void follow(struct recorded_task *task, const struct recorded_task *source)
{
    task->follows_end = task->arrival_ns >= source->end_ns;
    uint64_t from = task->follows_end ? source->end_ns : source->start_ns;
    task->lag_ns = task->arrival_ns > from ? task->arrival_ns - from : 0;
    task->jobs_strand = source->jobs_strand;
    double later_by = (double)(task->arrival_ns + task->deadline_ns) -
                      (double)(source->arrival_ns + source->deadline_ns);
    task->keeps_deadline =
        task->deadline_ns && source->deadline_ns && fabs(later_by) < CLOCK_SLACK_NS;
}

/* Gives the source to the accepted work that arrived then, and comes after the earliest place. */
static void link_arrivals(struct search *search, uint64_t arrival_ns, uint64_t earliest,
                          uint64_t place_of_source, const struct recorded_task *source)
{
    struct recorded_task task;
    search->near = spool_seek(search->spool, arrival_ns, 0, search->near);
    for (uint64_t place = search->near;
         spool_get(search->spool, place, &task) && task.arrival_ns == arrival_ns; place++) {
        if (task.entrance == AS_NEW_JOB || task.source || place <= earliest)
            continue;
        task.source = place_of_source;
        follow(&task, source);
        spool_put(search->spool, place, &task);
    }
}

static void follow_arrow(struct recorded_task *arrow, void *arg)
{
    struct joining *joining = arg;
    struct recorded_task source;
    uint64_t place = find(&joining->tasks, arrow->start_ns, arrow->end_ns, &source);
    if (!place && find(&joining->bridges, arrow->start_ns, arrow->end_ns, &source)) {
        place = source.source;
        place = spool_get(joining->tasks.spool, place, &source) ? place : 0;
    }
    if (!place)
        return;
    link_arrivals(&joining->tasks, arrow->arrival_ns, place, place, &source);
    link_arrivals(&joining->bridges, arrow->arrival_ns, 0, place, &source);
}

/* From the last to the first, so each task's family is known before it joins its source's. */
static void list_followers(struct spool *tasks)
{
    struct recorded_task task, source;
    for (uint64_t place = tasks->count; spool_get(tasks, place, &task); place--) {
        if (!spool_get(tasks, task.source, &source))
            continue;
        task.next_follower = source.first_follower;
        source.first_follower = place;
        source.leads_members |= task.entrance == AS_MEMBER;
        unsigned family = source.family + task.family;
        source.family =
            source.family && task.family && family <= LARGEST_FAMILY_LENT ? (uint16_t)family : 0;
        spool_put(tasks, place, &task);
        spool_put(tasks, task.source, &source);
    }
}

bool links_join(struct links *links, struct spool *tasks, lw_error *error)
{
    struct joining joining = {{tasks, 1}, {&links->bridges, 1}};
    if (!spool_sort(&links->arrows, error) || !spool_sort(&links->bridges, error) ||
        !spool_edit(&links->arrows, follow_arrow, &joining, error))
        return false;
    list_followers(tasks);
    return spool_is_sound(tasks, error) && spool_is_sound(&links->bridges, error);
}
