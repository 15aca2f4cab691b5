/* Parallel loops, reductions and fork-join.
 *
 * An exception on any thread stops the call, and comes out of it once nothing of it is running. Of
 * several, one is kept. A loop returns false if lw_scatter_stop ended it. */
#ifndef LANEWAY_CXX_SCATTER_HPP
#define LANEWAY_CXX_SCATTER_HPP

#include <laneway/cxx/result.hpp>

#include <atomic>
#include <iterator>
#include <optional>

namespace lw
{

namespace detail
{

class loop_exception
{
public:
    template <class F>
    void catch_from(F &&fn)
    {
        try {
            fn();
        } catch (...) {
            if (!std::current_exception())
                throw;
            /* The end of the loop orders first_. */
            if (!is_claimed_.exchange(true, std::memory_order_relaxed))
                first_ = std::current_exception();
            lw_scatter_stop();
        }
    }

    bool was_thrown() const noexcept
    {
        return is_claimed_.load(std::memory_order_relaxed);
    }

    /* After the loop. */
    void rethrow() const
    {
        if (first_)
            std::rethrow_exception(first_);
    }

private:
    std::atomic<bool> is_claimed_{false};
    std::exception_ptr first_;
};

/* C copies a partial result as bytes. Any other type goes as a pointer, null for the identity. */
template <class T, class Fold, class Combine>
struct reduction {
    static constexpr bool is_plain = std::is_trivially_copyable_v<T>;

    const T &identity;
    Fold &fold;
    Combine &combine;
    loop_exception exception;

    static void fold_piece(size_t from, size_t to, void *partial, void *arg)
    {
        auto &self = *static_cast<reduction *>(arg);
        self.exception.catch_from([&] {
            if constexpr (is_plain) {
                T &value = *static_cast<T *>(partial);
                value = self.fold(from, to, std::move(value));
            } else {
                *static_cast<T **>(partial) = new T(self.fold(from, to, T(self.identity)));
            }
        });
    }

    static void combine_pieces(void *into, const void *from, void *arg)
    {
        auto &self = *static_cast<reduction *>(arg);
        self.exception.catch_from([&] {
            if constexpr (is_plain) {
                T &left = *static_cast<T *>(into);
                left = self.combine(std::move(left), T(*static_cast<const T *>(from)));
            } else {
                T *&left = *static_cast<T **>(into);
                std::unique_ptr<T> right(*static_cast<T *const *>(from));
                if (!left)
                    left = right.release();
                else if (right && !self.exception.was_thrown())
                    *left = self.combine(std::move(*left), std::move(*right));
            }
        });
    }
};

/* One side of a join: the function, and room for its value. */
template <class F>
class branch
{
    using value = std::decay_t<std::invoke_result_t<F &>>;

public:
    static constexpr bool is_void = std::is_void_v<value>;

    /* NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): call sets value_ */
    explicit branch(F &&fn) : fn_(std::forward<F>(fn))
    {
    }

    static void call(void *arg)
    {
        branch &self = *static_cast<branch *>(arg);
        if constexpr (is_void)
            self.fn_();
        else if constexpr (is_bare)
            self.value_ = self.fn_();
        else
            self.value_.emplace(self.fn_());
    }

    value take()
    {
        if constexpr (is_bare)
            return value_;
        else
            return std::move(*value_);
    }

private:
    static constexpr bool is_bare = std::is_scalar_v<value>;

    F fn_;
    std::conditional_t<is_void, char, std::conditional_t<is_bare, value, std::optional<value>>>
        value_;
};

template <class F>
struct catching_branch : branch<F> {
    /* NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): as in branch */
    using branch<F>::branch;

    static void call(void *arg)
    {
        auto *self = static_cast<catching_branch *>(arg);
        try {
            branch<F>::call(static_cast<branch<F> *>(self));
        } catch (...) {
            self->keep_exception();
        }
    }

    /* Out of line, so that call has no registers to save for it. */
    [[gnu::cold, gnu::noinline]] void keep_exception()
    {
        thrown = std::current_exception();
        if (!thrown)
            throw;
    }

    std::exception_ptr thrown;
};

[[noreturn, gnu::cold]] inline void fail_join(lw_status status, const std::exception_ptr &thrown)
{
    if (thrown)
        std::rethrow_exception(thrown);
    throw error(status);
}

} // namespace detail

/* Names a pool, and owns nothing. */
class scatter_ref
{
public:
    explicit scatter_ref(lw_scatter *raw) noexcept : raw_(raw)
    {
    }

    /* fn(from, to) for ranges that cover count indices from start. */
    template <class F>
    bool for_ranges(size_t start, size_t count, F &&fn, lw_split split = {}) const
    {
        struct loop {
            F body;
            detail::loop_exception exception;
        } state{std::forward<F>(fn), {}};
        lw_range_fn call = [](size_t from, size_t to, void *arg) {
            loop &self = *static_cast<loop *>(arg);
            self.exception.catch_from([&] { self.body(from, to); });
        };
        lw_status status = lw_scatter_for(raw_, start, count, call, &state, &split);
        state.exception.rethrow();
        if (status != LW_CANCELLED)
            detail::check(status);
        return status == LW_OK;
    }

    /* fn(index) for count indices from start. */
    template <class F>
    bool for_indices(size_t start, size_t count, F &&fn, lw_split split = {}) const
    {
        auto range = [&fn](size_t from, size_t to) {
            for (size_t i = from; i < to; i++)
                fn(i);
        };
        return for_ranges(start, count, std::move(range), split);
    }

    /* fn(element) for each element of an array or a container with random access. */
    template <class Elements, class F>
    bool for_each(Elements &&elements, F &&fn, lw_split split = {}) const
    {
        auto first = std::begin(elements);
        auto range = [first, &fn](size_t from, size_t to) {
            for (auto at = first + std::ptrdiff_t(from), end = first + std::ptrdiff_t(to);
                 at != end; ++at)
                fn(*at);
        };
        return for_ranges(0, std::size(elements), std::move(range), split);
    }

    /* fold(from, to, partial) and combine(left, right) each return a T, and get theirs as rvalues.
     * If lw_scatter_stop ends it, it throws lw::error. */
    template <class T, class Fold, class Combine>
    T reduce(size_t start, size_t count, T identity, Fold &&fold, Combine &&combine,
             lw_split split = {}) const
    {
        using reduction = detail::reduction<T, Fold, Combine>;
        reduction state{identity, fold, combine, {}};
        auto run = [&](void *total, size_t size) {
            return lw_scatter_reduce(raw_, start, count, total, size, reduction::fold_piece,
                                     reduction::combine_pieces, &state, &split);
        };
        T *boxed = nullptr;
        lw_status status = reduction::is_plain ? run(std::addressof(identity), sizeof(T))
                                               : run(&boxed, sizeof(T *));
        std::unique_ptr<T> total(boxed);
        state.exception.rethrow();
        detail::check(status);
        return std::move(total ? *total : identity);
    }

    /* a() and b(), perhaps side by side. Gives a std::pair of their values, or nothing if both are
     * void. If both throw, a's exception comes out. */
    template <class A, class B>
    [[gnu::always_inline]] auto join(A &&a, B &&b) const
    {
        using first = detail::branch<A>;
        using second = detail::catching_branch<B>;
        static_assert(first::is_void == second::is_void, "both must give a value, or neither");
        /* a runs on this thread, so its exception can pass through the library. */
        first left(std::forward<A>(a));
        second right(std::forward<B>(b));
        lw_status status = lw_scatter_join(raw_, first::call, &left, second::call, &right);
        if (status != LW_OK || right.thrown)
            detail::fail_join(status, right.thrown);
        if constexpr (!first::is_void)
            return std::pair(left.take(), right.take());
    }

    unsigned threads() const noexcept
    {
        return lw_scatter_threads(raw_);
    }

    lw_scatter *get() const noexcept
    {
        return raw_;
    }

protected:
    lw_scatter *raw_;
};

/* Owns a pool. */
class scatter : public scatter_ref
{
public:
    explicit scatter(const lw_scatter_options &options) : scatter_ref(nullptr)
    {
        lw_error why;
        raw_ = lw_scatter_open(&options, &why);
        if (!raw_)
            throw error(why.status, why.message);
    }

    /* With the caller included. 0 is one for each CPU. */
    explicit scatter(unsigned thread_count = 0) : scatter(options_for(thread_count))
    {
    }

    scatter(scatter &&other) noexcept : scatter_ref(std::exchange(other.raw_, nullptr))
    {
    }

    scatter &operator=(scatter other) noexcept
    {
        std::swap(raw_, other.raw_);
        return *this;
    }

    ~scatter()
    {
        lw_scatter_close(raw_);
    }

private:
    static lw_scatter_options options_for(unsigned thread_count) noexcept
    {
        lw_scatter_options options{};
        options.threads = thread_count;
        return options;
    }
};

} // namespace lw

#endif
