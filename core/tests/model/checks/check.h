/* What checks are written with. A check is ordinary C on the public API, run many times under the
 * model. Besides EXPECT, it fails on a data race, a use after free, a deadlock or a spin without
 * end; so a plain variable that one thread writes and another reads tests the ordering between
 * them. */
#ifndef LW_TESTS_MODEL_CHECK_H
#define LW_TESTS_MODEL_CHECK_H

#include "base/thread.h"

#include <laneway/backend.h>

#define DEFINE_CHECK(name, failure, cost)                                                          \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        model_add_check(#name, name, failure, cost);                                               \
    }                                                                                              \
    static void name(void)
#define CHECK(name) DEFINE_CHECK(name, NULL, 1)
#define CHECK_FAILS(name, failure) DEFINE_CHECK(name, failure, 1)
/* Each execution is long, so it gets a tenth as many. */
#define LONG_CHECK(name) DEFINE_CHECK(name, NULL, 10)

#define EXPECT(condition) ((condition) ? (void)0 : model_fail(__FILE__, __LINE__, #condition))

/* For a check's own bookkeeping, which the model must neither see nor be ordered by. */
#define UNSEEN __attribute__((no_sanitize("thread"), noinline))

static inline pthread_t start(void *(*body)(void *), void *arg)
{
    pthread_t thread;
    EXPECT(lw_thread_spawn(&thread, &(struct lw_thread_plan){.name = ""}, body, arg, NULL) ==
           LW_OK);
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result = NULL;
    EXPECT(pthread_join(thread, &result) == 0);
    return result;
}

static inline bool maybe(void)
{
    return model_choose(2);
}

/* Sometimes lets the other threads get well ahead, or go to sleep. */
static inline void dawdle(void)
{
    for (unsigned turns = maybe() ? 0 : model_choose(4U << model_choose(5)); turns > 0; turns--)
        lw_pause();
}

/* Returns once *word is at least value, and orders nothing. */
static inline void wait_for(LW_ATOMIC(uint32_t) *word, uint32_t value)
{
    for (uint32_t seen; (seen = lw_load(word, LW_RELAXED)) < value;)
        (void)lw_park(word, seen, LW_FOREVER);
}

/* Adds one, and orders nothing. Returns the number before. */
static inline uint32_t count_up(LW_ATOMIC(uint32_t) *word)
{
    uint32_t before = lw_fetch_add(word, 1, LW_RELAXED);
    (void)lw_unpark(word, LW_UNPARK_ALL);
    return before;
}

#endif
