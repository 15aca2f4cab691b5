/* Strands, groups, pipelines, loops and fork-join. */
#include "checks.hpp"

#include <algorithm>
#include <climits>

TEST(a_strand_keeps_its_order_and_its_work_outlives_its_handle)
{
    std::vector<int> seen;
    lanes rig(2, 256);
    {
        lw::strand first(rig.work);
        lw::strand strand = std::move(first);
        strand.set_capacity(100);
        for (int i = 0; i < 100; i++)
            assert_ok(strand.post([&seen, i] { seen.push_back(i); }));
    }
    assert_ok(rig.runtime.shutdown());
    assert_int_equal(seen.size(), 100);
    assert_true(std::is_sorted(seen.begin(), seen.end()));
}

TEST(a_lane_keeps_the_strand_that_it_names)
{
    lanes rig;
    lw::lane sliced = lw::strand(rig.work);
    lw::lane copy = sliced, from_c(sliced.get());
    sliced = rig.other;
    assert_int_equal(copy.submit([] { return 1; }).await(), 1);
    copy = lw::no_lane;
    assert_int_equal(from_c.submit([] { return 2; }).await(), 2);
}

static void grow(lw::group_ref group, counter *leaves, int depth)
{
    if (!depth)
        count_up(leaves);
    for (int i = 0; depth && i < 2; i++)
        assert_ok(group.post([=] { grow(group, leaves, depth - 1); }));
}

TEST(members_post_members_after_the_group_object_has_gone)
{
    counter leaves{0};
    lanes rig;
    lw::later<void> done;
    {
        lw::group group(rig.work);
        grow(group.ref(), &leaves, 8);
        assert_ok(group.add(rig.other.submit([&] { return count_up(&leaves); })));
        done = group.close();
        assert_status(code_of(group.close()), LW_INVALID);
    }
    done.await();
    assert_int_equal(count_of(&leaves), 257);
}

TEST(a_group_fails_with_a_members_exception)
{
    lanes rig;
    lw::group group(rig.work);
    assert_ok(group.post([] { throw oops{4}; }));
    assert_int_equal(number_thrown_by([&] { group.close().await(); }), 4);
}

TEST(a_group_that_is_left_open_is_cancelled_and_waited_for)
{
    probe member{};
    lanes rig;
    {
        lw::group group(rig.work);
        assert_ok(group.post(
            [own = token(&member)] { EVENTUALLY((probe_run(own.get()), lw_cancelled())); }));
        EVENTUALLY(count_of(&member.runs));
    }
    assert_int_equal(count_of(&member.frees), 1);
}

/* Its member comes from outside, from another member, or as a Later. */
static void leave_a_group_open(const lanes &rig)
{
    counter started{0}, ended{0};
    auto member = [&] {
        count_up(&started);
        EVENTUALLY(lw_cancelled());
        sleep_for(LW_MS(20));
        count_up(&ended);
    };
    for (unsigned way = 0; way < 3; way++) {
        {
            lw::group group(rig.work);
            auto added = way == 2 ? rig.other.submit(member) : lw::settled();
            assert_ok(group.add(added));
            if (way == 0)
                assert_ok(group.post(member));
            if (way == 1)
                assert_ok(group.post([ref = group.ref(), member] { assert_ok(ref.post(member)); }));
            EVENTUALLY(count_of(&started) > way);
        }
        assert_int_equal(count_of(&ended), way + 1);
    }
}

TEST(an_open_group_is_waited_for_on_its_own_lane_and_on_the_main_thread)
{
    lanes rig;
    rig.work.submit([&] { leave_a_group_open(rig); }).await();
    rig.runtime.main_bind();
    leave_a_group_open(rig);
}

TEST(an_open_group_does_not_wait_for_members_that_only_its_own_thread_could_skip)
{
    probe member{};
    lanes rig;
    rig.runtime.main_bind();
    {
        lw::group group(rig.runtime.lane("main"));
        assert_ok(group.post([own = token(&member)] { probe_run(own.get()); }));
    }
    rig.runtime.main_drain();
    assert_spent(&member, 0);
}

static auto count_to(int end)
{
    return [end, next = 0]() mutable { return next < end ? std::optional(next++) : std::nullopt; };
}

TEST(a_pipelines_items_change_type_and_a_zero_does_not_end_it)
{
    std::string text;
    lanes rig;
    lw::pipeline(rig.work, 4, count_to(10),
                 lw::side_by_side(rig.work, [](int n) { return std::make_unique<int>(n); }),
                 lw::side_by_side(lw::no_lane, [](std::unique_ptr<int> n) { return *n; }),
                 lw::in_order(rig.other, [&](int n) { text += char('0' + n); }))
        .await();
    assert_string_equal(text.c_str(), "0123456789");
}

TEST(a_pipeline_fails_with_the_exception_of_its_source_or_a_stage)
{
    lanes rig;
    auto in_source = lw::pipeline(rig.work, 4, []() -> std::optional<int> { throw oops{1}; });
    assert_int_equal(number_thrown_by([&] { in_source.await(); }), 1);
    auto in_stage = lw::pipeline(rig.work, 4, count_to(INT_MAX), lw::in_order(rig.work, [](int n) {
                                     return n == 50 ? throw oops{n} : std::string(40, 'x');
                                 }));
    assert_int_equal(number_thrown_by([&] { in_stage.await(); }), 50);
}

TEST(a_trace_names_each_stage_by_its_own_function)
{
    lanes rig;
    std::string text = trace_of(rig.runtime, [&] {
        lw::pipeline(rig.work, 4, count_to(1), lw::in_order(rig.work, std::negate<int>()),
                     lw::in_order(rig.work, std::bit_not<int>()))
            .map(rig.work, [] { return 1; })
            .map(rig.work, std::logical_not<int>())
            .await();
    });
    if (!names_private_functions(text))
        return;
    for (const char *name :
         {"\"std::negate<int>\"", "\"std::bit_not<int>\"", "\"std::logical_not<int>\""})
        assert_true(text.find(name) != text.npos);
    assert_true(text.find("lw::detail") == text.npos);
}

static const lw_split singly = {1, 1};

TEST(loops_visit_each_index_once_and_say_if_they_were_stopped)
{
    lw::scatter pool(3);
    std::vector<size_t> cells(1000);
    assert_true(pool.for_indices(
        10, 990, [&](size_t i) { cells[i] += i; }, singly));
    assert_true(pool.for_each(
        cells, [](size_t &cell) { cell++; }, singly));
    for (size_t i = 0; i < cells.size(); i++)
        assert_int_equal(cells[i], i < 10 ? 1 : i + 1);
    assert_false(pool.for_ranges(
        0, 1000, [](size_t, size_t) { lw_scatter_stop(); }, singly));
    assert_status(code_thrown_by([&] { pool.for_ranges(2, SIZE_MAX, [](size_t, size_t) {}); }),
                  LW_INVALID);
}

TEST(a_helpers_exception_comes_out_of_the_loop)
{
    lw::scatter pool(2);
    auto item = [](size_t) {
        if (lw_scatter_thread_index())
            throw oops{2};
        EVENTUALLY(lw_scatter_stopped());
    };
    assert_int_equal(number_thrown_by([&] { pool.for_indices(0, 100, item, singly); }), 2);
}

TEST(a_reduction_keeps_its_order_for_any_type_and_carries_exceptions)
{
    lw::scatter pool(3);
    auto sum = [](size_t from, size_t to, size_t total) {
        for (; from < to; from++)
            total += from;
        return total;
    };
    assert_int_equal(pool.reduce(1, 1000, size_t(0), sum, std::plus<>(), singly), 500500);

    size_t bad_index = SIZE_MAX, longest = SIZE_MAX;
    auto spell = [&](size_t from, size_t to, std::string text) {
        for (; from < to; from++)
            text += from == bad_index ? throw oops{1} : char('a' + from);
        return text;
    };
    auto append = [&](const std::string &left, const std::string &right) {
        return left.size() > longest ? throw oops{2} : left + right;
    };
    auto letters = [&](size_t count) {
        return pool.reduce(0, count, std::string(), spell, append, singly);
    };
    assert_string_equal(letters(26).c_str(), "abcdefghijklmnopqrstuvwxyz");
    assert_string_equal(letters(0).c_str(), "");
    bad_index = 20;
    assert_int_equal(number_thrown_by([&] { letters(26); }), 1);
    bad_index = SIZE_MAX, longest = 10;
    assert_int_equal(number_thrown_by([&] { letters(26); }), 2);
}

static int fibonacci(lw::scatter_ref pool, int n)
{
    if (n < 2)
        return n;
    int a = 0, b = 0;
    pool.join([&] { a = fibonacci(pool, n - 1); }, [&] { b = fibonacci(pool, n - 2); });
    return a + b;
}

TEST(joins_nest_and_carry_an_exception_from_either_side)
{
    lw::scatter pool(2);
    assert_int_equal(fibonacci(pool, 15), 610);
    auto [plain, boxed] = pool.join([] { return 1; }, [] { return std::make_unique<int>(2); });
    assert_int_equal(plain + 10 * *boxed, 21);
    for (bool first_throws : {false, true}) {
        counter stolen{0};
        auto a = [&] {
            EVENTUALLY(count_of(&stolen));
            if (first_throws)
                throw oops{1};
        };
        auto b = [&] {
            count_up(&stolen);
            throw oops{2};
        };
        assert_int_equal(number_thrown_by([&] { pool.join(a, b); }), first_throws ? 1 : 2);
    }
}
