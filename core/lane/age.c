/* max-wait-ms: how long ago the task at the front of the queue came in. A FIFO cannot be looked
 * into, so the time of an admission is marked now and then; the oldest task's is that of the last
 * mark at or before the count of releases. That takes the tasks to leave in the order in which they
 * came, so each priority also has one task watched, in case more urgent work keeps passing it.
 *
 * Age alone tells too late: under a tenfold overload, ten times the limit's worth of work comes in
 * before the first of it is too old. So while the queue is too old the lane measures how many tasks
 * it serves within the limit, and until the overload is over it is also full at that many. */
#include "lane/internal.h"

/* The age is known to within this part of the limit. */
enum { MARKS_IN_LIMIT = LW_AGE_MARKS / 2 };
enum { LEAST_SAMPLE = 16, LIMITS_TO_FORGET = 4 };

static void forget_served_marks(lw_lane *lane)
{
    struct lw_age *age = &lane->age;
    uint64_t released = lw_load(&lane->admission.released, LW_RELAXED);
    for (; age->count > 1; age->count--) {
        unsigned next = (age->oldest + 1) % LW_AGE_MARKS;
        if (lw_count_between(age->marks[next].ticket, released) < 0)
            return;
        age->oldest = next;
    }
}

void lw_age_note_admission(lw_lane *lane, uint64_t ticket)
{
    struct lw_age *age = &lane->age;
    if (lw_likely(!age->limit_ns))
        return;
    if (!lw_load(&lane->counts_levels, LW_RELAXED))
        lw_store(&lane->counts_levels, true, LW_RELAXED);
    forget_served_marks(lane);
    uint64_t now = lw_now();
    uint64_t latest = age->marks[(age->oldest + age->count - 1) % LW_AGE_MARKS].time;
    if (age->count && now - latest < age->limit_ns / MARKS_IN_LIMIT)
        return;
    if (age->count < LW_AGE_MARKS)
        age->count++;
    unsigned newest = (age->oldest + age->count - 1) % LW_AGE_MARKS;
    age->marks[newest].ticket = ticket;
    age->marks[newest].time = now;
}

/* Watches each level's newest task until that has left. Tasks that were queued before the limit was
 * set put the pops ahead, which only hides some age until the lane is next empty. */
static bool has_passed_over_a_task(lw_lane *lane, uint64_t now)
{
    struct lw_age *age = &lane->age;
    bool is_empty = !lw_admission_has_entries(&lane->admission), has_one = false;
    for (int level = 0; level < LW_PRIORITY_COUNT; level++) {
        uint64_t pushes = lw_load(&lane->pushes[level], LW_RELAXED);
        if (is_empty)
            lw_store(&lane->pops[level], pushes, LW_RELAXED);
        uint64_t pops = lw_load(&lane->pops[level], LW_RELAXED);
        if (pops >= age->watched[level].number) {
            age->watched[level].number = pushes;
            age->watched[level].since = now;
        }
        has_one |= now - age->watched[level].since > age->limit_ns;
    }
    return has_one;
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
    if (lw_likely(!age->limit_ns) || !age->count)
        return false;
    forget_served_marks(lane);
    uint64_t now = lw_now();
    int64_t depth = lw_admission_depth(&lane->admission);
    bool is_too_old = depth && now - age->marks[age->oldest].time > age->limit_ns;
    if (now - age->last_full > LIMITS_TO_FORGET * age->limit_ns)
        age->most_queued = 0;
    if (is_too_old)
        measure_service(lane, now);
    else
        age->too_old_since = 0;
    bool is_full = has_passed_over_a_task(lane, now) || is_too_old ||
                   (age->most_queued && depth >= age->most_queued);
    if (is_full)
        age->last_full = now;
    return is_full;
}
