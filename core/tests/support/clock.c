/* The linker sends the library's calls of lw_now, lw_ticks, lw_ns_per_tick and lw_park here. */
#include "support.h"

uint64_t real_now(void) __asm__("__real_lw_now");
uint64_t injected_now(void) __asm__("__wrap_lw_now");
uint64_t real_ticks(void) __asm__("__real_lw_ticks");
uint64_t injected_ticks(void) __asm__("__wrap_lw_ticks");
double real_ns_per_tick(void) __asm__("__real_lw_ns_per_tick");
double injected_ns_per_tick(void) __asm__("__wrap_lw_ns_per_tick");
bool real_park(counter *word, uint32_t expected, uint64_t deadline) __asm__("__real_lw_park");
bool injected_park(counter *word, uint32_t expected, uint64_t deadline) __asm__("__wrap_lw_park");

/* A thread in a timed park. */
struct sleeper {
    LW_ATOMIC(counter *) word;
    LW_ATOMIC(uint64_t) offset_seen;
};

static LW_ATOMIC(uint64_t) offset, tick_offset;
static double ns_per_tick;
static struct sleeper sleepers[256];
static _Thread_local counter *own_parks;

uint64_t injected_now(void)
{
    return real_now() + lw_load(&offset, LW_RELAXED);
}

uint64_t injected_ticks(void)
{
    return real_ticks() + lw_load(&tick_offset, LW_RELAXED);
}

static void fix_ns_per_tick(void)
{
    ns_per_tick = real_ns_per_tick();
}

/* The real rate is refined as a process ages. Injected hours that became ticks at one rate, and
 * came back at another, would be out by seconds. */
double injected_ns_per_tick(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    assert_int_equal(pthread_once(&once, fix_ns_per_tick), 0);
    return ns_per_tick;
}

static struct sleeper *claim_sleeper(counter *word)
{
    for (size_t i = 0;; i = (i + 1) % COUNT_OF(sleepers)) {
        counter *none = NULL;
        if (!lw_load(&sleepers[i].word, LW_RELAXED) &&
            lw_cas(&sleepers[i].word, &none, word, LW_SEQ_CST, LW_RELAXED))
            return &sleepers[i];
    }
}

bool injected_park(counter *word, uint32_t expected, uint64_t deadline)
{
    if (own_parks)
        count_up(own_parks);
    if (deadline == LW_FOREVER)
        return real_park(word, expected, deadline);

    /* Seq_cst, with advance_clock: either we see its offset, or it sees our claim. */
    struct sleeper *sleeper = claim_sleeper(word);
    uint64_t seen = lw_load(&offset, LW_SEQ_CST);
    lw_store(&sleeper->offset_seen, seen, LW_RELAXED);
    bool in_time = real_park(word, expected, deadline > seen ? deadline - seen : 0);
    lw_store(&sleeper->word, NULL, LW_RELAXED);
    return in_time;
}

/* It may not have reached the kernel yet, so one wake-up is not enough. */
static bool is_up_to_date(struct sleeper *sleeper, uint64_t new_offset)
{
    counter *word = lw_load(&sleeper->word, LW_SEQ_CST);
    if (!word || lw_load(&sleeper->offset_seen, LW_RELAXED) >= new_offset)
        return true;
    lw_unpark(word, LW_UNPARK_ALL);
    return false;
}

void advance_clock(uint64_t ns)
{
    lw_fetch_add(&tick_offset, (uint64_t)((double)ns / injected_ns_per_tick()), LW_RELAXED);
    uint64_t new_offset = lw_fetch_add(&offset, ns, LW_SEQ_CST) + ns;
    assert_in_range(new_offset, ns, INT64_MAX);
    for (size_t i = 0; i < COUNT_OF(sleepers); i++)
        EVENTUALLY(is_up_to_date(&sleepers[i], new_offset));
}

void count_parks(counter *parks)
{
    own_parks = parks;
}
