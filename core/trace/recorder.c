#include "trace/recorder.h"
#include "base/thread.h"

#include <laneway/clock.h>
#include <laneway/memory.h>

#include <sys/prctl.h>
#include <sys/resource.h>

enum { CELLS = 1 << 14, FUNCTION_HASH_BITS = 10 };

/* The thread's CPU clock takes a system call. So it is read after a run only if that was long
 * enough to hold a sleep, and before one only if its function has had such a run and the thread may
 * have slept since the last reading. Otherwise it is read just often enough to bound the error of a
 * function's first long run. */
#define BRIEF_NS LW_US(20)
#define STALE_NS LW_MS(1)
/* Time off the CPU, below which the clocks may just differ. */
#define NOISE_NS LW_US(2)

/* An event is followed by its label, or a new thread's name, and then by its strands. */
union cell {
    struct lw_event event;
    union lw_label label;
    struct lw_traced_strands strands;
};

_Static_assert(sizeof(union cell) == 64, "an event fills a cache line");

struct lw_ring {
    /* The thread's own. */
    uint64_t room_ends;
    pid_t thread;
    const struct lw_run *running; /* the innermost */
    uint64_t last_started, last_ended;
    uint64_t source_arrived, source_started; /* of the last to end that had a lane */
    struct lw_usage usage;
    LW_ATOMIC(uint64_t) written, lost;
    bool has_run_long[1 << FUNCTION_HASH_BITS];

    /* The writer's. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(uint64_t) taken;
    uint64_t lost_seen;
    struct lw_trace_thread source;

    alignas(LW_CACHE_LINE) union cell cells[CELLS];
};

static struct lw_rings *rings_of(struct lw_recorder *recorder)
{
    return LW_CONTAINER(recorder, struct lw_rings, recorder);
}

static struct lw_ring *ring_at(struct lw_rings *rings, unsigned number)
{
    /* Acquire: pairs with add_ring(). Unmodelled: no check records a trace. */
    return lw_load(&rings->rings[number], LW_ACQUIRE);
}

/* On a task's thread */

static inline bool put_event(struct lw_ring *ring, const struct lw_event *event,
                             const union lw_label *label, const struct lw_traced_strands *strands)
{
    uint64_t written = lw_load(&ring->written, LW_RELAXED);
    uint64_t end = written + 1 + (label != NULL) + (strands != NULL);
    if (lw_unlikely(end > ring->room_ends)) {
        /* Acquire: pairs with drain_ring(), which has done with those cells. Unmodelled: no check
         * records a trace. */
        ring->room_ends = lw_load(&ring->taken, LW_ACQUIRE) + CELLS;
        if (end > ring->room_ends)
            return false;
    }
    ring->cells[written % CELLS].event = *event;
    if (label)
        ring->cells[(written + 1) % CELLS].label = *label;
    if (strands)
        ring->cells[(end - 1) % CELLS].strands = *strands;
    /* The writer's core has had these lines since we last wrote them. */
    __builtin_prefetch(&ring->cells[(end + 4) % CELLS], 1);
    /* Release: pairs with drain_ring(). Unmodelled: as above. */
    lw_store(&ring->written, end, LW_RELEASE);
    return true;
}

/* Not its address, which the next strand to be made may well have too. */
static uint32_t number_of(struct lw_rings *rings, const lw_lane *strand)
{
    LW_ATOMIC(uint32_t) *place = &lw_head_of(strand)->number;
    uint32_t number = lw_load(place, LW_RELAXED);
    while (!number) {
        uint32_t next = lw_fetch_add(&rings->strands_numbered, 1, LW_RELAXED) + 1;
        if (lw_cas(place, &number, next, LW_RELAXED, LW_RELAXED))
            number = next;
    }
    return number;
}

static void describe_strands(struct lw_rings *rings, const lw_lane *strand,
                             struct lw_traced_strands *out)
{
    *out = (struct lw_traced_strands){0};
    for (size_t i = 0; i < LW_TRACED_STRANDS && lw_lane_strand(strand);
         i++, strand = lw_lane_parent(strand)) {
        out->at[i].number = number_of(rings, strand);
        out->at[i].width = lw_lane_width(strand);
        out->at[i].capacity = lw_lane_strand(strand)->capacity(strand);
    }
}

static inline void put_or_lose(struct lw_rings *rings, struct lw_ring *ring, struct lw_event *event,
                               const lw_lane *named, const lw_context *context)
{
    struct lw_traced_strands strands;
    bool has_strands = event->lane && named != event->lane;
    if (has_strands) {
        event->flags |= LW_EVENT_HAS_STRANDS;
        describe_strands(rings, named, &strands);
    }
    if (context) {
        event->flags |= LW_EVENT_HAS_CONTEXT;
        event->id = context->id;
    }
    if (lw_unlikely(!put_event(ring, event, context ? &context->shown : NULL,
                               has_strands ? &strands : NULL)))
        lw_store(&ring->lost, lw_load(&ring->lost, LW_RELAXED) + 1, LW_RELAXED);
}

static struct lw_ring *add_ring(struct lw_rings *rings, unsigned number)
{
    struct lw_ring *ring = lw_pages_alloc(sizeof *ring);
    if (!ring)
        return NULL;
    /* Release: pairs with ring_at(). Unmodelled: as there. */
    lw_store(&rings->rings[number], ring, LW_RELEASE);
    unsigned count = lw_load(&rings->count, LW_RELAXED);
    while (count <= number && !lw_cas(&rings->count, &count, number + 1, LW_RELAXED, LW_RELAXED))
        ;
    return ring;
}

static bool move_in(struct lw_ring *ring)
{
    if (!lw_this_thread.traced_id)
        lw_this_thread.traced_id = lw_thread_id();
    union lw_label name = {0};
    (void)prctl(PR_GET_NAME, name.text);
    struct lw_event event = {.type = LW_EVENT_NEW_THREAD, .id = (uint64_t)lw_this_thread.traced_id};
    if (!put_event(ring, &event, &name, NULL))
        return false;
    ring->thread = lw_this_thread.traced_id;
    ring->running = NULL;
    ring->last_ended = ring->source_arrived = 0;
    ring->usage = (struct lw_usage){0};
    return true;
}

__attribute__((noinline)) static struct lw_ring *claim_ring(struct lw_rings *rings)
{
    if (!lw_this_thread.poster && !lw_domain_is_forked(rings->domain))
        lw_process_list_thread();
    const struct lw_poster *poster = lw_this_thread.poster;
    struct lw_ring *ring = poster ? ring_at(rings, poster->number) : NULL;
    if (poster && !ring)
        ring = add_ring(rings, poster->number);
    if (ring && move_in(ring))
        return ring;
    lw_fetch_add(&rings->lost_without_ring, 1, LW_RELAXED);
    return NULL;
}

/* NULL unless this thread has moved in. */
static inline struct lw_ring *own_ring(struct lw_rings *rings)
{
    const struct lw_poster *poster = lw_this_thread.poster;
    struct lw_ring *ring = poster ? ring_at(rings, poster->number) : NULL;
    return ring && ring->thread && ring->thread == lw_this_thread.traced_id ? ring : NULL;
}

/* NULL if the event is lost, which is then counted. */
static inline struct lw_ring *ring_for_event(struct lw_rings *rings)
{
    struct lw_ring *ring = own_ring(rings);
    return lw_likely(ring) ? ring : claim_ring(rings);
}

static uint64_t ns_off_cpu(const struct lw_rings *rings, struct lw_usage from, struct lw_usage to)
{
    double off = (double)(int64_t)(to.ticks - from.ticks) * rings->ns_per_tick -
                 (double)(to.cpu_ns - from.cpu_ns);
    return off >= (double)NOISE_NS ? (uint64_t)off : 0;
}

static void read_usage(const struct lw_rings *rings, struct lw_ring *ring)
{
    uint64_t cpu_ns = lw_thread_cpu_ns();
    struct lw_usage now = {.ticks = lw_ticks(), .cpu_ns = cpu_ns, .sleeps = ring->usage.sleeps};
    struct rusage counts;
    if (ns_off_cpu(rings, ring->usage, now) && getrusage(RUSAGE_THREAD, &counts) == 0)
        now.sleeps = (uint64_t)counts.ru_nvcsw;
    ring->usage = now;
}

static bool *has_run_long(struct lw_ring *ring, uintptr_t function)
{
    return &ring->has_run_long[function * UINT64_C(0x9E3779B97F4A7C15) >>
                               (64 - FUNCTION_HASH_BITS)];
}

static void begin_run(struct lw_recorder *recorder, struct lw_run *run)
{
    struct lw_rings *rings = rings_of(recorder);
    struct lw_ring *ring = run->buffer = ring_for_event(rings);
    if (lw_unlikely(!ring))
        return;
    ring->usage.is_loose |= run->event.started - ring->last_ended > rings->brief_ticks;
    if (lw_unlikely((ring->usage.is_loose && *has_run_long(ring, run->event.function)) ||
                    run->event.started - ring->usage.ticks > rings->stale_ticks)) {
        read_usage(rings, ring);
        run->event.started = lw_ticks();
    }
    run->outer = ring->running;
    ring->running = run;
    run->usage = ring->usage;
}

static void add_cpu_time(const struct lw_rings *rings, struct lw_ring *ring, struct lw_run *run)
{
    struct lw_event *event = &run->event;
    read_usage(rings, ring);
    *has_run_long(ring, event->function) = true;
    uint64_t off = ns_off_cpu(rings, run->usage, ring->usage);
    if (!off)
        return;
    uint64_t ran = (uint64_t)((double)(event->ended - event->started) * rings->ns_per_tick);
    uint64_t on = ran > off ? ran - off : 0;
    event->cpu_ns = (float)(run->usage.is_loose ? ring->usage.cpu_ns - run->usage.cpu_ns : on);
    event->flags |= LW_EVENT_HAS_CPU_TIME;
    if (ring->usage.sleeps == run->usage.sleeps)
        event->flags |= LW_EVENT_WAS_PREEMPTED;
}

static void end_run(struct lw_recorder *recorder, struct lw_run *run)
{
    struct lw_rings *rings = rings_of(recorder);
    struct lw_ring *ring = run->buffer;
    if (lw_unlikely(!ring))
        return;
    if (lw_unlikely((int64_t)(run->event.ended - run->event.started) > (int64_t)rings->brief_ticks))
        add_cpu_time(rings, ring, run);
    ring->running = run->outer;
    ring->last_started = run->event.started;
    ring->last_ended = run->event.ended;
    if (run->event.lane) {
        ring->source_arrived = run->event.arrived;
        ring->source_started = run->event.started;
    }
    put_or_lose(rings, ring, &run->event, run->named, run->context);
}

static void note_event(struct lw_recorder *recorder, struct lw_event *event, const lw_lane *named,
                       const lw_context *context)
{
    struct lw_ring *ring = ring_for_event(rings_of(recorder));
    if (ring)
        put_or_lose(rings_of(recorder), ring, event, named, context);
}

/* A stage with no lane has no arrow of its own, so it stands for the task that set it off. */
static void name_source(const struct lw_ring *ring, struct lw_event *arrow)
{
    const struct lw_run *run = ring->running;
    while (run && !run->event.lane)
        run = run->outer;
    if (run) {
        arrow->id = run->event.arrived;
        arrow->ended = run->event.started;
    } else if (lw_this_thread.own_function) {
        arrow->id = ring->source_arrived;
        arrow->ended = ring->source_started;
    }
}

/* A stage is sent on just after its source has ended, but its arrow must start inside that. */
static bool hand_on(struct lw_recorder *recorder, uint64_t arrived)
{
    struct lw_ring *ring = own_ring(rings_of(recorder));
    if (!ring || (!ring->running && !(lw_this_thread.own_function && ring->last_ended)))
        return false;
    uint64_t from =
        ring->running ? arrived : ring->last_ended - (ring->last_ended - ring->last_started) / 16;
    struct lw_event arrow = {.type = LW_EVENT_HANDED_ON, .arrived = arrived, .started = from};
    name_source(ring, &arrow);
    /* An arrow that finds no room is left out, and its task is replayed as if it had no source. */
    return put_event(ring, &arrow, NULL, NULL);
}

void lw_rings_init(struct lw_rings *rings, struct lw_domain *domain)
{
    rings->recorder = (struct lw_recorder){begin_run, end_run, note_event, hand_on};
    rings->domain = domain;
    rings->ns_per_tick = lw_ns_per_tick();
    rings->brief_ticks = (uint64_t)((double)BRIEF_NS / rings->ns_per_tick);
    rings->stale_ticks = (uint64_t)((double)STALE_NS / rings->ns_per_tick);
}

void lw_rings_free(struct lw_rings *rings)
{
    for (unsigned number = 0; number < lw_load(&rings->count, LW_RELAXED); number++)
        lw_pages_free(ring_at(rings, number), sizeof(struct lw_ring));
}

/* On the writer's thread */

static void drain_ring(struct lw_ring *ring, lw_event_taker take, void *arg,
                       struct lw_harvest *harvest)
{
    uint64_t taken = lw_load(&ring->taken, LW_RELAXED);
    /* Acquire: pairs with put_event(). Unmodelled: as there. */
    uint64_t written = lw_load(&ring->written, LW_ACQUIRE);
    harvest->is_behind |= written - taken > CELLS / 4;
    ring->source.is_named &= take != NULL;
    for (unsigned count = 1; taken != written; count++) {
        const struct lw_event *event = &ring->cells[taken++ % CELLS].event;
        bool is_new_thread = event->type == LW_EVENT_NEW_THREAD;
        const union lw_label *label = is_new_thread || event->flags & LW_EVENT_HAS_CONTEXT
                                          ? &ring->cells[taken++ % CELLS].label
                                          : NULL;
        const struct lw_traced_strands *strands =
            event->flags & LW_EVENT_HAS_STRANDS ? &ring->cells[taken++ % CELLS].strands : NULL;
        if (is_new_thread)
            ring->source = (struct lw_trace_thread){.id = (pid_t)event->id, .name = *label};
        else if (take)
            take(&(struct lw_record){event, label, strands}, &ring->source, arg);
        /* Release: pairs with put_event(). Unmodelled: as there. Seldom, since a thread whose ring
         * is full reads this line with every event. */
        if (taken == written || count % 256 == 0)
            lw_store(&ring->taken, taken, LW_RELEASE);
    }
    uint64_t lost = lw_load(&ring->lost, LW_RELAXED);
    harvest->lost += lost - ring->lost_seen;
    ring->lost_seen = lost;
}

struct lw_harvest lw_rings_drain(struct lw_rings *rings, lw_event_taker take, void *arg)
{
    struct lw_harvest harvest = {.lost = lw_exchange(&rings->lost_without_ring, 0, LW_RELAXED)};
    for (unsigned number = 0; number < lw_load(&rings->count, LW_RELAXED); number++)
        if (ring_at(rings, number))
            drain_ring(ring_at(rings, number), take, arg, &harvest);
    return harvest;
}
