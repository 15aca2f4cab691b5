/* Coroutines, for C++20.
 *
 * One that returns a later is a lw_flat_map loop: each round resumes it, and returns a chain from
 * what it awaits to the next round. The frame is the first round's argument. So cancels, deadlines,
 * admission and the guards are those of any chain, and the frame is destroyed once, after all that
 * it awaited has stopped. */
#ifndef LANEWAY_CXX_COROUTINE_HPP
#define LANEWAY_CXX_COROUTINE_HPP

#include <laneway/cxx/later.hpp>

#include <coroutine>
#include <pthread.h>

namespace lw
{

namespace detail
{

/* What every coroutine of ours has in its promise. */
struct frame {
    std::coroutine_handle<> coroutine;
    lw_lane *home = nullptr;     /* the lane that it last moved to */
    lw_later *awaited = nullptr; /* a reference, from a suspension to its round */
    bool awaits_box = false;
    lw_result ending{};

    static lw_later *run_round(void *, void *arg)
    {
        frame &self = *static_cast<frame *>(arg);
        self.coroutine.resume();
        if (self.coroutine.done())
            return lw_settled(self.ending);
        lw_later *next = self.awaited;
        /* A round that has been cancelled cancels what it returns. */
        if (lw_cancelled())
            return next;
        /* The awaiter reads the result itself. A round that is lent none is freed when it ends. */
        lw_recover_fn drop_failure = [](lw_result, void *) { return lw_ok(nullptr, nullptr); };
        lw_map_fn drop_value = [](void *, void *) { return lw_ok(nullptr, nullptr); };
        next = lw_recover(next, nullptr, drop_failure, nullptr, nullptr);
        if (self.awaits_box)
            next = lw_map(next, nullptr, drop_value, nullptr, nullptr);
        return lw_flat_map(next, self.home, run_round, arg, nullptr);
    }

    /* Not inlined, so that no compiler keeps its variables in a frame that it may destroy. */
    [[gnu::noinline]] void start(later_ref *handle)
    {
        lw_free_fn destroy = [](void *arg) { static_cast<frame *>(arg)->coroutine.destroy(); };
        *handle = later_ref(lw_flat_map_now(run_round, this, destroy));
    }
};

/* Resumes another library's coroutine once: when called, or else when dropped. */
class resumer
{
public:
    resumer(std::coroutine_handle<> coroutine, bool &was_dropped) noexcept
        : coroutine_(coroutine), was_dropped_(was_dropped)
    {
    }

    resumer(const resumer &) = delete;

    ~resumer()
    {
        if (coroutine_) {
            was_dropped_ = true;
            run_unobserved(coroutine_);
        }
    }

    static void call(lw_result, void *self)
    {
        run_unobserved(std::exchange(static_cast<resumer *>(self)->coroutine_, nullptr));
    }

private:
    std::coroutine_handle<> coroutine_;
    bool &was_dropped_;
};

template <class T>
class awaiter
{
public:
    /* A NULL source gives a Later that has failed. With a lane, the coroutine moves there unless
     * source has already failed, or has run on the caller. */
    explicit awaiter(lw_later *source, lw_lane *moves_to = nullptr, bool ran_on_caller = false)
        : source_(source ? source : lw_shield(nullptr)), moves_to_(moves_to),
          ran_on_caller_(ran_on_caller)
    {
    }

    bool await_ready() const noexcept
    {
        return false;
    }

    template <class Promise>
    bool await_suspend(std::coroutine_handle<Promise> coroutine)
    {
        if constexpr (std::is_base_of_v<frame, Promise>)
            return suspend_ours(coroutine.promise());
        else
            return suspend_other(coroutine);
    }

    std::remove_const_t<T> await_resume()
    {
        lw_result ending;
        if (was_dropped_ || !lw_poll(source_.get(), &ending))
            throw error(LW_CANCELLED, "the callback that would resume the coroutine was dropped");
        return result<T>(ending).value();
    }

private:
    bool may_go_on(lw_result &ending) const
    {
        return lw_poll(source_.get(), &ending) && (ending.error || !moves_to_ || ran_on_caller_);
    }

    bool suspend_ours(frame &ours)
    {
        lw_result ending;
        bool goes_on = may_go_on(ending) && ending.error != LW_CANCELLED && !lw_cancelled();
        if (moves_to_ && !(goes_on && ending.error))
            ours.home = moves_to_;
        if (goes_on)
            return false;
        ours.awaited = lw_ref(source_.get());
        ours.awaits_box = !fits_word<std::remove_const_t<T>>;
        return true;
    }

    /* Not inlined, as frame::start is not. */
    [[gnu::noinline]] bool suspend_other(std::coroutine_handle<> coroutine)
    {
        lw_result ending;
        if (may_go_on(ending))
            return false;
        void *arg = in_box<resumer>::make(coroutine, was_dropped_);
        lw_finally(lw_ref(source_.get()), moves_to_, resumer::call, arg, in_box<resumer>::free);
        return true;
    }

    later_ref source_;
    lw_lane *moves_to_;
    bool ran_on_caller_, was_dropped_ = false;
};

} // namespace detail

/* To await this is to move to the lane. A brief task goes first, to meet the lane's policy. If
 * CALLER_RUNS runs that here, the coroutine stays too, since nothing else would slow its caller.
 * Not inlined, since clang 14 would reuse a pthread_self from before a suspension. */
[[nodiscard, gnu::noinline]] inline detail::awaiter<void>
resume_on(lane to, lw_priority priority = LW_NORMAL)
{
    auto is_caller = [caller = pthread_self()] { return pthread_equal(caller, pthread_self()); };
    lw_later *first = to.submit(is_caller, priority).release();
    lw_result ending;
    bool ran_here = lw_poll(first, &ending) && !ending.error && result<int>(ending).value();
    return detail::awaiter<void>(first, to.get(), ran_here);
}

inline detail::awaiter<void> operator co_await(const lane &to)
{
    return resume_on(to);
}

template <class T>
detail::awaiter<T> operator co_await(later<T> &&source)
{
    return detail::awaiter<T>(source.release());
}

template <class T>
detail::awaiter<T> operator co_await(later<T> &source)
{
    return detail::awaiter<T>(source.release());
}

template <class T>
detail::awaiter<const T> operator co_await(const shared_later<T> &source)
{
    return detail::awaiter<const T>(source.follow().release());
}

namespace detail
{

template <class T>
struct returning_frame : frame {
    template <class U = std::remove_const_t<T>>
    void return_value(U &&value)
    {
        std::remove_const_t<T> converted = std::forward<U>(value);
        ending = success(std::move(converted));
    }
};

template <>
struct returning_frame<void> : frame {
    void return_void() const noexcept
    {
    }
};

template <class T>
class coroutine_promise : public returning_frame<T>
{
    struct starter : std::suspend_always {
        void await_suspend(std::coroutine_handle<coroutine_promise> started) const
        {
            coroutine_promise &self = started.promise();
            self.coroutine = started;
            self.start(self.handle_);
        }
    };

public:
    later<T> get_return_object() noexcept
    {
        return later<T>(handle_);
    }

    starter initial_suspend() const noexcept
    {
        return {};
    }

    std::suspend_always final_suspend() const noexcept
    {
        return {};
    }

    void unhandled_exception()
    {
        lw_result returned = std::exchange(this->ending, caught());
        if (returned.free_value)
            returned.free_value(returned.value);
    }

    /* Only a round may resume it, so it can await nothing of another library's. */

    template <class Source>
    auto await_transform(Source &&source)
        -> decltype(lw::operator co_await(std::forward<Source>(source)))
    {
        return lw::operator co_await(std::forward<Source>(source));
    }

    awaiter<void> await_transform(awaiter<void> &&move) noexcept
    {
        return std::move(move);
    }

private:
    later_ref *handle_ = nullptr;
};

} // namespace detail

} // namespace lw

template <class T, class... Args>
struct std::coroutine_traits<lw::later<T>, Args...> {
    using promise_type = lw::detail::coroutine_promise<T>;
};

#endif
