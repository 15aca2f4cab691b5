/* Lanes, strands and timers. */
#ifndef LANEWAY_CXX_LANE_HPP
#define LANEWAY_CXX_LANE_HPP

#include <laneway/cxx/result.hpp>

#include <chrono>

namespace lw
{

template <class T>
class later;

/* Any std::chrono duration converts to this. A negative one is 0, and a huge one is for ever. */
struct duration {
    template <class Count, class Period>
    duration(std::chrono::duration<Count, Period> length) noexcept
        : ns(lw_duration(std::chrono::duration<double, std::nano>(length).count(), 1))
    {
    }

    uint64_t ns;
};

/* Any time of std::chrono::steady_clock, which is the clock of lw_now, converts to this. */
struct time_point {
    template <class Duration>
    time_point(std::chrono::time_point<std::chrono::steady_clock, Duration> time) noexcept
        : ns(duration(time.time_since_epoch()).ns)
    {
    }

    uint64_t ns;
};

/* Names a lane or a strand, and owns nothing. */
class lane
{
public:
    constexpr lane() noexcept = default;

    constexpr explicit lane(lw_lane *raw) noexcept : raw_(raw)
    {
    }

    /* A refusal is a status and no exception, and fn is then destroyed. If fn throws, that is
     * logged. */
    template <class F>
    [[nodiscard]] lw_status post(F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        void *arg = store::make(std::forward<F>(fn));
        return detail::free_unless_taken<store>(
            lw_post(raw_, priority, detail::run<store>, arg, store::free), arg);
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> submit(F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_submit(raw_, priority, detail::task<store>,
                                  store::make(std::forward<F>(fn)), store::free));
    }

    /* Writes out only on LW_OK. */
    template <class F>
    [[nodiscard]] lw_status try_submit(F &&fn, later<detail::call_result<void, F>> &out,
                                       lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        void *arg = store::make(std::forward<F>(fn));
        lw_later *made = nullptr;
        lw_status status =
            lw_try_submit(raw_, priority, detail::task<store>, arg, store::free, &made);
        if (status == LW_OK)
            out = later<detail::call_result<void, F>>(made);
        return detail::free_unless_taken<store>(status, arg);
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> after(duration delay, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_after(raw_, priority, delay.ns, detail::task<store>,
                                 store::make(std::forward<F>(fn)), store::free));
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> at(time_point time, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_at(raw_, priority, time.ns, detail::task<store>,
                              store::make(std::forward<F>(fn)), store::free));
    }

    /* fn keeps its state from run to run. If it throws, that is logged, and the runs go on. */
    template <class F, class T = detail::call_result<void, F>>
    later<T> every(duration period, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F, false>;
        return later<T>(lw_every(raw_, priority, period.ns, detail::run<store>,
                                 store::make(std::forward<F>(fn)), store::free));
    }

    /* These three are defined with later. */

    /* Succeeds on this lane, after the delay. */
    inline later<void> after(duration delay) const;
    inline later<void> idle() const;
    inline later<void> has_room() const;

    const char *name() const noexcept
    {
        return lw_lane_name(raw_);
    }

    lw_lane *get() const noexcept
    {
        return raw_;
    }

protected:
    lw_lane *raw_ = nullptr;
};

/* For a stage or callback that runs wherever its source settles. */
inline constexpr lane no_lane;

/* Owns a strand's handle. Its work goes on after the destructor. */
class strand : public lane
{
public:
    explicit strand(lane parent, unsigned width = 1) : lane(lw_strand_new(parent.get(), width))
    {
        if (!parent.get() || !width)
            throw error(LW_INVALID, "a strand needs a parent, and a width of at least 1");
        detail::allocated(raw_);
    }

    strand(strand &&other) noexcept : lane(std::exchange(other.raw_, nullptr))
    {
    }

    strand &operator=(strand other) noexcept
    {
        std::swap(raw_, other.raw_);
        return *this;
    }

    ~strand()
    {
        lw_strand_close(raw_);
    }

    void set_capacity(size_t capacity) const
    {
        detail::check(lw_strand_set_capacity(raw_, capacity));
    }
};

} // namespace lw

#endif
