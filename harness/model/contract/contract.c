/* Two to four actors push, pop and gossip at random, mostly on a queue small enough to be lapped.
 * Actor 0 is the first thread, which also makes the queue, drains it and destroys it.
 *
 * Nothing here orders the actors, unless the execution says so: not even a pop and the push that
 * takes its room. Whatever a queue needs, it must order itself. */
#include "subject/stand_in.h"

#include "contract.h"
#include "ledger.h"

#include <sched.h>
#include <string.h>

enum {
    LONGEST_BATCH = 3,
    MOST_REFUSALS = 64, /* of a push with no other call under way */
    MOST_PAUSE_TURNS = 200,
    ONE_LONG_IN = 256,
    ONE_AGED_IN = 6
};

/* What orders one actor's calls with another's. */
enum gossip { NO_GOSSIP, SOME_GOSSIP, REAL_TIME };

struct actor {
    unsigned number;
    pthread_t thread;
    bool pushes, pops;
    void *self; /* the queue, or a handle; NULL while it has none */
    entry_set known;
    LW_ATOMIC(uint64_t) told; /* what it last said that it knew */
    unsigned stop_in;         /* atomic operations inside the queue; 0 for never */
    unsigned may_hold;        /* entries that its present call may have taken */
};

static struct {
    const lw_queue_backend *backend;
    void *queue;
    bool pointers, aged;
    unsigned capacity, calls_each, actor_count;
    enum gossip gossip;
    struct actor actors[MOST_ACTORS];

    unsigned inside; /* counted from before each push until after its pop */
    unsigned calls_begun, calls_under_way, entries_moved;
    unsigned pause_one_in; /* of the calls; 0 for none */
    LW_ATOMIC(uint64_t) all_know;
    unsigned waiting; /* actors that are pausing, or have finished */
    struct actor *stopper, *stopped;
    LW_ATOMIC(uint32_t) finished;
    uint32_t detach_lock;
} scene;

static bool one_in(unsigned count)
{
    return model_random(count) == 0;
}

/* Calls */

/* The stopper waits here, inside the queue, until the others have made all their calls. */
static void stop(void)
{
    scene.stopped = scene.stopper;
    model_set_stopped(true);
    for (uint32_t seen; (seen = lw_load(&scene.finished, LW_RELAXED)) < scene.actor_count - 1;)
        model_park(&scene.finished, seen, LW_FOREVER);
    model_set_stopped(false);
    scene.stopped = NULL;
    model_note("goes on");
}

/* Waits inside the queue while the others move a few entries, or until it seems that they cannot.
 */
static void pause_briefly(void)
{
    unsigned enough = scene.entries_moved + 1 + model_random(2U << model_random(4));
    unsigned most_calls = scene.calls_begun + 32;
    scene.waiting++;
    for (unsigned turns = 0; turns < MOST_PAUSE_TURNS && scene.entries_moved < enough &&
                             scene.calls_begun < most_calls && scene.waiting < scene.actor_count;
         turns++)
        model_yield(0);
    scene.waiting--;
    model_note("goes on");
}

/* In real time, each call happens before all that begin after it has returned. */
static void begin_call(struct actor *actor)
{
    scene.calls_begun++;
    scene.calls_under_way++;
    if (scene.gossip == REAL_TIME)
        model_entries_add(&actor->known,
                          (entry_set){.bits = lw_fetch_add(&scene.all_know, 0, LW_ACQUIRE)});
}

static void end_call(struct actor *actor)
{
    for (uint64_t seen = 0; scene.gossip == REAL_TIME;) {
        entry_set all = {.bits = seen = scene.all_know};
        model_entries_add(&all, actor->known);
        if (lw_cas(&scene.all_know, &seen, all.bits, LW_RELEASE, LW_RELAXED))
            break;
    }
    scene.calls_under_way--;
}

static void enter_queue(const struct actor *actor)
{
    if (actor->stop_in)
        model_interrupt_after(actor->stop_in, stop);
    else if (scene.pause_one_in && one_in(scene.pause_one_in))
        model_interrupt_after(2 + model_random(4U << model_random(3)), pause_briefly);
}

static void leave_queue(struct actor *actor)
{
    unsigned left = model_interrupt_after(0, NULL);
    if (actor->stop_in)
        actor->stop_in = left;
}

static void expect_at_most(size_t answer, unsigned count)
{
    if (answer > count)
        model_fault(NULL, "bad answer: a batch of %u returned %zu", count, answer);
}

/* Returns how many it took. */
static unsigned call_push(struct actor *actor, struct entry_name first, unsigned count)
{
    const lw_queue_backend *backend = scene.backend;
    lw_entry entries[LONGEST_BATCH];
    void *pointers[LONGEST_BATCH];
    for (unsigned i = 0; i < count; i++) {
        struct entry_name name = {first.actor, first.number + i};
        entries[i] = model_ledger_entry(name);
        pointers[i] = model_ledger_pointer(name);
    }
    model_access(entries, count * sizeof *entries, true, NULL);
    enter_queue(actor);
    size_t taken = scene.pointers ? count > 1 ? backend->push_pointers(actor->self, pointers, count)
                                              : backend->push_pointer(actor->self, pointers[0])
                   : count > 1 ? backend->push_many(actor->self, entries, count)
                                  : backend->push(actor->self, entries);
    leave_queue(actor);
    expect_at_most(taken, count);
    return (unsigned)taken;
}

/* Offers up to wanted entries, if there is room for any. Returns how many went in. */
static unsigned push(struct actor *actor, unsigned wanted)
{
    bool batches =
        scene.pointers ? scene.backend->push_pointers != NULL : scene.backend->push_many != NULL;
    unsigned count = batches ? wanted : 1;
    if (count > scene.capacity - scene.inside)
        count = scene.capacity - scene.inside;
    if (!count)
        return 0;
    scene.inside += count;
    begin_call(actor);
    struct entry_name first = model_ledger_offer(actor->number, count, actor->known);
    if (count > 1)
        model_note("pushes %u.%u and %u more", first.actor, first.number, count - 1);
    else
        model_note("pushes %u.%u", first.actor, first.number);
    unsigned taken = call_push(actor, first, count);
    if (taken)
        model_note("has pushed %u.%u", first.actor, first.number + taken - 1);
    else
        model_note("is refused");
    model_ledger_settle(first, count, taken, &actor->known);
    scene.inside -= count - taken;
    scene.entries_moved += taken;
    end_call(actor);
    if (taken)
        model_progress();
    return taken;
}

/* Returns how many names it wrote, and sets *answer if that is none. */
static unsigned call_pop(struct actor *actor, unsigned wanted, struct entry_name *names,
                         lw_pop *answer)
{
    const lw_queue_backend *backend = scene.backend;
    lw_entry entries[LONGEST_BATCH];
    void *pointers[LONGEST_BATCH] = {NULL};
    for (unsigned i = 0; i < LONGEST_BATCH; i++)
        entries[i] = (lw_entry){{1, 1, 1}}; /* which nobody pushes */
    size_t count = 0;
    *answer = LW_POP_BUSY; /* all that an empty batch shows */
    enter_queue(actor);
    if (wanted > 1) {
        count = scene.pointers ? backend->pop_pointers(actor->self, pointers, wanted)
                               : backend->pop_many(actor->self, entries, wanted);
    } else {
        *answer = scene.pointers ? backend->pop_pointer(actor->self, pointers)
                                 : backend->pop(actor->self, entries);
        count = *answer == LW_POP_ENTRY;
    }
    leave_queue(actor);
    expect_at_most(count, wanted);
    if (*answer != LW_POP_ENTRY && *answer != LW_POP_EMPTY && *answer != LW_POP_BUSY)
        model_fault(NULL, "bad answer: a pop returned %d, which is no lw_pop", (int)*answer);
    for (size_t i = 0; i < count; i++)
        names[i] = scene.pointers ? model_ledger_read_pointer(pointers[i])
                                  : model_ledger_read_entry(&entries[i]);
    /* Another thread may have filled them in. */
    if (scene.pointers)
        model_access(pointers, count * sizeof *pointers, false, NULL);
    else
        model_access(entries, count * sizeof *entries, false, NULL);
    return (unsigned)count;
}

static lw_pop pop(struct actor *actor, unsigned wanted)
{
    bool batches =
        scene.pointers ? scene.backend->pop_pointers != NULL : scene.backend->pop_many != NULL;
    actor->may_hold = batches ? wanted : 1;
    bool alone = scene.gossip == REAL_TIME && !scene.calls_under_way;
    unsigned call = scene.calls_begun + 1;
    begin_call(actor);
    entry_set gone = model_ledger_gone();
    model_note(actor->may_hold > 1 ? "pops up to %u" : "pops", actor->may_hold);

    struct entry_name names[LONGEST_BATCH];
    lw_pop answer = LW_POP_BUSY;
    unsigned count = call_pop(actor, actor->may_hold, names, &answer);
    actor->may_hold = 0;
    for (unsigned i = 0; i < count; i++) {
        model_note("has popped %u.%u", names[i].actor, names[i].number);
        model_ledger_pop(names[i], &gone, &actor->known);
    }
    if (count)
        model_progress();
    else
        model_note("has popped nothing%s", answer == LW_POP_EMPTY ? ": LW_POP_EMPTY" : "");
    if (answer == LW_POP_EMPTY &&
        (scene.backend->order == LW_ORDER_FIFO || (alone && scene.calls_begun == call)))
        model_ledger_empty(actor->known);
    scene.inside -= count;
    scene.entries_moved += count;
    end_call(actor);
    return count ? LW_POP_ENTRY : answer;
}

/* Actors */

static unsigned batch_size(void)
{
    return one_in(2) ? 1 : 1 + model_random(LONGEST_BATCH);
}

/* Whether there are more entries than a stopped thread could be holding. */
static bool has_entry_to_give(void)
{
    return model_ledger_waiting() > (scene.stopped ? scene.stopped->may_hold : 0);
}

/* A queue with room, and with nothing in it to pop, must take an entry in the end. */
static bool push_one_turn(struct actor *actor, bool insists)
{
    for (unsigned wanted = batch_size(); !push(actor, wanted); wanted = 1) {
        if (!(insists || scene.stopped) || has_entry_to_give() || scene.inside == scene.capacity)
            return false;
        sched_yield();
    }
    return true;
}

/* And one with an entry must give it up. */
static bool pop_one_turn(struct actor *actor, bool insists)
{
    for (unsigned wanted = batch_size(); pop(actor, wanted) != LW_POP_ENTRY; wanted = 1) {
        if (!(insists || scene.stopped) || !has_entry_to_give())
            return false;
        sched_yield();
    }
    return true;
}

static void gossip(struct actor *actor)
{
    if (one_in(2)) {
        lw_store(&actor->told, actor->known.bits, LW_RELEASE);
        return;
    }
    struct actor *other = &scene.actors[model_random(scene.actor_count)];
    entry_set before = actor->known;
    model_entries_add(&actor->known, (entry_set){.bits = lw_load(&other->told, LW_ACQUIRE)});
    if (actor->known.bits != before.bits)
        model_note("hears from thread %u, whose calls so far happen before its next",
                   other->number);
}

static bool attach(struct actor *actor)
{
    if (scene.backend->attach)
        model_note("attaches");
    actor->self = scene.backend->attach ? scene.backend->attach(scene.queue) : scene.queue;
    return actor->self != NULL;
}

/* One at a time, as a lane's handles are. */
static void detach(struct actor *actor)
{
    if (!actor->self || !scene.backend->detach)
        return;
    model_note("detaches the handle of thread %u", actor->number);
    model_lock(&scene.detach_lock, NULL);
    scene.backend->detach(scene.queue, actor->self);
    model_unlock(&scene.detach_lock, NULL);
    actor->self = NULL;
}

static void take_turns(struct actor *actor)
{
    unsigned pushes_in_four = !actor->pops ? 4 : !actor->pushes ? 0 : model_random(5);
    /* Runs of 1 lap the queue soonest; longer ones fill and drain it. */
    unsigned run = !actor->pops || !actor->pushes || one_in(2) ? 0
                   : one_in(3)                                 ? 1 + model_random(scene.capacity)
                                                               : 1;
    bool insists = one_in(4);
    bool gives_way = one_in(2) || scene.calls_each > 64;
    /* Under any other contract, a new handle would be a new producer. */
    bool comes_and_goes = actor->number && scene.backend->attach && !scene.stopper &&
                          scene.backend->order == LW_ORDER_FIFO &&
                          scene.backend->roles == LW_ROLES_MPMC && one_in(4);
    for (unsigned turn = 0; turn < scene.calls_each; turn++) {
        if (comes_and_goes && one_in(2)) {
            detach(actor);
            if (!attach(actor))
                return;
        }
        bool pushes = run ? turn / run % 2 == 0 : model_random(4) < pushes_in_four;
        bool moved = pushes ? push_one_turn(actor, insists) : pop_one_turn(actor, insists);
        if (!moved && gives_way)
            sched_yield();
        if (scene.gossip == SOME_GOSSIP)
            gossip(actor);
        model_progress();
    }
}

static void finish(struct actor *actor)
{
    actor->stop_in = 0;
    scene.waiting++;
    if (scene.stopper) {
        lw_fetch_add(&scene.finished, 1, LW_RELAXED);
        model_unpark(&scene.finished, 1);
    }
}

static void *act(void *arg)
{
    struct actor *actor = arg;
    /* Some come late, perhaps after another has left. */
    for (unsigned waits = one_in(8) ? model_random(64) : 0; waits > 0; waits--)
        sched_yield();
    if (attach(actor))
        take_turns(actor);
    finish(actor);
    if (one_in(2))
        detach(actor);
    return NULL;
}

/* The execution */

static void choose_sizes(void)
{
    unsigned scale = one_in(ONE_LONG_IN) ? 64U << model_random(7) : one_in(8) ? 48 : 15;
    scene.calls_each = 1 + model_random(scale + 1);
    scene.capacity = 1 + model_random(scale > 15 && one_in(2) ? scale / 2 : one_in(8) ? 9 : 4);
    scene.pause_one_in = one_in(2) ? 0 : 1U << model_random(3);
    scene.aged = one_in(ONE_AGED_IN);
    /* Its one pass over the boundary should have entries on both sides, and a thread held up. */
    if (scene.aged) {
        scene.capacity += 2;
        scene.pause_one_in = 1U << model_random(2);
    }
    if (scene.backend->largest_size && scene.capacity > scene.backend->largest_size)
        scene.capacity = (unsigned)scene.backend->largest_size;
    scene.gossip = (enum gossip)model_random(3);
    scene.pointers = !scene.backend->push || (scene.backend->push_pointer && one_in(2));
}

/* Actor 0 always pops, so that it can drain the queue. */
static void cast_actors(void)
{
    lw_roles roles = scene.backend->roles;
    scene.actor_count = roles == LW_ROLES_SPSC ? 2 : 2 + model_random(MOST_ACTORS - 1);
    unsigned producer = roles == LW_ROLES_SPSC ? 1 : model_random(scene.actor_count);
    for (unsigned i = 0; i < scene.actor_count; i++) {
        scene.actors[i].number = i;
        scene.actors[i].pushes = !(roles & LW_ROLES_SPMC) || i == producer;
        scene.actors[i].pops = !(roles & LW_ROLES_MPSC) || i == 0;
    }
    if (scene.backend->progress == LW_PROGRESS_LOCK_FREE && one_in(3)) {
        scene.stopper = &scene.actors[model_random(scene.actor_count)];
        scene.stopper->stop_in = 1 + model_random(8U << model_random(4));
    }
}

/* A parameter near its least, such as the length of a segment, brings the rare paths near. */
static void *create_with(bool fallbacks)
{
    uint64_t values[LW_MOST_PARAMETERS] = {0};
    const lw_queue_parameter *parameters = scene.backend->parameters;
    for (size_t i = 0; parameters && parameters[i].name; i++) {
        uint64_t small = parameters[i].least + (one_in(2) ? 0 : model_random(4));
        values[i] =
            fallbacks || one_in(8) || small > parameters[i].most ? parameters[i].fallback : small;
        model_note("sets %s to %llu", parameters[i].name, (unsigned long long)values[i]);
    }
    lw_queue_setup setup = {.most_entries = scene.capacity,
                            .threads = scene.actor_count,
                            .pointers = scene.pointers,
                            .parameters = values};
    for (unsigned i = 0; i < scene.actor_count; i++) {
        setup.producers += scene.actors[i].pushes;
        setup.consumers += scene.actors[i].pops;
    }
    return scene.backend->create_with(&setup);
}

static void create(void)
{
    model_note("creates a queue for %u entr%s%s", scene.capacity, scene.capacity == 1 ? "y" : "ies",
               scene.gossip == REAL_TIME ? "; each call is ordered after those that have ended"
                                         : "");
    scene.queue =
        scene.backend->create_with ? create_with(false) : scene.backend->create(scene.capacity);
    if (!scene.queue && scene.backend->parameters)
        scene.queue = create_with(true);
    if (!scene.queue)
        model_fault(NULL, "no queue: create returned NULL for %u entries", scene.capacity);
    if (!attach(&scene.actors[0]))
        model_fault(NULL, "no handle: the first attach returned NULL");
}

/* Passes entries through, one at a time, to just short of a power of two: where segments end and
 * narrow counters wrap. */
static void age(struct actor *actor)
{
    static const unsigned char powers[] = {3, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 10, 10, 10};
    unsigned power = one_in(1024) ? 16 : one_in(64) ? 12 : powers[model_random(sizeof powers)];
    unsigned count = (1U << power) - 1 - model_random(4);
    const lw_queue_backend *backend = scene.backend;
    model_note("passes %u entries through, one at a time", count);
    for (uint64_t number = 1; number <= count; number++) {
        lw_entry in = {{number * POINTER_ALIGNMENT, ~number, number}};
        lw_entry out = in;
        out.word[0] = 0;
        void *pointer = (void *)in.word[0];
        while (!(scene.pointers ? backend->push_pointer(actor->self, pointer)
                                : backend->push(actor->self, &in)))
            model_yield(0);
        lw_pop answer = LW_POP_BUSY;
        while ((answer = scene.pointers ? backend->pop_pointer(actor->self, &pointer)
                                        : backend->pop(actor->self, &out)) == LW_POP_BUSY)
            model_yield(0);
        if (scene.pointers)
            out.word[0] = (uintptr_t)pointer;
        if (answer != LW_POP_ENTRY || memcmp(&in, &out, sizeof in) != 0)
            model_fault(NULL,
                        "lost entry: on one thread, push number %u was not what the next pop gave",
                        (unsigned)number);
        model_progress();
    }
}

static void drain(struct actor *actor)
{
    while (pop(actor, 1) != LW_POP_EMPTY)
        continue;
    model_ledger_expect_none_waiting();
}

/* No room was lost on the way. */
static void fill(struct actor *actor)
{
    for (unsigned refusals = 0; scene.inside < scene.capacity;) {
        refusals = push(actor, 1) ? 0 : refusals + 1;
        if (refusals == MOST_REFUSALS)
            model_fault(NULL, "lost room: made for %u entries, it is full with %u", scene.capacity,
                        scene.inside);
    }
}

void model_check_queue(const lw_queue_backend *backend)
{
    scene.backend = backend;
    choose_sizes();
    cast_actors();
    model_ledger_open(backend->order, (scene.calls_each + 1) * LONGEST_BATCH + scene.capacity);
    create();

    struct actor *first = &scene.actors[0];
    if (first->pushes && scene.aged)
        age(first);
    for (unsigned i = 1; i < scene.actor_count; i++)
        (void)pthread_create(&scene.actors[i].thread, NULL, act, &scene.actors[i]);
    take_turns(first);
    finish(first);
    for (unsigned i = 1; i < scene.actor_count; i++) {
        (void)pthread_join(scene.actors[i].thread, NULL);
        model_entries_add(&first->known, scene.actors[i].known);
    }

    model_note("has joined the others");
    scene.gossip = NO_GOSSIP;
    scene.pause_one_in = 0;
    drain(first);
    if (first->pushes && !one_in(4))
        fill(first);
    if (!one_in(4))
        drain(first);
    for (unsigned i = 0; i < scene.actor_count; i++)
        detach(&scene.actors[i]);
    model_note("destroys the queue");
    backend->destroy(scene.queue);
}
