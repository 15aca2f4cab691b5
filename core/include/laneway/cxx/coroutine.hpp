/* Coroutines, for C++20.
 *
 * One that returns a later is run by lw_coroutine_start, which destroys the frame once. */
#ifndef LANEWAY_CXX_COROUTINE_HPP
#define LANEWAY_CXX_COROUTINE_HPP

#include <laneway/cxx/later.hpp>

#include <coroutine>

namespace lw
{

namespace detail
{

/* What every coroutine of ours has in its promise. */
struct frame {
    std::coroutine_handle<> coroutine;
    lw_suspension step{}; /* its lane is the one that it last moved to */

    static void resume(void *arg, lw_suspension *out)
    {
        frame &self = *static_cast<frame *>(arg);
        self.coroutine.resume();
        *out = self.step;
        self.step.awaited = nullptr;
    }

    /* Not inlined, so that no compiler keeps its variables in a frame that it may destroy. */
    template <class T>
    [[gnu::noinline]] void start(later<T> *handle)
    {
        lw_free_fn destroy = [](void *arg) { static_cast<frame *>(arg)->coroutine.destroy(); };
        /* With gcc and clang a frame starts with its body's address, which has its name. */
        lw_run_fn body;
        std::memcpy(&body, coroutine.address(), sizeof body);
        *handle = later<T>(lw_coroutine_start(resume, this, destroy, body));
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
    explicit awaiter(lw_later *source, lw_lane *moves_to = nullptr,
                     lw_priority priority = LW_NORMAL, bool ran_on_caller = false)
        : source_(source ? source : lw_shield(nullptr)), moves_to_(moves_to), priority_(priority),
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
        if (moves_to_ && !(goes_on && ending.error)) {
            ours.step.lane = moves_to_;
            ours.step.priority = priority_;
        }
        if (goes_on)
            return false;
        ours.step.awaited = lw_ref(source_.get());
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
    lw_priority priority_;
    bool ran_on_caller_, was_dropped_ = false;
};

} // namespace detail

/* To await this is to move to the lane. A brief task goes first, to meet the lane's policy. If
 * CALLER_RUNS runs that here, the coroutine stays too, since nothing else would slow its caller. */
[[nodiscard]] inline detail::awaiter<void> resume_on(const lane &to,
                                                     lw_priority priority = LW_NORMAL)
{
    lw_later *first = lw_coroutine_move(to.get(), priority);
    lw_result ending;
    bool ran_here = lw_poll(first, &ending) && !ending.error && ending.value;
    return detail::awaiter<void>(first, to.get(), priority, ran_here);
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
        step.result = success(std::move(converted));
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
        lw_result returned = std::exchange(this->step.result, caught());
        if (returned.free_value)
            returned.free_value(returned.value);
    }

    /* Only a round may resume it, so it can await nothing of another library's. */

    awaiter<void> await_transform(const lane &to)
    {
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it sees no promise being made */
        return resume_on(to, this->step.priority);
    }

    template <class Source>
    requires(!std::is_base_of_v<lane, std::remove_cvref_t<Source>>) auto await_transform(
        Source &&source) -> decltype(lw::operator co_await(std::forward<Source>(source)))
    {
        return lw::operator co_await(std::forward<Source>(source));
    }

    awaiter<void> await_transform(awaiter<void> &&move) noexcept
    {
        return std::move(move);
    }

private:
    later<T> *handle_ = nullptr;
};

} // namespace detail

} // namespace lw

template <class T, class... Args>
struct std::coroutine_traits<lw::later<T>, Args...> {
    using promise_type = lw::detail::coroutine_promise<T>;
};

#endif
