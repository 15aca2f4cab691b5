/* The default pool: one idle worker searches while that pays, and the rest park.
 *
 * A post wakes a sleeper only if nobody has undertaken to look at the lane again. Three flags stand
 * for that undertaking. Whoever clears one must then check has_work or take on another, so no post
 * is missed; and a worker that finds a task wakes a successor if more remain, since the task may
 * block.
 *
 *   SEARCHING  a worker is polling.
 *   WAKING     a sleeper is on its way to look once. With OFFERED, none has answered yet.
 *   WATCHING   a worker is in a short timed sleep. Tasks so brief that a second worker would only
 *              fight over the queue's cache lines are left to the first, while this one checks that
 *              they keep flowing.
 *
 * A wake-up saved is taken to be worth spin_ns of searching. Idle workers search only while that
 * has lately paid, and otherwise park at once, so sparse work costs no spinning. */
#include <laneway/backend.h>

#include <sched.h>
#include <stdlib.h>

enum {
    SEARCHING = 1 << 0,
    WAKING = 1 << 1,
    OFFERED = 1 << 2,
    WATCHING = 1 << 3,
    SLEEPER = 1 << 4,
    INTERRUPT = 1 << 16, /* counted only to change the word under a thread about to park */
    SLEEPERS = INTERRUPT - SLEEPER
};

/* docs/backends.md has the measurement behind each. */
enum {
    WATCH_NS = 150000,
    WAKE_NS = 5000, /* of work that makes it worth waking one more */
    GAPS_REMEMBERED = 16,
    GAPS_SEARCHED = 10,
    FIRST_YIELD_NS = 1000,
    SLOW_YIELD_NS = 500000,
    YIELD_HOLIDAY = 250,
    PATIENT_ATTEMPTS = 16
};

/* Hints that all the pools of a process share. */
static struct {
    alignas(LW_CACHE_LINE) LW_ATOMIC(int) awake; /* workers */
    LW_ATOMIC(uint64_t) yields_from;
} process;

struct adaptive {
    LW_ATOMIC(uint32_t) state;
    /* Hints, which a producer touches only when it wakes somebody. */
    alignas(LW_CACHE_LINE) LW_ATOMIC(unsigned) members;
    LW_ATOMIC(uint32_t) taken_when_helped;
    LW_ATOMIC(uint64_t) task_ns;    /* in the latest streak; 0 before any */
    LW_ATOMIC(uint64_t) idle_since; /* 0 once that gap has been learnt from */
    LW_ATOMIC(uint64_t) offered_at, others_took_at;
    /* Running means: of the gaps under spin_ns, and of what a search gained or would have. */
    LW_ATOMIC(int64_t) short_gap_ns, gain_ns;
};

/* One worker, on its own stack. */
struct member {
    struct adaptive *pool;
    const lw_pool_host *host;
    lw_worker *worker;
    uint64_t spin_ns;
    bool spin_is_auto;
    int cpus;
    uint64_t now;          /* as last read */
    uint32_t flags;        /* SEARCHING or WAKING, if it holds them */
    unsigned false_alarms; /* times in a row that has_work was true, with nothing to take */
    uint32_t own_tasks, lane_tasks;
    uint64_t pace_since;
};

struct pace {
    uint64_t ns;
    uint32_t own_tasks, lane_tasks;
};

static void *create(void)
{
    return lw_lines_alloc(sizeof(struct adaptive));
}

static inline bool needs_a_waking(uint32_t state)
{
    return !(state & (SEARCHING | WAKING | WATCHING)) && state & SLEEPERS;
}

/* One sleeper answers the offer. The others stay up if they find work. */
__attribute__((noinline)) static void wake_for(struct adaptive *pool, uint32_t state, size_t tasks)
{
    while (!lw_cas(&pool->state, &state, state | WAKING | OFFERED, LW_RELAXED, LW_RELAXED))
        if (!needs_a_waking(state))
            return;
    lw_store(&pool->offered_at, lw_now(), LW_RELAXED);
    uint64_t task_ns = lw_load(&pool->task_ns, LW_RELAXED);
    size_t wanted = task_ns && task_ns < WAKE_NS ? 1 + tasks * task_ns / WAKE_NS : tasks;
    size_t sleepers = (state & SLEEPERS) / SLEEPER;
    lw_unpark(&pool->state, (int)(wanted < 1 ? 1 : wanted < sleepers ? wanted : sleepers));
}

static void notify(void *self, size_t count)
{
    struct adaptive *pool = self;
    /* Seq_cst: pairs with each write that clears a flag or adds a sleeper. */
    uint32_t state = lw_load(&pool->state, LW_SEQ_CST);
    if (lw_unlikely(needs_a_waking(state)))
        wake_for(pool, state, count);
}

static void interrupt(void *self)
{
    struct adaptive *pool = self;
    /* Release: pairs with the acquiring reads in sleep_until(), which then see should_stop.
     * Unmodelled: in the model a seq_cst load sees every seq_cst write that has run. */
    lw_fetch_add(&pool->state, INTERRUPT, LW_RELEASE);
    lw_unpark(&pool->state, LW_UNPARK_ALL);
}

static void hand_on(struct member *self)
{
    /* Seq_cst: pairs with notify(); it sees the flag gone, or has_work sees its post. */
    uint32_t state = lw_fetch_and(&self->pool->state, ~self->flags, LW_SEQ_CST) & ~self->flags;
    self->flags = 0;
    if (needs_a_waking(state) && self->host->has_work(self->worker))
        wake_for(self->pool, state, self->host->queued(self->worker));
}

/* Stops counting as a sleeper, and takes on WAKING unless another has. */
static void get_up(struct member *self, uint32_t state, uint32_t clears)
{
    while (!lw_cas(&self->pool->state, &state, ((state - SLEEPER) & ~(clears | OFFERED)) | WAKING,
                   LW_RELAXED, LW_RELAXED))
        continue;
    self->flags = !(state & WAKING) || state & OFFERED ? WAKING : 0;
}

/* Returns the state that ended the sleep: it has an offer, unless time is up, work must stop, or
 * another of those who were woken together has answered. */
static uint32_t sleep_until(struct member *self, uint32_t state, uint64_t deadline)
{
    bool in_time = true;
    while (in_time && !(state & OFFERED) && !self->host->should_stop(self->worker)) {
        lw_fetch_sub(&process.awake, 1, LW_RELAXED);
        in_time = lw_park(&self->pool->state, state, deadline);
        lw_fetch_add(&process.awake, 1, LW_RELAXED);
        /* Acquire: pairs with interrupt(). Unmodelled: as there. */
        state = lw_load(&self->pool->state, LW_ACQUIRE);
        if (deadline == LW_FOREVER && !(state & (OFFERED | WATCHING)) &&
            self->host->has_work(self->worker))
            break;
    }
    return state;
}

/* Becomes a sleeper, clearing and setting those flags, and returns the new state. */
static uint32_t lie_down(struct member *self, uint32_t clears, uint32_t sets)
{
    clears |= self->flags;
    uint32_t state = lw_load(&self->pool->state, LW_RELAXED);
    /* Seq_cst: pairs with notify(); it sees the sleeper, or has_work sees its post. */
    while (!lw_cas(&self->pool->state, &state, ((state + SLEEPER) & ~clears) | sets, LW_SEQ_CST,
                   LW_RELAXED))
        continue;
    return ((state + SLEEPER) & ~clears) | sets;
}

static void park(struct member *self)
{
    /* A watcher was counting on us to keep the tasks flowing. */
    uint32_t state = lie_down(self, WATCHING, 0);
    if (state & (SEARCHING | WAKING) || !self->host->has_work(self->worker)) {
        self->false_alarms = 0;
        get_up(self, sleep_until(self, state, LW_FOREVER), 0);
    } else if (self->false_alarms < PATIENT_ATTEMPTS) {
        get_up(self, state, 0);
        lw_back_off(&self->false_alarms);
    } else {
        /* A producer has stalled in mid-post. Sleep where other posts can wake us. */
        get_up(self, sleep_until(self, state, lw_deadline(WATCH_NS)), 0);
    }
}

/* What has happened since the last call. */
static struct pace measure_pace(struct member *self)
{
    uint64_t now = lw_now();
    uint32_t taken = self->host->taken(self->worker);
    struct pace pace = {now - self->pace_since, self->own_tasks, taken - self->lane_tasks};
    self->own_tasks = 0;
    self->lane_tasks = taken;
    self->pace_since = now;
    return pace;
}

static int others_awake(const struct member *self)
{
    int sleepers = (int)((lw_load(&self->pool->state, LW_RELAXED) & SLEEPERS) / SLEEPER);
    return (int)lw_load(&self->pool->members, LW_RELAXED) - sleepers - 1;
}

/* Have other workers taken tasks too, and all so quickly that one fewer would do better? */
static bool is_one_too_many(struct member *self, struct pace pace)
{
    if (pace.lane_tasks <= pace.own_tasks)
        return false;
    int others = others_awake(self);
    return others > 0 && lw_tasks_are_brief(pace.lane_tasks, pace.ns * (unsigned)(others + 1));
}

static void watch(struct member *self)
{
    uint32_t state;
    self->host->rest(self->worker);
    do {
        state = lie_down(self, 0, WATCHING);
        state = sleep_until(self, state, lw_deadline(WATCH_NS));
        get_up(self, state, WATCHING);
    } while (state & WATCHING && !self->host->should_stop(self->worker) &&
             is_one_too_many(self, measure_pace(self)));
}

static void adjust_to_pace(struct member *self)
{
    struct pace pace = measure_pace(self);
    if (is_one_too_many(self, pace))
        watch(self);
    else if (lw_tasks_are_brief(pace.own_tasks, pace.ns) &&
             lw_is_on_producers_heels(self->host->queued(self->worker)))
        lw_spin(LW_LULL_NS);
}

/* May this worker poll? It needs the flag only to keep posts from waking others. */
static bool begin_search(struct member *self)
{
    struct adaptive *pool = self->pool;
    if (lw_load(&pool->members, LW_RELAXED) == 1)
        return true;
    uint32_t state = lw_load(&pool->state, LW_RELAXED);
    if (state & WATCHING)
        return true;
    if (state & SEARCHING || lw_fetch_or(&pool->state, SEARCHING, LW_RELAXED) & SEARCHING)
        return false;
    self->flags |= SEARCHING;
    return true;
}

/* Random arrivals nearly always come within ten of their mean gaps. The mean exceeds spin_ns only
 * after a reload has lowered that. */
static int64_t search_length(const struct member *self)
{
    int64_t spin_ns = (int64_t)self->spin_ns;
    int64_t gap = lw_load(&self->pool->short_gap_ns, LW_RELAXED);
    int64_t wanted = GAPS_SEARCHED * (gap < spin_ns ? gap : spin_ns);
    return self->spin_is_auto && wanted > spin_ns ? wanted : spin_ns;
}

static void add_to_mean(LW_ATOMIC(int64_t) *mean, int64_t sample)
{
    int64_t old = lw_load(mean, LW_RELAXED);
    lw_store(mean, old + (sample - old) / GAPS_REMEMBERED, LW_RELAXED);
}

static void learn_from_gap(struct member *self, int64_t gap)
{
    int64_t spin_ns = (int64_t)self->spin_ns;
    int64_t length = search_length(self);
    add_to_mean(&self->pool->gain_ns, gap < length ? spin_ns - gap : -length);
    if (gap < spin_ns)
        add_to_mean(&self->pool->short_gap_ns, gap);
}

/* The gap ended at the offer, however long waking took. */
static void learn_from_sleep(struct member *self)
{
    uint64_t since = lw_exchange(&self->pool->idle_since, 0, LW_RELAXED);
    uint64_t until = lw_load(&self->pool->offered_at, LW_RELAXED);
    if (since)
        learn_from_gap(self, until > since ? (int64_t)(until - since) : 0);
}

/* Do the other lanes' workers, this one and a producer outnumber the CPUs? */
static bool is_crowded(const struct member *self)
{
    return lw_load(&process.awake, LW_RELAXED) - others_awake(self) >= self->cpus;
}

/* In a crowd, whoever would end the search may be waiting for this CPU. But a yield to a thread
 * that is busy for good costs a whole time slice, in which no post can wake the yielder. So a slow
 * one is followed by a holiday. */
static void give_way(struct member *self)
{
    if (!is_crowded(self) || self->now < lw_load(&process.yields_from, LW_RELAXED))
        return;
    (void)sched_yield();
    uint64_t lost = lw_now() - self->now;
    if (lost > SLOW_YIELD_NS)
        lw_store(&process.yields_from,
                 self->now + (lost < LW_MS(10) ? lost : LW_MS(10)) * YIELD_HOLIDAY, LW_RELAXED);
}

/* True when it has taken a task. */
static bool search(struct member *self)
{
    struct adaptive *pool = self->pool;
    uint64_t began = self->now;
    if (!self->spin_ns)
        return false;
    if (lw_load(&pool->gain_ns, LW_RELAXED) >= 0) {
        if (!begin_search(self))
            return false;
        uint64_t ends = began + (uint64_t)search_length(self);
        uint64_t yield_after = FIRST_YIELD_NS;
        while ((self->now = lw_now()) < ends && !self->host->should_stop(self->worker)) {
            if (self->now - began > yield_after) {
                yield_after = 2 * (self->now - began);
                give_way(self);
            }
            for (int poll = 0; poll < 8; poll++, lw_pause())
                if (self->host->take(self->worker) == LW_POP_ENTRY) {
                    learn_from_gap(self, (int64_t)(self->now - began));
                    return true;
                }
        }
    }
    lw_store(&pool->idle_since, began, LW_RELAXED);
    return false;
}

/* Was this worker woken only to help with a backlog? Then it may have taken the CPU of the worker
 * that called it, or of the producer, and its search would keep that thread off it. If the others
 * have taken nothing through WATCH_NS of such calls, they are in long tasks, and it should search.
 */
static bool was_only_helping(struct member *self, uint64_t streak)
{
    if (others_awake(self) <= 0)
        return false;
    uint32_t taken = self->host->taken(self->worker);
    if (taken - lw_exchange(&self->pool->taken_when_helped, taken, LW_RELAXED) > streak)
        lw_store(&self->pool->others_took_at, self->now, LW_RELAXED);
    return self->now < lw_load(&self->pool->others_took_at, LW_RELAXED) + WATCH_NS;
}

/* Runs the task that was taken, and more until there is none. Returns how many. */
static uint64_t run_streak(struct member *self)
{
    const lw_pool_host *host = self->host;
    lw_worker *worker = self->worker;
    uint64_t streak = 0;
    self->false_alarms = 0;
    do {
        if (lw_unlikely(self->flags))
            hand_on(self);
        host->run(worker);
        streak++;
        if (lw_unlikely(++self->own_tasks >= LW_PACE_TASKS) && self->spin_ns)
            adjust_to_pace(self);
    } while (host->take(worker) == LW_POP_ENTRY);
    uint64_t began = self->now;
    self->now = lw_now();
    lw_store(&self->pool->task_ns, (self->now - began) / streak, LW_RELAXED);
    return streak;
}

/* Once it has searched and found, a worker stays up, unless other lanes need the CPU. */
static void run_and_search(struct member *self)
{
    if (was_only_helping(self, run_streak(self)))
        return;
    while (search(self)) {
        uint64_t streak = run_streak(self);
        if (is_crowded(self) && was_only_helping(self, streak))
            return;
    }
}

/* Also when pthread_exit leaves a task. */
static void leave(struct member *self)
{
    lw_fetch_sub(&self->pool->members, 1, LW_RELAXED);
    lw_fetch_sub(&process.awake, 1, LW_RELAXED);
    hand_on(self);
}

static void work(void *pool, const lw_pool_host *host, lw_worker *worker,
                 const lw_pool_settings *settings)
{
    __attribute__((cleanup(leave))) struct member self = {.pool = pool,
                                                          .host = host,
                                                          .worker = worker,
                                                          .spin_ns = settings->spin_ns,
                                                          .spin_is_auto = settings->spin_is_auto,
                                                          .cpus = (int)settings->cpus};
    lw_fetch_add(&self.pool->members, 1, LW_RELAXED);
    lw_fetch_add(&process.awake, 1, LW_RELAXED);
    for (;;) {
        if (host->take(worker) == LW_POP_ENTRY) {
            self.now = lw_now();
            learn_from_sleep(&self);
            run_and_search(&self);
        }
        if (host->should_stop(worker))
            break;
        park(&self);
    }
}

static const lw_pool_backend adaptive = {
    .name = "adaptive",
    .summary = "one worker searches while that pays, the rest park on a futex",
    .create = create,
    .destroy = free,
    .work = work,
    .notify = notify,
    .interrupt = interrupt,
};

LW_EXPORT_POOL(adaptive);
