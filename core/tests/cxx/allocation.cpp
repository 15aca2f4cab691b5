/* What a post asks of malloc and new. */
#include "checks.hpp"

static thread_local size_t allocations;

extern "C" {
void *__real_malloc(size_t size);
void *__real__Znwm(size_t size);

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

/* operator new */
void *__wrap__Znwm(size_t size)
{
    allocations++;
    return __real__Znwm(size);
}
}

enum { BACKLOG = 1000 };

/* How often this thread allocates to queue a backlog of lambdas that capture so many words. */
template <size_t Words>
static size_t allocations_for_backlog(lw::lane lane, unsigned backlog = BACKLOG)
{
    gate held{};
    counter runs{0};
    std::array<counter *, Words> words;
    words.fill(&runs);
    hold_workers(lane.get(), &held, 1);
    size_t before = allocations;
    for (unsigned i = 0; i < backlog; i++)
        assert_ok(lane.post([words] { count_up(words.back()); }));
    size_t made = allocations - before;
    gate_open(&held);
    lane.idle().await();
    assert_int_equal(count_of(&runs), backlog);
    return made;
}

TEST(a_lambda_of_one_word_posts_without_allocating)
{
    lanes rig(1, BACKLOG);
    assert_int_equal(allocations_for_backlog<1>(rig.work), 0);
}

TEST(a_lambda_of_up_to_eight_words_posts_without_allocating_once_cells_have_come_back)
{
    lanes rig(1, 2 * BACKLOG);
    /* A longer one first, since the worker keeps some cells for itself. */
    assert_true(allocations_for_backlog<2>(rig.work, 2 * BACKLOG) > 0);
    assert_int_equal(allocations_for_backlog<2>(rig.work), 0);
    assert_int_equal(allocations_for_backlog<3>(rig.work), 0);
    assert_int_equal(allocations_for_backlog<8>(rig.work), 0);
    assert_int_equal(allocations_for_backlog<9>(rig.work), BACKLOG);
}
