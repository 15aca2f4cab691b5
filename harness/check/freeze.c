/* The freeze test: a thread stops at a random instruction inside a push or a pop, and from there
 * watches whether the others go on moving entries.
 *
 * A busy machine must not look like a stall. So it is one only when no entry has moved for a while
 * and every other thread has had its chance: it has burnt CPU time, or it sleeps in the kernel.
 *
 * Nearly all interruptions fall on the queue's fast path. So the more often an instruction is hit,
 * the more of its hits are passed over, and a path that is seldom taken gets its share of freezes.
 */
#include "check/checks.h"
#include "check/crew.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_RUNNERS = 4,
    MOST_ENTRIES = 64,
    KNOWN_INSTRUCTIONS = 1 << 16, /* by their low bits */
    HITS_A_FREEZE = 8192,         /* of all instructions, for each freeze at any one */
    MOST_HITS_A_FREEZE = 128,     /* of one instruction */
    MOST_ALLOCATOR_STALLS = 100,  /* each takes some 30 ms */
    TRIES_A_YIELD = 256,
    PROBE_BYTES = 16384,    /* more than an allocator keeps in a thread's cache */
    ENOUGH_ENTRIES = 10000, /* many laps, even of a ring that rounds its size far up */
    LOOK_NS = 200000,
    ENOUGH_LOOKS = 100, /* with movement, for a queue too slow to move that many */
    STILL_LOOKS = 100,  /* without, before a stall is considered */
    CHANCE_NS = 5000000,
    /* Both in a row, before giving up: ThreadSanitizer delivers no signal inside foreign code. */
    MOST_MISSES = 20,
    MISSING_NS = 500000000
};

struct runner {
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) moved;
    uint64_t random;
    unsigned misses, vain_tries;
    uint64_t first_miss;
    clockid_t cpu_clock;
    int status_file;
};

enum probe { PROBE_IDLE, PROBE_ASKED, PROBE_IN_MALLOC, PROBE_ENDED };

struct freezer {
    struct examination *examination; /* written by the thread that is frozen */
    lw_fifo fifo;
    unsigned threads;
    size_t size;
    uint64_t deadline; /* a slow queue gets fewer freezes */
    LW_ATOMIC(unsigned) runners_ready;
    LW_ATOMIC(unsigned) frozen; /* that thread's index plus one; 0 for none */
    LW_ATOMIC(bool) over;
    LW_ATOMIC(bool) cannot_watch;
    LW_ATOMIC(uint32_t) probe;
    struct runner prober;
    struct runner runners[MOST_RUNNERS];
    LW_ATOMIC(size_t) inside; /* kept only where threads have one role each */
    LW_ATOMIC(uint64_t) all_hits, hits[KNOWN_INSTRUCTIONS];
};

static uint64_t entries_moved(struct freezer *freezer)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < freezer->threads; i++)
        sum += lw_load(&freezer->runners[i].moved, LW_RELAXED);
    return sum;
}

static uint64_t cpu_ns(const struct runner *runner)
{
    struct timespec used = {0};
    (void)clock_gettime(runner->cpu_clock, &used);
    return LW_SECONDS((uint64_t)used.tv_sec) + (uint64_t)used.tv_nsec;
}

static bool is_asleep(const struct runner *runner)
{
    char status[128] = "";
    const char *name_end =
        pread(runner->status_file, status, sizeof status - 1, 0) > 0 ? strrchr(status, ')') : NULL;
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

/* Waits until another entry has moved; false if none will. */
static bool moves_on(struct freezer *freezer, unsigned frozen)
{
    uint64_t moved = entries_moved(freezer);
    uint64_t cpu_before[MOST_RUNNERS] = {0};
    for (unsigned i = 0; i < freezer->threads; i++)
        cpu_before[i] = cpu_ns(&freezer->runners[i]);
    for (unsigned looks = 0;; looks++) {
        nap(LOOK_NS);
        bool all_had_a_chance = looks >= STILL_LOOKS;
        for (unsigned i = 0; all_had_a_chance && i < freezer->threads; i++) {
            const struct runner *runner = &freezer->runners[i];
            all_had_a_chance =
                i == frozen || cpu_ns(runner) - cpu_before[i] >= CHANCE_NS || is_asleep(runner);
        }
        /* Threads that have left because the test is over are not stalled. */
        if (entries_moved(freezer) != moved || lw_load(&freezer->over, LW_RELAXED))
            return true;
        if (all_had_a_chance)
            return false;
    }
}

static bool watch_self(struct freezer *freezer, struct runner *runner)
{
    runner->status_file = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    if (runner->status_file >= 0 && pthread_getcpuclockid(pthread_self(), &runner->cpu_clock) == 0)
        return true;
    lw_store(&freezer->cannot_watch, true, LW_RELAXED);
    lw_store(&freezer->over, true, LW_RELAXED);
    return false;
}

/* A thread that never touches the queue, and calls malloc when asked. */
static void *prober_main(void *arg)
{
    struct freezer *freezer = arg;
    if (!watch_self(freezer, &freezer->prober))
        return NULL;
    lw_fetch_add(&freezer->runners_ready, 1, LW_RELEASE);
    for (uint32_t probe; (probe = lw_load(&freezer->probe, LW_RELAXED)) != PROBE_ENDED;) {
        if (probe != PROBE_ASKED ||
            !lw_cas(&freezer->probe, &probe, PROBE_IN_MALLOC, LW_RELAXED, LW_RELAXED)) {
            (void)lw_park(&freezer->probe, PROBE_IDLE, LW_FOREVER);
            continue;
        }
        void *volatile block = malloc(PROBE_BYTES);
        free(block);
        probe = PROBE_IN_MALLOC;
        (void)lw_cas(&freezer->probe, &probe, PROBE_IDLE, LW_RELAXED, LW_RELAXED);
    }
    return NULL;
}

/* Whether the prober stalls too. That needs no names, which a stripped C library would lack. */
static bool allocator_is_locked(struct freezer *freezer)
{
    uint32_t probe = PROBE_IDLE;
    if (lw_cas(&freezer->probe, &probe, PROBE_ASKED, LW_RELAXED, LW_RELAXED))
        (void)lw_unpark(&freezer->probe, 1);
    uint64_t cpu_before = cpu_ns(&freezer->prober);
    for (unsigned looks = 0; (probe = lw_load(&freezer->probe, LW_RELAXED)) != PROBE_IDLE;) {
        nap(LOOK_NS);
        looks += probe == PROBE_IN_MALLOC;
        if (looks >= STILL_LOOKS / 10 &&
            (is_asleep(&freezer->prober) || cpu_ns(&freezer->prober) - cpu_before >= CHANCE_NS) &&
            lw_load(&freezer->probe, LW_RELAXED) == PROBE_IN_MALLOC)
            return true;
    }
    return false;
}

static bool stalls_the_others(struct freezer *freezer, unsigned frozen)
{
    uint64_t enough = entries_moved(freezer) + ENOUGH_ENTRIES;
    for (int looks = 0; looks < ENOUGH_LOOKS && entries_moved(freezer) < enough; looks++)
        if (!moves_on(freezer, frozen))
            return true;
    return false;
}

static bool is_worth_a_freeze(struct freezer *freezer, struct runner *runner, uintptr_t instruction)
{
    runner->misses = inside_a_call ? 0 : runner->misses + 1;
    if (runner->misses == 1)
        runner->first_miss = lw_now();
    if (runner->misses >= MOST_MISSES && lw_now() - runner->first_miss >= MISSING_NS &&
        runner == &freezer->runners[0])
        lw_store(&freezer->over, true, LW_RELAXED);
    if (!inside_a_call || lw_load(&freezer->frozen, LW_RELAXED))
        return false;
    uint64_t all = lw_fetch_add(&freezer->all_hits, 1, LW_RELAXED) + 1;
    uint64_t own =
        lw_fetch_add(&freezer->hits[instruction % KNOWN_INSTRUCTIONS], 1, LW_RELAXED) + 1;
    uint64_t odds = own * HITS_A_FREEZE / all;
    return random_up_to(&runner->random,
                        odds < MOST_HITS_A_FREEZE ? (uint32_t)odds : MOST_HITS_A_FREEZE) == 0;
}

static void freeze(unsigned index, uintptr_t instruction, void *arg)
{
    struct freezer *freezer = arg;
    unsigned nobody = 0;
    stack_take_if_overdue();
    /* Acquire, twice: pairs with the releases in run() and prober_main(), and with that below. */
    if (lw_load(&freezer->runners_ready, LW_ACQUIRE) <= freezer->threads ||
        !is_worth_a_freeze(freezer, &freezer->runners[index], instruction) ||
        !lw_cas(&freezer->frozen, &nobody, index + 1, LW_ACQUIRE, LW_RELAXED))
        return;

    /* A stall in the allocator does not end the test, which goes on to look for any other. */
    struct examination *examination = freezer->examination;
    if (stalls_the_others(freezer, index)) {
        examination->stalled = !allocator_is_locked(freezer);
        if (examination->stalled || examination->allocator_stalls++ == 0)
            stack_take(&examination->frozen_at);
    }
    if (++examination->freezes == examination->freezes_wanted || examination->stalled ||
        examination->allocator_stalls == MOST_ALLOCATOR_STALLS || lw_now() >= freezer->deadline)
        lw_store(&freezer->over, true, LW_RELAXED);
    else
        lw_store(&freezer->frozen, 0, LW_RELEASE);
}

static size_t push_some(const lw_fifo *fifo, size_t count)
{
    static const lw_entry entries[2] = {{{1, 1, 1}}, {{1, 1, 1}}};
    inside_a_call = true;
    size_t pushed = fifo->push_many && count == 2 ? fifo->push_many(fifo->self, entries, 2)
                                                  : fifo->push(fifo->self, entries);
    inside_a_call = false;
    return pushed;
}

static size_t pop_some(const lw_fifo *fifo, size_t count, bool *empty)
{
    lw_entry entries[2];
    inside_a_call = true;
    bool by_batch = fifo->pop_many && count == 2;
    lw_pop result = by_batch ? LW_POP_BUSY : fifo->pop(fifo->self, entries);
    size_t popped = by_batch ? fifo->pop_many(fifo->self, entries, 2) : result == LW_POP_ENTRY;
    inside_a_call = false;
    *empty = result == LW_POP_EMPTY;
    return popped;
}

static void count_moves(struct runner *runner, size_t count)
{
    lw_store(&runner->moved, lw_load(&runner->moved, LW_RELAXED) + count, LW_RELAXED);
}

/* Pushes up to its share of the room, and pops as many. */
static void push_and_pop(struct freezer *freezer, struct runner *runner, uint64_t *random)
{
    uint32_t share = (uint32_t)(freezer->size / freezer->threads);
    size_t wanted = 1 + random_up_to(random, random_up_to(random, 4) ? 1 : share);
    size_t held = 0;
    while (held < wanted && !lw_load(&freezer->over, LW_RELAXED)) {
        size_t pushed = push_some(&freezer->fifo, wanted - held);
        held += pushed;
        if (!pushed && held)
            break;
    }
    while (held > 0 && !lw_load(&freezer->over, LW_RELAXED)) {
        size_t popped = pop_some(&freezer->fifo, held, &(bool){false});
        held -= popped < held ? popped : held;
        count_moves(runner, popped);
    }
}

/* Thread 0 is the single consumer, and thread 1 the single producer, where there is one. While it
 * is frozen, the most that the others can do is to fill the queue, or to find it empty. */
static bool is_the_only_one_frozen(struct freezer *freezer, lw_roles role)
{
    return freezer->examination->queue->roles & role &&
           lw_load(&freezer->frozen, LW_RELAXED) == (role == LW_ROLES_MPSC ? 1U : 2U);
}

static void note_vain_try(struct runner *runner)
{
    if (++runner->vain_tries % TRIES_A_YIELD == 0)
        (void)sched_yield();
}

static void only_push(struct freezer *freezer, struct runner *runner)
{
    /* Acquire: pairs with the release in only_pop(), as in a lane. */
    bool has_room = lw_fetch_add(&freezer->inside, 1, LW_ACQUIRE) < freezer->size;
    if (has_room && push_some(&freezer->fifo, 1))
        return;
    lw_fetch_sub(&freezer->inside, 1, LW_RELAXED);
    if (!has_room && is_the_only_one_frozen(freezer, LW_ROLES_MPSC))
        count_moves(runner, freezer->size);
    note_vain_try(runner);
}

static void only_pop(struct freezer *freezer, struct runner *runner)
{
    bool empty;
    if (pop_some(&freezer->fifo, 1, &empty)) {
        lw_fetch_sub(&freezer->inside, 1, LW_RELEASE);
        count_moves(runner, 1);
        return;
    }
    if (empty && is_the_only_one_frozen(freezer, LW_ROLES_SPMC))
        count_moves(runner, freezer->size);
    note_vain_try(runner);
}

/* It never sleeps of its own accord. */
static void run(unsigned index, void *arg)
{
    struct freezer *freezer = arg;
    struct runner *runner = &freezer->runners[index];
    lw_roles roles = freezer->examination->queue->roles;
    uint64_t random = freezer->examination->seed * MOST_RUNNERS + index;
    runner->random = ~random;
    if (!watch_self(freezer, runner))
        return;
    /* Nobody is frozen before all have made a call, since the first takes a lock of ours. */
    for (bool ready = false; !lw_load(&freezer->over, LW_RELAXED); ready = true) {
        if (roles == LW_ROLES_MPMC)
            push_and_pop(freezer, runner, &random);
        else if (roles & LW_ROLES_SPMC ? index == 1 : index != 0)
            only_push(freezer, runner);
        else
            only_pop(freezer, runner);
        if (!ready)
            lw_fetch_add(&freezer->runners_ready, 1, LW_RELEASE);
        while (!ready && lw_load(&freezer->runners_ready, LW_RELAXED) <= freezer->threads &&
               !lw_load(&freezer->over, LW_RELAXED))
            (void)sched_yield();
    }
}

bool check_freezing(struct examination *examination, lw_error *error)
{
    static struct freezer freezer;
    const lw_queue_backend *queue = examination->queue;
#ifdef M_ARENA_MAX
    /* Threads share glibc's arenas once there are many, and free into each other's at any time. */
    (void)mallopt(M_ARENA_MAX, 1);
#endif
    freezer.examination = examination;
    freezer.deadline = lw_deadline(examination->freezing_ns);
    freezer.size = size_within(queue, MOST_ENTRIES);
    freezer.threads =
        queue->roles == LW_ROLES_SPSC || freezer.size < MOST_RUNNERS ? 2 : MOST_RUNNERS;
    if (freezer.size < freezer.threads)
        return true;
    if (lw_fifo_open(queue, freezer.size, &freezer.fifo) != LW_OK)
        return failure(error, "it could not be created for %zu entries", freezer.size);
    pthread_t prober;
    int cause = pthread_create(&prober, NULL, prober_main, &freezer);
    if (cause)
        return failure(error, "cannot run the threads of the check: %s", strerror(cause));
    if (!crew_run(&(struct crew){freezer.threads, examination->seed, run, freeze, &freezer}, error))
        return false;
    lw_store(&freezer.probe, PROBE_ENDED, LW_RELAXED);
    (void)lw_unpark(&freezer.probe, 1);
    (void)pthread_join(prober, NULL);
    return !lw_load(&freezer.cannot_watch, LW_RELAXED) ||
           failure(error, "cannot watch the threads; is /proc mounted?");
}
