/* The ways in which a queue is used while its histories are recorded. Each is aimed at faults that
 * the others would seldom or never reach. */
#include "check/crew.h"
#include "check/stage.h"

#include <sched.h>

enum {
    LONGEST_BATCH = 70,
    MISSES_A_YIELD = 32,
    POLLS_A_MISS = 128,
    LANES_LARGEST = 1 << 21, /* twice the greatest capacity */
    /* How the duration buys depth. */
    NS_AN_ENTRY_OF_LIFE = 300,
    NS_AN_ENTRY_OF_BACKLOG = 1000,
    NS_A_BURST = 3000000 /* with a consumer held */
};

static uint64_t time_after(const struct examination *examination, uint64_t start, unsigned percent)
{
    return start + examination->duration_ns / 100 * percent;
}

static uint64_t share_ends(const struct examination *examination, uint64_t start)
{
    return time_after(examination, start, examination->scenario->percent);
}

static uint64_t patience_ends(const struct examination *examination, uint64_t start)
{
    return time_after(examination, start, examination->scenario->most_percent);
}

/* A thread that can do nothing until another has run must not keep that one from a core. */
static void note_outcome(unsigned *misses, bool moved)
{
    *misses = moved ? 0 : *misses + 1;
    if (!moved && *misses % MISSES_A_YIELD == 0)
        (void)sched_yield();
}

static uint32_t random_batch(struct actor *actor)
{
    uint32_t draw = random_up_to(&actor->random, 32 * LONGEST_BATCH);
    return draw < LONGEST_BATCH ? 1 + draw : 1;
}

/* Changing moods take the queue from empty to full and back. */
static void wander_for(struct actor *actor, uint64_t turns)
{
    uint32_t pushes_in_8 = 0;
    uint32_t mood_left = 0;
    unsigned polls = 0;
    for (unsigned misses = 0; turns-- > 0 && pen_is_ready(&actor->pen); mood_left--) {
        if (mood_left == 0) {
            mood_left = 1 + random_up_to(&actor->random, 400);
            pushes_in_8 = 1 + random_up_to(&actor->random, 7);
        }
        bool pushes =
            actor->pushes && (!actor->pops || random_up_to(&actor->random, 8) < pushes_in_8);
        uint32_t count = random_batch(actor);
        bool moved = pushes ? record_push(&actor->pen, count) : record_pop(&actor->pen, count);
        /* A signal that comes due during a yield never lands inside a call. So where threads are
         * few, a consumer polls for longer than the gap between two before it yields. */
        bool keeps_polling =
            !moved && !pushes && actor->stage->scene.threads <= 3 && ++polls % POLLS_A_MISS;
        if (!actor->stage->alone && !keeps_polling)
            note_outcome(&misses, moved);
    }
}

static void wander(struct actor *actor)
{
    wander_for(actor, UINT64_MAX);
}

static bool plan_one_round(struct stage *stage)
{
    return stage->rounds == 0;
}

/* Plays a fresh queue after another for the scenario's share of time, and at least so many. */
static bool play_series(struct examination *examination, unsigned least,
                        struct scene (*scene_for)(unsigned number, unsigned threads),
                        lw_error *error)
{
    uint64_t deadline = share_ends(examination, lw_now());
    enum stage_end end = STAGE_SOUND;
    for (unsigned i = 0; end == STAGE_SOUND && (i < least || lw_now() < deadline); i++) {
        struct scene scene = scene_for(i, examination->threads);
        scene.variant = i;
        end = stage_play(examination, scene, error);
    }
    return end != STAGE_FAILED;
}

/* Mixed: every thread pushes and pops at random. */

static struct scene mixed_scene(unsigned number, unsigned threads)
{
    static const uint32_t sizes[] = {2, 7, 64, 1024};
    return (struct scene){sizes[number % COUNT_OF(sizes)], threads, .plan = plan_one_round,
                          .act = wander};
}

static bool play_mixed(struct examination *examination, lw_error *error)
{
    return play_series(examination, 4, mixed_scene, error);
}

/* Crowds: far more threads than cells, so that threads are laps apart at the same cell. */

static struct scene crowd_scene(unsigned number, unsigned threads)
{
    return (struct scene){1 + number % 4, 4 * threads, .plan = plan_one_round, .act = wander};
}

static bool play_crowds(struct examination *examination, lw_error *error)
{
    return play_series(examination, 1, crowd_scene, error);
}

/* Ping-pong: an entry is pushed only when the last has come out, so no later push can rescue one
 * that the polling consumers have missed. */

static bool plan_ping_pong(struct stage *stage)
{
    stage->most_inside = 1;
    return plan_one_round(stage);
}

static struct scene ping_pong_scene(unsigned number, unsigned threads)
{
    return (struct scene){number / 2 % 2 ? 1024 : 2, number % 2 ? threads : 2, .one_producer = true,
                          .plan = plan_ping_pong, .act = wander};
}

static bool play_ping_pong(struct examination *examination, lw_error *error)
{
    return play_series(examination, 1, ping_pong_scene, error);
}

/* Bursts: a consumer is held inside its pop of an empty queue while a burst goes in. All that it
 * had seen is then out of date: its ring may have been filled, closed and left behind.
 *
 * A burst costs far more than an interruption, and most interruptions fall on the same few
 * instructions. So in one sweep each gets one burst, and a consumer that is at one which has had
 * its burst is interrupted again, further on. A sweep ends when that has long found nothing new.
 * The threads park to wait for one another, since on a busy machine a yield loses a time slice. */

enum {
    AMBUSH_NS = 1000000, /* after which a burst comes anyway */
    LOOK_NS = 300000,
    MOST_LOOKS = 100,
    KNOWN_INSTRUCTIONS = 4096, /* by their low bits, and the queue's size */
    MISSES_A_SWEEP = 128
};
enum burst { NO_BURST, BURST_WANTED, BURST_BEGUN };

static struct {
    LW_ATOMIC(uint32_t) ended, misses;
    LW_ATOMIC(uint32_t) latest[KNOWN_INSTRUCTIONS]; /* to give each a burst, counted from 1 */
    LW_ATOMIC(uint64_t) bursts;
} sweeps;

static bool deserves_a_burst(uintptr_t instruction, uint32_t size)
{
    uint32_t sweep = 1 + lw_load(&sweeps.ended, LW_RELAXED);
    size_t known = (instruction + size * UINT64_C(0x9e3779b9) / 65536) % KNOWN_INSTRUCTIONS;
    if (lw_exchange(&sweeps.latest[known], sweep, LW_RELAXED) == sweep) {
        if ((1 + lw_fetch_add(&sweeps.misses, 1, LW_RELAXED)) % MISSES_A_SWEEP == 0)
            lw_fetch_add(&sweeps.ended, 1, LW_RELAXED);
        return false;
    }
    lw_store(&sweeps.misses, 0, LW_RELAXED);
    lw_fetch_add(&sweeps.bursts, 1, LW_RELAXED);
    return true;
}

static void await_burst(struct stage *stage)
{
    uint32_t burst = NO_BURST;
    if (lw_cas(&stage->burst, &burst, BURST_WANTED, LW_RELAXED, LW_RELAXED))
        lw_unpark(&stage->burst, LW_UNPARK_ALL);
    for (int looks = 0; looks < MOST_LOOKS; looks++) {
        burst = lw_load(&stage->burst, LW_RELAXED);
        uint32_t inside = recorder_inside(&stage->recorder);
        if (burst == NO_BURST || lw_load(&stage->recorder.over, LW_RELAXED))
            return;
        bool was_woken = lw_park(&stage->burst, burst, lw_deadline(LOOK_NS));
        /* A burst that has come to a stop may be waiting for this thread. */
        if (!was_woken && burst == BURST_BEGUN && recorder_inside(&stage->recorder) == inside)
            return;
    }
}

static void hold_for_a_burst(struct stage *stage, unsigned thread, uintptr_t instruction)
{
    if (thread == 1 || recorder_inside(&stage->recorder))
        doze();
    else if (deserves_a_burst(instruction, stage->scene.size))
        await_burst(stage);
    else
        crew_interrupt_soon();
}

static bool await_ambush(struct actor *actor)
{
    struct stage *stage = actor->stage;
    for (uint64_t deadline = LW_FOREVER; pen_is_ready(&actor->pen);) {
        if (deadline == LW_FOREVER && !recorder_inside(&stage->recorder))
            deadline = lw_deadline(AMBUSH_NS);
        if (lw_load(&stage->burst, LW_RELAXED) == BURST_WANTED || lw_now() >= deadline)
            return true;
        (void)lw_park(&stage->burst, NO_BURST, lw_deadline(LOOK_NS));
    }
    return false;
}

static void act_bursts(struct actor *actor)
{
    struct stage *stage = actor->stage;
    for (unsigned misses = 0; actor->pops && pen_is_ready(&actor->pen);) {
        bool moved = record_pop(&actor->pen, random_batch(actor));
        note_outcome(&misses, moved || !recorder_inside(&stage->recorder));
    }
    while (actor->pushes && await_ambush(actor)) {
        lw_store(&stage->burst, BURST_BEGUN, LW_RELAXED);
        uint32_t longest = stage->scene.size >> random_up_to(&actor->random, 4);
        uint32_t left = 1 + random_up_to(&actor->random, longest);
        for (uint32_t pushed = 1; left && pushed && pen_is_ready(&actor->pen); left -= pushed) {
            uint32_t count = random_batch(actor);
            pushed = record_push(&actor->pen, count < left ? count : left);
        }
        lw_store(&stage->burst, NO_BURST, LW_RELAXED);
        lw_unpark(&stage->burst, LW_UNPARK_ALL);
    }
}

static bool plan_bursts(struct stage *stage)
{
    stage->most_events = 8 * (stage->scene.size + 8192);
    stage->round_ns = LW_MS(20) + LW_US(stage->scene.size);
    return plan_one_round(stage);
}

static struct scene burst_scene(unsigned number)
{
    static const uint32_t sizes[] = {8192, 16, 8192, 512, 8192, 8192, 16, 1 << 17};
    return (struct scene){sizes[number % COUNT_OF(sizes)],
                          number % 3 == 2 ? 3 : 2,
                          .one_producer = true,
                          .plan = plan_bursts,
                          .act = act_bursts,
                          .interrupted = hold_for_a_burst};
}

static bool play_bursts(struct examination *examination, lw_error *error)
{
    uint64_t began = lw_now();
    uint64_t enough = lw_load(&sweeps.bursts, LW_RELAXED) + examination->duration_ns / NS_A_BURST;
    enum stage_end end = STAGE_SOUND;
    for (unsigned i = 0; end == STAGE_SOUND; i++) {
        bool deep_enough = lw_load(&sweeps.bursts, LW_RELAXED) >= enough;
        if (i && lw_now() >= (deep_enough ? share_ends : patience_ends)(examination, began))
            break;
        struct scene scene = burst_scene(i);
        scene.variant = i;
        end = stage_play(examination, scene, error);
    }
    return end != STAGE_FAILED;
}

/* Turnover: two threads stay, while the others make a few calls each and exit. */

static void visit(void *arg)
{
    struct actor *guest = arg;
    uint32_t longest = 2 * PAGE_EVENTS >> random_up_to(&guest->random, 6);
    wander_for(guest, 1 + random_up_to(&guest->random, longest));
}

/* A thread that stays is held inside its call while a few others come and go. */
static void hold_for_guests(struct stage *stage, unsigned thread, uintptr_t instruction)
{
    (void)instruction;
    enum { GUESTS = 4, MOST_NAPS = 10, HOLD_NAP_NS = 20000 };
    uint32_t enough = lw_load(&stage->guests, LW_RELAXED) + GUESTS;
    doze();
    for (int naps = 0;
         thread < 2 && naps < MOST_NAPS && lw_load(&stage->guests, LW_RELAXED) < enough; naps++)
        nap(HOLD_NAP_NS);
}

static void act_turnover(struct actor *actor)
{
    struct stage *stage = actor->stage;
    if (actor->pen.thread < 2) {
        wander(actor);
        return;
    }
    while (!lw_load(&stage->recorder.over, LW_RELAXED)) {
        uint32_t number = stage->scene.threads + lw_fetch_add(&stage->guests, 1, LW_RELAXED);
        struct actor guest = *actor;
        guest.pen = (struct pen){&stage->recorder, .thread = (uint16_t)number};
        guest.random = random_up_to(&actor->random, UINT32_MAX);
        if (number >= MOST_HISTORY_THREADS || !crew_send_guest(visit, &guest))
            return;
    }
}

static bool plan_turnover(struct stage *stage)
{
    return stage->rounds == 0 || lw_now() < share_ends(stage->examination, stage->began);
}

static bool play_turnover(struct examination *examination, lw_error *error)
{
    struct scene scene = {16,
                          2 + examination->threads,
                          .as_a_lane = true,
                          .plan = plan_turnover,
                          .act = act_turnover,
                          .interrupted = hold_for_guests};
    return stage_play(examination, scene, error) != STAGE_FAILED;
}

/* Backlog: the queue is filled and then drained. The first round stops at a third, so that the
 * later ones wrap round. */

static void act_backlog(struct actor *actor)
{
    struct stage *stage = actor->stage;
    struct recorder *recorder = &stage->recorder;
    unsigned misses = 0;
    /* Producers that hold one another up leave the rest of the filling to one. */
    uint64_t leaves = actor->pen.thread == 1 ? LW_FOREVER : lw_deadline(stage->round_ns / 4);
    for (unsigned turns = 1; actor->pushes && recorder_inside(recorder) < stage->most_inside &&
                             (turns % 16 || lw_now() < leaves) && pen_is_ready(&actor->pen);
         turns++)
        note_outcome(&misses, record_push(&actor->pen, random_batch(actor)));
    crew_meet();
    if (actor->pen.thread == 0 && recorder_inside(recorder) > stage->examination->deepest_backlog)
        stage->examination->deepest_backlog = recorder_inside(recorder);
    crew_meet();
    crew_resume();
    /* Whatever these leave is for the drain that ends every round. */
    while (actor->pops && recorder_inside(recorder) && misses < MISSES_A_YIELD &&
           pen_is_ready(&actor->pen))
        note_outcome(&misses, record_pop(&actor->pen, random_batch(actor)));
}

static bool plan_backlog(struct stage *stage)
{
    uint64_t now = lw_now();
    uint64_t deadline = patience_ends(stage->examination, stage->began);
    uint32_t size = stage->scene.size;
    stage->most_inside = stage->rounds ? size : size / 3 + 1;
    stage->most_events = 2 * stage->most_inside + 4 * MOST_CHECK_THREADS * PAGE_EVENTS;
    /* Half of the time is kept for the drain. */
    stage->round_ns = LW_MS(20) + (deadline > now ? (deadline - now) / 2 : 0);
    return stage->rounds < 2 || now < share_ends(stage->examination, stage->began);
}

static bool play_backlog(struct examination *examination, lw_error *error)
{
    uint64_t size = 1000 + examination->duration_ns / NS_AN_ENTRY_OF_BACKLOG;
    unsigned cpus = lw_usable_cpus() > 2 ? lw_usable_cpus() : 2;
    struct scene scene = {size < LANES_LARGEST ? (uint32_t)size : LANES_LARGEST,
                          cpus < examination->threads ? cpus : examination->threads,
                          .plan = plan_backlog, .act = act_backlog};
    return stage_play(examination, scene, error) != STAGE_FAILED;
}

/* Long life: one queue lasts past the wraps of narrow counters. One thread by itself ages it
 * fastest, and all of them take it across each power of two. */

static bool plan_long_life(struct stage *stage)
{
    enum { ROUNDS_A_SHARED_ONE = 64 };
    const struct examination *examination = stage->examination;
    uint64_t entries = stage->entries;
    uint64_t after_two_rounds = entries + stage->most_events;
    bool nears_a_power = (entries ^ after_two_rounds) > entries;
    stage->alone = examination->queue->roles == LW_ROLES_MPMC && !nears_a_power &&
                   stage->rounds % ROUNDS_A_SHARED_ONE != 0;
    bool deep_enough = entries >= examination->duration_ns / NS_AN_ENTRY_OF_LIFE;
    return stage->rounds == 0 ||
           lw_now() < (deep_enough ? share_ends(examination, stage->began)
                                   : patience_ends(examination, stage->began));
}

static bool play_long_life(struct examination *examination, lw_error *error)
{
    /* The size divides no power of two. */
    struct scene scene = {1000, examination->threads, .plan = plan_long_life, .act = wander};
    return stage_play(examination, scene, error) != STAGE_FAILED;
}

const struct scenario scenarios[] = {
    {"mixed", 12, 12, play_mixed},          {"crowds", 8, 8, play_crowds},
    {"ping-pong", 6, 6, play_ping_pong},    {"bursts", 12, 60, play_bursts},
    {"turnover", 10, 10, play_turnover},    {"backlog", 17, 100, play_backlog},
    {"long life", 35, 150, play_long_life}, {0}};
