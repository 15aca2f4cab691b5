/* Every member has a home range, the same from call to call so that its data stays in its cache. It
 * claims shrinking batches from the front. When it has none left it moves the back half of somebody
 * else's to its own seat, where that can be robbed in turn.
 *
 * Each unit runs once, because a range word says exactly which units the seat holds and they leave
 * it only by compare-and-set. A member stores to its own only while it is empty, when no thief
 * writes it, and empties it again before leaving. So once the caller has seen each seat empty,
 * every unit is with a member that has joined.
 *
 * A member that looks while units are between two seats may leave too soon, and cannot come back.
 * That is cheaper than preventing it, unless the user chose the batch, and so expects no item to
 * hold up another, or all the units began on one seat. Such rounds count their moves, and a member
 * leaves only after a look that overlapped none.
 *
 * Joining and being shut out race on one compare-and-set of the member's presence. The caller
 * therefore waits only for members that are at work, and a late one never reads the job. Opening a
 * round writes one line however many members there are. */
#include "scatter/round.h"

#include <laneway/park.h>

#define MOVE_ENDED ((UINT64_C(1) << 32) - 1)

struct unit_range {
    uint32_t front, back;
};

/* What a member works out once for each round. */
struct claimer {
    struct lw_round *round;
    struct lw_seat *seats;
    unsigned members;
    uint64_t tag;
    uint32_t head, units;
    uint32_t least, most;
    bool one_home, counts_moves;
};

static uint64_t pack_range(uint64_t tag, uint32_t front, uint32_t back)
{
    return tag << 62 | (uint64_t)front << 31 | back;
}

static struct unit_range unpack_range(const struct claimer *claimer, unsigned member, uint64_t word)
{
    if (word >> 62 == claimer->tag)
        return (struct unit_range){(word >> 31) & LW_MOST_UNITS, word & LW_MOST_UNITS};
    if (claimer->one_home)
        return (struct unit_range){claimer->head, member == claimer->round->caller ? claimer->units
                                                                                   : claimer->head};
    uint64_t spread = claimer->units - claimer->head;
    return (struct unit_range){claimer->head + (uint32_t)(spread * member / claimer->members),
                               claimer->head +
                                   (uint32_t)(spread * (member + 1) / claimer->members)};
}

/* Half of what is left, but no crumb that would cost more to claim than to run. */
static uint32_t portion(uint32_t left, uint32_t least, uint32_t most)
{
    uint32_t half = left - left / 2;
    uint32_t taken = half < least ? least : half > most ? most : half;
    return left < taken + least ? left : taken;
}

/* The range words order nothing for the items. They acquire and release only so that whoever sees
 * a move's effect on a seat also sees it counted. */

static bool claim_front(const struct claimer *claimer, unsigned member, struct unit_range *claimed)
{
    LW_ATOMIC(uint64_t) *range = &claimer->seats[member].range;
    for (;;) {
        /* Acquire: pairs with the compare-and-set in rob_seat(). */
        uint64_t word = lw_load(range, LW_ACQUIRE);
        struct unit_range left = unpack_range(claimer, member, word);
        if (left.front == left.back)
            return false;
        claimed->front = left.front;
        claimed->back = left.front + portion(left.back - left.front, claimer->least, claimer->most);
        if (lw_cas(range, &word, pack_range(claimer->tag, claimed->back, left.back), LW_RELAXED,
                   LW_RELAXED))
            return true;
    }
}

/* Claims a batch of what it takes, and leaves the rest on the thief's seat. */
static bool rob_seat(const struct claimer *claimer, unsigned thief, unsigned victim,
                     struct unit_range *claimed)
{
    LW_ATOMIC(uint64_t) *range = &claimer->seats[victim].range;
    bool is_moving = false;
    bool robbed = false;
    while (!robbed) {
        /* Acquire: pairs with the release below. Unmodelled: a miss takes three members and three
         * moves at once. */
        uint64_t word = lw_load(range, LW_ACQUIRE);
        struct unit_range left = unpack_range(claimer, victim, word);
        if (left.front == left.back)
            break;
        uint32_t loot = portion(left.back - left.front, claimer->least, LW_MOST_UNITS);
        claimed->front = left.back - loot;
        claimed->back = claimed->front + portion(loot, claimer->least, claimer->most);
        if (claimer->counts_moves && claimed->back != left.back && !is_moving) {
            is_moving = true;
            lw_fetch_add(&claimer->round->moves, 1, LW_RELAXED);
        }
        /* Release: pairs with the acquires here and in claim_front(). */
        robbed = lw_cas(range, &word, pack_range(claimer->tag, left.front, claimed->front),
                        LW_RELEASE, LW_RELAXED);
        /* Release: passes on the moves that emptied this seat. Unmodelled: as above. */
        if (robbed && claimed->back != left.back)
            lw_store(&claimer->seats[thief].range,
                     pack_range(claimer->tag, claimed->back, left.back), LW_RELEASE);
    }
    /* Release: pairs with steal_units(). */
    if (is_moving)
        lw_fetch_add(&claimer->round->moves, MOVE_ENDED, LW_RELEASE);
    return robbed;
}

static bool steal_units(const struct claimer *claimer, const struct lw_part *thief,
                        struct unit_range *claimed)
{
    struct lw_round *round = claimer->round;
    for (unsigned attempts = 0;; lw_back_off(&attempts)) {
        /* Acquire: pairs with the end of a move. */
        uint64_t moves = claimer->counts_moves ? lw_load(&round->moves, LW_ACQUIRE) : 0;
        for (unsigned i = 0; i + 1 < claimer->members; i++) {
            unsigned victim =
                thief->victims ? thief->victims[i] : (thief->member + 1 + i) % claimer->members;
            if (rob_seat(claimer, thief->member, victim, claimed))
                return true;
        }
        if (!claimer->counts_moves || lw_stop_reason(&round->stop) != LW_OK ||
            ((uint32_t)moves == 0 && lw_load(&round->moves, LW_RELAXED) == moves))
            return false;
    }
}

void lw_part_run(const struct lw_part *part, void *arg)
{
    struct lw_round *round = part->round;
    const struct lw_job *job = &round->job;
    size_t unit = lw_job_unit(job);
    struct claimer claimer = {.round = round,
                              .seats = round->seats,
                              .members = round->members,
                              .tag = part->number & 1,
                              .head = job->head,
                              .units = (uint32_t)lw_job_units(job),
                              .least = job->least,
                              .most = job->most,
                              .one_home = job->one_home,
                              .counts_moves = job->batch || job->one_home};

    struct unit_range next = {0, job->head};
    bool has_head = part->member == round->caller && job->head > 0;
    while (lw_stop_reason(&round->stop) == LW_OK &&
           (has_head || claim_front(&claimer, part->member, &next) ||
            steal_units(&claimer, part, &next))) {
        size_t end = next.back == claimer.units ? job->count : next.back * unit;
        lw_job_run(job, job->start + next.front * unit, job->start + end, arg, &round->stop);
        has_head = false;
    }
}

void lw_round_open(struct lw_round *round, const struct lw_job *job)
{
    uint64_t number = lw_load(&round->number, LW_RELAXED) + 1;
    round->job = *job;
    /* Release: pairs with a member's load of number. Seq_cst: for lw_team_recruit. */
    lw_store(&round->number, number, LW_SEQ_CST);
}

bool lw_part_join(const struct lw_part *part)
{
    uint64_t out = 2 * part->number - 2;
    return lw_cas(&part->round->seats[part->member].presence, &out, out + 1, LW_RELAXED,
                  LW_RELAXED);
}

void lw_part_leave(const struct lw_part *part)
{
    /* Release: pairs with lw_round_close_seat. Seq_cst: for waking a caller that has parked. */
    lw_store(&part->round->seats[part->member].presence, 2 * part->number, LW_SEQ_CST);
}

enum lw_seat_state lw_round_close_seat(struct lw_round *round, unsigned member)
{
    LW_ATOMIC(uint64_t) *presence = &round->seats[member].presence;
    uint64_t closed = 2 * lw_load(&round->number, LW_RELAXED);
    /* Both pair with lw_part_leave. */
    uint64_t seen = lw_load(presence, LW_SEQ_CST);
    if (seen == closed - 2 && lw_cas(presence, &seen, closed, LW_ACQUIRE, LW_ACQUIRE))
        return LW_SEAT_SHUT_OUT;
    return seen == closed ? LW_SEAT_LEFT : LW_SEAT_INSIDE;
}

/* A seat that nobody claimed from still has the last round's tag, which is also the next one's. */
void lw_round_end(struct lw_round *round)
{
    uint64_t tag = lw_load(&round->number, LW_RELAXED) & 1;
    for (unsigned member = 0; member < round->members; member++)
        if (lw_load(&round->seats[member].range, LW_RELAXED) >> 62 != tag)
            lw_store(&round->seats[member].range, pack_range(tag, 0, 0), LW_RELAXED);
}
