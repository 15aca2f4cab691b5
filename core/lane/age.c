/* max-wait-ms: how long ago the task at the front of the queue came in. A FIFO cannot be looked
 * into, so the time of an admission is marked now and then; the oldest task's is that of the last
 * mark at or before the count of releases. */
#include "lane/internal.h"

/* The age is known to within this part of the limit. */
enum { MARKS_IN_LIMIT = LW_AGE_MARKS / 2 };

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

bool lw_age_is_over_limit(lw_lane *lane)
{
    struct lw_age *age = &lane->age;
    if (lw_likely(!age->limit_ns) || !age->count || !lw_admission_depth(&lane->admission))
        return false;
    forget_served_marks(lane);
    return lw_now() - age->marks[age->oldest].time > age->limit_ns;
}
