/* The checker's own test: small programs whose faults it must find, and right ones beside them. */
#include "check.h"

#include <stdlib.h>

static LW_ATOMIC(uint32_t) flags[2];
static struct {
    char first, second;
} plain;
static memory_order writing, reading;

static void *publish(void *unused)
{
    plain.first = 1;
    lw_store(&flags[0], 1, writing);
    return unused;
}

static void pass_message(memory_order store, memory_order load)
{
    writing = store;
    pthread_t writer = start(publish, NULL);
    plain.second = 1;
    if (lw_load(&flags[0], load))
        EXPECT(plain.first == plain.second);
    join(writer);
}

CHECK(checker_accepts_release_and_acquire)
{
    pass_message(LW_RELEASE, LW_ACQUIRE);
}

CHECK_FAILS(checker_finds_a_missing_release, "data race")
{
    pass_message(LW_RELAXED, LW_ACQUIRE);
}

CHECK_FAILS(checker_finds_a_missing_acquire, "data race")
{
    pass_message(LW_RELEASE, LW_RELAXED);
}

static void *sleep_unless_told(void *unused)
{
    lw_store(&flags[0], 1, writing);
    if (!lw_load(&flags[1], reading))
        while (lw_load(&flags[0], LW_RELAXED))
            (void)lw_park(&flags[0], 1, LW_FOREVER);
    return unused;
}

static void wake_sleeper(memory_order store, memory_order load)
{
    writing = store;
    reading = load;
    pthread_t sleeper = start(sleep_unless_told, NULL);
    lw_store(&flags[1], 1, store);
    if (lw_load(&flags[0], load)) {
        lw_store(&flags[0], 0, LW_RELAXED);
        (void)lw_unpark(&flags[0], 1);
    }
    join(sleeper);
}

CHECK(checker_accepts_a_totally_ordered_wake_up)
{
    wake_sleeper(LW_SEQ_CST, LW_SEQ_CST);
}

CHECK_FAILS(checker_finds_a_lost_wake_up, "deadlock")
{
    wake_sleeper(LW_RELEASE, LW_ACQUIRE);
}

static void *use_block(void *block)
{
    *(int *)block = 1;
    count_up(&flags[0]);
    return NULL;
}

CHECK_FAILS(checker_finds_a_free_that_is_not_ordered_after_a_use, "data race")
{
    void *block = malloc(sizeof(int));
    pthread_t user = start(use_block, block);
    wait_for(&flags[0], 1);
    free(block);
    join(user);
}

CHECK_FAILS(checker_finds_a_use_after_free, "use after free")
{
    void *volatile block = malloc(sizeof(int));
    free(block);
    join(start(use_block, block)); // NOLINT(clang-analyzer-unix.Malloc)
}

CHECK_FAILS(checker_finds_a_spin_without_end, "no end")
{
    while (!lw_load(&flags[0], LW_ACQUIRE))
        lw_pause();
}

static _Thread_local int own = 7;

static void *change_own(void *unused)
{
    EXPECT(own++ == 7);
    return unused;
}

CHECK(checker_gives_each_execution_and_thread_fresh_data)
{
    EXPECT(plain.first++ == 0);
    pthread_t other = start(change_own, NULL);
    change_own(NULL);
    join(other);
}

static void *store_then_look(void *saw)
{
    lw_store(&flags[0], 1, LW_SEQ_CST);
    *(bool *)saw = lw_load(&flags[1], LW_SEQ_CST);
    return NULL;
}

static void one_side_sees_the_other(memory_order fence)
{
    bool other_saw = false;
    pthread_t other = start(store_then_look, &other_saw);
    lw_store(&flags[1], 1, LW_RELAXED);
    lw_fence(fence);
    bool saw = lw_load(&flags[0], LW_RELAXED);
    join(other);
    EXPECT(saw || other_saw);
}

CHECK(checker_orders_a_seq_cst_fence_with_seq_cst_operations)
{
    one_side_sees_the_other(LW_SEQ_CST);
}

CHECK_FAILS(checker_finds_a_fence_that_is_too_weak, "saw || other_saw")
{
    one_side_sees_the_other(LW_ACQ_REL);
}

/* Returns whether it has ever been set. */
UNSEEN static bool set_unseen(bool value)
{
    static volatile bool set;
    set = set || value;
    return set;
}

static void *write_then_fence(void *unused)
{
    plain.first = 1;
    lw_fence(LW_SEQ_CST);
    set_unseen(true);
    return unused;
}

CHECK_FAILS(checker_does_not_let_two_fences_alone_order_plain_accesses, "data race")
{
    pthread_t writer = start(write_then_fence, NULL);
    while (!set_unseen(false))
        lw_pause();
    lw_fence(LW_SEQ_CST);
    EXPECT(plain.first);
    join(writer);
}

CHECK_FAILS(checker_finds_a_plain_read_of_an_atomic, "data race")
{
    writing = LW_RELEASE;
    pthread_t writer = start(publish, NULL);
    while (!lw_load(&flags[0], LW_RELAXED))
        lw_pause();
    EXPECT(*(volatile uint32_t *)&flags[0]);
    join(writer);
}

static union {
    uint64_t whole;
    uint32_t halves[2];
} mixed;

static void *publish_in_a_half(void *unused)
{
    lw_store(&mixed.whole, 1, LW_RELAXED);
    plain.first = 1;
    lw_store(&mixed.halves[1], 1, LW_RELEASE);
    return unused;
}

CHECK(checker_follows_an_ordering_from_a_half_to_the_whole)
{
    pthread_t writer = start(publish_in_a_half, NULL);
    uint64_t seen = lw_load(&mixed.whole, LW_ACQUIRE);
    EXPECT(seen <= 1 || (seen == (UINT64_C(1) << 32 | 1) && plain.first));
    join(writer);
}

CHECK_FAILS(checker_finds_an_abort, "abort was called")
{
    abort();
}

CHECK_FAILS(checker_finds_a_field_that_was_never_set, "expected !*block")
{
    char *volatile block = malloc(1);
    EXPECT(!*block); // NOLINT(clang-analyzer-core.*, clang-analyzer-unix.Malloc)
}
