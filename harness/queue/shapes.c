#include "queue/shapes.h"
#include "frame/report.h"

#include <string.h>

/* The driver's own calls would be a good part of a fast queue's time. So each shape is compiled
 * twice, with `words` a constant: whether the ports carry pointers, and not entries. */
#define INLINE static inline __attribute__((always_inline))

enum {
    TIMED_EVERY = 127, /* odd, so as not to keep step with cache lines or blocks */
    /* A microsecond. Looking sooner takes cache lines from the producer, and slows every queue. */
    FIRST_STREAM_ATTEMPT = 6,
    /* For a reply, before backing off. It outlasts a nap, or the two would take turns napping. */
    EAGER_LOOKS = 200000,
    MOST_PREFILL_REFUSALS = 1000 /* in a row: about a second */
};

const char *shape_name(size_t index)
{
    static const char *const names[] = {"stream",   "push-pop", "round-trip",
                                        "pairwise", "mixed",    "empty"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

enum shape shape_named(const char *name)
{
    enum shape shape = SHAPE_STREAM;
    while (strcmp(shape_name(shape), name) != 0)
        shape++;
    return shape;
}

uint64_t checksum_of_pushes(const struct actor *actor)
{
    uint64_t count = actor->pushed;
    return mark_of(actor->index) * (count % 2 ? (count + 1) / 2 * count : count / 2 * (count + 1));
}

static inline uint32_t phase_of(struct run *run)
{
    return lw_load(&run->phase, LW_RELAXED);
}

/* Waits a little. False if the trial is over. */
static bool wait_on(struct run *run, unsigned *attempts)
{
    lw_back_off(attempts);
    return phase_of(run) != PHASE_OVER;
}

/* Marsaglia's xorshift. */
static inline uint32_t next_random(struct actor *actor)
{
    uint64_t bits = actor->random;
    bits ^= bits << 13;
    bits ^= bits >> 7;
    bits ^= bits << 17;
    actor->random = bits;
    return (uint32_t)(bits >> 32);
}

static inline bool has_work(const struct run *run)
{
    return run->least_work_ticks || run->work_range_ticks;
}

static void work(struct actor *actor)
{
    uint64_t start = lw_ticks();
    uint64_t ticks = actor->run->least_work_ticks;
    ticks += next_random(actor) * (actor->run->work_range_ticks + 1) >> 32;
    while (lw_ticks() - start < ticks)
        ;
}

/* Timing */

static inline void record_since(struct actor *actor, enum latency latency, uint64_t start)
{
    lw_histogram_record(&actor->ticks[latency], lw_ticks() - start, 1);
}

/* Makes the next item a probe, unless the last was recent: each costs both sides a cache miss. */
static bool launch_probe(struct actor *actor)
{
    uint64_t number = actor->pushed + 1;
    struct probe *probe = &actor->run->probes[actor->index][number % PROBES];
    /* Acquire: pairs with the release in land_probe(). */
    if (lw_ticks() - actor->last_probe_ticks < actor->run->probe_gap_ticks ||
        lw_load(&probe->weight, LW_ACQUIRE))
        return false;
    uint64_t weight = actor->last_probe_number ? number - actor->last_probe_number : 1;
    actor->last_probe_number = number;
    lw_store(&probe->weight, weight, LW_RELAXED);
    probe->ticks = actor->last_probe_ticks = lw_ticks(); /* the queue hands this over */
    return true;
}

static void land_probe(struct actor *actor, uint64_t producer, uint64_t number)
{
    uint64_t now = lw_ticks();
    struct probe *probe = &actor->run->probes[producer][number % PROBES];
    if (phase_of(actor->run) == PHASE_MEASURING)
        lw_histogram_record(&actor->ticks[LATENCY_TRANSIT],
                            now > probe->ticks ? now - probe->ticks : 0,
                            lw_load(&probe->weight, LW_RELAXED));
    lw_store(&probe->weight, 0, LW_RELEASE);
}

/* One call */

INLINE void receive(struct actor *actor, struct item item)
{
    struct receipts *receipts = &actor->popped;
    receipts->count++;
    receipts->checksum += item.mark * item.number;
    if (lw_unlikely(item.producer >= MOST_SIDE_THREADS)) {
        receipts->garbled++;
        return;
    }
    uint32_t *last = &receipts->last[item.producer];
    if (lw_unlikely((item.number - *last) >> (NUMBER_BITS - 1) & 1) && *last)
        receipts->reordered++;
    *last = (uint32_t)item.number;
    if (lw_unlikely(item.is_probe) && item.producer < actor->run->producers)
        land_probe(actor, item.producer, item.number);
}

INLINE bool try_push(struct actor *actor, bool is_probe, bool words)
{
    const struct port *out = &actor->out;
    if (words)
        return out->push_pointer(out->self, word_for(actor->index, actor->pushed + 1, is_probe));
    number_entry(actor->batch.entries, actor->pushed + 1, is_probe);
    return out->push(out->self, actor->batch.entries);
}

/* Until the queue takes it. False if the trial is over first. */
INLINE bool push_one(struct actor *actor, bool is_probe, bool words)
{
    for (unsigned attempts = 0; lw_unlikely(!try_push(actor, is_probe, words));)
        if (!wait_on(actor->run, &attempts))
            return false;
    actor->pushed++;
    return true;
}

/* A timed call that pops an item is recorded as a pop. */
INLINE lw_pop try_pop(struct actor *actor, bool timed, bool words)
{
    const struct port *in = &actor->in;
    lw_entry entry;
    void *word;
    uint64_t start = timed ? lw_ticks() : 0;
    lw_pop result = words ? in->pop_pointer(in->self, &word) : in->pop(in->self, &entry);
    if (result != LW_POP_ENTRY)
        return result;
    if (timed)
        record_since(actor, LATENCY_POP, start);
    receive(actor, words ? item_in_word(word) : item_in_entry(&entry));
    return result;
}

INLINE bool pop_one(struct actor *actor, bool words)
{
    if (lw_likely(try_pop(actor, false, words) == LW_POP_ENTRY))
        return true;
    /* Only a reply from another core is worth staring at the queue for. */
    int eager_looks =
        actor->run->shape == SHAPE_ROUND_TRIP && !actor->run->one_core ? EAGER_LOOKS : 0;
    unsigned attempts = 0;
    do {
        if (eager_looks-- <= 0 && !wait_on(actor->run, &attempts))
            return false;
    } while (try_pop(actor, false, words) != LW_POP_ENTRY);
    return true;
}

/* A probe's push is not timed as well, since it follows a cache miss of ours. */
INLINE bool sample_push(struct actor *actor, bool timed, bool words)
{
    if (!timed)
        return push_one(actor, false, words);
    if (actor->timed_steps++ % 2 && launch_probe(actor))
        return push_one(actor, true, words);
    uint64_t start = lw_ticks();
    if (!push_one(actor, false, words))
        return false;
    record_since(actor, LATENCY_PUSH, start);
    return true;
}

/* Steps. Each returns how many items it moved or calls it made, or 0 if the trial ended first. */

static bool try_credit(struct actor *actor)
{
    struct run *run = actor->run;
    int64_t room = lw_load(&run->room, LW_RELAXED);
    /* Acquire: pairs with the release in return_credit(), so those pops come before our pushes. */
    if (room < run->credit ||
        !lw_cas(&run->room, &room, room - run->credit, LW_ACQUIRE, LW_RELAXED))
        return false;
    actor->credit += run->credit;
    return true;
}

static void return_credit(struct actor *actor, int64_t credit)
{
    lw_fetch_add(&actor->run->room, credit, LW_RELEASE);
    actor->credit -= credit;
}

static bool wait_for_credit(struct actor *actor)
{
    for (unsigned attempts = 0; !try_credit(actor);)
        if (!wait_on(actor->run, &attempts))
            return false;
    return true;
}

INLINE size_t produce(struct actor *actor, bool timed, bool words)
{
    if (lw_unlikely(actor->credit < 1) && !wait_for_credit(actor))
        return 0;
    actor->credit--;
    return sample_push(actor, timed, words);
}

INLINE size_t produce_batch(struct actor *actor, bool timed, bool words)
{
    const struct port *out = &actor->out;
    union batch *batch = &actor->batch;
    size_t count = actor->run->batch;
    if (actor->credit < (int64_t)count && !wait_for_credit(actor))
        return 0;
    actor->credit -= (int64_t)count;
    bool is_probe = timed && actor->timed_steps++ % 2 && launch_probe(actor);
    uint64_t start = timed ? lw_ticks() : 0;
    size_t done = 0;
    if (words ? out->push_pointers != NULL : out->push_many != NULL) {
        for (size_t i = 0; i < count; i++)
            if (words)
                batch->words[i] = word_for(actor->index, actor->pushed + 1 + i, is_probe && !i);
            else
                number_entry(&batch->entries[i], actor->pushed + 1 + i, is_probe && !i);
        done = words ? out->push_pointers(out->self, batch->words, count)
                     : out->push_many(out->self, batch->entries, count);
        actor->pushed += done;
    }
    for (; done < count; done++)
        if (!push_one(actor, is_probe && !done, words))
            return 0;
    if (timed && !is_probe)
        record_since(actor, LATENCY_PUSH, start);
    return count;
}

INLINE size_t consumed(struct actor *actor, size_t count)
{
    actor->credit += (int64_t)count;
    if (lw_unlikely(actor->credit >= actor->run->credit))
        return_credit(actor, actor->credit);
    return count;
}

INLINE size_t consume(struct actor *actor, bool timed, bool words)
{
    for (unsigned attempts = FIRST_STREAM_ATTEMPT; try_pop(actor, timed, words) != LW_POP_ENTRY;)
        if (!wait_on(actor->run, &attempts))
            return 0;
    return consumed(actor, 1);
}

INLINE size_t try_pop_batch(struct actor *actor, bool words)
{
    const struct port *in = &actor->in;
    union batch *batch = &actor->batch;
    size_t most = actor->run->pop_batch;
    if (words ? in->pop_pointers != NULL : in->pop_many != NULL)
        return words ? in->pop_pointers(in->self, batch->words, most)
                     : in->pop_many(in->self, batch->entries, most);
    size_t count = 0;
    while (count < most && (words ? in->pop_pointer(in->self, &batch->words[count])
                                  : in->pop(in->self, &batch->entries[count])) == LW_POP_ENTRY)
        count++;
    return count;
}

INLINE size_t consume_batch(struct actor *actor, bool timed, bool words)
{
    for (unsigned attempts = FIRST_STREAM_ATTEMPT;;) {
        uint64_t start = timed ? lw_ticks() : 0;
        size_t count = try_pop_batch(actor, words);
        if (count && timed)
            record_since(actor, LATENCY_POP, start);
        for (size_t i = 0; i < count; i++)
            receive(actor, words ? item_in_word(actor->batch.words[i])
                                 : item_in_entry(&actor->batch.entries[i]));
        if (count)
            return consumed(actor, count);
        if (!wait_on(actor->run, &attempts))
            return 0;
    }
}

INLINE size_t push_then_pop_apart(struct actor *actor, bool timed, bool words)
{
    if (!sample_push(actor, timed, words))
        return 0;
    if (actor->run->shape == SHAPE_PAIRWISE && has_work(actor->run))
        work(actor);
    uint64_t start = timed ? lw_ticks() : 0;
    if (!pop_one(actor, words))
        return 0;
    if (timed && actor->run->shape != SHAPE_ROUND_TRIP) /* there it is mostly the wait */
        record_since(actor, LATENCY_POP, start);
    return 1;
}

INLINE size_t pairwise(struct actor *actor, bool timed, bool words)
{
    return 2 * push_then_pop_apart(actor, timed, words);
}

/* A timed pair is timed whole or in parts, since the clock in between would lengthen the whole. */
INLINE size_t push_then_pop(struct actor *actor, bool timed, bool words)
{
    if (timed && next_random(actor) % 4 == 0)
        return push_then_pop_apart(actor, true, words);
    uint64_t start = timed ? lw_ticks() : 0;
    if (!push_one(actor, false, words) || !pop_one(actor, words))
        return 0;
    if (timed)
        record_since(actor, LATENCY_OP, start);
    return 1;
}

INLINE size_t echo(struct actor *actor, bool timed, bool words)
{
    (void)timed;
    return pop_one(actor, words) && push_one(actor, false, words);
}

/* One pop, which may find nothing. A busy answer is not an answer. */
INLINE size_t poll_once(struct actor *actor, bool timed, bool words)
{
    uint64_t start = timed ? lw_ticks() : 0;
    lw_pop result;
    for (unsigned attempts = 0;
         lw_unlikely((result = try_pop(actor, false, words)) == LW_POP_BUSY);)
        if (!wait_on(actor->run, &attempts))
            return 0;
    if (timed)
        record_since(actor, LATENCY_POP, start);
    if (result == LW_POP_EMPTY)
        actor->empty_pops++;
    else if (lw_unlikely(++actor->credit >= 2 * actor->run->credit))
        return_credit(actor, actor->run->credit);
    return 1;
}

/* A thread that can get no room pops instead. */
INLINE size_t mixed(struct actor *actor, bool timed, bool words)
{
    if (next_random(actor) % 2 || (lw_unlikely(actor->credit < 1) && !try_credit(actor)))
        return poll_once(actor, timed, words);
    actor->credit--;
    return sample_push(actor, timed, words);
}

INLINE void repeat(struct actor *actor, size_t (*step)(struct actor *, bool timed, bool words),
                   bool words)
{
    struct run *run = actor->run;
    bool works = has_work(run);
    uint64_t measured = 0;
    do { /* once, even if this thread was not run until the end */
        (void)step(actor, false, words);
        if (works)
            work(actor);
    } while (phase_of(run) == PHASE_WARMING);
    actor->empty_pops = 0;
    for (unsigned until_timed = 1; phase_of(run) == PHASE_MEASURING;) {
        if (lw_likely(--until_timed)) {
            measured += step(actor, false, words);
        } else {
            measured += step(actor, true, words);
            until_timed = TIMED_EVERY;
        }
        if (lw_unlikely(works))
            work(actor);
    }
    actor->measured = measured;
}

#define DEFINE_LOOP(step)                                                                          \
    static void step##_loop(struct actor *actor)                                                   \
    {                                                                                              \
        if (actor->out.push_pointer)                                                               \
            repeat(actor, step, true);                                                             \
        else                                                                                       \
            repeat(actor, step, false);                                                            \
    }

DEFINE_LOOP(produce)
DEFINE_LOOP(produce_batch)
DEFINE_LOOP(consume)
DEFINE_LOOP(consume_batch)
DEFINE_LOOP(push_then_pop)
DEFINE_LOOP(echo)
DEFINE_LOOP(pairwise)
DEFINE_LOOP(mixed)
DEFINE_LOOP(poll_once)

void act(struct actor *actor)
{
    const struct run *run = actor->run;
    void (*const stream_loop)(struct actor *) =
        actor->leads ? (run->batch > 1 ? produce_batch_loop : produce_loop)
                     : (run->pop_batch > 1 ? consume_batch_loop : consume_loop);
    void (*const loops[])(struct actor *) = {[SHAPE_STREAM] = stream_loop,
                                             [SHAPE_PUSH_POP] = push_then_pop_loop,
                                             [SHAPE_ROUND_TRIP] =
                                                 actor->leads ? push_then_pop_loop : echo_loop,
                                             [SHAPE_PAIRWISE] = pairwise_loop,
                                             [SHAPE_MIXED] = mixed_loop,
                                             [SHAPE_EMPTY] = poll_once_loop};
    loops[run->shape](actor);
}

bool act_prefill(struct actor *actor, uint64_t count)
{
    for (size_t i = 0; i < LONGEST_BATCH; i++)
        actor->batch.entries[i] = blank_entry(actor->index);
    for (; actor->pushed < count; actor->pushed++)
        for (unsigned attempts = 0, refusals = 0; !try_push(actor, false, actor->out.push_pointer);
             lw_back_off(&attempts))
            if (++refusals == MOST_PREFILL_REFUSALS)
                return false;
    return true;
}

void act_drain(struct actor *actor, uint64_t most)
{
    for (uint64_t i = 0; i <= most && try_pop(actor, false, actor->in.pop_pointer) == LW_POP_ENTRY;
         i++)
        continue;
}
