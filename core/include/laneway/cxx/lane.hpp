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

/* Names a lane, or keeps a strand alive. Copy it freely. */
class lane
{
public:
    constexpr lane() noexcept = default;

    /* The caller keeps its own handle of a strand. */
    explicit lane(lw_lane *raw) noexcept : lane(raw, lw_strand_ref(raw))
    {
    }

    lane(const lane &other) noexcept
        : lane(other.get(), other.word_ & is_strand && lw_strand_ref(other.get()))
    {
    }

    lane(lane &&other) noexcept : word_(other.word_)
    {
        if (word_ & is_strand)
            other.word_ = 0;
    }

    lane &operator=(lane other) noexcept
    {
        std::swap(word_, other.word_);
        return *this;
    }

    ~lane()
    {
        if (word_ & is_strand)
            lw_strand_close(get());
    }

    /* A refusal is a status and no exception, and fn is then destroyed. If fn throws, that is
     * logged. */
    template <class F>
    [[nodiscard]] lw_status post(F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        void *arg = store::make(std::forward<F>(fn));
        return detail::free_unless_taken<store>(
            lw_post(get(), priority, detail::run<store>, arg, store::free), arg);
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> submit(F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_submit(get(), priority, detail::task<store>,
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
            lw_try_submit(get(), priority, detail::task<store>, arg, store::free, &made);
        if (status == LW_OK)
            out = later<detail::call_result<void, F>>(made);
        return detail::free_unless_taken<store>(status, arg);
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> after(duration delay, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_after(get(), priority, delay.ns, detail::task<store>,
                                 store::make(std::forward<F>(fn)), store::free));
    }

    template <class F, class T = detail::call_result<void, F>>
    later<T> at(time_point time, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F>;
        return later<T>(lw_at(get(), priority, time.ns, detail::task<store>,
                              store::make(std::forward<F>(fn)), store::free));
    }

    /* fn keeps its state from run to run. If it throws, that is logged, and the runs go on. */
    template <class F, class T = detail::call_result<void, F>>
    later<T> every(duration period, F &&fn, lw_priority priority = LW_NORMAL) const
    {
        using store = detail::stored<F, false>;
        return later<T>(lw_every(get(), priority, period.ns, detail::run<store>,
                                 store::make(std::forward<F>(fn)), store::free));
    }

    /* These three are defined with later. */

    /* Succeeds on this lane, after the delay. */
    inline later<void> after(duration delay) const;
    inline later<void> idle() const;
    inline later<void> has_room() const;

    const char *name() const noexcept
    {
        return lw_lane_name(get());
    }

    lw_lane *get() const noexcept
    {
        return reinterpret_cast<lw_lane *>(word_ & ~is_strand);
    }

protected:
    lane(lw_lane *raw, bool owns_handle) noexcept
        : word_(reinterpret_cast<uintptr_t>(raw) | (owns_handle ? is_strand : 0))
    {
    }

private:
    /* Kept here, so that a lane may be copied or destroyed after its runtime has closed. */
    static constexpr uintptr_t is_strand = 1;

    uintptr_t word_ = 0;
};

/* For a stage or callback that runs wherever its source settles. */
inline const lane no_lane;

/* Makes a strand, which lasts as long as any lane that names it, and then until its work is done.
 */
class strand : public lane
{
public:
    explicit strand(const lane &parent, unsigned width = 1)
        : lane(lw_strand_new(parent.get(), width), true)
    {
        if (!parent.get() || !width)
            throw error(LW_INVALID, "a strand needs a parent, and a width of at least 1");
        detail::allocated(get());
    }

    void set_capacity(size_t capacity) const
    {
        detail::check(lw_strand_set_capacity(get(), capacity));
    }
};

} // namespace lw

#endif
