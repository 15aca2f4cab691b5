/* Time is sampled, so that a brief task does next to nothing here: a timed run is charged a whole
 * period if it crosses the end of one, and otherwise nothing. A longer run is charged what it took.
 * A reader may race with any write of the worker, so all are atomic. */
#include "lane/profile.h"
#include "lane/internal.h"

/* A worker that stays between tasks for this long is in users' code, such as a free function. */
#define LONGEST_GAP_NS LW_MS(100)

enum { MOST_READS = 100, LABELLED_ACCOUNTS = LW_ACCOUNTS / 2, USED_ACCOUNTS = LW_ACCOUNTS * 3 / 4 };

static void publish(LW_ATOMIC(uint64_t) *word, uint64_t value)
{
    /* Release: pairs with peek(). Unmodelled: no check looks at a worker from outside. */
    lw_store_unannotated(word, value, LW_RELEASE);
}

static uint64_t peek(LW_ATOMIC(uint64_t) *word)
{
    /* Acquire: pairs with publish(). Unmodelled: as there. */
    return lw_load_unannotated(word, LW_ACQUIRE);
}

static void publish_label(LW_ATOMIC(uint64_t) *words, const union lw_label *label)
{
    for (size_t i = 0; i < LW_LABEL_WORDS; i++)
        publish(&words[i], label->words[i]);
}

/* Even a mixture of two labels ends in a zero. */
static void peek_label(LW_ATOMIC(uint64_t) *words, union lw_label *label)
{
    for (size_t i = 0; i < LW_LABEL_WORDS; i++)
        label->words[i] = peek(&words[i]);
}

/* What is running */

void lw_worker_show_context(lw_worker *worker, lw_context *context)
{
    struct lw_shown_context *shown = &worker->shown;
    if (worker->meter.context)
        publish(&shown->version, lw_load(&shown->version, LW_RELAXED) + 1);
    worker->meter.context = context;
    if (!context)
        return;
    publish(&shown->id, context->id);
    publish_label(shown->label, &context->shown);
    publish(&shown->version, lw_load(&shown->version, LW_RELAXED) + 1);
}

/* Late work is not in the counts, but nearly always has another start. */
static uint64_t number_of_task(lw_worker *worker)
{
    return peek(&worker->meter.completed) + peek(&worker->failed) +
           peek(&worker->meter.items_begun) + peek(&worker->started);
}

/* Lookers that race here can only make a task seem younger. */
static uint64_t first_seen(lw_worker *worker, uint64_t number)
{
    if (peek(&worker->seen_number) != number + 1) {
        publish(&worker->seen_at, lw_ticks());
        publish(&worker->seen_number, number + 1);
    }
    return peek(&worker->seen_at);
}

/* False if it is idle, or between tasks. Tasks that are too brief to read whole are shown without
 * their context. */
static bool read_running(lw_worker *worker, struct lw_running *running)
{
    uint64_t started = 0;
    bool is_whole = false;
    for (int reads = 0; reads < MOST_READS && !is_whole; reads++) {
        if (lw_load(&worker->activity, LW_RELAXED) != LW_WORKER_RUNNING)
            return false;
        uint64_t version = peek(&worker->shown.version);
        *running = (struct lw_running){.tid = lw_load(&worker->tid, LW_RELAXED),
                                       .number = number_of_task(worker),
                                       .function = lw_load(&worker->meter.function, LW_RELAXED),
                                       .has_context = version % 2};
        started = peek(&worker->started);
        running->id = peek(&worker->shown.id);
        peek_label(worker->shown.label, &running->label);
        is_whole = version == peek(&worker->shown.version) &&
                   running->function == lw_load(&worker->meter.function, LW_RELAXED) &&
                   running->number == number_of_task(worker);
    }
    running->has_context &= is_whole;
    if (!running->has_context)
        running->label = (union lw_label){0};
    running->is_age_exact = started != 0;
    uint64_t since = started ? started : first_seen(worker, running->number);
    int64_t age = (int64_t)(lw_ticks() - since);
    running->age_ns = age > 0 ? (uint64_t)((double)age * lw_ns_per_tick()) : 0;
    bool is_between_tasks = running->function & LW_HAS_RETURNED;
    running->function &= ~LW_HAS_RETURNED;
    return !is_between_tasks || running->age_ns >= LONGEST_GAP_NS;
}

void lw_lane_each_running(lw_lane *lane,
                          void (*visit)(unsigned index, const struct lw_running *, void *arg),
                          void *arg)
{
    struct lw_running running;
    LW_EACH_WORKER (worker, lane)
        if (read_running(worker, &running) && running.function)
            visit(worker->index, &running, arg);
}

/* Time spent */

/* Never 0. Two that collide in 64 bits would share an account. */
static uint64_t key_of(uintptr_t function, const union lw_label *label)
{
    uint64_t key = function;
    for (size_t i = 0; i < LW_LABEL_WORDS && (!i || label->words[i]); i++) {
        key = (key ^ key >> 29) * UINT64_C(0x9E3779B97F4A7C15);
        key = (key ^ label->words[i]) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return key | 1;
}

/* NULL if it is new, and most are in use. */
static struct lw_account *find_account(struct lw_profile *profile, uintptr_t function,
                                       const union lw_label *label, unsigned most)
{
    uint64_t key = key_of(function, label);
    for (size_t place = key >> 32;; place++) {
        struct lw_account *account = &profile->accounts[place % LW_ACCOUNTS];
        uint64_t found = lw_load(&account->key, LW_RELAXED);
        if (found == key)
            return account;
        if (found)
            continue;
        if (profile->used >= most)
            return NULL;
        profile->used++;
        publish(&account->function, function);
        publish_label(account->label, label);
        publish(&account->ticks, 0);
        publish(&account->longest, 0);
        publish(&account->key, key);
        return account;
    }
}

static void start_afresh(struct lw_profile *profile, uint64_t edition)
{
    for (size_t i = 0; i < LW_ACCOUNTS; i++)
        publish(&profile->accounts[i].key, 0);
    profile->used = 0;
    publish(&profile->edition, edition);
}

void lw_worker_charge(lw_worker *worker, uint64_t ran, uint64_t weight)
{
    static const union lw_label no_label;
    struct lw_profile *profile = &worker->profile;
    uint64_t edition = lw_load(&profile->wanted_edition, LW_RELAXED);
    if (edition != lw_load(&profile->edition, LW_RELAXED))
        start_afresh(profile, edition);

    uintptr_t function = lw_load(&worker->meter.function, LW_RELAXED) & ~LW_HAS_RETURNED;
    struct lw_account *account =
        worker->meter.context
            ? find_account(profile, function, &worker->meter.context->shown, LABELLED_ACCOUNTS)
            : NULL;
    account = account ? account : find_account(profile, function, &no_label, USED_ACCOUNTS);
    account = account ? account : find_account(profile, 0, &no_label, LW_ACCOUNTS);
    uint64_t charge = (ran > LW_PROFILE_PERIOD ? ran : LW_PROFILE_PERIOD) * weight;
    publish(&account->ticks, lw_load(&account->ticks, LW_RELAXED) + charge);
    if (ran > lw_load(&account->longest, LW_RELAXED))
        publish(&account->longest, ran);
}

void lw_lane_each_time_spent(lw_lane *lane, void (*visit)(const struct lw_time_spent *, void *arg),
                             void *arg)
{
    double ns_per_tick = lw_ns_per_tick();
    LW_EACH_WORKER (worker, lane) {
        struct lw_profile *profile = &worker->profile;
        if (peek(&profile->edition) != lw_load(&profile->wanted_edition, LW_RELAXED))
            continue;
        for (size_t i = 0; i < LW_ACCOUNTS; i++) {
            struct lw_account *account = &profile->accounts[i];
            if (!peek(&account->key))
                continue;
            struct lw_time_spent spent = {
                .function = peek(&account->function),
                .ns = (uint64_t)((double)peek(&account->ticks) * ns_per_tick),
                .longest_ns = (uint64_t)((double)peek(&account->longest) * ns_per_tick)};
            peek_label(account->label, &spent.label);
            visit(&spent, arg);
        }
    }
}

void lw_lane_forget_time_spent(lw_lane *lane)
{
    LW_EACH_WORKER (worker, lane)
        lw_fetch_add(&worker->profile.wanted_edition, 1, LW_RELAXED);
}
