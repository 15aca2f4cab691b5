/* Typed Laters.
 *
 * A later<T> is the one reader of its value, which it may therefore move. All that shares a value
 * sees it as const. */
#ifndef LANEWAY_CXX_LATER_HPP
#define LANEWAY_CXX_LATER_HPP

#include <laneway/cxx/lane.hpp>

#include <optional>
#include <tuple>
#include <vector>

namespace lw
{

/* A reference to a Later of any type, which cannot read its value. Dropping it does not cancel. */
class later_ref
{
public:
    later_ref() noexcept = default;

    /* Takes over a reference. */
    explicit later_ref(lw_later *raw) noexcept : raw_(raw)
    {
    }

    later_ref(const later_ref &other) noexcept : raw_(lw_ref(other.raw_))
    {
    }

    later_ref(later_ref &&other) noexcept
        : raw_(std::exchange(other.raw_, nullptr)), held_(std::exchange(other.held_, nullptr))
    {
    }

    later_ref &operator=(later_ref other) noexcept
    {
        std::swap(raw_, other.raw_);
        std::swap(held_, other.held_);
        return *this;
    }

    ~later_ref()
    {
        end_hold(LW_HELD_DROPPED);
        if (raw_)
            lw_unref(raw_);
    }

    bool cancel() const
    {
        return lw_cancel(raw_);
    }

    bool cancel_unstarted() const
    {
        return lw_cancel_unstarted(raw_);
    }

    bool reschedule(time_point time) const
    {
        return lw_reschedule(raw_, time.ns);
    }

    bool is_settled() const
    {
        return lw_poll(raw_, nullptr);
    }

    /* True once it has settled, and false if the time runs out. Throws lw::error where lw_await
     * refuses to wait. */
    bool wait_for(duration timeout) const
    {
        return is_in_time(lw_await(raw_, timeout.ns, nullptr));
    }

    bool wait_until(time_point time) const
    {
        return is_in_time(lw_await_until(raw_, time.ns, nullptr));
    }

    lw_later *get() const noexcept
    {
        return raw_;
    }

    /* Gives the reference to the caller. */
    lw_later *release() noexcept
    {
        end_hold(LW_HELD_CONSUMED);
        return std::exchange(raw_, nullptr);
    }

protected:
    /* If a coroutine is making this handle, the Later's work may be borrowing from its frame. */
    void hold() noexcept
    {
        held_ = lw_coroutine_hold(raw_);
    }

    void end_hold(lw_held_ending how) noexcept
    {
        if (held_)
            lw_held_end(std::exchange(held_, nullptr), raw_, how);
    }

    lw_result wait() const
    {
        lw_result settled;
        lw_status status = lw_await_until(raw_, LW_FOREVER, &settled);
        if (status != LW_MAIN_THREAD_BLOCKED || !lw_poll(raw_, &settled))
            detail::check(status, raw_ ? nullptr : "the later is empty, or has been consumed");
        return settled;
    }

    template <class T>
    std::optional<result<T>> poll_as() const
    {
        lw_result settled;
        return lw_poll(raw_, &settled) ? std::optional(result<T>(settled)) : std::nullopt;
    }

private:
    static bool is_in_time(lw_status status)
    {
        if (status != LW_TIMED_OUT)
            detail::check(status);
        return status == LW_OK;
    }

    lw_later *raw_ = nullptr;
    lw_held *held_ = nullptr;
};

template <class T>
class shared_later;

/* Each call that is not const consumes the handle, and leaves it empty. */
template <class T>
class [[nodiscard]] later : private later_ref
{
public:
    using value_type = T;

    later() noexcept = default;

    /* Takes over a reference. From C, only a later<void> or a later<U *> can be made. */
    explicit later(lw_later *raw) noexcept : later_ref(raw)
    {
        hold();
    }

    later(later &&) noexcept = default;
    later &operator=(later &&) noexcept = default;

    using later_ref::cancel;
    using later_ref::cancel_unstarted;
    using later_ref::get;
    using later_ref::is_settled;
    using later_ref::release;
    using later_ref::reschedule;
    using later_ref::wait_for;
    using later_ref::wait_until;

    /* To cancel or reschedule with, once this handle has been consumed. */
    later_ref ref() const noexcept
    {
        return later_ref(lw_ref(get()));
    }

    /* fn(value) gives the next value. */
    template <class F, class U = detail::call_result<T, F>>
    later<U> map(const lane &on, F &&fn)
    {
        using store = detail::stored<F>;
        lw_map_fn call = detail::map_value<store, T>;
        return attach<later<U>, store>(lw_map, on, call, std::forward<F>(fn));
    }

    /* fn(value) gives a later to follow, whose work may borrow fn's captures. */
    template <class F, class Inner = detail::call_result<T, F>>
    later<typename Inner::value_type> flat_map(const lane &on, F &&fn)
    {
        using function = std::decay_t<F>;
        using store =
            detail::stored<F, detail::fits_word<function> &&
                                  (std::is_empty_v<function> || std::is_pointer_v<function>)>;
        lw_flat_map_fn call = detail::flat_map_value<store, T>;
        return attach<Inner, store>(lw_flat_map, on, call, std::forward<F>(fn));
    }

    /* fn(lw::outcome) gives a value in place of a failure, or throws. */
    template <class F>
    later recover(const lane &on, F &&fn)
    {
        using store = detail::stored<F>;
        lw_recover_fn call = detail::recover_failure<store, T>;
        return attach<later, store>(lw_recover, on, call, std::forward<F>(fn));
    }

    template <class F>
    later on_cancel(const lane &on, F &&fn)
    {
        using store = detail::stored<F>;
        return attach<later, store>(lw_on_cancel, on, detail::run<store>, std::forward<F>(fn));
    }

    later timeout(duration length)
    {
        return later(lw_timeout(release(), length.ns));
    }

    later timeout_at(time_point time)
    {
        return later(lw_timeout_at(release(), time.ns));
    }

    later with_priority(lw_priority priority)
    {
        return later(lw_with_priority(release(), priority));
    }

    later shield()
    {
        return later(lw_shield(release()));
    }

    shared_later<std::remove_const_t<T>> share() noexcept
    {
        end_hold(LW_HELD_SHARED);
        return shared_later<std::remove_const_t<T>>(release());
    }

    /* Ends the chain with fn(lw::result<T>). If fn throws, that is logged. */
    template <class F>
    void finally(const lane &on, F &&fn)
    {
        using store = detail::stored<F>;
        lw_done_fn call = detail::end_chain<store, T>;
        attach<void, store>(lw_finally, on, call, std::forward<F>(fn));
    }

    /* Ends the chain, whose work goes on. A failure is logged. */
    void detach()
    {
        lw_unref(release());
    }

    /* Waits, and gives the value or throws the failure. If it would have to wait where lw_await
     * refuses to, it throws lw::error and consumes nothing. */
    std::remove_const_t<T> await()
    {
        result<T> settled(wait());
        later_ref consumed(release());
        return settled.value();
    }

    /* Its result, which this handle lends, if it has settled. */
    std::optional<result<const T>> poll() const &
    {
        return poll_as<const T>();
    }

    void poll() const && = delete;

    /* For a coroutine, whose Later is made after its handle. */
    explicit later(later *&place) noexcept
    {
        place = this;
    }

private:
    /* The function is stored first, since that may throw. */
    template <class Made, class Store, class Attach, class Call, class F>
    Made attach(Attach c_call, const lane &on, Call call, F &&fn)
    {
        void *arg = Store::make(std::forward<F>(fn));
        return Made(c_call(release(), on.get(), call, arg, Store::free));
    }
};

/* A Later with any number of readers. Copy it freely. */
template <class T>
class shared_later : public later_ref
{
public:
    using later_ref::later_ref;

    /* The start of a chain that sees the value as const. Cancelling it leaves this one alone. */
    later<const T> follow() const
    {
        return later<const T>(lw_shield(lw_ref(get())));
    }

    /* As later::await, but gives a copy. */
    T await() const
    {
        return result<const T>(wait()).value();
    }

    std::optional<result<const T>> poll() const &
    {
        return poll_as<const T>();
    }

    void poll() const && = delete;
};

later<void> lane::after(duration delay) const
{
    return after(delay, [] {});
}

later<void> lane::idle() const
{
    return later<void>(lw_lane_idle(get()));
}

later<void> lane::has_room() const
{
    return later<void>(lw_lane_has_room(get()));
}

/* Laters that have already settled */

inline later<void> settled()
{
    return later<void>(lw_settled(lw_ok(nullptr, nullptr)));
}

template <class T>
later<std::decay_t<T>> settled(T &&value)
{
    return later<std::decay_t<T>>(lw_settled(detail::success(std::forward<T>(value))));
}

template <class T = void>
later<T> failed(const std::exception_ptr &exception)
{
    return later<T>(lw_settled(detail::failure(exception)));
}

/* The exception that is being handled keeps its whole type, though it was caught as a base. */
template <class T = void, class Exception>
later<T> failed(const Exception &exception)
{
    return later<T>(lw_settled(detail::result_of([&] {
        try {
            if (std::exception_ptr handled = std::current_exception())
                std::rethrow_exception(handled);
        } catch (const Exception &handled) {
            if (std::addressof(handled) == std::addressof(exception))
                throw;
        } catch (...) {
        }
        throw Exception(exception);
    })));
}

/* Gathers */

namespace detail
{

template <class T>
lw_later *gather(lw_later *(*c_call)(lw_later *const *, size_t), std::vector<later<T>> &sources)
{
    std::vector<lw_later *> raw;
    raw.reserve(sources.size());
    for (later<T> &source : sources)
        raw.push_back(source.release());
    return c_call(raw.data(), raw.size());
}

template <class T>
auto tuple_of(lw_result item)
{
    if constexpr (std::is_void_v<T>)
        return std::tuple<>();
    else
        return std::tuple<std::remove_const_t<T>>(result<T>(item).value());
}

template <class... T, size_t... Index>
auto values_of([[maybe_unused]] const lw_result *items, std::index_sequence<Index...>)
{
    if constexpr (!(std::is_void_v<T> && ...))
        return std::tuple_cat(tuple_of<T>(items[Index])...);
}

} // namespace detail

/* Gives a std::vector of the values, or nothing if they are void. */
template <class T>
auto all(std::vector<later<T>> sources)
{
    later<const lw_results *> gathered(detail::gather(lw_all, sources));
    return gathered.map(no_lane, []([[maybe_unused]] const lw_results *results) {
        if constexpr (!std::is_void_v<T>) {
            std::vector<std::remove_const_t<T>> values;
            values.reserve(results->count);
            for (size_t i = 0; i < results->count; i++)
                values.push_back(result<T>(results->items[i]).value());
            return values;
        }
    });
}

/* Gives a std::tuple of the values that are not void, or nothing if all are. */
template <class... T>
auto all(later<T>... sources)
{
    lw_later *raw[] = {sources.release()...};
    later<const lw_results *> gathered(lw_all(raw, sizeof...(T)));
    return gathered.map(no_lane, [](const lw_results *results) {
        return detail::values_of<T...>(results->items, std::index_sequence_for<T...>());
    });
}

/* Gives the sources back, once each has settled. */
template <class T>
later<std::vector<later<T>>> all_settled(std::vector<later<T>> sources)
{
    std::vector<later<T>> kept;
    kept.reserve(sources.size());
    for (later<T> &source : sources)
        kept.emplace_back(lw_ref(source.get()));
    return later<void>(detail::gather(lw_all_settled, sources))
        .map(no_lane, [laters = std::move(kept)]() mutable { return std::move(laters); });
}

template <class T>
later<T> any(std::vector<later<T>> sources)
{
    return later<T>(detail::gather(lw_any, sources));
}

} // namespace lw

#endif
