/* A member marks the bell and then looks for a round; a recruiter opens the round and then looks at
 * the bell. All four accesses are seq_cst, so one of them sees the other. Ringing changes the word
 * that members sleep on, so a ring between the look and the sleep is not lost either. */
#include <laneway/clock.h>
#include <laneway/park.h>
#include <laneway/team.h>

enum {
    ASLEEP = 1,
    /* The recruiter has work of its own, so it wakes only this many, and they wake the rest. Two,
     * in case one has to wait for its CPU. */
    RELAYS = 2
};

bool lw_team_poll(uint64_t spin_ns, bool (*is_open)(void *arg), void *arg)
{
    for (uint64_t start = 0; !is_open(arg); lw_pause()) {
        if (spin_ns == 0)
            return false;
        uint64_t now = lw_now();
        start = start ? start : now;
        if (now - start >= spin_ns)
            return false;
    }
    return true;
}

void lw_team_join(lw_team *team, uint64_t spin_ns, bool (*is_open)(void *arg), void *arg)
{
    /* A member that is woken too late for one round polls again, in time for the next. */
    while (!lw_team_poll(spin_ns, is_open, arg)) {
        uint32_t bell = lw_fetch_or(&team->bell, ASLEEP, LW_SEQ_CST) | ASLEEP;
        if (is_open(arg))
            return;
        (void)lw_park(&team->bell, bell, LW_FOREVER);
        /* Acquire: pairs with lw_team_recruit, so that our wake-up comes after its ring.
         * Unmodelled: in the model, a futex call comes after everything that has run. */
        if (lw_exchange(&team->relay, 0, LW_ACQUIRE))
            (void)lw_unpark(&team->bell, LW_UNPARK_ALL);
    }
}

void lw_team_recruit(lw_team *team)
{
    uint32_t bell = lw_load(&team->bell, LW_SEQ_CST);
    /* Only a ring changes a marked bell, so if this fails another recruiter has done the job. */
    if (lw_likely(!(bell & ASLEEP)) ||
        !lw_cas(&team->bell, &bell, bell + 1, LW_RELAXED, LW_RELAXED))
        return;
    /* Release: pairs with lw_team_join. Unmodelled: as there. */
    (void)lw_exchange(&team->relay, 1, LW_RELEASE);
    (void)lw_unpark(&team->bell, RELAYS);
}

bool lw_team_asleep(lw_team *team)
{
    return lw_load(&team->bell, LW_RELAXED) & ASLEEP;
}
