/* max-wait-ms: how long ago the oldest queued task came in. A FIFO cannot be looked into, so each
 * level's pushes and pops are counted, and the time of a push is marked now and then. The oldest
 * task's is that of the last mark at or before the count of pops.
 *
 * Age alone tells too late: under a tenfold overload, ten times the limit's worth of work comes in
 * before the first of it is too old. So while the queue is too old the lane measures how many tasks
 * it serves within the limit, and until the overload is over it is also full at that many. */
#include "lane/internal.h"

/* The age is known to within this part of the limit. */
enum { MARKS_IN_LIMIT = LW_AGE_MARKS / 2 };
enum { LEAST_SAMPLE = 16, LIMITS_TO_FORGET = 4 };

/* A push follows its admission outside the lock, so it is marked at the next look, with the time of
 * the one before. */
static void mark_pushes(const struct lw_age *age, struct lw_age_marks *marks, uint64_t pushes)
{
    uint64_t first = marks->covered;
    marks->covered = pushes;
    uint64_t latest = marks->ring[(marks->oldest + marks->count - 1) % LW_AGE_MARKS].time;
    if (first == pushes ||
        (marks->count && age->last_look - latest < age->limit_ns / MARKS_IN_LIMIT))
        return;
    if (marks->count < LW_AGE_MARKS)
        marks->count++;
    unsigned newest = (marks->oldest + marks->count - 1) % LW_AGE_MARKS;
    marks->ring[newest].push = first;
    marks->ring[newest].time = age->last_look;
}

static void forget_served_marks(struct lw_age_marks *marks, uint64_t pops)
{
    if (pops >= marks->covered)
        marks->count = 0;
    for (unsigned next;
         marks->count > 1 && marks->ring[next = (marks->oldest + 1) % LW_AGE_MARKS].push <= pops;
         marks->count--)
        marks->oldest = next;
}

/* Tasks that were queued before the limit was set put the pops ahead, until the lane is next empty.
 * So one of them is taken to be there till then, unless accepted work alone keeps the lane going.
 */
static bool may_hold_unmarked_tasks(lw_lane *lane, uint64_t now)
{
    struct lw_age *age = &lane->age;
    uint64_t released = lw_load(&lane->admission.released, LW_RELAXED);
    if (!age->first_look) {
        age->first_look = age->last_look = now;
        age->released_at_first = released;
        lw_store(&lane->counts_levels, true, LW_RELAXED);
    }
    if (lw_admission_has_entries(&lane->admission))
        return lw_count_between(age->released_at_first, released) < 2 * lw_lane_capacity(lane);
    age->has_been_empty = true;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++)
        lw_store(&lane->pops[level], lw_load(&lane->pushes[level], LW_RELAXED), LW_RELAXED);
    return false;
}

/* When the oldest came in; now if there is none. */
static uint64_t look_at_queue(lw_lane *lane, uint64_t now)
{
    struct lw_age *age = &lane->age;
    uint64_t oldest =
        !age->has_been_empty && may_hold_unmarked_tasks(lane, now) ? age->first_look : now;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        struct lw_age_marks *marks = &age->levels[level];
        mark_pushes(age, marks, lw_load(&lane->pushes[level], LW_RELAXED));
        forget_served_marks(marks, lw_load(&lane->pops[level], LW_RELAXED));
        if (marks->count && marks->ring[marks->oldest].time < oldest)
            oldest = marks->ring[marks->oldest].time;
    }
    age->last_look = now;
    return oldest;
}

void lw_age_note_admission(lw_lane *lane)
{
    if (lw_unlikely(lane->age.limit_ns))
        (void)look_at_queue(lane, lw_now());
}

static void measure_service(lw_lane *lane, uint64_t now)
{
    struct lw_age *age = &lane->age;
    uint64_t released = lw_load(&lane->admission.released, LW_RELAXED);
    if (!age->too_old_since) {
        age->too_old_since = now;
        age->released_then = released;
    }
    int64_t served = lw_count_between(age->released_then, released);
    uint64_t ns = now - age->too_old_since;
    if (served >= LEAST_SAMPLE && ns >= age->limit_ns)
        age->most_queued = 1 + (int64_t)((double)served * (double)age->limit_ns / (double)ns);
}

bool lw_age_is_over_limit(lw_lane *lane)
{
    struct lw_age *age = &lane->age;
    if (lw_likely(!age->limit_ns))
        return false;
    uint64_t now = lw_now();
    int64_t depth = lw_admission_depth(&lane->admission);
    bool is_too_old = now - look_at_queue(lane, now) > age->limit_ns && depth;
    if (now - age->last_full > LIMITS_TO_FORGET * age->limit_ns)
        age->most_queued = 0;
    if (is_too_old)
        measure_service(lane, now);
    else
        age->too_old_since = 0;
    bool is_full = is_too_old || (age->most_queued && depth >= age->most_queued);
    if (is_full)
        age->last_full = now;
    return is_full;
}
